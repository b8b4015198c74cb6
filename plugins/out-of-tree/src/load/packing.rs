//! TargetLoadPacking.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use kubetrial_guest::ResourceList;
use kubetrial_guest::prelude::*;
use kubetrial_guest::values::Role;

use super::{MetricProvider, capacity, score_measured, warn_of_source};

const CPU: Resource = Resource::CPU;
/// So long after a pod starts, a sample may still miss it.
const REPORTING_INTERVAL: Duration = Duration::from_mins(1);

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Args {
    /// The share of a node's cpu, in percent, up to which it is filled. 40 if left out.
    target_utilization: i64,
    /// What a container with no request or limit is expected to use. 1 core if left out.
    default_requests: Option<ResourceList>,
    /// What a container with no limit is expected to use, in times its request. "1.5" if left out.
    default_requests_multiplier: Option<String>,
    /// Has no effect.
    metric_provider: MetricProvider,
    /// Has no effect.
    watcher_address: String,
}

pub struct TargetLoadPacking {
    target: f64,
    default_cpu: i64,
    multiplier: f64,
    /// The pods that their node's use may not show yet, each with what it is expected to add.
    newcomers: BTreeMap<Node, Vec<(Pod, f64)>>,
}

impl Plugin for TargetLoadPacking {
    const DESCRIPTION: &str =
        "Fills nodes up to a target of measured cpu use, and spreads pods beyond that.";
    type Args = Args;

    fn new(args: Args, handle: &Handle) -> Result<Self> {
        warn_of_source(handle, &args.metric_provider, &args.watcher_address);
        let multiplier = args.default_requests_multiplier.as_deref().unwrap_or("1.5").parse();
        let multiplier = multiplier.ok().filter(|it: &f64| it.is_finite() && *it >= 0.0);
        ensure!(args.target_utilization <= 100, "targetUtilization: must be at most 100");
        Ok(Self {
            target: if args.target_utilization > 0 { args.target_utilization as f64 } else { 40.0 },
            default_cpu: args.default_requests.map_or(1000, |list| list.get(CPU).unwrap_or(0)),
            multiplier: multiplier.context(
                "defaultRequestsMultiplier: must be a number in quotes, such as \"1.5\"",
            )?,
            newcomers: BTreeMap::new(),
        })
    }
}

impl TargetLoadPacking {
    /// In millicores.
    fn expected_use(&self, pod: Pod) -> f64 {
        let resources = pod.container_resources();
        let containers = resources.containers.iter().filter(|it| it.role == Role::Main);
        let uses = containers.map(|it| match (it.limits.get(&CPU), it.requests.get(&CPU)) {
            (Some(limit), _) => *limit as f64,
            (None, Some(request)) => (*request as f64 * self.multiplier).round(),
            (None, None) => self.default_cpu as f64,
        });
        uses.sum::<f64>() + resources.overhead.get(&CPU).map_or(0.0, |it| *it as f64)
    }

    /// It rises from the target to 100 as the node fills up to the target, and falls from the target
    /// to 0 beyond.
    fn score_at(&self, percent: f64) -> f64 {
        if percent <= self.target {
            self.target + (100.0 - self.target) * percent / self.target
        } else {
            self.target * (100.0 - percent).max(0.0) / (100.0 - self.target).max(f64::EPSILON)
        }
    }
}

/// A node's use follows a pod that is measured itself, so that one is new only at first.
fn is_newcomer(handle: &Handle, pod: Pod, node: Node) -> bool {
    let sampled = node.usage_time().filter(|_| pod.usage(CPU).is_none());
    let is_late = |started: SystemTime| {
        started + REPORTING_INTERVAL > sampled.unwrap_or_else(|| handle.now())
    };
    pod.phase() == Phase::Pending || pod.started().is_some_and(is_late)
}

impl WatchPods for TargetLoadPacking {
    fn on_pod(&mut self, handle: &Handle, pod: Pod, event: PodEvent) -> Result<()> {
        match event {
            PodEvent::Placed(node) if is_newcomer(handle, pod, node) => {
                let unseen = self.expected_use(pod) - pod.usage(CPU).unwrap_or(0) as f64;
                self.newcomers.entry(node).or_default().push((pod, unseen.max(0.0)));
            }
            PodEvent::Left(node) => {
                self.newcomers.entry(node).or_default().retain(|(other, _)| *other != pod);
            }
            _ => {}
        }
        Ok(())
    }
}

impl Score for TargetLoadPacking {
    fn score(&mut self, handle: &Handle, pod: Pod, node: Node) -> Result<i64> {
        Ok(self.score_nodes(handle, pod, &[node])?[0])
    }

    fn score_nodes(&mut self, handle: &Handle, pod: Pod, nodes: &[Node]) -> Result<Vec<i64>> {
        let own = self.expected_use(pod);
        Ok(score_measured(handle, pod, nodes, |node| {
            let measured = node.usage_average(CPU)? as f64;
            let newcomers = self.newcomers.get(&node).into_iter().flatten();
            let unseen: f64 =
                newcomers.filter(|it| is_newcomer(handle, it.0, node)).map(|it| it.1).sum();
            let capacity = capacity(node, CPU);
            let percent =
                if capacity > 0.0 { 100.0 * (measured + own + unseen) / capacity } else { 0.0 };
            Some(self.score_at(percent))
        }))
    }
}
