//! The scheduler's points. An Error status is an answer here, for the framework to report.

use std::time::Duration;

use itertools::Itertools;

use super::node_ids;
use crate::cluster::{NodeId, NodeSet, PodId};
use crate::sandbox::state::pod_ids;
use crate::sandbox::status::check_length;
use crate::sandbox::{Candidate, Failure, FailureKind, Need, NodeStatuses, Point, Runner, Status};

const MAX_SCORE: i64 = 100;
const LONGEST_WAIT: Duration = Duration::from_mins(15);

type Result<T> = std::result::Result<T, Failure>;

impl Runner {
    pub(crate) fn pre_enqueue(&self, pod: PodId) -> Result<Status> {
        self.call(Point::PreEnqueue, |exports, store| {
            Ok(exports.pre_enqueue()?.call_pre_enqueue(store, pod.0)?.into())
        })
    }

    pub(crate) fn sort(&self, pods: &[PodId]) -> Result<Vec<PodId>> {
        let ids = pod_ids(pods.iter().copied());
        let sorted = self.call(Point::QueueSort, |exports, store| {
            let answer = exports.queue_sort()?.call_sort(store, &ids)?;
            match &answer {
                Ok(sorted) if !sorted.iter().sorted_unstable().eq(ids.iter().sorted_unstable()) => {
                    Err(FailureKind::Invalid.stop("returned other pods than it was given to sort"))
                }
                _ => Ok(answer),
            }
        })?;
        let sorted = sorted.map_err(|message| self.error(Point::QueueSort, message))?;
        Ok(sorted.into_iter().map(PodId).collect())
    }

    pub(crate) fn pre_filter(&self, pod: PodId) -> Result<(Status, Option<NodeSet>)> {
        self.call(Point::PreFilter, |exports, store| {
            let (status, nodes) = exports.pre_filter()?.call_pre_filter(&mut *store, pod.0)?;
            Ok((status.into(), nodes.map(|words| store.data().node_set(words)).transpose()?))
        })
    }

    pub(crate) fn add_pods(&self, pod: PodId, added: &[PodId], node: NodeId) -> Result<Status> {
        self.call(Point::PreFilterExtensions, |exports, store| {
            let added = pod_ids(added.iter().copied());
            Ok(exports.pre_filter_extensions()?.call_add_pods(store, pod.0, &added, node.0)?.into())
        })
    }

    pub(crate) fn remove_pods(
        &self,
        pod: PodId,
        removed: &[PodId],
        node: NodeId,
    ) -> Result<Status> {
        self.call(Point::PreFilterExtensions, |exports, store| {
            let (guest, removed) =
                (exports.pre_filter_extensions()?, pod_ids(removed.iter().copied()));
            Ok(guest.call_remove_pods(store, pod.0, &removed, node.0)?.into())
        })
    }

    pub(crate) fn filter(&self, pod: PodId, nodes: &[NodeId]) -> Result<NodeStatuses> {
        self.call(Point::Filter, |exports, store| {
            let answer = exports.filter()?.call_filter(store, pod.0, &node_ids(nodes))?;
            NodeStatuses::checked(answer, nodes.len())
        })
    }

    pub(crate) fn needs(&self, pod: PodId) -> Result<Vec<Need>> {
        let needs = self.call(Point::Filter, |exports, store| {
            match exports.filter_needs()?.call_needs(&mut *store, pod.0)? {
                Ok(needs) => store.data().needs(needs).map(Ok),
                Err(message) => Ok(Err(message)),
            }
        })?;
        needs.map_err(|message| self.error(Point::Filter, message))
    }

    pub(crate) fn post_filter(
        &self,
        pod: PodId,
        rejections: &NodeStatuses,
    ) -> Result<(Status, Option<Candidate>)> {
        self.call(Point::PostFilter, |exports, store| {
            let (status, candidate) = exports.post_filter()?.call_post_filter(
                &mut *store,
                pod.0,
                &rejections.to_wit(),
            )?;
            let candidate = candidate.map(|candidate| Candidate::checked(candidate, store.data()));
            Ok((status.into(), candidate.transpose()?))
        })
    }

    pub(crate) fn pre_score(&self, pod: PodId, nodes: &[NodeId]) -> Result<Status> {
        self.call(Point::PreScore, |exports, store| {
            Ok(exports.pre_score()?.call_pre_score(store, pod.0, &node_ids(nodes))?.into())
        })
    }

    /// One score from 0 to 100 for each node.
    pub(crate) fn score(&self, pod: PodId, nodes: &[NodeId]) -> Result<Vec<i64>> {
        let scores = self.call(Point::Score, |exports, store| {
            let answer = exports.score()?.call_score(store, pod.0, &node_ids(nodes))?;
            if let Ok(scores) = &answer {
                check_length(scores.len(), nodes.len())?;
                // Without a branch for each, which is many times quicker.
                let signs = scores.iter().fold(0, |all, it| all | it | MAX_SCORE.wrapping_sub(*it));
                if signs < 0
                    && let Some(score) = scores.iter().find(|it| !(0..=MAX_SCORE).contains(*it))
                {
                    let message = format!("gave a score of {score}, outside 0 to {MAX_SCORE}");
                    return Err(FailureKind::Invalid.stop(message));
                }
            }
            Ok(answer)
        })?;
        scores.map_err(|message| self.error(Point::Score, message))
    }

    pub(crate) fn reserve(&self, pod: PodId, node: NodeId) -> Result<Status> {
        self.call(Point::Reserve, |exports, store| {
            Ok(exports.reserve()?.call_reserve(store, pod.0, node.0)?.into())
        })
    }

    pub(crate) fn unreserve(&self, pod: PodId, node: NodeId) -> Result<()> {
        self.call(Point::Reserve, |exports, store| {
            exports.reserve()?.call_unreserve(store, pod.0, node.0)
        })
    }

    /// The duration is the timeout of a Wait.
    pub(crate) fn permit(&self, pod: PodId, node: NodeId) -> Result<(Status, Duration)> {
        self.call(Point::Permit, |exports, store| {
            let (status, millis) = exports.permit()?.call_permit(store, pod.0, node.0)?;
            Ok((status.into(), Duration::from_millis(millis).min(LONGEST_WAIT)))
        })
    }

    pub(crate) fn pre_bind(&self, pod: PodId, node: NodeId) -> Result<Status> {
        self.call(Point::PreBind, |exports, store| {
            Ok(exports.pre_bind()?.call_pre_bind(store, pod.0, node.0)?.into())
        })
    }

    pub(crate) fn bind(&self, pod: PodId, node: NodeId) -> Result<Status> {
        self.call(Point::Bind, |exports, store| {
            Ok(exports.bind()?.call_bind(store, pod.0, node.0)?.into())
        })
    }

    pub(crate) fn post_bind(&self, pod: PodId, node: NodeId) -> Result<()> {
        self.call(Point::PostBind, |exports, store| {
            exports.post_bind()?.call_post_bind(store, pod.0, node.0)
        })
    }
}
