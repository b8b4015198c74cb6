//! Finds pods by name, owner and selector without looking at the others.
//!
//! Entries are only ever added, so copies of a cluster share the index while they evict. Each
//! query leaves out the pods that have been removed.

use std::hash::BuildHasher;
use std::sync::Arc;

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::part::Part;
use super::pod::Group;
use super::pod_affinity::Term;
use super::selector::LabelSelector;
use super::selector_index::SelectorIndex;
use super::{Cluster, NodeSet, PodId, PodRecord, Selector};

/// Stands for a label. Whatever is found by it is tested in full, so a collision does no harm.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct LabelHash(u64);

impl LabelHash {
    fn of(key: &str, value: &str) -> Self {
        Self(FxBuildHasher.hash_one((key, value)))
    }
}

#[derive(Clone, Default)]
pub(super) struct PodIndex {
    namespaces: FxHashMap<String, Namespace>,
    owned: FxHashMap<String, Vec<PodId>>,
    holders: Vec<Holders>,
    /// By the classes of their namespace and terms.
    holders_by_class: FxHashMap<(u32, u32), usize>,
    terms: SelectorIndex<TermPlace>,
}

#[derive(Clone, Default)]
struct Namespace {
    names: FxHashMap<Arc<str>, PodId>,
    groups: Vec<(Part<Group>, Vec<PodId>)>,
    groups_by_class: FxHashMap<u32, usize>,
    groups_by_label: FxHashMap<LabelHash, Vec<usize>>,
}

/// The pods of one namespace that have the same affinity terms.
#[derive(Clone)]
pub(super) struct Holders {
    pub namespace: Part<String>,
    pub terms: Part<Vec<Term>>,
    pub pods: Vec<PodId>,
}

/// A place in `holders`, and one in their terms.
pub(super) type TermPlace = (usize, usize);

impl PodIndex {
    pub(super) fn insert(&mut self, pod: PodId, record: &PodRecord) {
        entry(&mut self.namespaces, &record.namespace).insert(pod, record);
        for owner in record.owners.iter() {
            let owned = entry(&mut self.owned, &owner.uid);
            if owned.last() != Some(&pod) {
                owned.push(pod);
            }
        }
        if !record.terms.is_empty() {
            let holders = self.holders_like(record);
            self.holders[holders].pods.push(pod);
        }
    }

    /// Gives a name back to a pod after another had it for a while.
    pub(super) fn rename(&mut self, pod: PodId, record: &PodRecord) {
        entry(&mut self.namespaces, &record.namespace).names.insert(Arc::clone(&record.name), pod);
    }

    fn holders_like(&mut self, record: &PodRecord) -> usize {
        let class = (record.namespace.class(), record.terms.class());
        *self.holders_by_class.entry(class).or_insert_with(|| {
            let place = self.holders.len();
            for (index, term) in record.terms.iter().enumerate() {
                match (term.selector(), term.namespace_selector()) {
                    (None, _) => {}
                    (Some(selector), Some(_)) => self.terms.insert(None, selector, (place, index)),
                    (Some(selector), None) => {
                        for namespace in term.namespaces(&record.namespace) {
                            self.terms.insert(Some(namespace), selector, (place, index));
                        }
                    }
                }
            }
            let (namespace, terms) = (record.namespace.clone(), record.terms.clone());
            self.holders.push(Holders { namespace, terms, pods: Vec::new() });
            place
        })
    }

    /// Every term that might match the pod.
    pub(super) fn terms_near(&self, pod: &PodRecord) -> Vec<TermPlace> {
        self.terms.near(&pod.namespace, pod.labels()).into_vec()
    }

    /// A term, with the pods that have it.
    pub(super) fn term_at(&self, (holders, term): TermPlace) -> (&Term, &Holders) {
        (&self.holders[holders].terms[term], &self.holders[holders])
    }

    /// Grows with each term that no pod of its namespace had.
    pub(super) fn terms_revision(&self) -> usize {
        self.holders.len()
    }

    pub(super) fn namespaces(&self) -> impl Iterator<Item = &str> {
        self.namespaces.keys().map(String::as_str)
    }

    /// The pods of a namespace that match, removed ones too.
    pub(super) fn select<'a>(
        &'a self,
        selector: &'a LabelSelector,
        namespace: &str,
    ) -> impl Iterator<Item = PodId> + use<'a> {
        self.namespaces.get(namespace).into_iter().flat_map(|pods| pods.select(selector))
    }
}

/// Like the map's own `entry`, but copies the key only when it is new.
fn entry<'a, V: Default>(map: &'a mut FxHashMap<String, V>, key: &str) -> &'a mut V {
    if !map.contains_key(key) {
        return map.entry(key.into()).or_default();
    }
    map.get_mut(key).expect("the key was just found")
}

impl Namespace {
    fn insert(&mut self, pod: PodId, record: &PodRecord) {
        self.names.insert(Arc::clone(&record.name), pod);
        let place = *self.groups_by_class.entry(record.group.class()).or_insert_with(|| {
            let place = self.groups.len();
            for (key, value) in record.labels().iter() {
                self.groups_by_label.entry(LabelHash::of(key, value)).or_default().push(place);
            }
            self.groups.push((record.group.clone(), Vec::new()));
            place
        });
        self.groups[place].1.push(pod);
    }

    fn select<'a>(&'a self, selector: &'a LabelSelector) -> impl Iterator<Item = PodId> + use<'a> {
        let lists_of = |(key, values): (&str, Vec<&str>)| -> Vec<&[usize]> {
            let lists = values.iter().map(|v| self.groups_by_label.get(&LabelHash::of(key, v)));
            lists.flatten().map(Vec::as_slice).collect()
        };
        let total = |lists: &Vec<&[usize]>| lists.iter().map(|list| list.len()).sum::<usize>();
        let mut places = match selector.anchors().map(lists_of).min_by_key(total) {
            Some(lists) => lists.concat(),
            None => (0..self.groups.len()).collect(),
        };
        places.sort_unstable();
        places.dedup();
        places
            .into_iter()
            .map(|place| &self.groups[place])
            .filter(|(group, _)| selector.matches(&group.labels))
            .flat_map(|(_, pods)| pods.iter().copied())
    }
}

impl Cluster {
    pub(crate) fn find_pod(&self, namespace: &str, name: &str) -> Option<PodId> {
        let pod = *self.index.namespaces.get(namespace)?.names.get(name)?;
        (!self.is_removed(pod)).then_some(pod)
    }

    /// In any phase, bound or not.
    pub(crate) fn pods_owned_by(&self, owner_uid: &str) -> impl Iterator<Item = PodId> {
        let owned = self.index.owned.get(owner_uid).into_iter().flatten().copied();
        owned.filter(|pod| !self.is_removed(*pod))
    }

    /// In the order of their ids, in any phase, bound or not.
    pub(crate) fn select_pods(&self, selector: &Selector, namespace: Option<&str>) -> Vec<PodId> {
        let select = |namespace| self.index.select(selector.as_manifest(), namespace);
        let mut pods: Vec<_> = match namespace {
            Some(namespace) => select(namespace).collect(),
            None => self.index.namespaces().flat_map(select).collect(),
        };
        pods.retain(|pod| !self.is_removed(*pod));
        pods.sort_unstable();
        pods
    }

    /// Matching pods in each domain that has any, as kube-scheduler's spreading counts them.
    pub(crate) fn count_by_domain(
        &self,
        selector: &Selector,
        namespace: &str,
        topology_key: &str,
        among: &NodeSet,
    ) -> Vec<(u32, u32)> {
        let topology = self.topology(topology_key);
        let mut domains: Vec<u32> = (self.index.select(selector.as_manifest(), namespace))
            .filter(|pod| !self.is_terminating(*pod))
            .filter_map(|pod| self.active_node_of(pod).filter(|node| among.contains(*node)))
            .filter_map(|node| topology.domain_of(node))
            .collect();
        // With many pods for few domains, a table is quicker than sorting.
        if topology.domain_count() <= 8 * domains.len() {
            let mut counts = vec![0; topology.domain_count()];
            domains.into_iter().for_each(|domain| counts[domain as usize] += 1);
            return (0..).zip(counts).filter(|(_, count)| *count > 0).collect();
        }
        domains.sort_unstable();
        domains.chunk_by(|a, b| a == b).map(|run| (run[0], run.len() as u32)).collect()
    }
}
