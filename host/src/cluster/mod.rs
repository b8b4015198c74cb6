//! A cluster as a dump describes it, and Kubernetes' rules for placing pods on it.
//!
//! ```
//! use kubetrial::cluster::{Cluster, Misfit};
//!
//! let cluster = Cluster::from_yaml(
//!     "
//! kind: Node
//! metadata: {name: small}
//! status: {allocatable: {cpu: 500m, pods: 110}}
//! ---
//! kind: Pod
//! metadata: {name: web, namespace: shop}
//! spec: {containers: [{name: web, resources: {requests: {cpu: 1}}}]}
//! ",
//! )?;
//! let misfit = cluster.pod("shop/web")?.misfit_on("small")?;
//! assert_eq!(misfit, Some(Misfit::Insufficient("cpu".into())));
//! # Ok::<(), kubetrial::Error>(())
//! ```

mod affinity_queries;
mod budgets;
mod builder;
mod changes;
mod column_cache;
mod edits;
mod equivalence;
mod fields;
mod ids;
mod index;
mod journal;
mod labels;
mod load;
pub(crate) mod manifest;
mod narrow;
mod node;
mod node_affinity;
mod node_fit;
mod node_table;
pub(crate) mod object;
mod others;
mod parsed_run;
mod part;
mod pod;
mod pod_affinity;
mod pod_claims;
mod pod_json;
mod pod_manifest;
mod pod_selectors;
mod pod_table;
mod preferences;
mod priority;
mod quantity;
mod resources;
mod selector;
mod selector_index;
mod services;
mod siblings;
mod stored_json;
mod table;
mod taints;
#[cfg(test)]
mod tests;
mod usage;
mod version;
mod view;
mod volume;

use std::fmt;
use std::sync::Arc;

pub(crate) use affinity_queries::{Targets, TermPods};
pub(crate) use budgets::{BudgetObjection, BudgetRule, Share};
pub(crate) use builder::Builder;
pub(crate) use changes::{Draft, Sum, uid_of};
pub(crate) use equivalence::{EquivalenceClass, PodFields};
pub(crate) use fields::{Column, NodeField, PodField};
pub(crate) use ids::{NodeId, NodeSet, PodId};
pub(crate) use labels::{Labels, is_key as is_label_key};
pub(crate) use manifest::Time;
pub(crate) use narrow::Narrow;
pub(crate) use node::ParsedNode;
pub(crate) use node_affinity::NodeSelector;
pub use node_fit::Misfit;
pub(crate) use node_table::NodeRecord;
pub(crate) use others::Kind;
pub(crate) use pod::{Owner, Phase, PodStatus, Qos, Readiness};
pub(crate) use pod_affinity::TermKind;
pub(crate) use pod_claims::{RESOURCE_CLAIM, VOLUME_CLAIM};
pub(crate) use pod_table::PodRecord;
pub(crate) use preferences::Preference;
pub use priority::{PriorityThreshold, SYSTEM_CRITICAL_PRIORITY};
pub(crate) use quantity::Quantity;
pub(crate) use resources::{Resource, ResourceList, Role};
pub use selector::Selector;
#[cfg(feature = "cli")]
pub(crate) use stored_json::StoredJson;
pub(crate) use taints::{Effect, Taint};
pub use version::{KubernetesVersion, VersionSource};
pub use view::{AffinityTerm, Node, Pod};
pub(crate) use volume::CLASS_ANNOTATION;

/// A pass over fewer is not worth another thread.
const MANY_PODS: usize = 1 << 15;

/// The nodes, pods and other objects of a cluster at one moment.
///
/// Runs work on a copy, so one `Cluster` serves any number of them. Cloning shares the objects.
#[derive(Clone)]
pub struct Cluster {
    nodes: Arc<node::Nodes>,
    others: Arc<others::Others>,
    interners: Arc<pod_table::PodInterners>,
    index: Arc<index::PodIndex>,
    pods: Vec<Arc<PodRecord>>,
    places: Vec<changes::Place>,
    /// How many of the pods have not left.
    present_pods: usize,
    loads: Vec<changes::Load>,
    budgets: budgets::Budgets,
    journal: journal::Journal,
    taken: Option<Time>,
    version: KubernetesVersion,
    lacking_claims: Arc<[pod_claims::Lacking; 2]>,
    unread: Arc<[crate::InputError]>,
}

impl fmt::Debug for Cluster {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cluster")
            .field("nodes", &self.node_count())
            .field("pods", &self.present_pods)
            .finish_non_exhaustive()
    }
}

impl Cluster {
    /// The clock of a run that is given none: a snapshot's own time, or else the real time.
    pub(crate) fn default_now(&self) -> Time {
        self.taken.unwrap_or_else(Time::this_second)
    }

    /// The faults of the dump's files that could have held more pods, nodes or budgets.
    pub(crate) fn unread(&self) -> &[crate::InputError] {
        &self.unread
    }

    /// One more than the highest node id, counting nodes that have gone.
    pub(crate) fn node_count(&self) -> usize {
        self.nodes.records.len()
    }

    /// The nodes that have not gone.
    pub(crate) fn node_ids(&self) -> impl Iterator<Item = NodeId> {
        self.nodes.present.iter()
    }

    /// Those that have been removed too.
    pub(crate) fn all_node_ids(&self) -> impl Iterator<Item = NodeId> + use<> {
        (0..self.node_count() as u32).map(NodeId)
    }

    pub(crate) fn has_node(&self, node: NodeId) -> bool {
        self.nodes.present.contains(node)
    }

    pub(crate) fn node_record(&self, node: NodeId) -> &NodeRecord {
        &self.nodes.records[node.index()]
    }

    pub(crate) fn find_node(&self, name: &str) -> Option<NodeId> {
        self.nodes.find(name)
    }

    /// One more than the highest pod id, counting pods that have left.
    pub(crate) fn pod_count(&self) -> usize {
        self.pods.len()
    }

    pub(crate) fn present_pod_count(&self) -> usize {
        self.present_pods
    }

    /// The pods that have not left.
    pub(crate) fn pod_ids(&self) -> impl Iterator<Item = PodId> {
        (0..self.pods.len() as u32).map(PodId).filter(|pod| !self.is_removed(*pod))
    }

    /// Those that have not finished and are not being deleted.
    pub(crate) fn active_pod_ids(&self) -> impl Iterator<Item = PodId> {
        self.pod_ids().filter(|pod| self.pod_record(*pod).is_active())
    }

    pub(crate) fn pod_record(&self, pod: PodId) -> &PodRecord {
        &self.pods[pod.index()]
    }

    /// A pod as reports name it: `namespace/name`.
    pub(crate) fn pod_key(&self, pod: PodId) -> String {
        let record = self.pod_record(pod);
        [record.namespace.as_str(), &record.name].join("/")
    }

    /// The whole pod, as it was read or made.
    pub(crate) fn pod_json(&self, pod: PodId) -> bytes::Bytes {
        self.pod_record(pod).json()
    }
}
