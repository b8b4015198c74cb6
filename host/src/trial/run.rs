//! A trial with one seed: the run with the subject, the one without, and the report on both.

use itertools::Itertools;

use super::availability::Availability;
use super::history::History;
use super::judge::{Case, Side};
use super::setup::{Descheduling, Setup, Setups};
use super::{Report, Scheduling, Scope, Seeds, Subject, Trial, Verdict, comparison, ledger, load};
use crate::cluster::{Cluster, Time};
use crate::descheduler::{self, Descheduler};
use crate::sandbox::{Failure, Timings, World};
use crate::simulation::controllers::Inventory;
use crate::simulation::log::Change;
use crate::simulation::{self, Settings, Simulation, Step};
use crate::{Host, Result};

/// What the runs of all seeds have in common.
pub(super) struct Ground<'a> {
    pub dump: &'a Cluster,
    pub inventory: Inventory,
    pub setups: Setups,
    pub steps: Vec<Step>,
    pub now: Time,
}

/// A report, with the cluster that its run left.
pub(crate) struct Ending {
    pub report: Report,
    #[cfg_attr(not(feature = "cli"), expect(dead_code))]
    pub cluster: (Cluster, Time),
    pub(super) has_drawn_lot: bool,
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

    fn has_placed_a_pod(&self) -> bool {
        self.simulation
            .api()
            .log
            .iter()
            .any(|it| matches!(it.change, Change::Bound { by_scheduler: true, .. }))
    }

    fn read<T>(&self, ground: &Ground, read: impl FnOnce(Side) -> T) -> T {
        let api = self.simulation.api();
        let cluster = api.cluster().clone();
        let history = History::new(ground.dump, &cluster, &self.simulation, &api, &ground.steps);
        let availability = Availability::new(&history, &ground.inventory);
        read(Side { run: self, history: &history, availability: &availability })
    }
}

impl Trial<'_> {
    fn simulate(&self, ground: &Ground, host: &Host, setup: &Setup, seed: u64) -> Result<Run> {
        let (descheduling, probe) = match &setup.descheduling {
            Descheduling::Nothing => (None, None),
            Descheduling::Rounds(policy) => {
                let descheduling = simulation::Descheduling {
                    policy,
                    fences: &self.fences,
                    guard: self.guard.then_some(&setup.config),
                    rounds: self.rounds,
                    interval: self.interval,
                    watches_for_lots: self.seeds > 1 && seed == self.seed,
                };
                (Some(descheduling), None)
            }
            Descheduling::Probe(policy) => {
                let descheduler = Descheduler::new(host, policy).ignore_budgets();
                (
                    None,
                    Some(descheduler.run_in(&World::new(ground.dump.clone(), ground.now, seed))?),
                )
            }
        };
        let (config, ready_after) = (&setup.config, self.ready_after);
        let settings = Settings {
            host,
            config,
            descheduling,
            steps: &ground.steps,
            now: ground.now,
            seed,
            ready_after,
        };
        Ok(Run {
            simulation: Simulation::run(&settings, ground.dump, ground.inventory.clone())?,
            probe,
        })
    }

    pub(super) fn run_seed(&self, ground: &Ground, seed: u64) -> Result<Ending> {
        let setups = &ground.setups;
        let mut run = self.simulate(ground, self.host, &setups.with, seed)?;
        // A plugin on trial that stands in a bundled one's place is compared with that.
        let host = self.host.restoring(&self.plugins);
        let mut baseline =
            setups.without.as_ref().map(|it| self.simulate(ground, &host, it, seed)).transpose()?;
        let cluster = run.simulation.end_state();
        if let Some(baseline) = baseline.as_mut().filter(|_| setups.tries_scheduler)
            && !run.has_placed_a_pod()
            && !baseline.has_placed_a_pod()
        {
            run.simulation.replay();
            baseline.simulation.replay();
        }
        let report = run.read(ground, |with| match &baseline {
            Some(baseline) => {
                baseline.read(ground, |without| self.report(ground, seed, with, Some(without)))
            }
            None => self.report(ground, seed, with, None),
        })?;
        let has_drawn_lot =
            baseline.iter().chain([&run]).any(|it| it.simulation.api().world.has_drawn_lot());
        Ok(Ending { report, cluster, has_drawn_lot })
    }

    fn report(
        &self,
        ground: &Ground,
        seed: u64,
        with: Side,
        without: Option<Side>,
    ) -> Result<Report> {
        let (Side { run, history, availability }, dump) = (with, ground.dump);
        let comparison = without.map(|without| comparison::compare(with, without));
        let (plugins, failures) = (ledger::usage(run), ledger::failures(run));
        let case = Case {
            trial: self,
            setups: &ground.setups,
            with,
            without,
            comparison: comparison.as_ref(),
            plugins: &plugins,
            failures: &failures,
        };
        let findings = case.findings()?;
        let of_policy = run.reports().take(1).flat_map(|report| report.warnings.clone());
        let warnings = of_policy.chain(run.simulation.framework().warnings());
        let mut scope = self.scope(ground.now, seed);
        scope.pod_count = dump.active_pod_ids().count();
        scope.node_count = dump.node_ids().count();
        scope.seconds = history.seconds(history.api.now());
        Ok(Report {
            verdict: Verdict::of(&findings.added, self.fail_on),
            converged: history.has_converged(),
            findings: findings.added,
            already_wrong: findings.prior,
            subject: ground.setups.subject.clone(),
            scope,
            kubernetes_version: dump.kubernetes_version(),
            seeds: Seeds::default(),
            steps: history.steps(&ground.steps),
            workloads: availability.rows(history),
            start: history.start(),
            rounds: history.rounds(),
            replay: history.replayed(),
            events: history.events(),
            comparison,
            nodes: load::nodes(dump, history.cluster),
            zones: load::zones(dump, history.cluster),
            plugins,
            failures,
            warnings: warnings.chain(ground.inventory.warnings.clone()).unique().collect(),
            timings: Timings::default(),
        })
    }

    /// The report on a component that failed while it was being loaded, so that nothing could run.
    pub(crate) fn failed_to_load(&self, failure: Failure) -> Report {
        let subject = Subject { name: failure.plugin.clone(), ..Subject::default() };
        let failures = vec![failure];
        Report {
            verdict: Verdict::Fail,
            converged: false,
            findings: self.failure_findings(&failures),
            already_wrong: Vec::new(),
            subject,
            scope: self.scope(self.now.map_or_else(Time::this_second, Time::from), self.seed),
            kubernetes_version: Default::default(),
            seeds: Seeds { shown: self.seed, ..Seeds::default() },
            steps: Vec::new(),
            workloads: Vec::new(),
            start: Scheduling::default(),
            rounds: Vec::new(),
            replay: None,
            events: Vec::new(),
            comparison: None,
            nodes: Vec::new(),
            zones: Vec::new(),
            plugins: Vec::new(),
            failures,
            warnings: Vec::new(),
            timings: Timings::default(),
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
            namespaces: self.fences.namespaces.clone(),
            max_evictions_per_hour: self.fences.evictions_per_hour,
            pause_while_pending: self.fences.pause_while_pending,
            ..Scope::default()
        }
    }
}
