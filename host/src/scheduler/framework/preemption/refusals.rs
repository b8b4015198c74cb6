//! Why preemption found no node, in kube-scheduler's words.

use indexmap::IndexMap;
use itertools::Itertools;
use rustc_hash::FxBuildHasher;

use crate::sandbox::{Code, Status};
use crate::scheduler::framework::MESSAGE_BYTES;
use crate::text::shorten;

pub(super) const NO_VICTIMS: &str = "No preemption victims found for incoming pod";
const NOT_HELPFUL: &str = "Preemption is not helpful for scheduling";

pub(super) struct Refusals {
    nodes: usize,
    counts: IndexMap<String, usize, FxBuildHasher>,
}

impl Refusals {
    /// Starts with the nodes that are not even `tried`.
    pub fn new(nodes: usize, tried: usize) -> Self {
        let untried = (tried < nodes).then(|| (NOT_HELPFUL.into(), nodes - tried));
        Self { nodes, counts: untried.into_iter().collect() }
    }

    pub fn add(&mut self, reason: &str) {
        match self.counts.get_mut(reason) {
            Some(count) => *count += 1,
            None => _ = self.counts.insert(reason.into(), 1),
        }
    }

    pub fn add_all(&mut self, status: &Status) {
        status.reasons.iter().for_each(|reason| self.add(reason));
    }

    pub fn into_status(self) -> Status {
        let items = self.counts.iter().map(|(reason, count)| format!("{count} {reason}"));
        let (nodes, items) = (self.nodes, shorten(items.sorted().join(", "), MESSAGE_BYTES));
        let reason = format!("preemption: 0/{nodes} nodes are available: {items}.");
        Status::new(Code::Unschedulable, reason)
    }
}
