//! What a trial found. Pods are written `namespace/name`.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use itertools::Itertools;
use serde::Serialize;

use super::{Event, Finding, FindingKind, OtherFinding, Verdict};
use crate::descheduler::{Note, Refused};
use crate::sandbox::{Aim, Failure, PluginUsage, Timings};

/// What a trial found. It displays as the text report and serializes as the JSON one.
///
/// Pods are written `namespace/name`.
#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Report {
    /// The answer, which the gravest of [`Self::findings`] decides.
    pub verdict: Verdict,
    /// Whether the last round evicted nothing.
    pub converged: bool,
    /// What the subject is to answer for, the gravest first.
    pub findings: Vec<Finding>,
    /// What was wrong in the dump, or also goes wrong without the subject. These are all notes.
    pub already_wrong: Vec<Finding>,
    /// The warnings and faults that only other seeds have, which a baseline covers too.
    pub in_other_seeds: Vec<OtherFinding>,
    /// What was on trial.
    pub subject: Subject,
    /// What the verdict covers.
    pub scope: Scope,
    /// The version whose answers these are.
    #[serde(flatten)]
    pub kubernetes_version: crate::cluster::KubernetesVersion,
    /// How the seeds went. All else is the run of the one that is shown.
    pub seeds: Seeds,
    /// How each step of the scenario went.
    pub steps: Vec<StepReport>,
    /// Each workload, in the order of their names.
    pub workloads: Vec<WorkloadRow>,
    /// The scheduling of the pods that were pending in the dump.
    pub start: Scheduling,
    /// The descheduler's rounds. There are none without a policy or a plugin that evicts.
    pub rounds: Vec<Round>,
    /// The pods that steps and the autoscaler displaced, in order.
    pub displaced: Vec<Displaced>,
    /// The running pods scheduled anew, if a scheduler plugin had nothing else to place.
    pub replay: Option<Scheduling>,
    /// The cluster at the end, after any replay.
    pub end: End,
    /// All that happened, in order. A replay is not among it.
    pub events: Vec<Event>,
    /// How the run differs from the same one without the subject.
    pub comparison: Option<Comparison>,
    /// Each node, in the order of their names.
    pub nodes: Vec<NodeLoad>,
    /// Each zone, in the order of their names. Nodes without a zone come under the empty name.
    pub zones: Vec<ZoneLoad>,
    /// What each plugin was given and used, over all rounds.
    pub plugins: Vec<PluginUsage>,
    /// The plugins' failures, and what they tried and were denied.
    pub failures: Vec<Failure>,
    /// What the policy or configuration has that does nothing, such as an unknown key.
    pub warnings: Vec<String>,
    /// How long it took.
    pub timings: Timings,
    /// It would go on for ever, and the run without the subject would not.
    #[serde(skip)]
    pub(crate) never_settles: bool,
}

impl Report {
    /// The gravest finding of this kind, if there is one.
    pub fn finding(&self, kind: FindingKind) -> Option<&Finding> {
        self.findings.iter().find(|finding| finding.kind == kind)
    }

    /// The row of the workload `Kind namespace/name`.
    pub fn workload(&self, name: &str) -> Option<&WorkloadRow> {
        self.workloads.iter().find(|row| row.workload == name)
    }

    /// The workloads that lost ready pods, the worst hit first.
    pub(crate) fn hurt_workloads(&self) -> impl ExactSizeIterator<Item = &WorkloadRow> {
        let harm = |row: &&WorkloadRow| {
            Reverse((row.outage_seconds, row.lost(), Reverse(row.lowest_ready)))
        };
        self.workloads.iter().filter(|row| row.is_hurt()).sorted_by_key(harm)
    }

    /// The evictions of all rounds, in order.
    pub fn evictions(&self) -> impl Iterator<Item = &Eviction> {
        self.rounds.iter().flat_map(|round| &round.evictions)
    }
}

/// What was on trial.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Subject {
    /// The plugins' names, or words such as `the policy` or `the scenario`.
    pub name: String,
    /// The plugins. There are none when a policy or configuration as a whole is on trial.
    pub plugins: Vec<String>,
    /// The DeschedulerPolicy that was made for plugins that came without one, as YAML.
    pub made_policy: Option<String>,
}

/// What a verdict covers.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Scope {
    /// The pods of the dump that have not finished and are not being deleted.
    pub pod_count: usize,
    /// The nodes of the dump.
    pub node_count: usize,
    /// How long the run lasted on the virtual clock.
    pub seconds: u64,
    /// The clock at the start, in RFC 3339.
    pub now: String,
    /// The seed.
    pub seed: u64,
    /// The most rounds that could run.
    pub max_rounds: usize,
    /// The time from one to the next.
    pub interval_seconds: f64,
    /// Whether the guard was on.
    pub guard: bool,
    /// Whether the cluster was said to grow on demand.
    pub autoscaled: bool,
    /// Whether an autoscaler was simulated.
    pub autoscaler: bool,
    /// The only namespaces in which the descheduler could evict. Empty for all.
    pub namespaces: Vec<String>,
    /// The most that it could evict in any hour.
    pub max_evictions_per_hour: Option<u32>,
    /// Whether it paused while a replacement was pending.
    pub pause_while_pending: bool,
}

/// How the runs of several seeds went.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Seeds {
    /// How many were run.
    pub tried: usize,
    /// How many of them gave the verdict fail.
    pub failed: usize,
    /// How many gave warn.
    pub warned: usize,
    /// The first with the gravest verdict.
    pub shown: u64,
    /// The others were skipped, since the first run left nothing to chance.
    #[serde(skip)]
    pub(crate) is_certain: bool,
}

/// How one step of a scenario went.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct StepReport {
    /// The step in a few words, such as `drain a, b`.
    pub step: String,
    /// Whether it could end.
    pub status: StepStatus,
    /// When it began, on the virtual clock.
    pub start_seconds: u64,
    /// How long it took from there until the cluster had settled.
    pub seconds: u64,
    /// How many pods it evicted.
    pub evictions: usize,
    /// What blocked it.
    pub why: Option<String>,
    /// Each pod that kept a drain from ending.
    pub blockers: Vec<Blocker>,
}

/// A pod that keeps its node from being emptied.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Blocker {
    /// The pod.
    pub pod: String,
    /// Its workload, as `Kind namespace/name`.
    pub workload: String,
    /// Its node.
    pub node: String,
    /// The budgets that refuse its eviction, as `namespace/name`. With none, it does not end.
    pub budgets: Vec<String>,
    /// How many healthy pods the first of them has.
    pub current_healthy: Option<i64>,
    /// How many it needs.
    pub desired_healthy: Option<i64>,
    /// The same in a sentence.
    pub why: String,
}

/// One pod that a step or the autoscaler displaced, and what came of it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Displaced {
    /// When, on the virtual clock.
    pub seconds: u64,
    /// The pod, which may be the replacement of an earlier one.
    pub pod: String,
    /// The name that it or its original has in the dump.
    pub original: String,
    /// The node that it was on.
    pub node: Option<String>,
    /// Who removed it, such as a step or `a taint`.
    pub by: String,
    /// The pod that took its room, if it was preempted.
    pub preempted_by: Option<String>,
    /// What became of the replacement.
    pub outcome: Outcome,
    /// The node that the replacement got.
    pub to: Option<String>,
    /// Why it got none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}

/// A cluster at the end of a run.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct End {
    /// The pods that the scheduler has found no node for.
    pub pending: usize,
    /// The nodes that run more than DaemonSets and static pods.
    pub nodes_in_use: usize,
    /// What the pods request for which the run has left no node that suits, by resource.
    pub missing_room: BTreeMap<String, String>,
}

/// Whether a step could end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum StepStatus {
    /// It did all that it was to do.
    Done,
    /// A drain or a restart made no more progress.
    Blocked,
}

/// How one workload fared. Terminating pods never count.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct WorkloadRow {
    /// As `Kind namespace/name`. A pod without an owner is a workload by itself.
    pub workload: String,
    /// The pods that it is to have at the end.
    pub wanted: usize,
    /// Those that are ready at the end.
    pub ready: usize,
    /// Those that have no node at the end.
    pub pending: usize,
    /// Those that are ready in the dump.
    pub ready_at_start: usize,
    /// Each change of that number, as its time in seconds and the new number.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ready_over_time: Vec<(u64, usize)>,
    /// The fewest that were ready at any moment.
    pub lowest_ready: usize,
    /// Those that the scheduler preempted.
    pub preempted: usize,
    /// How long it had no ready pod, up to the end of the run. A first start does not count.
    pub down_seconds: u64,
    /// Whether the run did anything to it.
    #[serde(skip)]
    pub(crate) is_touched: bool,
    /// It has a pod for each node, and so loses one with each node.
    #[serde(skip)]
    pub(crate) is_per_node: bool,
    /// How much of its time without a ready pod is the run's doing.
    #[serde(skip)]
    pub(crate) outage_seconds: u64,
}

impl WorkloadRow {
    /// How many of the ready pods that it lost have not come back.
    pub(crate) fn lost(&self) -> usize {
        self.ready_at_start.min(self.wanted).saturating_sub(self.ready)
    }

    /// Whether the run took ready pods from it.
    pub(crate) fn is_hurt(&self) -> bool {
        !self.is_per_node
            && (self.lowest_ready < self.ready_at_start.min(self.wanted) || self.preempted > 0)
    }
}

/// One cycle of the descheduler, and the scheduling of the replacements.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Round {
    /// When its cycle ran, on the virtual clock. Rounds in which nothing could happen are skipped.
    pub seconds: u64,
    /// In the order in which they happened.
    pub evictions: Vec<Eviction>,
    /// Evictions that a plugin asked for and did not get.
    pub refused: Vec<Refused>,
    /// The pods that the scheduler removed to make room.
    pub preempted: Vec<Preemption>,
    /// What the host and the plugins had to say about the cycle.
    pub notes: Vec<Note>,
}

/// One eviction, and what came of it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Eviction {
    /// The pod, which may be the replacement of an earlier one.
    pub pod: String,
    /// The name that it or its original has in the dump.
    pub original: String,
    /// The node that it was on.
    pub node: String,
    /// The plugin that asked for it.
    pub plugin: String,
    /// That plugin's profile.
    pub profile: String,
    /// The plugin's reason.
    pub reason: String,
    /// What it is meant to achieve.
    pub aim: Aim,
    /// What had become of the replacement by the end of the round.
    pub outcome: Outcome,
    /// The node that the replacement got in that round.
    pub to: Option<String>,
    /// Why the replacement got none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}

/// One pod that the scheduler removed to make room, and what came of it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Preemption {
    /// The victim.
    pub pod: String,
    /// The name that it or its original has in the dump.
    pub original: String,
    /// The node that it was on.
    pub node: String,
    /// The pod that took its room.
    pub by: String,
    /// What had become of the victim's replacement by the end of the round.
    pub outcome: Outcome,
    /// The node that the replacement got in that round.
    pub to: Option<String>,
    /// Why the replacement got none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}

/// What became of a displaced pod.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Outcome {
    /// Its replacement runs on another node.
    Moved,
    /// Its replacement runs on the node that it left.
    SameNode,
    /// Its replacement has no node.
    Pending,
    /// Nothing replaces it.
    Gone,
    /// Its replacement is for a scheduler that is not simulated.
    Unknown,
}

/// The scheduler's work on pods of the dump.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Scheduling {
    /// One for each pod.
    pub placements: Vec<Placement>,
    /// The pods that the scheduler removed to make room.
    pub preempted: Vec<Preemption>,
}

/// Where the scheduler put a pod of the dump.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Placement {
    /// The pod.
    pub pod: String,
    /// The node that it got.
    pub node: Option<String>,
    /// Why it got none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}

/// How a run differs from the same one without the subject.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Comparison {
    /// The run with the subject.
    pub with: Totals,
    /// The run without it.
    pub without: Totals,
    /// The pods that fare differently, in the order of their names.
    pub differences: Vec<Difference>,
}

/// One run in a few numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Totals {
    /// Evictions, over all rounds.
    pub evictions: usize,
    /// Pods that the scheduler removed to make room.
    pub preempted: usize,
    /// Times that the scheduler gave a pod a node.
    pub placed: usize,
    /// Pods without a node at the end.
    pub pending: usize,
}

/// One pod that fares differently with the subject and without.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Difference {
    /// Its name in the dump.
    pub pod: String,
    /// How it ends with the subject.
    pub with: Fate,
    /// How it ends without.
    pub without: Fate,
}

/// How a pod of the dump, or its last replacement, ends a run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Fate {
    /// Whether it has a node.
    pub state: State,
    /// That node.
    pub node: Option<String>,
    /// How often it and its replacements were evicted.
    pub evictions: usize,
}

/// Whether a pod has a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum State {
    /// It has one.
    Placed,
    /// It waits for one.
    Pending,
    /// It has left, and nothing replaces it.
    Gone,
    /// Its scheduling was not simulated.
    Unknown,
}

/// One node before and after a trial.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct NodeLoad {
    /// Its name.
    pub name: String,
    /// Its label `topology.kubernetes.io/zone`, or the empty string.
    pub zone: String,
    /// As in the dump.
    pub before: Load,
    /// At the end.
    pub after: Load,
    #[serde(skip)]
    pub(crate) is_gone: bool,
}

/// One zone before and after a trial.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ZoneLoad {
    /// Its name.
    pub name: String,
    /// How many nodes it has.
    pub node_count: usize,
    /// As in the dump.
    pub before: Load,
    /// At the end.
    pub after: Load,
}

/// How full a node or zone is. Percentages are of what is allocatable, to one decimal place.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Load {
    /// Pods that have not finished.
    pub pod_count: usize,
    /// The cpu that they request.
    pub cpu_percent: f64,
    /// The memory that they request.
    pub memory_percent: f64,
    /// Measured use of cpu, if the dump has it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub used_cpu_percent: Option<f64>,
    /// Measured use of memory, if the dump has it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub used_memory_percent: Option<f64>,
}
