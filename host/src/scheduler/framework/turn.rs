//! One pod's turn in the queue: it is placed, it preempts, or it is turned down.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::choice::NoNode;
use super::outcome::{Diagnosis, Nomination};
use super::profile::Profile;
use super::queue::{Entry, MOST_TRIES, Queue, Stage};
use super::rejections::Rejections;
use super::unschedulable::Event;
use super::{MESSAGE_BYTES, Outcome, Scheduled, Victims};
use crate::claims;
use crate::cluster::{EquivalenceClass, NodeId, PodId};
use crate::sandbox::{Candidate, QueueingHint};
use crate::text::shorten;

const AWAITS_VICTIMS: &str =
    "preemption: not eligible due to a terminating pod on the nominated node.";

impl Diagnosis {
    fn followed_by(mut self, reasons: &[String]) -> Self {
        if !reasons.is_empty() {
            let reasons = shorten(reasons.join(", "), MESSAGE_BYTES);
            self.message = format!("{} {reasons}", self.message);
        }
        self
    }
}

impl Entry {
    /// Victims are replaced, so a pod whose preemptions never help could go on for ever.
    fn may_preempt(&self) -> bool {
        self.tries < MOST_TRIES && self.preemptions < MOST_TRIES
    }
}

impl Queue {
    pub(super) fn try_pod(&mut self, pod: PodId) {
        let core = Rc::clone(&self.core);
        let Some(profile) = core.profile_for(pod) else { return };
        let class = core.equivalence_class(profile, pod);
        if let Some(equal) = class.as_ref().and_then(|class| self.fit_errors.get(class)).cloned() {
            let entry = self.entry(pod);
            entry.tries += 1;
            entry.result.attempts += 1;
            (entry.result.evaluated, entry.result.feasible) = (equal.evaluated, equal.feasible);
            (entry.result.explanation, entry.result.failed_search) =
                (equal.explanation, equal.failed_search);
            core.move_start(equal.searched);
            equal.not_modelled.into_iter().for_each(|gap| core.note(pod, gap));
            return self.settle(pod, equal.outcome, Stage::BeforeChoice);
        }
        match self.find_node(profile, pod) {
            Ok(node) => {
                self.fit_errors.clear();
                if core.nominated_node(pod) == Some(node) {
                    core.nominations.borrow_mut().remove(pod);
                }
                self.end_nomination(pod);
                if let Some(outcome) = core.place(profile, pod, node) {
                    self.settle(pod, outcome, Stage::AfterChoice);
                }
            }
            Err(outcome) => {
                let is_rejected = matches!(outcome, Outcome::Unschedulable(_));
                self.settle(pod, outcome, Stage::BeforeChoice);
                // An error may pass, and a last try has no PostFilter: neither is the others' fate.
                let speaks_for_others = is_rejected
                    && self.entry(pod).may_preempt()
                    && core.nominated_node(pod).is_none();
                if let Some(class) = class.filter(|_| speaks_for_others) {
                    let not_modelled = core.notes_of(pod);
                    let result = Scheduled { not_modelled, ..self.entry(pod).result.clone() };
                    self.fit_errors.insert(class, result);
                }
            }
        }
    }

    /// Whether a pod that fitted nowhere could now have one of these nodes, if need be by
    /// preempting. Asking that costs far less than a try, and the answer is mostly no.
    pub(super) fn could_use(
        &self,
        pod: PodId,
        hints: &[QueueingHint],
        nodes: &[NodeId],
        answers: &mut FxHashMap<EquivalenceClass, bool>,
    ) -> bool {
        let core = &self.core;
        let Some(profile) = core.profile_for(pod) else { return true };
        let Some(class) = core.equivalence_class(profile, pod) else { return true };
        *answers.entry(class).or_insert_with(|| {
            let mut standing = match &self.entries[&pod].result.failed_search {
                Some(failed_search) => {
                    core.not_ruled_out(profile, pod, (failed_search, hints), nodes)
                }
                None => nodes.to_vec(),
            };
            if standing.is_empty() && !nodes.is_empty() {
                return false;
            }
            let mut rejections = Rejections::default();
            let is_plain =
                matches!(core.pre_filter(profile, pod), Ok(rest) if rest.objection().is_none());
            !is_plain
                || core.filter(profile, pod, &mut standing, &mut rejections).is_err()
                || core.filter_with_nominees(profile, pod, &mut standing, &mut rejections).is_err()
                || !standing.is_empty()
                || core.post_filter(profile, pod, rejections).candidate.is_some()
        })
    }

    /// A pod whose victims have gone is tried again at once, so that no other takes their room.
    fn find_node(&mut self, profile: &Profile, pod: PodId) -> Result<NodeId, Outcome> {
        let core = Rc::clone(&self.core);
        let mut as_things_stood = None;
        loop {
            let entry = self.entry(pod);
            entry.tries += 1;
            let result = &mut entry.result;
            let choice = core.choose(profile, result, core.nominated_node(pod));
            core.move_start(result.searched);
            let rejections = match choice {
                Ok(node) => {
                    if let Some(figures) = as_things_stood {
                        (result.evaluated, result.feasible, result.explanation) = figures;
                    }
                    return Ok(node);
                }
                Err(NoNode::Failed(stopped)) => return Err(stopped.into()),
                Err(NoNode::FitError(rejections)) => rejections,
            };
            self.make_room(profile, pod, rejections).map_err(Outcome::Unschedulable)?;
            let Scheduled { evaluated, feasible, explanation, .. } = &mut self.entry(pod).result;
            as_things_stood.get_or_insert((*evaluated, *feasible, explanation.take()));
        }
    }

    /// Fails unless the room is there by now.
    fn make_room(
        &mut self,
        profile: &Profile,
        pod: PodId,
        rejections: Rejections,
    ) -> Result<(), Diagnosis> {
        let core = Rc::clone(&self.core);
        let diagnosis = rejections.diagnose(core.node_count());
        let awaits_victims = || {
            core.victims == Victims::Terminate
                && core.nominations.borrow().awaits_victims(&core.world.cluster(), pod)
        };
        // Nobody should be removed for a pod that will not be tried again.
        if !self.entry(pod).may_preempt() {
            if !awaits_victims() {
                self.end_nomination(pod);
            }
            return Err(diagnosis);
        }
        let may_yet_pass = |node| rejections.is_resolvable_on(node);
        if awaits_victims() && core.nominated_node(pod).is_some_and(may_yet_pass) {
            return Err(diagnosis.followed_by(&[AWAITS_VICTIMS.into()]));
        }
        let answer = core.post_filter(profile, pod, rejections);
        let Some(Candidate { node, victims, .. }) = answer.candidate else {
            self.end_nomination(pod);
            self.entry(pod).result.failed_search = answer.failed_search;
            let holder = answer.holder.as_deref().map(String::from).or(diagnosis.holder.clone());
            return Err(Diagnosis { holder, ..diagnosis.followed_by(&answer.reasons) });
        };
        let diagnosis = diagnosis.followed_by(&answer.reasons);
        self.fit_errors.clear();
        // A victim that the plugin has just allowed is bound first, and one that it rejected is
        // gone.
        self.resume_released();
        let victims = self.preempt(pod, node, victims, &answer.by);
        self.resume_released();
        self.nominate(pod, node, &victims);
        let nomination =
            Nomination { node, victims, choice: answer.choice, message: diagnosis.message.clone() };
        self.entry(pod).preemptions += 1;
        self.entry(pod).result.nominations.push(nomination);
        if awaits_victims() { Err(diagnosis) } else { Ok(()) }
    }

    /// Gives the victims that were bound. One that only waited at Permit is rejected.
    fn preempt(
        &mut self,
        pod: PodId,
        node: NodeId,
        mut victims: Vec<PodId>,
        plugin: &Rc<str>,
    ) -> Vec<PodId> {
        let core = Rc::clone(&self.core);
        let reason = format!("preempted by {}", core.world.cluster().pod_key(pod));
        victims.retain(|victim| {
            !core.waiting.borrow_mut().reject(*victim, plugin, reason.clone())
                && core.world.cluster().node_of(*victim) == Some(node)
        });
        for victim in victims.iter().filter(|_| core.victims == Victims::LeaveAtOnce) {
            core.world.cluster_mut().delete_pod(*victim);
            claims::release(&mut core.world.cluster_mut(), *victim);
            self.unschedulable.record_room(Event::Left, *victim, Some(node));
        }
        victims
    }

    /// Pods of lower priority that were nominated to the node have to look again.
    fn nominate(&mut self, pod: PodId, node: NodeId, victims: &[PodId]) {
        let core = Rc::clone(&self.core);
        if core.nominated_node(pod) != Some(node) {
            self.end_nomination(pod);
        }
        let (cluster, mut nominations) = (core.world.cluster(), core.nominations.borrow_mut());
        nominations.add(&cluster, pod, node, victims);
        let mut lower = nominations.pods_on(node).to_vec();
        lower.retain(|other| cluster.priority_of(*other) < cluster.priority_of(pod));
        for other in lower {
            nominations.remove(other);
            if self.unschedulable.remove(other) {
                self.due.push(other);
            }
        }
    }
}
