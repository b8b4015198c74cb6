//! Follows how many pods of each workload are ready, from the dump to the end of the run.

use std::time::Duration;

use itertools::Itertools;

use super::WorkloadRow;
use super::history::History;
use crate::cluster::{PodId, Time};
use crate::simulation::controllers::{ControllerId, ControllerKind, Inventory};
use crate::simulation::log::{Cause, Change, Removal};

/// The loss of the last pod that was known to be ready.
pub(super) struct Outage {
    pub workload: ControllerId,
    pub pod: PodId,
    pub cause: Cause,
    pub at: Time,
    pub wanted: usize,
    /// None if it lasts to the end.
    pub length: Option<Duration>,
    /// Pods on nodes that the dump lacks may still serve.
    pub is_in_doubt: bool,
}

#[derive(Clone, Default)]
struct Count {
    wanted: usize,
    ready: usize,
    elsewhere: usize,
    lowest: usize,
    at_start: usize,
    changes: Vec<(u64, usize)>,
    /// The part of `down` that followed the loss of a ready pod.
    in_outages: Duration,
    preempted: usize,
    down: Duration,
    down_since: Option<Time>,
    /// The outage that goes on.
    outage: Option<usize>,
    /// Its pods in the dump that have not finished and are not being deleted.
    of_dump: Vec<PodId>,
    was_there: bool,
}

impl Count {
    /// Changes of one moment and direction are one, so that a dip still shows.
    fn set_ready(&mut self, ready: usize, seconds: u64) {
        let before = self.changes.iter().rev().nth(1).map_or(self.at_start, |(_, ready)| *ready);
        let goes_on = (before < self.ready) == (self.ready < ready);
        self.changes.pop_if(|(at, _)| *at == seconds && goes_on);
        self.changes.push((seconds, ready));
        (self.ready, self.lowest) = (ready, self.lowest.min(ready));
    }

    fn add_downtime(&mut self, length: Option<Duration>) {
        self.down += length.unwrap_or_default();
        self.in_outages += length.filter(|_| self.outage.is_some()).unwrap_or_default();
    }
}

pub(super) struct Availability {
    counts: Vec<Count>,
    pub outages: Vec<Outage>,
}

impl Availability {
    pub fn new(history: &History, inventory: &Inventory) -> Self {
        let (api, dump) = (history.api, history.dump);
        let mut this = Self {
            counts: vec![Count::default(); api.controllers.ids().count()],
            outages: Vec::new(),
        };
        for pod in dump.active_pod_ids() {
            let (count, is_up) =
                (&mut this.counts[api.workload_of(pod).index()], dump.pod_record(pod).is_up());
            count.ready += usize::from(is_up);
            count.elsewhere += usize::from(is_up && dump.is_elsewhere(pod));
            count.of_dump.push(pod);
        }
        for id in inventory.controllers.ids() {
            let (count, controller) = (&mut this.counts[id.index()], &inventory.controllers[id]);
            (count.wanted, count.lowest, count.at_start) =
                (controller.wanted, count.ready, count.ready);
            count.was_there = controller.has_object || !count.of_dump.is_empty();
            count.down_since = (count.ready == 0 && count.wanted > 0).then_some(history.run.start);
        }
        for entry in history.before_replay() {
            let (at, cause) = (entry.at, entry.cause);
            match entry.change {
                Change::Wanted { workload, pods } => {
                    let count = &mut this.counts[workload.index()];
                    (count.wanted, count.was_there) = (pods, true);
                    if pods == 0 {
                        // A DaemonSet that loses its last node is not down, but no longer wanted.
                        let fresh = count.outage.filter(|it| this.outages[*it].at == at);
                        fresh.into_iter().for_each(|it| this.outages[it].wanted = 0);
                        this.end_outage(workload, at);
                    }
                }
                Change::Updated(id) => this.counts[id.index()].was_there = true,
                Change::Ready(pod) => {
                    let count = &mut this.counts[api.workload_of(pod).index()];
                    count.set_ready(count.ready + 1, history.seconds(at));
                    this.end_outage(api.workload_of(pod), at);
                }
                Change::Unready(pod) => this.lose(history, pod, at, cause),
                Change::Deleted(deletion) => {
                    let was_preempted = matches!(deletion.removal, Removal::PreemptedBy(..));
                    this.counts[api.workload_of(deletion.pod).index()].preempted +=
                        usize::from(was_preempted);
                    if deletion.was_up {
                        this.lose(history, deletion.pod, at, cause);
                    }
                }
                _ => {}
            }
        }
        let end =
            history.run.replayed_from.and_then(|it| api.log.get(it)).map_or(api.now(), |it| it.at);
        for count in &mut this.counts {
            count.add_downtime(count.down_since.map(|since| end.since(since)));
        }
        this
    }

    fn lose(&mut self, history: &History, pod: PodId, at: Time, cause: Cause) {
        let workload = history.api.workload_of(pod);
        let count = &mut self.counts[workload.index()];
        count.set_ready(count.ready.saturating_sub(1), history.seconds(at));
        count.elsewhere = count.elsewhere.saturating_sub(history.cluster.is_elsewhere(pod).into());
        if count.ready > count.elsewhere || count.wanted == 0 {
            return;
        }
        let is_in_doubt = count.ready > 0;
        if !is_in_doubt {
            (count.down_since, count.outage) = (Some(at), Some(self.outages.len()));
        }
        self.outages.push(Outage {
            workload,
            pod,
            cause,
            at,
            wanted: count.wanted,
            length: None,
            is_in_doubt,
        });
    }

    fn end_outage(&mut self, workload: ControllerId, at: Time) {
        let count = &mut self.counts[workload.index()];
        let length = count.down_since.take().map(|since| at.since(since));
        count.add_downtime(length);
        if let Some(outage) = count.outage.take() {
            self.outages[outage].length = length;
        }
    }

    /// A workload's pods in the dump that have not finished and are not being deleted.
    pub fn replicas_in_dump(&self, workload: ControllerId) -> &[PodId] {
        &self.counts[workload.index()].of_dump
    }

    /// In the order of their names.
    pub fn rows(&self, history: &History) -> Vec<WorkloadRow> {
        let api = history.api;
        let rows = api.controllers.ids().filter_map(|id| {
            let (controller, count) = (&api.controllers[id], &self.counts[id.index()]);
            let is_listed = count.was_there && controller.parent.is_none();
            let pods = || api.controllers.pods_of(id).filter(|pod| api.is_active(*pod));
            is_listed.then(|| WorkloadRow {
                workload: controller.title(),
                wanted: controller.wanted,
                ready: pods().filter(|pod| api.pod_record(*pod).is_up()).count(),
                pending: pods()
                    .filter(|pod| {
                        history.cluster.is_unscheduled(*pod) && !api.pod_record(*pod).is_up()
                    })
                    .count(),
                ready_at_start: count.at_start,
                ready_over_time: count.changes.clone(),
                lowest_ready: count.lowest,
                is_per_node: controller.kind.is_per_node(),
                outage_seconds: count.in_outages.as_secs(),
                preempted: count.preempted,
                down_seconds: count.down.as_secs(),
                is_touched: count.lowest < count.at_start
                    || controller.cause != Cause::Dump
                        && controller.kind != ControllerKind::DaemonSet
                    || controller.wanted != count.of_dump.len()
                    || count.preempted > 0,
            })
        });
        rows.sorted_by(|a, b| a.workload.cmp(&b.workload)).collect()
    }
}
