//! The harms of whole workloads and steps: outages, and what is left undone at the end.

use std::time::Duration;

use rustc_hash::FxHashMap;

use super::{Harm, HarmFinder, Weight};
use crate::cluster::PodId;
use crate::simulation::Blockage;
use crate::simulation::controllers::{Controller, ControllerId, ControllerKind};
use crate::simulation::log::{Cause, Change};
use crate::text::count;
use crate::trial::FindingKind;
use crate::trial::availability::Outage;
use crate::trial::history::History;

/// An only replica that is down for longer than this has not just been restarted.
const SHORT_OUTAGE: Duration = Duration::from_mins(5);

impl HarmFinder<'_> {
    pub(super) fn of_workloads(&self, harms: &mut Vec<Harm>) {
        let History { api, run, .. } = self.history;
        self.availability.outages.iter().for_each(|outage| self.of_outage(outage, harms));
        let (mut refused_for, mut unready_for) = (FxHashMap::default(), FxHashMap::default());
        for entry in &api.log {
            match &entry.change {
                Change::CreationRefused { controller, .. } => {
                    _ = refused_for.insert(*controller, entry.cause)
                }
                Change::Unready(pod) => _ = unready_for.insert(*pod, entry.cause),
                Change::JobFailed { job, pod, why } => {
                    let culprit = self.history.culprit(&self.history.displacements[pod]);
                    let cause =
                        format!("{culprit}, and {} fails: {why}", api.controllers[*job].title());
                    harms.push(self.of_pod(FindingKind::JobFailed, *pod, entry.cause, cause));
                }
                _ => {}
            }
        }
        for id in api.controllers.ids() {
            harms.extend(self.down_in_dump(id));
            // After a bound, what is missing may only not have come yet.
            if run.is_complete() {
                self.of_missing_pods(id, refused_for.get(&id).copied(), harms);
                let pods = api.controllers[id].pods.iter();
                harms.extend(
                    pods.filter_map(|pod| self.never_ready(*pod, unready_for.get(pod).copied())),
                );
                harms.extend(self.stalled_rollout(id));
            }
        }
        for (index, end) in run.steps.iter().enumerate() {
            let blocked =
                end.obstacle.iter().flat_map(|it| self.of_blockage(Cause::Step(index), it));
            harms.extend(blocked.map(|harm| harm.weight_if(!run.is_complete(), Weight::Lesser)));
        }
    }

    fn of_blockage(&self, origin: Cause, Blockage { why, blockers }: &Blockage) -> Vec<Harm> {
        let (kind, step) = (FindingKind::BlockedStep, self.history.author(origin));
        if blockers.is_empty() {
            return vec![self.of_owner(kind, step.clone(), origin, format!("{step}: {why}"))];
        }
        let harms = blockers.iter().map(|it| {
            let class =
                it.objection.as_ref().map_or(self.history.node_name(it.node), |it| &it.message);
            self.of_pod(kind, it.pod, origin, format!("{step}: {}", it.why)).class(class)
        });
        harms.collect()
    }

    /// Whether its pods serve for as long as they run, which a Job's and a bare one do not.
    fn is_service(&self, id: ControllerId, pod: PodId) -> bool {
        match self.history.api.controllers[id].kind {
            ControllerKind::BarePod | ControllerKind::Job => false,
            ControllerKind::Unknown => self.history.cluster.pod_record(pod).traits.runs_for_ever,
            _ => true,
        }
    }

    fn down_in_dump(&self, id: ControllerId) -> impl Iterator<Item = Harm> {
        let (pods, History { api, dump, .. }) =
            (self.availability.replicas_in_dump(id), self.history);
        let is_down = pods.len() > 1
            && self.is_service(id, pods[0])
            && !pods.iter().any(|it| dump.pod_record(*it).is_up());
        pods.iter().filter(move |_| is_down).map(move |pod| {
            let cause = format!("{} has no ready replica in the dump", api.controllers[id].title());
            Harm {
                weight: Weight::Prior,
                ..self.of_pod(FindingKind::WorkloadDown, *pod, Cause::Dump, cause).class("")
            }
        })
    }

    fn of_outage(&self, outage: &Outage, harms: &mut Vec<Harm>) {
        let (history, &Outage { workload, pod, cause: origin, at, wanted, length, .. }) =
            (self.history, outage);
        if !self.is_service(workload, pod) || wanted == 0 {
            return;
        }
        let title = history.api.controllers[workload].title();
        let when = match origin {
            Cause::Eviction { cycle, .. } => format!("in round {}", cycle + 1),
            _ => format!("at {} s", history.seconds(at)),
        };
        let how_long = length.map_or("to the end".into(), |it| format!("for {} s", it.as_secs()));
        let displacement = history.displacements.get(&pod).filter(|it| it.deletion.was_up);
        let culprit = displacement.map_or_else(
            || format!("{} took it down", history.author(origin)),
            |it| history.culprit(it),
        );
        if outage.is_in_doubt {
            let cause = format!(
                "{culprit}, and the other ready replicas of {title} are on nodes that the dump lacks; take a dump that has every Node"
            );
            harms.push(
                self.of_pod(FindingKind::UnknownOutcome, pod, origin, cause).class("elsewhere"),
            );
        } else if wanted > 1 {
            let author = history.author(origin);
            let cause = format!(
                "{author} left {title} with none of its {wanted} replicas {when}, {how_long}"
            );
            let replicas = self.availability.replicas_in_dump(workload);
            let pods = if replicas.is_empty() { &[pod] } else { replicas };
            harms
                .extend(pods.iter().map(|pod| {
                    self.of_pod(FindingKind::WorkloadDown, *pod, origin, cause.clone())
                }));
        } else if let Some(length) = length {
            let harm = self.of_pod(
                FindingKind::SingleReplica,
                pod,
                origin,
                format!("{culprit} {when}, and it was down {how_long}"),
            );
            harms.push(harm.weight_if(length > SHORT_OUTAGE, Weight::Greater));
        }
    }

    fn of_missing_pods(&self, id: ControllerId, refused_for: Option<Cause>, harms: &mut Vec<Harm>) {
        let history @ History { api, .. } = self.history;
        let controller = &api.controllers[id];
        let is_expected = |lost: &&PodId| {
            !controller.kind.is_per_node()
                || api.pod(**lost).node.is_none_or(|it| api.is_node_up(it))
        };
        for lost in controller.vacancies.iter().filter(is_expected) {
            let (kind, why) = match &controller.refusal {
                Some(why) => (
                    FindingKind::AdmissionRefused,
                    format!("its replacement is not admitted: {why}"),
                ),
                None => {
                    (FindingKind::NotRecovered, self.why_not_replaced(controller, *lost).into())
                }
            };
            let displacement = &history.displacements[lost];
            let harm = self.of_pod(
                kind,
                *lost,
                displacement.cause,
                format!("{}, and {why}", history.culprit(displacement)),
            );
            harms.push(harm.class_like(&why).weight_if(!history.has_served(*lost), Weight::Lesser));
        }
        if !controller.vacancies.is_empty() {
            return;
        }
        let title = || api.controllers[api.controllers.workload_of(id)].title();
        if let (Some(why), Some(origin)) = (&controller.refusal, refused_for) {
            let cause = format!(
                "after {}, a new pod of {} is not admitted: {why}",
                history.origin(origin),
                title()
            );
            let harm = self.of_workload(FindingKind::AdmissionRefused, id, origin, cause);
            harms.push(harm.class_like(why).weight_if(true, Weight::Lesser));
        } else if controller.kind == ControllerKind::StatefulSet && controller.cause != Cause::Dump
        {
            let (made, wanted) = (api.replicas_of(id).len(), controller.wanted);
            let cause = || {
                format!(
                    "after {}, {} has made {made} of {}, and waits for one that is not ready",
                    history.origin(controller.cause),
                    title(),
                    count(wanted, "pod")
                )
            };
            let harm =
                || self.of_workload(FindingKind::NotRecovered, id, controller.cause, cause());
            harms.extend((made < wanted).then(|| harm().weight_if(true, Weight::Lesser)));
        }
    }

    fn why_not_replaced(&self, controller: &Controller, lost: PodId) -> &'static str {
        match controller.kind {
            _ if !self.history.api.is_gone(lost) => {
                "it is not made again, since it never ends on a node that is down"
            }
            ControllerKind::StatefulSet => {
                "its StatefulSet waits for a pod of a lower ordinal, which is not ready"
            }
            _ => "its controller does not make it again",
        }
    }

    /// For a pod that has a node at the end and is not ready.
    fn never_ready(&self, pod: PodId, unready_for: Option<Cause>) -> Option<Harm> {
        let history @ History { api, .. } = self.history;
        let tracked = api.pod(pod);
        let node = tracked.node.filter(|_| api.is_active(pod) && !api.pod_record(pod).is_up())?;
        let (origin, cause) = match unready_for {
            _ if api.controllers[tracked.controller].kind.is_per_node()
                && !api.is_node_up(node) =>
            {
                return None;
            }
            Some(origin) => (
                origin,
                format!(
                    "{} took its node down, and it tolerates that for ever",
                    history.author(origin)
                ),
            ),
            // It was no better in the dump.
            None if history.is_of_dump(tracked.original) && !history.has_served(pod) => {
                return None;
            }
            None if api.is_node_up(node) => {
                let why = "it does not become ready, as no pod of its template is in the dump";
                (tracked.cause, format!("{}, and {why}", history.story(pod)))
            }
            None => (
                tracked.cause,
                format!(
                    "{}, and it is on {}, which is down",
                    history.story(pod),
                    history.node_name(node)
                ),
            ),
        };
        Some(
            self.of_pod(FindingKind::NotRecovered, pod, origin, cause)
                .weight_if(!history.has_served(pod), Weight::Lesser),
        )
    }

    fn stalled_rollout(&self, id: ControllerId) -> Option<Harm> {
        let api = self.history.api;
        let workload =
            Some(&api.controllers[id]).filter(|it| it.rollout != Cause::Dump && !it.is_deleted)?;
        let done = api.unfinished_rollout(id)?;
        let outdated = api.replicas_of(id).into_iter().filter(|pod| api.is_outdated(*pod)).count();
        let cause = format!(
            "after {}, {} has {done} of {} updated and ready, and {outdated} outdated",
            self.history.origin(workload.rollout),
            workload.title(),
            count(workload.wanted, "pod"),
        );
        (outdated > 0)
            .then(|| self.of_workload(FindingKind::StalledRollout, id, workload.rollout, cause))
    }
}
