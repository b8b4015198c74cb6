//! Puts a plugin, a policy or a scenario on trial: plays out what follows, and gives a verdict.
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

mod availability;
mod baseline;
mod comparison;
mod cores;
mod events;
mod finding;
mod harm;
mod history;
mod idle;
mod judge;
mod load;
mod outcomes;
#[cfg(feature = "cli")]
mod parts;
mod report;
mod run;
mod seeds;
mod setup;
mod wording;

use std::collections::BTreeMap;
use std::fmt;
use std::time::{Duration, SystemTime};

use serde::Serialize;

pub use baseline::Baseline;
pub use events::{Event, EventKind};
pub use finding::{Finding, FindingKind, OtherFinding, Severity, Touched, Verdict};
pub use report::{
    Blocker, Comparison, Difference, Displaced, End, Eviction, Fate, Load, NodeLoad, Outcome,
    Placement, Preemption, Report, Round, Scheduling, Scope, Seeds, State, StepReport, StepStatus,
    Subject, Totals, WorkloadRow, ZoneLoad,
};

pub(crate) use self::cores::side_by_side;
pub(crate) use self::finding::{Incident, unknown};
pub(crate) use self::run::{Common, Detail, Play, Played};
#[cfg(feature = "cli")]
pub(crate) use self::{cores::side_by_side_until, finding::named, parts::Parts};
use crate::descheduler::{Policy, Safeguards};
use crate::input::Document;
use crate::sandbox::{Component, on_guest_thread};
use crate::scheduler::Config;
pub use crate::simulation::{Autoscaler, Nodes, Scenario};
use crate::simulation::{READY_AFTER, SPARE_EVENTS, Step};
use crate::{Cluster, Host, InputError, Result};

/// The most rounds that a trial can be given. Each is kept for the report.
const MAX_ROUNDS: usize = 1000;
const MAX_SEEDS: usize = 10_000;

/// A trial. The cluster that it is given never changes.
///
/// Its *subject* is what [`Self::plugin`] and [`Self::component`] name. Without those it is the
/// scenario and the policy, and without either it is the scheduler's configuration.
#[derive(Clone)]
#[must_use = "nothing happens until `run`"]
pub struct Trial<'a> {
    host: &'a Host,
    policy: Option<&'a Policy>,
    config: Option<&'a Config>,
    scenario: Option<&'a Scenario>,
    autoscaler: Option<&'a Autoscaler>,
    baseline: Option<&'a Baseline>,
    /// The subject's name, if this only gives the setting for a question's steps.
    question: Option<&'static str>,
    plugins: Vec<String>,
    /// An error here is from serializing args, and waits for the run.
    args: BTreeMap<String, Result<Document, InputError>>,
    now: Option<SystemTime>,
    seed: u64,
    seeds: usize,
    /// Also where the first leaves nothing to chance.
    tries_every_seed: bool,
    ready_after: Duration,
    spare_events: usize,
    safeguards: Safeguards,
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
            scenario: None,
            autoscaler: None,
            baseline: None,
            question: None,
            plugins: Vec::new(),
            args: BTreeMap::new(),
            now: None,
            seed: 0,
            seeds: 1,
            tries_every_seed: false,
            ready_after: READY_AFTER,
            spare_events: SPARE_EVENTS,
            safeguards: Safeguards::default(),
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

    /// Sets the steps to take, beside whatever the descheduler does.
    pub fn scenario(self, scenario: &'a Scenario) -> Self {
        Self { scenario: Some(scenario), ..self }
    }

    /// Lets an autoscaler add and remove nodes.
    pub fn autoscaler(self, autoscaler: &'a Autoscaler) -> Self {
        Self { autoscaler: Some(autoscaler), ..self }
    }

    /// Lets only those findings fail the trial that an earlier report does not have.
    pub fn baseline(self, baseline: &'a Baseline) -> Self {
        Self { baseline: Some(baseline), ..self }
    }

    /// The same setting for a question that brings its own steps, such as `the drain`. All that
    /// is given takes part in each run, and nothing is compared with a run without it.
    pub(crate) fn for_question(&self, name: &'static str) -> Self {
        Self { question: Some(name), scenario: None, ..self.clone() }
    }

    pub(crate) fn without_autoscaler(self) -> Self {
        Self { autoscaler: None, ..self }
    }

    /// The same with the clock and every seed of another, to be compared with that.
    pub(crate) fn on_terms_of(&self, other: &Self, cluster: &Cluster) -> Self {
        let now = other.now.or_else(|| Some(cluster.default_now().into()));
        Self { now, seed: other.seed, seeds: other.seeds, tries_every_seed: true, ..self.clone() }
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

    /// Sets the time at which the clock starts. The default is a snapshot's own time, and for any
    /// other dump the real time.
    pub fn now(self, now: SystemTime) -> Self {
        Self { now: Some(now), ..self }
    }

    /// Sets the seed, which settles ties and plugins' random numbers. The default is 0.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Tries this many seeds from [`Self::seed`] on, side by side, and reports the worst run. It
    /// may be 1, the default, to 10,000.
    pub fn seeds(self, seeds: usize) -> Self {
        Self { seeds, ..self }
    }

    /// Sets how long a pod takes to become ready if neither its siblings in the dump nor its probes
    /// tell. The default is ten seconds.
    pub fn ready_after(self, ready_after: Duration) -> Self {
        Self { ready_after, ..self }
    }

    /// Lets the descheduler evict only in this namespace, and in others that are named so.
    pub fn namespace(mut self, name: impl AsRef<str>) -> Self {
        self.safeguards.namespaces.push(name.as_ref().into());
        self
    }

    /// Lets the descheduler evict at most this many pods in any hour.
    pub fn max_evictions_per_hour(mut self, ceiling: u32) -> Self {
        self.safeguards.evictions_per_hour = Some(ceiling);
        self
    }

    /// Lets the descheduler evict nothing while a replacement from an earlier round is pending.
    pub fn pause_while_pending(mut self) -> Self {
        self.safeguards.pause_while_pending = true;
        self
    }

    #[cfg(feature = "cli")]
    pub(crate) fn safeguards(self, safeguards: Safeguards) -> Self {
        Self { safeguards, ..self }
    }

    /// Sets the most rounds to run, from 1 to 1,000. The default is 10.
    pub fn rounds(self, rounds: usize) -> Self {
        Self { rounds, ..self }
    }

    /// Sets the time from one round to the next. The default is five minutes.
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
    /// If there is no subject, if the number of rounds or seeds is out of range, if a plugin is
    /// named that the host lacks, if one refuses its args, or if a step cannot be taken.
    pub fn run(&self, cluster: &Cluster) -> Result<Report> {
        Ok(self.run_reading(cluster, |_| ())?.0)
    }

    /// Also gives what `read` takes from the run that the report shows.
    pub(crate) fn run_reading<T: Send>(
        &self,
        cluster: &Cluster,
        read: impl Fn(&mut Played) -> T + Sync,
    ) -> Result<(Report, T)> {
        on_guest_thread(|| {
            let steps = self.steps()?;
            Common::new(self.clone(), cluster)?.worst((&steps).into(), |mut played| {
                let more = read(&mut played);
                Ok((played.report, more))
            })
        })
    }

    fn steps(&self) -> Result<Vec<Step>, InputError> {
        self.scenario.map_or(Ok(Vec::new()), Scenario::steps)
    }

    /// Whether something is done to the cluster beside what plugins do.
    fn has_own_events(&self) -> bool {
        self.scenario.is_some() || self.autoscaler.is_some() || self.question.is_some()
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
