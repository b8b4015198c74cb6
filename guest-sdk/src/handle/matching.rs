//! Kubernetes' placement rules, which the host holds.

use std::ops::BitOr;

use crate::bindings::matching;
use crate::cluster::node::nodes;
use crate::cluster::pod::{pod_ids, pods};
use crate::cluster::selector::accepted;
use crate::values::{Effect, NodeSelector, Taint, TermKind};
use crate::{Domain, Error, Handle, Node, NodeSet, Pod, Result, Selector};

/// Which taints to look at. Combine them with `|`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Effects(u8);

// The bits are in the order of the flags in the WIT.
impl Effects {
    /// NoSchedule.
    pub const NO_SCHEDULE: Self = Self(1);
    /// PreferNoSchedule.
    pub const PREFER_NO_SCHEDULE: Self = Self(1 << 1);
    /// NoExecute.
    pub const NO_EXECUTE: Self = Self(1 << 2);
    /// The two that keep a pod off a node: NoSchedule and NoExecute.
    pub const HARD: Self = Self(Self::NO_SCHEDULE.0 | Self::NO_EXECUTE.0);
    /// All three.
    pub const ALL: Self = Self(Self::HARD.0 | Self::PREFER_NO_SCHEDULE.0);

    /// Whether an effect is among these.
    pub fn contains(self, effect: Effect) -> bool {
        let bit = match effect {
            Effect::NoSchedule => Self::NO_SCHEDULE.0,
            Effect::PreferNoSchedule => Self::PREFER_NO_SCHEDULE.0,
            Effect::NoExecute => Self::NO_EXECUTE.0,
            Effect::Other => 0,
        };
        self.0 & bit != 0
    }
}

impl BitOr for Effects {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// Why the descheduler's NodeFit rules a node out.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Misfit {
    /// The first rule that fails.
    pub rule: FitRule,
    /// In words, such as `insufficient cpu`.
    pub message: String,
}

/// The rules of NodeFit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FitRule {
    /// The node is cordoned.
    Unschedulable,
    /// It fails the pod's `nodeSelector` or required node affinity.
    NodeSelector,
    /// It has a taint that the pod does not tolerate.
    Taint,
    /// It runs a pod that this one must not be near.
    AntiAffinity,
    /// It has too little room.
    Resources,
    /// A rule that this version does not know.
    Other,
}

/// A pod affinity term with the pods that it ties to the pod that was asked about.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TermPods {
    /// The list that the term is in.
    pub kind: TermKind,
    /// 0 for a required term.
    pub weight: i32,
    /// The node label that says what is near.
    pub topology_key: String,
    /// Whether the term matches the pod that was asked about.
    pub matches_subject: bool,
    /// Unfinished pods that are on a node, never the one that was asked about.
    pub pods: Vec<Pod>,
    /// The node of each.
    pub nodes: Vec<Node>,
}

/// A preferred affinity term, with how many of the pods that it ties to a pod are where.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TermCounts {
    /// Negative for anti-affinity.
    pub weight: i64,
    /// The key of the domains.
    pub topology_key: String,
    /// Whether it is the pod's own term, or one of the pods that are counted.
    pub is_own: bool,
    /// A domain may come more than once.
    pub counts: Vec<(Domain, u32)>,
}

/// All the affinity terms that bear on a pod.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct AffinitySummary {
    /// Its own required terms.
    pub targets: Vec<TermPods>,
    /// The required terms of other pods that match it.
    pub holders: Vec<TermPods>,
    /// The preferred terms of both sides.
    pub preferred: Vec<TermCounts>,
}

fn term_pods(term: matching::TermPods) -> TermPods {
    TermPods {
        kind: match term.kind {
            matching::TermKind::RequiredAffinity => TermKind::RequiredAffinity,
            matching::TermKind::RequiredAntiAffinity => TermKind::RequiredAntiAffinity,
            matching::TermKind::PreferredAffinity => TermKind::PreferredAffinity,
            matching::TermKind::PreferredAntiAffinity => TermKind::PreferredAntiAffinity,
        },
        weight: term.weight,
        topology_key: term.topology_key,
        matches_subject: term.matches_subject,
        pods: pods(term.pods),
        nodes: nodes(term.nodes),
    }
}

/// Placement rules.
impl Handle {
    /// The nodes on which the pod tolerates every taint that has one of these effects.
    pub fn tolerated_nodes(&self, pod: Pod, effects: Effects) -> NodeSet {
        NodeSet(matching::tolerated_nodes(pod.id(), matching::Effects::from_bits_retain(effects.0)))
    }

    /// The node's taints that the pod does not tolerate, in order.
    pub fn untolerated_taints(&self, pod: Pod, node: Node) -> Vec<Taint> {
        let taints = node.taints();
        let places = matching::untolerated_taints(pod.id(), node.id());
        places.iter().map(|&place| taints[place as usize].clone()).collect()
    }

    /// Whether the pod tolerates a taint that no node need have.
    pub fn tolerates(&self, pod: Pod, key: &str, value: &str, effect: Effect) -> bool {
        matching::tolerates(pod.id(), key, value, effect.as_str())
    }

    /// The nodes that satisfy the pod's `nodeSelector` and required node affinity.
    pub fn affine_nodes(&self, pod: Pod) -> NodeSet {
        NodeSet(matching::affine_nodes(pod.id()))
    }

    /// The nodes that satisfy a node selector. A term that is empty or has an invalid requirement
    /// matches no node.
    pub fn nodes_matching(&self, selector: &NodeSelector) -> Result<NodeSet> {
        matching::nodes_matching(&serde_json::to_string(selector)?).map(NodeSet).map_err(Error::msg)
    }

    /// The descheduler's NodeFit. A cordoned node never fits. Only the pod's own anti-affinity
    /// counts, and only against pods on that very node. Resources are not checked on the pod's own
    /// node.
    pub fn node_fit(&self, pod: Pod, node: Node) -> Result<(), Misfit> {
        let Some(misfit) = matching::node_fit(pod.id(), node.id()) else { return Ok(()) };
        let rule = match misfit.rule.as_str() {
            "unschedulable" => FitRule::Unschedulable,
            "node-selector" => FitRule::NodeSelector,
            "taint" => FitRule::Taint,
            "anti-affinity" => FitRule::AntiAffinity,
            "resources" => FitRule::Resources,
            _ => FitRule::Other,
        };
        Err(Misfit { rule, message: misfit.message })
    }

    /// Whether NodeFit passes on any of the nodes.
    pub fn fits_any_node(&self, pod: Pod, among: &NodeSet) -> bool {
        matching::fits_any_node(pod.id(), &among.0)
    }

    /// Whether NodeFit passes on any of the nodes, the pod's own left out.
    pub fn fits_any_other_node(&self, pod: Pod, among: &NodeSet) -> bool {
        matching::fits_any_other_node(pod.id(), &among.0)
    }

    /// The descheduler's view of a broken anti-affinity: the unfinished pods that match one of
    /// this pod's required terms and share its node or that term's domain.
    pub fn anti_affinity_rivals(&self, pod: Pod) -> Vec<Pod> {
        pods(matching::anti_affinity_rivals(pod.id()))
    }

    /// The namespaces of the term at this place in [`Pod::pod_affinity`], as the descheduler reads
    /// them: those that it lists, or else its pod's.
    pub fn term_namespaces(&self, pod: Pod, term: usize) -> Vec<String> {
        matching::term_namespaces(pod.id(), term as u32)
    }

    /// Whether `other` is in those namespaces and matches the term's selector.
    pub fn term_matches(&self, pod: Pod, term: usize, other: Pod) -> bool {
        matching::term_matches(pod.id(), term as u32, other.id())
    }

    /// Each of the pod's own terms, in order, with the pods that it matches. Terms are read as
    /// kube-scheduler reads them: `namespaceSelector` counts.
    pub fn affinity_targets(&self, pod: Pod) -> Vec<TermPods> {
        matching::affinity_targets(pod.id()).into_iter().map(term_pods).collect()
    }

    /// The terms of other pods that match this one, each with the pods that have it.
    pub fn affinity_holders(&self, pod: Pod) -> Vec<TermPods> {
        matching::affinity_holders(pod.id()).into_iter().map(term_pods).collect()
    }

    /// Both of those in one call, with only counts for the preferred terms. Its time does not grow
    /// with the number of pods that such a term is about.
    pub fn affinity_summary(&self, pod: Pod) -> AffinitySummary {
        let (targets, holders, preferred) = matching::affinity_summary(pod.id());
        let [targets, holders] =
            [targets, holders].map(|it| it.into_iter().map(term_pods).collect());
        let preferred = preferred.into_iter().map(|it| TermCounts {
            weight: it.weight,
            topology_key: it.topology_key,
            is_own: it.is_own,
            counts: it.counts.domains.into_iter().map(Domain).zip(it.counts.counts).collect(),
        });
        AffinitySummary { targets, holders, preferred: preferred.collect() }
    }

    /// [`affinity_targets`](Self::affinity_targets) and [`affinity_holders`](Self::affinity_holders),
    /// with only these pods in the answers. For a few pods that is far quicker.
    pub fn affinity_among(&self, pod: Pod, others: &[Pod]) -> (Vec<TermPods>, Vec<TermPods>) {
        let (targets, holders) = matching::affinity_among(pod.id(), &pod_ids(others));
        [targets, holders].map(|terms| terms.into_iter().map(term_pods).collect()).into()
    }

    /// Counts matching pods of one namespace on the given nodes, as kube-scheduler's spreading
    /// does: finished and terminating pods are left out. So are domains with no such pod.
    pub fn count_by_domain(
        &self,
        selector: &Selector,
        namespace: &str,
        topology_key: &str,
        among: &NodeSet,
    ) -> Vec<(Domain, u32)> {
        let counted = accepted(matching::count_by_domain(
            selector.as_str(),
            namespace,
            topology_key,
            &among.0,
        ));
        counted.domains.into_iter().map(Domain).zip(counted.counts).collect()
    }
}
