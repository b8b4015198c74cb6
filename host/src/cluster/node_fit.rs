//! The descheduler's NodeFit, quirks included.

use std::fmt;

use super::{Cluster, Effect, NodeId, NodeSet, PodId, Resource};
use crate::text::Plain;

const BARRING: [Effect; 2] = [Effect::NoSchedule, Effect::NoExecute];

/// Why the descheduler's NodeFit rules a node out for a pod.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Misfit {
    /// The node is cordoned, whatever the pod tolerates.
    Unschedulable,
    /// The node fails the pod's node selector or required node affinity.
    NodeSelector,
    /// The pod does not tolerate this NoSchedule or NoExecute taint, written `key=value:Effect`.
    Taint(String),
    /// A pod on that very node matches the pod's required anti-affinity.
    AntiAffinity,
    /// The node has too little of this resource left, which may be `pods`.
    Insufficient(String),
}

impl fmt::Display for Misfit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unschedulable => f.write_str("node is cordoned"),
            Self::NodeSelector => f.write_str("node selector or affinity does not match"),
            Self::Taint(taint) => write!(f, "untolerated taint {}", Plain(taint)),
            Self::AntiAffinity => f.write_str("anti-affinity with a pod on the node"),
            Self::Insufficient(resource) => write!(f, "insufficient {}", Plain(resource)),
        }
    }
}

impl Cluster {
    pub(crate) fn misfit(&self, pod: PodId, node: NodeId) -> Option<Misfit> {
        if self.node_record(node).unschedulable {
            return Some(Misfit::Unschedulable);
        }
        if !self.affine_nodes(pod).contains(node) {
            return Some(Misfit::NodeSelector);
        }
        let mut untolerated = self.untolerated_taints(pod, node).map(|(_, taint)| taint);
        if let Some(taint) = untolerated.find(|taint| BARRING.contains(&taint.effect)) {
            return Some(Misfit::Taint(taint.to_string()));
        }
        if self.has_rival_on(pod, node) {
            return Some(Misfit::AntiAffinity);
        }
        self.shortage(pod, node).map(|resource| Misfit::Insufficient(resource.name().into()))
    }

    pub(crate) fn fits_any_node(&self, pod: PodId, mut among: NodeSet) -> bool {
        among.intersect(&self.nodes.schedulable);
        among.intersect(&self.affine_nodes(pod));
        self.keep_tolerated(&mut among, self.pod_record(pod), BARRING);
        among.iter().any(|node| self.shortage(pod, node).is_none() && !self.has_rival_on(pod, node))
    }

    pub(crate) fn fits_any_other_node(&self, pod: PodId, mut among: NodeSet) -> bool {
        self.node_of(pod).into_iter().for_each(|own| among.remove(own));
        self.fits_any_node(pod, among)
    }

    fn has_rival_on(&self, pod: PodId, node: NodeId) -> bool {
        let record = self.pod_record(pod);
        record.required_anti_affinity().any(|term| {
            self.node_record(node).labels.get(term.topology_key()).is_some()
                && self.pods_on(node).iter().any(|other| {
                    let rival = self.pod_record(*other);
                    term.matches(&record.namespace, rival)
                        && !rival.is_finished()
                        && !self.share_name(pod, *other)
                })
        })
    }

    /// The first resource of which the node has too little. A pod has its room on its own node.
    fn shortage(&self, pod: PodId, node: NodeId) -> Option<&Resource> {
        if self.node_of(pod) == Some(node) {
            return None;
        }
        let allocatable = &self.node_record(node).allocatable;
        let named = self.pod_record(pod).demands.iter().filter(|(_, demand)| demand.named);
        let mut wanted =
            named.map(|(name, demand)| (name, demand.requested)).chain([(&Resource::Pods, 1)]);
        let (short, _) = wanted.find(|(resource, amount)| {
            let free = match (allocatable.get(resource), resource) {
                // What pods request of an extended resource that the node lacks is not held against it.
                (None, Resource::Other(_)) => 0,
                (total, _) => total.unwrap_or(&0).saturating_sub(self.requested(node, resource)),
            };
            *amount > free
        })?;
        Some(short)
    }
}
