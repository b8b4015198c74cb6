//! Tells an instance what has changed since its last call, or finds that it has to be replaced.

use itertools::Itertools;
use wasmtime::{Result, Store};

use super::bindings::points::events::{Guest, ObjectName};
use super::declarations::Watched;
use super::instance::Instance;
use super::state::{Context, State, bounded, pod_ids};
use super::{Failure, FailureKind, Grant, Point};
use crate::cluster::Cluster;

/// How far an instance has followed the cluster.
#[derive(Clone, Copy)]
pub(super) struct Seen {
    /// The cluster's revision, or 0 before it has been told of any pod.
    pods: u64,
    nodes: usize,
    objects: usize,
    generation: u64,
}

impl Seen {
    pub(super) fn at_start(cluster: &Cluster) -> Self {
        Self {
            pods: 0,
            nodes: cluster.changed_nodes().len(),
            objects: cluster.changed_objects().len(),
            generation: cluster.generation(),
        }
    }

    /// Whether something has changed that the WIT promises such an instance will not.
    pub(super) fn is_outdated(&self, cluster: &Cluster, watches: &[Watched]) -> bool {
        self.nodes != cluster.changed_nodes().len() && !watches.contains(&Watched::Nodes)
            || self.generation != cluster.generation() && !watches.contains(&Watched::Objects)
    }
}

impl Instance {
    /// Nodes come first, since a pod may be on a new one. A failure is blamed on `point`.
    pub(super) fn catch_up(
        &mut self,
        context: &Context,
        watches: &[Watched],
        point: Point,
    ) -> Result<(), Failure> {
        let (cluster, seen) = (context.world.cluster(), self.seen);
        self.seen = Seen { pods: cluster.revision(), ..Seen::at_start(&cluster) };
        let (mut nodes, mut objects, mut pods) = (Vec::new(), Vec::new(), Vec::new());
        if watches.contains(&Watched::Nodes) {
            let changed = cluster.changed_nodes()[seen.nodes..].iter();
            nodes.extend(changed.map(|node| node.0).sorted_unstable().dedup());
        }
        if watches.contains(&Watched::Objects) {
            let changed = cluster.changed_objects()[seen.objects..].iter();
            let readable = changed
                .unique_by(|it| (&it.kind, &it.namespace, &it.name))
                .filter(|it| context.has(&Grant::read(it.kind.clone())));
            objects.extend(readable.map(|it| ObjectName {
                kind: it.kind.to_string(),
                namespace: it.namespace.clone(),
                name: it.name.clone(),
            }));
        }
        if watches.contains(&Watched::Pods) {
            pods = pod_ids(cluster.pods_changed_since(seen.pods));
        }
        drop(cluster);
        self.tell(point, &nodes, |guest, store| guest.call_nodes_changed(store, &nodes))?;
        self.tell(point, &objects, |guest, store| guest.call_objects_changed(store, &objects))?;
        self.tell(point, &pods, |guest, store| guest.call_pods_changed(store, &pods))
    }

    fn tell<T>(
        &mut self,
        point: Point,
        news: &[T],
        call: impl FnOnce(&Guest, &mut Store<State>) -> Result<Result<(), String>>,
    ) -> Result<(), Failure> {
        if news.is_empty() {
            return Ok(());
        }
        self.call(Some(point), |exports, store| {
            // The point's rights are not the handler's.
            store.data_mut().point = None;
            call(exports.events()?, store)?.map_err(|message| {
                FailureKind::Error.stop(format!("while told of changes: {}", bounded(message)))
            })
        })
    }
}
