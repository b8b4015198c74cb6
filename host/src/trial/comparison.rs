//! How a run differs from the same one without the subject.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::history::History;
use super::judge::Side;
use super::{Comparison, Difference, Fate, State, Totals};
use crate::cluster::{NodeId, PodId};
use crate::descheduler;
use crate::simulation::log::Removal;

/// How the pods end one run.
pub(super) struct Ending<'a> {
    history: &'a History<'a>,
    evictions: FxHashMap<PodId, usize>,
    /// Those that a probe could have evicted.
    let_go: FxHashSet<PodId>,
}

impl<'a> Ending<'a> {
    pub(super) fn new(history: &'a History<'a>, probe: Option<&descheduler::Report>) -> Self {
        let evicted = history.evictions().map(|(_, eviction)| history.original(eviction.id));
        let let_go = probe.iter().flat_map(|probe| &probe.evictions).map(|it| it.id).collect();
        Self { history, evictions: evicted.counts().into_iter().collect(), let_go }
    }

    /// The first pod of each line that began in the run, by name.
    fn newcomers(&self) -> FxHashMap<String, PodId> {
        let History { cluster, placings, .. } = self.history;
        let originals = placings.keys().map(|pod| self.history.original(*pod)).sorted();
        originals
            .filter(|pod| !self.history.is_of_dump(*pod))
            .map(|pod| (cluster.pod_key(pod), pod))
            .collect()
    }

    fn of(&self, original: PodId) -> (State, Option<NodeId>, usize) {
        if self.let_go.contains(&original) {
            return (State::Unknown, None, 1);
        }
        let (History { api, placings, .. }, pod) = (self.history, self.history.latest(original));
        let tracked = api.pod(pod);
        let (state, node) = match tracked.node {
            _ if api.controllers[tracked.controller].vacancies.contains(&pod) => {
                (State::Pending, None)
            }
            _ if tracked.removal.is_some() || api.is_gone(pod) => (State::Gone, None),
            Some(node) => (State::Placed, Some(node)),
            None if placings.get(&pod).is_some_and(|it| it.last_obstacle.is_some()) => {
                (State::Pending, None)
            }
            None => (State::Unknown, None),
        };
        (state, node, self.evictions.get(&original).copied().unwrap_or_default())
    }

    pub(super) fn fate(&self, original: PodId) -> Fate {
        let (state, node, evictions) = self.of(original);
        Fate { state, node: node.map(|it| self.history.node_name(it).into()), evictions }
    }

    fn totals(&self) -> Totals {
        let displaced = self.history.displacements.values();
        Totals {
            evictions: self.evictions.values().sum::<usize>() + self.let_go.len(),
            preempted: displaced
                .filter(|it| matches!(it.deletion.removal, Removal::PreemptedBy(..)))
                .count(),
            placed: self.history.placements,
            pending: self.history.waiting().count(),
        }
    }
}

pub(super) fn compare(with: Side, without: Side) -> Comparison {
    let dump = with.history.dump;
    let with = Ending::new(with.history, with.run.probe.as_ref());
    let without = Ending::new(without.history, without.run.probe.as_ref());
    let differences = dump.pod_ids().filter(|pod| with.of(*pod) != without.of(*pod)).map(|pod| {
        Difference { pod: dump.pod_key(pod), with: with.fate(pod), without: without.fate(pod) }
    });
    let others = without.newcomers();
    let newcomers = with.newcomers().into_iter().filter_map(|(pod, own)| {
        let (with, without) = (with.fate(own), without.fate(*others.get(&pod)?));
        (with != without).then_some(Difference { pod, with, without })
    });
    let differences = differences.chain(newcomers);
    Comparison {
        with: with.totals(),
        without: without.totals(),
        differences: differences.sorted_by(|a, b| a.pod.cmp(&b.pod)).collect(),
    }
}
