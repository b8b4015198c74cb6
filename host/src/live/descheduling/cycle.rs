//! One cycle on the cache as it is.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use super::gate::{Gate, Memory};
use super::ledger::Ledger;
use super::metrics::upstream_result;
use super::{Mode, Run};
use crate::descheduler::{Descheduler, Report};
use crate::live::cache::Cache;
use crate::live::lease::Term;
use crate::live::{kinds, lock};
use crate::text::count;
use crate::{InputError, Result};

/// A policy's limit can refuse thousands of pods in each cycle.
const MOST_FAILURE_EVENTS: usize = 100;

/// None if the cache has gone stale in the meantime.
pub(super) fn run(
    run: &Arc<Run>,
    cache: &Arc<Cache>,
    term: Option<&Term>,
    memory: &mut Memory,
) -> Result<Option<Report>> {
    let Run { session, settings, metrics, .. } = &**run;
    let started = Instant::now();
    if settings.mode == Mode::DryRun {
        memory.ledger = leaders_ledger(run)?;
    }
    let mut usage = Vec::new();
    if settings.policy.metrics_providers().iter().any(|name| name == "KubernetesMetrics") {
        for kind in [kinds::NODE_METRICS, kinds::POD_METRICS] {
            match session.list_objects(&kind) {
                Ok(objects) => usage.push((kind, objects)),
                Err(error) if settings.interval.is_none() => return Err(error),
                // The plugins that need no usage can still work.
                Err(error) => tracing::warn!("{error}"),
            }
        }
    }
    let Ok(mut view) = cache.view() else { return Ok(None) };
    view.kinds.extend(usage);

    let gate = Gate::open(run, cache, term, std::mem::take(memory), &mut view);
    metrics.paused.set(gate.is_closed().into());
    let gate = Arc::new(Mutex::new(gate));
    let cluster = view.cluster().map_err(|error| InputError::new(session.server(), error));
    let load_seconds = started.elapsed().as_secs_f64();
    let outcome = cluster.map_err(Into::into).and_then(|cluster| {
        let mut descheduler = Descheduler::new(&settings.host, &settings.policy)
            .seed(settings.seed)
            .backend(gate.clone());
        if let Some(config) = &settings.guard {
            descheduler = descheduler.guard(config);
        }
        descheduler.run(&cluster).map(|report| (report, cluster))
    });
    let mut gate = lock(&gate);
    *memory = std::mem::take(&mut gate.memory);
    let (mut report, cluster) = outcome?;
    report.timings.load_seconds = load_seconds;

    if settings.policy.reports_failed_evictions && !gate.is_closed() {
        let failed = report.refused.iter().filter(|refused| {
            upstream_result(refused.cause).is_some() && settings.safeguards.covers(&refused.pod)
        });
        failed
            .take(MOST_FAILURE_EVENTS)
            .for_each(|refused| gate.announce_failure(&refused.pod, &refused.message));
    }
    metrics.record(&report, &cluster, &settings.safeguards, started.elapsed());
    if settings.interval.is_some() {
        tracing::info!(
            "cycle done{}: {}, {}, {}",
            if settings.mode == Mode::DryRun { " as a dry run" } else { "" },
            count(report.evictions.len(), "eviction"),
            count(report.refused.len(), "refusal"),
            count(report.failures.len(), "failure"),
        );
    }
    Ok(Some(report))
}

/// A dry run goes by what has really been evicted, and not by its own earlier cycles.
fn leaders_ledger(run: &Run) -> Result<Ledger, InputError> {
    let Some(lease) = run.lease.as_ref().filter(|_| run.settings.safeguards.need_ledger()) else {
        return Ok(Ledger::default());
    };
    let note = run.session.until_stopped(lease.peek()).transpose().unwrap_or_else(|error| {
        tracing::warn!("cannot read the Lease, so earlier evictions are not counted: {error}");
        None
    });
    lease.ledger_in(&note.unwrap_or_default())
}
