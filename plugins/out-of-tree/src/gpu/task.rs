//! What a pod asks of a node's GPUs, and what a node has left.

use std::rc::Rc;

use kubetrial_guest::prelude::*;

pub const COUNT: &str = "alibabacloud.com/gpu-count";
pub const MODEL: &str = "alibabacloud.com/gpu-card-model";
const MILLI: &str = "alibabacloud.com/gpu-milli";
/// One whole GPU.
pub const WHOLE: i64 = 1000;

#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Task {
    pub cpu: i64,
    /// Of each of its GPUs, in thousandths. 0 for a pod that needs none.
    pub milli: i64,
    pub count: usize,
    /// Those that will do, with `|` between. Empty for any.
    models: String,
}

impl Task {
    /// An annotation that is no number asks for what no node has, and not for nothing.
    pub fn of(pod: Pod) -> Self {
        let plain = Self { cpu: pod.scored(Resource::CPU), ..Self::default() };
        if !pod.has_annotation(MILLI) {
            return plain;
        }
        let annotations = pod.annotations();
        let number =
            |key| annotations.get(key).map_or(1, |it| it.trim().parse().unwrap_or(u16::MAX));
        match number(MILLI) {
            0 => plain,
            milli => Self {
                milli: milli.into(),
                count: number(COUNT).max(1).into(),
                models: annotations.get(MODEL).unwrap_or_default().into(),
                ..plain
            },
        }
    }

    pub fn takes_model(&self, model: Option<&str>) -> bool {
        let mut wanted = self.models.split('|').filter(|it| !it.is_empty()).peekable();
        wanted.peek().is_none() || wanted.any(|it| Some(it) == model)
    }

    /// The devices that have room for its share.
    pub fn roomy<'a>(&self, free: &'a [i64]) -> impl Iterator<Item = usize> + use<'a> {
        let milli = self.milli;
        (0..free.len()).filter(move |device| free[*device] >= milli)
    }

    pub fn fits(&self, free: &[i64]) -> bool {
        self.roomy(free).count() >= self.count
    }

    /// The fullest devices that will do. If too few will, the emptiest of the others too.
    pub fn best_fit(&self, free: &[i64]) -> Vec<usize> {
        let mut devices: Vec<_> = (0..free.len()).collect();
        devices.sort_by_key(|it| (free[*it] < self.milli, (free[*it] - self.milli).abs()));
        devices.truncate(self.count);
        devices.sort_unstable();
        devices
    }
}

/// What is left of a node.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Leftover {
    pub cpu: i64,
    /// For each device.
    pub free: Vec<i64>,
    pub model: Option<Rc<str>>,
}

impl Leftover {
    pub fn of(node: Node, free: Vec<i64>) -> Self {
        let cpu = node.allocatable(Resource::CPU) - node.scored(Resource::CPU);
        Self { cpu, free, model: node.label(MODEL) }
    }

    pub fn after(&self, task: &Task, devices: &[usize]) -> Self {
        let mut left = Self { cpu: self.cpu.saturating_sub(task.cpu), ..self.clone() };
        devices.iter().for_each(|device| left.free[*device] -= task.milli);
        left
    }
}
