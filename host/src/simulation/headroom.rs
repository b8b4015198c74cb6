//! How many more replicas of a workload would get a node.

use std::sync::Arc;

use itertools::Itertools;

use super::api::PodIdentity;
use super::controllers::{ControllerId, ControllerKind, Source};
use super::what_if::WhatIf;
use crate::cluster::{NodeId, PodId};
use crate::scheduler::{MOST_PODS, Outcome, Scheduled};

/// The most nodes that the scheduler judges for one workload, over all of its pods.
const MOST_EFFORT: usize = 4_000_000;
/// A search for victims costs about as much as judging each node so often.
const PREEMPTION_EFFORT: usize = 8;
const FIRST_BATCH: usize = 16;
const LARGEST_BATCH: usize = 512;

pub(crate) struct Headroom {
    pub more: usize,
    /// How many of those need no victim, if any does.
    pub before_preempting: Option<usize>,
    /// What keeps out one more. None if the search gave up first.
    pub limit: Option<String>,
}

struct Filling<'a, 'b> {
    what_if: &'a mut WhatIf<'b>,
    /// The controller that makes the pods.
    maker: ControllerId,
    ordinal: usize,
    found: Headroom,
}

impl WhatIf<'_> {
    /// For a workload that has all of its pods, and at least one.
    pub(crate) fn headroom(&mut self, workload: ControllerId) -> Headroom {
        let controller = &self.api.controllers[workload];
        let maker = controller.deployment.newest.unwrap_or(workload);
        let ordinal = controller.spec.ordinals.start as usize + controller.replicas;
        if controller.kind == ControllerKind::BarePod {
            let (template, example) = (controller.template, controller.pods.last().copied());
            self.api.controllers[template].example = example.map(|pod| (pod, Source::Missing));
        }
        let found = Headroom { more: 0, before_preempting: None, limit: None };
        let mut filling = Filling { what_if: self, maker, ordinal, found };
        let spare = filling.fill_node_by_node();
        filling.schedule_the_rest(spare.into_iter().collect());
        filling.found
    }
}

impl Filling<'_, '_> {
    fn make_pod(&mut self) -> Result<PodId, Arc<str>> {
        let api = &mut self.what_if.api;
        let maker = &api.controllers[self.maker];
        let identity = match maker.kind {
            ControllerKind::StatefulSet => {
                PodIdentity::Named(format!("{}-{}", maker.name(), self.ordinal))
            }
            _ => PodIdentity::Any,
        };
        let is_made = api.create_pod(self.maker, maker.template, &identity);
        self.ordinal += usize::from(is_made);
        let maker = &api.controllers[self.maker];
        let pod = maker.pods.last().copied().filter(|_| is_made);
        pod.ok_or_else(|| maker.refusal.clone().unwrap_or_default())
    }

    /// Where no node's answer depends on another's pods, one question serves a pod for each node.
    /// Gives a pod that it has made and not placed.
    fn fill_node_by_node(&mut self) -> Option<PodId> {
        let (framework, mut next) = (self.what_if.framework, self.make_pod().ok()?);
        let all = self.what_if.api.cluster().node_ids().collect_vec();
        let mut open = all.clone();
        while self.found.more < MOST_PODS && framework.judges_nodes_apart(next) {
            open = framework.feasible(next, &open);
            if open.is_empty() {
                if self.found.before_preempting.is_some() || !framework.preempts_any_lower(next) {
                    break;
                }
                self.found.before_preempting = Some(self.found.more);
                self.remove_lower_than(next);
                open.clone_from(&all);
                continue;
            }
            for node in open.iter().take(MOST_PODS - self.found.more) {
                self.place(next, *node);
                next = self.make_pod().ok()?;
            }
        }
        Some(next)
    }

    fn place(&mut self, pod: PodId, node: NodeId) {
        self.what_if.api.world.cluster_mut().bind(pod, node);
        self.found.more += 1;
    }

    fn remove_lower_than(&self, pod: PodId) {
        let cluster = &mut *self.what_if.api.world.cluster_mut();
        let is_lower = |other: &PodId| {
            cluster.active_node_of(*other).is_some()
                && cluster.priority_of(*other) < cluster.priority_of(pod)
        };
        let victims = cluster.pod_ids().filter(is_lower).collect_vec();
        victims.into_iter().for_each(|victim| cluster.remove_pod(victim));
    }

    /// In growing batches, since a gang is placed whole or not at all.
    fn schedule_the_rest(&mut self, mut pods: Vec<PodId>) {
        let nodes = self.what_if.api.cluster().node_ids().count();
        let (mut batch, mut effort) = (FIRST_BATCH, 0);
        while self.found.limit.is_none() && effort < MOST_EFFORT && self.found.more < MOST_PODS {
            while pods.len() < batch && self.found.limit.is_none() {
                match self.make_pod() {
                    Ok(pod) => pods.push(pod),
                    Err(refusal) => self.found.limit = Some(refusal.to_string()),
                }
            }
            let (named, free): (Vec<_>, Vec<_>) =
                pods.drain(..).partition(|pod| self.what_if.api.pod(*pod).node.is_some());
            if !named.is_empty() {
                self.found.limit = Some("its template names a node".into());
            }
            for scheduled in self.what_if.framework.schedule(&free) {
                effort += scheduled.evaluated.max(1)
                    + scheduled.nominations.len() * PREEMPTION_EFFORT * nodes;
                self.count(scheduled);
            }
            batch = LARGEST_BATCH.min(2 * batch);
        }
    }

    fn count(&mut self, Scheduled { outcome, nominations, .. }: Scheduled) {
        let found = &mut self.found;
        match outcome {
            Outcome::Placed(_) => {
                if !nominations.is_empty() {
                    found.before_preempting.get_or_insert(found.more);
                }
                found.more += 1;
            }
            Outcome::Gated(why) | Outcome::Unschedulable(why) => found.limit = Some(why.message),
            Outcome::Error(why) => found.limit = Some(why),
            Outcome::OtherScheduler => found.limit = Some("its scheduler is not simulated".into()),
        }
    }
}
