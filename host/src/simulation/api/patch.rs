//! Changes what a workload's pods ask for.

use std::sync::Arc;

use itertools::Itertools;
use serde_json::{Value, json};

use super::Api;
use crate::admission::json::{each_mut, items, put};
use crate::simulation::controllers::{ControllerId, ControllerKind, Source};
use crate::simulation::log::{Cause, Removal};

/// As a JSON merge patch, but that containers are matched by name.
pub(crate) fn merge(target: &mut Value, patch: &Value) {
    let Some(entries) = patch.as_object() else { return *target = patch.clone() };
    if !target.is_object() {
        *target = json!({});
    }
    for (key, value) in entries {
        match key.as_str() {
            _ if value.is_null() => _ = target.as_object_mut().map(|it| it.remove(key)),
            "containers" | "initContainers" if value.is_array() && target[key].is_array() => {
                items(value).for_each(|container| merge_container(target, key, container));
            }
            _ => merge(&mut target[key], value),
        }
    }
}

fn merge_container(spec: &mut Value, list: &str, patch: &Value) {
    let namesake = each_mut(spec, list).find(|it| it["name"] == patch["name"]);
    match namesake {
        Some(container) => merge(container, patch),
        None => spec[list].as_array_mut().into_iter().for_each(|all| all.push(patch.clone())),
    }
}

impl Api {
    /// What `kubectl rollout restart` does. False if there is nothing to make pods of.
    pub(in crate::simulation) fn restart(&mut self, id: ControllerId, cause: Cause) -> bool {
        let mark = json!({"kubectl.kubernetes.io/restartedAt": self.now().to_string()});
        self.change_template(id, &json!({"metadata": {"annotations": mark}}), cause)
    }

    /// Changes the spec of a workload's pods, and has those made again that have no node. False if
    /// there is nothing to make pods of.
    pub(in crate::simulation) fn patch(
        &mut self,
        id: ControllerId,
        spec: &Value,
        cause: Cause,
    ) -> bool {
        let pods = self.controllers.pods_of(id).collect_vec();
        if self.controllers[id].kind == ControllerKind::BarePod {
            let Some(pod) = pods.last() else { return false };
            let json = self.cluster().pod_json(*pod);
            let mut object = serde_json::from_slice(&json).unwrap_or_default();
            merge(
                &mut object,
                &json!({"kind": "Pod", "apiVersion": "v1", "spec": {"nodeName": null}}),
            );
            merge(&mut object["spec"], spec);
            self.apply_pod(object, cause);
            return true;
        }
        if !self.change_template(id, &json!({"spec": spec}), cause) {
            return false;
        }
        // A Deployment's old ReplicaSet would only make them again as they were.
        if self.controllers[id].kind != ControllerKind::Deployment {
            let pending = pods.into_iter().filter(|pod| self.cluster().is_unscheduled(*pod));
            pending
                .collect_vec()
                .into_iter()
                .for_each(|it| self.delete(it, Removal::Surplus, cause));
        }
        true
    }

    fn change_template(&mut self, id: ControllerId, patch: &Value, cause: Cause) -> bool {
        let earlier = &self.controllers[self.controllers[id].template];
        let Some(mut written) = earlier.written(&self.cluster(), None) else { return false };
        merge(&mut written, patch);
        let template = earlier.followed_by(Source::Made(Arc::new(written.clone())));
        if !template.is_from_pod {
            self.edit_controller(id, |it| put(it, &["spec"], &json!({"template": written})));
        }
        self.begin_rollout(id, template, cause);
        self.announce(id, cause);
        true
    }
}
