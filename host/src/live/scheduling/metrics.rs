//! The metrics of `run-scheduler`. Those that start with `scheduler_` have upstream's names and labels.

use std::sync::atomic::AtomicU64;
use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use super::Mode;
use super::shadow::Agreement;
use crate::scheduler::Pending;

type Labels<const N: usize> = [(&'static str, String); N];

#[derive(Clone, Copy)]
pub(super) enum AttemptResult {
    Scheduled,
    Unschedulable,
    Error,
}

pub(super) struct Metrics {
    attempts: Family<Labels<2>, Counter>,
    attempt_seconds: Family<Labels<2>, Histogram>,
    pod_seconds: Family<Labels<1>, Histogram>,
    pod_attempts: Histogram,
    pending: Family<Labels<1>, Gauge>,
    failures: Family<Labels<1>, Counter>,
    compared: Family<Labels<1>, Counter>,
    agreement: Gauge<f64, AtomicU64>,
    preemptions: Counter,
    victims: Histogram,
    pub algorithm_seconds: Histogram,
    pub leader: Gauge,
}

fn milliseconds_and_up() -> Histogram {
    Histogram::new(exponential_buckets(0.001, 2.0, 15))
}

impl Metrics {
    pub fn new(registry: &mut Registry, mode: &Mode) -> Self {
        let it = Self {
            attempts: Family::default(),
            attempt_seconds: Family::new_with_constructor(milliseconds_and_up),
            pod_seconds: Family::new_with_constructor(|| {
                Histogram::new(exponential_buckets(0.01, 2.0, 20))
            }),
            pod_attempts: Histogram::new(exponential_buckets(1.0, 2.0, 5)),
            pending: Family::default(),
            failures: Family::default(),
            compared: Family::default(),
            agreement: Gauge::default(),
            preemptions: Counter::default(),
            victims: Histogram::new(exponential_buckets(1.0, 2.0, 7)),
            algorithm_seconds: milliseconds_and_up(),
            leader: Gauge::default(),
        };
        let own = registry.sub_registry_with_prefix("kubetrial");
        own.register("plugin_failures", "Crashes of plugins", it.failures.clone());
        own.register("leader", "Whether this process schedules", it.leader.clone());
        let is_shadow = matches!(mode, Mode::Shadow);
        own.register("dry_run", "Whether this is a shadow", ConstGauge::new(i64::from(is_shadow)));
        if is_shadow {
            it.agreement.set(f64::NAN);
            own.register("shadow_pods", "Pods that were compared", it.compared.clone());
            own.register(
                "shadow_agreement_ratio",
                "The share on which both agree",
                it.agreement.clone(),
            );
            return it;
        }
        let upstream = registry.sub_registry_with_prefix("scheduler");
        upstream.register("schedule_attempts", "Attempts to schedule", it.attempts.clone());
        upstream.register(
            "scheduling_attempt_duration_seconds",
            "Time of an attempt, with binding",
            it.attempt_seconds.clone(),
        );
        upstream.register(
            "scheduling_algorithm_duration_seconds",
            "Time in the framework",
            it.algorithm_seconds.clone(),
        );
        upstream.register(
            "pod_scheduling_sli_duration_seconds",
            "Time until a pod is bound",
            it.pod_seconds.clone(),
        );
        upstream.register(
            "pod_scheduling_attempts",
            "Attempts until a pod is bound",
            it.pod_attempts.clone(),
        );
        upstream.register("pending_pods", "Pods that wait", it.pending.clone());
        upstream.register("preemption_attempts", "Preemptions", it.preemptions.clone());
        upstream.register("preemption_victims", "Victims of a preemption", it.victims.clone());
        it
    }

    pub fn attempt(&self, profile: &str, result: AttemptResult, took: Duration) {
        let result = match result {
            AttemptResult::Scheduled => "scheduled",
            AttemptResult::Unschedulable => "unschedulable",
            AttemptResult::Error => "error",
        };
        let labels = [("profile", profile.to_owned()), ("result", result.to_owned())];
        self.attempts.get_or_create(&labels).inc();
        self.attempt_seconds.get_or_create(&labels).observe(took.as_secs_f64());
    }

    pub fn bound(&self, attempts: u32, waited: Duration) {
        let label = if attempts < 15 { attempts.to_string() } else { "15+".into() };
        self.pod_seconds.get_or_create(&[("attempts", label)]).observe(waited.as_secs_f64());
        self.pod_attempts.observe(attempts.into());
    }

    pub fn preempted(&self, victims: usize) {
        self.preemptions.inc();
        self.victims.observe(victims as f64);
    }

    pub fn queues(&self, Pending { active, unschedulable, gated }: Pending, backing_off: usize) {
        let queues = [
            ("active", active),
            ("backoff", backing_off),
            ("unschedulable", unschedulable),
            ("gated", gated),
        ];
        for (queue, pods) in queues {
            self.pending.get_or_create(&[("queue", queue.to_owned())]).set(pods as i64);
        }
    }

    pub fn crashed(&self, plugin: &str) {
        self.failures.get_or_create(&[("plugin", plugin.to_owned())]).inc();
    }

    pub fn compared(&self, result: Agreement) {
        let counter =
            |it: Agreement| self.compared.get_or_create_owned(&[("result", it.name().to_owned())]);
        counter(result).inc();
        let agreed = counter(Agreement::Same).get() + counter(Agreement::AsGood).get();
        let all: u64 = Agreement::ALL.into_iter().map(|it| counter(it).get()).sum();
        self.agreement.set(agreed as f64 / all as f64);
    }

    pub fn stand_by(&self) {
        self.leader.set(0);
        self.pending.clear();
    }
}
