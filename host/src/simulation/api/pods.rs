//! A pod's life: it is created, bound, ready, deleted and gone.

use std::time::Duration;

use super::{Api, PodIdentity, Timer, Tracked};
use crate::cluster::{BudgetObjection, Draft, NodeId, Phase, PodId, PodStatus, Readiness};
use crate::simulation::controllers::{ControllerId, ControllerKind, TemplateId};
use crate::simulation::log::{Cause, Change, Deletion, Removal};

impl Api {
    /// Has a controller make a pod, in place of one that it lost if there is any. False if there is
    /// no pod.
    pub(in crate::simulation) fn create_pod(
        &mut self,
        id: ControllerId,
        template: TemplateId,
        identity: &PodIdentity,
    ) -> bool {
        if self.is_exhausted() {
            return false;
        }
        let vacancy =
            self.controllers[id].vacancies.iter().position(|lost| self.sat_at(*lost, identity));
        let replaces = vacancy.map(|place| self.controllers[id].vacancies[place]);
        let cause = replaces.map_or(self.controllers[id].cause, |lost| self.pod(lost).cause);
        match self.admit(id, template, identity, replaces) {
            Ok((draft, assumptions)) => {
                vacancy.map(|place| self.controllers[id].vacancies.remove(place));
                self.controllers[id].refusal = None;
                let pod = self.add_pod(draft, id, template, replaces, cause);
                for assumption in assumptions {
                    self.record(Change::Assumed { pod, assumption }, cause);
                }
                true
            }
            Err(refusal) => {
                self.refuse_creation(id, refusal.to_string(), cause);
                false
            }
        }
    }

    pub(super) fn refuse_creation(&mut self, id: ControllerId, why: String, cause: Cause) {
        if self.controllers[id].refusal.replace(why.as_str().into()).is_none() {
            self.record(Change::CreationRefused { controller: id, why: why.into() }, cause);
        }
    }

    pub(super) fn add_pod(
        &mut self,
        draft: Draft,
        controller: ControllerId,
        template: TemplateId,
        replaces: Option<PodId>,
        cause: Cause,
    ) -> PodId {
        self.admission.charge(&draft.record);
        let pod = self.world.cluster_mut().add_pod(draft);
        let original = replaces.map_or(pod, |lost| self.pod(lost).original);
        let (current, first, node, removal) = (pod, pod, None, None);
        self.track(
            pod,
            Tracked {
                controller,
                template,
                replaces,
                original,
                node,
                cause,
                removal,
                current,
                first,
            },
        );
        self.controllers[controller].pods.push(pod);
        self.make_claims(pod, controller);
        self.record(Change::Created(pod), cause);
        let node = self.cluster().node_of(pod);
        if let Some(node) = node {
            self.pod_mut(pod).node = Some(node);
            self.record(Change::Bound { pod, node, by_scheduler: false }, cause);
        }
        pod
    }

    /// Takes the room on a node that a pod will get later. The pod that it replaces holds its quota.
    pub(in crate::simulation) fn hold_room(&mut self, mut draft: Draft, node: NodeId) -> PodId {
        let name = format!("{}-next", draft.record.name);
        let id = self.controllers.named("Pod", &draft.record.namespace, &name);
        draft.record.name = name.into();
        draft.node_name = self.cluster().node_record(node).name.clone();
        let pod = self.add_pod(draft, id, self.controllers[id].template, None, Cause::Dump);
        self.admission.release(self.world.cluster().pod_record(pod));
        pod
    }

    /// A preview leaves ids behind that were never pods.
    fn track(&mut self, id: PodId, tracked: Tracked) {
        self.pods.resize(id.index(), None);
        self.pods.push(Some(tracked));
    }

    /// The scheduler has given the pod its place in the cluster already.
    pub(in crate::simulation) fn bind(&mut self, pod: PodId, node: NodeId, cause: Cause) {
        self.pod_mut(pod).node = Some(node);
        self.record(Change::Bound { pod, node, by_scheduler: true }, cause);
    }

    /// Makes a pod run, ready or not.
    pub(in crate::simulation) fn set_readiness(
        &mut self,
        pod: PodId,
        readiness: Readiness,
        cause: Cause,
    ) {
        let (now, was_up) = (Some(self.now()), self.pod_record(pod).is_up());
        let started = self.pod_record(pod).status.started.or(now);
        let status = PodStatus { phase: Phase::Running, readiness, started, ready_since: now };
        self.world.cluster_mut().set_status(self.pod(pod).current, status);
        let is_up = self.pod_record(pod).is_up();
        if is_up != was_up {
            self.record(if is_up { Change::Ready(pod) } else { Change::Unready(pod) }, cause);
        }
    }

    pub(crate) fn budget_objection(&self, pod: PodId) -> Option<BudgetObjection> {
        self.cluster().budget_objection(self.pod(pod).current)
    }

    /// The Eviction API. `grace` takes the place of the pod's own grace period.
    pub(in crate::simulation) fn evict(
        &mut self,
        pod: PodId,
        grace: Option<Duration>,
        cause: Cause,
    ) -> Result<(), BudgetObjection> {
        self.budget_objection(pod).map_or(Ok(()), Err)?;
        self.delete_within(pod, Removal::Evicted, grace, cause);
        Ok(())
    }

    /// Does nothing to a pod that has been deleted already.
    pub(in crate::simulation) fn delete(&mut self, pod: PodId, removal: Removal, cause: Cause) {
        self.delete_within(pod, removal, None, cause);
    }

    pub(in crate::simulation) fn delete_at_once(
        &mut self,
        pod: PodId,
        removal: Removal,
        cause: Cause,
    ) {
        self.delete_within(pod, removal, Some(Duration::ZERO), cause);
        self.remove(pod, cause);
    }

    fn delete_within(
        &mut self,
        pod: PodId,
        removal: Removal,
        grace: Option<Duration>,
        cause: Cause,
    ) {
        if self.is_gone(pod) || self.pod_record(pod).is_terminating() {
            return;
        }
        let Tracked { node, controller, .. } = *self.pod(pod);
        let record = self.pod_record(pod);
        let grace =
            grace.unwrap_or(Duration::from_secs(record.traits.termination_grace_seconds.into()));
        let (was_active, was_up) = (record.is_active(), record.is_up());
        let was_running = record.status.phase == Phase::Running;
        drop(record);
        (self.pod_mut(pod).removal, self.pod_mut(pod).cause) = (Some(removal), cause);
        let controller = &mut self.controllers[controller];
        let is_replaced = !matches!(removal, Removal::Surplus | Removal::Replayed)
            && controller.kind != ControllerKind::BarePod;
        if was_active && is_replaced {
            controller.vacancies.push(pod);
        }
        let deletion = Deletion { pod, removal, node, was_active, was_running, was_up };
        self.record(Change::Deleted(deletion), cause);

        self.world.cluster_mut().discard_pod(pod);
        // The API server waits only for a kubelet that has something to stop.
        if node.is_none() || !was_active || grace.is_zero() {
            return self.forget(pod, cause);
        }
        let terminating = self.world.cluster_mut().add_terminating(pod, self.now().after(grace));
        self.pod_mut(pod).current = terminating;
        self.track(terminating, *self.pod(pod));
    }

    /// Ends a pod that is terminating.
    pub(in crate::simulation) fn remove(&mut self, pod: PodId, cause: Cause) {
        if !self.is_gone(pod) {
            self.world.cluster_mut().remove_pod(self.pod(pod).current);
            self.forget(pod, cause);
        }
    }

    /// For a what-if: gives preemptors the room that they are waiting for.
    pub(in crate::simulation) fn remove_victims(&self) {
        let mut cluster = self.world.cluster_mut();
        let is_victim = |pod: &PodId| {
            cluster.pod_record(*pod).is_terminating()
                && matches!(self.pod(*pod).removal, Some(Removal::PreemptedBy(..)))
        };
        let victims: Vec<_> = cluster.pod_ids().filter(is_victim).collect();
        victims.into_iter().for_each(|pod| cluster.remove_pod(pod));
    }

    fn forget(&mut self, pod: PodId, cause: Cause) {
        self.admission.release(self.world.cluster().pod_record(pod));
        self.release_claims(pod, cause);
        let controller = self.pod(pod).controller;
        self.controllers[controller].pods.retain(|other| *other != pod);
        for timer in [Timer::Ready, Timer::Stop, Timer::TaintEviction] {
            self.timeline.cancel(timer(pod));
        }
        self.record(Change::Gone(pod), cause);
    }

    /// Takes a running pod off its node and makes it again as it was, behind its controller's back.
    pub(in crate::simulation) fn replay(&mut self, pod: PodId) {
        let Tracked { controller, template, .. } = *self.pod(pod);
        let record = self.pod_record(pod).clone();
        self.delete_at_once(pod, Removal::Replayed, Cause::Replay);
        let name = record.name.clone();
        let record = self.world.cluster_mut().copy_of(record, &name, self.now());
        let draft = Draft { record, node_name: String::new() };
        self.add_pod(draft, controller, template, Some(pod), Cause::Replay);
    }
}
