//! Joins objects, in any order, into a cluster.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::budgets::Budgets;
use super::changes::Load;
use super::index::PodIndex;
use super::journal::Journal;
use super::node::{Nodes, ParsedNode};
use super::object::Parsed;
use super::others::Others;
use super::pod_table::PodInterners;
use super::siblings::Sibling;
use super::{Cluster, Kind, KubernetesVersion, MANY_PODS, PodId, PodRecord, Time, VersionSource};
use crate::input::Unread;

#[derive(Default)]
pub(crate) struct Builder {
    interners: PodInterners,
    pods: Vec<LoosePod>,
    nodes: BTreeMap<String, ParsedNode>,
    others: Others,
    repeated: usize,
    taken: Option<Time>,
    /// The best source of a minor version so far, and the highest that it has given.
    version: Option<(VersionSource, u32)>,
    /// The first fault of each file that was not read whole.
    unread: BTreeMap<String, Unread>,
}

/// A pod, with the name of a node that may not have been read yet.
struct LoosePod {
    record: Arc<PodRecord>,
    node_name: String,
}

impl Builder {
    /// Of two objects with one kind, namespace and name, the later stays.
    pub(crate) fn add(&mut self, object: Parsed) {
        let repeated = match object {
            Parsed::Pod(pod) => {
                let record = Arc::new(pod.record.share(&mut self.interners));
                self.pods.push(LoosePod { record, node_name: pod.node_name });
                false
            }
            Parsed::Node(node) => {
                self.note_version(VersionSource::Kubelets, node.kubelet_version);
                self.nodes.insert(node.name().into(), *node).is_some()
            }
            Parsed::Other(other) => self.others.add(*other),
        };
        self.repeated += usize::from(repeated);
    }

    /// Counts each copy of a pod.
    pub(super) fn pod_count(&self) -> usize {
        self.pods.len()
    }

    /// `model` is the number of pods that were added before the one that it is a sibling of.
    pub(super) fn add_sibling(&mut self, model: usize, sibling: Sibling) {
        let (record, node_name) = sibling.into_record(&self.pods[model].record);
        self.pods.push(LoosePod { record: Arc::new(record), node_name });
    }

    /// Records that a kind was listed, even if there was no such object.
    pub(crate) fn note_listed(&mut self, kind: Kind) {
        self.others.note_listed(kind);
    }

    pub(crate) fn note_unread(&mut self, unread: Unread) {
        self.unread.entry(unread.fault.file().into()).or_insert(unread);
    }

    /// Records when a snapshot was taken. Of several, the latest counts.
    pub(crate) fn note_taken(&mut self, taken: Time) {
        self.taken = self.taken.max(Some(taken));
    }

    pub(crate) fn note_version(&mut self, source: VersionSource, minor: Option<u32>) {
        self.version = self.version.max(minor.map(|minor| (source, minor)));
    }

    /// Ids follow the order of names, so the order of a dump has no say in any result.
    pub(crate) fn finish(self) -> Cluster {
        let Self { interners, mut pods, nodes, others, mut repeated, taken, version, unread } =
            self;
        for Unread { fault, is_decisive } in unread.values() {
            let effect = if *is_decisive { "the dump is incomplete" } else { "a file is left out" };
            tracing::warn!("{effect}: {fault}");
        }
        repeated += pods.len();
        pods.sort_by(|a, b| a.record.sort_key().cmp(&b.record.sort_key()));
        pods.dedup_by(|later, kept| {
            let is_repeated = later.record.sort_key() == kept.record.sort_key();
            if is_repeated {
                std::mem::swap(later, kept);
            }
            is_repeated
        });
        repeated -= pods.len();
        pods.iter_mut().for_each(|pod| Arc::make_mut(&mut pod.record).complete(&others));
        if repeated > 0 {
            let objects = crate::text::count(repeated, "object");
            tracing::warn!("the dump repeats {objects}; the later copy of each is used");
        }

        let nodes = Nodes::new(nodes.into_values(), &others);
        let mut cluster = Cluster {
            loads: vec![Load::default(); nodes.records.len()],
            nodes: Arc::new(nodes),
            budgets: Budgets::new(others.budgets()),
            others: Arc::new(others),
            interners: Arc::new(interners),
            index: Arc::default(),
            pods: Vec::with_capacity(pods.len()),
            places: Vec::with_capacity(pods.len()),
            present_pods: 0,
            journal: Journal::default(),
            taken,
            version: version
                .map(|(source, minor)| KubernetesVersion::found(minor, source))
                .unwrap_or_default(),
            lacking_claims: Arc::default(),
            unread: unread.into_values().filter(|it| it.is_decisive).map(|it| it.fault).collect(),
        };
        let index = || {
            let mut index = PodIndex::default();
            (0..).zip(&pods).for_each(|(id, pod)| index.insert(PodId(id), &pod.record));
            Arc::new(index)
        };
        let mut place = || {
            for LoosePod { record, node_name } in &pods {
                cluster.place_pod(Arc::clone(record), node_name);
            }
        };
        cluster.index = if pods.len() < MANY_PODS {
            place();
            index()
        } else {
            rayon::join(index, place).0
        };
        cluster.lacking_claims = Arc::new(cluster.find_lacking_claims());
        cluster.compute_missing_budget_statuses();
        cluster.begin_history();
        cluster
    }
}
