//! The queue: who is tried when, and who is tried again.
//!
//! Pods are tried in passes. After each, those that were turned down are tried again if something
//! has happened since that could change the answer. The queue never moves the clock.

use std::collections::VecDeque;
use std::rc::Rc;
use std::time::Duration;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::attempt::Attempt;
use super::outcome::Diagnosis;
use super::unschedulable::{Event, Requeued, Retry, UnschedulablePods};
use super::{Bindings, Core, MESSAGE_BYTES, Outcome, Scheduled, Victims};
use crate::cluster::{EquivalenceClass, PodId, Time};
use crate::progress;
use crate::sandbox::{Code, Point, QueueingHint};
use crate::text::{count, shorten, thousands};

/// Bounds a run whatever the plugins do.
pub(super) const MOST_TRIES: u32 = 16;
const PODS_PER_PROGRESS_STEP: usize = 256;
const LONGEST_BACK_OFF_SECONDS: u64 = 10;
/// After so long, kube-scheduler tries a pod again whatever has happened.
const LONGEST_UNSCHEDULABLE: Duration = Duration::from_mins(5);

/// Where a pod was turned down.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stage {
    BeforeChoice,
    /// It had a node, so more room is not what it needs.
    AfterChoice,
}

/// When pods that were turned down are tried again.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Retries {
    Now,
    /// New pods keep coming, so those that back off have to wait.
    Later,
}

pub(super) struct Entry {
    pub result: Scheduled,
    /// Its attempts since it was last requeued by something that cannot go on for ever.
    pub tries: u32,
    /// Since the nodes last changed.
    pub preemptions: u32,
    arrival: usize,
    /// How many attempts there were before its first.
    first_turn: usize,
    backs_off_until: Time,
}

pub(crate) struct Queue {
    pub retries: Retries,
    pub(super) core: Rc<Core>,
    pub(super) entries: FxHashMap<PodId, Entry>,
    pub(super) unschedulable: UnschedulablePods,
    /// The pods of the next pass.
    pub(super) due: Vec<PodId>,
    /// Pods that have fitted nowhere since the cluster last changed.
    pub(super) fit_errors: FxHashMap<EquivalenceClass, Scheduled>,
    pass: VecDeque<PodId>,
    /// Pods with an outcome that has not been handed out.
    decided: VecDeque<PodId>,
    arrivals: usize,
    turns: usize,
}

impl Queue {
    pub(super) fn new(core: &Rc<Core>) -> Self {
        Self {
            retries: Retries::Now,
            core: Rc::clone(core),
            entries: FxHashMap::default(),
            unschedulable: UnschedulablePods::default(),
            due: Vec::new(),
            fit_errors: FxHashMap::default(),
            pass: VecDeque::new(),
            decided: VecDeque::new(),
            arrivals: 0,
            turns: 0,
        }
    }

    /// An unscheduled pod has come.
    pub(crate) fn add(&mut self, pod: PodId) {
        let entry = Entry {
            result: Scheduled::untried(pod),
            tries: 0,
            preemptions: 0,
            arrival: self.arrivals,
            first_turn: usize::MAX,
            backs_off_until: Time(i64::MIN),
        };
        self.arrivals += 1;
        self.entries.insert(pod, entry);
        self.due.push(pod);
        // With an API server a pass takes time, for which a more important pod must not wait.
        let priority = |pod: &PodId| self.core.world.cluster().priority_of(*pod);
        if self.core.bindings == Bindings::Confirmed
            && self.pass.back().is_some_and(|last| priority(last) < priority(&pod))
        {
            self.due.extend(self.pass.drain(..));
        }
    }

    /// A pod has been deleted before it was bound.
    pub(crate) fn remove(&mut self, pod: PodId) {
        self.abandon(pod);
        self.entries.remove(&pod);
        self.unschedulable.remove(pod);
        if self.core.bindings == Bindings::Confirmed {
            // It may be added again.
            self.due.retain(|other| *other != pod);
            self.pass.retain(|other| *other != pod);
            self.decided.retain(|other| *other != pod);
        }
        self.end_nomination(pod);
        let reason = "the pod was deleted".into();
        self.core.waiting.borrow_mut().reject(pod, &"the API server".into(), reason);
    }

    /// A pod has been bound without the scheduler.
    pub(crate) fn notice_arrival(&mut self, pod: PodId) {
        self.fit_errors.clear();
        self.unschedulable.record(Event::Bound, pod);
    }

    /// A pod has begun to terminate, after which spreading no longer counts it.
    pub(crate) fn notice_deletion(&mut self) {
        self.fit_errors.clear();
    }

    /// A pod has left its node.
    pub(crate) fn notice_departure(&mut self, pod: PodId) {
        self.fit_errors.clear();
        self.unschedulable.record_room(Event::Left, pod, self.core.world.cluster().node_of(pod));
    }

    /// The nodes have changed, or other objects have.
    pub(crate) fn notice_change(&mut self) {
        self.core.follow_nodes();
        let pods = self.unschedulable.take_if(|_, _| true);
        self.try_afresh(pods);
    }

    /// A cordon only takes a node away. That can help a pod whose spreading heeds taints, or one
    /// that a plugin has turned down without saying what helps.
    pub(crate) fn notice_cordon(&mut self) {
        let pods = self.unschedulable.take_if(|pod, retry| {
            retry.hints.contains(&QueueingHint::Anything)
                || self
                    .core
                    .world
                    .cluster()
                    .pod_record(pod)
                    .spread
                    .iter()
                    .any(|it| it.heeds_taints())
        });
        self.try_afresh(pods);
    }

    fn try_afresh(&mut self, pods: Vec<PodId>) {
        self.fit_errors.clear();
        for pod in pods {
            let entry = self.entry(pod);
            (entry.tries, entry.preemptions) = (0, 0);
            self.due.push(pod);
        }
    }

    /// The next outcome of an attempt, or None when there is nothing to do at this time. The caller
    /// deletes the victims that it names before it asks again.
    pub(crate) fn next_outcome(&mut self) -> Option<Scheduled> {
        loop {
            while self.decided.is_empty() && self.step() {}
            let pod = self.decided.pop_front()?;
            let Some(Entry { result, .. }) = self.entries.get_mut(&pod) else { continue };
            let nominations = std::mem::take(&mut result.nominations);
            let mut result = Scheduled { nominations, ..result.clone() };
            self.core.hand_out_notes_of(&mut result);
            if matches!(result.outcome, Outcome::Placed(_) | Outcome::OtherScheduler) {
                self.entries.remove(&pod);
            }
            return Some(result);
        }
    }

    /// When there will be something to do though nothing happens.
    pub(crate) fn next_deadline(&self) -> Option<Time> {
        let timeout = self.core.waiting.borrow().next_deadline();
        timeout.into_iter().chain(self.unschedulable.next_retry()).min()
    }

    /// Pods that time out together all give up their places before any other is tried.
    pub(crate) fn notice_time(&mut self) {
        let (core, now) = (Rc::clone(&self.core), self.core.world.now());
        while core.waiting.borrow().next_deadline().is_some_and(|deadline| deadline <= now) {
            core.waiting.borrow_mut().time_out_first();
            self.resume_released();
        }
        self.due.extend(self.unschedulable.take_due(now));
    }

    /// Goes on until nothing more can be done, moving the clock to each timeout. The results are in
    /// the order in which pods were first tried, with those never tried last.
    pub(super) fn finish(mut self) -> Vec<Scheduled> {
        loop {
            while self.step() {}
            let Some(deadline) = self.next_deadline() else { break };
            self.core.world.set_now(deadline);
            self.notice_time();
        }
        let mut entries: Vec<_> = self.entries.into_values().collect();
        entries.sort_by_cached_key(|entry| (entry.first_turn, entry.arrival));
        entries.into_iter().map(|entry| entry.result).collect()
    }

    /// How many pods are about to be tried.
    pub(super) fn active(&self) -> usize {
        self.due.len() + self.pass.len()
    }

    pub(super) fn entry(&mut self, pod: PodId) -> &mut Entry {
        self.entries.get_mut(&pod).expect("only a pod of the queue is tried or turned down")
    }

    /// Whether there was anything to do.
    fn step(&mut self) -> bool {
        self.resume_released();
        let Some(pod) = self.pass.pop_front() else { return self.begin_pass() };
        if self.pass.len() % PODS_PER_PROGRESS_STEP == PODS_PER_PROGRESS_STEP - 1 {
            let (tried, left) = (thousands(self.turns), count(self.pass.len(), "pod"));
            progress::step(format_args!("scheduling: {tried} tried, {left} in the queue"));
        }
        if let Some(entry) = self.entries.get_mut(&pod) {
            entry.first_turn = entry.first_turn.min(self.turns);
            self.turns += 1;
            self.try_pod(pod);
            let tries = self.entry(pod).tries;
            self.resume_released();
            self.activate(tries);
        }
        true
    }

    /// Takes the pods that plugins have asked for. Each has no more tries behind it than the pod
    /// that it is tried for, so that a gang goes on, and gives up, as one.
    fn activate(&mut self, tries: u32) {
        self.notice_writes();
        let activated = std::mem::take(&mut self.core.requests.borrow_mut().activated);
        for pod in activated {
            let Some(entry) = self.entries.get_mut(&pod) else { continue };
            entry.tries = entry.tries.min(tries);
            // Something has changed that only the plugin knows of.
            self.fit_errors.clear();
            if entry.tries < MOST_TRIES && self.unschedulable.remove(pod) {
                self.due.push(pod);
            }
        }
    }

    fn notice_writes(&mut self) {
        if let Some(pod) = self.core.requests.borrow_mut().written_for.take() {
            self.fit_errors.clear();
            self.unschedulable.record(Event::Written, pod);
        }
    }

    /// kube-scheduler takes a pod that is backing off when it has no other, so a back-off decides
    /// the order and never delays.
    fn begin_pass(&mut self) -> bool {
        let core = Rc::clone(&self.core);
        self.activate(MOST_TRIES);
        if self.retries == Retries::Now {
            self.requeue();
        }
        let mut pods = std::mem::take(&mut self.due);
        pods.retain(|pod| self.entries.contains_key(pod));
        if pods.is_empty() {
            return false;
        }
        pods.sort_by_cached_key(|pod| self.entries[pod].arrival);
        pods.retain(|pod| self.admit(*pod));
        core.attempt.take();
        let sorter = core.profiles().first().and_then(|it| it.at(Point::QueueSort).next());
        // If sorting fails, the order of arrival will do.
        if let Some(Ok(sorted)) =
            sorter.filter(|_| !pods.is_empty()).map(|member| core.answer(member.runner.sort(&pods)))
        {
            pods = sorted;
        }
        if core.victims == Victims::Terminate {
            pods.sort_by_cached_key(|pod| self.entries[pod].backs_off_until.max(core.world.now()));
        }
        self.pass = pods.into();
        true
    }

    fn requeue(&mut self) {
        let (requeued, freed) = self.unschedulable.take_requeued(&self.core.world.cluster());
        let freed: Vec<_> =
            freed.iter().filter(|node| self.core.world.cluster().has_node(*node)).collect();
        let (is_on_timeline, mut answers) =
            (self.core.victims == Victims::Terminate, FxHashMap::default());
        for Requeued { pod, event, for_room_alone } in requeued {
            match for_room_alone {
                Some(retry)
                    if is_on_timeline
                        && !self.could_use(pod, &retry.hints, &freed, &mut answers) =>
                {
                    self.unschedulable.add(pod, retry)
                }
                _ => {
                    if is_on_timeline && matches!(event, Event::Bound | Event::Left) {
                        self.entry(pod).tries = 0;
                    }
                    self.due.push(pod);
                }
            }
        }
    }

    /// Runs PreEnqueue.
    fn admit(&mut self, pod: PodId) -> bool {
        let core = Rc::clone(&self.core);
        let Some(profile) = core.profile_for(pod) else {
            self.settle(pod, Outcome::OtherScheduler, Stage::BeforeChoice);
            return false;
        };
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
            self.entry(pod).tries += 1;
            self.settle(pod, outcome, Stage::BeforeChoice);
            return false;
        }
        true
    }

    /// Acts on the waits that have ended, which may end others.
    pub(super) fn resume_released(&mut self) {
        loop {
            let Some((waiter, release)) = self.core.waiting.borrow_mut().next_released() else {
                return;
            };
            let pod = waiter.pod;
            let outcome = self.core.resume(waiter, release);
            self.fit_errors.clear();
            if !matches!(outcome, Outcome::Placed(_)) {
                self.unschedulable.record(Event::Released, pod);
            }
            if self.entries.contains_key(&pod) {
                self.settle(pod, outcome, Stage::AfterChoice);
            }
        }
    }

    pub(super) fn settle(&mut self, pod: PodId, mut outcome: Outcome, stage: Stage) {
        self.notice_writes();
        match &mut outcome {
            Outcome::Placed(_) => self.unschedulable.record(Event::Bound, pod),
            Outcome::Gated(why) | Outcome::Unschedulable(why) => self.turn_down(pod, why, stage),
            Outcome::Error(_) | Outcome::OtherScheduler => {}
        }
        self.entry(pod).result.outcome = outcome;
        if self.core.victims == Victims::Terminate {
            self.decided.push_back(pod);
        }
    }

    fn turn_down(&mut self, pod: PodId, why: &mut Diagnosis, stage: Stage) {
        let (core, now) = (Rc::clone(&self.core), self.core.world.now());
        let entry = self.entry(pod);
        let may_try_again = entry.tries < MOST_TRIES;
        let seconds = 1 << entry.result.attempts.saturating_sub(1).min(u32::BITS);
        entry.backs_off_until =
            now.after(Duration::from_secs(LONGEST_BACK_OFF_SECONDS.min(seconds)));
        let is_on_timeline = core.victims == Victims::Terminate;
        let Some(profile) = core.profile_for(pod) else { return };
        let holds_back = |name: &String| {
            profile.member(name).is_some_and(|member| member.runner.declarations().holds_back)
        };
        why.holder = why.holder.take().filter(holds_back);

        // An extender is no member, and declares nothing.
        let objectors = why.plugins.iter().chain(&why.holder).map(|name| profile.member(name));
        let objectors = objectors.map(|member| Some(&member?.runner)).collect_vec();
        let of_objectors = objectors.iter().flat_map(|runner| match runner {
            Some(runner) => runner.declarations().hints(),
            None => &[QueueingHint::Anything],
        });
        // Whom a PostFilter plugin that declares nothing would preempt, and when, cannot be told.
        let of_post_filters =
            core.members_for(pod, profile, Point::PostFilter).flat_map(|member| {
                member
                    .runner
                    .declarations()
                    .queueing_hints
                    .as_deref()
                    .unwrap_or(&[QueueingHint::PodLeft])
            });
        let mut hints = of_objectors.chain(of_post_filters).copied().unique().collect_vec();
        if objectors.is_empty() || core.nominated_node(pod).is_some() {
            hints.push(QueueingHint::PodLeftNode);
        }
        if !may_try_again && !is_on_timeline {
            hints.clear();
        }
        let mut runners = objectors.iter().flatten().filter(|_| may_try_again);
        let is_retried = is_on_timeline && runners.clone().any(|runner| runner.reads_clock());
        let retry = Retry {
            hints,
            heeds_writes: runners.any(|runner| runner.reads_custom_resources()),
            heeds_releases: stage == Stage::BeforeChoice && may_try_again,
            at: is_retried.then(|| now.after(LONGEST_UNSCHEDULABLE)),
        };
        self.unschedulable.add(pod, retry);
    }

    /// Lets others have the room that was held for a pod.
    pub(super) fn end_nomination(&mut self, pod: PodId) {
        if let Some(node) = self.core.nominations.borrow_mut().remove(pod) {
            self.fit_errors.clear();
            self.unschedulable.record_room(Event::Unnominated, pod, Some(node));
        }
    }
}
