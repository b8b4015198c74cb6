//! NodePorts.

use std::rc::Rc;

use kubetrial_guest::prelude::*;
use kubetrial_guest::values::HostPort;

use crate::common::{filter_as_batch, skip_if};

const TAKEN: &str = "node(s) didn't have free ports for the requested pod ports";

/// Up to so many nodes, listing their pods is quicker than going through all that hold a port.
const FEW_NODES: usize = 16;

#[derive(Default)]
pub struct NodePorts {
    /// Each list of ports, with the pods that have it among the first so many of the cluster.
    holders: Vec<(Rc<[HostPort]>, Vec<Pod>)>,
    places: ByClass<usize>,
    pods_seen: u32,
}

impl Plugin for NodePorts {
    const DESCRIPTION: &str = "Keeps a pod off nodes where a host port that it needs is taken.";
    type Args = NoArgs;

    fn new(_: NoArgs, _: &Handle) -> Result<Self> {
        Ok(Self::default())
    }
}

fn clash(ours: &HostPort, theirs: &HostPort) -> bool {
    let on_every_address = |port: &HostPort| matches!(&*port.host_ip, "" | "0.0.0.0");
    ours.host_port == theirs.host_port
        && ours.protocol == theirs.protocol
        && (ours.host_ip == theirs.host_ip || on_every_address(ours) || on_every_address(theirs))
}

fn any_clash(ours: &[HostPort], theirs: &[HostPort]) -> bool {
    ours.iter().any(|ours| theirs.iter().any(|theirs| clash(ours, theirs)))
}

fn holds_a_port(pod: &Pod) -> bool {
    pod.host_port_count() > 0 && !pod.is_finished()
}

impl NodePorts {
    /// The pods, placed or not, that have a port which the pod needs.
    fn rivals(&mut self, handle: &Handle, pod: Pod) -> Vec<Pod> {
        let seen = std::mem::replace(&mut self.pods_seen, handle.pod_count() as u32);
        for holder in (seen..self.pods_seen).map(Pod::from_id).filter(holds_a_port) {
            let place = *self.places.get_or_insert_with(holder.class(PodValue::HostPorts), || {
                self.holders.push((holder.host_ports(), Vec::new()));
                self.holders.len() - 1
            });
            self.holders[place].1.push(holder);
        }
        let wanted = pod.host_ports();
        let clashing = self.holders.iter().filter(|(ports, _)| any_clash(&wanted, ports));
        clashing.flat_map(|(_, pods)| pods).copied().filter(|it| !it.is_removed()).collect()
    }
}

impl PreFilter for NodePorts {
    fn pre_filter(&mut self, _: &Handle, pod: Pod) -> Result<PreFilterResult> {
        skip_if(pod.host_port_count() == 0)
    }
}

impl Filter for NodePorts {
    filter_as_batch!();

    fn filter_nodes(&mut self, handle: &Handle, pod: Pod, nodes: &[Node]) -> Result<Statuses> {
        let rivals = if nodes.len() > FEW_NODES {
            self.rivals(handle, pod)
        } else {
            let (wanted, holders) = (pod.host_ports(), handle.pods_on(nodes).into_iter());
            holders.filter(|it| holds_a_port(it) && any_clash(&wanted, &it.host_ports())).collect()
        };
        let taken: NodeSet = rivals.iter().filter_map(|it| it.node()).collect();
        Ok(Statuses::rejecting(nodes, Status::unschedulable(TAKEN), |node| !taken.contains(node)))
    }
}

impl FilterNeeds for NodePorts {
    fn needs(&mut self, handle: &Handle, pod: Pod) -> Result<Vec<Need>> {
        let (rivals, mut excess) = (self.rivals(handle, pod), vec![0; handle.node_count()]);
        rivals.iter().filter_map(|it| it.node()).for_each(|node| excess[node.index()] += 1);
        Ok(vec![Need::per_node(TAKEN, excess, &rivals)])
    }
}
