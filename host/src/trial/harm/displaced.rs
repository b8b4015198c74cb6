//! The harms of single pods: those that were displaced or kept, and those that got no node.

use super::{Harm, HarmFinder, Weight};
use crate::cluster::{BudgetRule, PodId, SYSTEM_CRITICAL_PRIORITY};
use crate::descheduler::{Eviction, Refused};
use crate::sandbox::{Aim, Cause as RefusalCause};
use crate::scheduler::VictimChoice;
use crate::simulation::SOON;
use crate::simulation::controllers::ControllerKind;
use crate::simulation::log::{Cause, Change, Deletion, Obstacle, Removal};
use crate::trial::FindingKind;
use crate::trial::history::{Displacement, History};

impl HarmFinder<'_> {
    pub(super) fn left_pending(&self) -> impl Iterator<Item = Harm> {
        let history = self.history;
        let replayed =
            || history.displacements.values().filter(|it| it.deletion.removal == Removal::Replayed);
        let places_some = replayed().any(|it| history.destination(it).is_some());
        history.waiting().map(move |(pod, obstacle)| {
            let (tracked, record) = (history.api.pod(pod), history.cluster.pod_record(pod));
            let why = obstacle.message().split(" preemption: ").next().unwrap_or_default();
            let lost = tracked.replaces.and_then(|lost| history.displacements.get(&lost));
            // A replay stops nothing, so there a plugin starves work only if it lets none through.
            let starves = history.has_served(pod)
                && lost.is_some_and(|it| it.deletion.removal != Removal::Replayed || !places_some);
            let holder = obstacle.diagnosis().and_then(|it| it.held_by()).filter(|_| !starves);
            let (kind, replacement_state) = match (obstacle, holder) {
                (Obstacle::Gated(_), _)
                    if !record.traits.gates.is_empty() && !history.is_of_dump(pod) =>
                {
                    let gates = record.traits.gates.join(", ");
                    (
                        FindingKind::UnknownOutcome,
                        format!("it waits for whatever lifts the gate {gates}"),
                    )
                }
                (_, Some(plugin)) => {
                    (FindingKind::HeldBack, format!("{plugin} holds it back: {why}"))
                }
                _ => (FindingKind::LeftPending, format!("the scheduler says: {why}")),
            };
            let class = format!("{} {replacement_state}", history.author(tracked.cause));
            let cause = format!("{}, and {replacement_state}", history.story(pod));
            self.of_pod(kind, pod, tracked.cause, cause).class_like(&class)
        })
    }

    pub(super) fn of_displacements(&self, harms: &mut Vec<Harm>) {
        let is_disruption =
            |it: &&Displacement| it.deletion.was_active && it.deletion.removal.is_disruption();
        for it in self.history.displacements.values().filter(is_disruption) {
            let harm = |kind, cause| self.of_pod(kind, it.deletion.pod, it.cause, cause);
            if let Some(eviction) = self.history.eviction_of(it) {
                harms.extend(self.futility(it, eviction).map(|(kind, cause)| harm(kind, cause)));
            }
            let culprit = || self.history.culprit(it);
            if let Some(loss) = self.loss(it) {
                let lost = harm(FindingKind::PodLost, format!("{}, and {loss}", culprit()));
                harms.push(Harm { class: format!("{} {loss}", lost.class), ..lost });
            }
            let record = self.history.cluster.pod_record(it.deletion.pod);
            if matches!(it.deletion.removal, Removal::Evicted | Removal::PreemptedBy(..))
                && let Some(mark) = record.do_not_disrupt_mark()
            {
                let cause = format!("{}, though it has the annotation {mark}", culprit());
                harms.push(harm(FindingKind::DoNotDisrupt, cause).class(mark));
            }
            if let Removal::PreemptedBy(preemptor, choice) = it.deletion.removal {
                let (kind, cause) = self.preemption(it, preemptor);
                let is_by_design = kind == FindingKind::PriorityInversion
                    && choice == VictimChoice::WhateverPriority
                    && record.priority < Some(SYSTEM_CRITICAL_PRIORITY);
                harms.push(harm(kind, cause).weight_if(is_by_design, Weight::ByDesign));
            }
            if let (Cause::Eviction { .. }, Some((entry, _))) =
                (it.cause, self.history.destination(it))
            {
                let (then, later) = (self.history.round_of(it.entry), self.history.round_of(entry));
                let cause =
                    || format!("{} in round {then}, and it got a node in round {later}", culprit());
                harms.extend((later > then).then(|| harm(FindingKind::Delayed, cause())));
            }
        }
    }

    /// How an eviction missed its aim.
    fn futility(&self, it: &Displacement, eviction: &Eviction) -> Option<(FindingKind, String)> {
        let (history, Eviction { plugin, reason, node, aim, .. }) = (self.history, eviction);
        let tracked = history.api.pod(it.deletion.pod);
        if *aim == Aim::Restart {
            let before = history.displacements.get(&tracked.replaces?)?;
            let age = it.at.since(before.at);
            let again =
                history.eviction_of(before).is_some_and(|it| it.aim == Aim::Restart) && age < SOON;
            let age = humantime::format_duration(age);
            let cause = format!("{plugin} evicted its replacement {age} later ({reason})");
            return again.then_some((FindingKind::RestartLoop, cause));
        }
        let (entry, _) = history.destination(it).filter(|(_, to)| Some(*to) == it.deletion.node)?;
        let course = match history.api.log[entry].change {
            _ if history.api.controllers[tracked.controller].kind.is_per_node() => "it belongs on",
            Change::Bound { by_scheduler: false, .. } => "its template names",
            _ => "the scheduler put it back on",
        };
        Some((
            FindingKind::SameNode,
            format!("{plugin} evicted it ({reason}), and {course} {node}"),
        ))
    }

    fn loss(&self, it: &Displacement) -> Option<&'static str> {
        let (api, Deletion { pod, node, was_running, .. }) = (self.history.api, it.deletion);
        let controller = &api.controllers[api.pod(pod).controller];
        match controller.kind {
            ControllerKind::BarePod => Some("no controller replaces it"),
            ControllerKind::Job if was_running && it.replacement.is_some() => {
                Some("its Job has to start the work again")
            }
            ControllerKind::Job if was_running => Some("its Job has not made another"),
            ControllerKind::Unknown if was_running && !api.pod_record(pod).traits.runs_for_ever => {
                Some("it was meant to run once, so its owner may count that as a failure")
            }
            ControllerKind::DaemonSet
                if node.is_some_and(|it| api.is_node_up(it))
                    && it.replacement.is_none()
                    && !controller.vacancies.contains(&pod) =>
            {
                Some("its DaemonSet does not make it again on that node")
            }
            _ => None,
        }
    }

    fn preemption(&self, it: &Displacement, preemptor: PodId) -> (FindingKind, String) {
        let history @ History { cluster, .. } = self.history;
        let [own, other] =
            [it.deletion.pod, preemptor].map(|pod| cluster.pod_record(pod).priority.unwrap_or(0));
        let (name, node) = (
            cluster.pod_key(history.original(preemptor)),
            it.deletion.node.map_or("", |it| history.node_name(it)),
        );
        let after = if it.cause == Cause::Dump {
            String::new()
        } else {
            format!(" after {}", history.origin(it.cause))
        };
        let cause = format!("{name} took its room on {node}{after}");
        match own < other {
            true => (FindingKind::Preempted, cause),
            false => (
                FindingKind::PriorityInversion,
                format!("{cause}, with a priority of {other} against its {own}"),
            ),
        }
    }

    pub(super) fn refusals(&self) -> impl Iterator<Item = Harm> {
        let history @ History { api, .. } = self.history;
        let of_cycles = (0..).zip(&history.run.cycles).flat_map(move |(cycle, it)| {
            let is_untrusted = |name: &String| {
                it.report.plugins.iter().any(|it| it.plugin == *name && it.file.is_some())
            };
            it.report.refused.iter().filter_map(
                move |Refused { plugin, cause, message, id, .. }| {
                    let (kind, text) = match cause {
                        RefusalCause::Gone => return None,
                        RefusalCause::Protected if is_untrusted(plugin) => (
                            FindingKind::ProtectedPod,
                            format!("{plugin} asked to evict it, but {message}"),
                        ),
                        RefusalCause::Guard => {
                            (FindingKind::Refused, format!("the guard found that {message}"))
                        }
                        _ => (FindingKind::Refused, message.clone()),
                    };
                    let origin = Cause::Eviction { cycle, eviction: u32::MAX };
                    let harm = self.of_pod(kind, *id, origin, text.clone());
                    Some(if *cause == RefusalCause::Budget {
                        harm.class(self.budget_rule(*id))
                    } else {
                        harm.class_like(&text)
                    })
                },
            )
        });
        let of_steps = api.log.iter().filter_map(move |entry| match &entry.change {
            Change::EvictionRefused { pod, why } if api.is_active(*pod) => Some(
                self.of_pod(FindingKind::Refused, *pod, entry.cause, why.to_string())
                    .class(self.budget_rule(*pod)),
            ),
            _ => None,
        });
        of_cycles.chain(of_steps).map(|harm| Harm { weight: Weight::Usual, ..harm })
    }

    /// A budget that is not in the way in the dump has been spent since.
    fn budget_rule(&self, pod: PodId) -> String {
        let original = Some(self.history.original(pod)).filter(|it| self.history.is_of_dump(*it));
        let objection = original.and_then(|pod| self.history.dump.budget_objection(pod));
        format!("{:?}", objection.map_or(BudgetRule::Spent, |it| it.rule))
    }
}
