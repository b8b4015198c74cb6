//! Looks for what is wrong with a plugin whatever it was meant to do.

use itertools::Itertools;
use serde::Serialize;

use crate::descheduler::{Descheduler, NodeOrder, Policy};
use crate::sandbox::{Failure, FailureKind, PluginUsage, Runner, on_guest_thread};
use crate::scheduler::{Config, Framework, Options, Rule, pending_pods};
use crate::text::count;
use crate::trial::{Finding, FindingKind, Parts, Severity, Trial, named};
use crate::{Cluster, Point, Result};

/// A plugin that tosses a coin is taken for a steady one once in eight million cases.
const REPEATS: usize = 23;

named! {
    /// What is wrong with a plugin.
    FaultKind, "a kind of fault" {
        /// It crashed, passed a limit, returned an error or broke the contract.
        PluginFailed = "plugin-failed",
        /// It moves pods for ever.
        EvictionLoop = "eviction-loop",
        /// It restarts pods for ever.
        RestartLoop = "restart-loop",
        /// It keeps the scheduler busy for ever.
        SchedulingLoop = "scheduling-loop",
        /// It preempts a pod whose priority is no lower.
        PriorityInversion = "priority-inversion",
        /// It asks to evict a pod that a filter keeps.
        ProtectedPod = "protected-pod",
        /// Unreserve does not take back what Reserve did.
        LeakedReservation = "leaked-reservation",
        /// Its answers change with the order or the batching of nodes.
        OrderDependent = "order-dependent",
        /// It has declared something that is untrue.
        FalseDeclaration = "false-declaration",
    }
}

/// The findings of a trial that are a plugin's own fault.
const OF_TRIAL: [(FindingKind, FaultKind); 4] = [
    (FindingKind::EvictionLoop, FaultKind::EvictionLoop),
    (FindingKind::RestartLoop, FaultKind::RestartLoop),
    (FindingKind::PriorityInversion, FaultKind::PriorityInversion),
    (FindingKind::ProtectedPod, FaultKind::ProtectedPod),
];

#[derive(Clone, Serialize)]
pub(crate) struct Fault {
    pub kind: FaultKind,
    pub plugin: String,
    pub message: String,
    #[serde(skip)]
    pub failure: Option<Failure>,
}

#[derive(Default)]
pub(crate) struct FaultCheck {
    pub faults: Vec<Fault>,
    /// Whether the plugins on trial had any say.
    pub is_exercised: bool,
    /// Those on trial, in the last run.
    pub plugins: Vec<PluginUsage>,
}

/// It ends at the first failure, since each might wait for its deadline.
pub(crate) fn examine(trial: &Trial, cluster: &Cluster) -> Result<FaultCheck> {
    on_guest_thread(|| examine_here(trial, cluster))
}

/// Likewise, on a guest thread.
pub(crate) fn examine_here(trial: &Trial, cluster: &Cluster) -> Result<FaultCheck> {
    let mut finder = FaultFinder { parts: trial.parts(cluster)?, found: FaultCheck::default() };
    if let Some(policy) = finder.parts.policy.clone() {
        finder.try_cycles(&policy)?;
    }
    if !finder.has_failure() && !pending_pods(cluster).is_empty() {
        finder.audit()?;
    }
    if !finder.has_failure() {
        finder.try_timeline(trial, cluster)?;
    }
    Ok(finder.found)
}

struct FaultFinder<'a> {
    parts: Parts<'a>,
    found: FaultCheck,
}

impl FaultFinder<'_> {
    fn has_failure(&self) -> bool {
        self.found.faults.iter().any(|fault| fault.failure.is_some())
    }

    fn add(&mut self, kind: FaultKind, plugin: String, message: String) {
        self.found.faults.push(Fault { kind, plugin, message, failure: None });
    }

    fn add_run(&mut self, failures: Vec<Failure>, mut plugins: Vec<PluginUsage>) {
        plugins.retain(|it| self.parts.is_on_trial(&it.plugin));
        self.found.plugins = plugins;
        let own = failures.into_iter().find(|it| self.parts.is_on_trial(&it.plugin));
        self.found.faults.extend(own.map(|failure| Fault {
            kind: FaultKind::PluginFailed,
            plugin: failure.plugin.clone(),
            message: failure.to_string(),
            failure: Some(failure),
        }));
    }

    fn serving(&self, point: Point) -> Result<Vec<String>> {
        let plugins = self.parts.plugins.iter().map(|name| self.parts.host.known_plugin(name));
        plugins.filter_ok(|it| it.serves(point)).map_ok(|it| it.name().to_owned()).collect()
    }

    /// Upstream visits nodes in no fixed order. That may change which pod of two is evicted, and what
    /// Balance does, but not how many pods are evicted for their own sake.
    fn try_cycles(&mut self, policy: &Policy) -> Result<()> {
        let (descheduler, world) =
            (Descheduler::new(self.parts.host, policy).ignore_budgets(), self.parts.world());
        let first = descheduler.run_in(&world)?;
        let askers = first
            .evictions
            .iter()
            .map(|it| &it.plugin)
            .chain(first.refused.iter().map(|it| &it.plugin));
        self.found.is_exercised = askers
            .chain(first.kept.iter().map(|it| &it.plugin))
            .any(|it| self.parts.is_on_trial(it));
        let is_random = first.plugins.iter().any(|it| it.uses_randomness);
        self.add_run(first.failures, first.plugins);
        let (mut alone, balancers) =
            (self.serving(Point::Deschedule)?, self.serving(Point::Balance)?);
        alone.retain(|name| !balancers.contains(name));
        if self.has_failure()
            || alone.is_empty()
            || !first.refused.is_empty()
            || world.cluster().node_count() < 2
        {
            return Ok(());
        }
        let second = descheduler.node_order(NodeOrder::Reversed).run_in(&self.parts.world())?;
        for name in
            alone.into_iter().filter(|_| second.failures.is_empty() && second.refused.is_empty())
        {
            let [one, other] = [&first.evictions, &second.evictions]
                .map(|all| all.iter().filter(|it| it.plugin == name).count());
            // Other plugins leave it other pods to look at.
            let is_alone = first.evictions.len() == one && second.evictions.len() == other;
            if one != other && is_alone && !is_random {
                let message = format!(
                    "It evicts {}, but {other} with the nodes in reverse.",
                    count(one, "pod")
                );
                self.add(FaultKind::OrderDependent, name, message);
            }
        }
        self.add_run(second.failures, second.plugins);
        Ok(())
    }

    /// The plugins are first tried without the others, which take longest to start. What goes wrong then
    /// counts only if it also does on the nodes that the others leave.
    fn audit(&mut self) -> Result<()> {
        let Parts { host, plugins, config, .. } = &self.parts;
        let plan = config.plan(host)?;
        let planned = plan
            .profiles
            .iter()
            .flat_map(|it| &it.plugins)
            .filter(|it| plugins.iter().any(|name| name == it.plugin.name()));
        let planned = planned.unique_by(|it| it.plugin.name()).collect_vec();
        if planned.is_empty() {
            return Ok(());
        }
        let alone = planned.iter().fold(Config::empty(), |config, it| {
            config.multi_point(it.plugin.name(), 1).args(it.plugin.name(), &it.args)
        });
        let run = |config: &Config, repeats| -> Result<_> {
            let framework = Framework::for_queries(
                host,
                &self.parts.world(),
                config,
                Options { restarts: 1, ..Options::default() },
            )?;
            Ok((
                framework.audit(plugins, repeats),
                framework.failures(),
                framework.runners().map(Runner::usage).collect_vec(),
            ))
        };
        let (mut audit, mut failures, mut usage) = run(&alone, 0)?;
        let has_timed_out = failures.iter().any(|it| it.kind == FailureKind::Timeout);
        if !has_timed_out && (audit.violation.is_some() || !failures.is_empty()) {
            (audit, failures, usage) = run(&config.clone().without_extenders(), REPEATS)?;
        }
        self.found.is_exercised |= audit.has_acted;
        self.add_run(failures, usage);
        if let Some(violation) = audit.violation {
            let kind = match violation.rule {
                Rule::AnyOrder => FaultKind::OrderDependent,
                Rule::Unreserve => FaultKind::LeakedReservation,
                Rule::Declarations => FaultKind::FalseDeclaration,
            };
            self.add(kind, violation.plugin, violation.message);
        }
        Ok(())
    }

    /// The run without the plugins is made only when there is something for it to excuse.
    fn try_timeline(&mut self, trial: &Trial, cluster: &Cluster) -> Result<()> {
        // What happens without the plugins too, or by their declared design, stays a warning.
        let warnings = [FindingKind::RestartLoop, FindingKind::ProtectedPod];
        let trial =
            warnings.into_iter().fold(trial.clone(), |it, kind| it.severity(kind, Severity::Fail));
        let fault_of = |finding: &Finding| {
            OF_TRIAL
                .into_iter()
                .find(|(kind, _)| *kind == finding.kind && finding.severity == Severity::Fail)
        };
        let (mut is_suspect, preempts) = (false, !self.serving(Point::PostFilter)?.is_empty());
        for report in trial.run_alone(cluster)? {
            is_suspect |=
                report.never_settles || report.findings.iter().any(|it| fault_of(it).is_some());
            self.found.is_exercised |= preempts && report.finding(FindingKind::Preempted).is_some();
            self.add_run(report.failures, report.plugins);
            if self.has_failure() {
                return Ok(());
            }
        }
        if is_suspect {
            let report = trial.run(cluster)?;
            for (finding, (_, kind)) in
                report.findings.iter().filter_map(|it| Some((it, fault_of(it)?)))
            {
                let message =
                    [&finding.message].into_iter().chain(finding.causes.first()).join(" ");
                self.add(kind, report.subject.name.clone(), message);
            }
            if report.never_settles && self.found.faults.is_empty() {
                let message = "A pod preempts, or is tried, again and again in vain. If PreFilter turns it down whoever leaves, answer UnschedulableAndUnresolvable.";
                self.add(FaultKind::SchedulingLoop, report.subject.name, message.into());
            }
        }
        Ok(())
    }
}
