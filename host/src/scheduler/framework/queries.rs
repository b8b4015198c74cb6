//! Filtering and scoring given nodes, for a scheduler elsewhere that does the rest.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::choice::NoNode;
use super::journal::Stopped;
use super::profile::Profile;
use super::rejections::{Objection, Rejections, Rest};
use super::{Diagnosis, Framework, Options, Scheduled};
use crate::cluster::{NodeId, PodId};
use crate::sandbox::{Code, Host, Point, World};
use crate::scheduler::Config;

/// Why a node cannot run a pod.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Refusal {
    pub plugin: String,
    pub message: String,
    /// Preemption would not help.
    pub unresolvable: bool,
}

impl From<&Objection> for Refusal {
    fn from(objection: &Objection) -> Self {
        Self {
            plugin: objection.by.to_string(),
            message: objection.status.reasons.join(", "),
            unresolvable: objection.status.code == Code::UnschedulableAndUnresolvable,
        }
    }
}

impl Framework {
    /// Needs no QueueSort or Bind plugin.
    pub(crate) fn for_queries(
        host: &Host,
        world: &Rc<World>,
        config: &Config,
        options: Options,
    ) -> crate::Result<Self> {
        Self::start(config.plan(host)?, world, config, options)
    }

    /// Runs PreFilter, and Filter on exactly these nodes. None is a node that passes.
    pub(crate) fn filter_nodes(
        &self,
        pod: PodId,
        nodes: &[NodeId],
    ) -> Result<Vec<Option<Refusal>>, String> {
        self.query(pod, |profile| {
            let rest = self.core.pre_filter(profile, pod)?;
            let subset = self.core.attempt.borrow().subset.clone();
            let tried = |node: &NodeId| {
                !matches!(rest, Rest::Everywhere(_))
                    && subset.as_ref().is_none_or(|subset| subset.0.contains(*node))
            };
            let mut rejections = Rejections::default();
            self.core.filter(
                profile,
                pod,
                &mut nodes.iter().copied().filter(tried).collect(),
                &mut rejections,
            )?;
            let places: FxHashMap<_, _> = rejections.nodes.into_iter().collect();
            let objections = nodes.iter().map(|node| match tried(node) {
                true => places.get(node).map(|place| &rejections.table[*place as usize]),
                false => rest.objection(),
            });
            Ok(objections.map(|objection| objection.map(Refusal::from)).collect())
        })
    }

    /// Runs PreFilter for its state, then PreScore and Score, and gives each node's weighted total.
    pub(crate) fn score_nodes(&self, pod: PodId, nodes: &[NodeId]) -> Result<Vec<i64>, String> {
        self.query(pod, |profile| {
            self.core.pre_filter(profile, pod)?;
            Ok(self.core.score(profile, pod, nodes)?.totals)
        })
    }

    /// Runs PreFilter to Score on the cluster's nodes.
    pub(crate) fn best_node(&self, pod: PodId) -> Result<Result<NodeId, Diagnosis>, String> {
        self.query(pod, |profile| {
            let mut result = Scheduled::untried(pod);
            let choice = self.core.choose(profile, &mut result, None);
            self.core.move_start(result.searched);
            match choice {
                Ok(node) => Ok(Ok(node)),
                Err(NoNode::FitError(rejections)) => {
                    Ok(Err(rejections.diagnose(self.core.node_count())))
                }
                Err(NoNode::Failed(stopped)) => Err(stopped),
            }
        })
    }

    /// The total of a node to which every Score plugin gives 100.
    pub(crate) fn max_total(&self) -> i64 {
        self.core.profiles()[0].at(Point::Score).map(|member| 100 * member.weight).sum()
    }

    /// The first profile answers for a pod that names none of them.
    fn query<T>(
        &self,
        pod: PodId,
        ask: impl FnOnce(&Profile) -> Result<T, Stopped>,
    ) -> Result<T, String> {
        let answer = ask(self.core.profile_for(pod).unwrap_or(&self.core.profiles()[0]));
        self.core.attempt.take();
        self.core.forget_notes();
        answer.map_err(|Stopped(message)| message)
    }
}
