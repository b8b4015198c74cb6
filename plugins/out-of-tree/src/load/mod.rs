//! The Trimaran plugins, which score nodes by their measured use.

mod packing;
mod risk;

use kubetrial_guest::prelude::*;
use serde::de::IgnoredAny;

pub use packing::TargetLoadPacking;
pub use risk::LoadVariationRiskBalancing;

/// Where upstream fetches its metrics. Here the host has them.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct MetricProvider {
    #[serde(rename = "type")]
    kind: Provider,
    #[schemars(with = "Option<String>")]
    address: IgnoredAny,
    #[schemars(with = "Option<String>")]
    token: IgnoredAny,
    #[schemars(with = "Option<bool>")]
    insecure_skip_verify: IgnoredAny,
}

#[derive(Default, PartialEq, Deserialize, JsonSchema)]
enum Provider {
    #[default]
    #[serde(alias = "")]
    KubernetesMetricsServer,
    Prometheus,
    SignalFx,
}

fn warn_of_source(handle: &Handle, provider: &MetricProvider, watcher_address: &str) {
    if provider.kind != Provider::KubernetesMetricsServer || !watcher_address.is_empty() {
        handle.log(
            LogLevel::Warn,
            "metricProvider and watcherAddress are not asked: use comes from NodeMetrics",
        );
    }
}

/// What measured use is a share of. A node that was typed by hand may list no capacity.
fn capacity(node: Node, resource: Resource) -> f64 {
    node.capacity(resource).max(node.allocatable(resource)) as f64
}

/// Scores each node, and says so if none of them is measured.
fn score_measured(
    handle: &Handle,
    pod: Pod,
    nodes: &[Node],
    score: impl Fn(Node) -> Option<f64>,
) -> Vec<i64> {
    let scores: Vec<_> = nodes.iter().map(|&node| score(node)).collect();
    if scores.iter().all(Option::is_none) {
        handle.not_modelled(pod, "measured use, for which there are no NodeMetrics");
    }
    scores
        .into_iter()
        .map(|score| (score.unwrap_or(0.0).round() as i64).clamp(0, MAX_SCORE))
        .collect()
}
