//! The record of a run: what was displaced, what was placed, and what still waits.

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::Outcome;
use super::controllers::Controller;
use crate::cluster::{NodeId, PodId};

/// The parts of a run, in their order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Stage {
    /// The pods that were pending in the dump are scheduled.
    #[default]
    Start,
    /// They count from 1.
    Round(usize),
    /// Running pods are scheduled anew.
    Replay,
}

/// Why a pod left its node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Departure {
    Evicted,
    PreemptedBy(PodId),
    Replayed,
}

/// One pod's leaving its node, and what came of that within its stage.
#[derive(Clone, Debug)]
pub(super) struct Displacement {
    pub stage: Stage,
    pub departure: Departure,
    /// The pod of the dump that it is, or stands in for.
    pub original: PodId,
    pub node: NodeId,
    pub controller: Controller,
    pub was_running: bool,
    pub was_up: bool,
    pub outcome: Outcome,
    pub to: Option<NodeId>,
    /// Why the replacement got no node.
    pub obstacle: Option<String>,
    /// The later stage in which it got one after all.
    pub placed_later: Option<Stage>,
}

/// A pod without a node.
#[derive(Clone, Debug, Default)]
pub(super) struct Waiting {
    /// The displaced pod that it replaces. None for a pod of the dump.
    pub replaces: Option<PodId>,
    /// The scheduler's last word on it.
    pub obstacle: String,
    /// Some node turned it away for its requests.
    pub lacks_room: bool,
}

#[derive(Default)]
pub(super) struct History {
    /// By the pod that left, in order.
    pub displacements: IndexMap<PodId, Displacement, FxBuildHasher>,
    pub waiting: IndexMap<PodId, Waiting, FxBuildHasher>,
    /// The originals of the pods that became ready, each at the end of its stage, in order.
    pub recoveries: Vec<(Stage, PodId)>,
    /// What had to be assumed, by the pod's original.
    pub assumptions: Vec<(PodId, String)>,
    /// How often the scheduler gave a pod a node.
    pub placements: usize,
    originals: FxHashMap<PodId, PodId>,
    latest: FxHashMap<PodId, PodId>,
}

impl History {
    /// The pod of the dump that this one is, or stands in for.
    pub(super) fn original_of(&self, pod: PodId) -> PodId {
        self.originals.get(&pod).copied().unwrap_or(pod)
    }

    /// A pod's last replacement, or the pod itself if it has none.
    pub(super) fn latest_of(&self, original: PodId) -> PodId {
        self.latest.get(&original).copied().unwrap_or(original)
    }

    pub(super) fn add_replacement(&mut self, replacement: PodId, replaces: PodId) {
        let original = self.original_of(replaces);
        self.originals.insert(replacement, original);
        self.latest.insert(original, replacement);
    }

    pub(super) fn displaced_in(
        &self,
        stage: Stage,
    ) -> impl Iterator<Item = (PodId, &Displacement)> {
        let all = &self.displacements;
        let first = all.partition_point(|_, it| it.stage < stage);
        all[first..].iter().map(|(pod, it)| (*pod, it)).take_while(move |(_, it)| it.stage == stage)
    }
}
