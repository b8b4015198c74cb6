//! What the simulation had to assume, and whether the outcome rests on it.

use itertools::Itertools;

use super::{Harm, HarmFinder, Weight};
use crate::cluster::PodId;
use crate::scheduler::Gap;
use crate::simulation::log::{Assumption, Cause, Change};
use crate::trial::FindingKind;
use crate::trial::history::History;

/// Whether another truth could have given a pod another fate.
#[derive(Clone, Copy, PartialEq)]
enum Influence {
    Decisive,
    Slight,
}

impl HarmFinder<'_> {
    pub(super) fn unknowns(&self) -> impl Iterator<Item = Harm> {
        let History { api, cluster, .. } = self.history;
        let assumed = api.log.iter().filter_map(|entry| {
            let (pod, (influence, what)) = match entry.change {
                Change::Assumed { pod, ref assumption } => (pod, self.weigh(pod, assumption)),
                Change::LeftToOtherScheduler(pod) => {
                    let name = &cluster.pod_record(pod).traits.scheduler_name;
                    let what = format!("its scheduler, {name}, is not simulated; give --config a profile of that name");
                    (pod, (Influence::Decisive, what))
                }
                _ => return None,
            };
            Some((pod, entry.cause, influence, what))
        });
        assumed.map(|(pod, origin, influence, what)| {
            // Neither what was pending anyway nor a replay displaces a pod.
            let is_decisive =
                influence == Influence::Decisive && !matches!(origin, Cause::Dump | Cause::Replay);
            let kind =
                if is_decisive { FindingKind::UnknownOutcome } else { FindingKind::NotModelled };
            Harm {
                weight: Weight::Usual,
                ..self.of_pod(kind, pod, origin, what.clone()).class_like(&what)
            }
        })
    }

    fn weigh(&self, pod: PodId, assumption: &Assumption) -> (Influence, String) {
        let History { api, dump, .. } = self.history;
        let tracked = api.pod(pod);
        let kind = &api.controllers[tracked.controller].reference.kind;
        let decisive = |what: String| (Influence::Decisive, what);
        match assumption {
            Assumption::StandIn => {
                let lacks = if dump.has_kind(&kind.as_str().into()) { format!("lacks its {kind}'s template") } else { format!("has no {kind}s") };
                (Influence::Slight, format!("the dump {lacks}, so a pod stood in for the template"))
            }
            Assumption::UnknownOwner => decisive(format!(
                "an owner of the kind {kind} is assumed to replace its pod; check what that {kind} does"
            )),
            Assumption::MissingClass(class) => {
                decisive(format!("its template names a {class}, and the dump has none; take a dump that has them"))
            }
            Assumption::UnknownOrder => decisive(
                "its StatefulSet may wait for an unready pod of a lower ordinal; take a dump that has the StatefulSet".into(),
            ),
            Assumption::Overfills => {
                decisive("it skips the scheduler and overfills its node, whose kubelet may reject it".into())
            }
            Assumption::StaysDespiteTaint => decisive("it keeps landing under a NoExecute taint that it tolerates only for a while, and was left there the second time".into()),
            Assumption::DiskIsElsewhere => decisive("a pod on another node has its ReadWriteOnce claim, so it may never start; keep them on one node, or use the strategy Recreate".into()),
            Assumption::StaysOnTaintedDevice => decisive("a DeviceTaintRule may have it evicted, which is not simulated".into()),
            Assumption::Scheduling(Gap::InBinding(what)) => (Influence::Slight, what.clone()),
            Assumption::Scheduling(Gap::InChoice(what)) => {
                // It has run on the node that it came from, and without a node it can do no worse.
                let from = tracked.replaces.and_then(|lost| api.pod(lost).node);
                match tracked.node.is_some_and(|to| Some(to) != from) {
                    true => decisive(format!("its node may be ruled out by {what}; `kubetrial snapshot` takes all that is simulated")),
                    false => (Influence::Slight, what.clone()),
                }
            }
        }
    }

    /// kube-scheduler parts replicas by their controller's selector, so a pod that came back here
    /// for want of that might not on the real cluster.
    pub(super) fn unspread(&self, harms: &[Harm]) -> Vec<Harm> {
        let History { api, dump, .. } = self.history;
        let returned = harms
            .iter()
            .filter(|harm| matches!(harm.kind, FindingKind::SameNode | FindingKind::EvictionLoop));
        let doubtful = returned.filter_map(|harm| {
            let (namespace, name) = harm.pod.as_ref()?.split('/').collect_tuple()?;
            let pod = dump.find_pod(namespace, name)?;
            let record = dump.pod_record(pod);
            let kind = record.controller()?.kind.as_str();
            let would_spread =
                matches!(kind, "ReplicaSet" | "StatefulSet" | "ReplicationController")
                    && record.spread.is_empty()
                    && self.availability.replicas_in_dump(api.workload_of(pod)).len() > 1;
            (would_spread && !dump.has_kind(&kind.into())).then(|| {
                let cause = format!(
                    "the dump has no {kind}s, without which the scheduler does not spread replicas"
                );
                self.of_pod(FindingKind::NotModelled, pod, harm.origin, cause).class(kind)
            })
        });
        doubtful.collect()
    }
}
