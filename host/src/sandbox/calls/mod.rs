//! One method of [`Runner`](super::Runner) for each export. Each checks the guest's answer.

mod descheduler;
mod scheduler;

pub(crate) use descheduler::Verdicts;

use crate::cluster::NodeId;

fn node_ids(nodes: &[NodeId]) -> Vec<u32> {
    nodes.iter().map(|node| node.0).collect()
}
