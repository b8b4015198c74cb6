//! Keeps a number of pods, and replaces one as soon as it begins to terminate.

use std::cmp::Reverse;

use itertools::Itertools;

use super::{active_pods, keep_vacancies, want};
use crate::cluster::{Phase, PodId, Role, Time};
use crate::simulation::api::{Api, PodIdentity};
use crate::simulation::controllers::ControllerId;
use crate::simulation::log::Removal;

pub(super) fn sync(api: &mut Api, id: ControllerId) {
    let (pods, replicas) = (active_pods(api, id), api.controllers[id].replicas);
    want(api, id, replicas);
    keep_vacancies(api, id, replicas.saturating_sub(pods.len()));
    let template = api.controllers[id].template;
    _ = (pods.len()..replicas).all(|_| api.create_pod(id, template, &PodIdentity::Any));
    delete_surplus(api, id, pods, replicas);
}

/// Deletes the pods whose loss matters least, until so many are left.
pub(super) fn delete_surplus(api: &mut Api, id: ControllerId, mut pods: Vec<PodId>, keep: usize) {
    let Some(surplus @ 1..) = pods.len().checked_sub(keep) else { return };
    let related = api.controllers.pods_of(api.controllers.workload_of(id));
    let crowding = related.filter(|pod| api.is_active(*pod)).counts_by(|pod| api.pod(pod).node);
    // Times count by their order of magnitude, so that pods of about one age are a tie.
    let age =
        |since: Option<Time>| since.map(|since| api.now().since(since).as_nanos().checked_ilog2());
    let worth = |pod: &PodId| {
        let (record, node) = (api.pod_record(*pod), api.pod(*pod).node);
        let cost = record.annotations.get("controller.kubernetes.io/pod-deletion-cost");
        (
            node.is_some() || api.cluster().is_elsewhere(*pod),
            [Phase::Pending, Phase::Unknown, Phase::Running]
                .iter()
                .position(|it| *it == record.status.phase),
            record.is_up(),
            cost.and_then(|cost| cost.parse::<i32>().ok()).unwrap_or_default(),
            Reverse(crowding[&node]),
            age(record.status.ready_since.filter(|_| record.is_up())),
            Reverse(record.restarts(Role::Main)),
            age(record.created),
        )
    };
    fastrand::Rng::with_seed(api.world.seed()).shuffle(&mut pods);
    pods.sort_by_cached_key(worth);
    if pods.get(surplus).is_some_and(|spared| worth(spared) == worth(&pods[surplus - 1])) {
        api.world.note_random_choice();
    }
    let cause = api.controllers[id].cause;
    pods[..surplus].iter().for_each(|pod| api.delete(*pod, Removal::Surplus, cause));
}
