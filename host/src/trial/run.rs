//! A trial with one seed: the run with the subject, the one without, and the report on both.

use std::time::Instant;

use itertools::Itertools;

use super::availability::Availability;
use super::history::History;
use super::judge::{Case, Side};
use super::setup::{Descheduling, Setup, Setups};
use super::{
    Finding, FindingKind, MAX_ROUNDS, MAX_SEEDS, Report, Scope, Seeds, Subject, Trial, Verdict,
    comparison, load, outcomes,
};
use crate::cluster::{Cluster, Time};
use crate::descheduler::{self, Descheduler};
use crate::sandbox::{Bundle, Failure, Timings, World};
use crate::scheduler::Config;
use crate::simulation::controllers::Inventory;
use crate::simulation::log::{Change, Deletion, Removal};
use crate::simulation::{self, Bound, Settings, Simulation, Step};
use crate::{Error, Host, Result};

/// What all runs of a trial or a question have in common. It is used on guest threads.
pub(crate) struct Common<'a> {
    pub(super) trial: Trial<'a>,
    pub dump: &'a Cluster,
    inventory: Inventory,
    setups: Setups,
    now: Time,
    /// When work began, and when the plugins were compiled.
    times: (Instant, Instant),
}

/// What to play out.
#[derive(Clone, Copy, Default)]
pub(crate) struct Play<'a> {
    pub steps: &'a [Step],
    /// Which of a baseline's cases this is.
    pub case: &'a str,
    /// One seed that fails is answer enough.
    pub ends_at_failure: bool,
}

impl<'a> From<&'a Vec<Step>> for Play<'a> {
    fn from(steps: &'a Vec<Step>) -> Self {
        Self { steps, ..Self::default() }
    }
}

/// How much of a report is filled in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Detail {
    Whole,
    /// The verdict with its reasons, which is all that a search needs of most runs.
    Findings,
}

/// One seed's run.
pub(crate) struct Played {
    pub report: Report,
    pub simulation: Simulation,
    /// The cluster before a replay, if there was one.
    before_replay: Option<(Cluster, Time)>,
    pub(super) has_chosen_at_random: bool,
}

impl Played {
    /// The cluster that the run has left, and the time.
    pub(crate) fn end_state(&mut self) -> (Cluster, Time) {
        self.before_replay.take().unwrap_or_else(|| self.simulation.end_state())
    }
}

/// A simulation, and the cycle that asked filters about every pod if there was one.
pub(super) struct Run {
    pub simulation: Simulation,
    pub probe: Option<descheduler::Report>,
}

impl Run {
    /// The reports of the rounds or of the probe.
    pub fn reports(&self) -> impl Iterator<Item = &descheduler::Report> + Clone {
        self.simulation.cycles.iter().map(|cycle| &cycle.report).chain(&self.probe)
    }

    /// The scheduler lets a pod preempt only so often, where a real one would go on.
    fn is_endless(&self) -> bool {
        const IN_VAIN: usize = 8;
        let api = self.simulation.api();
        let preemptions = api.log.iter().filter_map(|entry| match entry.change {
            Change::Deleted(Deletion { removal: Removal::PreemptedBy(pod, _), .. }) => {
                Some((pod, entry.at))
            }
            _ => None,
        });
        let occasions = preemptions.unique().counts_by(|(pod, _)| pod);
        self.simulation.bound == Some(Bound::Events) || occasions.values().any(|it| *it >= IN_VAIN)
    }

    fn has_placed_a_pod(&self) -> bool {
        let api = self.simulation.api();
        api.log.iter().any(|it| matches!(it.change, Change::Bound { by_scheduler: true, .. }))
    }

    fn read<T>(&self, common: &Common, steps: &[Step], read: impl FnOnce(Side) -> T) -> T {
        let api = self.simulation.api();
        let cluster = api.cluster().clone();
        let history = History::new(common.dump, &cluster, &self.simulation, &api, steps);
        let availability = Availability::new(&history, &common.inventory);
        read(Side { run: self, history: &history, availability: &availability })
    }
}

impl<'a> Common<'a> {
    pub(crate) fn new(trial: Trial<'a>, dump: &'a Cluster) -> Result<Self> {
        if !(1..=MAX_SEEDS).contains(&trial.seeds) {
            let message = format!("a trial has 1 to {MAX_SEEDS} seeds, not {}", trial.seeds);
            return Err(Error::Invalid(message));
        }
        if !(1..=MAX_ROUNDS).contains(&trial.rounds) {
            let message = format!("a trial has 1 to {MAX_ROUNDS} rounds, not {}", trial.rounds);
            return Err(Error::Invalid(message));
        }
        let (started, setups) = (Instant::now(), trial.setups()?);
        trial.host.bundle(Bundle::Scheduler)?;
        let times = (started, Instant::now());
        let now = trial.now.map_or_else(|| dump.default_now(), Time::from);
        Ok(Self { trial, dump, inventory: Inventory::of(dump), setups, now, times })
    }

    /// The host, and the configuration with the plugins that were added to it.
    pub(crate) fn scheduler(&self) -> (&Host, &Config) {
        (self.trial.host, &self.setups.with.config)
    }

    pub(crate) fn first_seed(&self) -> u64 {
        self.trial.seed
    }

    pub(crate) fn seeds(&self) -> usize {
        self.trial.seeds
    }

    /// One with the severity that the trial gives its kind.
    pub(crate) fn finding(&self, kind: FindingKind, message: String) -> Finding {
        self.trial.finding(kind, message)
    }

    pub(crate) fn fails_on(&self, finding: &Finding) -> bool {
        !finding.known && finding.severity >= self.trial.fail_on
    }

    /// The run in which only what the dump has under way is finished.
    pub(crate) fn settled(&self) -> Result<Simulation> {
        let setup =
            Setup { descheduling: Descheduling::Nothing, config: self.setups.with.config.clone() };
        Ok(self.simulate(self.trial.host, &setup, &[], self.trial.seed)?.simulation)
    }

    pub(crate) fn inventory(&self) -> &Inventory {
        &self.inventory
    }

    /// Up to now.
    pub(crate) fn timings(&self) -> Timings {
        let (started, compiled) = self.times;
        let compile_seconds = (compiled - started).as_secs_f64();
        Timings {
            compile_seconds,
            run_seconds: compiled.elapsed().as_secs_f64(),
            ..Timings::default()
        }
    }

    /// Adds to a report what a question has found beside it.
    pub(crate) fn add_findings(
        &self,
        report: &mut Report,
        findings: impl IntoIterator<Item = Finding>,
    ) {
        let known = self.trial.baseline.and_then(|it| it.case(""));
        report.findings.extend(findings.into_iter().map(|it| it.held_against(known)));
        report.findings.sort_by_key(Finding::rank);
        report.verdict = Verdict::of(&report.findings, self.trial.fail_on);
    }

    /// Adds how plugins failed outside a report's run.
    pub(crate) fn add_failures(&self, report: &mut Report, mut failures: Vec<Failure>) {
        failures.retain(|new| !report.failures.iter().any(|known| known.plugin == new.plugin));
        self.add_findings(report, self.trial.failure_findings(&failures));
        report.failures.extend(failures);
    }

    fn simulate(&self, host: &Host, setup: &Setup, steps: &[Step], seed: u64) -> Result<Run> {
        let Self { trial, dump, now, .. } = self;
        let (descheduling, probe) = match &setup.descheduling {
            Descheduling::Nothing => (None, None),
            Descheduling::Rounds(policy) => {
                let descheduling = simulation::Descheduling {
                    policy,
                    safeguards: &trial.safeguards,
                    guard: trial.guard.then_some(&setup.config),
                    rounds: trial.rounds,
                    interval: trial.interval,
                    watches_for_chance: trial.seeds > 1 && seed == trial.seed,
                };
                (Some(descheduling), None)
            }
            Descheduling::Probe(policy) => {
                let descheduler = Descheduler::new(host, policy).ignore_budgets();
                (None, Some(descheduler.run_in(&World::new(Cluster::clone(dump), *now, seed))?))
            }
        };
        let settings = Settings {
            host,
            config: &setup.config,
            descheduling,
            autoscaler: trial.autoscaler,
            steps,
            now: *now,
            seed,
            ready_after: trial.ready_after,
            spare_events: trial.spare_events,
        };
        Ok(Run { simulation: Simulation::run(&settings, dump, self.inventory.clone())?, probe })
    }

    pub(crate) fn play_seed(&self, play: Play, detail: Detail, seed: u64) -> Result<Played> {
        let (Self { trial, setups, .. }, steps) = (self, play.steps);
        let mut run = self.simulate(trial.host, &setups.with, steps, seed)?;
        // A plugin on trial that stands in a bundled one's place is compared with that.
        let host = trial.host.restoring(&trial.plugins);
        let mut without =
            setups.without.as_ref().map(|it| self.simulate(&host, it, steps, seed)).transpose()?;
        let mut before_replay = None;
        if let Some(without) = without.as_mut().filter(|_| setups.tries_scheduler)
            && !run.has_placed_a_pod()
            && !without.has_placed_a_pod()
        {
            before_replay = Some(run.simulation.end_state());
            run.simulation.replay();
            without.simulation.replay();
        }
        let report = run.read(self, steps, |with| match &without {
            Some(without) => {
                without.read(self, steps, |it| self.report(play, detail, with, Some(it)))
            }
            None => self.report(play, detail, with, None),
        })?;
        let has_chosen_at_random =
            without.iter().chain([&run]).any(|it| it.simulation.api().world.has_chosen_at_random());
        Ok(Played { report, simulation: run.simulation, before_replay, has_chosen_at_random })
    }

    fn report(
        &self,
        play: Play,
        detail: Detail,
        with: Side,
        without: Option<Side>,
    ) -> Result<Report> {
        let (Side { run, history, availability }, Self { trial, dump, setups, .. }) = (with, self);
        let comparison = without.map(|without| comparison::compare(with, without));
        let (plugins, failures) = (outcomes::usage(run), outcomes::failures(run));
        let case = Case {
            trial,
            setups,
            known: trial.baseline.and_then(|it| it.case(play.case)),
            with,
            without,
            comparison: comparison.as_ref(),
            plugins: &plugins,
            failures: &failures,
        };
        let findings = case.findings()?;
        let of_policy = run.reports().take(1).flat_map(|report| report.warnings.clone());
        let warnings = of_policy.chain(run.simulation.framework().warnings());
        let mut scope = trial.scope(self.now, history.api.world.seed());
        scope.pod_count = dump.active_pod_ids().count();
        scope.node_count = dump.node_ids().count();
        scope.seconds = history.seconds(history.api.now());
        let report = Report {
            verdict: Verdict::of(&findings.added, trial.fail_on),
            converged: history.has_converged(),
            findings: findings.added,
            already_wrong: findings.prior,
            kubernetes_version: dump.kubernetes_version(),
            steps: history.steps(play.steps),
            never_settles: run.is_endless() && !without.is_some_and(|it| it.run.is_endless()),
            comparison,
            plugins,
            failures,
            warnings: warnings.chain(self.inventory.warnings.clone()).unique().collect(),
            ..Report::blank(setups.subject.clone(), scope)
        };
        Ok(match detail {
            Detail::Findings => report,
            Detail::Whole => Report {
                workloads: availability.rows(history),
                start: history.start(),
                rounds: history.rounds(),
                displaced: history.displaced(),
                replay: history.replayed(),
                end: history.end(),
                events: history.events(),
                nodes: load::nodes(dump, history.cluster),
                zones: load::zones(dump, history.cluster),
                ..report
            },
        })
    }
}

impl Report {
    fn blank(subject: Subject, scope: Scope) -> Self {
        Self {
            verdict: Verdict::Fail,
            converged: false,
            findings: Vec::new(),
            already_wrong: Vec::new(),
            in_other_seeds: Vec::new(),
            subject,
            seeds: Seeds { shown: scope.seed, ..Seeds::default() },
            scope,
            kubernetes_version: Default::default(),
            steps: Vec::new(),
            workloads: Vec::new(),
            start: Default::default(),
            rounds: Vec::new(),
            displaced: Vec::new(),
            replay: None,
            end: Default::default(),
            events: Vec::new(),
            comparison: None,
            nodes: Vec::new(),
            zones: Vec::new(),
            plugins: Vec::new(),
            failures: Vec::new(),
            warnings: Vec::new(),
            timings: Timings::default(),
            never_settles: false,
        }
    }
}

impl Trial<'_> {
    /// The report on a component that failed while it was being loaded, so that nothing could run.
    pub(crate) fn failed_to_load(&self, failure: Failure) -> Report {
        let subject = Subject { name: failure.plugin.clone(), ..Subject::default() };
        let scope = self.scope(self.now.map_or_else(Time::this_second, Time::from), self.seed);
        let failures = vec![failure];
        Report {
            findings: self.failure_findings(&failures),
            failures,
            ..Report::blank(subject, scope)
        }
    }

    fn scope(&self, now: Time, seed: u64) -> Scope {
        Scope {
            now: now.to_string(),
            seed,
            max_rounds: self.rounds,
            interval_seconds: self.interval.as_secs_f64(),
            guard: self.guard,
            autoscaled: self.autoscaled,
            autoscaler: self.autoscaler.is_some(),
            namespaces: self.safeguards.namespaces.clone(),
            max_evictions_per_hour: self.safeguards.evictions_per_hour,
            pause_while_pending: self.safeguards.pause_while_pending,
            ..Scope::default()
        }
    }
}
