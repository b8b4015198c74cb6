//! Why preemption found no node, in kube-scheduler's words.

use indexmap::IndexMap;
use itertools::Itertools;
use rustc_hash::FxBuildHasher;

use super::Needs;
use crate::sandbox::{Code, Status};
use crate::scheduler::framework::MESSAGE_BYTES;
use crate::text::shorten;

const NO_VICTIMS: &str = "No preemption victims found for incoming pod";
const NOT_HELPFUL: &str = "Preemption is not helpful for scheduling";

pub(super) struct Refusals {
    nodes: usize,
    pub without_victims: usize,
    /// For each need, the nodes that could not meet it.
    pub by_need: Vec<usize>,
    counts: IndexMap<String, usize, FxBuildHasher>,
}

impl Refusals {
    /// Starts with the nodes that are not even `tried`.
    pub fn new(nodes: usize, tried: usize) -> Self {
        let counts = [(NOT_HELPFUL.into(), nodes - tried)].into_iter().collect();
        Self { nodes, without_victims: 0, by_need: Vec::new(), counts }
    }

    fn add(&mut self, reason: &str, nodes: usize) {
        *self.counts.entry(reason.into()).or_default() += nodes;
    }

    pub fn add_all(&mut self, status: &Status, nodes: usize) {
        status.reasons.iter().for_each(|reason| self.add(reason, nodes));
    }

    pub fn into_status(mut self, needs: &Needs) -> Status {
        self.add(NO_VICTIMS, self.without_victims);
        for (need, nodes) in std::mem::take(&mut self.by_need).into_iter().enumerate() {
            self.add(needs.reason(need), nodes);
        }
        self.counts.retain(|_, nodes| *nodes > 0);
        let items = self.counts.iter().map(|(reason, count)| format!("{count} {reason}"));
        let (nodes, items) = (self.nodes, shorten(items.sorted().join(", "), MESSAGE_BYTES));
        let reason = format!("preemption: 0/{nodes} nodes are available: {items}.");
        Status::new(Code::Unschedulable, reason)
    }
}
