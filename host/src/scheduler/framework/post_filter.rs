//! PostFilter, and the what-ifs that it asks.

use std::rc::Rc;

use super::attempt::Attempt;
use super::journal::Stopped;
use super::preemption::FailedSearch;
use super::profile::Profile;
use super::rejections::{Objection, Rejections};
use super::search::is_rejection;
use super::{Core, VictimChoice};
use crate::cluster::{NodeId, PodId};
use crate::sandbox::{Candidate, Code, Point, Status};

/// What a what-if does to a node.
#[derive(Clone, Copy)]
pub(super) struct Overlay<'a> {
    pub node: NodeId,
    pub removed: &'a [PodId],
    pub added: &'a [PodId],
}

/// Which filters a what-if runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Filters {
    All,
    /// The node is known to pass those that ignore other pods.
    OfPods,
}

/// What the PostFilter plugins came to.
#[derive(Default)]
pub(super) struct PostFiltered {
    pub candidate: Option<Candidate>,
    /// The plugin that found it.
    pub by: Rc<str>,
    pub choice: VictimChoice,
    /// A plugin that says that the pod waits on purpose.
    pub holder: Option<Rc<str>>,
    /// What the plugins said.
    pub reasons: Vec<String>,
    /// If all that was done is one search for victims of lower priority.
    pub failed_search: Option<Rc<FailedSearch>>,
    /// All that was done is one search, which could take any pod of lower priority.
    pub takes_any_lower: bool,
}

impl Core {
    /// A failure here leaves the pod unschedulable, as it would be with no PostFilter at all.
    pub(super) fn post_filter(
        &self,
        profile: &Profile,
        pod: PodId,
        rejections: Rejections,
    ) -> PostFiltered {
        let (mut answer, rejections) = (PostFiltered::default(), Rc::new(rejections));
        self.rejections.replace(Some(Rc::clone(&rejections)));
        self.questions.set(0);
        if let Err(Stopped(message)) = self.ask_post_filters(profile, pod, &rejections, &mut answer)
        {
            answer.reasons.push(message);
        }
        self.rejections.take();
        let is_plain = self.questions.get() == 1
            && self.members_for(pod, profile, Point::PostFilter).count() == 1;
        answer.failed_search = self.failed_search.take().filter(|_| is_plain);
        answer.takes_any_lower = self.takes_any_lower.take() && is_plain;
        answer
    }

    fn ask_post_filters(
        &self,
        profile: &Profile,
        pod: PodId,
        rejections: &Rejections,
        answer: &mut PostFiltered,
    ) -> Result<(), Stopped> {
        let mut statuses = None;
        for member in
            self.members_for(pod, profile, Point::PostFilter).filter(|_| self.node_count() > 0)
        {
            let statuses = statuses
                .get_or_insert_with(|| rejections.of_every_node(self.world.cluster().node_count()));
            let failed_before = self.journal.borrow().times_failed;
            let (status, candidate) = self.answer(member.runner.post_filter(pod, statuses))?;
            match status.code {
                Code::Success => {
                    let choice = match member.runner.declarations().ignores_priority {
                        true => VictimChoice::WhateverPriority,
                        false => VictimChoice::ByPriority,
                    };
                    let (by, reasons) = (Rc::clone(&member.name), status.reasons);
                    *answer =
                        PostFiltered { candidate, by, choice, reasons, ..PostFiltered::default() };
                }
                Code::UnschedulableAndUnresolvable => answer.reasons = status.reasons,
                code if is_rejection(code) => {
                    if code == Code::Pending {
                        answer.holder = Some(Rc::clone(&member.name));
                    }
                    answer.reasons.extend(status.reasons);
                    continue;
                }
                // It only passes on the failure of a plugin that it asked.
                Code::Error if self.journal.borrow().times_failed > failed_before => {
                    return Err(Stopped(status.reasons.join(", ")));
                }
                _ => return Err(self.refuse(member, Point::PostFilter, &status)),
            }
            break;
        }
        Ok(())
    }

    /// What kube-scheduler says of a preemption from 1.37 on.
    pub(super) fn announcement(
        &self,
        Candidate { node, victims, .. }: &Candidate,
    ) -> Option<String> {
        (self.world.cluster().kubernetes_version().minor() >= 37).then(|| {
            let (node, victims) = (self.node_name(*node), victims.len());
            format!("preemption: found a potential placement for pod on node {node}, preempting {victims} victims")
        })
    }

    pub(super) fn what_if(
        &self,
        node: NodeId,
        removed: &[PodId],
        added: &[PodId],
        filters: Filters,
    ) -> Result<Status, Stopped> {
        let Attempt { subject, subset, .. } = self.attempt.borrow().clone();
        let Some((pod, profile)) = subject.filter(|(pod, _)| !added.contains(pod)) else {
            return Err(Stopped("a what-if cannot add the pod that it is about".into()));
        };
        if let Some(subset) = subset.filter(|subset| !subset.0.contains(node)) {
            return Ok(subset.1.status.clone());
        }
        if !self.world.cluster().has_node(node) {
            return Ok(Status::new(Code::UnschedulableAndUnresolvable, "the node has gone"));
        }
        let profile = &self.profiles()[profile];
        let filter = |added| {
            self.filter_under_overlay(profile, pod, Overlay { node, removed, added }, filters)
        };
        let mut with_nominees = self.nominees_before(pod, node);
        with_nominees.retain(|nominee| !added.contains(nominee));
        with_nominees.extend(added);
        // A pod may need a nominee beside it, which is not there yet.
        let objection = match filter(&with_nominees)? {
            None if with_nominees.len() > added.len() => filter(added)?,
            objection => objection,
        };
        Ok(objection.map_or(Status::SUCCESS, |objection| objection.status))
    }

    /// Changes the cluster itself for a moment, which is how every query comes to see the overlay.
    pub(super) fn filter_under_overlay(
        &self,
        profile: &Profile,
        pod: PodId,
        overlay: Overlay,
        filters: Filters,
    ) -> Result<Option<Objection>, Stopped> {
        let Overlay { node, removed, added } = overlay;
        let original = self.attempt.borrow().clone();
        {
            let mut cluster = self.world.cluster_mut();
            removed.iter().for_each(|&pod| cluster.remove_pod(pod));
            added.iter().for_each(|&pod| cluster.bind(pod, node));
        }
        let objection = self.update_state_and_filter(profile, pod, overlay, filters);
        let mut cluster = self.world.cluster_mut();
        added.iter().for_each(|&pod| cluster.unbind(pod));
        removed.iter().for_each(|&pod| cluster.restore_pod(pod));
        self.attempt.replace(original);
        objection
    }

    fn update_state_and_filter(
        &self,
        profile: &Profile,
        pod: PodId,
        overlay: Overlay,
        filters: Filters,
    ) -> Result<Option<Objection>, Stopped> {
        let Overlay { node, removed, added } = overlay;
        for member in profile.at(Point::PreFilter) {
            let runner = &member.runner;
            if self.attempt.borrow().skipped.contains(&member.index)
                || !runner.plugin().serves(Point::PreFilterExtensions)
            {
                continue;
            }
            let check = |answer| match self.answer(answer)? {
                Status { code: Code::Success, .. } => Ok(()),
                status => Err(self.refuse(member, Point::PreFilterExtensions, &status)),
            };
            if !removed.is_empty() {
                check(runner.remove_pods(pod, removed, node))?;
            }
            if !added.is_empty() {
                check(runner.add_pods(pod, added, node))?;
            }
        }
        let (mut standing, mut rejections) = (vec![node], Rejections::default());
        for (_, member) in self.running_filters(profile) {
            if filters == Filters::All || !member.runner.declarations().ignores_other_pods {
                self.run_filter(member, pod, &mut standing, &mut rejections)?;
            }
        }
        Ok(rejections.table.pop())
    }
}
