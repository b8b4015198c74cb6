//! Keeps one pod of each name, and makes it again only once the old one has gone.

use std::sync::Arc;

use itertools::Itertools;
use rustc_hash::FxHashMap;
use serde_json::json;

use super::want;
use crate::admission::json::put;
use crate::cluster::PodId;
use crate::simulation::api::{Api, Seat};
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
                if !api.create_pod(id, template, &Seat::Named(name.clone())) {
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

/// Replaces one outdated pod at a time, from the top, and stops at one that is not available.
fn update(api: &mut Api, id: ControllerId, seats: &[(Option<PodId>, String)]) {
    let strategy = &api.controllers[id].spec.strategy;
    if strategy.kind == StrategyKind::OnDelete {
        return;
    }
    let partition = strategy.rolling_update.partition as usize;
    for (pod, _) in seats.iter().skip(partition).rev() {
        let Some(pod) = *pod else { return };
        if api.is_outdated(pod) {
            return api.delete(pod, Removal::Outdated, api.controllers[id].rollout);
        }
        if !api.is_available(pod) {
            return;
        }
    }
    if partition == 0 && api.controllers[id].stateful_set.current.take().is_some() {
        let status =
            json!({"currentRevision": api.controllers[api.controllers[id].template].revision});
        api.edit_controller(id, |set| put(set, &["status"], &status));
    }
}
