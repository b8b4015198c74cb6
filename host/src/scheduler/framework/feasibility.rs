//! Which nodes would take an unscheduled pod, for callers that search. Nothing is scored or changed.

use super::choice::NoNode;
use super::journal::Stopped;
use super::profile::{Member, Profile};
use super::rejections::{Rejections, Rest, Tally};
use super::search::Nominees;
use super::{Core, Framework, Outcome, Scheduled};
use crate::cluster::{NodeId, PodId};
use crate::sandbox::{Point, QueueingHint};

const FIRST_BATCH: usize = 64;

impl Core {
    /// Filters these nodes in batches that begin so large and grow, until one has a node that passes.
    fn filter_among(
        &self,
        profile: &Profile,
        pod: PodId,
        (mut nodes, mut batch): (&[NodeId], usize),
    ) -> Result<Vec<NodeId>, NoNode> {
        let mut rejections =
            Rejections { rest: self.pre_filter(profile, pod)?, ..Rejections::default() };
        let subset = self.attempt.borrow().subset.clone();
        while !nodes.is_empty() && !matches!(rejections.rest, Rest::Everywhere(_)) {
            let mut standing =
                nodes.split_off(..batch.min(nodes.len())).unwrap_or_default().to_vec();
            standing.retain(|node| subset.as_ref().is_none_or(|subset| subset.0.contains(*node)));
            self.filter(profile, pod, &mut standing, &mut rejections)?;
            if !standing.is_empty() {
                return Ok(standing);
            }
            batch *= 4;
        }
        Err(NoNode::FitError(rejections))
    }

    /// Of all nodes, with the extenders too. None if any passes.
    fn rejections_of(&self, profile: &Profile, pod: PodId) -> Result<Option<Rejections>, Stopped> {
        let search = self.search(profile, pod, None, Nominees::Heeded)?;
        Ok(search.feasible.is_empty().then_some(search.rejections))
    }
}

impl Framework {
    fn ask<T>(&self, pod: PodId, ask: impl FnOnce(&Core, &Profile) -> Option<T>) -> Option<T> {
        let answer = ask(&self.core, self.core.profile_for(pod)?);
        self.core.hand_out_notes_of(&mut Scheduled::untried(pod));
        answer
    }

    /// Those of these nodes that the Filter plugins pass.
    pub(crate) fn feasible(&self, pod: PodId, nodes: &[NodeId]) -> Vec<NodeId> {
        let all = |core: &Core, profile: &Profile| {
            core.filter_among(profile, pod, (nodes, nodes.len())).ok()
        };
        self.ask(pod, all).unwrap_or_default()
    }

    /// The first of them.
    pub(crate) fn first_feasible(&self, pod: PodId, nodes: &[NodeId]) -> Scheduled {
        let (core, mut result) = (&self.core, Scheduled::untried(pod));
        if let Some(profile) = core.profile_for(pod) {
            result.outcome = match core.filter_among(profile, pod, (nodes, FIRST_BATCH)) {
                Ok(passing) => Outcome::Placed(passing[0]),
                Err(NoNode::FitError(it)) => Outcome::Unschedulable(it.diagnose(nodes.len())),
                Err(NoNode::Failed(stopped)) => stopped.into(),
            };
        }
        core.hand_out_notes_of(&mut result);
        result
    }

    /// Why no node passes. It is empty if one does.
    pub(crate) fn objections(&self, pod: PodId) -> Vec<Tally> {
        let tallies = |core: &Core, profile: &Profile| {
            Some(core.rejections_of(profile, pod).ok()??.tallies(core.node_count()))
        };
        self.ask(pod, tallies).unwrap_or_default()
    }

    /// Whether the plugins have declared that only a node's own pods bear on whether it takes this one.
    pub(crate) fn judges_nodes_apart(&self, pod: PodId) -> bool {
        let are_apart = |core: &Core, profile: &Profile| {
            core.pre_filter(profile, pod).ok()?;
            let is_local = |member: &Member| {
                core.attempt.borrow().skipped.contains(&member.index)
                    || member
                        .runner
                        .declarations()
                        .hints()
                        .iter()
                        .all(|it| *it == QueueingHint::PodLeftNode)
            };
            let at = |points: [Point; 3]| {
                points.into_iter().flat_map(|it| core.members_for(pod, profile, it))
            };
            Some(
                core.extenders.is_empty()
                    && at([Point::PreEnqueue, Point::PreFilter, Point::Filter]).all(is_local)
                    && at([Point::Reserve, Point::Permit, Point::PreBind]).next().is_none(),
            )
        };
        self.ask(pod, are_apart).unwrap_or_default()
    }

    /// Whether a pod that fits nowhere would preempt, and might take any pod of lower priority.
    pub(crate) fn preempts_any_lower(&self, pod: PodId) -> bool {
        let preempts = |core: &Core, profile: &Profile| {
            let answer = core.post_filter(profile, pod, core.rejections_of(profile, pod).ok()??);
            Some(answer.candidate.is_some() && answer.takes_any_lower)
        };
        self.ask(pod, preempts).unwrap_or_default()
    }
}
