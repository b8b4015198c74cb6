//! How scheduling ended for a pod, in the cluster's ids.

use crate::cluster::{NodeId, PodId};
use crate::scheduler::Explanation;
use crate::scheduler::config::{RESOURCES_FIT, may_relent_after_arrival};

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
    pub not_modelled: Vec<String>,
    /// How many nodes the Filter plugins judged, by which the next search starts further on.
    pub(super) searched: usize,
}

#[derive(Clone, Debug)]
pub(crate) struct Nomination {
    pub node: NodeId,
    /// The pods that were removed from that node.
    pub victims: Vec<PodId>,
    /// Why the pod had fitted nowhere.
    pub message: String,
}

impl Scheduled {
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
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Outcome {
    /// A later pod of the same call may have preempted it since.
    Placed(NodeId),
    Gated(Diagnosis),
    Unschedulable(Diagnosis),
    /// A plugin or an extender failed.
    Error(String),
    /// No profile has its `schedulerName`, so it was not tried.
    OtherScheduler,
}

/// Why a pod was turned down.
#[derive(Clone, Debug, Default)]
pub(crate) struct Diagnosis {
    /// Such as `0/3 nodes are available: 3 Insufficient cpu.`
    pub message: String,
    /// The plugins and extenders that objected.
    pub(super) plugins: Vec<String>,
}

impl Diagnosis {
    /// For a refusal that no search led to.
    pub(super) fn of_one(plugin: &str, message: String) -> Self {
        Self { message, plugins: vec![plugin.to_owned()] }
    }

    /// Whether some node was too full. By default such a node has passed taints, node affinity
    /// and ports.
    pub fn lacks_room(&self) -> bool {
        self.plugins.iter().any(|plugin| plugin == RESOURCES_FIT)
    }

    pub(super) fn may_change_after_arrival(&self) -> bool {
        self.plugins.iter().any(|plugin| may_relent_after_arrival(plugin))
    }
}
