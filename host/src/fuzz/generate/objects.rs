//! Budgets, and the objects of the kinds that a plugin may read, where kubetrial knows their form.

use itertools::Itertools;
use serde_json::{Value, json};

use super::Maker;
use super::workloads::{HOSTNAME, ZONE};
use crate::admission::json::{push_new, put, text};

const GANGS: &str = "scheduling.x-k8s.io";
const DRIVER: &str = "example.com";

fn object(
    api_version: &str,
    kind: &str,
    namespace: &Value,
    name: &Value,
    mut rest: Value,
) -> Value {
    put(&mut rest, &[], &json!({"apiVersion": api_version, "kind": kind}));
    put(&mut rest, &["metadata"], &json!({"name": name}));
    if !namespace.is_null() {
        rest["metadata"]["namespace"] = namespace.clone();
    }
    rest
}

impl Maker<'_> {
    fn add(
        &mut self,
        api_version: &str,
        kind: &str,
        (namespace, name): (&Value, &Value),
        rest: Value,
    ) {
        self.others.push(object(api_version, kind, namespace, name, rest));
    }

    /// Makes the pods of a workload share a claim, or join a gang. Says whether they could be running.
    pub(super) fn add_claims(&mut self, pod: &mut Value, app: &str) -> bool {
        let mut could_run = true;
        let (namespace, name) = (pod["metadata"]["namespace"].clone(), json!(app));
        let own = (&namespace, &name);
        if self.reads("PersistentVolumeClaim") && self.chance(50) {
            push_new(
                &mut pod["spec"],
                "volumes",
                json!({"name": "data", "persistentVolumeClaim": {"claimName": app}}),
            );
            could_run = self.add_volume(own);
        }
        if self.reads("ResourceClaim") && self.chance(60) {
            could_run = false;
            pod["spec"]["resourceClaims"] = json!([{"name": "device", "resourceClaimName": app}]);
            let request = json!({"name": "some", "exactly": {"deviceClassName": "any", "count": self.pick(&[1, 1, 2])}});
            self.add(
                "resource.k8s.io/v1",
                "ResourceClaim",
                own,
                json!({"spec": {"devices": {"requests": [request]}}}),
            );
        }
        if self.reads("PodGroup") && self.chance(70) {
            pod["metadata"]["labels"][format!("{GANGS}/pod-group")] = name.clone();
            let spec = json!({"minMember": self.pick(&[1, 2, 2, 3])});
            self.add(&format!("{GANGS}/v1alpha1"), "PodGroup", own, json!({"spec": spec}));
        }
        could_run
    }

    /// Says whether the claim is bound.
    fn add_volume(&mut self, (namespace, name): (&Value, &Value)) -> bool {
        let modes = [self.pick(&["ReadWriteOnce", "ReadWriteOncePod"])];
        let mut claim = json!({"spec": {"storageClassName": "local", "accessModes": modes, "resources": {"requests": {"storage": "1Gi"}}}});
        let term = json!({"matchExpressions": [{"key": HOSTNAME, "operator": "In", "values": [self.node_name(), self.node_name()]}]});
        let mut volume = json!({
            "metadata": {"labels": {ZONE: self.pick(&["east", "east__west"])}},
            "spec": {
                "storageClassName": "local", "accessModes": modes, "capacity": {"storage": "1Gi"},
                "csi": {"driver": DRIVER, "volumeHandle": name}, "nodeAffinity": {"required": {"nodeSelectorTerms": [term]}},
            },
            "status": {"phase": "Available"},
        });
        let is_bound = self.chance(60);
        if is_bound {
            claim["metadata"] = json!({"annotations": {"pv.kubernetes.io/bind-completed": "yes"}});
            (claim["spec"]["volumeName"], claim["status"]) =
                (name.clone(), json!({"phase": "Bound"}));
            (volume["spec"]["claimRef"], volume["status"]) =
                (json!({"namespace": namespace, "name": name}), json!({"phase": "Bound"}));
        }
        self.add("v1", "PersistentVolumeClaim", (namespace, name), claim);
        self.add("v1", "PersistentVolume", (&Value::Null, name), volume);
        is_bound
    }

    pub(super) fn add_other_objects(&mut self) {
        let of_pods = |pod: &Value| {
            (pod["metadata"]["namespace"].clone(), pod["metadata"]["labels"]["app"].clone())
        };
        let apps = self.pods.iter().map(of_pods).unique().collect_vec();
        for (namespace, app) in &apps {
            if self.chance(15) {
                let spec = json!({"selector": {"matchLabels": {"app": app}}, "maxUnavailable": self.pick(&[0, 1])});
                self.add(
                    "policy/v1",
                    "PodDisruptionBudget",
                    (namespace, app),
                    json!({"spec": spec}),
                );
            }
            if self.reads("Service") && self.chance(40) {
                self.add(
                    "v1",
                    "Service",
                    (namespace, app),
                    json!({"spec": {"selector": {"app": app}}}),
                );
            }
        }
        apps.iter()
            .map(|(namespace, _)| namespace)
            .unique()
            .for_each(|it| self.add_for_namespace(it));
        let nodes =
            self.nodes.iter().take(8).map(|it| it["metadata"]["name"].clone()).collect_vec();
        nodes.iter().for_each(|node| self.add_for_node(node));
        if self.reads("PodMetrics") {
            let pods = self
                .pods
                .iter()
                .filter(|it| it["spec"]["nodeName"].is_string())
                .map(|it| it["metadata"].clone());
            for pod in pods.collect_vec() {
                let containers = json!([{"name": "main", "usage": self.usage()}]);
                self.add(
                    "metrics.k8s.io/v1beta1",
                    "PodMetrics",
                    (&pod["namespace"], &pod["name"]),
                    json!({"containers": containers}),
                );
            }
        }
        if self.reads("PersistentVolumeClaim") {
            let class = json!({"provisioner": self.pick(&[DRIVER, "kubernetes.io/no-provisioner"]), "volumeBindingMode": "WaitForFirstConsumer"});
            self.add("storage.k8s.io/v1", "StorageClass", (&Value::Null, &json!("local")), class);
        }
        if self.reads("ResourceClaim") {
            self.add(
                "resource.k8s.io/v1",
                "DeviceClass",
                (&Value::Null, &json!("any")),
                json!({"spec": {}}),
            );
        }
    }

    fn add_for_namespace(&mut self, namespace: &Value) {
        let ((key, value), (name, _)) = (self.pair(), self.pair());
        if self.reads("Namespace") {
            self.add(
                "v1",
                "Namespace",
                (&Value::Null, namespace),
                json!({"metadata": {"labels": {&key: value}}}),
            );
        }
        if self.reads("ConfigMap") && !name.contains('/') && self.chance(50) {
            self.add(
                "v1",
                "ConfigMap",
                (namespace, &json!(name.to_lowercase())),
                json!({"data": {key: value}}),
            );
        }
        if self.reads("ElasticQuota") && self.chance(80) {
            let (min, max) = self.pick(&[("0", "2"), ("1", "1"), ("1", "4"), ("2", "64")]);
            let spec =
                json!({"min": {"cpu": min, "memory": "8Gi"}, "max": {"cpu": max, "memory": "1Ti"}});
            self.add(
                &format!("{GANGS}/v1alpha1"),
                "ElasticQuota",
                (namespace, &json!("quota")),
                json!({"spec": spec}),
            );
        }
    }

    fn add_for_node(&mut self, node: &Value) {
        let own = (&Value::Null, node);
        if self.reads("NodeMetrics") && self.chance(85) {
            let sample = json!({"timestamp": self.seconds_ago(20), "usage": self.usage()});
            self.add("metrics.k8s.io/v1beta1", "NodeMetrics", own, sample);
        }
        if self.reads("CSINode") && self.chance(85) {
            let driver = json!({"name": DRIVER, "nodeID": node, "allocatable": {"count": self.pick(&[0, 1, 1, 8])}});
            self.add("storage.k8s.io/v1", "CSINode", own, json!({"spec": {"drivers": [driver]}}));
        }
        if self.reads("ResourceSlice") && self.chance(70) {
            let devices = (0..self.rng.u8(1..3))
                .map(|it| json!({"name": format!("device-{it}")}))
                .collect_vec();
            let pool = json!({"name": text(node), "generation": 1, "resourceSliceCount": 1});
            let spec =
                json!({"driver": DRIVER, "nodeName": node, "pool": pool, "devices": devices});
            self.add("resource.k8s.io/v1", "ResourceSlice", own, json!({"spec": spec}));
        }
    }

    fn usage(&mut self) -> Value {
        json!({"cpu": self.pick(&["0", "123456n", "400m", "1900m", "100"]), "memory": self.pick(&["0", "1Gi", "15Gi"])})
    }
}
