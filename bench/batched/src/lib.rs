//! The example CoolNodes, written with the SDK's batch methods as the bundled plugins are,
//! and a plugin that does nothing.

use kubetrial_guest::Column;
use kubetrial_guest::prelude::*;

const MAX_PERCENT: i64 = 80;

/// Keeps a fifth of each node's cpu and memory free, and prefers the node that stays coolest.
#[derive(Deserialize, JsonSchema)]
struct CoolNodes;

struct Load {
    request: i64,
    held: Column<Node>,
    allocatable: Column<Node>,
}

impl Load {
    fn of(pod: Pod) -> [Self; 2] {
        [Resource::CPU, Resource::MEMORY].map(|resource| Self {
            request: pod.request(resource),
            held: NodeNumber::Held(resource).column(),
            allocatable: NodeNumber::Allocatable(resource).column(),
        })
    }

    /// How full each node would be with the pod on it, as a percentage.
    #[inline(always)]
    fn percent(&self) -> impl Fn(Node) -> i64 {
        let (request, held, allocatable) =
            (self.request, self.held.as_slice(), self.allocatable.as_slice());
        move |node: Node| (held[node.index()] + request) * 100 / allocatable[node.index()].max(1)
    }
}

impl Filter for CoolNodes {
    fn filter(&mut self, handle: &Handle, pod: Pod, node: Node) -> Result<Status> {
        Ok(self.filter_nodes(handle, pod, &[node])?.at(0).clone())
    }

    fn filter_nodes(&mut self, _: &Handle, pod: Pod, nodes: &[Node]) -> Result<Statuses> {
        let [cpu, memory] = Load::of(pod);
        let (cpu, memory) = (cpu.percent(), memory.percent());
        let too_hot = Status::unschedulable("node(s) would run too hot");
        Ok(Statuses::rejecting(nodes, too_hot, |node| cpu(node).max(memory(node)) <= MAX_PERCENT))
    }
}

impl Score for CoolNodes {
    fn score(&mut self, handle: &Handle, pod: Pod, node: Node) -> Result<i64> {
        Ok(self.score_nodes(handle, pod, &[node])?[0])
    }

    fn score_nodes(&mut self, _: &Handle, pod: Pod, nodes: &[Node]) -> Result<Vec<i64>> {
        let [cpu, memory] = Load::of(pod);
        let (cpu, memory) = (cpu.percent(), memory.percent());
        let mut scores = vec![0; nodes.len()];
        for (score, &node) in scores.iter_mut().zip(nodes) {
            *score = (MAX_SCORE - cpu(node).max(memory(node))).max(0);
        }
        Ok(scores)
    }
}

/// Passes every node, and prefers none.
#[derive(Deserialize, JsonSchema)]
struct Idle;

impl Filter for Idle {
    fn filter(&mut self, _: &Handle, _: Pod, _: Node) -> Result<Status> {
        Ok(Status::SUCCESS)
    }
}

impl Score for Idle {
    fn score(&mut self, _: &Handle, _: Pod, _: Node) -> Result<i64> {
        Ok(0)
    }
}

kubetrial_guest::export!(CoolNodes: Filter + Score, Idle: Filter + Score);
