//! The workload controllers: a queue of those that have something to look at, and what they share.

mod daemon_set;
mod deployment;
mod job;
mod replica_set;
pub(in crate::simulation) mod stateful_set;

use std::collections::{BTreeSet, VecDeque};
use std::time::Duration;

use rustc_hash::FxHashSet;

use self::daemon_set::DaemonSets;
use crate::cluster::PodId;
use crate::simulation::api::{Api, PodIdentity, Timer};
use crate::simulation::controllers::{ControllerId, ControllerKind};
use crate::simulation::log::{Change, Entry, NodeChange, Removal};

pub(super) struct Workloads {
    queue: VecDeque<ControllerId>,
    queued: FxHashSet<ControllerId>,
    /// Those that try again when admission may have changed its mind.
    refused: BTreeSet<ControllerId>,
    daemon_sets: DaemonSets,
}

impl Workloads {
    /// A dump may have been taken in the middle of a rollout.
    pub fn start(api: &Api) -> Self {
        let queue: VecDeque<_> = api.controllers.ids().collect();
        let queued = queue.iter().copied().collect();
        Self { queue, queued, refused: BTreeSet::new(), daemon_sets: DaemonSets::start(api) }
    }

    pub fn enqueue(&mut self, id: ControllerId) {
        if self.queued.insert(id) {
            self.queue.push_back(id);
        }
    }

    fn enqueue_with_parent(&mut self, api: &Api, id: ControllerId) {
        self.enqueue(id);
        self.enqueue(api.controllers.workload_of(id));
    }

    pub fn observe(&mut self, api: &mut Api, entry: &Entry) {
        job::observe(api, entry);
        match entry.change {
            Change::Ready(pod) | Change::Unready(pod) => {
                self.enqueue_with_parent(api, api.pod(pod).controller);
            }
            Change::Deleted(deletion) => {
                self.enqueue_with_parent(api, api.pod(deletion.pod).controller)
            }
            Change::Gone(pod) => {
                let id = api.pod(pod).controller;
                self.enqueue_with_parent(api, id);
                let namespace = &api.controllers[id].namespace;
                let nearby =
                    self.refused.extract_if(.., |id| api.controllers[*id].namespace == *namespace);
                Vec::from_iter(nearby).into_iter().for_each(|id| self.enqueue(id));
            }
            Change::Objects => {
                std::mem::take(&mut self.refused).into_iter().for_each(|id| self.enqueue(id))
            }
            Change::Updated(id) => {
                self.daemon_sets.follow(api, id);
                self.enqueue_with_parent(api, id);
            }
            // A DaemonSet's pods tolerate that.
            Change::Node(_, NodeChange::Cordoned | NodeChange::Uncordoned) => {}
            Change::Node(..) => {
                for id in self.daemon_sets.ids() {
                    api.controllers[id].cause = entry.cause;
                    self.enqueue(id);
                }
            }
            _ => {}
        }
    }

    /// Whether there was anything to do.
    pub fn act(&mut self, api: &mut Api) -> bool {
        let Some(id) = self.queue.pop_front() else { return false };
        self.queued.remove(&id);
        match api.controllers[id].kind {
            _ if api.controllers[id].is_deleted => dissolve(api, id),
            ControllerKind::BarePod => want(api, id, api.controllers[id].replicas),
            ControllerKind::StaticPod => sync_static_pod(api, id),
            ControllerKind::ReplicaSet | ControllerKind::Unknown => replica_set::sync(api, id),
            ControllerKind::Deployment => deployment::sync(api, id),
            ControllerKind::StatefulSet => stateful_set::sync(api, id),
            ControllerKind::DaemonSet => self.daemon_sets.sync(api, id),
            ControllerKind::Job => job::sync(api, id),
        }
        if api.controllers[id].refusal.is_some() {
            self.refused.insert(id);
        }
        true
    }
}

/// Says how many pods a workload is to have, before any is made or deleted for that.
fn want(api: &mut Api, id: ControllerId, pods: usize) {
    let controller = &mut api.controllers[id];
    if std::mem::replace(&mut controller.wanted, pods) != pods && controller.parent.is_none() {
        let cause = controller.cause;
        api.record(Change::Wanted { workload: id, pods }, cause);
    }
}

/// Forgets the lost pods that a controller no longer means to replace.
fn keep_vacancies(api: &mut Api, id: ControllerId, missing: usize) {
    let controller = &mut api.controllers[id];
    controller.vacancies.truncate(missing);
    if missing == 0 {
        controller.refusal = None;
    }
}

fn active_pods(api: &Api, id: ControllerId) -> Vec<PodId> {
    api.controllers[id].pods.iter().copied().filter(|pod| api.is_active(*pod)).collect()
}

/// The garbage collector's part.
fn dissolve(api: &mut Api, id: ControllerId) {
    want(
        api,
        api.controllers.workload_of(id),
        api.controllers[api.controllers.workload_of(id)].replicas,
    );
    keep_vacancies(api, id, 0);
    for pod in api.controllers[id].pods.clone() {
        api.delete(pod, Removal::Surplus, api.controllers[id].cause);
    }
}

/// The kubelet makes its mirror pod again, for as long as it has a node.
fn sync_static_pod(api: &mut Api, id: ControllerId) {
    let controller = &api.controllers[id];
    let Some(&lost) = controller.vacancies.first().filter(|_| controller.pods.is_empty()) else {
        return;
    };
    if api.pod(lost).node.is_some_and(|node| api.cluster().has_node(node)) {
        api.create_pod(id, controller.template, &api.identity_of(lost));
    } else {
        want(api, id, 0);
        keep_vacancies(api, id, 0);
    }
}

impl Api {
    /// Whether a pod has been ready for its workload's `minReadySeconds`. If only time is lacking,
    /// the workload is looked at again then.
    fn is_available(&mut self, pod: PodId) -> bool {
        let (workload, record) = (self.workload_of(pod), self.pod_record(pod));
        let (is_up, since) = (record.is_up(), record.status.ready_since);
        drop(record);
        let least = Duration::from_secs(self.controllers[workload].spec.min_ready_seconds.into());
        // A dump's times may lie ahead of the run's clock.
        let available_at =
            since.filter(|since| *since <= self.now()).map(|since| since.after(least));
        match available_at.filter(|at| is_up && *at > self.now()) {
            Some(at) => {
                self.timeline.set_by(Timer::Sync(workload), at, self.controllers[workload].cause);
                false
            }
            None => is_up,
        }
    }

    /// The pods that count towards what a workload wants.
    pub(crate) fn replicas_of(&self, workload: ControllerId) -> Vec<PodId> {
        let nodes = &self.controllers[workload].daemon_set.nodes;
        let counts = |pod: &PodId| match self.identity_of(*pod) {
            PodIdentity::Node(node) => nodes.contains(node),
            PodIdentity::Any | PodIdentity::Named(_) => true,
        };
        self.controllers
            .pods_of(workload)
            .filter(|pod| self.is_active(*pod))
            .filter(counts)
            .collect()
    }

    pub(crate) fn is_outdated(&self, pod: PodId) -> bool {
        let (tracked, workload) = (self.pod(pod), &self.controllers[self.workload_of(pod)]);
        match workload.kind {
            ControllerKind::Deployment => {
                !workload.deployment.is_passive
                    && workload.deployment.newest != Some(tracked.controller)
            }
            ControllerKind::StatefulSet | ControllerKind::DaemonSet => {
                tracked.template != workload.template
            }
            _ => false,
        }
    }

    /// How many of a workload's pods are of its template and ready, unless its rollout is complete.
    pub(crate) fn unfinished_rollout(&self, workload: ControllerId) -> Option<usize> {
        let pods = self.replicas_of(workload);
        let is_done = |pod: &&PodId| !self.is_outdated(**pod) && self.pod_record(**pod).is_up();
        let done = pods.iter().filter(is_done).count();
        (done < pods.len().max(self.controllers[workload].wanted)).then_some(done)
    }
}
