//! Tells whether a node has any pod of lower priority, mostly without listing its pods.

use kubetrial_guest::prelude::*;

use super::cost::Ranking;

#[derive(Default)]
pub struct LowerPods {
    /// For each node, the pod that had the lowest priority when it was last listed.
    witnesses: Vec<Option<Pod>>,
    /// The lowest priority among the first so many pods of the cluster.
    floor: Option<i64>,
    pods_seen: u32,
}

impl LowerPods {
    pub fn catch_up(&mut self, handle: &Handle, ranking: &Ranking) {
        self.witnesses.resize(handle.node_count(), None);
        let pods = handle.pod_count() as u32;
        let arrivals = (self.pods_seen..pods).map(|id| ranking.priority(Pod::from_id(id)));
        (self.floor, self.pods_seen) = (arrivals.chain(self.floor).min(), pods);
    }

    pub fn any_on(&mut self, node: Node, preemptor: Pod, ranking: &Ranking) -> bool {
        if self.floor >= Some(ranking.priority(preemptor)) {
            return false;
        }
        let witness = &mut self.witnesses[node.index()];
        let is_lower = |pod| ranking.is_below(pod, preemptor);
        if witness.is_some_and(|pod| is_lower(pod) && !pod.is_removed() && pod.node() == Some(node))
        {
            return true;
        }
        let lower = node.pods().into_iter().filter(|&pod| is_lower(pod));
        *witness = lower.min_by_key(|&pod| ranking.priority(pod));
        witness.is_some()
    }
}
