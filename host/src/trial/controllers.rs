//! What a pod's controller does when the pod goes, and which pods are replicas of one workload.

use std::hash::BuildHasher;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::cluster::{Cluster, Phase, PodId, PodRecord};

/// How a pod is managed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Controller {
    /// It has finished or is being deleted, so nothing that happens to it now costs anything.
    Done,
    /// It has no owner, and nothing replaces it.
    Bare,
    /// Its replacement has a new name and may run anywhere.
    Replicas,
    /// Likewise, but its work starts again.
    Job,
    /// Its replacement keeps its name, and so its volumes.
    Stateful,
    /// A DaemonSet's or static pod, whose replacement belongs on the same node.
    PerNode,
    /// Assumed to act as for [`Self::Replicas`].
    Unknown,
}

impl Controller {
    pub(super) fn of(pod: &PodRecord) -> Self {
        if pod.is_finished() || pod.terminating {
            return Self::Done;
        }
        match pod.controller().map(|owner| owner.kind.as_str()) {
            None => Self::Bare,
            Some("ReplicaSet" | "ReplicationController" | "Deployment") => Self::Replicas,
            Some("Job") => Self::Job,
            Some("StatefulSet") => Self::Stateful,
            Some("DaemonSet" | "Node") => Self::PerNode,
            Some(_) => Self::Unknown,
        }
    }

    pub(super) fn replaces(self) -> bool {
        !matches!(self, Self::Done | Self::Bare)
    }
}

/// The name that a pod's replacement gets. It follows from the pod's name alone, so that two runs
/// that are compared call the same replacement the same.
pub(super) fn replacement_name(cluster: &Cluster, pod: PodId) -> String {
    const LETTERS: &[u8] = b"bcdfghjklmnpqrstvwxz2456789";
    let record = cluster.pod_record(pod);
    let owner = record.controller().filter(|owner| owner.kind != "Node");
    let Some(owner) = owner.filter(|_| Controller::of(record) != Controller::Stateful) else {
        return record.name.to_string();
    };
    let mut random = fastrand::Rng::with_seed(FxBuildHasher.hash_one(&*record.name));
    loop {
        let suffix = (0..5).map(|_| char::from(LETTERS[usize::from(random.u8(..27))]));
        let name: String = owner.name.chars().chain(['-']).chain(suffix).collect();
        if name != *record.name && cluster.find_pod(&record.namespace, &name).is_none() {
            return name;
        }
    }
}

/// Whether a pod serves its workload.
pub(super) fn is_up(cluster: &Cluster, pod: PodId) -> bool {
    let record = cluster.pod_record(pod);
    // A running pod that was typed by hand often says nothing either way.
    let is_silent = || {
        record.states.containers.iter().all(|container| container.waiting.is_none())
            && memchr::memmem::find(&cluster.pod_json(pod), br#""Ready""#).is_none()
    };
    record.phase == Phase::Running && !record.terminating && (record.ready || is_silent())
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct WorkloadId(u32);

impl WorkloadId {
    pub(super) fn index(self) -> usize {
        self.0 as usize
    }
}

/// The pods that stand in for each other. A bare pod is a workload by itself.
pub(super) struct Workload {
    /// Such as `Deployment shop/web`.
    pub title: String,
    /// Its pods in the dump that have not finished and are not being deleted.
    pub replicas: Vec<PodId>,
    /// Its pods serve for as long as they run, which a Job's and a bare one do not.
    pub is_service: bool,
}

/// The workloads of a dump.
pub(super) struct Workloads {
    all: Vec<Workload>,
    of_pod: Vec<Option<WorkloadId>>,
}

impl Workloads {
    pub(super) fn new(cluster: &Cluster) -> Self {
        let mut by_title = IndexMap::<String, Vec<PodId>, FxBuildHasher>::default();
        let mut by_owners = FxHashMap::default();
        let mut of_pod = vec![None; cluster.pod_count()];
        for pod in cluster.pod_ids() {
            let record = cluster.pod_record(pod);
            let mut look_up = || {
                let entry = by_title.entry(title(record));
                let place = entry.index();
                entry.or_default();
                place
            };
            let place = match Controller::of(record) {
                Controller::Done => continue,
                Controller::Bare | Controller::PerNode => look_up(),
                _ => *by_owners
                    .entry((record.namespace.class(), record.owners.class()))
                    .or_insert_with(look_up),
            };
            by_title[place].push(pod);
            of_pod[pod.index()] = Some(WorkloadId(place as u32));
        }
        let all = by_title.into_iter().map(|(title, replicas)| {
            let controller = Controller::of(cluster.pod_record(replicas[0]));
            let is_service = !matches!(controller, Controller::Bare | Controller::Job);
            Workload { title, replicas, is_service }
        });
        Self { all: all.collect(), of_pod }
    }

    /// The workload of a pod of the dump. A finished one has none.
    pub(super) fn of(&self, original: PodId) -> Option<WorkloadId> {
        *self.of_pod.get(original.index())?
    }

    pub(super) fn get(&self, workload: WorkloadId) -> &Workload {
        &self.all[workload.index()]
    }

    /// In the order of their ids.
    pub(super) fn iter(&self) -> impl Iterator<Item = &Workload> + Clone {
        self.all.iter()
    }
}

/// A Deployment in mid-rollout has two ReplicaSets, and is one workload all the same.
fn title(pod: &PodRecord) -> String {
    let (kind, name) = match pod.controller().filter(|owner| owner.kind != "Node") {
        None => ("Pod", &*pod.name),
        Some(owner) => {
            let hash = pod.labels().get("pod-template-hash").filter(|_| owner.kind == "ReplicaSet");
            match hash.and_then(|hash| owner.name.strip_suffix(hash)?.strip_suffix('-')) {
                Some(deployment) => ("Deployment", deployment),
                None => (owner.kind.as_str(), owner.name.as_str()),
            }
        }
    };
    format!("{kind} {}/{name}", pod.namespace.as_str())
}
