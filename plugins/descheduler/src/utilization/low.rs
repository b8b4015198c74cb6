use kubetrial_guest::prelude::*;

use super::drain::{Drain, Until};
use super::usage::{Load, METRIC_RESOURCE, Source};
use super::{
    Limits, Thresholds, evictable, give_up, idle_objection, percentage, percentages,
    remark_on_nodes,
};
use crate::common::order::sort_by_rank;
use crate::common::scope::{Names, Scope};
use crate::common::{ensure_one_of, lists};

const KUBERNETES_METRICS: &str = "KubernetesMetrics";
const PROMETHEUS: &str = "Prometheus";

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Args {
    /// Read both thresholds as distances from the mean.
    use_deviation_thresholds: bool,
    /// A node is underused at or below all of these percentages.
    thresholds: Thresholds,
    /// A node is overused above any of these percentages.
    target_thresholds: Thresholds,
    /// Act only if more nodes than this are underused.
    number_of_nodes: i64,
    /// Go by measured use instead of requests.
    metrics_utilization: Option<Metrics>,
    /// Only `exclude` can be set.
    evictable_namespaces: Names,
    eviction_limits: EvictionLimits,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct Metrics {
    /// Deprecated: the same as the source KubernetesMetrics.
    metrics_server: bool,
    /// KubernetesMetrics or Prometheus.
    source: String,
    prometheus: Option<Prometheus>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Prometheus {
    /// Gives each node a value from 0 to 1, labelled `instance`.
    query: String,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct EvictionLimits {
    /// The most pods to evict from one node.
    node: Option<u64>,
}

pub struct LowNodeUtilization {
    source: Source,
    resources: Vec<Resource>,
    thresholds: Limits,
    targets: Limits,
    from_mean: bool,
    number_of_nodes: i64,
    per_node: Option<u64>,
    scope: Scope,
}

impl Plugin for LowNodeUtilization {
    const DESCRIPTION: &str = "Evicts pods from overused nodes while underused ones have room.";
    type Args = Args;

    fn new(args: Args, handle: &Handle) -> Result<Self> {
        let Args { thresholds, target_thresholds: targets, .. } = &args;
        thresholds.validate("thresholds")?;
        targets.validate("targetThresholds")?;
        ensure!(
            thresholds.listed().eq(targets.listed()),
            "thresholds and targetThresholds must list the same resources"
        );
        for ((name, low), high) in thresholds.0.iter().zip(targets.0.values()) {
            ensure!(
                low <= high || args.use_deviation_thresholds,
                "thresholds.{name}: must not be above targetThresholds.{name}"
            );
        }
        let source = match &args.metrics_utilization {
            Some(metrics) => metrics.source(handle, thresholds).context("metricsUtilization")?,
            None => Source::Requests,
        };
        let resources = match source {
            Source::Prometheus(_) => vec![Resource::named(METRIC_RESOURCE)],
            _ => thresholds.tracked(),
        };
        Ok(Self {
            source,
            thresholds: thresholds.limits(&resources),
            targets: targets.limits(&resources),
            resources,
            from_mean: args.use_deviation_thresholds,
            number_of_nodes: args.number_of_nodes,
            per_node: args.eviction_limits.node,
            scope: evictable(args.evictable_namespaces)?,
        })
    }
}

impl Metrics {
    fn source(&self, handle: &Handle, thresholds: &Thresholds) -> Result<Source> {
        ensure!(
            !self.metrics_server || ![KUBERNETES_METRICS, PROMETHEUS].contains(&&*self.source),
            "only one of source and metricsServer can be set"
        );
        ensure!(
            self.source != KUBERNETES_METRICS || self.prometheus.is_none(),
            "prometheus cannot be set with the source {KUBERNETES_METRICS}"
        );
        let source = if self.metrics_server { KUBERNETES_METRICS } else { &self.source };
        ensure!(!source.is_empty(), "set source to {KUBERNETES_METRICS} or {PROMETHEUS}");
        ensure_one_of("source", source, &[KUBERNETES_METRICS, PROMETHEUS])?;
        let query = self.prometheus.as_ref().map_or("", |prometheus| &prometheus.query);
        if source == PROMETHEUS {
            ensure!(!query.is_empty(), "the source {PROMETHEUS} needs prometheus.query");
            ensure!(
                thresholds.0.keys().eq([METRIC_RESOURCE]),
                "with the source {PROMETHEUS}, the thresholds must list only {METRIC_RESOURCE}"
            );
        } else if let Some(other) = thresholds.tracked().get(3) {
            bail!("{KUBERNETES_METRICS} measures cpu, memory and pods, but not {other}");
        }
        let (usable, needs) = match source {
            PROMETHEUS => (
                Source::Prometheus(query.into()),
                "a live cluster, since a dump holds no time series",
            ),
            _ => (
                Source::Metrics,
                "in a dump the output of \
                 `kubectl get nodes.metrics.k8s.io,pods.metrics.k8s.io -A -o json`",
            ),
        };
        ensure!(
            lists(&handle.metrics_providers(), source),
            "the source {source} needs an entry in the policy's `metricsProviders`, and {needs}"
        );
        Ok(usable)
    }
}

impl Balance for LowNodeUtilization {
    fn balance(&mut self, handle: &Handle, nodes: &[Node]) -> Result<()> {
        let loads = self.source.loads(handle, nodes, &self.resources)?;
        let (thresholds, targets) = match self.from_mean {
            true => (
                around_mean(&loads, &self.thresholds, -1.0),
                around_mean(&loads, &self.targets, 1.0),
            ),
            false => (self.thresholds.clone(), self.targets.clone()),
        };
        let (idle, others): (Vec<Load>, Vec<Load>) = loads.into_iter().partition(|load| {
            !load.node.is_unschedulable() && load.first_above(&thresholds).is_none()
        });
        let (busy, others): (Vec<Load>, Vec<Load>) =
            others.into_iter().partition(|load| load.first_above(&targets).is_some());

        let resources = &self.resources;
        let above_targets = percentages(resources, &targets);
        for loads in [&idle, &others] {
            remark_on_nodes(handle, loads, &|load| {
                let fill = load.describe(resources, &targets);
                format!("its node is at {fill}, which is not above {above_targets}")
            });
        }
        let below = percentages(resources, &thresholds);
        let objection = idle_objection(idle.len(), nodes.len(), self.number_of_nodes, &below)
            .or_else(|| {
                busy.is_empty().then(|| format!("no node is overused (above {above_targets})"))
            });
        if let Some(why) = objection {
            give_up(handle, &busy, &why);
            return Ok(());
        }

        let mut sources: Vec<&Load> = busy.iter().collect();
        sort_by_rank(&mut sources, |load| !load.bulk());
        let reason = |load: &Load| {
            let place = load.first_above(&targets).unwrap_or_default();
            let [fill, target] =
                [load.percent(place), targets[place]].map(|p| percentage(p.unwrap_or_default()));
            format!("its node is overused: {} is at {fill}, above {target}", resources[place])
        };
        Drain {
            handle,
            source: &self.source,
            resources,
            targets: &targets,
            until: Until::WithinTargets,
            per_node: self.per_node,
            scope: &mut self.scope,
            picks: &|_| Ok(true),
            reason: &reason,
        }
        .run(&sources, &idle)
    }
}

/// Limits at these distances below or above the mean of the nodes that have each resource.
fn around_mean(loads: &[Load], distances: &Limits, direction: f64) -> Limits {
    let limit = |(place, distance): (usize, &Option<f64>)| {
        let percents: Vec<f64> = loads.iter().filter_map(|load| load.percent(place)).collect();
        let distance = distance.filter(|_| !percents.is_empty())?;
        let mean = percents.iter().sum::<f64>() / percents.len() as f64;
        Some((mean + direction * distance).clamp(0.0, 100.0))
    };
    distances.iter().enumerate().map(limit).collect()
}
