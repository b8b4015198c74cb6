//! The rest of a cluster, as the descheduler's evictions meet it: controllers that replace pods,
//! and a scheduler that places the replacements.

use std::rc::Rc;

use super::Outcome;
use super::controllers::{Controller, is_up, replacement_name};
use super::history::{Departure, Displacement, History, Stage, Waiting};
use crate::cluster::{Cluster, NodeId, Phase, PodId, Resource};
use crate::sandbox::World;
use crate::scheduler::{self, Config, Framework, Options, Scheduled};
use crate::{Host, Result};

/// A victim's replacement may preempt in its turn. Priorities end that soon, but a plugin need not
/// go by them.
const PREEMPTION_WAVES: usize = 20;

pub(super) struct Rescheduler {
    pub world: Rc<World>,
    pub framework: Framework,
    pub history: History,
    pub stage: Stage,
    /// Waiting pods that the scheduler has not yet seen.
    untried: Vec<PodId>,
    /// Pods that have stopped waiting, and are not yet ready.
    starting: Vec<PodId>,
}

impl Rescheduler {
    /// Starts by scheduling the pods that are pending.
    pub(super) fn new(host: &Host, world: Rc<World>, config: &Config) -> Result<Self> {
        let framework = Framework::new(host, &world, config, Options::default())?;
        let mut history = History::default();
        let pending = scheduler::pending_pods(&world.cluster());
        history.waiting.extend(pending.into_iter().map(|pod| (pod, Waiting::default())));
        let (untried, starting) = (Vec::new(), Vec::new());
        let mut this = Self { world, framework, history, stage: Stage::Start, untried, starting };
        this.schedule_waiting();
        this.start_pods();
        Ok(this)
    }

    /// Removes a pod if it is still there, and has its controller replace it.
    pub(super) fn displace(&mut self, pod: PodId, departure: Departure) {
        let mut cluster = self.world.cluster_mut();
        let Some(node) = cluster.node_of(pod) else { return };
        if self.history.displacements.contains_key(&pod) {
            return;
        }
        cluster.delete_pod(pod);
        let record = cluster.pod_record(pod);
        let (controller, original) = (Controller::of(record), self.history.original_of(pod));
        if let (Controller::Unknown, Some(owner)) = (controller, record.controller()) {
            let assumed =
                format!("an owner of the kind {} is assumed to replace its pod", owner.kind);
            self.history.assumptions.push((original, assumed));
        }
        let is_replaced = controller.replaces() || departure == Departure::Replayed;
        let displacement = Displacement {
            stage: self.stage,
            departure,
            original,
            node,
            controller,
            was_running: record.phase == Phase::Running,
            was_up: is_up(&cluster, pod),
            outcome: if is_replaced { Outcome::Pending } else { Outcome::Gone },
            to: None,
            obstacle: None,
            placed_later: None,
        };
        self.history.displacements.insert(pod, displacement);
        if !is_replaced {
            return;
        }
        let name = match departure {
            Departure::Replayed => record.name.to_string(),
            _ => replacement_name(&cluster, pod),
        };
        let replacement = cluster.add_replacement(pod, &name, self.world.now());
        self.history.add_replacement(replacement, pod);
        let obstacle = "preemption went round in circles before its turn came".into();
        let waiting = Waiting { replaces: Some(pod), obstacle, lacks_room: false };
        self.history.waiting.insert(replacement, waiting);
        self.untried.push(replacement);
    }

    /// Schedules every pod that waits.
    pub(super) fn schedule_waiting(&mut self) {
        self.untried = self.history.waiting.keys().copied().collect();
        self.untried.sort_by_key(|pod| (self.world.cluster().pod_record(*pod).created, *pod));
        self.schedule_untried();
    }

    /// Schedules the new replacements, and those of the pods that they preempt.
    pub(super) fn schedule_untried(&mut self) {
        for _ in 0..PREEMPTION_WAVES {
            let mut queue = std::mem::take(&mut self.untried);
            queue.retain(|pod| !self.send_home(*pod));
            if queue.is_empty() {
                break;
            }
            let scheduled = self.framework.schedule(&queue);
            // A pod may be placed and then preempted within one call.
            scheduled.iter().for_each(|scheduled| self.record(scheduled));
            for Scheduled { pod, nominations, .. } in scheduled {
                for victim in nominations.into_iter().flat_map(|it| it.victims) {
                    self.displace(victim, Departure::PreemptedBy(pod));
                }
            }
        }
    }

    /// Makes the placed pods ready, which their budgets gain by.
    pub(super) fn start_pods(&mut self) {
        let mut cluster = self.world.cluster_mut();
        for pod in self.starting.drain(..) {
            if !cluster.is_removed(pod) {
                cluster.start_pod(pod, self.world.now());
                self.history.recoveries.push((self.stage, self.history.original_of(pod)));
            }
        }
    }

    /// The displacement that a waiting pod makes good.
    fn displacement_behind(&mut self, pod: PodId) -> Option<&mut Displacement> {
        let replaces = self.history.waiting.get(&pod)?.replaces?;
        self.history.displacements.get_mut(&replaces)
    }

    /// Deals with a pod that belongs on one node. False for any other.
    fn send_home(&mut self, pod: PodId) -> bool {
        let stage = self.stage;
        let behind =
            self.displacement_behind(pod).filter(|it| it.controller == Controller::PerNode);
        let Some((node, left_room)) =
            behind.map(|it| (it.node, it.departure == Departure::Evicted && it.stage == stage))
        else {
            return false;
        };
        if left_room || has_room(&self.world.cluster(), node, pod) {
            self.world.cluster_mut().bind(pod, node);
            self.settle(pod, Some(node));
        } else {
            let name = self.world.cluster().node_record(node).name.clone();
            self.hold(pod, format!("it belongs on {name}, which has no room for it"), false);
        }
        true
    }

    fn record(&mut self, scheduled: &Scheduled) {
        let (pod, original) = (scheduled.pod, self.history.original_of(scheduled.pod));
        let assumed = scheduled.not_modelled.iter().map(|what| (original, what.clone()));
        self.history.assumptions.extend(assumed);
        match &scheduled.outcome {
            scheduler::Outcome::Placed(node) => {
                self.history.placements += 1;
                self.settle(pod, Some(*node));
            }
            scheduler::Outcome::Gated(why) | scheduler::Outcome::Unschedulable(why) => {
                self.hold(pod, why.message.clone(), why.lacks_room());
            }
            scheduler::Outcome::Error(message) => self.hold(pod, message.clone(), false),
            scheduler::Outcome::OtherScheduler => self.leave_to_other_scheduler(pod),
        }
    }

    fn leave_to_other_scheduler(&mut self, pod: PodId) {
        let name = self.world.cluster().pod_record(pod).traits.scheduler_name.clone();
        let assumed = format!("its scheduler, {name}, is not simulated");
        self.history.assumptions.push((self.history.original_of(pod), assumed));
        match self.displacement_behind(pod).map(|it| (it.departure, it.node)) {
            Some((Departure::Replayed, node)) => {
                self.world.cluster_mut().bind(pod, node);
                self.settle(pod, Some(node));
            }
            Some(_) => self.settle(pod, None),
            None => _ = self.history.waiting.swap_remove(&pod),
        }
    }

    /// Ends a pod's wait. Without a node, it is taken to run somewhere.
    fn settle(&mut self, pod: PodId, node: Option<NodeId>) {
        let stage = self.stage;
        match self.displacement_behind(pod) {
            Some(displacement) if displacement.stage == stage => {
                displacement.outcome = match node {
                    Some(node) if node == displacement.node => Outcome::SameNode,
                    Some(_) => Outcome::Moved,
                    None => Outcome::Unknown,
                };
                (displacement.to, displacement.obstacle) = (node, None);
            }
            Some(displacement) => displacement.placed_later = Some(stage),
            None => {}
        }
        self.history.waiting.swap_remove(&pod);
        self.starting.push(pod);
    }

    fn hold(&mut self, pod: PodId, obstacle: String, lacks_room: bool) {
        let stage = self.stage;
        if let Some(displacement) = self.displacement_behind(pod).filter(|it| it.stage == stage) {
            displacement.obstacle = Some(obstacle.clone());
        }
        if let Some(waiting) = self.history.waiting.get_mut(&pod) {
            (waiting.obstacle, waiting.lacks_room) = (obstacle, lacks_room);
        }
    }
}

/// Whether a node's allocatable resources cover a pod on top of `taken`.
pub(super) fn fits(
    cluster: &Cluster,
    node: NodeId,
    pod: PodId,
    taken: impl Fn(&Resource) -> i64,
) -> bool {
    let demands = cluster.pod_record(pod).demands.iter();
    let wanted = demands.map(|(resource, demand)| (resource, demand.requested));
    wanted.chain([(&Resource::Pods, 1)]).all(|(resource, amount)| {
        let allocatable = cluster.node_record(node).allocatable.get(resource).copied();
        amount == 0 || amount <= allocatable.unwrap_or(0).saturating_sub(taken(resource))
    })
}

fn has_room(cluster: &Cluster, node: NodeId, pod: PodId) -> bool {
    fits(cluster, node, pod, |resource| cluster.requested(node, resource))
}
