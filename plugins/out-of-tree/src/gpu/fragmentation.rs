//! The paper's measure: how much of a node's idle GPUs a task drawn from the workload could not use.

use std::collections::BTreeMap;

use kubetrial_guest::prelude::*;

use super::task::{Leftover, Task, WHOLE};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct TypicalPodsConfig {
    /// Whether pods that need no GPU belong to the workload.
    is_involved_cpu_pods: bool,
    /// The commonest tasks are taken until they make up this percentage. 60 if left out.
    pod_popularity_threshold: u8,
    /// They are taken so many at a time. 10 if left out.
    pod_increase_step: u16,
    /// A task of whole GPUs counts for this much more with each.
    gpu_res_weight: f64,
}

/// How many of the cluster's pods, placed or not, there are of each task.
#[derive(Default)]
pub struct TaskCounts(BTreeMap<Task, u32>);

/// The typical tasks, each with its share of them.
#[derive(Serialize, Deserialize)]
pub struct Workload(Vec<(Task, f64)>);

impl TaskCounts {
    pub fn notice(&mut self, pod: Pod, event: PodEvent) {
        match event {
            PodEvent::Added => *self.0.entry(Task::of(pod)).or_default() += 1,
            PodEvent::Removed => _ = self.0.entry(Task::of(pod)).and_modify(|count| *count -= 1),
            _ => {}
        }
    }

    pub fn workload(&self, config: &TypicalPodsConfig) -> Workload {
        let or = |stated: u16, default| if stated == 0 { default } else { stated };
        let counted = self
            .0
            .iter()
            .filter(|(task, count)| **count > 0 && (config.is_involved_cpu_pods || task.milli > 0));
        let weighed = counted.map(|(task, count)| {
            let whole = if task.milli == WHOLE { task.count as f64 } else { 0.0 };
            (task, f64::from(*count) * (1.0 + whole * config.gpu_res_weight.max(0.0)))
        });
        let mut tasks: Vec<_> = weighed.collect();
        tasks.sort_by(|a, b| b.1.total_cmp(&a.1));
        let weight = |tasks: &[(&Task, f64)]| tasks.iter().map(|it| it.1).sum::<f64>();
        let wanted =
            weight(&tasks) * f64::from(or(config.pod_popularity_threshold.into(), 60)) / 100.0;
        let (mut taken, mut covered) = (0, 0.0);
        for step in tasks.chunks(or(config.pod_increase_step, 10).into()) {
            if covered < wanted {
                (taken, covered) = (taken + step.len(), covered + weight(step));
            }
        }
        Workload(
            tasks[..taken].iter().map(|(task, it)| (Task::clone(task), it / covered)).collect(),
        )
    }
}

impl Workload {
    /// In thousandths of a GPU. To a task that cannot run on the node, or needs no GPU, all of it
    /// is lost.
    fn fragmentation(&self, node: &Leftover) -> f64 {
        let lost = |task: &Task| -> i64 {
            let runs = task.milli > 0
                && task.cpu <= node.cpu
                && task.fits(&node.free)
                && task.takes_model(node.model.as_deref());
            node.free.iter().filter(|free| !runs || **free < task.milli).sum()
        };
        self.0.iter().map(|(task, share)| share * lost(task) as f64).sum()
    }

    /// The devices on which a task lowers fragmentation most, and by how much.
    pub fn steepest_descent(&self, node: &Leftover, task: &Task) -> (Vec<usize>, f64) {
        let mut options = vec![task.best_fit(&node.free)];
        if task.count == 1 && task.fits(&node.free) {
            let is_first = |it: &usize| !node.free[..*it].contains(&node.free[*it]);
            options = task.roomy(&node.free).filter(is_first).map(|it| vec![it]).collect();
        }
        let left = options.into_iter().map(|it| (self.fragmentation(&node.after(task, &it)), it));
        let (least, devices) = left.min_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or_default();
        (devices, self.fragmentation(node) - least)
    }
}
