//! What a trial found, and how much it matters.

use std::cmp::Reverse;

use itertools::Itertools;
use serde::Serialize;

use super::baseline::Known;
use crate::Error;
use crate::text::{nearest, shorten};

/// An enum that has one name for each case, in reports and on the command line alike.
macro_rules! named {
    (
        $(#[$meta:meta])*
        $name:ident, $noun:literal { $($(#[$doc:meta])* $case:ident = $text:literal,)* }
    ) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum $name {
            $($(#[$doc])* $case,)*
        }

        impl $name {
            pub(crate) const ALL: &[Self] = &[$(Self::$case),*];

            pub(crate) fn name(self) -> &'static str {
                match self {
                    $(Self::$case => $text,)*
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.name())
            }
        }

        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.serialize_str(self.name())
            }
        }

        impl std::str::FromStr for $name {
            type Err = $crate::Error;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                let found = Self::ALL.iter().copied().find(|case| case.name() == text);
                found.ok_or_else(|| $crate::trial::unknown(text, $noun, &[$($text),*]))
            }
        }
    };
}
#[cfg(feature = "cli")]
pub(crate) use named;

pub(crate) fn unknown(text: &str, noun: &str, known: &[&str]) -> Error {
    let way_out = match nearest(text, known.iter().copied()) {
        Some(meant) => format!("did you mean {meant}?"),
        None => format!("use one of {}", known.iter().join(", ")),
    };
    Error::Invalid(format!("{:?} is not {noun}; {way_out}", shorten(text.into(), 100)))
}

named! {
    /// A trial's answer, which its gravest finding decides.
    Verdict, "a verdict" {
        /// No harm was found on this dump, with these args, at this time.
        Pass = "pass",
        /// Someone should look before this runs.
        Warn = "warn",
        /// This should not run as it is.
        Fail = "fail",
    }
}

named! {
    /// What a finding does to the verdict.
    Severity, "a severity" {
        /// Nothing.
        Note = "note",
        /// It makes it at best [`Verdict::Warn`].
        Warn = "warn",
        /// It makes it [`Verdict::Fail`].
        Fail = "fail",
    }
}

named! {
    /// What a finding is about. It displays and parses as in the JSON report.
    #[non_exhaustive]
    FindingKind, "a kind of finding" {
        /// A plugin crashed, passed a limit, returned an error or tried something denied.
        PluginFailed = "plugin-failed",
        /// Replacements are evicted to be moved again and again, with no progress.
        EvictionLoop = "eviction-loop",
        /// A displaced pod has no node when the trial ends.
        LeftPending = "left-pending",
        /// Every replica of a workload of two or more was down at once.
        WorkloadDown = "workload-down",
        /// A pod came back to its node though the aim was to move it.
        SameNode = "same-node",
        /// A bare pod, or the work of a running Job, was lost.
        PodLost = "pod-lost",
        /// An untrusted plugin tried to evict a pod that a filter protects.
        ProtectedPod = "protected-pod",
        /// More than the set share of the cluster's pods was evicted.
        MassEviction = "mass-eviction",
        /// The subject changed nothing, or read a kind that the dump lacks.
        NotExercised = "not-exercised",
        /// The last round still evicted pods, though not in a loop.
        NotConverged = "not-converged",
        /// A pod was preempted to make room for another.
        Preempted = "preempted",
        /// A displaced pod got a node only in a later round.
        Delayed = "delayed",
        /// The only replica of a workload was restarted.
        SingleReplica = "single-replica",
        /// A budget, a limit or the guard refused an eviction.
        Refused = "refused",
        /// The simulation had to assume something about a pod.
        NotModelled = "not-modelled",
        /// A scenario's step could not end.
        BlockedStep = "blocked-step",
        /// A rollout that a step began has stopped with outdated pods.
        StalledRollout = "stalled-rollout",
        /// A Job lost more pods than it may.
        JobFailed = "job-failed",
        /// A quota, a LimitRange or a missing class keeps a pod from being made.
        AdmissionRefused = "admission-refused",
        /// A pod is never made again or never becomes ready, though no scheduler is in the way.
        NotRecovered = "not-recovered",
        /// A pod was preempted for one whose priority is no higher.
        PriorityInversion = "priority-inversion",
        /// A restarted pod's replacement was restarted again within the hour.
        RestartLoop = "restart-loop",
        /// A pod was evicted or preempted though an annotation asks that it is not.
        DoNotDisrupt = "do-not-disrupt",
        /// A scheduler plugin keeps new pods waiting whatever the nodes are like.
        HeldBack = "held-back",
        /// What becomes of a pod rests on something that the dump or the simulation lacks.
        UnknownOutcome = "unknown-outcome",
        /// The run ended before the cluster had settled, or outlasted the descheduler's rounds.
        BoundReached = "bound-reached",
        /// kube-scheduler would not start with the configuration.
        ConfigRefused = "config-refused",
        /// A pool grows for evicted pods, shrinks, and grows for such pods again.
        AutoscalerLoop = "autoscaler-loop",
        /// A workload of a release does not get all of its replicas ready.
        DoesNotFit = "does-not-fit",
    }
}

impl FindingKind {
    /// Its severity unless [`Trial::severity`](super::Trial::severity) sets another.
    pub(super) fn default_severity(self) -> Severity {
        match self {
            Self::PluginFailed
            | Self::EvictionLoop
            | Self::LeftPending
            | Self::WorkloadDown
            | Self::BlockedStep
            | Self::JobFailed
            | Self::AdmissionRefused
            | Self::NotRecovered
            | Self::AutoscalerLoop
            | Self::DoesNotFit
            | Self::PriorityInversion => Severity::Fail,
            Self::SameNode
            | Self::PodLost
            | Self::ProtectedPod
            | Self::MassEviction
            | Self::NotExercised
            | Self::StalledRollout
            | Self::RestartLoop
            | Self::DoNotDisrupt
            | Self::HeldBack
            | Self::UnknownOutcome
            | Self::BoundReached
            | Self::ConfigRefused => Severity::Warn,
            Self::NotConverged
            | Self::Preempted
            | Self::Delayed
            | Self::SingleReplica
            | Self::Refused
            | Self::NotModelled => Severity::Note,
        }
    }
}

/// One thing that a trial found.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Finding {
    /// What it is about.
    pub kind: FindingKind,
    /// What it does to the verdict.
    pub severity: Severity,
    /// What happened, in a sentence.
    pub message: String,
    /// The pods that it touches, as `namespace/name`. A replacement goes by the name that its
    /// original has in the dump.
    pub pods: Vec<String>,
    /// The workloads that those belong to. A step or a pool stands in where there is none.
    pub workloads: Vec<Touched>,
    /// Why it happened, the commonest cause first. Rare causes are summed up in a last line.
    pub causes: Vec<String>,
    /// What to do about it.
    pub next_step: String,
    /// The [baseline](super::Baseline) has it too, so it fails nothing.
    pub known: bool,
    #[serde(skip)]
    pub(crate) incidents: Vec<Incident>,
}

/// One of the things that a [`Finding`] sums up.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Incident {
    /// One pod, or the replicas of a workload that was down.
    pub pods: Vec<String>,
    pub cause: String,
}

/// A workload that a [`Finding`] touches.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Touched {
    /// As `Kind namespace/name`.
    pub workload: String,
    /// How many of the finding's pods are its own.
    pub pod_count: usize,
}

/// What a seed found that the report does not show.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct OtherFinding {
    /// What it is about.
    pub kind: FindingKind,
    /// A warning or worse.
    pub severity: Severity,
    /// The workload that it touches, if it is about one.
    pub workload: Option<String>,
    /// The most pods that it touched in one run.
    pub pod_count: usize,
}

impl Finding {
    /// Findings are listed in this order.
    pub(super) fn rank(&self) -> impl Ord + use<> {
        (self.known, Reverse(self.severity), self.kind)
    }

    /// For a finding about one workload or none.
    pub(super) fn held_against(self, known: Option<&Known>) -> Self {
        let pods = self.pods.iter().collect_vec();
        let touched = self
            .workloads
            .first()
            .map_or((None, pods.len()), |it| (Some(&*it.workload), it.pod_count));
        Self { known: known.is_some_and(|known| known.has(&self, touched, &pods)), ..self }
    }

    /// Whether it is new, and more than a note.
    pub(crate) fn counts(&self) -> bool {
        !self.known && self.severity > Severity::Note
    }
}

impl Verdict {
    pub(super) fn of(findings: &[Finding], fail_on: Severity) -> Self {
        if findings.iter().any(|it| !it.known && it.severity >= fail_on) {
            Self::Fail
        } else if findings.iter().any(|it| it.severity > Severity::Note) {
            Self::Warn
        } else {
            Self::Pass
        }
    }
}
