//! Deletes pods from nodes with a NoExecute taint, once they tolerate it no longer.

use std::time::Duration;

use itertools::Itertools;

use crate::cluster::{Effect, NodeId, PodId, Taint};
use crate::simulation::api::{Api, Timer};
use crate::simulation::log::{Assumption, Cause, Change, Entry, Removal};

const NODE_TROUBLE: [&str; 2] = ["node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"];
/// What admission gives every pod, and so one that was typed by hand too.
const DEFAULT_TOLERATION: Duration = Duration::from_mins(5);

/// A pod of the dump that tolerates a taint not at all and is there all the same is left alone.
pub(super) fn start(api: &mut Api) {
    let has_effect = |node: &NodeId| api.cluster().node_record(*node).taints.iter().any(evicts);
    let nodes = api.cluster().node_ids().filter(has_effect).collect_vec();
    for node in nodes {
        for pod in api.pods_on(node) {
            if !tolerance(api, pod, node).is_zero() {
                watch(api, pod, node, Cause::Dump);
            }
        }
    }
}

pub(super) fn observe(api: &mut Api, entry: &Entry) {
    match entry.change {
        Change::Bound { pod, node, .. } if goes_round(api, pod, node) => {
            api.record(
                Change::Assumed { pod, assumption: Assumption::StaysDespiteTaint },
                entry.cause,
            );
        }
        Change::Bound { pod, node, .. } => watch(api, pod, node, entry.cause),
        Change::Node(node, _) => {
            api.pods_on(node).into_iter().for_each(|pod| watch(api, pod, node, entry.cause));
        }
        Change::Deleted(deletion) => api.timeline.cancel(Timer::TaintEviction(deletion.pod)),
        _ => {}
    }
}

pub(super) fn evict(api: &mut Api, pod: PodId, cause: Cause) {
    api.delete(pod, Removal::Tainted, cause);
}

/// A pod that tolerates a taint for a while may be placed under it and driven off for ever, and the
/// cluster would never settle. The second replacement in a row is left where it lands.
fn goes_round(api: &Api, pod: PodId, node: NodeId) -> bool {
    let earlier = std::iter::successors(api.pod(pod).replaces, |lost| api.pod(*lost).replaces);
    let is_alike = |lost: &PodId| {
        api.pod(*lost).removal == Some(Removal::Tainted)
            && api.pod(*lost).cause == api.pod(pod).cause
    };
    earlier.take_while(is_alike).nth(1).is_some()
        && ![Duration::ZERO, Duration::MAX].contains(&tolerance(api, pod, node))
}

fn evicts(taint: &Taint) -> bool {
    taint.effect == Effect::NoExecute
}

fn watch(api: &mut Api, pod: PodId, node: NodeId, cause: Cause) {
    let timer = Timer::TaintEviction(pod);
    match tolerance(api, pod, node) {
        time if time < Duration::MAX && api.is_active(pod) => {
            api.timeline.set_by(timer, api.now().after(time), cause);
        }
        _ => api.timeline.cancel(timer),
    }
}

/// [`Duration::MAX`] is for ever.
fn tolerance(api: &Api, pod: PodId, node: NodeId) -> Duration {
    let (cluster, record) = (api.cluster(), api.pod_record(pod));
    let unstated = |taint: &Taint| match NODE_TROUBLE.contains(&taint.key.as_str()) {
        true if api.controllers[api.pod(pod).controller].kind.is_per_node() => Duration::MAX,
        true => DEFAULT_TOLERATION,
        false => Duration::ZERO,
    };
    let taints = cluster.node_record(node).taints.iter().filter(|taint| evicts(taint));
    let times =
        taints.map(|it| record.tolerations.tolerate_for(it).unwrap_or_else(|| unstated(it)));
    times.min().unwrap_or(Duration::MAX)
}
