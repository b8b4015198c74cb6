//! LoadVariationRiskBalancing.

use kubetrial_guest::prelude::*;

use super::{MetricProvider, capacity, score_measured, warn_of_source};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Args {
    /// What the deviation is multiplied by. 1 if left out.
    safe_variance_margin: Option<f64>,
    /// Which root of the deviation is taken. 1 if left out.
    safe_variance_sensitivity: Option<f64>,
    /// Has no effect.
    metric_provider: MetricProvider,
    /// Has no effect.
    watcher_address: String,
}

pub struct LoadVariationRiskBalancing {
    margin: f64,
    sensitivity: f64,
}

impl Plugin for LoadVariationRiskBalancing {
    const DESCRIPTION: &str = "Prefers nodes whose measured use is low and steady.";
    type Args = Args;

    fn new(args: Args, handle: &Handle) -> Result<Self> {
        warn_of_source(handle, &args.metric_provider, &args.watcher_address);
        let or_one = |stated: Option<f64>| stated.filter(|it| *it >= 0.0).unwrap_or(1.0);
        let (margin, sensitivity) = (args.safe_variance_margin, args.safe_variance_sensitivity);
        Ok(Self { margin: or_one(margin), sensitivity: or_one(sensitivity) })
    }
}

impl LoadVariationRiskBalancing {
    /// From 0 to 1: half for how full the node would be, half for how much its use swings.
    fn risk(&self, pod: Pod, node: Node, resource: Resource) -> Option<f64> {
        let (average, allocatable) = (node.usage_average(resource)?, node.allocatable(resource));
        if allocatable <= 0 {
            return Some(1.0);
        }
        let share = |amount: i64| (amount as f64 / capacity(node, resource)).min(1.0);
        let fullness = share(average) + pod.request(resource) as f64 / allocatable as f64;
        let deviation = share(node.usage_deviation(resource).unwrap_or(0));
        let swing = self.margin * deviation.powf(1.0 / self.sensitivity);
        Some(fullness.min(1.0).midpoint(swing.min(1.0)))
    }
}

impl Score for LoadVariationRiskBalancing {
    fn score(&mut self, handle: &Handle, pod: Pod, node: Node) -> Result<i64> {
        Ok(self.score_nodes(handle, pod, &[node])?[0])
    }

    fn score_nodes(&mut self, handle: &Handle, pod: Pod, nodes: &[Node]) -> Result<Vec<i64>> {
        Ok(score_measured(handle, pod, nodes, |node| {
            let risks = [Resource::CPU, Resource::MEMORY].map(|it| self.risk(pod, node, it));
            Some((1.0 - risks.into_iter().flatten().reduce(f64::max)?) * MAX_SCORE as f64)
        }))
    }
}
