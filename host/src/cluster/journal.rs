//! What has changed in a cluster, so that guests can catch up.

use std::collections::VecDeque;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::column_cache::ColumnCache;
use super::{Cluster, Kind, NodeId, PodId};

/// An object that is neither a pod nor a node.
#[derive(Clone)]
pub(crate) struct ObjectKey {
    pub kind: Kind,
    pub namespace: String,
    pub name: String,
}

#[derive(Clone, Default)]
pub(super) struct Journal {
    revision: u64,
    generation: u64,
    /// The latest changes to pods. A reader that is further behind takes the whole column again.
    recent: VecDeque<(PodId, Option<NodeId>)>,
    /// The revision at which each pod came.
    arrivals: Vec<u64>,
    nodes: Vec<NodeId>,
    objects: Vec<Arc<ObjectKey>>,
    /// By a kind's name, how many objects had changed when one of that kind last did.
    kinds: FxHashMap<String, usize>,
    pub columns: Arc<ColumnCache>,
}

impl Journal {
    const KEPT: usize = 1 << 16;

    pub(super) fn record(&mut self, pod: PodId, node: Option<NodeId>) {
        if self.recent.len() == Self::KEPT {
            self.recent.pop_front();
        }
        self.recent.push_back((pod, node));
        self.revision += 1;
    }

    /// The last change was that of a new pod.
    pub(super) fn record_arrival(&mut self) {
        self.arrivals.push(self.revision);
    }

    pub(super) fn record_nodes(&mut self, nodes: &[NodeId]) {
        self.nodes.extend(nodes);
    }

    pub(super) fn record_object(&mut self, key: ObjectKey) {
        self.kinds.insert(key.kind.name().into(), self.objects.len() + 1);
        self.objects.push(Arc::new(key));
    }

    /// Leaves nothing to catch up on.
    pub(super) fn begin(&mut self, pod_count: usize) {
        self.revision += 1;
        self.recent = VecDeque::new();
        self.columns = Arc::new(ColumnCache::new(pod_count));
    }

    pub(super) fn since(
        &self,
        revision: u64,
    ) -> Option<impl Iterator<Item = (PodId, Option<NodeId>)>> {
        let missed = usize::try_from(self.revision.checked_sub(revision)?).ok()?;
        Some(self.recent.range(self.recent.len().checked_sub(missed)?..).copied())
    }

    /// How many pods there were at a revision.
    pub(super) fn pod_count_at(&self, revision: u64) -> usize {
        self.arrivals.partition_point(|arrival| *arrival <= revision)
    }
}

impl Cluster {
    /// Grows with every change to a pod, and is never 0.
    pub(crate) fn revision(&self) -> u64 {
        self.journal.revision
    }

    /// Grows when objects are applied or deleted, which a plugin may have read once and for all.
    pub(crate) fn generation(&self) -> u64 {
        self.journal.generation
    }

    pub(crate) fn begin_generation(&mut self) {
        self.journal.generation += 1;
    }

    /// The pods that may have changed after a revision, in order. For 0, all that are there.
    pub(crate) fn pods_changed_since(&self, revision: u64) -> Vec<PodId> {
        if revision == 0 {
            return self.pod_ids().collect();
        }
        let Some(changes) = self.journal.since(revision) else {
            return (0..self.pod_count() as u32).map(PodId).collect();
        };
        let mut pods: Vec<_> = changes.map(|(pod, _)| pod).collect();
        pods.sort_unstable();
        pods.dedup();
        pods
    }

    /// Each node that has come, changed or gone, as often as it has.
    pub(crate) fn changed_nodes(&self) -> &[NodeId] {
        &self.journal.nodes
    }

    /// Likewise for other objects.
    pub(crate) fn changed_objects(&self) -> &[Arc<ObjectKey>] {
        &self.journal.objects
    }

    /// Changes whenever an object of this kind does.
    pub(crate) fn revision_of(&self, kind: &Kind) -> u64 {
        match (kind.group(), kind.name()) {
            ("", "Pod") => self.revision(),
            ("", "Node") => self.changed_nodes().len() as u64,
            (_, name) => self.journal.kinds.get(name).map_or(0, |count| *count as u64),
        }
    }
}
