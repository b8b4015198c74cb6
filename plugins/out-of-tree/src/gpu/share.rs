//! Open-Gpu-Share.

use kubetrial_guest::ObjectName;
use kubetrial_guest::prelude::*;

use super::devices::{self, Devices, INDEX};
use super::fragmentation::{TaskCounts, TypicalPodsConfig, Workload};
use super::task::{Leftover, MODEL, Task, WHOLE};
use super::{DimExtMethod, NormMethod, score};

const NO_ROOM: &str = "node(s) had no GPU with enough room";

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Args {
    /// Which of a node's GPUs a pod gets that needs part of one. `best` if left out.
    gpu_sel_method: Method,
    /// Has no effect.
    dim_ext_method: Option<DimExtMethod>,
    /// Has no effect.
    norm_method: Option<NormMethod>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Method {
    #[default]
    Best,
    Worst,
    Random,
    #[serde(rename = "FGDScore")]
    FgdScore,
}

pub struct OpenGpuShare {
    method: Method,
    may_annotate: bool,
    devices: Devices,
    counted: TaskCounts,
}

impl Plugin for OpenGpuShare {
    const DESCRIPTION: &str = "Lets pods share a GPU, and gives each its devices.";
    type Args = Args;

    fn new(args: Args, handle: &Handle) -> Result<Self> {
        let may_annotate = handle.may_write("Pod");
        if !may_annotate {
            let warning =
                "without --allow write:Pod, no pod is told its GPUs, and FGDScore guesses them";
            handle.log(LogLevel::Warn, warning);
        }
        let (devices, counted) = Default::default();
        Ok(Self { method: args.gpu_sel_method, may_annotate, devices, counted })
    }
}

impl WatchPods for OpenGpuShare {
    fn on_pod(&mut self, _: &Handle, pod: Pod, event: PodEvent) -> Result<()> {
        self.devices.notice(pod, event);
        if self.method == Method::FgdScore {
            self.counted.notice(pod, event);
        }
        Ok(())
    }
}

impl WatchNodes for OpenGpuShare {
    fn on_nodes(&mut self, _: &Handle, _: &[Node]) -> Result<()> {
        self.devices.notice_nodes();
        Ok(())
    }
}

/// It reads none, and so its choices outlive their changes.
impl WatchObjects for OpenGpuShare {
    fn on_object(&mut self, _: &Handle, _: &ObjectName) -> Result<()> {
        Ok(())
    }
}

impl OpenGpuShare {
    fn judge(&mut self, task: &Task, node: Node) -> Status {
        if task.milli == 0 {
            Status::SUCCESS
        } else if task.milli > WHOLE || task.count > devices::count_on(node) {
            Status::unresolvable("node(s) had too few GPUs")
        } else if !task.takes_model(node.label(MODEL).as_deref()) {
            Status::unresolvable("node(s) had GPUs of another model")
        } else if !task.fits(&self.devices.free_on(node)) {
            Status::unschedulable(NO_ROOM)
        } else {
            Status::SUCCESS
        }
    }

    fn choose(&self, handle: &Handle, task: &Task, left: &Leftover) -> Result<Vec<usize>> {
        let mut roomy: Vec<_> = task.roomy(&left.free).collect();
        Ok(match self.method {
            _ if task.count > 1 || task.milli == WHOLE => task.best_fit(&left.free),
            Method::Best => task.best_fit(&left.free),
            Method::Worst => Vec::from_iter(roomy.into_iter().min_by_key(|it| -left.free[*it])),
            Method::Random => vec![roomy.remove((handle.random() % roomy.len() as u64) as usize)],
            Method::FgdScore => {
                // Nothing is scored where only one node is feasible.
                let scored =
                    handle.read_published_state::<Workload>(score::NAME, score::WORKLOAD)?;
                let own = || self.counted.workload(&TypicalPodsConfig::default());
                scored.unwrap_or_else(own).steepest_descent(left, task).0
            }
        })
    }
}

impl Filter for OpenGpuShare {
    fn filter(&mut self, _: &Handle, pod: Pod, node: Node) -> Result<Status> {
        Ok(self.judge(&Task::of(pod), node))
    }

    fn filter_nodes(&mut self, _: &Handle, pod: Pod, nodes: &[Node]) -> Result<Statuses> {
        let task = Task::of(pod);
        Ok(nodes.iter().map(|&node| self.judge(&task, node)).collect())
    }
}

impl Reserve for OpenGpuShare {
    fn reserve(&mut self, handle: &Handle, pod: Pod, node: Node) -> Result<Status> {
        let task = Task::of(pod);
        if task.milli == 0 {
            return Ok(Status::SUCCESS);
        }
        let mut left = Leftover::of(node, self.devices.free_without(node, Some(pod)));
        // The node counts the pod's cpu already.
        left.cpu = left.cpu.saturating_add(task.cpu);
        if !task.fits(&left.free) {
            return Ok(Status::unschedulable(NO_ROOM));
        }
        let asked_for = devices::annotated(pod, &task, left.free.len())
            .filter(|devices| devices.iter().all(|it| left.free[*it] >= task.milli));
        let devices = asked_for.map_or_else(|| self.choose(handle, &task, &left), Ok)?;
        if self.may_annotate {
            let names: Vec<_> = devices.iter().map(usize::to_string).collect();
            handle.annotate(INDEX, &names.join("-"))?;
        }
        self.devices.assign(pod, node, devices);
        Ok(Status::SUCCESS)
    }

    /// The devices are free again once the pod has left the node.
    fn unreserve(&mut self, _: &Handle, _: Pod, _: Node) {}
}
