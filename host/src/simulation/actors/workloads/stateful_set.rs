//! Keeps one pod of each name, and makes it again only once the old one has gone.

use std::sync::Arc;

use itertools::Itertools;
use rustc_hash::FxHashMap;
use serde_json::json;

use super::want;
use crate::admission::json::put;
use crate::cluster::{PodId, Share};
use crate::simulation::api::{Api, PodIdentity};
use crate::simulation::controllers::spec::{PodManagement, StrategyKind};
use crate::simulation::controllers::{Controller, ControllerId, TemplateId};
use crate::simulation::log::{Assumption, Cause, Change, Removal};

/// The names of the pods that it wants, from the lowest ordinal.
fn names(set: &Controller) -> impl Iterator<Item = String> {
    let known = set.stateful_set.names.as_deref().unwrap_or_default();
    let last = known.iter().filter_map(|name| set.ordinal_of(name)).max();
    let next = last.map_or(set.spec.ordinals.start as usize, |last| last + 1);
    let further = (next..).map(|ordinal| format!("{}-{ordinal}", set.name()));
    known.iter().cloned().chain(further).take(set.replicas.min(crate::scheduler::MOST_PODS))
}

/// A pod below the partition comes back as it was.
pub(in crate::simulation) fn template_for(set: &Controller, name: &str) -> TemplateId {
    let place =
        set.ordinal_of(name).unwrap_or_default().saturating_sub(set.spec.ordinals.start as usize);
    let is_held = place < set.spec.strategy.rolling_update.partition as usize;
    set.stateful_set.current.filter(|_| is_held).unwrap_or(set.template)
}

pub(super) fn sync(api: &mut Api, id: ControllerId) {
    want(api, id, api.controllers[id].replicas);
    let set = &api.controllers[id];
    let mut by_name: FxHashMap<Arc<str>, PodId> =
        set.pods.iter().map(|pod| (api.pod_record(*pod).name.clone(), *pod)).collect();
    let seats = names(set).map(|name| (by_name.remove(&*name), name)).collect_vec();
    let surplus = by_name.into_iter().sorted_by_key(|(name, pod)| (set.ordinal_of(name), *pod));
    let surplus =
        surplus.rev().map(|(_, pod)| pod).filter(|pod| !api.pod_record(*pod).is_finished());
    let surplus = surplus.collect_vec();
    let mut vacancies = set.vacancies.clone();
    vacancies.retain(|lost| seats.iter().any(|(_, name)| **name == *api.pod_record(*lost).name));
    api.controllers[id].vacancies = vacancies;
    if seats.iter().all(|(pod, _)| pod.is_some()) {
        api.controllers[id].refusal = None;
    }

    let in_order = api.controllers[id].spec.pod_management_policy == PodManagement::OrderedReady;
    if fill_seats(api, id, &seats, in_order) && delete_surplus(api, id, &surplus, in_order) {
        update(api, id, &seats);
    }
}

/// False if it has to wait for a pod.
fn fill_seats(
    api: &mut Api,
    id: ControllerId,
    seats: &[(Option<PodId>, String)],
    in_order: bool,
) -> bool {
    let mut passed_unsound = false;
    for (pod, name) in seats {
        let is_sound = match *pod {
            None => {
                let template = template_for(&api.controllers[id], name);
                if !api.create_pod(id, template, &PodIdentity::Named(name.clone())) {
                    return false;
                }
                if let Some(&pod) = api.controllers[id].pods.last().filter(|_| passed_unsound) {
                    let assumed = Change::Assumed { pod, assumption: Assumption::UnknownOrder };
                    api.record(assumed, api.pod(pod).cause);
                }
                false
            }
            Some(pod) if api.pod_record(pod).is_finished() => {
                api.delete(pod, Removal::Outdated, api.controllers[id].cause);
                false
            }
            Some(pod) => {
                let is_available = api.is_available(pod);
                let is_from_dump =
                    api.pod(pod).cause == Cause::Dump && api.pod(pod).replaces.is_none();
                passed_unsound |= !is_available && is_from_dump && !api.controllers[id].has_object;
                is_available
            }
        };
        if in_order && !is_sound {
            return false;
        }
    }
    true
}

/// From the highest ordinal. False if it has to wait for a pod.
fn delete_surplus(api: &mut Api, id: ControllerId, surplus: &[PodId], in_order: bool) -> bool {
    let cause = api.controllers[id].cause;
    let [highest, lower @ ..] = surplus else { return true };
    if !in_order {
        surplus.iter().for_each(|pod| api.delete(*pod, Removal::Surplus, cause));
        return true;
    }
    // An unready pod goes only if it is the lowest such.
    if api.is_available(*highest) || lower.iter().all(|pod| api.is_available(*pod)) {
        api.delete(*highest, Removal::Surplus, cause);
    }
    false
}

fn update(api: &mut Api, id: ControllerId, seats: &[(Option<PodId>, String)]) {
    let set = &api.controllers[id];
    let (strategy, cause) = (&set.spec.strategy, set.rollout);
    if strategy.kind == StrategyKind::OnDelete {
        return;
    }
    let partition = strategy.rolling_update.partition as usize;
    // An API server keeps the field only where the feature is on, as it is by default from 1.37.
    let by_default = (api.cluster().kubernetes_version().minor() >= 37).then_some(Share::Pods(1));
    let is_done = match strategy.rolling_update.max_unavailable.or(by_default) {
        Some(most) => {
            let most = most.of_rounded_down(seats.len() as i64).max(1) as usize;
            replace_up_to(api, id, seats, partition, most)
        }
        None => seats.iter().skip(partition).rev().all(|(pod, _)| replace_alone(api, *pod, cause)),
    };
    if is_done {
        finish_update(api, id, partition);
    }
}

/// False if the pods below it have to wait.
fn replace_alone(api: &mut Api, pod: Option<PodId>, cause: Cause) -> bool {
    let Some(pod) = pod else { return false };
    if api.is_outdated(pod) {
        api.delete(pod, Removal::Outdated, cause);
        return false;
    }
    api.is_available(pod)
}

/// From the top, for as long as fewer than `most` are unavailable. True if nothing is left to do.
fn replace_up_to(
    api: &mut Api,
    id: ControllerId,
    seats: &[(Option<PodId>, String)],
    partition: usize,
    most: usize,
) -> bool {
    let pods = seats.iter().map(|(pod, _)| *pod).collect_vec();
    let down = pods.iter().filter(|pod| !pod.is_some_and(|pod| api.is_available(pod))).count();
    let outdated = pods.iter().skip(partition).rev().flatten().copied();
    let outdated =
        outdated.filter(|pod| api.is_active(*pod) && api.is_outdated(*pod)).collect_vec();
    // From 1.37 a pod that is down anyway is replaced whatever the count.
    let is_eager = api.cluster().kubernetes_version().minor() >= 37;
    let (free, counted): (Vec<_>, Vec<_>) =
        outdated.iter().partition(|it| is_eager && !api.is_available(**it));
    for pod in free.into_iter().chain(counted.into_iter().take(most.saturating_sub(down))) {
        api.delete(pod, Removal::Outdated, api.controllers[id].rollout);
    }
    down == 0 && outdated.is_empty()
}

fn finish_update(api: &mut Api, id: ControllerId, partition: usize) {
    if partition == 0 && api.controllers[id].stateful_set.current.take().is_some() {
        let status =
            json!({"currentRevision": api.controllers[api.controllers[id].template].revision});
        api.edit_controller(id, |set| put(set, &["status"], &status));
    }
}
