//! How scheduling ended for a pod, in the cluster's ids.

use std::rc::Rc;

use super::preemption::FailedSearch;
use crate::cluster::{NodeId, PodId};
use crate::scheduler::Explanation;
use crate::scheduler::config::RESOURCES_FIT;

#[derive(Clone, Debug)]
pub(crate) struct Scheduled {
    pub pod: PodId,
    pub outcome: Outcome,
    /// Of the last attempt, or of the one that preempted. So are `feasible` and `explanation`.
    pub evaluated: usize,
    pub feasible: usize,
    pub explanation: Option<Explanation>,
    pub attempts: u32,
    /// Each time that PostFilter made room for it.
    pub nominations: Vec<Nomination>,
    pub not_modelled: Vec<Gap>,
    /// How many nodes the Filter plugins judged, by which the next search starts further on.
    pub(super) searched: usize,
    /// That of its last attempt.
    pub(super) failed_search: Option<Rc<FailedSearch>>,
}

/// Something that is not modelled about a pod.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Gap {
    /// With it, the pod might have got another node or none.
    InChoice(String),
    InBinding(String),
}

impl Gap {
    pub fn text(&self) -> &str {
        let (Self::InChoice(text) | Self::InBinding(text)) = self;
        text
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Nomination {
    pub node: NodeId,
    /// The pods that have to leave that node.
    pub victims: Vec<PodId>,
    pub choice: VictimChoice,
    /// Why the pod had fitted nowhere.
    pub message: String,
}

/// What a PostFilter plugin declares of its victims.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum VictimChoice {
    #[default]
    ByPriority,
    WhateverPriority,
}

impl Scheduled {
    /// For a pod that names its node, and so skips the scheduler.
    pub(crate) fn placed(pod: PodId, node: NodeId) -> Self {
        Self { outcome: Outcome::Placed(node), ..Self::untried(pod) }
    }

    pub(super) fn untried(pod: PodId) -> Self {
        Self {
            pod,
            outcome: Outcome::OtherScheduler,
            evaluated: 0,
            feasible: 0,
            explanation: None,
            attempts: 0,
            nominations: Vec::new(),
            not_modelled: Vec::new(),
            searched: 0,
            failed_search: None,
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Outcome {
    /// A later pod of the same call may have preempted it since.
    Placed(NodeId),
    Gated(Diagnosis),
    Unschedulable(Diagnosis),
    /// A plugin or an extender failed, or the pod is invalid.
    Error(String),
    /// No profile has its `schedulerName`, so it was not tried.
    OtherScheduler,
}

/// Why a pod was turned down.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Diagnosis {
    /// Such as `0/3 nodes are available: 3 Insufficient cpu.`
    pub message: String,
    /// The plugins and extenders that objected.
    pub(super) plugins: Vec<String>,
    /// The plugin that turned down the pod as a whole, and not node by node.
    pub(super) holder: Option<String>,
}

impl Diagnosis {
    /// For a refusal that no search led to.
    pub(super) fn of_one(plugin: &str, message: String) -> Self {
        Self { message, plugins: vec![plugin.to_owned()], holder: Some(plugin.to_owned()) }
    }

    /// Whether some node was too full. By default such a node has passed taints, node affinity
    /// and ports.
    pub fn lacks_room(&self) -> bool {
        self.plugins.iter().any(|plugin| plugin == RESOURCES_FIT)
    }

    /// The first plugin or extender that objected.
    pub fn objector(&self) -> Option<&str> {
        self.plugins.first().map(String::as_str)
    }

    /// The plugin that keeps the pod back whatever the nodes are like, as a gang or a quota does.
    pub fn held_by(&self) -> Option<&str> {
        self.holder.as_deref()
    }
}
