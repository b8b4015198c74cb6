//! From Reserve to PostBind.

use std::rc::Rc;

use super::confirmation::Assumed;
use super::outcome::Diagnosis;
use super::profile::{Member, Profile};
use super::search::is_rejection;
use super::waiting::{Hold, Release, WaitingPod};
use super::{Bindings, Core, MESSAGE_BYTES, Outcome};
use crate::claims;
use crate::cluster::{NodeId, PodId};
use crate::sandbox::{Code, Failure, FailureKind, Grant, Point, Status};
use crate::text::shorten;

impl Core {
    /// Gives the pod its place on the node. None means that it waits at Permit.
    pub(super) fn place(&self, profile: &Profile, pod: PodId, node: NodeId) -> Option<Outcome> {
        self.world.cluster_mut().bind(pod, node);
        match self.reserve_and_permit(profile, pod, node) {
            Ok(holds) if holds.is_empty() => Some(self.conclude(profile, pod, node, Ok(()))),
            Ok(holds) => {
                let (attempt, since) = (self.attempt.take(), self.world.now());
                self.waiting.borrow_mut().admit(WaitingPod {
                    pod,
                    node,
                    profile: profile.index,
                    attempt,
                    since,
                    holds,
                });
                None
            }
            Err(outcome) => Some(self.conclude(profile, pod, node, Err(outcome))),
        }
    }

    /// Has the claims of a pod that is on a node bound, by the plugins that may do that.
    pub(super) fn bind_claims(&self, profile: &Profile, pod: PodId, node: NodeId) {
        if self.pre_filter(profile, pod).is_ok() {
            let members = self.members_for(pod, profile, Point::Reserve);
            let binders =
                members.filter(|it| it.runner.plugin().grants.contains(&Grant::BIND_CLAIMS));
            binders.for_each(|member| drop(self.answer(member.runner.reserve(pod, node))));
        }
    }

    /// Goes on with a pod whose wait has ended.
    pub(super) fn resume(&self, waiter: WaitingPod, release: Release) -> Outcome {
        self.attempt.replace(waiter.attempt);
        let permitted = match release {
            Release::Allowed => Ok(()),
            Release::Rejected { plugin, reason } => {
                Err(self.turned_down(&plugin, Point::Permit, waiter.node, reason))
            }
        };
        self.conclude(&self.profiles()[waiter.profile], waiter.pod, waiter.node, permitted)
    }

    fn reserve_and_permit(
        &self,
        profile: &Profile,
        pod: PodId,
        node: NodeId,
    ) -> Result<Vec<Hold>, Outcome> {
        for member in self.members_for(pod, profile, Point::Reserve) {
            self.require_success(
                member,
                Point::Reserve,
                node,
                self.answer(member.runner.reserve(pod, node))?,
            )?;
        }
        let mut holds = Vec::new();
        for member in self.members_for(pod, profile, Point::Permit) {
            match self.answer(member.runner.permit(pod, node))? {
                (Status { code: Code::Wait, .. }, timeout) => {
                    holds.push(Hold { plugin: Rc::clone(&member.name), timeout })
                }
                (status, _) => self.require_success(member, Point::Permit, node, status)?,
            }
        }
        Ok(holds)
    }

    /// Binds a permitted pod. Whatever went wrong, from Reserve on, is undone here.
    fn conclude(
        &self,
        profile: &Profile,
        pod: PodId,
        node: NodeId,
        permitted: Result<(), Outcome>,
    ) -> Outcome {
        if let Err(outcome) = permitted.and_then(|()| self.bind(profile, pod, node)) {
            self.unreserve(profile, pod, node);
            return outcome;
        }
        match self.bindings {
            Bindings::AtOnce => self.post_bind(profile, pod, node),
            Bindings::Confirmed => {
                let assumed =
                    Assumed { node, profile: profile.index, attempt: self.attempt.take() };
                self.assumed.borrow_mut().insert(pod, assumed);
            }
        }
        Outcome::Placed(node)
    }

    pub(super) fn post_bind(&self, profile: &Profile, pod: PodId, node: NodeId) {
        profile
            .at(Point::PostBind)
            .for_each(|it| drop(self.answer(it.runner.post_bind(pod, node))));
    }

    pub(super) fn unreserve(&self, profile: &Profile, pod: PodId, node: NodeId) {
        let in_reverse = self.members_for(pod, profile, Point::Reserve).rev();
        in_reverse.for_each(|member| drop(self.answer(member.runner.unreserve(pod, node))));
        let (bound, mut cluster) = (self.attempt.take().bound_claims, self.world.cluster_mut());
        bound.into_iter().rev().for_each(|undo| claims::undo(&mut cluster, pod, undo));
        cluster.annotate(pod, None);
        cluster.unbind(pod);
    }

    fn bind(&self, profile: &Profile, pod: PodId, node: NodeId) -> Result<(), Outcome> {
        for member in self.members_for(pod, profile, Point::PreBind) {
            self.require_success(
                member,
                Point::PreBind,
                node,
                self.answer(member.runner.pre_bind(pod, node))?,
            )?;
        }
        if self.bind_by_extender(pod, node)? {
            return Ok(());
        }
        let mut last = "";
        for member in profile.at(Point::Bind) {
            match self.answer(member.runner.bind(pod, node))? {
                Status { code: Code::Skip, .. } => last = &member.name,
                status => return self.require_success(member, Point::Bind, node, status),
            }
        }
        let message = "it skipped the pod, and no Bind plugin comes after it";
        Err(self.fail(Failure::new(last, Point::Bind, FailureKind::Error, message)).into())
    }

    fn require_success(
        &self,
        member: &Member,
        point: Point,
        node: NodeId,
        status: Status,
    ) -> Result<(), Outcome> {
        match status.code {
            Code::Success => Ok(()),
            code if is_rejection(code) => {
                Err(self.turned_down(&member.name, point, node, status.reasons.join(", ")))
            }
            _ => Err(self.refuse(member, point, &status).into()),
        }
    }

    fn turned_down(&self, plugin: &str, point: Point, node: NodeId, reason: String) -> Outcome {
        let (node, reason) = (self.node_name(node), shorten(reason, MESSAGE_BYTES));
        let colon = if reason.is_empty() { "" } else { ": " };
        let message = format!("{plugin} rejected the pod at {point} on {node}{colon}{reason}");
        Outcome::Unschedulable(Diagnosis::of_one(plugin, message))
    }
}
