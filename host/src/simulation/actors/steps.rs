//! Takes a scenario's steps, each when the one before has settled or at its own time.

use std::collections::{BTreeMap, VecDeque};

use itertools::Itertools;

use super::drain::{Blocker, Drain};
use crate::InputError;
use crate::cluster::{NodeId, PodId, Time};
use crate::input::Document;
use crate::simulation::api::{Api, ObjectName, Timer};
use crate::simulation::controllers::{ControllerId, ControllerKind};
use crate::simulation::log::{Cause, Change};
use crate::simulation::scenario::{Action, NodeAction, NodeChoice, Step};
use crate::text::{count, nearest, shorten};

type Result<T> = std::result::Result<T, InputError>;

/// How a step went.
#[derive(Clone)]
pub(crate) struct StepEnd {
    pub began: Time,
    pub ended: Time,
    pub obstacle: Option<Blockage>,
}

#[derive(Clone)]
pub(crate) struct Blockage {
    pub why: String,
    pub blockers: Vec<Blocker>,
}

/// What a step that has begun waits for, beside a cluster that has settled.
enum Work {
    Nothing,
    Drain(Box<Drain>),
    Rollout(ControllerId),
    Wait(Time),
}

pub(in crate::simulation) struct Steps<'a> {
    all: &'a [Step],
    start: Time,
    /// Those with a time of their own that have not begun.
    timed: VecDeque<usize>,
    /// Those that may begin now.
    due: Vec<usize>,
    under_way: BTreeMap<usize, (Time, Work)>,
    /// The drains among them, since thousands of timed steps may be under way.
    drains: Vec<usize>,
    ends: Vec<Option<StepEnd>>,
}

impl<'a> Steps<'a> {
    pub fn new(all: &'a [Step], start: Time) -> Self {
        Self {
            all,
            start,
            timed: all.iter().positions(|step| step.at.is_some()).collect(),
            due: all.first().filter(|step| step.at.is_none()).map(|_| 0).into_iter().collect(),
            under_way: BTreeMap::new(),
            drains: Vec::new(),
            ends: vec![None; all.len()],
        }
    }

    /// Begins a step whose turn has come. Whether there was one.
    pub fn begin_next(&mut self, api: &mut Api) -> Result<bool> {
        let time_of = |index: &usize| self.start.after(self.all[*index].at.unwrap_or_default());
        let next =
            self.due.pop().or_else(|| self.timed.pop_front_if(|index| time_of(index) <= api.now()));
        if let Some(index) = self.timed.front() {
            api.timeline.set(Timer::NextTimedStep, time_of(index), Cause::Step(*index));
        }
        let Some(index) = next else { return Ok(false) };
        let step = &self.all[index];
        crate::progress::step(format_args!(
            "step {}: {}",
            index + 1,
            crate::text::Plain(&step.title)
        ));
        let work = StepRunner { api, step, index }.begin()?;
        self.drains.extend(matches!(work, Work::Drain(_)).then_some(index));
        self.under_way.insert(index, (api.now(), work));
        Ok(true)
    }

    /// Goes on with the steps that are under way. Whether anything came of that.
    pub fn advance(&mut self, api: &mut Api) -> bool {
        let mut goes_on = |index: &usize| match self.under_way.get_mut(index) {
            Some((_, Work::Drain(drain))) => drain.advance(api),
            _ => false,
        };
        if self.drains.iter().any(&mut goes_on) {
            return true;
        }
        if self.under_way.is_empty() || !api.is_settled() {
            return false;
        }
        let mut gives_up = |index: &usize| match self.under_way.get_mut(index) {
            Some((_, Work::Drain(drain))) => drain.give_up_nodes(api),
            _ => false,
        };
        if self.drains.iter().any(&mut gives_up) {
            return true;
        }
        let mut has_ended = false;
        for index in self.under_way.keys().rev().copied().collect_vec() {
            let (began, work) = &self.under_way[&index];
            if matches!(work, Work::Wait(until) if *until > api.now()) {
                continue;
            }
            let obstacle = work.obstacle(api);
            let is_next_timed = self.all.get(index + 1).is_some_and(|next| next.at.is_some());
            let is_last = self.timed.is_empty()
                && self.due.is_empty()
                && self.under_way.last_key_value().is_some_and(|(last, _)| *last == index);
            // No step waits for it, and a later one may clear its way.
            if obstacle.is_some() && is_next_timed && !is_last {
                continue;
            }
            self.ends[index] = Some(StepEnd { began: *began, ended: api.now(), obstacle });
            self.under_way.remove(&index);
            self.drains.retain(|drain| *drain != index);
            self.due.extend((index + 1 < self.all.len() && !is_next_timed).then_some(index + 1));
            has_ended = true;
        }
        has_ended
    }

    /// A step that a bound cut short, or kept from beginning, counts as blocked.
    pub fn finish(self, now: Time) -> Vec<StepEnd> {
        let cut_short = |index| {
            let began = self.under_way.get(&index).map_or(now, |(began, _)| *began);
            let why = "the run reached a bound before this step could end".into();
            StepEnd { began, ended: now, obstacle: Some(Blockage { why, blockers: Vec::new() }) }
        };
        self.ends
            .iter()
            .enumerate()
            .map(|(index, end)| end.clone().unwrap_or_else(|| cut_short(index)))
            .collect()
    }
}

impl Work {
    fn obstacle(&self, api: &Api) -> Option<Blockage> {
        match self {
            Self::Nothing | Self::Wait(_) => None,
            Self::Drain(drain) => {
                let blockers = drain.blockers(api);
                let why = match blockers.as_slice() {
                    [] => return None,
                    [only] => only.why.clone(),
                    [first, rest @ ..] => {
                        format!("{}; and {} in the way", first.why, count(rest.len(), "more pod"))
                    }
                };
                Some(Blockage { why, blockers })
            }
            Self::Rollout(id) => api.unfinished_rollout(*id).map(|done| {
                let wanted = count(api.controllers[*id].wanted, "pod");
                let why = format!("the rollout stalls with {done} of {wanted} updated and ready");
                Blockage { why, blockers: Vec::new() }
            }),
        }
    }
}

struct StepRunner<'a> {
    api: &'a mut Api,
    step: &'a Step,
    index: usize,
}

fn missing<'a>(
    place: &Document,
    what: &str,
    name: &str,
    known: impl Iterator<Item = &'a str>,
) -> InputError {
    let error = place.error(format_args!("there is no {what}{}", shorten(name.into(), 200)));
    match nearest(name, known) {
        Some(meant) => error.help(format_args!("did you mean {meant}?")),
        None => error.help("name one that the dump has, or that an earlier step makes"),
    }
}

fn no_template(place: &Document, workload: &ObjectName) -> InputError {
    let error = place.error(format_args!("the dump has no template or pod of {workload}"));
    error.help("take a dump that has its object")
}

impl StepRunner<'_> {
    fn begin(mut self) -> Result<Work> {
        let (cause, body) = (Cause::Step(self.index), &self.step.body);
        match &self.step.action {
            Action::Evict(names) => {
                let list = body.get("pods");
                let pods =
                    names.iter().zip(list.elements()).map(|(name, place)| self.pod(name, &place));
                for pod in pods.flatten_ok().collect::<Result<Vec<_>>>()? {
                    if let Err(objection) = self.api.evict(pod, None, cause) {
                        self.api.record(
                            Change::EvictionRefused { pod, why: objection.message.into() },
                            cause,
                        );
                    }
                }
            }
            Action::OnNodes(action, choice) => {
                return Ok(self.change_nodes(action, self.nodes(choice)?));
            }
            Action::Add { like, count } => {
                let like = self.node(like, &body.get("like"))?;
                self.api.add_nodes_like(like, *count, cause);
            }
            Action::Scale { workload, replicas } => {
                let id = self.workload(workload, "scaled", ControllerKind::has_scale)?;
                self.api.scale(id, *replicas, cause);
            }
            Action::Restart(workload) => {
                use ControllerKind::{DaemonSet, Deployment, StatefulSet};
                let id = self.workload(workload, "restarted", |it| {
                    matches!(it, Deployment | StatefulSet | DaemonSet)
                })?;
                if !self.api.restart(id, cause) {
                    return Err(no_template(body, workload));
                }
                return Ok(Work::Rollout(id));
            }
            Action::Patch(workload, spec) => {
                let id =
                    self.workload(workload, "patched", |it| it != ControllerKind::StaticPod)?;
                if !self.api.patch(id, spec, cause) {
                    return Err(no_template(body, workload));
                }
            }
            Action::Apply(objects) => {
                let applied =
                    self.api.apply(objects.iter().map(|it| it.1.clone()).collect(), cause);
                applied.map_err(|(place, why)| objects[place].0.error(why))?;
            }
            Action::Delete(names) => {
                if let Some(name) = names.iter().find(|name| !self.api.delete_object(name, cause)) {
                    return Err(missing(body, "", &name.to_string(), std::iter::empty()));
                }
            }
            Action::Wait(time) => {
                let until = self.api.now().after(*time);
                self.api.timeline.set(Timer::Wait(self.index), until, cause);
                return Ok(Work::Wait(until));
            }
        }
        Ok(Work::Nothing)
    }

    fn change_nodes(&mut self, action: &NodeAction, nodes: Vec<NodeId>) -> Work {
        let (api, cause) = (&mut *self.api, Cause::Step(self.index));
        match action {
            NodeAction::Drain(options) => {
                return Work::Drain(Drain::new(api, cause, nodes, *options).into());
            }
            NodeAction::Cordon => api.cordon(&nodes, cause),
            NodeAction::Uncordon => api.uncordon(&nodes, cause),
            NodeAction::Taint(changes) => api.taint(&nodes, changes, cause),
            NodeAction::Fail => api.fail_nodes(&nodes, cause),
            NodeAction::Recover => api.recover_nodes(&nodes, cause),
            NodeAction::Remove => api.remove_nodes(&nodes, cause),
        }
        Work::Nothing
    }

    /// None if it has gone since, which may hang on the seed and so is no mistake.
    fn pod(&self, name: &ObjectName, place: &Document) -> Result<Option<PodId>> {
        let (cluster, namespace) = (self.api.cluster(), name.namespace_or_default());
        if let Some(pod) = cluster.find_pod(namespace, &name.name) {
            return Ok(Some(self.api.identity(pod)));
        }
        let wanted = format!("{namespace}/{}", name.name);
        let keys =
            (0..cluster.pod_count() as u32).map(|pod| cluster.pod_key(PodId(pod))).collect_vec();
        if keys.contains(&wanted) {
            return Ok(None);
        }
        Err(missing(place, "pod ", &wanted, keys.iter().map(String::as_str)))
    }

    /// It may have been removed.
    fn node(&self, name: &str, place: &Document) -> Result<NodeId> {
        let cluster = self.api.cluster();
        let name_of = |node| cluster.node_record(node).name.as_str();
        let found = cluster
            .find_node(name)
            .or_else(|| cluster.all_node_ids().find(|node| name_of(*node) == name));
        found.ok_or_else(|| missing(place, "node ", name, cluster.all_node_ids().map(name_of)))
    }

    fn nodes(&self, choice: &NodeChoice) -> Result<Vec<NodeId>> {
        let (cluster, body) = (self.api.cluster(), &self.step.body);
        let nodes: Vec<_> = match choice {
            NodeChoice::Named(names) => {
                let places = names.iter().zip(body.get("nodes").elements().collect_vec());
                places.map(|(name, place)| self.node(name, &place)).try_collect()?
            }
            NodeChoice::Matching(selector) => {
                let matching = cluster.select_nodes(selector);
                matching.iter().sorted_by_key(|node| &cluster.node_record(*node).name).collect()
            }
        };
        if let (NodeChoice::Matching(selector), []) = (choice, nodes.as_slice()) {
            let error = body.get("selector").error("no node matches");
            return Err(error.help(cluster.hint_for(selector)));
        }
        Ok(nodes.into_iter().unique().filter(|node| cluster.has_node(*node)).collect())
    }

    fn workload(
        &self,
        name: &ObjectName,
        done: &str,
        suits: fn(ControllerKind) -> bool,
    ) -> Result<ControllerId> {
        let (controllers, place) = (&self.api.controllers, self.step.body.get("workload"));
        let found = controllers.find(name.kind.name(), name.namespace_or_default(), &name.name);
        let Some(id) = found.filter(|id| !controllers[*id].is_deleted) else {
            let titles = controllers.ids().map(|id| &controllers[id]).filter(|it| !it.is_deleted);
            let titles = titles.map(|it| it.title()).collect_vec();
            return Err(missing(&place, "", &name.to_string(), titles.iter().map(String::as_str)));
        };
        match controllers[id].parent {
            Some(parent) => Err(place
                .error(format_args!("{name} is managed by a Deployment"))
                .help(format_args!("name {}", controllers[parent].title()))),
            None if suits(controllers[id].kind) => Ok(id),
            None => Err(place.error(format_args!("a {} cannot be {done}", name.kind.name()))),
        }
    }
}
