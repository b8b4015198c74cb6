//! Puts pending pods through the scheduling framework, and deletes the victims of preemption.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::cluster::PodId;
use crate::scheduler::{
    self, Config, Framework, Options, Outcome, Queue, Retries, Scheduled, Victims,
};
use crate::simulation::api::{Api, Timer};
use crate::simulation::log::{Assumption, Cause, Change, Entry, NodeChange, Obstacle, Removal};
use crate::{Host, Result};

pub(super) struct Scheduler {
    pub queue: Queue,
    pub framework: Framework,
    /// The last word on each pod that waits.
    obstacles: FxHashMap<PodId, Rc<Obstacle>>,
    /// What last changed the cluster, and so answers for what a pod of the dump does when it wakes.
    latest: Cause,
    cluster_change: Option<ClusterChange>,
}

/// What has happened to nodes and other objects since the queue was last told.
enum ClusterChange {
    Cordoned,
    Changed,
}

impl Scheduler {
    pub fn start(api: &Api, host: &Host, config: &Config) -> Result<Self> {
        let options = Options { victims: Victims::Terminate, ..Options::default() };
        let framework = Framework::new(host, &api.world, config, options)?;
        let mut queue = framework.queue();
        scheduler::pending_pods(&api.cluster()).into_iter().for_each(|pod| queue.add(pod));
        let obstacles = FxHashMap::default();
        Ok(Self { queue, framework, obstacles, latest: Cause::Dump, cluster_change: None })
    }

    pub fn observe(&mut self, api: &Api, entry: &Entry) {
        match entry.change {
            Change::Created(pod) if api.cluster().is_unscheduled(pod) => self.queue.add(pod),
            Change::Bound { pod, by_scheduler: false, .. } => self.queue.notice_arrival(pod),
            Change::Bound { .. } => {}
            Change::Deleted(deletion) if deletion.node.is_none() => {
                self.obstacles.remove(&deletion.pod);
                self.queue.remove(deletion.pod);
            }
            Change::Deleted(_) => self.queue.notice_deletion(),
            Change::Gone(pod) if api.pod(pod).node.is_some() => self.queue.notice_departure(pod),
            Change::Node(_, NodeChange::Cordoned) => {
                _ = self.cluster_change.get_or_insert(ClusterChange::Cordoned)
            }
            Change::Node(..) | Change::Objects => {
                self.cluster_change = Some(ClusterChange::Changed)
            }
            _ => return,
        }
        self.latest = entry.cause;
    }

    pub fn notice_time(&mut self, cause: Cause) {
        self.latest = cause;
        self.queue.notice_time();
    }

    /// Whether there was anything to do.
    pub fn act(&mut self, api: &mut Api) -> bool {
        match self.cluster_change.take() {
            Some(ClusterChange::Cordoned) => self.queue.notice_cordon(),
            Some(ClusterChange::Changed) => self.queue.notice_change(),
            None => {}
        }
        let Some(Scheduled { pod, outcome, nominations, not_modelled, .. }) =
            self.queue.next_outcome()
        else {
            if self.queue.retries == Retries::Later {
                return false;
            }
            match self.queue.next_deadline() {
                Some(at) => api.timeline.set(Timer::Scheduler, at, self.latest),
                None => api.timeline.cancel(Timer::Scheduler),
            }
            return false;
        };
        let cause = api.pod(pod).cause.or(self.latest);
        for nomination in nominations {
            for victim in nomination.victims {
                let removal = Removal::PreemptedBy(pod, nomination.choice);
                api.delete(api.identity(victim), removal, cause);
            }
        }
        let obstacle = match outcome {
            Outcome::OtherScheduler => {
                // What is pending in the dump is none of this run's business.
                if api.pod(pod).cause != Cause::Dump {
                    api.record(Change::LeftToOtherScheduler(pod), cause);
                }
                return true;
            }
            Outcome::Placed(node) => {
                self.obstacles.remove(&pod);
                api.bind(pod, node, cause);
                if let Some(assumption) = super::volumes::doubt(api, pod, node) {
                    api.record(Change::Assumed { pod, assumption }, cause);
                }
                None
            }
            Outcome::Gated(why) => Some(Obstacle::Gated(why)),
            Outcome::Unschedulable(why) => Some(Obstacle::Unschedulable(why)),
            Outcome::Error(why) => Some(Obstacle::Error(why)),
        };
        if let Some(why) = obstacle.map(Rc::new) {
            if self.obstacles.insert(pod, Rc::clone(&why)).is_some_and(|earlier| earlier == why) {
                api.spend_allowance();
                return true;
            }
            api.record(Change::Unschedulable { pod, why }, cause);
        }
        for gap in not_modelled {
            api.record(Change::Assumed { pod, assumption: Assumption::Scheduling(gap) }, cause);
        }
        true
    }
}
