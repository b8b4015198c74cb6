//! FGDScore.

use std::collections::BTreeMap;

use kubetrial_guest::prelude::*;

use super::devices::Devices;
use super::fragmentation::{TaskCounts, TypicalPodsConfig};
use super::task::{Leftover, Task, WHOLE};
use super::{DimExtMethod, NormMethod};

pub const NAME: &str = "FGDScore";
/// The key under which it publishes the workload that it went by.
pub const WORKLOAD: &str = "workload";

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Args {
    /// Which of the cluster's pods stand for those to come.
    typical_pods_config: TypicalPodsConfig,
    /// Has no effect.
    dim_ext_method: Option<DimExtMethod>,
    /// Has no effect.
    norm_method: Option<NormMethod>,
}

pub struct FgdScore {
    config: TypicalPodsConfig,
    devices: Devices,
    counted: TaskCounts,
}

impl Plugin for FgdScore {
    const DESCRIPTION: &str = "Prefers the node on which a pod leaves the GPUs least fragmented.";
    type Args = Args;

    fn new(args: Args, _: &Handle) -> Result<Self> {
        let (devices, counted) = Default::default();
        Ok(Self { config: args.typical_pods_config, devices, counted })
    }
}

impl WatchPods for FgdScore {
    fn on_pod(&mut self, _: &Handle, pod: Pod, event: PodEvent) -> Result<()> {
        self.devices.notice(pod, event);
        self.counted.notice(pod, event);
        Ok(())
    }
}

impl Score for FgdScore {
    fn score(&mut self, handle: &Handle, pod: Pod, node: Node) -> Result<i64> {
        Ok(self.score_nodes(handle, pod, &[node])?[0])
    }

    fn score_nodes(&mut self, handle: &Handle, pod: Pod, nodes: &[Node]) -> Result<Vec<i64>> {
        let (task, workload) = (Task::of(pod), self.counted.workload(&self.config));
        handle.publish_state(WORKLOAD, &workload)?;
        // Many nodes have the same left.
        let mut known = BTreeMap::new();
        let score = |&node: &Node| {
            let left = Leftover::of(node, self.devices.free_on(node));
            *known.entry(left).or_insert_with_key(|left| {
                let (_, descent) = workload.steepest_descent(left, &task);
                (MAX_SCORE as f64 / (1.0 + (-descent / WHOLE as f64).exp())) as i64
            })
        };
        Ok(nodes.iter().map(score).collect())
    }
}
