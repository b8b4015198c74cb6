//! What a caller needs that sends bindings to an API server, and hears later how they went.

use super::attempt::Attempt;
use super::unschedulable::Event;
use super::{Framework, Outcome, Queue};
use crate::claims::Undo;
use crate::cluster::{NodeId, PodId};

/// A pod that has passed the Bind plugins.
pub(super) struct Assumed {
    pub node: NodeId,
    pub profile: usize,
    pub attempt: Attempt,
}

/// How many pods wait, under the names of kube-scheduler's queues.
pub(crate) struct Pending {
    pub active: usize,
    pub unschedulable: usize,
    pub gated: usize,
}

impl Queue {
    /// The pod has been bound.
    pub(crate) fn confirm(&mut self, pod: PodId) {
        let Some(Assumed { node, profile, attempt }) = self.core.assumed.borrow_mut().remove(&pod)
        else {
            return;
        };
        self.core.attempt.replace(attempt);
        self.core.post_bind(&self.core.profiles()[profile], pod, node);
    }

    /// The pod will not be bound, and gives up its place.
    pub(crate) fn abandon(&mut self, pod: PodId) {
        let Some(Assumed { node, profile, attempt }) = self.core.assumed.borrow_mut().remove(&pod)
        else {
            return;
        };
        self.core.attempt.replace(attempt);
        self.core.unreserve(&self.core.profiles()[profile], pod, node);
        self.fit_errors.clear();
        self.unschedulable.record_room(Event::Left, pod, Some(node));
    }

    pub(crate) fn pending(&self) -> Pending {
        let is_gated = |pod: &PodId| matches!(self.entries[pod].result.outcome, Outcome::Gated(_));
        let (gated, unschedulable): (Vec<_>, Vec<_>) =
            self.unschedulable.pods().partition(is_gated);
        Pending { active: self.active(), unschedulable: unschedulable.len(), gated: gated.len() }
    }
}

impl Framework {
    pub(crate) fn nominated_node(&self, pod: PodId) -> Option<NodeId> {
        self.core.nominated_node(pod)
    }

    pub(crate) fn has_waiting_pods(&self) -> bool {
        self.core.waiting.borrow().next_deadline().is_some()
    }

    /// What plugins have done to the claims of a pod whose binding is not confirmed.
    pub(crate) fn claims_of(&self, pod: PodId) -> Vec<Undo> {
        let assumed = self.core.assumed.borrow();
        assumed.get(&pod).map(|it| it.attempt.bound_claims.clone()).unwrap_or_default()
    }

    /// Likewise for all such pods, and for those that wait at Permit.
    pub(crate) fn each_assumed_claim(&self, mut visit: impl FnMut(PodId, &Undo)) {
        let (assumed, waiting) = (self.core.assumed.borrow(), self.core.waiting.borrow());
        let attempts =
            assumed.iter().map(|(pod, it)| (*pod, &it.attempt)).chain(waiting.attempts());
        attempts
            .for_each(|(pod, attempt)| attempt.bound_claims.iter().for_each(|it| visit(pod, it)));
    }
}
