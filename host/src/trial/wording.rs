//! What findings say.

use std::cmp::Reverse;

use indexmap::IndexMap;
use itertools::Itertools;

use super::FindingKind;
use super::harm::Harm;
use crate::cluster::Cluster;
use crate::text::{count, shorten};

/// The most causes that a finding spells out.
const CAUSES: usize = 4;
const CAUSE_BYTES: usize = 600;

/// A line for each class of harm, the commonest first.
pub(super) fn causes(dump: &Cluster, harms: &[&Harm]) -> Vec<String> {
    let mut classes = IndexMap::<_, Vec<&Harm>>::new();
    harms.iter().for_each(|harm| classes.entry(&harm.class).or_default().push(harm));
    classes.sort_by_key(|_, harms| Reverse(harms.len()));
    let lines = classes.values().take(CAUSES).map(|harms| {
        let (pod, cause) = (dump.pod_key(harms[0].pod), &harms[0].cause);
        let line = match harms.len() {
            _ if harms[0].kind == FindingKind::WorkloadDown => {
                match harms.iter().map(|harm| &harm.cause).unique().count() - 1 {
                    0 => cause.clone(),
                    more => format!("{cause}; likewise {}", count(more, "other workload")),
                }
            }
            1 => format!("{pod}: {cause}"),
            pods if harms.iter().map(|harm| &harm.cause).all_equal() => {
                format!("each of {}: {cause}", count(pods, "pod"))
            }
            pods => format!("{}, such as {pod}: {cause}", count(pods, "pod")),
        };
        shorten(line, CAUSE_BYTES)
    });
    let rest = classes.values().skip(CAUSES).flatten().map(|harm| harm.pod).unique().count();
    lines.chain((rest > 0).then(|| format!("{}: other causes", count(rest, "pod")))).collect()
}

/// The sentence for a finding about this many pods of this many workloads.
pub(super) fn message(kind: FindingKind, pods: usize, workloads: usize) -> String {
    let (is, was, its) = if pods == 1 { ("is", "was", "its") } else { ("are", "were", "their") };
    let (pods, workloads) = (count(pods, "pod"), count(workloads, "workload"));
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
        FindingKind::PluginFailed
        | FindingKind::MassEviction
        | FindingKind::NotExercised
        | FindingKind::NotConverged => format!("This touches {pods}."),
    }
}

pub(super) fn next_step(kind: FindingKind) -> &'static str {
    match kind {
        FindingKind::PluginFailed => {
            "Mend the plugin. If it has good reason to need more, see --limit and --allow."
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
    }
}

pub(super) const PRIOR_NEXT_STEP: &str =
    "Mend this apart from the subject, which did not cause it.";
