//! NodeUnschedulable.

use kubetrial_guest::prelude::*;

use crate::common::memo::Memo;
use crate::common::{filter_as_batch, only, skip_if};

pub struct NodeUnschedulable {
    open: NodeSet,
    any_cordoned: bool,
    tolerates: Memo<bool>,
}

impl Plugin for NodeUnschedulable {
    const DESCRIPTION: &str = "Keeps pods off cordoned nodes, unless they tolerate that.";
    type Args = NoArgs;

    fn new(_: NoArgs, handle: &Handle) -> Result<Self> {
        let open: NodeSet = handle.nodes().filter(|node| !node.is_unschedulable()).collect();
        Ok(Self {
            any_cordoned: open.len() < handle.node_count(),
            open,
            tolerates: Memo::default(),
        })
    }
}

impl NodeUnschedulable {
    fn passes_everywhere(&mut self, handle: &Handle, pod: Pod) -> bool {
        !self.any_cordoned
            || *self.tolerates.get(pod, &[PodValue::Tolerations], || {
                handle.tolerates(pod, "node.kubernetes.io/unschedulable", "", Effect::NoSchedule)
            })
    }
}

impl PreFilter for NodeUnschedulable {
    fn pre_filter(&mut self, handle: &Handle, pod: Pod) -> Result<PreFilterResult> {
        skip_if(self.passes_everywhere(handle, pod))
    }
}

impl Filter for NodeUnschedulable {
    filter_as_batch!();

    fn filter_nodes(&mut self, handle: &Handle, pod: Pod, nodes: &[Node]) -> Result<Statuses> {
        if self.passes_everywhere(handle, pod) {
            return Ok(Statuses::all(Status::SUCCESS, nodes.len()));
        }
        Ok(only(&self.open, nodes, "node(s) were unschedulable"))
    }
}

impl WatchNodes for NodeUnschedulable {
    fn on_nodes(&mut self, handle: &Handle, nodes: &[Node]) -> Result<()> {
        for &node in nodes {
            match node.is_unschedulable() {
                true => self.open.remove(node),
                false => self.open.insert(node),
            }
        }
        self.any_cordoned = self.open.len() < handle.node_count();
        Ok(())
    }
}
