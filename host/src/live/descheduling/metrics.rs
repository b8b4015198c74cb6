//! The metrics of `run`. Those that start with `descheduler_` have upstream's names and labels.

use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;

use super::{Mode, Safeguards};
use crate::cluster::Cluster;
use crate::descheduler::Report;
use crate::sandbox::Cause;

const SECONDS: [f64; 15] =
    [0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 25.0, 50.0, 100.0, 250.0, 500.0];

type Labels = Vec<(&'static str, String)>;

pub(super) struct Metrics {
    evicted: Family<Labels, Counter>,
    refused: Family<Labels, Counter>,
    failures: Family<Labels, Counter>,
    cycles: Histogram,
    strategies: Family<Labels, Histogram>,
    pub leader: Gauge,
    pub paused: Gauge,
}

fn labels<const N: usize>(names: [&'static str; N], values: [&str; N]) -> Labels {
    names.into_iter().zip(values.map(str::to_owned)).collect()
}

impl Metrics {
    pub fn new(registry: &mut Registry, mode: Mode) -> Self {
        let metrics = Self {
            evicted: Family::default(),
            refused: Family::default(),
            failures: Family::default(),
            cycles: Histogram::new(SECONDS),
            strategies: Family::new_with_constructor(|| Histogram::new(SECONDS)),
            leader: Gauge::default(),
            paused: Gauge::default(),
        };
        let build = Family::<Labels, Gauge>::default();
        build.get_or_create(&labels(["DeschedulerVersion"], [env!("CARGO_PKG_VERSION")])).set(1);

        let upstream = registry.sub_registry_with_prefix("descheduler");
        upstream.register("pods_evicted", "Evictions asked for", metrics.evicted.clone());
        upstream.register("loop_duration_seconds", "Time of a cycle", metrics.cycles.clone());
        upstream.register(
            "strategy_duration_seconds",
            "Time of a plugin",
            metrics.strategies.clone(),
        );
        upstream.register("build_info", "The version of kubetrial", build);
        let own = registry.sub_registry_with_prefix("kubetrial");
        own.register("evictions_refused", "Evictions refused", metrics.refused.clone());
        own.register("plugin_failures", "Failures of plugins", metrics.failures.clone());
        own.register("leader", "Whether this process runs the cycles", metrics.leader.clone());
        own.register("paused", "Whether replacements are pending", metrics.paused.clone());
        own.register(
            "dry_run",
            "Whether this is a dry run",
            ConstGauge::new(i64::from(mode == Mode::DryRun)),
        );
        metrics
    }

    /// `cluster` is the one that the cycle began with.
    pub fn record(
        &self,
        report: &Report,
        cluster: &Cluster,
        safeguards: &Safeguards,
        took: Duration,
    ) {
        let count = |result, plugin, profile, pod| {
            let node = cluster.node_of(pod).map_or("", |node| &cluster.node_record(node).name);
            let namespace = cluster.pod_record(pod).namespace.as_str();
            let names = ["result", "strategy", "profile", "namespace", "node"];
            self.evicted
                .get_or_create(&labels(names, [result, plugin, profile, namespace, node]))
                .inc();
        };
        for eviction in &report.evictions {
            count("success", &eviction.plugin, &eviction.profile, eviction.id);
        }
        for refused in &report.refused {
            let values = [refused.cause.name(), &refused.plugin, &refused.profile];
            self.refused.get_or_create(&labels(["cause", "plugin", "profile"], values)).inc();
            if let Some(result) =
                upstream_result(refused.cause).filter(|_| safeguards.covers(&refused.pod))
            {
                count(result, &refused.plugin, &refused.profile, refused.id);
            }
        }
        for failure in &report.failures {
            self.failures.get_or_create(&labels(["plugin"], [&failure.plugin])).inc();
        }
        for usage in &report.plugins {
            let labels = labels(["strategy", "profile"], [&usage.plugin, &usage.profile]);
            self.strategies.get_or_create(&labels).observe(usage.timings.total_seconds);
        }
        self.cycles.observe(took.as_secs_f64());
    }
}

/// How upstream labels a failed eviction. None for what it would not count as an attempt.
pub(super) fn upstream_result(cause: Cause) -> Option<&'static str> {
    match cause {
        Cause::NodeLimit => Some("maximum number of evicted pods per node reached"),
        Cause::NamespaceLimit => Some("maximum number of evicted pods per namespace reached"),
        Cause::TotalLimit => {
            Some("maximum number of evicted pods per a descheduling cycle reached")
        }
        Cause::Budget | Cause::Denied | Cause::Gone | Cause::Error => Some("error"),
        Cause::Protected | Cause::Guard => None,
    }
}
