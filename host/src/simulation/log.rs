//! What happened to each pod, node and controller, when, and what began it.
//!
//! Actors follow the log as controllers follow a watch, and the judge reads it afterwards.

use std::rc::Rc;

use super::controllers::ControllerId;
use crate::cluster::{NodeId, PodId, Time};
use crate::scheduler::{Diagnosis, VictimChoice};

/// What began a chain of changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Cause {
    /// It was under way when the dump was taken.
    Dump,
    /// A scenario's step, counted from 0.
    Step(usize),
    /// An eviction by the descheduler, as places among the cycles and in that cycle's report.
    Eviction {
        cycle: u32,
        eviction: u32,
    },
    /// The autoscaler's giving back of this node.
    ScaleDown(NodeId),
    Replay,
}

impl Cause {
    /// What follows from both the dump and something else is the doing of the latter.
    pub(crate) fn or(self, other: Self) -> Self {
        if self == Self::Dump { other } else { self }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub at: Time,
    pub cause: Cause,
    pub change: Change,
}

/// A pod goes by the id that it had first, also while it terminates.
#[derive(Clone, Debug)]
pub(crate) enum Change {
    Created(PodId),
    /// By the scheduler, or by being made with a node's name.
    Bound {
        pod: PodId,
        node: NodeId,
        by_scheduler: bool,
    },
    /// The scheduler's word on a pod that got no node, whenever that is new.
    Unschedulable {
        pod: PodId,
        why: Rc<Obstacle>,
    },
    /// No profile has its scheduler's name. It is taken to run somewhere.
    LeftToOtherScheduler(PodId),
    Ready(PodId),
    /// It was up, and its node has failed or gone.
    Unready(PodId),
    Deleted(Deletion),
    Gone(PodId),
    EvictionRefused {
        pod: PodId,
        why: Rc<str>,
    },
    /// Admission did not let the controller make a pod.
    CreationRefused {
        controller: ControllerId,
        why: Rc<str>,
    },
    /// Its spec has changed.
    Updated(ControllerId),
    /// How many pods a workload is to have from now on.
    Wanted {
        workload: ControllerId,
        pods: usize,
    },
    /// The loss of this pod was one too many.
    JobFailed {
        job: ControllerId,
        pod: PodId,
        why: Rc<str>,
    },
    Node(NodeId, NodeChange),
    /// The autoscaler has decided to add or to remove so many nodes.
    Scaled {
        pool: Rc<str>,
        direction: Direction,
        nodes: usize,
    },
    /// Objects that are no pods, nodes or controllers were applied or deleted.
    Objects,
    Assumed {
        pod: PodId,
        assumption: Assumption,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Direction {
    Up,
    Down,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Deletion {
    pub pod: PodId,
    pub removal: Removal,
    pub node: Option<NodeId>,
    /// It had not finished.
    pub was_active: bool,
    pub was_running: bool,
    pub was_up: bool,
}

/// Who deleted a pod.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Removal {
    Evicted,
    PreemptedBy(PodId, VictimChoice),
    /// It does not tolerate a NoExecute taint any longer.
    Tainted,
    /// Its node was deleted.
    Collected,
    /// A scenario's step.
    Deleted,
    /// Its controller, to make it again from another template.
    Outdated,
    /// Its controller, which wants no other in its place.
    Surplus,
    Replayed,
}

impl Removal {
    /// Whether the pod gets the condition `DisruptionTarget`.
    pub(crate) fn is_disruption(self) -> bool {
        matches!(self, Self::Evicted | Self::PreemptedBy(..) | Self::Tainted | Self::Collected)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum NodeChange {
    Added,
    Removed,
    Cordoned,
    Uncordoned,
    Tainted,
    Failed,
    Recovered,
    Applied,
}

/// Why a pod has no node.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Obstacle {
    Gated(Diagnosis),
    Unschedulable(Diagnosis),
    Error(String),
}

impl Obstacle {
    pub(crate) fn diagnosis(&self) -> Option<&Diagnosis> {
        match self {
            Self::Gated(diagnosis) | Self::Unschedulable(diagnosis) => Some(diagnosis),
            Self::Error(_) => None,
        }
    }

    pub(crate) fn message(&self) -> &str {
        match self {
            Self::Gated(diagnosis) | Self::Unschedulable(diagnosis) => &diagnosis.message,
            Self::Error(message) => message,
        }
    }
}

/// Where the simulation had to go on without knowing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Assumption {
    /// The dump lacks the template, so another pod stood in for it.
    StandIn,
    /// The pod's owner is of a kind that is not simulated, and is taken to replace it.
    UnknownOwner,
    /// The pod names a class of this kind, which the dump does not cover.
    MissingClass(&'static str),
    /// The dump lacks the StatefulSet, which may wait for an unready pod of a lower ordinal.
    UnknownOrder,
    /// It skipped the scheduler and overfills its node, whose kubelet would reject it.
    Overfills,
    /// A taint would drive it and each of its replacements away in turn.
    StaysDespiteTaint,
    /// A pod on another node has its ReadWriteOnce claim.
    DiskIsElsewhere,
    /// A NoExecute taint was put on some devices, perhaps its own.
    StaysOnTaintedDevice,
    /// A plugin or the scheduler says what it left out.
    Scheduling(crate::scheduler::Gap),
}
