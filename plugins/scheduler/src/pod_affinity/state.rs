//! How the pods that are placed bear on one pod.

use kubetrial_guest::prelude::*;
use kubetrial_guest::values::TermKind;
use kubetrial_guest::{AffinitySummary, Domain, TermPods, Topology};

/// The kinds of required term, in the order in which they are checked.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Rule {
    Affinity,
    AntiAffinity,
    ExistingAntiAffinity,
}

impl Rule {
    fn reason(self) -> &'static str {
        match self {
            Self::Affinity => "node(s) didn't match pod affinity rules",
            Self::AntiAffinity => "node(s) didn't match pod anti-affinity rules",
            Self::ExistingAntiAffinity => {
                "node(s) didn't satisfy existing pods anti-affinity rules"
            }
        }
    }

    pub(super) fn status(self) -> Status {
        match self {
            Self::Affinity => Status::unresolvable(self.reason()),
            Self::AntiAffinity | Self::ExistingAntiAffinity => Status::unschedulable(self.reason()),
        }
    }
}

/// Where the pods are that the terms of one rule and key are about. A pod counts once for each term.
pub(super) struct TopologyCounts {
    pub rule: Rule,
    topology: Topology,
    pods: Vec<Pod>,
    nodes: Vec<Node>,
    by_domain: Vec<u32>,
    /// How many are on nodes that have the key.
    pub total: u32,
}

impl TopologyCounts {
    fn new(handle: &Handle, rule: Rule, key: &str) -> Self {
        let topology = handle.topology(key);
        let by_domain = vec![0; topology.len()];
        Self { rule, topology, pods: Vec::new(), nodes: Vec::new(), by_domain, total: 0 }
    }

    fn add(&mut self, pods: &[Pod], nodes: &[Node]) {
        self.pods.extend_from_slice(pods);
        self.nodes.extend_from_slice(nodes);
        for &node in nodes {
            if let Some(domain) = self.topology.domain_of(node) {
                self.by_domain[domain.index()] += 1;
                self.total += 1;
            }
        }
    }

    /// How many are in the node's domain, if it has one.
    #[inline(always)]
    pub fn count_around(&self, node: Node) -> Option<u32> {
        self.topology.domain_of(node).map(|domain| self.by_domain[domain.index()])
    }

    pub fn need(&self) -> Need {
        if self.rule == Rule::Affinity {
            return Need::required_pods(&self.pods);
        }
        let excess = self.by_domain.iter().map(|&count| count.into()).collect();
        Need::per_domain(self.rule.reason(), &self.topology, excess, &self.pods)
    }

    /// How many of these pods, all from one node, are counted.
    pub fn count_among(&self, pods: &[Pod], node: Node) -> u32 {
        if self.count_around(node).unwrap_or(0) == 0 {
            return 0;
        }
        let placed = self.nodes.iter().zip(&self.pods);
        placed.filter(|&(&on, pod)| on == node && pods.contains(pod)).count() as u32
    }
}

#[derive(Default)]
pub struct AffinityState {
    /// In the order of their rules.
    pub(super) regions: Vec<TopologyCounts>,
    /// Whether the pod matches all of its own required affinity.
    pub(super) wants_its_own_kind: bool,
    /// What each domain of a key adds to a raw score.
    pub(super) topology_scores: Vec<(Topology, Vec<i64>)>,
    pub(super) has_own_preference: bool,
}

impl AffinityState {
    pub fn of(handle: &Handle, pod: Pod, hard_weight: i64) -> Self {
        let AffinitySummary { targets, holders, preferred, .. } = handle.affinity_summary(pod);
        let mut state = Self::required(handle, &targets, &holders);
        for term in
            holders.iter().filter(|it| it.kind == TermKind::RequiredAffinity && hard_weight > 0)
        {
            let topology = handle.topology(&term.topology_key);
            let counts: Vec<_> = term
                .nodes
                .iter()
                .filter_map(|&node| Some((topology.domain_of(node)?, 1)))
                .collect();
            state.add_score(handle, &term.topology_key, &counts, hard_weight);
        }
        for term in preferred {
            state.has_own_preference |= term.is_own;
            state.add_score(handle, &term.topology_key, &term.counts, term.weight);
        }
        state
    }

    /// The required terms, as if only these pods were placed.
    pub fn among(handle: &Handle, pod: Pod, others: &[Pod]) -> Self {
        let (own, theirs) = handle.affinity_among(pod, others);
        Self::required(handle, &own, &theirs)
    }

    fn required(handle: &Handle, own: &[TermPods], theirs: &[TermPods]) -> Self {
        let mut state = Self::default();
        state.require(handle, own);
        for (rule, terms) in [(Rule::AntiAffinity, own), (Rule::ExistingAntiAffinity, theirs)] {
            for term in terms.iter().filter(|it| it.kind == TermKind::RequiredAntiAffinity) {
                state.avoid(handle, rule, term);
            }
        }
        state
    }

    /// Only a pod that matches all of the required affinity terms counts for any of them.
    fn require(&mut self, handle: &Handle, own: &[TermPods]) {
        let terms = || own.iter().filter(|term| term.kind == TermKind::RequiredAffinity);
        let Some(first) = terms().next() else { return };
        let mut placed: Vec<_> = first.pods.iter().copied().zip(first.nodes.clone()).collect();
        for term in terms().skip(1) {
            let mut matched = term.pods.clone();
            matched.sort_unstable();
            placed.retain(|(pod, _)| matched.binary_search(pod).is_ok());
        }
        let (pods, nodes): (Vec<_>, Vec<_>) = placed.into_iter().unzip();
        for term in terms() {
            self.region(handle, Rule::Affinity, &term.topology_key).add(&pods, &nodes);
        }
        self.wants_its_own_kind = terms().all(|term| term.matches_subject);
    }

    fn avoid(&mut self, handle: &Handle, rule: Rule, term: &TermPods) {
        if !term.pods.is_empty() {
            self.region(handle, rule, &term.topology_key).add(&term.pods, &term.nodes);
        }
    }

    fn region(&mut self, handle: &Handle, rule: Rule, key: &str) -> &mut TopologyCounts {
        let known = self.regions.iter().position(|it| it.rule == rule && it.topology.key() == key);
        let place = known.unwrap_or_else(|| {
            self.regions.push(TopologyCounts::new(handle, rule, key));
            self.regions.len() - 1
        });
        &mut self.regions[place]
    }

    fn add_score(&mut self, handle: &Handle, key: &str, counts: &[(Domain, u32)], weight: i64) {
        if counts.is_empty() {
            return;
        }
        let known = self.topology_scores.iter().position(|(it, _)| it.key() == key);
        let place = known.unwrap_or_else(|| {
            let topology = handle.topology(key);
            let by_domain = vec![0; topology.len()];
            self.topology_scores.push((topology, by_domain));
            self.topology_scores.len() - 1
        });
        let by_domain = &mut self.topology_scores[place].1;
        for &(domain, count) in counts {
            by_domain[domain.index()] += weight * i64::from(count);
        }
    }
}
