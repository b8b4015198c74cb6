//! Every node's kubelet: a bound pod runs at once and is ready later, and a deleted one uses its
//! whole grace period. On a node that is down, nothing happens.

use std::time::Duration;

use itertools::Itertools;
use rustc_hash::FxHashSet;

use crate::cluster::{NodeId, Phase, PodId, Readiness};
use crate::simulation::api::{Api, Timer};
use crate::simulation::log::{Assumption, Cause, Change, Entry};

/// No container starts in no time, and an outage of none would not show.
const QUICKEST_START: Duration = Duration::from_secs(1);
/// A pod that is still there this long after its grace period is held by something unknown.
const STUCK_AFTER: Duration = Duration::from_mins(1);

pub(super) struct Kubelet {
    /// For a pod of which nothing else tells.
    ready_after: Duration,
    /// The pods that are unready in the dump though their node is up, and so stay unready.
    unsound: FxHashSet<PodId>,
}

impl Kubelet {
    pub fn start(api: &mut Api, ready_after: Duration) -> Self {
        let cluster = api.cluster();
        let is_unsound = |pod: &PodId| {
            !cluster.pod_record(*pod).is_up()
                && cluster.node_of(*pod).is_some_and(|it| api.is_node_up(it))
        };
        let unsound = cluster.pod_ids().filter(is_unsound).collect();
        let stopping = cluster.pod_ids().filter_map(|pod| {
            let (record, now) = (cluster.pod_record(pod), api.now());
            let deadline = record.deletion.filter(|at| now.since(*at) < STUCK_AFTER)?;
            let grace = Duration::from_secs(record.traits.termination_grace_seconds.into());
            api.is_node_up(cluster.node_of(pod)?)
                .then(|| (pod, deadline.clamp(now, now.after(grace))))
        });
        let stopping = stopping.collect_vec();
        drop(cluster);
        stopping
            .into_iter()
            .for_each(|(pod, at)| api.timeline.set(Timer::Stop(pod), at, Cause::Dump));
        Self { ready_after, unsound }
    }

    pub fn observe(&self, api: &mut Api, &Entry { cause, ref change, .. }: &Entry) {
        match *change {
            Change::Bound { pod, node, by_scheduler } => {
                if !by_scheduler && api.cluster().is_overfilled(node) {
                    api.record(Change::Assumed { pod, assumption: Assumption::Overfills }, cause);
                }
                self.tend(api, pod, node, cause);
            }
            Change::LeftToOtherScheduler(pod) => self.run(api, pod, cause),
            Change::Deleted(deletion) => {
                api.timeline.cancel(Timer::Ready(deletion.pod));
                deletion
                    .node
                    .into_iter()
                    .for_each(|node| self.tend(api, deletion.pod, node, cause));
            }
            Change::Node(node, _) => {
                api.pods_on(node).into_iter().for_each(|pod| self.tend(api, pod, node, cause));
            }
            _ => {}
        }
    }

    /// Brings a pod in line with the state of its node.
    fn tend(&self, api: &mut Api, pod: PodId, node: NodeId, cause: Cause) {
        if api.is_gone(pod) {
            return;
        }
        let record = api.pod_record(pod);
        let (deletion, is_up, phase) = (record.deletion, record.is_up(), record.status.phase);
        drop(record);
        if !api.is_node_up(node) {
            [Timer::Ready(pod), Timer::Stop(pod)]
                .into_iter()
                .for_each(|it| api.timeline.cancel(it));
            if is_up {
                api.set_readiness(pod, Readiness::Unready, cause);
            }
        } else if self.unsound.contains(&pod) && api.pod(pod).removal.is_none() {
            // It stays as the dump has it.
        } else if let Some(deadline) = deletion {
            api.timeline.set_by(Timer::Stop(pod), deadline.max(api.now()), cause);
        } else if !is_up && !matches!(phase, Phase::Succeeded | Phase::Failed) {
            self.run(api, pod, cause);
        }
    }

    fn run(&self, api: &mut Api, pod: PodId, cause: Cause) {
        if api.pod_record(pod).status.phase != Phase::Running {
            api.set_readiness(pod, Readiness::Unready, cause);
        }
        let template = &api.controllers[api.pod(pod).template];
        if template.is_broken {
            return;
        }
        let probe = api.pod_record(pod).traits.probe_delay_seconds.filter(|seconds| *seconds > 0);
        let probe = probe.map(|seconds| Duration::from_secs(seconds.into()));
        let delay = template.ready_after.max(probe).unwrap_or(self.ready_after);
        api.timeline.set_by(Timer::Ready(pod), api.now().after(delay.max(QUICKEST_START)), cause);
    }
}

pub(super) fn make_ready(api: &mut Api, pod: PodId, cause: Cause) {
    api.set_readiness(pod, Readiness::Ready, cause);
}
