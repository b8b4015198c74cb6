//! NodePorts.

use kubetrial_guest::prelude::*;
use kubetrial_guest::values::HostPort;

use crate::common::{filter_as_batch, skip_if};

pub const TAKEN: &str = "node(s) didn't have free ports for the requested pod ports";

/// Keeps a pod off nodes where a host port that it needs is taken.
#[derive(Deserialize, JsonSchema)]
pub struct NodePorts;

fn clash(ours: &HostPort, theirs: &HostPort) -> bool {
    let on_every_address = |port: &HostPort| matches!(&*port.host_ip, "" | "0.0.0.0");
    ours.host_port == theirs.host_port
        && ours.protocol == theirs.protocol
        && (ours.host_ip == theirs.host_ip || on_every_address(ours) || on_every_address(theirs))
}

/// The pods on these nodes that hold a port which the pod needs.
pub fn rivals(handle: &Handle, pod: Pod, nodes: &[Node]) -> Vec<Pod> {
    let wanted = pod.host_ports();
    let mut rivals = if wanted.is_empty() { Vec::new() } else { handle.pods_on(nodes) };
    rivals.retain(|other| {
        other.host_port_count() > 0
            && !other.is_finished()
            && other.host_ports().iter().any(|held| wanted.iter().any(|it| clash(it, held)))
    });
    rivals
}

impl PreFilter for NodePorts {
    fn pre_filter(&mut self, _: &Handle, pod: Pod) -> Result<PreFilterResult> {
        skip_if(pod.host_port_count() == 0)
    }
}

impl Filter for NodePorts {
    filter_as_batch!();

    fn filter_nodes(&mut self, handle: &Handle, pod: Pod, nodes: &[Node]) -> Result<Statuses> {
        let taken: NodeSet = rivals(handle, pod, nodes).iter().filter_map(|it| it.node()).collect();
        Ok(Statuses::rejecting(nodes, Status::unschedulable(TAKEN), |node| !taken.contains(node)))
    }
}
