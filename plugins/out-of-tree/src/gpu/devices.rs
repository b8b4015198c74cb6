//! Which pod has which of a node's GPUs.

use std::collections::{BTreeMap, BTreeSet};

use kubetrial_guest::prelude::*;

use super::task::{COUNT, Task, WHOLE};

/// The annotation that has a pod's devices, such as `0-1`.
pub const INDEX: &str = "alibabacloud.com/gpu-index";
const MOST_DEVICES: i64 = 1024;
/// Choices are forgotten once they outnumber the pods twice over, and by so many more.
const SPARE_CHOICES: usize = 1024;

#[derive(Default)]
struct Tenants {
    pods: Vec<Pod>,
    /// Until the pods change.
    free: Option<Vec<i64>>,
}

/// Devices that no annotation may show.
struct Choice {
    node: Node,
    devices: Vec<usize>,
    /// A guess gives way to an annotation.
    is_guess: bool,
}

#[derive(Default)]
pub struct Devices {
    nodes: BTreeMap<Node, Tenants>,
    /// By UID. A pod that leaves keeps its entry, since it comes back after a what-if, and as one
    /// that terminates.
    choices: BTreeMap<String, Choice>,
    pod_count: usize,
}

pub fn count_on(node: Node) -> usize {
    let resource = Resource::named(COUNT);
    node.capacity(resource).max(node.allocatable(resource)).clamp(0, MOST_DEVICES) as usize
}

/// Those that a pod's annotation names, if the node has them and they are as many as it needs.
pub fn annotated(pod: Pod, task: &Task, on_node: usize) -> Option<Vec<usize>> {
    let annotations = pod.current_annotations();
    let named =
        annotations.get(INDEX)?.split('-').map(|it| it.parse().ok().filter(|it| *it < on_node));
    let devices = named.collect::<Option<BTreeSet<usize>>>()?;
    (devices.len() == task.count).then(|| devices.into_iter().collect())
}

impl Devices {
    pub fn notice(&mut self, pod: Pod, event: PodEvent) {
        let node = match event {
            PodEvent::Placed(node) | PodEvent::Left(node) => Some(node),
            PodEvent::Changed => pod.node().filter(|_| !pod.is_finished()),
            _ => None,
        };
        let Some(node) = node.filter(|_| Task::of(pod).milli > 0) else { return };
        let tenants = self.nodes.entry(node).or_default();
        self.pod_count -= tenants.pods.len();
        tenants.pods.retain(|other| *other != pod);
        tenants.pods.extend((event != PodEvent::Left(node)).then_some(pod));
        self.pod_count += tenants.pods.len();
        tenants.free = None;
    }

    pub fn notice_nodes(&mut self) {
        self.nodes.values_mut().for_each(|tenants| tenants.free = None);
    }

    /// What is left of each device.
    pub fn free_on(&mut self, node: Node) -> Vec<i64> {
        if let Some(free) = self.nodes.get(&node).and_then(|tenants| tenants.free.clone()) {
            return free;
        }
        let free = self.free_without(node, None);
        self.nodes.entry(node).or_default().free = Some(free.clone());
        free
    }

    /// A pod whose devices nothing tells is taken to have the fullest that would do.
    pub fn free_without(&mut self, node: Node, left_out: Option<Pod>) -> Vec<i64> {
        let (mut free, mut unknown) = (vec![WHOLE; count_on(node)], Vec::new());
        let pods = self.nodes.get(&node).into_iter().flat_map(|tenants| &tenants.pods);
        for &pod in pods.filter(|pod| Some(**pod) != left_out) {
            let task = Task::of(pod);
            match self.devices_of(pod, &task, node, free.len()) {
                Some(devices) => devices.into_iter().for_each(|it| free[it] -= task.milli),
                None => unknown.push((pod, task)),
            }
        }
        unknown.sort_by_key(|(_, task)| -task.milli);
        for (pod, task) in unknown {
            let devices = task.best_fit(&free);
            devices.iter().for_each(|it| free[*it] -= task.milli);
            self.choices.insert(pod.uid(), Choice { node, devices, is_guess: true });
        }
        free.into_iter().map(|left| left.max(0)).collect()
    }

    fn devices_of(&self, pod: Pod, task: &Task, node: Node, on_node: usize) -> Option<Vec<usize>> {
        let holds = |it: &&Choice| it.node == node && it.devices.iter().all(|it| *it < on_node);
        match self.choices.get(&pod.uid()).filter(holds) {
            Some(Choice { devices, is_guess: false, .. }) => Some(devices.clone()),
            guess => annotated(pod, task, on_node).or(guess.map(|it| it.devices.clone())),
        }
    }

    pub fn assign(&mut self, pod: Pod, node: Node, devices: Vec<usize>) {
        if self.choices.len() > 2 * self.pod_count + SPARE_CHOICES {
            let pods = self.nodes.values().flat_map(|tenants| &tenants.pods);
            let uids: BTreeSet<_> = pods.map(|pod| pod.uid()).collect();
            self.choices.retain(|uid, _| uids.contains(uid));
        }
        self.choices.insert(pod.uid(), Choice { node, devices, is_guess: false });
        self.nodes.entry(node).or_default().free = None;
    }
}
