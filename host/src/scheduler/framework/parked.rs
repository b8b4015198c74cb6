//! The pods that were turned down, and the changes that wake them: kube-scheduler's queueing hints.

use indexmap::IndexMap;
use itertools::Itertools;
use rustc_hash::FxBuildHasher;

use crate::cluster::{Cluster, PodId, Time};
use crate::scheduler::config::Cure;

/// Something that happened to a pod, and may help another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Event {
    Bound,
    /// It left its node.
    Left,
    /// It lost the nomination that held room for it.
    Unnominated,
    /// It gave up its place after waiting at Permit.
    Released,
}

/// What may change the answer for one pod.
pub(super) struct Hints {
    /// One for each plugin that objected.
    pub cures: Vec<Cure>,
    /// Room that another pod gives up at Permit is of no use to a pod that had a node itself.
    pub heeds_releases: bool,
    /// When to try it again though nothing has happened.
    pub retry_at: Option<Time>,
}

impl Hints {
    fn wake(&self, cluster: &Cluster, pod: PodId, event: Event, other: PodId) -> bool {
        let is_tied = || cluster.pod_record(pod).is_tied_to(cluster.pod_record(other));
        match event {
            Event::Released => self.heeds_releases,
            Event::Bound | Event::Left | Event::Unnominated => {
                self.cures.iter().any(|cure| match cure {
                    Cure::NodeChange => false,
                    Cure::Departure => event != Event::Bound,
                    Cure::TiedPod => is_tied(),
                    Cure::Anything => true,
                })
            }
        }
    }
}

#[derive(Default)]
pub(super) struct Parked {
    /// Each with the number of events that came before it was parked.
    pods: IndexMap<PodId, (Hints, usize), FxBuildHasher>,
    /// Those that have not been held against the pods yet.
    events: Vec<(Event, PodId)>,
    earlier_events: usize,
}

impl Parked {
    pub fn add(&mut self, pod: PodId, hints: Hints) {
        self.pods.insert(pod, (hints, self.earlier_events + self.events.len()));
    }

    /// Says whether it was parked.
    pub fn remove(&mut self, pod: PodId) -> bool {
        self.pods.swap_remove(&pod).is_some()
    }

    pub fn record(&mut self, event: Event, pod: PodId) {
        if !self.pods.is_empty() {
            self.events.push((event, pod));
        }
    }

    pub fn take_all(&mut self) -> Vec<PodId> {
        self.pods.drain(..).map(|(pod, _)| pod).collect()
    }

    /// Takes out the pods that an event since their parking may have helped, each with that event.
    pub fn take_woken(&mut self, cluster: &Cluster) -> Vec<(PodId, Event)> {
        if self.events.is_empty() {
            return Vec::new();
        }
        let numbers = self.earlier_events..self.earlier_events + self.events.len();
        self.earlier_events = numbers.end;
        // Of the replicas of a workload, the last one's event stands for all.
        let latest_first = numbers.zip(self.events.drain(..)).rev();
        let distinct = latest_first.unique_by(|(_, (event, pod))| {
            let record = cluster.pod_record(*pod);
            (*event, record.group.class(), record.terms.class())
        });
        let events = distinct.collect_vec();
        let mut woken = Vec::new();
        self.pods.retain(|pod, (hints, seen)| {
            let mut unseen = events.iter().take_while(|(number, _)| number >= seen);
            let cause =
                unseen.find(|(_, (event, other))| hints.wake(cluster, *pod, *event, *other));
            woken.extend(cause.map(|(_, (event, _))| (*pod, *event)));
            cause.is_none()
        });
        woken
    }

    pub fn next_retry(&self) -> Option<Time> {
        self.pods.values().filter_map(|(hints, _)| hints.retry_at).min()
    }

    pub fn take_due(&mut self, now: Time) -> Vec<PodId> {
        let due =
            self.pods.extract_if(.., |_, (hints, _)| hints.retry_at.is_some_and(|at| at <= now));
        due.map(|(pod, _)| pod).collect()
    }
}
