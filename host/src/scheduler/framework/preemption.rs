//! PostFilter, and the what-ifs that it asks.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use serde_json::Value;

use super::Core;
use super::journal::Stopped;
use super::profile::Profile;
use super::rejections::Rejections;
use super::search::is_rejection;
use crate::cluster::{Cluster, NodeId, PodId};
use crate::sandbox::{Candidate, Code, Point, Status};

/// What the PostFilter plugins came to.
#[derive(Default)]
pub(super) struct Remedy {
    pub candidate: Option<Candidate>,
    /// The plugin that found it.
    pub by: Rc<str>,
    /// Why there is none.
    pub reasons: Vec<String>,
}

/// The nodes on which the cluster's own scheduler has made room for pending pods.
pub(super) fn nominations(cluster: &Cluster) -> FxHashMap<PodId, NodeId> {
    let key = memchr::memmem::Finder::new("\"nominatedNodeName\"");
    let nominated = |pod| {
        let json = Some(cluster.pod_json(pod)).filter(|json| key.find(json).is_some())?;
        let object: Value = serde_json::from_slice(&json).ok()?;
        Some((pod, cluster.find_node(object["status"]["nominatedNodeName"].as_str()?)?))
    };
    cluster.pod_ids().filter(|pod| cluster.is_unscheduled(*pod)).filter_map(nominated).collect()
}

impl Core {
    /// A failure here leaves the pod unschedulable, as it would be with no PostFilter at all.
    pub(super) fn post_filter(
        &self,
        profile: &Profile,
        pod: PodId,
        rejections: &Rejections,
    ) -> Remedy {
        let mut remedy = Remedy::default();
        if let Err(Stopped(message)) = self.ask_post_filters(profile, pod, rejections, &mut remedy)
        {
            remedy.reasons.push(message);
        }
        remedy
    }

    fn ask_post_filters(
        &self,
        profile: &Profile,
        pod: PodId,
        rejections: &Rejections,
        remedy: &mut Remedy,
    ) -> Result<(), Stopped> {
        let mut statuses = None;
        for member in profile.at(Point::PostFilter).filter(|_| self.node_count() > 0) {
            let statuses =
                statuses.get_or_insert_with(|| rejections.of_every_node(self.node_count()));
            let (status, candidate) = self.answer(member.runner.post_filter(pod, statuses))?;
            match status.code {
                Code::Success => {
                    *remedy = Remedy { candidate, by: Rc::clone(&member.name), reasons: Vec::new() }
                }
                Code::UnschedulableAndUnresolvable => remedy.reasons = status.reasons,
                code if is_rejection(code) => {
                    remedy.reasons.extend(status.reasons);
                    continue;
                }
                _ => return Err(self.refuse(member, Point::PostFilter, &status)),
            }
            break;
        }
        Ok(())
    }

    /// Changes the cluster itself for a moment, which is how every query comes to see the overlay.
    pub(super) fn what_if(&self, node: NodeId, removed: &[PodId], added: &[PodId]) -> Status {
        let original = self.attempt.borrow().clone();
        let Some((pod, profile)) = original.subject.filter(|(pod, _)| !added.contains(pod)) else {
            return Status::new(Code::Error, "a what-if cannot add the pod that it is about");
        };
        if let Some(subset) = original.subset.as_ref().filter(|subset| !subset.0.contains(node)) {
            return subset.1.status.clone();
        }
        {
            let mut cluster = self.world.cluster_mut();
            removed.iter().for_each(|&pod| cluster.remove_pod(pod));
            added.iter().for_each(|&pod| cluster.bind(pod, node));
        }
        let status =
            self.filter_under_overlay(&self.profiles()[profile], pod, node, removed, added);
        let mut cluster = self.world.cluster_mut();
        added.iter().for_each(|&pod| cluster.unbind(pod));
        removed.iter().for_each(|&pod| cluster.restore_pod(pod));
        self.attempt.replace(original);
        status.unwrap_or_else(|Stopped(message)| Status::new(Code::Error, message))
    }

    fn filter_under_overlay(
        &self,
        profile: &Profile,
        pod: PodId,
        node: NodeId,
        removed: &[PodId],
        added: &[PodId],
    ) -> Result<Status, Stopped> {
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
        let mut rejections = Rejections::default();
        self.filter(profile, pod, &mut vec![node], &mut rejections)?;
        Ok(rejections.table.pop().map_or(Status::SUCCESS, |objection| objection.status))
    }
}
