//! Puts a plugin or a policy on trial: evicts, reschedules, repeats, and gives a verdict.
//!
//! ```
//! use kubetrial::testing::{cluster, node, pod};
//! use kubetrial::trial::{FindingKind, Trial, Verdict};
//! use kubetrial::Host;
//!
//! // Wherever this pod runs, its node is too full and the other one is too empty.
//! let cluster = cluster()
//!     .with_all(["a", "b"].map(|name| node(name).allocatable("memory", "10Gi")))
//!     .with(pod("shop/web").on("a").requests("memory", "8Gi"))
//!     .build()?;
//! let args = serde_json::json!({"thresholds": {"memory": 25}, "targetThresholds": {"memory": 70}});
//!
//! let host = Host::new()?;
//! let trial = Trial::new(&host).plugin("LowNodeUtilization").args("LowNodeUtilization", args);
//! let report = trial.run(&cluster)?;
//! assert_eq!(report.verdict, Verdict::Fail);
//! assert!(report.finding(FindingKind::EvictionLoop).is_some(), "{report}");
//! # Ok::<(), kubetrial::Error>(())
//! ```

mod comparison;
mod controllers;
mod finding;
mod guard;
mod harm;
mod history;
mod judge;
mod ledger;
mod load;
mod loops;
mod report;
mod rescheduler;
mod run;
mod setup;
mod simulation;
mod wording;

use std::collections::BTreeMap;
use std::fmt;
use std::time::{Duration, SystemTime};

use serde::Serialize;

pub use finding::{Finding, FindingKind, Severity, Verdict};
pub use report::{
    Comparison, Difference, Eviction, Fate, Load, NodeLoad, Outcome, Placement, Preemption, Report,
    Round, Scheduling, Scope, State, Subject, Totals, ZoneLoad,
};

use crate::descheduler::Policy;
use crate::input::Document;
use crate::sandbox::{Component, on_guest_thread};
use crate::scheduler::Config;
use crate::{Cluster, Error, Host, InputError, Result};

/// The most rounds that a trial can be given. Each is kept for the report.
const MAX_ROUNDS: usize = 1000;

/// A trial. The cluster that it is given never changes.
///
/// Its *subject* is what [`Self::plugin`] and [`Self::component`] name. Without those it is the
/// policy, and without a policy it is the scheduler's configuration.
#[derive(Clone)]
#[must_use = "nothing happens until `run`"]
pub struct Trial<'a> {
    host: &'a Host,
    policy: Option<&'a Policy>,
    config: Option<&'a Config>,
    plugins: Vec<String>,
    /// An error here is from serializing args, and waits for the run.
    args: BTreeMap<String, Result<Document, InputError>>,
    now: Option<SystemTime>,
    seed: u64,
    rounds: usize,
    interval: Duration,
    guard: bool,
    autoscaled: bool,
    max_evicted_percent: Option<u8>,
    severities: BTreeMap<FindingKind, Severity>,
    fail_on: Severity,
}

impl<'a> Trial<'a> {
    /// A trial with the plugins that this host has. It needs a subject before it can run.
    pub fn new(host: &'a Host) -> Self {
        Self {
            host,
            policy: None,
            config: None,
            plugins: Vec::new(),
            args: BTreeMap::new(),
            now: None,
            seed: 0,
            rounds: 10,
            interval: Duration::from_secs(300),
            guard: false,
            autoscaled: false,
            max_evicted_percent: None,
            severities: BTreeMap::new(),
            fail_on: Severity::Fail,
        }
    }

    /// Sets the descheduler's policy. A plugin on trial that it does not enable is added to it.
    pub fn policy(self, policy: &'a Policy) -> Self {
        Self { policy: Some(policy), ..self }
    }

    /// Sets the scheduler's configuration, which is otherwise kube-scheduler's default. A plugin
    /// on trial that it does not enable is added to it.
    pub fn config(self, config: &'a Config) -> Self {
        Self { config: Some(config), ..self }
    }

    /// Puts one of the host's plugins on trial, at every point that it serves.
    pub fn plugin(mut self, name: impl AsRef<str>) -> Self {
        if !self.plugins.iter().any(|known| known == name.as_ref()) {
            self.plugins.push(name.as_ref().into());
        }
        self
    }

    /// Puts every plugin of a component that the host has loaded on trial, together.
    pub fn component(self, component: &Component) -> Self {
        component.plugins().iter().fold(self, |trial, plugin| trial.plugin(&plugin.name))
    }

    /// Sets the args of a plugin on trial, in place of any in the policy or configuration.
    pub fn args(self, plugin: impl AsRef<str>, args: impl Serialize) -> Self {
        self.args_document(plugin, Document::serialized("args", args))
    }

    /// Like [`Self::args`], for args whose source and lines errors should name.
    pub(crate) fn args_document(
        mut self,
        plugin: impl AsRef<str>,
        args: Result<Document, InputError>,
    ) -> Self {
        self.args.insert(plugin.as_ref().into(), args);
        self
    }

    /// Sets the time at which the clock starts. The default is the real time.
    pub fn now(self, now: SystemTime) -> Self {
        Self { now: Some(now), ..self }
    }

    /// Sets the seed, which settles ties and plugins' random numbers. The default is 0.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Sets the most rounds to run, from 1 to 1,000. The default is 10.
    pub fn rounds(self, rounds: usize) -> Self {
        Self { rounds, ..self }
    }

    /// Sets how far the clock moves after each round. The default is five minutes.
    pub fn interval(self, interval: Duration) -> Self {
        Self { interval, ..self }
    }

    /// Asks the scheduler before each eviction, as
    /// [`Descheduler::guard`](crate::descheduler::Descheduler::guard) does.
    pub fn guard(self) -> Self {
        Self { guard: true, ..self }
    }

    /// Says that the cluster grows on demand, so that a pod which lacks nothing but room is at
    /// worst a warning.
    pub fn autoscaled(self) -> Self {
        Self { autoscaled: true, ..self }
    }

    /// Sets the share of the cluster's pods that may be evicted without a
    /// [`FindingKind::MassEviction`]. The default is 25, or five pods if that is more.
    pub fn max_evicted_percent(self, percent: u8) -> Self {
        Self { max_evicted_percent: Some(percent), ..self }
    }

    /// Changes the severity of one kind of finding.
    pub fn severity(mut self, kind: FindingKind, severity: Severity) -> Self {
        self.severities.insert(kind, severity);
        self
    }

    /// Sets the least severity that gives [`Verdict::Fail`]. The default is [`Severity::Fail`].
    pub fn fail_on(self, severity: Severity) -> Self {
        Self { fail_on: severity, ..self }
    }

    /// Runs the trial. A plugin's failure is part of the report.
    ///
    /// # Errors
    /// If there is no subject, if the number of rounds is out of range, if a plugin is named that
    /// the host lacks, or if one refuses its args.
    pub fn run(&self, cluster: &Cluster) -> Result<Report> {
        if !(1..=MAX_ROUNDS).contains(&self.rounds) {
            let message = format!("a trial has 1 to {MAX_ROUNDS} rounds, not {}", self.rounds);
            return Err(Error::Invalid(message));
        }
        on_guest_thread(|| self.run_here(cluster))
    }
}

impl fmt::Debug for Trial<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Trial")
            .field("plugins", &self.plugins)
            .field("policy", &self.policy)
            .field("config", &self.config)
            .finish_non_exhaustive()
    }
}
