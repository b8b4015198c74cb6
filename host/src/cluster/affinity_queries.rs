//! Finds the pods that affinity terms tie to a pod.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::index::TermPlace;
use super::pod_affinity::Term;
use super::preferences::{Counted, Counts, Preference};
use super::{Cluster, Labels, NodeId, PodId, PodRecord};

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
    counts: Counts,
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
        memo.follow(self);
        self.targets_where(pod, memo, |_| true)
    }

    /// The terms of other pods that match this one, in kube-scheduler's view.
    pub(crate) fn affinity_holders(&self, pod: PodId, memo: &mut Targets) -> Vec<TermPods<'_>> {
        memo.follow(self);
        self.holders_where(pod, memo, |_| true)
    }

    /// Both of those for the required terms, and only counts for the preferred ones.
    pub(crate) fn affinity_summary(
        &self,
        pod: PodId,
        memo: &mut Targets,
    ) -> ([Vec<TermPods<'_>>; 2], Vec<Preference<'_>>) {
        let record = self.pod_record(pod);
        memo.follow(self);
        let required = [
            self.targets_where(pod, memo, Term::is_required),
            self.holders_where(pod, memo, Term::is_required),
        ];
        // Those two have just brought the memo up to date.
        let Targets { by_class, by_group, counts, .. } = memo;
        let (classes, mut preferred) =
            ((record.namespace.class(), record.terms.class()), Vec::new());
        for (index, term) in record.terms.iter().enumerate().filter(|it| !it.1.is_required()) {
            let pods = (Counted::Targets(classes, index), &by_class[&classes].1[index][..]);
            let counts = counts.by_domain(self, (pod, term), pods, |other| {
                self.own_term_matches(term, record, self.pod_record(other))
            });
            preferred.push(Preference { term, is_own: true, counts });
        }
        for place in &by_group[&record.group.class()] {
            let (term, holders) = self.index.term_at(*place);
            if !term.is_required() {
                let pods = (Counted::Holders(*place), &holders.pods[..]);
                let counts = counts.by_domain(self, (pod, term), pods, |other| {
                    let other = self.pod_record(other);
                    other.terms.class() == holders.terms.class()
                        && other.namespace.class() == holders.namespace.class()
                });
                preferred.push(Preference { term, is_own: false, counts });
            }
        }
        (required, preferred)
    }

    fn targets_where(
        &self,
        pod: PodId,
        memo: &mut Targets,
        is_wanted: fn(&Term) -> bool,
    ) -> Vec<TermPods<'_>> {
        let record = self.pod_record(pod);
        if record.terms.is_empty() {
            return Vec::new();
        }
        let covers = |term: &Term, namespace: &str| self.own_term_covers(term, record, namespace);
        let matches = |term: &Term, other: &PodRecord| self.own_term_matches(term, record, other);
        let classes = (record.namespace.class(), record.terms.class());
        let (pod_count, by_term) = memo.by_class.entry(classes).or_default();
        if *pod_count > 0 && self.pod_count() - *pod_count <= Targets::FEW_NEWCOMERS {
            for (term, found) in record.terms.iter().zip(by_term.iter_mut()) {
                let newcomers = (*pod_count..self.pod_count()).map(|id| PodId(id as u32));
                found.extend(newcomers.filter(|other| matches(term, self.pod_record(*other))));
            }
        } else {
            let search = |term: &Term| {
                let namespaces: Vec<&str> = match term.namespace_selector() {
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
        let wanted = record.terms.iter().zip(&*by_term).filter(|(term, _)| is_wanted(term));
        let found = wanted.map(|(term, found)| TermPods {
            term,
            matches_subject: matches(term, record),
            pods: self.placed_apart_from(pod, found.iter().copied()),
        });
        found.collect()
    }

    fn holders_where(
        &self,
        pod: PodId,
        memo: &mut Targets,
        is_wanted: fn(&Term) -> bool,
    ) -> Vec<TermPods<'_>> {
        let record = self.pod_record(pod);
        let matching = memo.by_group.entry(record.group.class()).or_insert_with(|| {
            let mut places = self.index.terms_near(record);
            places.retain(|place| {
                let (term, holders) = self.index.term_at(*place);
                self.term_covers(term, &holders.namespace, &record.namespace)
                    && term.selects(record)
            });
            places.shrink_to_fit();
            places
        });
        let terms = matching.iter().map(|place| self.index.term_at(*place));
        let found = terms.filter(|(term, _)| is_wanted(term)).map(|(term, holders)| TermPods {
            term,
            matches_subject: true,
            pods: self.placed_apart_from(pod, holders.pods.iter().copied()),
        });
        found.filter(|found| !found.pods.is_empty()).collect()
    }

    /// [`Self::affinity_targets`] and [`Self::affinity_holders`], with only these pods.
    pub(crate) fn affinity_among(&self, pod: PodId, others: &[PodId]) -> [Vec<TermPods<'_>>; 2] {
        let (record, placed) =
            (self.pod_record(pod), self.placed_apart_from(pod, others.iter().copied()));
        let matches = |term: &Term, other: &PodRecord| self.own_term_matches(term, record, other);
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

    fn own_term_matches(&self, term: &Term, pod: &PodRecord, other: &PodRecord) -> bool {
        term.selects(other) && self.own_term_covers(term, pod, &other.namespace)
    }

    /// Until 1.37, kube-scheduler also tries the selector of a pod's own term on no labels at all.
    fn own_term_covers(&self, term: &Term, pod: &PodRecord, namespace: &str) -> bool {
        let selector = term.namespace_selector().filter(|_| self.version.minor() < 37);
        selector.is_some_and(|it| it.matches(&Labels::default()))
            || self.term_covers(term, &pod.namespace, namespace)
    }

    fn term_covers(&self, term: &Term, own: &str, namespace: &str) -> bool {
        match term.namespace_selector() {
            Some(selector) => {
                term.lists_namespace(namespace)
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
