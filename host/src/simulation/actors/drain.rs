//! `kubectl drain --ignore-daemonsets --delete-emptydir-data --force`, on one node after another.

use std::collections::VecDeque;
use std::time::Duration;

use itertools::Itertools;

use crate::cluster::{BudgetRule, NodeId, PodId, Time};
use crate::simulation::api::{Api, Timer};
use crate::simulation::log::{Cause, Change};

const RETRY_AFTER: Duration = Duration::from_secs(5);

pub(super) struct Drain {
    step: usize,
    nodes: VecDeque<NodeId>,
    /// The pods of the current node that have not gone, each with the answer if that was no.
    pods: Vec<(PodId, Option<String>)>,
    /// When it last asked, and how long the log was before that.
    asked: (Time, usize),
    retry_at: Option<Time>,
    /// kubectl ends with an error, once the node's other pods have gone.
    has_failed: bool,
}

impl Drain {
    pub fn new(api: &Api, step: usize, nodes: Vec<NodeId>) -> Self {
        let asked = (api.now(), 0);
        Self {
            step,
            nodes: nodes.into(),
            pods: Vec::new(),
            asked,
            retry_at: None,
            has_failed: false,
        }
    }

    /// Whether it changed anything.
    pub fn advance(&mut self, api: &mut Api) -> bool {
        self.pods.retain(|(pod, _)| !api.is_gone(*pod));
        if self.pods.is_empty() {
            return !self.has_failed && self.begin_next_node(api);
        }
        let (at, entries) = self.asked;
        if self.retry_at.is_some_and(|at| at <= api.now()) {
            self.ask(api);
            return true;
        }
        // The answer stays the same for as long as nothing happens.
        if self.retry_at.is_none()
            && api.log.len() > entries
            && self.pods.iter().any(|it| it.1.is_some())
        {
            let next = super::next_tick(at, RETRY_AFTER, api.now());
            self.retry_at = Some(next);
            api.timeline.set(Timer::Retry(self.step), next, Cause::Step(self.step));
        }
        false
    }

    fn begin_next_node(&mut self, api: &mut Api) -> bool {
        self.stop(api);
        let Some(node) = self.nodes.pop_front() else { return false };
        api.cordon(&[node], Cause::Step(self.step));
        let stays = |pod: PodId| {
            api.controllers[api.pod(pod).controller].kind.is_per_node()
                && !api.pod_record(pod).is_finished()
        };
        self.pods = api
            .pods_on(node)
            .into_iter()
            .filter(|pod| !stays(*pod))
            .map(|pod| (pod, None))
            .collect();
        // kubectl asks for all at once, so chance decides which come first.
        if self.pods.len() > 1 {
            api.world.draw_lot();
            fastrand::Rng::with_seed(api.world.seed()).shuffle(&mut self.pods);
        }
        self.ask(api);
        true
    }

    fn ask(&mut self, api: &mut Api) {
        (self.asked, self.retry_at) = ((api.now(), api.log.len()), None);
        let cause = Cause::Step(self.step);
        for (pod, refusal) in &mut self.pods {
            if api.is_gone(*pod) || api.pod_record(*pod).is_terminating() {
                *refusal = None;
                continue;
            }
            let objection = api.evict(*pod, None, cause).err();
            if let Some(objection) = objection.as_ref().filter(|_| refusal.is_none()) {
                self.has_failed |= objection.rule == BudgetRule::Several;
                api.record(
                    Change::EvictionRefused { pod: *pod, why: objection.message.as_str().into() },
                    cause,
                );
            }
            *refusal = objection.map(|objection| objection.message);
        }
    }

    pub fn stop(&mut self, api: &mut Api) {
        self.retry_at = None;
        api.timeline.cancel(Timer::Retry(self.step));
    }

    /// What keeps it from ending, with the pods in the way.
    pub fn obstacle(&self, api: &Api) -> Option<(String, Vec<PodId>)> {
        let refused = self.pods.iter().find(|(_, refusal)| refusal.is_some());
        let Some((pod, refusal)) = refused.or(self.pods.first()) else {
            return self
                .has_failed
                .then(|| ("a pod was under more than one budget".into(), Vec::new()));
        };
        let cluster = api.cluster();
        let node = api.pod(*pod).node.map_or("", |node| &cluster.node_record(node).name);
        let why = match refusal {
            Some(refusal) => format!("cannot be evicted from {node}: {refusal}"),
            None if api.pod(*pod).node.is_some_and(|it| api.is_node_up(it)) => {
                format!("does not end on {node}")
            }
            None => format!("never ends, since {node} is not ready"),
        };
        Some((
            format!("{} {why}", cluster.pod_key(*pod)),
            self.pods.iter().map(|it| it.0).collect_vec(),
        ))
    }
}
