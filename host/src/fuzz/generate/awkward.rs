//! What real clusters have and authors forget.

use std::mem::take;

use serde_json::{Value, json};

use super::workloads::{HOSTNAME, ZONE, change_container};
use super::{Maker, YEAR};
use crate::admission::json::{push_new, put};

fn remove(object: &mut Value, parent: &str, key: &str) {
    if let Some(entries) = object.pointer_mut(parent).and_then(Value::as_object_mut) {
        entries.remove(key);
    }
}

/// Takes a pod off its node.
pub(super) fn make_pending(pod: &mut Value) {
    remove(pod, "/spec", "nodeName");
    remove(pod, "", "status");
}

impl Maker<'_> {
    pub(super) fn make_awkward(&mut self) {
        let (mut nodes, mut pods, percent) =
            (take(&mut self.nodes), take(&mut self.pods), self.pick(&[0, 15, 15, 40]));
        for node in &mut nodes {
            while self.chance(percent) {
                self.spoil_node(node);
            }
        }
        for pod in &mut pods {
            while self.chance(percent) {
                self.spoil_pod(pod);
            }
        }
        (self.nodes, self.pods) = (nodes, pods);
    }

    fn years_ahead(&mut self) -> String {
        self.now.after(YEAR * self.rng.u32(1..100)).to_string()
    }

    fn spoil_node(&mut self, node: &mut Value) {
        match self.rng.u8(..12) {
            0..3 => {
                let ((key, value), effect) = (
                    self.pair(),
                    self.pick(&["NoSchedule", "NoSchedule", "PreferNoSchedule", "NoExecute"]),
                );
                put(
                    node,
                    &["spec"],
                    &json!({"taints": [{"key": key, "value": value, "effect": effect}]}),
                );
            }
            3 => put(node, &["spec"], &json!({"unschedulable": true})),
            4 => put(
                node,
                &["status"],
                &json!({"conditions": [{"type": "Ready", "status": self.pick(&["False", "Unknown"])}]}),
            ),
            5 => remove(node, "/metadata/labels", self.pick(&[HOSTNAME, ZONE, ZONE])),
            6 => remove(node, "/metadata", "labels"),
            7 => {
                put(node, &["status", "allocatable"], &json!({self.pick(&["cpu", "memory"]): "0"}))
            }
            8 => {
                put(node, &["status", "allocatable"], &json!({"pods": self.pick(&["0", "1", "2"])}))
            }
            9 => put(node, &["status", "allocatable"], &json!({"cpu": "1024", "memory": "64Ti"})),
            // It has only just registered.
            10 => put(node, &["status"], &json!({"allocatable": {}})),
            _ => put(node, &["metadata"], &json!({"creationTimestamp": self.years_ahead()})),
        }
    }

    fn spoil_pod(&mut self, pod: &mut Value) {
        let is_bound = pod["spec"]["nodeName"].is_string();
        let owner = |kind: &str| json!({"ownerReferences": [{"apiVersion": "apps/v1", "kind": kind, "name": "agent", "uid": "agent", "controller": true}]});
        match (self.rng.u8(..16), is_bound) {
            (0 | 1, _) => change_container(pod, "resources", json!({})),
            (2, _) => remove(pod, "/metadata", "labels"),
            (3, _) => remove(pod, "/metadata", "ownerReferences"),
            (4, _) => {
                let time = self.years_ahead();
                put(pod, &["metadata"], &json!({"creationTimestamp": time}));
                pod.pointer_mut("/status/startTime").into_iter().for_each(|it| *it = json!(time));
            }
            (5, _) => change_container(
                pod,
                "resources",
                json!({"requests": {"cpu": "1000", "memory": "60Ti"}}),
            ),
            (6, _) => self.add_rule(pod),
            (7 | 8, true) => {
                put(pod, &["metadata"], &json!({"deletionTimestamp": self.seconds_ago(-30)}))
            }
            (9, true) => put(
                pod,
                &["status"],
                &json!({"phase": self.pick(&["Failed", "Failed", "Succeeded"]), "conditions": []}),
            ),
            (10, true) => put(pod, &[], &json!({"status": {"phase": "Pending"}})),
            (11, true) => put(
                pod,
                &["status"],
                &json!({"conditions": [{"type": "Ready", "status": "False"}]}),
            ),
            (12, true) => put(pod, &["metadata"], &owner("DaemonSet")),
            (13, true) => {
                put(pod, &["metadata", "annotations"], &json!({"kubernetes.io/config.mirror": "0"}))
            }
            (14, true) => put(pod, &["spec"], &json!({"nodeName": "vanished"})),
            (_, true) => make_pending(pod),
            (7, false) => {
                push_new(&mut pod["spec"], "schedulingGates", json!({"name": "example.com/later"}))
            }
            (8, false) => put(pod, &["spec"], &json!({"preemptionPolicy": "Never"})),
            (_, false) => remove(pod, "/spec", "priority"),
        }
    }
}
