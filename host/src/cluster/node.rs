//! Nodes, the indexes over their labels, taints and images, and changes to them.

use std::mem::take;
use std::sync::{Arc, LazyLock, OnceLock};

use bytes::Bytes;
use indexmap::IndexMap;
use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::changes::Load;
use super::manifest::{Condition, Metadata, manifest};
use super::node_affinity::NodeAffinity;
use super::node_table::{NodeInterners, UnsharedNode};
use super::others::Others;
use super::part::Memo;
use super::resources::{PerResource, ResourceList};
use super::taints::Tolerations;
use super::usage::Samples;
use super::version::minor_of;
use super::{Cluster, Labels, NodeId, NodeRecord, NodeSet, Selector, Taint};
use crate::text::nearest;

manifest! {
    pub(super) struct NodeManifest<'a> {
        pub metadata: Metadata,
        pub spec: Spec,
        #[serde(borrow)]
        pub status: Status<'a>,
    }

    pub(super) struct Spec {
        pub unschedulable: bool,
        pub taints: Vec<Taint>,
    }

    pub(super) struct Status<'a> {
        allocatable: Option<ResourceList>,
        pub capacity: ResourceList,
        #[serde(borrow)]
        conditions: Vec<Condition<'a>>,
        images: Vec<ImageManifest>,
        node_info: NodeInfo,
    }

    struct NodeInfo {
        /// Whatever is not a version is passed over.
        kubelet_version: serde_json::Value,
    }

    struct ImageManifest {
        names: Vec<String>,
        size_bytes: i64,
    }
}

/// A node that has been read, but not yet joined to a cluster.
pub(crate) struct ParsedNode {
    record: UnsharedNode,
    images: Vec<ImageManifest>,
    /// The minor one.
    pub(super) kubelet_version: Option<u32>,
}

impl NodeManifest<'_> {
    pub(super) fn narrow(mut self, json: Bytes) -> Result<ParsedNode, String> {
        let images = take(&mut self.status.images);
        let kubelet_version = self.status.node_info.kubelet_version.as_str().and_then(minor_of);
        Ok(ParsedNode { record: UnsharedNode::read(self, json)?, images, kubelet_version })
    }

    pub(super) fn take_uid(&mut self) -> String {
        let Metadata { uid, name, .. } = &mut self.metadata;
        if uid.is_empty() { name.clone() } else { take(uid) }
    }

    /// The API server defaults it to the capacity.
    pub(super) fn allocatable(&self) -> &ResourceList {
        self.status.allocatable.as_ref().unwrap_or(&self.status.capacity)
    }

    pub(super) fn is_ready(&self) -> bool {
        !self.status.conditions.iter().any(|it| it.kind == *"Ready" && it.status != *"True")
    }
}

impl ParsedNode {
    pub(super) fn name(&self) -> &str {
        &self.record.name
    }

    pub(super) fn json_mut(&mut self) -> &mut Bytes {
        &mut self.record.json
    }
}

/// Where an image was already pulled when the dump was taken.
pub(crate) struct Image {
    pub nodes: Vec<NodeId>,
    pub size_bytes: i64,
}

/// The values of one node label, each of which is a domain.
#[derive(Default)]
pub(crate) struct Topology {
    domains: IndexMap<Box<str>, Vec<NodeId>>,
    domain_of: OnceLock<Arc<[Option<u32>]>>,
}

impl Topology {
    pub(crate) fn domain_of(&self, node: NodeId) -> Option<u32> {
        *self.by_node().get(node.index())?
    }

    /// It ends with the last node that has the label.
    pub(crate) fn by_node(&self) -> &Arc<[Option<u32>]> {
        self.domain_of.get_or_init(|| {
            let last = self.domains.values().flatten().max();
            let mut table = vec![None; last.map_or(0, |node| node.index() + 1)];
            for (domain, nodes) in (0..).zip(self.domains.values()) {
                nodes.iter().for_each(|node| table[node.index()] = Some(domain));
            }
            table.into()
        })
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

/// A dump's nodes in the order of their names, and then those that were added. One that has gone
/// keeps its id.
#[derive(Clone, Default)]
pub(super) struct Nodes {
    pub records: Vec<Arc<NodeRecord>>,
    pub present: NodeSet,
    pub schedulable: NodeSet,
    pub by_taint: FxHashMap<Taint, Vec<NodeId>>,
    /// For each effect, the nodes with such a taint that is not tolerated.
    pub untolerated: Memo<Tolerations, [NodeSet; 4]>,
    pub affine: Memo<NodeAffinity, NodeSet>,
    by_name: Arc<FxHashMap<String, NodeId>>,
    by_label: Arc<FxHashMap<Box<str>, Topology>>,
    images: Arc<FxHashMap<String, Image>>,
    interners: NodeInterners,
}

impl Nodes {
    pub(super) fn new(sorted: impl Iterator<Item = ParsedNode>, others: &Others) -> Self {
        let (mut nodes, mut images) = (Self::default(), FxHashMap::<_, Image>::default());
        for mut node in sorted {
            node.record.usage = others.node_usage(node.name());
            let id = nodes.push(node.record);
            for image in node.images {
                for name in image.names {
                    let first = Image { nodes: Vec::new(), size_bytes: image.size_bytes };
                    images.entry(name).or_insert(first).nodes.push(id);
                }
            }
        }
        nodes.images = Arc::new(images);
        nodes.index_labels();
        nodes.index_specs();
        nodes
    }

    fn push(&mut self, node: UnsharedNode) -> NodeId {
        let id = NodeId(self.records.len() as u32);
        Arc::make_mut(&mut self.by_name).insert(node.name.clone(), id);
        self.records.push(Arc::new(node.share(&mut self.interners)));
        self.present.insert(id);
        id
    }

    fn index_labels(&mut self) {
        let mut by_label = FxHashMap::<Box<str>, Topology>::default();
        for (id, record) in (0..).map(NodeId).zip(&self.records) {
            for (key, value) in record.labels.iter() {
                let topology = by_label.entry(key.into()).or_default();
                topology.domains.entry(value.into()).or_default().push(id);
            }
        }
        (self.by_label, self.affine) = (Arc::new(by_label), Memo::default());
    }

    fn index_specs(&mut self) {
        (self.by_taint, self.schedulable, self.untolerated) = Default::default();
        for (id, record) in (0..).map(NodeId).zip(&self.records) {
            for taint in record.taints.iter() {
                self.by_taint.entry(taint.clone()).or_default().push(id);
            }
            if !record.unschedulable {
                self.schedulable.insert(id);
            }
        }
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

    /// The keys of the nodes' labels.
    pub(crate) fn node_label_keys(&self) -> impl Iterator<Item = &str> {
        self.nodes.by_label.keys().map(|key| &**key).sorted()
    }

    /// The way out for a selector that matches no node.
    pub(crate) fn hint_for(&self, selector: &Selector) -> String {
        const SHOWN: usize = 8;
        let hint = selector.as_manifest().requirements().find_map(|wanted| {
            let Some(topology) = self.nodes.by_label.get(&*wanted.key) else {
                let meant = nearest(&wanted.key, self.node_label_keys());
                return (!wanted.accepts(None)).then(|| match meant {
                    Some(meant) => format!("did you mean the label {meant}?"),
                    None => format!("no node has the label {}", wanted.key),
                });
            };
            let values = || topology.domains.keys().map(|value| &**value);
            if values().any(|value| wanted.accepts(Some(value))) {
                return None;
            }
            Some(match wanted.values.first().and_then(|value| nearest(value, values())) {
                Some(meant) => format!("did you mean {}={meant}?", wanted.key),
                None => {
                    format!("{} has values such as {}", wanted.key, values().take(SHOWN).join(", "))
                }
            })
        });
        hint.unwrap_or_else(|| "compare it with the labels of the dump's nodes".into())
    }

    pub(crate) fn find_image(&self, name: &str) -> Option<&Image> {
        self.nodes.images.get(name)
    }

    /// Adds nodes. One that has the name of another takes its place, its id and its pods.
    pub(crate) fn put_nodes(&mut self, parsed: Vec<ParsedNode>) -> Vec<NodeId> {
        let nodes = Arc::make_mut(&mut self.nodes);
        // Where nodes are measured, a new one uses nothing until it has pods.
        let measured = nodes.records.iter().find_map(|node| node.usage.as_deref());
        let idle = measured.and_then(Samples::idle).map(Arc::new);
        let mut has_other_labels = false;
        let put = |ParsedNode { mut record, .. }| {
            let Some(id) = nodes.find(&record.name) else {
                (record.usage, has_other_labels) = (idle.clone(), true);
                return nodes.push(record);
            };
            let earlier = &mut nodes.records[id.index()];
            has_other_labels |= earlier.labels != record.labels;
            record.usage = earlier.usage.clone();
            *earlier = Arc::new(record.share(&mut nodes.interners));
            id
        };
        let ids: Vec<_> = parsed.into_iter().map(put).collect();
        if has_other_labels {
            nodes.index_labels();
        }
        nodes.index_specs();
        self.loads.resize_with(nodes.records.len(), Load::default);
        self.journal.record_nodes(&ids);
        ids
    }

    /// Each keeps its id, its name and its pods, and reads as an unready, cordoned node with no
    /// labels, taints or resources.
    pub(crate) fn remove_nodes(&mut self, ids: &[NodeId]) {
        let nodes = Arc::make_mut(&mut self.nodes);
        for id in ids {
            let record = &mut nodes.records[id.index()];
            Arc::make_mut(&mut nodes.by_name).remove(&record.name);
            nodes.present.remove(*id);
            *record = Arc::new(NodeRecord {
                taints: nodes.interners.taints.intern(Vec::new()),
                labels: Labels::default(),
                allocatable: PerResource::default(),
                capacity: PerResource::default(),
                usage: None,
                unschedulable: true,
                ready: false,
                ..NodeRecord::clone(record)
            });
        }
        nodes.index_labels();
        nodes.index_specs();
        self.journal.record_nodes(ids);
    }
}
