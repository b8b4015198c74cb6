//! A whole trial: the run with the subject, the one without, and the report on both.

use std::time::Instant;

use itertools::Itertools;

use super::controllers::Workloads;
use super::judge::Case;
use super::simulation::Simulation;
use super::{Report, Scheduling, Scope, Subject, Trial, Verdict, comparison, load};
use crate::Result;
use crate::cluster::{Cluster, Time};
use crate::sandbox::{Bundle, Failure, Timings};

impl Trial<'_> {
    pub(super) fn run_here(&self, dump: &Cluster) -> Result<Report> {
        let started = Instant::now();
        let setups = self.setups()?;
        self.host.bundle(Bundle::Scheduler)?;
        let compiled = Instant::now();

        let now = self.start_time();
        let workloads = Workloads::new(dump);
        let mut run = Simulation::run(self, &setups.with, dump, now)?;
        let baseline = setups.without.as_ref().map(|it| Simulation::run(self, it, dump, now));
        let mut baseline = baseline.transpose()?;
        if let Some(baseline) = baseline.as_mut().filter(|_| setups.tries_scheduler)
            && run.history().placements + baseline.history().placements == 0
        {
            run.replay(dump, &workloads);
            baseline.replay(dump, &workloads);
        }

        let comparison = baseline.as_ref().map(|it| comparison::compare(dump, &run, it));
        let (plugins, failures) = (run.usage(), run.failures());
        let case = Case {
            trial: self,
            setups: &setups,
            dump,
            workloads: &workloads,
            run: &run,
            baseline: baseline.as_ref(),
            comparison: comparison.as_ref(),
            plugins: &plugins,
            failures: &failures,
        };
        let findings = case.findings()?;
        let of_policy = run.reports().take(1).flat_map(|report| report.warnings.clone());
        let warnings = of_policy.chain(run.framework().warnings()).unique().collect();
        let end = run.world.cluster();
        Ok(Report {
            verdict: Verdict::of(&findings.added, self.fail_on),
            converged: run.has_converged(),
            findings: findings.added,
            already_wrong: findings.prior,
            subject: setups.subject,
            scope: self.scope(now, workloads.iter().map(|it| it.replicas.len()).sum()),
            start: run.start(),
            rounds: run.rounds(),
            replay: run.replayed(),
            comparison,
            nodes: load::nodes(dump, &end),
            zones: load::zones(dump, &end),
            plugins,
            failures,
            warnings,
            timings: Timings {
                load_seconds: 0.0,
                compile_seconds: (compiled - started).as_secs_f64(),
                run_seconds: compiled.elapsed().as_secs_f64(),
            },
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
            scope: self.scope(self.start_time(), 0),
            start: Scheduling::default(),
            rounds: Vec::new(),
            replay: None,
            comparison: None,
            nodes: Vec::new(),
            zones: Vec::new(),
            plugins: Vec::new(),
            failures,
            warnings: Vec::new(),
            timings: Timings::default(),
        }
    }

    fn start_time(&self) -> Time {
        self.now.map_or_else(Time::this_second, Time::from)
    }

    fn scope(&self, now: Time, pod_count: usize) -> Scope {
        Scope {
            pod_count,
            now: now.to_string(),
            seed: self.seed,
            max_rounds: self.rounds,
            interval_seconds: self.interval.as_secs_f64(),
            guard: self.guard,
            autoscaled: self.autoscaled,
        }
    }
}
