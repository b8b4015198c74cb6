//! The queue: who is tried when, and who is tried again.
//!
//! Pods are tried in passes. After each, those that were turned down are tried again if something
//! has happened since that could change the answer. Only when there are none does the clock move
//! on, to the next Permit timeout.

use rustc_hash::FxHashMap;

use super::attempt::Attempt;
use super::choice::NoNode;
use super::outcome::{Diagnosis, Nomination};
use super::profile::Profile;
use super::rejections::Rejections;
use super::{Core, MESSAGE_BYTES, Outcome, Scheduled};
use crate::cluster::{Likeness, NodeId, PodId};
use crate::progress;
use crate::sandbox::{Candidate, Code, Point};
use crate::text::{count, shorten, thousands};

/// Bounds a run whatever the plugins do.
const MOST_ATTEMPTS: u32 = 16;
const PODS_PER_PROGRESS_STEP: usize = 256;

/// How often each thing has happened that might help a pod.
#[derive(Clone, Copy, Default)]
struct Events {
    bindings: usize,
    preemptions: usize,
    /// Places given up after waiting at Permit.
    releases: usize,
}

/// A pod that was turned down. A preemption always wakes it.
struct Parked {
    place: usize,
    seen: Events,
    wakes_on_binding: bool,
    wakes_on_release: bool,
}

impl Parked {
    fn wakes(&self, now: Events) -> bool {
        now.preemptions > self.seen.preemptions
            || (self.wakes_on_binding && now.bindings > self.seen.bindings)
            || (self.wakes_on_release && now.releases > self.seen.releases)
    }
}

/// Where a pod was turned down.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    BeforeChoice,
    /// It had a node, so more room is not what it needs.
    AfterChoice,
}

struct Queue<'a> {
    core: &'a Core,
    results: Vec<Scheduled>,
    places: FxHashMap<PodId, usize>,
    /// For each result, how many pods were tried before it first was.
    turns: Vec<usize>,
    turn: usize,
    parked: Vec<Parked>,
    events: Events,
    /// Pods that have fitted nowhere since the cluster last changed.
    misfits: FxHashMap<Likeness, Scheduled>,
}

pub(super) fn run(core: &Core, pods: &[PodId]) -> Vec<Scheduled> {
    let mut queue = Queue {
        core,
        results: pods.iter().copied().map(Scheduled::untried).collect(),
        places: pods.iter().copied().zip(0..).collect(),
        turns: vec![usize::MAX; pods.len()],
        turn: 0,
        parked: Vec::new(),
        events: Events::default(),
        misfits: FxHashMap::default(),
    };
    queue.pass((0..pods.len()).collect());
    while queue.retry() || queue.wait() {}
    let mut results: Vec<_> = queue.turns.into_iter().zip(queue.results).collect();
    results.sort_by_cached_key(|(turn, _)| *turn);
    results.into_iter().map(|(_, result)| result).collect()
}

impl Queue<'_> {
    /// Whether any pod was due.
    fn retry(&mut self) -> bool {
        let events = self.events;
        let mut due: Vec<_> = self
            .parked
            .extract_if(.., |parked| parked.wakes(events))
            .map(|parked| parked.place)
            .collect();
        due.sort_unstable();
        let any = !due.is_empty();
        self.pass(due);
        any
    }

    /// Moves the clock to the next timeout, if there is one. Pods that time out together all give
    /// up their places before any other is tried.
    fn wait(&mut self) -> bool {
        let next_deadline = |core: &Core| core.waiting.borrow().next_deadline();
        let Some(deadline) = next_deadline(self.core) else { return false };
        self.core.world.set_now(deadline);
        while next_deadline(self.core) == Some(deadline) {
            self.core.waiting.borrow_mut().time_out_first();
            self.resume_released();
        }
        true
    }

    fn pass(&mut self, mut places: Vec<usize>) {
        places.retain(|&place| self.admit(place));
        let mut pods: Vec<_> = places.into_iter().map(|place| self.results[place].pod).collect();
        self.core.attempt.take();
        let sorter =
            self.core.profiles().first().and_then(|profile| profile.at(Point::QueueSort).next());
        // If sorting fails, the order of arrival will do.
        if let Some(Ok(sorted)) = sorter
            .filter(|_| !pods.is_empty())
            .map(|member| self.core.answer(member.runner.sort(&pods)))
        {
            pods = sorted;
        }
        let total = pods.len();
        for (done, pod) in pods.into_iter().enumerate() {
            if done % PODS_PER_PROGRESS_STEP == PODS_PER_PROGRESS_STEP - 1 {
                progress::step(format_args!(
                    "scheduling: {} of {}",
                    thousands(done),
                    count(total, "pod")
                ));
            }
            self.resume_released();
            self.try_pod(self.places[&pod]);
        }
        self.resume_released();
    }

    /// Runs PreEnqueue.
    fn admit(&mut self, place: usize) -> bool {
        let (core, pod) = (self.core, self.results[place].pod);
        let Some(profile) = core.profile_for(pod) else { return false };
        core.attempt.replace(Attempt::new(pod, profile.index));
        for member in profile.at(Point::PreEnqueue) {
            let outcome = match core.answer(member.runner.pre_enqueue(pod)) {
                Ok(status) if status.code == Code::Success => continue,
                Ok(status) if status.code == Code::Error => {
                    core.refuse(member, Point::PreEnqueue, &status).into()
                }
                Ok(status) => {
                    let reason = shorten(status.reasons.join(", "), MESSAGE_BYTES);
                    let message = if reason.is_empty() {
                        format!("held back by {}", member.name)
                    } else {
                        reason
                    };
                    Outcome::Gated(Diagnosis::of_one(&member.name, message))
                }
                Err(stopped) => stopped.into(),
            };
            self.settle(place, outcome, Stage::BeforeChoice);
            return false;
        }
        true
    }

    fn try_pod(&mut self, place: usize) {
        let (core, pod) = (self.core, self.results[place].pod);
        let Some(profile) = core.profile_for(pod) else { return };
        self.turns[place] = self.turns[place].min(self.turn);
        self.turn += 1;
        let likeness = core.likeness(profile, pod);
        if let Some(twin) = likeness.as_ref().and_then(|likeness| self.misfits.get(likeness)) {
            let (twin, result) = (twin.clone(), &mut self.results[place]);
            result.attempts += 1;
            (result.evaluated, result.feasible) = (twin.evaluated, twin.feasible);
            result.explanation = twin.explanation;
            core.move_start(twin.searched);
            core.copy_notes(twin.pod, pod);
            return self.settle(place, twin.outcome, Stage::BeforeChoice);
        }
        match self.find_node(profile, place) {
            Ok(node) => {
                self.misfits.clear();
                if let Some(outcome) = core.place(profile, pod, node) {
                    self.settle(place, outcome, Stage::AfterChoice);
                }
            }
            Err(outcome) => {
                self.settle(place, outcome, Stage::BeforeChoice);
                // A last attempt has no PostFilter, so it says nothing of the others.
                if let Some(likeness) =
                    likeness.filter(|_| self.results[place].attempts < MOST_ATTEMPTS)
                {
                    self.misfits.insert(likeness, self.results[place].clone());
                }
            }
        }
    }

    /// A pod that preempts is tried again at once, so that no other takes the room made for it.
    fn find_node(&mut self, profile: &Profile, place: usize) -> Result<NodeId, Outcome> {
        let core = self.core;
        let mut nominated = core.nominations.get(&self.results[place].pod).copied();
        let mut as_things_stood = None;
        loop {
            let result = &mut self.results[place];
            let choice = core.choose(profile, result, nominated);
            core.move_start(result.searched);
            let rejections = match choice {
                Ok(node) => {
                    if let Some(figures) = as_things_stood {
                        (result.evaluated, result.feasible, result.explanation) = figures;
                    }
                    return Ok(node);
                }
                Err(NoNode::Failed(stopped)) => return Err(stopped.into()),
                Err(NoNode::Misfit(rejections)) => rejections,
            };
            let room = self.make_room(profile, place, &rejections);
            nominated = Some(room.map_err(Outcome::Unschedulable)?);
            let Scheduled { evaluated, feasible, explanation, .. } = &mut self.results[place];
            as_things_stood.get_or_insert((*evaluated, *feasible, explanation.take()));
        }
    }

    fn make_room(
        &mut self,
        profile: &Profile,
        place: usize,
        rejections: &Rejections,
    ) -> Result<NodeId, Diagnosis> {
        let (core, pod) = (self.core, self.results[place].pod);
        let mut diagnosis = rejections.diagnose(core.node_count());
        // Nobody should be removed for a pod that will not be tried again.
        if self.results[place].attempts >= MOST_ATTEMPTS {
            return Err(diagnosis);
        }
        let remedy = core.post_filter(profile, pod, rejections);
        let Some(Candidate { node, victims, .. }) = remedy.candidate else {
            if !remedy.reasons.is_empty() {
                diagnosis.message = format!(
                    "{} {}",
                    diagnosis.message,
                    shorten(remedy.reasons.join(", "), MESSAGE_BYTES)
                );
            }
            return Err(diagnosis);
        };
        self.misfits.clear();
        // A victim that the plugin has just allowed is bound first, and one that it rejected is
        // gone.
        self.resume_released();
        let mut nomination = Nomination { node, victims: Vec::new(), message: diagnosis.message };
        for victim in victims {
            let reason = format!("preempted by {}", core.world.cluster().pod_key(pod));
            let was_waiting = core.waiting.borrow_mut().reject(victim, &remedy.by, reason);
            if !was_waiting && core.world.cluster().node_of(victim) == Some(node) {
                core.world.cluster_mut().delete_pod(victim);
                nomination.victims.push(victim);
                self.events.preemptions += 1;
            }
        }
        self.resume_released();
        self.results[place].nominations.push(nomination);
        Ok(node)
    }

    /// Acts on the waits that have ended, which may end others.
    fn resume_released(&mut self) {
        loop {
            let Some((waiter, release)) = self.core.waiting.borrow_mut().next_released() else {
                return;
            };
            let place = self.places[&waiter.pod];
            let outcome = self.core.resume(waiter, release);
            self.misfits.clear();
            self.events.releases += usize::from(!matches!(outcome, Outcome::Placed(_)));
            self.settle(place, outcome, Stage::AfterChoice);
        }
    }

    fn settle(&mut self, place: usize, outcome: Outcome, stage: Stage) {
        match &outcome {
            Outcome::Placed(_) => self.events.bindings += 1,
            Outcome::Gated(why) | Outcome::Unschedulable(why)
                if self.results[place].attempts < MOST_ATTEMPTS =>
            {
                self.parked.push(Parked {
                    place,
                    seen: self.events,
                    wakes_on_binding: why.may_change_after_arrival(),
                    wakes_on_release: stage == Stage::BeforeChoice,
                });
            }
            _ => {}
        }
        self.results[place].outcome = outcome;
    }
}
