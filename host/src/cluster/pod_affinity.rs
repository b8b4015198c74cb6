//! Pod affinity terms, as the descheduler and kube-scheduler each read them.

use itertools::Itertools;
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::index::TermPlace;
use super::manifest::manifest;
use super::pod::Spread;
use super::selector::LabelSelector;
use super::{Cluster, Labels, NodeId, PodId, PodRecord};

manifest! {
    pub(super) struct PodAffinityManifest {
        required_during_scheduling_ignored_during_execution: Vec<Rule>,
        preferred_during_scheduling_ignored_during_execution: Vec<WeightedRule>,
    }

    struct WeightedRule {
        weight: i32,
        pod_affinity_term: Rule,
    }

    #[derive(Debug, PartialEq, Eq, Hash, Serialize)]
    struct Rule {
        topology_key: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        label_selector: Option<LabelSelector>,
        namespaces: Vec<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        namespace_selector: Option<LabelSelector>,
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
#[expect(clippy::enum_variant_names, reason = "these are the names in the WIT")]
pub(crate) enum TermKind {
    RequiredAffinity,
    RequiredAntiAffinity,
    PreferredAffinity,
    PreferredAntiAffinity,
}

#[derive(Debug, PartialEq, Eq, Hash, Serialize)]
pub(crate) struct Term {
    pub kind: TermKind,
    pub weight: i32,
    #[serde(flatten)]
    rule: Rule,
}

pub(super) fn terms(affinity: PodAffinityManifest, anti: PodAffinityManifest) -> Vec<Term> {
    let required =
        |kind, rules: Vec<Rule>| rules.into_iter().map(move |rule| Term { kind, weight: 0, rule });
    let preferred = |kind, rules: Vec<WeightedRule>| {
        rules.into_iter().map(move |w| Term { kind, weight: w.weight, rule: w.pod_affinity_term })
    };
    itertools::chain!(
        required(
            TermKind::RequiredAffinity,
            affinity.required_during_scheduling_ignored_during_execution
        ),
        required(
            TermKind::RequiredAntiAffinity,
            anti.required_during_scheduling_ignored_during_execution
        ),
        preferred(
            TermKind::PreferredAffinity,
            affinity.preferred_during_scheduling_ignored_during_execution
        ),
        preferred(
            TermKind::PreferredAntiAffinity,
            anti.preferred_during_scheduling_ignored_during_execution
        ),
    )
    .collect()
}

impl Term {
    pub(crate) fn topology_key(&self) -> &str {
        &self.rule.topology_key
    }

    /// A term without a selector matches no pod.
    pub(super) fn selector(&self) -> Option<&LabelSelector> {
        self.rule.label_selector.as_ref()
    }

    pub(super) fn namespace_selector(&self) -> Option<&LabelSelector> {
        self.rule.namespace_selector.as_ref()
    }

    /// The descheduler's reading: those that it lists, or else its pod's own.
    pub(crate) fn namespaces<'a>(&'a self, own: &'a str) -> impl Iterator<Item = &'a str> {
        let listed = &self.rule.namespaces;
        listed.iter().map(String::as_str).chain(listed.is_empty().then_some(own))
    }

    /// Whether a pod is in [`Self::namespaces`] and matches the selector.
    pub(crate) fn matches(&self, own: &str, pod: &PodRecord) -> bool {
        self.namespaces(own).contains(pod.namespace.as_str()) && self.selects(pod)
    }

    fn selects(&self, pod: &PodRecord) -> bool {
        self.selector().is_some_and(|selector| selector.matches(pod.labels()))
    }
}

impl PodRecord {
    pub(super) fn required_anti_affinity(&self) -> impl Iterator<Item = &Term> {
        self.terms.iter().filter(|term| term.kind == TermKind::RequiredAntiAffinity)
    }

    /// Whether its spread constraints could count the other pod. These three err towards yes.
    pub(crate) fn spreads_with(&self, other: &Self) -> bool {
        let selects = |it: &Spread| {
            it.label_selector.as_ref().is_some_and(|selector| selector.matches(other.labels()))
        };
        // A pod without constraints gets the scheduler's, which select among its namespace.
        self.namespace.class() == other.namespace.class()
            && (self.spread.is_empty() || self.spread.iter().any(selects))
    }

    /// Whether its required affinity could be to the other pod.
    pub(crate) fn seeks(&self, other: &Self) -> bool {
        self.terms.iter().any(|term| term.kind == TermKind::RequiredAffinity && term.selects(other))
    }

    /// Whether its required anti-affinity could be to the other pod.
    pub(crate) fn shuns(&self, other: &Self) -> bool {
        self.required_anti_affinity().any(|term| term.selects(other))
    }

    /// Whether any of its terms reaches beyond its own namespace.
    pub(crate) fn has_cross_namespace_affinity(&self) -> bool {
        let mut rules = self.terms.iter().map(|term| &term.rule);
        rules.any(|rule| !rule.namespaces.is_empty() || rule.namespace_selector.is_some())
    }
}

type PodsByTerm = Vec<Vec<PodId>>;

/// The pods that the terms lately asked about match, removed ones too. What-ifs and replicas ask about
/// the same terms again and again.
#[derive(Default)]
pub(crate) struct Targets {
    /// By the classes of the namespace and the terms, with how many pods there were.
    by_class: FxHashMap<(u32, u32), (usize, PodsByTerm)>,
    /// How many pods have been put there.
    size: usize,
    /// The other way round: by the class of a pod's group, the terms that match it.
    by_group: FxHashMap<u32, Vec<TermPlace>>,
    /// The revision of the terms, and the cluster's generation, for which all this holds.
    as_of: (usize, u64),
}

impl Targets {
    /// Testing so many is quicker than a new search.
    const FEW_NEWCOMERS: usize = 256;
    const MOST_PODS: usize = 1 << 22;

    fn follow(&mut self, cluster: &Cluster) {
        let as_of = (cluster.index.terms_revision(), cluster.generation());
        if self.as_of != as_of || self.size > Self::MOST_PODS {
            *self = Self { as_of, ..Self::default() };
        }
    }
}

/// A term with the pods, each on a node, that it ties to the pod that was asked about.
pub(crate) struct TermPods<'a> {
    pub term: &'a Term,
    pub matches_subject: bool,
    pub pods: Vec<(PodId, NodeId)>,
}

impl Cluster {
    /// The pods that break one of this pod's required anti-affinity terms, in the descheduler's view.
    pub(crate) fn anti_affinity_rivals(&self, pod: PodId) -> Vec<PodId> {
        let (record, Some(home)) = (self.pod_record(pod), self.node_of(pod)) else {
            return Vec::new();
        };
        let mut rivals = Vec::new();
        for term in record.required_anti_affinity() {
            let Some(selector) = term.selector() else { continue };
            let topology = self.topology(term.topology_key());
            let domain = topology.domain_of(home);
            let is_near =
                |node| node == home || domain.is_some() && topology.domain_of(node) == domain;
            let matching =
                term.namespaces(&record.namespace).flat_map(|n| self.index.select(selector, n));
            rivals.extend(matching.filter(|other| {
                self.active_node_of(*other).is_some_and(is_near) && !self.share_name(pod, *other)
            }));
        }
        rivals.sort_unstable();
        rivals.dedup();
        rivals
    }

    /// The descheduler knows a pod from its rivals by name alone, whatever their namespaces.
    pub(super) fn share_name(&self, a: PodId, b: PodId) -> bool {
        self.pod_record(a).name == self.pod_record(b).name
    }

    /// Each of the pod's own terms with the pods that it matches, in kube-scheduler's view.
    pub(crate) fn affinity_targets(&self, pod: PodId, memo: &mut Targets) -> Vec<TermPods<'_>> {
        let record = self.pod_record(pod);
        let covers = |term: &Term, namespace: &str| self.own_term_covers(term, record, namespace);
        let matches =
            |term: &Term, other: &PodRecord| term.selects(other) && covers(term, &other.namespace);
        memo.follow(self);
        let classes = (record.namespace.class(), record.terms.class());
        let (pod_count, by_term) = memo.by_class.entry(classes).or_default();
        if *pod_count > 0 && self.pod_count() - *pod_count <= Targets::FEW_NEWCOMERS {
            for (term, found) in record.terms.iter().zip(by_term.iter_mut()) {
                let newcomers = (*pod_count..self.pod_count()).map(|id| PodId(id as u32));
                found.extend(newcomers.filter(|other| matches(term, self.pod_record(*other))));
            }
        } else {
            let search = |term: &Term| {
                let namespaces: Vec<&str> = match term.rule.namespace_selector {
                    Some(_) => self
                        .index
                        .namespaces()
                        .filter(|it| covers(term, it))
                        .sorted_unstable()
                        .collect(),
                    None => term.namespaces(&record.namespace).unique().collect(),
                };
                let matching = term.selector().into_iter().flat_map(|selector| {
                    namespaces.iter().flat_map(|namespace| self.index.select(selector, namespace))
                });
                matching.collect()
            };
            *by_term = record.terms.iter().map(search).collect();
            memo.size += by_term.iter().map(Vec::len).sum::<usize>();
        }
        *pod_count = self.pod_count();
        let found = record.terms.iter().zip(&*by_term).map(|(term, found)| TermPods {
            term,
            matches_subject: matches(term, record),
            pods: self.placed_apart_from(pod, found.iter().copied()),
        });
        found.collect()
    }

    /// The terms of other pods that match this one, in kube-scheduler's view.
    pub(crate) fn affinity_holders(&self, pod: PodId, memo: &mut Targets) -> Vec<TermPods<'_>> {
        let record = self.pod_record(pod);
        memo.follow(self);
        let matching = memo.by_group.entry(record.group.class()).or_insert_with(|| {
            let mut places = self.index.terms_near(record.labels());
            places.retain(|place| {
                let (term, holders) = self.index.term_at(*place);
                self.term_covers(term, &holders.namespace, &record.namespace)
                    && term.selects(record)
            });
            places.shrink_to_fit();
            places
        });
        let found =
            matching.iter().map(|place| self.index.term_at(*place)).map(|(term, holders)| {
                TermPods {
                    term,
                    matches_subject: true,
                    pods: self.placed_apart_from(pod, holders.pods.iter().copied()),
                }
            });
        found.filter(|found| !found.pods.is_empty()).collect()
    }

    /// [`Self::affinity_targets`] and [`Self::affinity_holders`], with only these pods.
    pub(crate) fn affinity_among(&self, pod: PodId, others: &[PodId]) -> [Vec<TermPods<'_>>; 2] {
        let (record, placed) =
            (self.pod_record(pod), self.placed_apart_from(pod, others.iter().copied()));
        let matches = |term: &Term, other: &PodRecord| {
            term.selects(other) && self.own_term_covers(term, record, &other.namespace)
        };
        let targets = record.terms.iter().map(|term| TermPods {
            term,
            matches_subject: matches(term, record),
            pods: placed
                .iter()
                .copied()
                .filter(|it| matches(term, self.pod_record(it.0)))
                .collect(),
        });
        let holders = placed.iter().flat_map(|&(other, node)| {
            let holder = self.pod_record(other);
            let terms = holder.terms.iter().filter(|term| {
                term.selects(record) && self.term_covers(term, &holder.namespace, &record.namespace)
            });
            terms.map(move |term| TermPods {
                term,
                matches_subject: true,
                pods: vec![(other, node)],
            })
        });
        [targets.collect(), holders.collect()]
    }

    /// Until 1.37, kube-scheduler also tries the selector of a pod's own term on no labels at all.
    fn own_term_covers(&self, term: &Term, pod: &PodRecord, namespace: &str) -> bool {
        let selector = term.rule.namespace_selector.as_ref().filter(|_| self.version.minor() < 37);
        selector.is_some_and(|it| it.matches(&Labels::default()))
            || self.term_covers(term, &pod.namespace, namespace)
    }

    fn term_covers(&self, term: &Term, own: &str, namespace: &str) -> bool {
        match &term.rule.namespace_selector {
            Some(selector) => {
                term.rule.namespaces.iter().any(|listed| listed == namespace)
                    || self.others.namespace_matches(selector, namespace)
            }
            None => term.namespaces(own).contains(namespace),
        }
    }

    fn placed_apart_from(
        &self,
        subject: PodId,
        pods: impl Iterator<Item = PodId>,
    ) -> Vec<(PodId, NodeId)> {
        let others = pods.filter(|pod| *pod != subject);
        others.filter_map(|pod| Some((pod, self.active_node_of(pod)?))).collect()
    }
}
