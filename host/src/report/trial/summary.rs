//! The words and figures that a trial's text and HTML reports share.

use std::time::Duration;

use itertools::Itertools;

use crate::cluster::KubernetesVersion;
use crate::sandbox::PluginUsage;
use crate::text::{count, thousands};
use crate::trial::{
    Comparison, Fate, Finding, Outcome, Report, Round, Scheduling, Scope, Seeds, Severity, State,
    Verdict,
};

pub(in crate::report) const OUTCOMES: [Outcome; 5] =
    [Outcome::Moved, Outcome::SameNode, Outcome::Pending, Outcome::Gone, Outcome::Unknown];

impl Outcome {
    pub(in crate::report) fn words(self) -> &'static str {
        match self {
            Self::Moved => "moved",
            Self::SameNode => "same node",
            Self::Pending => "pending",
            Self::Gone => "gone",
            Self::Unknown => "unknown",
        }
    }
}

impl Round {
    /// How many evictions had each of [`OUTCOMES`].
    pub(in crate::report) fn outcomes(&self) -> [usize; 5] {
        OUTCOMES.map(|outcome| self.evictions.iter().filter(|it| it.outcome == outcome).count())
    }
}

impl Scheduling {
    fn placed(&self) -> String {
        let placed = self.placements.iter().filter(|it| it.node.is_some()).count();
        format!("{} of {}", thousands(placed), thousands(self.placements.len()))
    }
}

impl Comparison {
    /// Each total that either run has, with the subject and without.
    pub(in crate::report) fn beside_each_other(
        &self,
    ) -> impl Iterator<Item = (&'static str, usize, usize)> {
        let Self { with, without, .. } = self;
        let totals = [
            ("evictions", with.evictions, without.evictions),
            ("preempted", with.preempted, without.preempted),
            ("placed", with.placed, without.placed),
            ("pending at the end", with.pending, without.pending),
        ];
        totals.into_iter().filter(|(_, with, without)| with + without > 0)
    }
}

impl Fate {
    pub(in crate::report) fn words(&self, report: &Report) -> String {
        let state = match (&self.node, self.state) {
            (Some(_), _) if report.is_probe() => return "kept".into(),
            (None, State::Unknown) if report.is_probe() => return "may be evicted".into(),
            (Some(node), _) => format!("on {node}"),
            (None, State::Pending) => "pending".into(),
            (None, State::Gone) => "gone".into(),
            (None, _) => "on an unknown node".into(),
        };
        match self.evictions {
            0 => state,
            1 => format!("{state}, evicted once"),
            times => format!("{state}, evicted {times} times"),
        }
    }
}

impl Seeds {
    pub(in crate::report) fn story(self, verdict: Verdict) -> Option<String> {
        let Self { tried, failed, warned, shown, is_certain } = self;
        let (did, alike) = match verdict {
            _ if is_certain => {
                return Some("Nothing was left to chance, so one seed stands for all.".into());
            }
            _ if tried < 2 => return None,
            Verdict::Pass => ("passed", tried),
            Verdict::Warn => ("warned", warned),
            Verdict::Fail => ("failed", failed),
        };
        Some(format!("{alike} of {tried} seeds {did}; --seed {shown} repeats this one."))
    }
}

impl Scope {
    /// The limits of the verdict.
    pub(in crate::report) fn coverage(
        &self,
        verdict: Verdict,
        version: KubernetesVersion,
        has_rounds: bool,
    ) -> String {
        let interval = Duration::try_from_secs_f64(self.interval_seconds).unwrap_or(Duration::MAX);
        let rounds = has_rounds.then(|| {
            let rounds = count(self.max_rounds, "round");
            format!("up to {rounds} of {}", humantime::format_duration(interval))
        });
        let terms = [
            Some(self.now.clone()),
            rounds,
            Some(format!("seed {}", self.seed)),
            Some(format!("Kubernetes {version}")),
            self.guard.then(|| "with the guard".into()),
            self.autoscaled.then(|| "autoscaled".into()),
            self.autoscaler.then(|| "with the autoscaler".into()),
            (!self.namespaces.is_empty())
                .then(|| format!("only in {}", self.namespaces.join(" and "))),
            self.max_evictions_per_hour.map(|most| format!("at most {most} an hour")),
            self.pause_while_pending.then(|| "pausing while pending".into()),
        ];
        let verdict = if verdict == Verdict::Pass { "pass" } else { "verdict" };
        let terms = terms.into_iter().flatten().join(", ");
        format!("This {verdict} covers this dump, these args and this clock: {terms}.")
    }
}

impl Report {
    /// Whether filters were asked about every pod, for want of a plugin that evicts.
    fn is_probe(&self) -> bool {
        self.rounds.is_empty()
            && self.comparison.as_ref().is_some_and(|it| it.without.evictions > 0)
    }

    /// The verdict in a sentence.
    pub(in crate::report) fn headline(&self) -> String {
        let name = &self.subject.name;
        let has_fault = self.findings.iter().any(|it| it.counts() && it.severity == Severity::Fail);
        match self.verdict {
            Verdict::Pass => format!("No harm from {name} was found on this cluster."),
            Verdict::Warn if !self.findings.iter().any(Finding::counts) => {
                format!("No harm from {name} was found that the baseline lacks.")
            }
            Verdict::Warn => format!("Read the warnings before you run {name} on this cluster."),
            Verdict::Fail if has_fault => format!("Do not run {name} on this cluster as it is."),
            Verdict::Fail => format!("The warnings about {name} were set to fail the trial."),
        }
    }

    /// What took place, in a few sentences.
    pub(in crate::report) fn story(&self) -> String {
        if self.plugins.is_empty() {
            return "It failed while it was being loaded, so nothing ran.".into();
        }
        let (pods, nodes) =
            (count(self.scope.pod_count, "active pod"), count(self.scope.node_count, "node"));
        let mut story = vec![format!("The dump has {pods} on {nodes}.")];
        if !self.start.placements.is_empty() {
            story.push(format!("Of the pending ones, {} got a node.", self.start.placed()));
        }
        let evictions = count(self.evictions().count(), "eviction");
        story.extend(match (self.rounds.len(), self.converged) {
            (0, _) => None,
            (1, true) => Some("Nothing was evicted.".into()),
            (rounds, true) => {
                Some(format!("It settled after {evictions} in {}.", count(rounds - 1, "round")))
            }
            (rounds, false) => {
                Some(format!("It had not settled after {evictions} in {}.", count(rounds, "round")))
            }
        });
        if !self.steps.is_empty() {
            let (steps, time) =
                (count(self.steps.len(), "step"), super::course::span(self.scope.seconds));
            story.push(format!("With its {steps}, the run lasted {time}."));
        }
        if self.is_probe() {
            story.push("With nothing to evict for, the filter was asked about every pod.".into());
        }
        story.extend(self.replay.as_ref().map(|replay| {
            format!("Running pods were scheduled anew, and {} got a node.", replay.placed())
        }));
        story.join(" ")
    }

    pub(in crate::report) fn coverage(&self) -> String {
        self.scope.coverage(self.verdict, self.kubernetes_version, !self.rounds.is_empty())
    }

    /// What the run is compared with, such as `without PackTight`.
    pub(in crate::report) fn baseline(&self) -> String {
        match self.subject.plugins.is_empty() {
            true => "with the default configuration".into(),
            false => format!("without {}", self.subject.name),
        }
    }

    pub(in crate::report) fn is_on_trial(&self, usage: &PluginUsage) -> bool {
        self.subject.plugins.contains(&usage.plugin)
    }

    /// The plugins that were called, those on trial and those from files first.
    pub(in crate::report) fn plugins_by_interest(&self) -> impl Iterator<Item = &PluginUsage> {
        self.plugins.iter().sorted_by_key(|it| (!self.is_on_trial(it), it.file.is_none()))
    }
}

fn time(seconds: f64) -> String {
    match seconds {
        ..0.01 => format!("{:.1} ms", seconds * 1000.0),
        ..1.0 => format!("{:.0} ms", seconds * 1000.0),
        _ => format!("{} s", (seconds * 10.0).round() / 10.0),
    }
}

fn size(bytes: usize) -> String {
    let tenths = |unit: usize| (bytes as f64 * 10.0 / unit as f64).round() / 10.0;
    match bytes {
        0..1024 => format!("{bytes} B"),
        1024..0x10_0000 => format!("{} KiB", tenths(1 << 10)),
        _ => format!("{} MiB", tenths(1 << 20)),
    }
}

pub(in crate::report) const USAGE_HEADINGS: [&str; 6] =
    ["plugin", "time", "longest call", "memory", "handle calls", "log"];

impl PluginUsage {
    /// Each use beside its limit, under [`USAGE_HEADINGS`].
    pub(in crate::report) fn beside_limits(&self) -> [String; 6] {
        let (timings, limits) = (self.timings, self.limits);
        let of =
            |used: f64, limit: Duration| format!("{} of {}", time(used), time(limit.as_secs_f64()));
        let logged = self.logs.iter().map(|line| line.message.len() + 1).sum();
        [
            self.plugin.clone(),
            of(timings.total_seconds, limits.total_time),
            of(timings.longest_call_seconds, limits.call_time),
            format!("{} of {}", size(self.memory_bytes), size(limits.memory_bytes)),
            thousands(usize::try_from(self.handle_calls).unwrap_or(usize::MAX)),
            format!("{} of {}", size(logged), size(limits.log_bytes)),
        ]
    }
}

/// Rounds as the HTML report's script does.
pub(in crate::report) fn percent(share: f64) -> String {
    format!("{}%", share.round())
}

/// A figure that may have changed, such as `20% -> 35%`.
pub(in crate::report) fn change(before: String, after: String, arrow: &str) -> String {
    if before == after { before } else { format!("{before} {arrow} {after}") }
}
