//! How a run differs from the same one without the subject.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::history::{Departure, History};
use super::simulation::Simulation;
use super::{Comparison, Difference, Fate, State, Totals};
use crate::cluster::{Cluster, NodeId, PodId};

/// How the pods of the dump end one run.
struct Ending<'a> {
    cluster: &'a Cluster,
    history: &'a History,
    evictions: FxHashMap<PodId, usize>,
    /// Those that a probe could have evicted.
    let_go: FxHashSet<PodId>,
}

impl<'a> Ending<'a> {
    fn new(run: &Simulation, cluster: &'a Cluster, history: &'a History) -> Self {
        let evicted = run.evictions().map(|(_, eviction)| history.original_of(eviction.id));
        let let_go = run.probe.iter().flat_map(|probe| &probe.evictions).map(|it| it.id).collect();
        Self { cluster, history, evictions: evicted.counts().into_iter().collect(), let_go }
    }

    fn of(&self, original: PodId) -> (State, Option<NodeId>, usize) {
        if self.let_go.contains(&original) {
            return (State::Unknown, None, 1);
        }
        let pod = self.history.latest_of(original);
        let (state, node) = match self.cluster.node_of(pod) {
            _ if self.cluster.is_removed(pod) => (State::Gone, None),
            Some(node) => (State::Placed, Some(node)),
            None if self.history.waiting.contains_key(&pod) => (State::Pending, None),
            None => (State::Unknown, None),
        };
        (state, node, self.evictions.get(&original).copied().unwrap_or_default())
    }

    fn fate(&self, original: PodId) -> Fate {
        let (state, node, evictions) = self.of(original);
        Fate { state, node: node.map(|it| self.cluster.node_record(it).name.clone()), evictions }
    }

    fn totals(&self) -> Totals {
        let displaced = self.history.displacements.values();
        Totals {
            evictions: self.evictions.values().sum::<usize>() + self.let_go.len(),
            preempted: displaced
                .filter(|it| matches!(it.departure, Departure::PreemptedBy(_)))
                .count(),
            placed: self.history.placements,
            pending: self.history.waiting.len(),
        }
    }
}

pub(super) fn compare(dump: &Cluster, run: &Simulation, baseline: &Simulation) -> Comparison {
    let (cluster, history) = (run.world.cluster(), run.history());
    let with = Ending::new(run, &cluster, &history);
    let (cluster, history) = (baseline.world.cluster(), baseline.history());
    let without = Ending::new(baseline, &cluster, &history);
    let differences = dump.pod_ids().filter(|pod| with.of(*pod) != without.of(*pod)).map(|pod| {
        Difference { pod: dump.pod_key(pod), with: with.fate(pod), without: without.fate(pod) }
    });
    Comparison {
        with: with.totals(),
        without: without.totals(),
        differences: differences.sorted_by(|a, b| a.pod.cmp(&b.pod)).collect(),
    }
}
