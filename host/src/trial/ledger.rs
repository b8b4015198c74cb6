//! A run's history in the report's terms.

use indexmap::IndexMap;
use indexmap::map::Entry;

use super::history::{Departure, Stage};
use super::simulation::Simulation;
use super::{Eviction, Outcome, Placement, Preemption, Round, Scheduling};
use crate::cluster::{Cluster, NodeId};
use crate::sandbox::{Failure, PluginUsage, Runner};

fn node_name(cluster: &Cluster, node: NodeId) -> String {
    cluster.node_record(node).name.clone()
}

impl Simulation {
    pub(super) fn start(&self) -> Scheduling {
        Scheduling { placements: self.start.clone(), preempted: self.preempted(Stage::Start) }
    }

    pub(super) fn rounds(&self) -> Vec<Round> {
        let (cluster, history) = (self.world.cluster(), self.history());
        let rounds = (1..).zip(&self.cycles).map(|(round, cycle)| {
            let evictions = cycle.report.evictions.iter().cloned().map(|it| {
                let result = history.displacements.get(&it.id);
                Eviction {
                    original: cluster.pod_key(history.original_of(it.id)),
                    outcome: result.map_or(Outcome::Unknown, |result| result.outcome),
                    to: result.and_then(|result| result.to).map(|to| node_name(&cluster, to)),
                    message: result.and_then(|result| result.obstacle.clone()),
                    pod: it.pod,
                    node: it.node,
                    plugin: it.plugin,
                    profile: it.profile,
                    reason: it.reason,
                    aim: it.aim,
                }
            });
            Round {
                evictions: evictions.collect(),
                refused: cycle.report.refused.clone(),
                preempted: self.preempted(Stage::Round(round)),
                notes: cycle.report.notes.clone(),
            }
        });
        rounds.collect()
    }

    pub(super) fn replayed(&self) -> Option<Scheduling> {
        let (cluster, history) = (self.world.cluster(), self.history());
        let displaced = history.displaced_in(Stage::Replay);
        let placements =
            displaced.filter(|(_, it)| it.departure == Departure::Replayed).map(|(pod, it)| {
                Placement {
                    pod: cluster.pod_key(pod),
                    node: it.to.map(|to| node_name(&cluster, to)),
                    message: it.obstacle.clone(),
                }
            });
        let preempted = self.preempted(Stage::Replay);
        self.is_replayed.then(|| Scheduling { placements: placements.collect(), preempted })
    }

    fn preempted(&self, stage: Stage) -> Vec<Preemption> {
        let (cluster, history) = (self.world.cluster(), self.history());
        let preempted = history.displaced_in(stage).filter_map(|(pod, it)| {
            let Departure::PreemptedBy(preemptor) = it.departure else { return None };
            Some(Preemption {
                pod: cluster.pod_key(pod),
                original: cluster.pod_key(it.original),
                node: node_name(&cluster, it.node),
                by: cluster.pod_key(preemptor),
                outcome: it.outcome,
                to: it.to.map(|to| node_name(&cluster, to)),
                message: it.obstacle.clone(),
            })
        });
        preempted.collect()
    }

    /// Of one plugin, point and kind, only those of the first cycle that has any: later ones are
    /// the same again, about pods with other names.
    pub(super) fn failures(&self) -> Vec<Failure> {
        let mut all: Vec<Failure> = Vec::new();
        let of_cycles = self.reports().map(|report| report.failures.clone());
        for mut failures in of_cycles.chain([self.framework().failures()]) {
            let key = |it: &Failure| (it.plugin.clone(), it.point, it.kind);
            failures.retain(|failure| !all.iter().any(|known| key(known) == key(failure)));
            all.extend(failures);
        }
        all
    }

    /// The descheduler's plugins summed over the rounds, and then the scheduler's.
    pub(super) fn usage(&self) -> Vec<PluginUsage> {
        let mut sums = IndexMap::new();
        for usage in self.reports().flat_map(|report| &report.plugins) {
            match sums.entry((&usage.profile, &usage.plugin)) {
                Entry::Vacant(first) => _ = first.insert(usage.clone()),
                Entry::Occupied(mut sum) => add_usage(sum.get_mut(), usage),
            }
        }
        sums.into_values().chain(self.framework().runners().map(Runner::usage)).collect()
    }
}

/// The log of all rounds together keeps to the budget of one.
fn add_usage(sum: &mut PluginUsage, more: &PluginUsage) {
    sum.calls += more.calls;
    sum.handle_calls += more.handle_calls;
    sum.memory_bytes = sum.memory_bytes.max(more.memory_bytes);
    sum.timings.total_seconds += more.timings.total_seconds;
    sum.timings.longest_call_seconds =
        sum.timings.longest_call_seconds.max(more.timings.longest_call_seconds);
    sum.missing_kinds.extend(more.missing_kinds.iter().cloned());
    sum.missing_kinds.sort_unstable();
    sum.missing_kinds.dedup();

    let mut bytes: usize = sum.logs.iter().map(|line| line.message.len() + 1).sum();
    for line in &more.logs {
        let cost = line.message.len() + 1;
        bytes += cost;
        if sum.dropped_log_bytes == 0 && bytes <= sum.limits.log_bytes {
            sum.logs.push(line.clone());
        } else {
            sum.dropped_log_bytes += cost as u64;
        }
    }
    sum.dropped_log_bytes += more.dropped_log_bytes;
}
