//! A run's history in the report's terms.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use indexmap::map::Entry;
use itertools::Itertools;

use super::history::{Displacement, History, Replacement};
use super::run::Run;
use super::{
    Blocker, Displaced, End, Eviction, Outcome, Placement, Preemption, Round, Scheduling,
    StepReport, StepStatus,
};
use crate::cluster::Resource;
use crate::sandbox::{Failure, PluginUsage, Runner};
use crate::scheduler::pending_pods;
use crate::simulation::log::{Cause, Deletion, Obstacle, Removal};
use crate::simulation::{Blockage, Step};

impl History<'_> {
    pub(super) fn start(&self) -> Scheduling {
        let placements = pending_pods(self.dump).into_iter().map(|pod| {
            let placing = self.placings.get(&pod);
            let bound = placing
                .and_then(|it| it.bound)
                .filter(|(entry, _)| self.api.log[*entry].cause == Cause::Dump);
            let obstacle = placing.and_then(|it| it.first_obstacle).filter(|_| bound.is_none());
            Placement {
                pod: self.dump.pod_key(pod),
                node: bound.map(|(_, node)| self.node_name(node).into()),
                message: obstacle.map(|it| it.message().into()),
            }
        });
        Scheduling { placements: placements.collect(), preempted: self.preempted(Cause::Dump) }
    }

    pub(super) fn steps(&self, steps: &[Step]) -> Vec<StepReport> {
        let evicted =
            self.displacements.values().filter(|it| it.deletion.removal == Removal::Evicted);
        let evictions = evicted.counts_by(|it| it.cause);
        let reports =
            steps.iter().zip(&self.run.steps).enumerate().map(|(index, (step, end))| StepReport {
                evictions: evictions.get(&Cause::Step(index)).copied().unwrap_or_default(),
                step: step.title.clone(),
                status: if end.obstacle.is_some() { StepStatus::Blocked } else { StepStatus::Done },
                start_seconds: self.seconds(end.began),
                seconds: end.ended.since(end.began).as_secs(),
                why: end.obstacle.as_ref().map(|it| it.why.clone()),
                blockers: end.obstacle.iter().flat_map(|it| self.blockers(it)).collect(),
            });
        reports.collect()
    }

    fn blockers(&self, blockage: &Blockage) -> impl Iterator<Item = Blocker> {
        blockage.blockers.iter().map(|it| {
            let (namespace, objection) =
                (&*self.cluster.pod_record(it.pod).namespace, it.objection.as_ref());
            let budgets = objection.iter().flat_map(|it| &it.budgets);
            Blocker {
                pod: self.cluster.pod_key(it.pod),
                workload: self.api.controllers[self.api.workload_of(it.pod)].title(),
                node: self.node_name(it.node).into(),
                budgets: budgets.map(|name| format!("{namespace}/{name}")).collect(),
                current_healthy: objection.map(|it| it.counts.0),
                desired_healthy: objection.map(|it| it.counts.1),
                why: it.why.clone(),
            }
        })
    }

    pub(super) fn displaced(&self) -> Vec<Displaced> {
        let is_listed = |it: &&Displacement| {
            matches!(it.cause, Cause::Step(_) | Cause::ScaleDown(_))
                && it.deletion.was_active
                && it.deletion.removal != Removal::Surplus
        };
        let listed = self.displacements.values().filter(is_listed).map(|it| {
            let (Deletion { pod, removal, node, .. }, replacement_state) =
                (it.deletion, self.replacement_state(it));
            Displaced {
                seconds: self.seconds(it.at),
                pod: self.cluster.pod_key(pod),
                original: self.cluster.pod_key(self.original(pod)),
                node: node.map(|node| self.node_name(node).into()),
                by: self.remover(removal, it.cause),
                preempted_by: match removal {
                    Removal::PreemptedBy(preemptor, _) => Some(self.cluster.pod_key(preemptor)),
                    _ => None,
                },
                outcome: replacement_state.outcome,
                to: replacement_state.to.map(|to| self.node_name(to).into()),
                message: replacement_state.obstacle,
            }
        });
        listed.collect()
    }

    pub(super) fn end(&self) -> End {
        let (mut pending, mut missing) = (0, BTreeMap::<&Resource, i64>::new());
        for (pod, why) in self.waiting() {
            pending += 1;
            let found_no_node =
                matches!(why, Obstacle::Unschedulable(it) if it.held_by().is_none());
            if found_no_node && self.api.pod(pod).cause != Cause::Dump {
                let demands =
                    self.cluster.pod_record(pod).demands.iter().map(|(name, it)| (name, it.held));
                for (resource, amount) in
                    demands.chain([(&Resource::Pods, 1)]).filter(|it| it.1 > 0)
                {
                    let sum = missing.entry(resource).or_default();
                    *sum = sum.saturating_add(amount);
                }
            }
        }
        let missing =
            missing.into_iter().map(|(it, sum)| (it.to_string(), it.quantity(sum).to_string()));
        End { pending, nodes_in_use: self.api.nodes_in_use(), missing_room: missing.collect() }
    }

    pub(super) fn rounds(&self) -> Vec<Round> {
        let rounds = self.run.cycles.iter().map(|cycle| {
            let evictions = cycle.report.evictions.iter().cloned().map(|it| {
                let unknown = Replacement { outcome: Outcome::Unknown, to: None, obstacle: None };
                let replacement_state =
                    self.displacements.get(&it.id).map_or(unknown, |it| self.replacement_state(it));
                Eviction {
                    original: self.cluster.pod_key(self.original(it.id)),
                    outcome: replacement_state.outcome,
                    to: replacement_state.to.map(|to| self.node_name(to).into()),
                    message: replacement_state.obstacle,
                    pod: it.pod,
                    node: it.node,
                    plugin: it.plugin,
                    profile: it.profile,
                    reason: it.reason,
                    aim: it.aim,
                }
            });
            Round {
                seconds: self.seconds(cycle.at),
                evictions: evictions.collect(),
                refused: cycle.report.refused.clone(),
                preempted: Vec::new(),
                notes: cycle.report.notes.clone(),
            }
        });
        let mut rounds: Vec<_> = rounds.collect();
        for it in self.displacements.values() {
            if let Cause::Eviction { cycle, .. } = it.cause {
                rounds[cycle as usize].preempted.extend(self.preemption(it));
            }
        }
        rounds
    }

    pub(super) fn replayed(&self) -> Option<Scheduling> {
        self.run.replayed_from?;
        let replayed =
            self.displacements.values().filter(|it| it.deletion.removal == Removal::Replayed);
        let placements = replayed.map(|it| {
            let Replacement { to, obstacle, .. } = self.replacement_state(it);
            let (pod, node) =
                (self.cluster.pod_key(it.deletion.pod), to.map(|to| self.node_name(to).into()));
            Placement { pod, node, message: obstacle }
        });
        Some(Scheduling {
            placements: placements.collect(),
            preempted: self.preempted(Cause::Replay),
        })
    }

    fn preempted(&self, cause: Cause) -> Vec<Preemption> {
        let displaced = self.displacements.values().filter(|it| it.cause == cause);
        displaced.filter_map(|it| self.preemption(it)).collect()
    }

    fn preemption(&self, it: &Displacement) -> Option<Preemption> {
        let Removal::PreemptedBy(preemptor, _) = it.deletion.removal else { return None };
        let (pod, replacement_state) = (it.deletion.pod, self.replacement_state(it));
        Some(Preemption {
            pod: self.cluster.pod_key(pod),
            original: self.cluster.pod_key(self.original(pod)),
            node: self.node_name(it.deletion.node?).into(),
            by: self.cluster.pod_key(preemptor),
            outcome: replacement_state.outcome,
            to: replacement_state.to.map(|to| self.node_name(to).into()),
            message: replacement_state.obstacle,
        })
    }
}

/// Of one plugin, point and kind, only those of the first cycle that has any: later ones are
/// the same again, about pods with other names.
pub(super) fn failures(run: &Run) -> Vec<Failure> {
    let mut all: Vec<Failure> = Vec::new();
    let of_cycles = run.reports().map(|report| report.failures.clone());
    for mut failures in of_cycles
        .chain([run.simulation.framework().failures(), run.simulation.scaling_failures.clone()])
    {
        let key = |it: &Failure| (it.plugin.clone(), it.point, it.kind);
        failures.retain(|failure| !all.iter().any(|known| key(known) == key(failure)));
        all.extend(failures);
    }
    all
}

/// The descheduler's plugins summed over the rounds, and then the scheduler's.
pub(super) fn usage(run: &Run) -> Vec<PluginUsage> {
    let mut sums = IndexMap::new();
    for usage in run.reports().flat_map(|report| &report.plugins) {
        match sums.entry((&usage.profile, &usage.plugin)) {
            Entry::Vacant(first) => _ = first.insert(usage.clone()),
            Entry::Occupied(mut sum) => add_usage(sum.get_mut(), usage),
        }
    }
    sums.into_values().chain(run.simulation.framework().runners().map(Runner::usage)).collect()
}

/// The log of all rounds together keeps to the budget of one.
fn add_usage(sum: &mut PluginUsage, more: &PluginUsage) {
    sum.calls += more.calls;
    sum.handle_calls += more.handle_calls;
    sum.memory_bytes = sum.memory_bytes.max(more.memory_bytes);
    sum.timings.total_seconds += more.timings.total_seconds;
    sum.timings.longest_call_seconds =
        sum.timings.longest_call_seconds.max(more.timings.longest_call_seconds);
    sum.advice = sum.advice.take().or_else(|| more.advice.clone());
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
