//! One plugin's run of evictions.

use kubetrial_guest::prelude::*;

use super::{by_node, home, require};

/// Evicts pods, and stops asking where a limit has been reached.
pub struct Sweep<'a> {
    handle: &'a Handle,
    aim: Aim,
    at_total_limit: bool,
    at_node_limit: NodeSet,
}

impl<'a> Sweep<'a> {
    pub fn new(handle: &'a Handle, aim: Aim) -> Self {
        Self { handle, aim, at_total_limit: false, at_node_limit: NodeSet::new() }
    }

    /// False if a limit is known to rule the pod out.
    pub fn has_room_for(&self, pod: Pod) -> bool {
        require(
            self.handle,
            pod,
            !self.at_total_limit,
            || "maxNoOfPodsToEvictTotal was reached before its turn",
        ) && require(
            self.handle,
            pod,
            !self.at_node_limit.contains(home(pod)),
            || "maxNoOfPodsToEvictPerNode was reached before its turn",
        )
    }

    /// Evicts a pod that the filters have passed, and says whether it went.
    pub fn evict(&mut self, pod: Pod, reason: &str) -> bool {
        if !self.has_room_for(pod) {
            return false;
        }
        let node = home(pod);
        let eviction = self.handle.evictor().evict(pod, self.aim, reason);
        match eviction.cause() {
            Some(Cause::TotalLimit) => self.at_total_limit = true,
            Some(Cause::NodeLimit) => self.at_node_limit.insert(node),
            _ => {}
        }
        eviction.is_evicted()
    }

    /// Asks the filters about all the pods at once, then evicts those that pass, in order.
    pub fn evict_allowed(&mut self, pods: &[Pod], reason: &mut dyn FnMut(Pod) -> String) {
        let mut pods = pods.to_vec();
        pods.retain(|&pod| self.has_room_for(pod));
        for pod in self.handle.evictor().allowed(&pods) {
            self.evict(pod, &reason(pod));
        }
    }

    /// The same for one node after another, so that the filters see the earlier evictions.
    pub fn evict_allowed_by_node(&mut self, pods: &[Pod], reason: &mut dyn FnMut(Pod) -> String) {
        for pods in by_node(pods) {
            self.evict_allowed(pods, reason);
        }
    }
}
