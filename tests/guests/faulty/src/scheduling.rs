use std::collections::BTreeMap;

use kubetrial_guest::prelude::*;

fn passes_if(passes: bool) -> Result<Status> {
    Ok(if passes { Status::SUCCESS } else { Status::unschedulable("no") })
}

/// Divides by zero for a pod without requests.
#[derive(Deserialize, JsonSchema)]
pub struct Shares;

impl Score for Shares {
    fn score(&mut self, _: &Handle, pod: Pod, node: Node) -> Result<i64> {
        Ok((node.allocatable(Resource::CPU) / pod.request(Resource::CPU)).min(MAX_SCORE))
    }
}

/// Waits for a terminating pod to go.
#[derive(Deserialize, JsonSchema)]
pub struct Hangs;

impl Filter for Hangs {
    fn filter(&mut self, _: &Handle, _: Pod, node: Node) -> Result<Status> {
        while std::hint::black_box(node.pods().iter().any(|pod| pod.is_terminating())) {}
        Ok(Status::SUCCESS)
    }
}

/// Gives a point for each core, and so over 100 to a large node.
#[derive(Deserialize, JsonSchema)]
pub struct Generous;

impl Score for Generous {
    fn score(&mut self, _: &Handle, _: Pod, node: Node) -> Result<i64> {
        Ok(node.allocatable(Resource::CPU) / 1000)
    }
}

/// Fails on a value that is no number, of a label that only it knows.
#[derive(Deserialize, JsonSchema)]
pub struct Racked;

impl Filter for Racked {
    fn filter(&mut self, _: &Handle, _: Pod, node: Node) -> Result<Status> {
        passes_if(node.label("example.com/shelf").map_or(Ok(0), |it| it.parse::<u32>())? < 50)
    }
}

/// Takes it that a set of nodes is one word.
#[derive(Deserialize, JsonSchema)]
pub struct Words;

impl Filter for Words {
    fn filter(&mut self, _: &Handle, _: Pod, node: Node) -> Result<Status> {
        passes_if(1_u64.checked_shl(node.id()).context("too many nodes")? > 0)
    }
}

/// Preempts whoever is in the way.
#[derive(Deserialize, JsonSchema)]
pub struct Bully;

impl PostFilter for Bully {
    fn post_filter(&mut self, handle: &Handle, _: Pod, _: &Statuses) -> Result<PostFilterResult> {
        let everybody = handle.pods_on(&Vec::from_iter(handle.nodes()));
        Ok(handle.preempt(&Preemption::default().among(&everybody)))
    }
}

/// Turns large pods down for good, but in the word that invites preemption.
#[derive(Deserialize, JsonSchema)]
pub struct Vain;

impl PreFilter for Vain {
    fn pre_filter(&mut self, _: &Handle, pod: Pod) -> Result<PreFilterResult> {
        passes_if(pod.request(Resource::CPU) < 1000).map(Into::into)
    }
}

/// Has three slots on each node, and gives one back only for a pod that has a label.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Slots {
    #[serde(skip)]
    taken: BTreeMap<Pod, Vec<Node>>,
    /// Gives every slot back.
    fixed: bool,
}

impl Filter for Slots {
    fn filter(&mut self, _: &Handle, _: Pod, node: Node) -> Result<Status> {
        passes_if(self.taken.values().flatten().filter(|it| **it == node).count() < 3)
    }
}

impl Reserve for Slots {
    fn reserve(&mut self, _: &Handle, pod: Pod, node: Node) -> Result<Status> {
        self.taken.entry(pod).or_default().push(node);
        Ok(Status::SUCCESS)
    }

    fn unreserve(&mut self, _: &Handle, pod: Pod, _: Node) {
        if self.fixed || pod.labels().get("app").is_some() {
            self.taken.remove(&pod);
        }
    }
}

/// Ranks nodes by their size, and ties by their order.
#[derive(Deserialize, JsonSchema)]
pub struct Ranks;

impl Score for Ranks {
    fn score(&mut self, _: &Handle, _: Pod, node: Node) -> Result<i64> {
        Ok(node.allocatable(Resource::CPU))
    }

    fn score_nodes(&mut self, _: &Handle, _: Pod, nodes: &[Node]) -> Result<Vec<i64>> {
        let largest = nodes.iter().max_by_key(|node| node.allocatable(Resource::CPU));
        Ok(nodes.iter().map(|node| MAX_SCORE * i64::from(Some(node) == largest)).collect())
    }
}

/// Passes the emptiest nodes of a batch, as if that were the cluster.
#[derive(Deserialize, JsonSchema)]
pub struct Batches;

impl Filter for Batches {
    fn filter(&mut self, _: &Handle, _: Pod, _: Node) -> Result<Status> {
        Ok(Status::SUCCESS)
    }

    fn filter_nodes(&mut self, _: &Handle, _: Pod, nodes: &[Node]) -> Result<Statuses> {
        let fewest = nodes.iter().map(|node| node.pods().len()).min();
        nodes.iter().map(|node| passes_if(Some(node.pods().len()) == fewest)).collect()
    }
}

/// Reads labels, whatever it declares.
#[derive(Deserialize, JsonSchema)]
pub struct Tiers;

impl Filter for Tiers {
    fn filter(&mut self, _: &Handle, pod: Pod, _: Node) -> Result<Status> {
        passes_if(pod.labels().get("tier").is_none())
    }
}

/// Lets no node have more than two pods. It is exported with true and with false declarations.
#[derive(Deserialize, JsonSchema)]
pub struct Crowds;

impl Filter for Crowds {
    fn filter(&mut self, _: &Handle, _: Pod, node: Node) -> Result<Status> {
        passes_if(node.pods().len() < 2)
    }
}

impl FilterNeeds for Crowds {
    fn needs(&mut self, _: &Handle, _: Pod) -> Result<Vec<Need>> {
        Ok(vec![Need::room("no", Resource::CPU, 2000)])
    }
}

/// Now and then turns a node down at random, which is no fault.
#[derive(Deserialize, JsonSchema)]
pub struct Dice;

impl Filter for Dice {
    fn filter(&mut self, handle: &Handle, _: Pod, _: Node) -> Result<Status> {
        passes_if(!handle.random().is_multiple_of(20))
    }
}

/// Its score is in range only on a node that has room, and NodeResourcesFit leaves it no other.
#[derive(Deserialize, JsonSchema)]
pub struct Headroom;

impl Score for Headroom {
    fn score(&mut self, _: &Handle, pod: Pod, node: Node) -> Result<i64> {
        let (cpu, request) = (Resource::CPU, pod.request(Resource::CPU));
        let left = node.allocatable(cpu) - node.held(cpu) - request;
        Ok(if request == 0 { 0 } else { MAX_SCORE * left / node.allocatable(cpu) })
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct Open;

impl Filter for Open {
    fn filter(&mut self, _: &Handle, _: Pod, _: Node) -> Result<Status> {
        Ok(Status::SUCCESS)
    }
}
