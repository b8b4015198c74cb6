//! `kubectl drain --ignore-daemonsets --delete-emptydir-data --force` on node after node, and what
//! an upgrade does to each before and after.

use std::collections::VecDeque;
use std::time::Duration;

use itertools::Itertools;

use crate::cluster::{BudgetObjection, BudgetRule, NodeId, PodId, Time};
use crate::simulation::api::{Api, Timer};
use crate::simulation::log::{Cause, Change};
use crate::simulation::scenario::{AfterDrain, DrainOptions, OnBlocked};

const RETRY_AFTER: Duration = Duration::from_secs(5);

/// A pod that keeps its node from being emptied.
#[derive(Clone)]
pub(crate) struct Blocker {
    pub pod: PodId,
    pub node: NodeId,
    /// None if it was evicted, and does not end.
    pub objection: Option<BudgetObjection>,
    /// A sentence about the pod.
    pub why: String,
}

/// A node that is being emptied.
struct DrainingNode {
    node: NodeId,
    /// Those that have not gone, each with the answer if that was no.
    pods: Vec<(PodId, Option<BudgetObjection>)>,
    /// kubectl ends with an error for these, once the node's other pods have gone.
    errors: Vec<Blocker>,
}

pub(super) struct Drain {
    cause: Cause,
    options: DrainOptions,
    nodes: Vec<NodeId>,
    /// How many of those it has begun, and how many it is done with.
    begun: usize,
    ended: usize,
    /// For how many a like node has come.
    replaced: usize,
    under_way: Vec<DrainingNode>,
    /// When each like node that has been ordered comes.
    starting: VecDeque<Time>,
    /// Emptied nodes, with the time at which each is uncordoned.
    returning: VecDeque<(Time, NodeId)>,
    /// Those of the nodes that it has given up.
    blockers: Vec<Blocker>,
    /// When it last asked, and how long the log was before that.
    asked: (Time, usize),
    retry_at: Option<Time>,
}

impl Drain {
    pub fn new(api: &Api, cause: Cause, nodes: Vec<NodeId>, options: DrainOptions) -> Self {
        Self {
            cause,
            options,
            nodes,
            begun: 0,
            ended: 0,
            replaced: 0,
            under_way: Vec::new(),
            starting: VecDeque::new(),
            returning: VecDeque::new(),
            blockers: Vec::new(),
            asked: (api.now(), 0),
            retry_at: None,
        }
    }

    /// Whether it changed anything.
    pub fn advance(&mut self, api: &mut Api) -> bool {
        self.end_node(api) || self.start_nodes(api) || self.begin_node(api) || self.retry(api)
    }

    pub fn is_done(&self) -> bool {
        self.ended == self.nodes.len() && self.returning.is_empty() && self.starting.is_empty()
    }

    fn has_stopped(&self) -> bool {
        self.options.on_blocked == OnBlocked::Stop && !self.blockers.is_empty()
    }

    fn end_node(&mut self, api: &mut Api) -> bool {
        self.under_way.iter_mut().for_each(|it| it.pods.retain(|(pod, _)| !api.is_gone(*pod)));
        let Some(place) = self.under_way.iter().position(|it| it.pods.is_empty()) else {
            return false;
        };
        let DrainingNode { node, errors, .. } = self.under_way.remove(place);
        self.ended += 1;
        match self.options.then {
            _ if !errors.is_empty() => self.blockers.extend(errors),
            AfterDrain::Nothing => {}
            AfterDrain::Uncordon => {
                self.returning.push_back((api.now().after(self.options.startup), node))
            }
            AfterDrain::Remove if !api.cluster().has_node(node) => {}
            AfterDrain::Remove => api.remove_nodes(&[node], self.cause),
        }
        if self.under_way.is_empty() {
            self.retry_at = None;
            api.timeline.cancel(Timer::Retry(self.cause));
        }
        true
    }

    /// Orders like nodes as far ahead as the surge allows, and brings in those whose time has come.
    fn start_nodes(&mut self, api: &mut Api) -> bool {
        let (DrainOptions { surge, startup, .. }, now) = (self.options, api.now());
        if surge > 0 && !self.has_stopped() {
            let wanted = self.nodes.len().min(self.ended + surge);
            let missing = wanted.saturating_sub(self.replaced + self.starting.len());
            self.starting.extend(std::iter::repeat_n(now.after(startup), missing));
        }
        if self.starting.pop_front_if(|at| *at <= now).is_some() {
            api.add_nodes_like(self.nodes[self.replaced], 1, self.cause);
            self.replaced += 1;
            return true;
        }
        if let Some((_, node)) = self.returning.pop_front_if(|(at, _)| *at <= now) {
            api.uncordon(&[node], self.cause);
            return true;
        }
        let times = self.starting.front().into_iter().chain(self.returning.front().map(|it| &it.0));
        if let Some(next) = times.min() {
            api.timeline.set(Timer::NodeStart(self.cause), *next, self.cause);
        }
        false
    }

    fn begin_node(&mut self, api: &mut Api) -> bool {
        let DrainOptions { parallel, surge, .. } = self.options;
        // Where more nodes are drained at once than may be added, some go before their like comes.
        let has_cover = surge == 0 || self.begun < self.replaced + parallel.saturating_sub(surge);
        let is_free = self.under_way.len() + self.returning.len() < parallel && !self.has_stopped();
        let Some(&node) = self.nodes.get(self.begun).filter(|_| has_cover && is_free) else {
            return false;
        };
        self.begun += 1;
        if !api.cluster().node_record(node).unschedulable {
            api.cordon(&[node], self.cause);
        }
        let stays = |pod: PodId| {
            api.controllers[api.pod(pod).controller].kind.is_per_node()
                && !api.pod_record(pod).is_finished()
        };
        let pods = api.pods_on(node).into_iter().filter(|pod| !stays(*pod));
        let mut pods = pods.map(|pod| (pod, None)).collect_vec();
        // kubectl asks for all at once, so chance decides which come first.
        if pods.len() > 1 {
            api.world.note_random_choice();
            fastrand::Rng::with_seed(api.world.seed()).shuffle(&mut pods);
        }
        if self.retry_at.is_none() {
            self.asked = (api.now(), api.log.len());
        }
        let mut emptying = DrainingNode { node, pods, errors: Vec::new() };
        emptying.ask(api, self.cause);
        self.under_way.push(emptying);
        true
    }

    fn retry(&mut self, api: &mut Api) -> bool {
        if self.retry_at.take_if(|at| *at <= api.now()).is_some() {
            self.asked = (api.now(), api.log.len());
            self.under_way.iter_mut().for_each(|it| it.ask(api, self.cause));
            return true;
        }
        // The answer stays the same for as long as nothing happens.
        let (at, entries) = self.asked;
        let mut pods = self.under_way.iter().flat_map(|it| &it.pods);
        if self.retry_at.is_none() && api.log.len() > entries && pods.any(|it| it.1.is_some()) {
            let next = super::next_tick(at, RETRY_AFTER, api.now());
            self.retry_at = Some(next);
            api.timeline.set(Timer::Retry(self.cause), next, self.cause);
        }
        false
    }

    /// For a cluster that has settled. Whether it goes on with other nodes.
    pub fn give_up_nodes(&mut self, api: &Api) -> bool {
        let goes_on = self.options.on_blocked == OnBlocked::Continue && !self.under_way.is_empty();
        if goes_on {
            self.ended += self.under_way.len();
            self.blockers.extend(self.under_way.drain(..).flat_map(|it| it.blockers(api)));
        }
        goes_on
    }

    /// The pods that keep it from ending.
    pub fn blockers(&self, api: &Api) -> Vec<Blocker> {
        let current = self.under_way.iter().flat_map(|it| it.blockers(api));
        self.blockers.iter().cloned().chain(current).collect()
    }
}

impl DrainingNode {
    fn ask(&mut self, api: &mut Api, cause: Cause) {
        for (pod, refusal) in &mut self.pods {
            if api.is_gone(*pod) || api.pod_record(*pod).is_terminating() {
                *refusal = None;
                continue;
            }
            let objection = api.evict(*pod, None, cause).err();
            if let Some(objection) = objection.as_ref().filter(|_| refusal.is_none()) {
                if objection.rule == BudgetRule::Several {
                    self.errors.push(Blocker::new(api, *pod, self.node, Some(objection.clone())));
                }
                let why = objection.message.as_str().into();
                api.record(Change::EvictionRefused { pod: *pod, why }, cause);
            }
            *refusal = objection;
        }
    }

    /// Those that were refused come first.
    fn blockers(&self, api: &Api) -> Vec<Blocker> {
        let pods = self.pods.iter().sorted_by_key(|(pod, refusal)| (refusal.is_none(), *pod));
        let current =
            pods.map(|(pod, refusal)| Blocker::new(api, *pod, self.node, refusal.clone()));
        current.chain(self.errors.iter().cloned()).unique_by(|it| it.pod).collect()
    }
}

impl Blocker {
    fn new(api: &Api, pod: PodId, node: NodeId, objection: Option<BudgetObjection>) -> Self {
        let cluster = api.cluster();
        let (key, name) = (cluster.pod_key(pod), &cluster.node_record(node).name);
        let why = match &objection {
            Some(objection) => {
                format!("{key} cannot be evicted from {name}: {}", objection.message)
            }
            None if api.is_node_up(node) => format!("{key} does not end on {name}"),
            None => format!("{key} never ends, since {name} is not ready"),
        };
        Self { pod, node, objection, why }
    }
}
