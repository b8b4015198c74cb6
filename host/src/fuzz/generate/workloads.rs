//! Ordinary nodes, and the pods of a few workloads. Nothing keeps a running pod to its own rules.

use itertools::Itertools;
use serde_json::{Value, json};

use super::Maker;
use crate::admission::json::{push_new, put};

pub(super) const HOSTNAME: &str = "kubernetes.io/hostname";
pub(super) const ZONE: &str = "topology.kubernetes.io/zone";
const GPUS: &str = "alibabacloud.com/gpu-count";
const APPS: [&str; 5] = ["web", "api", "db", "cache", "batch"];
const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";

impl Maker<'_> {
    pub(super) fn add_nodes(&mut self) {
        // Above 64 a set of nodes has a second word, and above 100 the scheduler stops looking at all.
        let count = if self.chance(2) {
            self.rng.usize(65..300)
        } else {
            self.pick(&[1, 2, 2, 2, 3, 3, 4, 6])
        };
        let (are_alike, mut like) = (self.chance(40), self.node());
        for number in 0..count {
            let name = format!("node-{number}");
            put(&mut like, &["metadata"], &json!({"name": name}));
            put(
                &mut like,
                &["metadata", "labels"],
                &json!({HOSTNAME: name, ZONE: self.pick(&["east", "west", "north"])}),
            );
            self.nodes.push(like.clone());
            if !are_alike {
                like = self.node();
            }
        }
    }

    fn node(&mut self) -> Value {
        let mut room = json!({"cpu": self.pick(&["1", "2", "2", "4", "64"]), "memory": self.pick(&["4Gi", "16Gi", "2Ti"]), "pods": "110"});
        for resource in &self.generator.words.resources {
            room[resource] = json!(self.pick(&["0", "1", "2", "8"]));
        }
        let labels: Value = (0..self.rng.u8(..3)).map(|_| self.pair()).collect();
        let images =
            json!([{"names": [format!("{}:1", self.pick(&APPS))], "sizeBytes": 500_000_000}]);
        json!({
            "kind": "Node",
            "metadata": {"labels": labels, "creationTimestamp": self.seconds_ago(10_000_000)},
            "status": {"allocatable": room, "images": images, "conditions": [{"type": "Ready", "status": "True"}]},
        })
    }

    pub(super) fn add_workloads(&mut self) {
        let pending = if self.generator.schedules {
            self.pick(&[20, 40, 70])
        } else {
            self.pick(&[0, 0, 15])
        };
        for app in &APPS[..self.rng.usize(1..=APPS.len())] {
            let mut template = self.template(app);
            let could_run = self.add_claims(&mut template, app);
            for number in 0..self.pick(&[1, 1, 2, 2, 3, 5]) {
                let mut pod = template.clone();
                pod["metadata"]["name"] = json!(format!("{app}-{number}"));
                // Pods that differ in one thing show a plugin that reads more than it declares.
                if self.chance(20) {
                    self.add_rule(&mut pod);
                }
                if could_run && !self.chance(pending) {
                    self.start(&mut pod);
                }
                self.pods.push(pod);
            }
        }
    }

    fn template(&mut self, app: &str) -> Value {
        let sizes: &[&str] = if self.generator.preempts {
            &["500m", "1", "1", "2"]
        } else {
            &["10m", "100m", "250m", "500m", "1", "2"]
        };
        let requests =
            json!({"cpu": self.pick(sizes), "memory": self.pick(&["64Mi", "1Gi", "3Gi"])});
        let age = self.number(&[0, 30, 3600, 100_000, 30_000_000]);
        let mut pod = json!({
            "kind": "Pod",
            "metadata": {"namespace": self.namespace(), "labels": {"app": app}, "creationTimestamp": self.seconds_ago(age)},
            "spec": {"containers": [{"name": "main", "image": format!("{app}:1"), "resources": {"requests": requests}}]},
        });
        let (group, kind) = self.pick(&[
            ("apps", "ReplicaSet"),
            ("apps", "ReplicaSet"),
            ("apps", "ReplicaSet"),
            ("apps", "StatefulSet"),
            ("batch", "Job"),
        ]);
        pod["metadata"]["ownerReferences"] = json!([{"apiVersion": format!("{group}/v1"), "kind": kind, "name": app, "uid": app, "controller": true}]);
        if self.chance(60) {
            pod["spec"]["priority"] = json!(
                self.number(&[-5, 0, 10, 10, 1000, 2_000_000_000])
                    .clamp(-1_000_000_000, 2_000_000_000)
            );
        }
        if let Some(name) = &self.generator.scheduler_name {
            pod["spec"]["schedulerName"] = json!(name);
        }
        self.ask_for_resources(&mut pod);
        (0..self.pick(&[0, 0, 1, 1, 2, 3])).for_each(|_| self.add_rule(&mut pod));
        pod
    }

    fn ask_for_resources(&mut self, pod: &mut Value) {
        for resource in &self.generator.words.resources {
            match self.chance(60) {
                // Shared GPUs are asked for by annotations.
                true if resource == GPUS => {
                    let (count, milli) =
                        self.pick(&[("1", "300"), ("1", "600"), ("1", "1000"), ("2", "1000")]);
                    put(
                        pod,
                        &["metadata", "annotations"],
                        &json!({GPUS: count, "alibabacloud.com/gpu-milli": milli}),
                    );
                }
                true => {
                    pod["spec"]["containers"][0]["resources"]["requests"][resource] =
                        json!(self.pick(&["1", "2"]))
                }
                false => {}
            }
        }
    }

    /// Gives a pod one more thing that bears on where it may run.
    pub(super) fn add_rule(&mut self, pod: &mut Value) {
        let ((key, value), topology) =
            (self.pair(), self.pick(&[HOSTNAME, HOSTNAME, ZONE, "rack"]));
        let app = if self.chance(70) {
            pod["metadata"]["labels"]["app"].as_str().unwrap_or("web")
        } else {
            self.pick(&APPS)
        };
        let selector = json!({"matchLabels": {"app": app}});
        let (on_key, on_value) = if self.chance(50) {
            (ZONE.into(), "east".into())
        } else {
            (key.clone(), value.clone())
        };
        let on_nodes = json!({"matchExpressions": [{"key": on_key, "operator": self.pick(&["In", "NotIn"]), "values": [on_value]}]});
        let (term, weight) =
            (json!({"labelSelector": selector, "topologyKey": topology}), self.pick(&[1, 100]));
        let side = self.pick(&["podAffinity", "podAntiAffinity", "podAntiAffinity"]);
        match self.rng.u8(..14) {
            0..3 => put(pod, &["metadata", "labels"], &json!({key: value})),
            3 => put(pod, &["metadata", "annotations"], &json!({key: value})),
            4 => put(pod, &["spec", "nodeSelector"], &json!({on_key: on_value})),
            5 => put(
                pod,
                &["spec", "affinity", "nodeAffinity"],
                &json!({REQUIRED: {"nodeSelectorTerms": [on_nodes]}}),
            ),
            6 => put(
                pod,
                &["spec", "affinity", "nodeAffinity"],
                &json!({PREFERRED: [{"weight": weight, "preference": on_nodes}]}),
            ),
            7 => put(pod, &["spec", "affinity", side], &json!({REQUIRED: [term]})),
            8 => put(
                pod,
                &["spec", "affinity", side],
                &json!({PREFERRED: [{"weight": weight, "podAffinityTerm": term}]}),
            ),
            9 => {
                let when = self.pick(&["DoNotSchedule", "DoNotSchedule", "ScheduleAnyway"]);
                let spread = json!({"maxSkew": 1, "topologyKey": topology, "whenUnsatisfiable": when, "labelSelector": selector});
                put(pod, &["spec"], &json!({"topologySpreadConstraints": [spread]}));
            }
            10 => push_new(
                &mut pod["spec"],
                "tolerations",
                self.pick(&[json!({"operator": "Exists"}), json!({"key": key, "value": value})]),
            ),
            11 => change_container(pod, "ports", json!([{"containerPort": 80, "hostPort": 8080}])),
            12 => push_new(&mut pod["spec"], "volumes", json!({"name": "scratch", "emptyDir": {}})),
            _ => {
                let init = json!({"name": "init", "image": "init:1", "resources": {"requests": {"cpu": "1"}}});
                put(pod, &["spec"], &json!({"initContainers": [init]}));
            }
        }
    }

    /// Puts a pod on a node, most often one of the first few, so that those fill up.
    fn start(&mut self, pod: &mut Value) {
        let first = self
            .nodes
            .iter()
            .take(self.rng.usize(1..=4))
            .map(|it| it["metadata"]["name"].clone())
            .collect_vec();
        pod["spec"]["nodeName"] =
            if self.chance(80) { self.pick(&first) } else { self.node_name() };
        let restarts = self.number(&[0, 0, 0, 0, 1, 7, 1000]).clamp(0, i32::MAX.into());
        pod["status"] = json!({
            "phase": "Running",
            "startTime": pod["metadata"]["creationTimestamp"],
            "conditions": [{"type": "Ready", "status": "True"}],
            "containerStatuses": [{"name": "main", "restartCount": restarts}],
        });
    }
}

pub(super) fn change_container(pod: &mut Value, key: &str, value: Value) {
    if let Some(container) = pod.pointer_mut("/spec/containers/0") {
        put(container, &[], &json!({key: value}));
    }
}
