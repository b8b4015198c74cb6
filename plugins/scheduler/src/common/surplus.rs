//! How a filter that counts pods tells preemption what is in its way.

use kubetrial_guest::Topology;
use kubetrial_guest::prelude::*;

/// Pods of which some must leave a domain before a pod may come.
pub struct Surplus {
    /// None makes each node its own domain.
    topology: Option<Topology>,
    by_domain: Vec<u32>,
    pods: Vec<Pod>,
}

impl Surplus {
    pub fn new(topology: Option<Topology>, by_domain: Vec<u32>, mut pods: Vec<Pod>) -> Self {
        pods.sort_unstable();
        Self { topology, by_domain, pods }
    }

    /// How many must leave for the pod to come to this node.
    #[inline(always)]
    pub fn around(&self, node: Node) -> u32 {
        match &self.topology {
            None => self.by_domain[node.index()],
            Some(topology) => topology.domain_of(node).map_or(0, |it| self.by_domain[it.index()]),
        }
    }

    pub fn pods(&self) -> &[Pod] {
        &self.pods
    }

    /// How often the pod counts.
    pub fn share_of(&self, pod: Pod) -> usize {
        let from = &self.pods[self.pods.partition_point(|&other| other < pod)..];
        from.iter().take_while(|&&other| other == pod).count()
    }
}

/// How many of the pods are on each node.
pub fn count_by_node(handle: &Handle, pods: &mut dyn Iterator<Item = &Pod>) -> Vec<u32> {
    let mut counts = vec![0; handle.node_count()];
    pods.filter_map(|pod| pod.node()).for_each(|node| counts[node.index()] += 1);
    counts
}
