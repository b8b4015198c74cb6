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
}

/// How full each node's fuller resource would be with the pod on it, as a percentage.
#[inline(always)]
fn heat([cpu, memory]: &[Load; 2]) -> impl Fn(Node) -> i64 {
    // Of one length, so that one check of a node's bounds serves all.
    let count = cpu.held.as_slice().len();
    let (cpu_held, cpu_all) = (cpu.held.as_slice(), &cpu.allocatable.as_slice()[..count]);
    let memory_held = &memory.held.as_slice()[..count];
    let memory_all = &memory.allocatable.as_slice()[..count];
    let (cpu, memory) = (cpu.request, memory.request);
    move |node: Node| {
        let at = node.index();
        let cpu = (cpu_held[at] + cpu) * 100 / cpu_all[at].max(1);
        cpu.max((memory_held[at] + memory) * 100 / memory_all[at].max(1))
    }
}

impl Filter for CoolNodes {
    fn filter(&mut self, handle: &Handle, pod: Pod, node: Node) -> Result<Status> {
        Ok(self.filter_nodes(handle, pod, &[node])?.at(0).clone())
    }

    fn filter_nodes(&mut self, _: &Handle, pod: Pod, nodes: &[Node]) -> Result<Statuses> {
        let loads = Load::of(pod);
        let heat = heat(&loads);
        let too_hot = Status::unschedulable("node(s) would run too hot");
        Ok(Statuses::rejecting(nodes, too_hot, |node| heat(node) <= MAX_PERCENT))
    }
}

impl Score for CoolNodes {
    fn score(&mut self, handle: &Handle, pod: Pod, node: Node) -> Result<i64> {
        Ok(self.score_nodes(handle, pod, &[node])?[0])
    }

    fn score_nodes(&mut self, _: &Handle, pod: Pod, nodes: &[Node]) -> Result<Vec<i64>> {
        let loads = Load::of(pod);
        let heat = heat(&loads);
        let mut scores = vec![0; nodes.len()];
        for (score, &node) in scores.iter_mut().zip(nodes) {
            *score = (MAX_SCORE - heat(node)).max(0);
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
