//! What findings say.

use std::cmp::Reverse;

use indexmap::IndexMap;
use itertools::Itertools;

use super::harm::Harm;
use super::{FindingKind, Incident};
use crate::text::{count, shorten};

/// The most causes that a finding spells out.
const CAUSES: usize = 4;
const CAUSE_BYTES: usize = 600;

/// A line for each class of harm, the commonest first.
pub(super) fn causes(harms: &[&Harm]) -> Vec<String> {
    let mut classes = IndexMap::<_, Vec<&Harm>>::new();
    harms.iter().for_each(|harm| classes.entry(&harm.class).or_default().push(harm));
    classes.sort_by_key(|_, harms| Reverse(harms.len()));
    let lines = classes.values().take(CAUSES).map(|harms| {
        let Harm { pod, cause, kind, .. } = harms[0];
        let Some(pod) = pod.as_ref().filter(|_| !is_about_owner(*kind)) else {
            let line = match harms.iter().map(|harm| &harm.owner).unique().count() - 1 {
                0 => cause.clone(),
                more => format!("{cause}; likewise {}", count(more, "other workload")),
            };
            return shorten(line, CAUSE_BYTES);
        };
        let line = match harms.len() {
            1 => format!("{pod}: {cause}"),
            pods if harms.iter().map(|harm| &harm.cause).all_equal() => {
                format!("each of {}: {cause}", count(pods, "pod"))
            }
            pods => format!("{}, such as {pod}: {cause}", count(pods, "pod")),
        };
        shorten(line, CAUSE_BYTES)
    });
    let rest = classes
        .values()
        .skip(CAUSES)
        .flatten()
        .map(|harm| (&harm.owner, &harm.pod))
        .unique()
        .count();
    let noun = if harms.iter().all(|harm| harm.pod.is_some()) { "pod" } else { "case" };
    lines.chain((rest > 0).then(|| format!("{}: other causes", count(rest, noun)))).collect()
}

pub(super) fn incidents(harms: &[&Harm]) -> Vec<Incident> {
    let is_one_outage =
        |a: &&Harm, b: &&Harm| a.kind == FindingKind::WorkloadDown && a.cause == b.cause;
    let incidents = harms.chunk_by(is_one_outage).map(|harms| {
        let Harm { pod, cause, kind, .. } = harms[0];
        let named = pod.as_ref().filter(|_| !is_about_owner(*kind)).map(|pod| format!("{pod}: "));
        let pods = harms.iter().filter_map(|harm| harm.pod.clone()).collect();
        Incident { pods, cause: shorten(named.unwrap_or_default() + cause, CAUSE_BYTES) }
    });
    incidents.collect()
}

fn is_about_owner(kind: FindingKind) -> bool {
    matches!(kind, FindingKind::WorkloadDown | FindingKind::BlockedStep)
}

/// The sentence for a finding about this many pods of this many workloads or steps.
pub(super) fn message(kind: FindingKind, pods: usize, owners: usize) -> String {
    let (is, was, its) = if pods == 1 { ("is", "was", "its") } else { ("are", "were", "their") };
    let (pods, workloads) = (count(pods, "pod"), count(owners, "workload"));
    match kind {
        FindingKind::EvictionLoop => {
            format!("{pods} {is} evicted again and again, with no progress.")
        }
        FindingKind::LeftPending => format!("{pods} {is} left pending."),
        FindingKind::WorkloadDown => format!("{workloads} had every replica down at once."),
        FindingKind::SameNode => {
            format!("{pods} came back to the same node, though the aim was to move.")
        }
        FindingKind::PodLost => format!("{pods} lost {its} work."),
        FindingKind::ProtectedPod => format!("A plugin tried to evict {pods} that {is} protected."),
        FindingKind::Preempted => format!("{pods} {was} preempted."),
        FindingKind::Delayed => format!("{pods} had to wait a round or more for a node."),
        FindingKind::SingleReplica => format!("{workloads} of one replica {was} restarted."),
        FindingKind::Refused => format!("The eviction of {pods} was refused."),
        FindingKind::NotModelled => {
            format!("The simulation does not cover everything about {pods}.")
        }
        FindingKind::BlockedStep => format!("{} could not end.", count(owners, "step")),
        FindingKind::StalledRollout => format!("The rollout of {workloads} has stalled."),
        FindingKind::JobFailed => format!("{} failed.", count(owners, "Job")),
        FindingKind::AdmissionRefused => format!("Admission refuses pods of {workloads}."),
        FindingKind::NotRecovered => {
            format!("{workloads} ended with fewer ready pods than wanted.")
        }
        FindingKind::PriorityInversion => {
            format!("{pods} {was} preempted with no lower priority than the preemptor's.")
        }
        FindingKind::RestartLoop => {
            format!("{pods} {was} restarted again soon after being replaced.")
        }
        FindingKind::DoNotDisrupt => format!("{pods} {was} disrupted against {its} annotation."),
        FindingKind::HeldBack => format!("{pods} {is} held back by a plugin."),
        FindingKind::UnknownOutcome => format!("What becomes of {pods} cannot be told."),
        FindingKind::AutoscalerLoop => format!(
            "The autoscaler adds and removes the nodes of {} in turn.",
            count(owners, "pool")
        ),
        FindingKind::PluginFailed
        | FindingKind::DoesNotFit
        | FindingKind::BoundReached
        | FindingKind::ConfigRefused
        | FindingKind::MassEviction
        | FindingKind::NotExercised
        | FindingKind::NotConverged => format!("This touches {pods}."),
    }
}

pub(super) fn next_step(kind: FindingKind) -> &'static str {
    match kind {
        FindingKind::PluginFailed => {
            "Fix the plugin. If it has good reason to need more, see --limit and --allow."
        }
        FindingKind::EvictionLoop => {
            "Change the args or the scheduler's scoring so that the two agree on where these pods \
             belong, or leave the pods out."
        }
        FindingKind::LeftPending => {
            "Make room, or run with --guard, which keeps a pod whose replacement has nowhere to go."
        }
        FindingKind::WorkloadDown => {
            "Give each workload a PodDisruptionBudget, or limit the evictions of a cycle."
        }
        FindingKind::SameNode => "Run with --guard, which keeps a pod that would only come back.",
        FindingKind::PodLost => {
            "Keep such pods out of reach, as with DefaultEvictor's labelSelector."
        }
        FindingKind::ProtectedPod => {
            "The host refused. The plugin should ask `evictor.allows(pod)` before it evicts."
        }
        FindingKind::MassEviction => {
            "Narrow the args or set maxNoOfPodsToEvictTotal. If this is meant, raise --max-evicted-percent."
        }
        FindingKind::NotExercised => {
            "Try a dump, args or a clock (--now) that give it something to do."
        }
        FindingKind::NotConverged => {
            "This is usual under a limit or budget, and for a plugin that restarts pods as they \
             age. To see the end, raise --rounds."
        }
        FindingKind::Preempted => "Check that these pods may give way to those of higher priority.",
        FindingKind::Delayed => "Check that these workloads can be short of a replica for so long.",
        FindingKind::SingleReplica => {
            "If a short outage matters, add a replica or set DefaultEvictor's minReplicas to 2."
        }
        FindingKind::Refused => "Nothing, unless these pods have to go.",
        FindingKind::NotModelled => "Check these pods by other means.",
        FindingKind::BlockedStep => "Make room or loosen the budget first, as a step before it.",
        FindingKind::StalledRollout => {
            "See what keeps the new pods from being ready, or let maxUnavailable be above 0."
        }
        FindingKind::JobFailed => {
            "Let the Job finish first, or give it a podFailurePolicy that ignores DisruptionTarget."
        }
        FindingKind::AdmissionRefused => {
            "Bring the template in line with the namespace's quotas and LimitRanges, or those with it."
        }
        FindingKind::NotRecovered => {
            "Fix what keeps pods unready first. On a node that stays down, delete the Node."
        }
        FindingKind::PriorityInversion => {
            "Fix the PostFilter plugin, so that it picks victims of lower priority only."
        }
        FindingKind::RestartLoop => {
            "Change the args so that a fresh pod does not meet them, unless this is meant."
        }
        FindingKind::DoNotDisrupt => {
            "Keep such pods out of reach with a budget or DefaultEvictor's labelSelector."
        }
        FindingKind::HeldBack => "Check that the plugin is meant to keep these pods waiting.",
        FindingKind::UnknownOutcome => {
            "Give the trial what each cause names, or check these pods by other means."
        }
        FindingKind::AutoscalerLoop => {
            "Raise the pool's min, or keep the descheduler from evictions that need a new node, as \
             nodeFit and --guard do."
        }
        FindingKind::DoesNotFit => "Make room or raise the limit that is named, or ask for less.",
        FindingKind::ConfigRefused => "Fix the configuration before you give it to a scheduler.",
        FindingKind::BoundReached => {
            "Look at the last events for what goes on, or try a shorter scenario or more --rounds."
        }
    }
}

/// Where the usual advice is about the descheduler, and a step began it all.
pub(super) fn next_step_in_scenario(kind: FindingKind) -> Option<&'static str> {
    Some(match kind {
        FindingKind::LeftPending => "Add nodes first, or loosen what the scheduler names.",
        FindingKind::WorkloadDown => {
            "Spread the replicas over nodes and zones, and give them a PodDisruptionBudget."
        }
        FindingKind::SingleReplica => "If such an outage matters, add a replica.",
        FindingKind::PodLost | FindingKind::DoNotDisrupt => {
            "Let these pods finish first, or move their work by hand."
        }
        _ => return None,
    })
}

pub(super) const PRIOR_NEXT_STEP: &str = "Fix this apart from the subject, which did not cause it.";
