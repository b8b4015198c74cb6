//! Nodes, and the indexes over their labels, taints and images.

use std::sync::{Arc, LazyLock, OnceLock};

use bytes::Bytes;
use indexmap::IndexMap;
use rustc_hash::FxHashMap;

use super::manifest::{Condition, Metadata, manifest};
use super::others::Others;
use super::part::{Interner, Part};
use super::resources::{PerResource, ResourceList};
use super::{Cluster, Labels, NodeId, NodeSet, Taint, Time};

manifest! {
    pub(super) struct NodeManifest<'a> {
        metadata: Metadata,
        spec: Spec,
        #[serde(borrow)]
        status: Status<'a>,
    }

    struct Spec {
        unschedulable: bool,
        taints: Vec<Taint>,
    }

    struct Status<'a> {
        allocatable: Option<ResourceList>,
        capacity: ResourceList,
        #[serde(borrow)]
        conditions: Vec<Condition<'a>>,
        images: Vec<ImageManifest>,
    }

    struct ImageManifest {
        names: Vec<String>,
        size_bytes: i64,
    }
}

/// A node that has been read, but not yet joined to a cluster.
pub(crate) struct ParsedNode {
    json: Bytes,
    metadata: Metadata,
    spec: Spec,
    allocatable: PerResource<i64>,
    capacity: PerResource<i64>,
    ready: bool,
    images: Vec<ImageManifest>,
}

impl NodeManifest<'_> {
    pub(super) fn narrow(self, json: Bytes) -> ParsedNode {
        let Status { allocatable, capacity, conditions, images } = self.status;
        ParsedNode {
            json,
            metadata: self.metadata,
            spec: self.spec,
            // The API server defaults allocatable to capacity.
            allocatable: allocatable.as_ref().unwrap_or(&capacity).amounts(),
            capacity: capacity.amounts(),
            ready: !conditions.iter().any(|c| c.kind == *"Ready" && c.status != *"True"),
            images,
        }
    }
}

impl ParsedNode {
    pub(super) fn name(&self) -> &str {
        &self.metadata.name
    }
}

#[derive(Debug)]
pub(crate) struct NodeRecord {
    pub name: String,
    pub uid: String,
    pub labels: Labels,
    pub annotations: Labels,
    pub taints: Part<Vec<Taint>>,
    pub allocatable: PerResource<i64>,
    pub capacity: PerResource<i64>,
    /// As measured when the dump was taken.
    pub usage: Option<Arc<PerResource<i64>>>,
    pub created: Option<Time>,
    pub unschedulable: bool,
    /// It has no Ready condition that is not True.
    pub ready: bool,
    pub json: Bytes,
}

/// Where an image is already pulled.
pub(crate) struct Image {
    pub nodes: Vec<NodeId>,
    pub size_bytes: i64,
}

/// The values of one node label, each of which is a domain.
#[derive(Default)]
pub(crate) struct Topology {
    domains: IndexMap<Box<str>, Vec<NodeId>>,
    domain_of: OnceLock<Vec<Option<u32>>>,
}

impl Topology {
    pub(crate) fn domain_of(&self, node: NodeId) -> Option<u32> {
        let table = self.domain_of.get_or_init(|| {
            let last = self.domains.values().flatten().max();
            let mut table = vec![None; last.map_or(0, |node| node.index() + 1)];
            for (domain, nodes) in (0..).zip(self.domains.values()) {
                nodes.iter().for_each(|node| table[node.index()] = Some(domain));
            }
            table
        });
        *table.get(node.index())?
    }

    pub(super) fn domain_count(&self) -> usize {
        self.domains.len()
    }

    pub(super) fn nodes_with(&self, value: &str) -> impl Iterator<Item = NodeId> {
        self.domains.get(value).into_iter().flatten().copied()
    }

    pub(super) fn nodes_where(&self, accepts: impl Fn(&str) -> bool) -> NodeSet {
        let accepted = self.domains.iter().filter(|(value, _)| accepts(value));
        accepted.flat_map(|(_, nodes)| nodes).copied().collect()
    }
}

/// All nodes, in the order of their names.
#[derive(Default)]
pub(super) struct Nodes {
    pub records: Vec<NodeRecord>,
    pub schedulable: NodeSet,
    pub by_taint: FxHashMap<Taint, Vec<NodeId>>,
    by_name: FxHashMap<String, NodeId>,
    by_label: FxHashMap<Box<str>, Topology>,
    images: FxHashMap<String, Image>,
}

impl Nodes {
    pub(super) fn new(sorted: impl Iterator<Item = ParsedNode>, others: &Others) -> Self {
        let mut nodes = Self::default();
        let mut taints = Interner::default();
        for (id, node) in (0..).map(NodeId).zip(sorted) {
            let Metadata { name, uid, labels, annotations, creation_timestamp, .. } = node.metadata;
            for image in node.images {
                for name in image.names {
                    let first = Image { nodes: Vec::new(), size_bytes: image.size_bytes };
                    nodes.images.entry(name).or_insert(first).nodes.push(id);
                }
            }
            let record = NodeRecord {
                uid: if uid.is_empty() { name.clone() } else { uid },
                labels,
                annotations: annotations.without_last_applied(),
                taints: taints.intern(node.spec.taints),
                allocatable: node.allocatable,
                capacity: node.capacity,
                usage: others.node_usage(&name),
                created: creation_timestamp,
                unschedulable: node.spec.unschedulable,
                ready: node.ready,
                json: node.json,
                name,
            };
            nodes.push(id, record);
        }
        nodes
    }

    fn push(&mut self, id: NodeId, record: NodeRecord) {
        self.by_name.insert(record.name.clone(), id);
        for (key, value) in record.labels.iter() {
            let topology = self.by_label.entry(key.into()).or_default();
            topology.domains.entry(value.into()).or_default().push(id);
        }
        for taint in record.taints.iter() {
            self.by_taint.entry(taint.clone()).or_default().push(id);
        }
        if !record.unschedulable {
            self.schedulable.insert(id);
        }
        self.records.push(record);
    }

    pub(super) fn find(&self, name: &str) -> Option<NodeId> {
        self.by_name.get(name).copied()
    }
}

impl Cluster {
    pub(crate) fn topology(&self, key: &str) -> &Topology {
        static UNUSED_KEY: LazyLock<Topology> = LazyLock::new(Topology::default);
        self.nodes.by_label.get(key).unwrap_or_else(|| &UNUSED_KEY)
    }

    pub(crate) fn find_image(&self, name: &str) -> Option<&Image> {
        self.nodes.images.get(name)
    }
}
