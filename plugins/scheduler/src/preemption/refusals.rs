//! Why preemption found no node, in kube-scheduler's words.

use kubetrial_guest::prelude::*;

pub const NO_VICTIMS: &str = "No preemption victims found for incoming pod";
const NOT_HELPFUL: &str = "Preemption is not helpful for scheduling";

pub struct Refusals {
    nodes: usize,
    counts: Vec<(String, usize)>,
}

impl Refusals {
    /// Starts with the nodes that are not even `tried`.
    pub fn new(nodes: usize, tried: usize) -> Self {
        let untried = (tried < nodes).then(|| (NOT_HELPFUL.into(), nodes - tried));
        Self { nodes, counts: untried.into_iter().collect() }
    }

    pub fn add(&mut self, reason: &str) {
        match self.counts.iter_mut().find(|(known, _)| known == reason) {
            Some((_, count)) => *count += 1,
            None => self.counts.push((reason.into(), 1)),
        }
    }

    pub fn into_status(self) -> Status {
        let mut items = Vec::<String>::new();
        for (reason, count) in self.counts {
            let item = format!("{count} {reason}");
            items.insert(items.partition_point(|other| *other < item), item);
        }
        let (nodes, items) = (self.nodes, items.join(", "));
        Status::unschedulable(format!("preemption: 0/{nodes} nodes are available: {items}."))
    }
}
