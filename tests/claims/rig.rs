//! Manifests with claims, and short ways to run them.

use std::sync::LazyLock;

use kubetrial::scheduler::{Config, Report, Scheduler};
use kubetrial::testing::{ClusterBuilder, NodeBuilder, PodBuilder, node, pod};
use kubetrial::trial::{self, Scenario, Severity, Trial};
use kubetrial::{Cluster, Host};
use serde_json::{Value, json};

pub static HOST: LazyLock<Host> = LazyLock::new(|| Host::new().unwrap());

pub const ZONE: &str = "topology.kubernetes.io/zone";
pub const DISKS: &str = "disk.example.com";
pub const GPUS: &str = "gpu.example.com";

/// Changes a manifest.
pub trait With {
    /// Sets the value at a path such as `spec/priority`.
    fn with(self, path: &str, value: impl Into<Value>) -> Value;
}

impl With for Value {
    fn with(mut self, path: &str, value: impl Into<Value>) -> Value {
        *path.split('/').fold(&mut self, |outer, key| &mut outer[key]) = value.into();
        self
    }
}

pub fn object(kind: &str, name: &str, spec: Value) -> Value {
    json!({"kind": kind, "metadata": {"name": name}, "spec": spec})
}

/// In the zone of its first letter.
pub fn zoned(name: &str) -> NodeBuilder {
    node(name).label(ZONE, &name[..1])
}

/// The class `disk`, whose claims wait for their pods.
pub fn disk_class() -> Value {
    json!({
        "kind": "StorageClass", "metadata": {"name": "disk"},
        "provisioner": DISKS, "volumeBindingMode": "WaitForFirstConsumer",
    })
}

pub fn claim_spec(size: &str) -> Value {
    json!({"storageClassName": "disk", "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}})
}

pub fn volume_claim(name: &str, size: &str) -> Value {
    object("PersistentVolumeClaim", name, claim_spec(size))
}

/// A volume that no claim has, on one node.
pub fn spare(name: &str, size: &str, node: &str) -> Value {
    let term = json!({"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": [node]}]});
    object("PersistentVolume", name, claim_spec(size))
        .with("spec/capacity/storage", size)
        .with("spec/nodeAffinity/required/nodeSelectorTerms", json!([term]))
}

/// A claim and its volume, which can be attached anywhere.
pub fn bound(name: &str) -> [Value; 2] {
    let volume = json!({"csi": {"driver": DISKS, "volumeHandle": name}});
    [
        volume_claim(name, "1Gi").with("spec/volumeName", name).with("status/phase", "Bound"),
        object("PersistentVolume", name, volume).with("status/phase", "Bound"),
    ]
}

pub fn csi_node(name: &str, limit: u32) -> Value {
    object("CSINode", name, json!({"drivers": [{"name": DISKS, "allocatable": {"count": limit}}]}))
}

pub fn mounting(name: &str, claims: &[&str]) -> PodBuilder {
    let volume =
        |claim: &&str| json!({"name": claim, "persistentVolumeClaim": {"claimName": claim}});
    pod(name).merge(json!({"spec": {"volumes": Value::from_iter(claims.iter().map(volume))}}))
}

pub fn gpu_class() -> Value {
    object("DeviceClass", "gpu", json!({}))
}

/// A node's devices, which are given the names `0`, `1` and so on.
pub fn slice(node: &str, devices: impl IntoIterator<Item = Value>) -> Value {
    let devices =
        devices.into_iter().enumerate().map(|(number, it)| it.with("name", number.to_string()));
    let pool = json!({"name": node, "generation": 1, "resourceSliceCount": 1});
    object(
        "ResourceSlice",
        node,
        json!({"driver": GPUS, "nodeName": node, "pool": pool, "devices": Value::from_iter(devices)}),
    )
}

pub fn model(name: &str) -> Value {
    json!({"attributes": {"model": {"string": name}}})
}

pub fn selecting(expression: &str) -> Value {
    json!({"deviceClassName": "gpu", "selectors": [{"cel": {"expression": expression}}]})
}

pub fn of_model(name: &str) -> Value {
    selecting(&format!("device.attributes['{GPUS}'].model == '{name}'"))
}

pub fn gpus(count: u32) -> Value {
    json!({"deviceClassName": "gpu", "count": count})
}

/// A template with these exact requests.
pub fn template(name: &str, asks: impl IntoIterator<Item = Value>) -> Value {
    let requests = asks
        .into_iter()
        .enumerate()
        .map(|(number, it)| json!({"name": format!("r{number}"), "exactly": it}));
    object(
        "ResourceClaimTemplate",
        name,
        json!({"spec": {"devices": {"requests": Value::from_iter(requests)}}}),
    )
}

pub fn claiming(name: &str, template: &str) -> PodBuilder {
    pod(name).merge(json!({"spec": {"resourceClaims": [{"name": "gpu", "resourceClaimTemplateName": template}]}}))
}

/// A claim that has a node's first device, for a pod.
pub fn allocated(name: &str, node: &str, pod: &str) -> Value {
    let result = json!({"request": "r0", "driver": GPUS, "pool": node, "device": "0"});
    let term =
        json!({"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]});
    object("ResourceClaim", name, template("", [gpus(1)])["spec"]["spec"].clone())
        .with("status/allocation/devices/results", json!([result]))
        .with("status/allocation/nodeSelector/nodeSelectorTerms", json!([term]))
        .with(
            "status/reservedFor",
            json!([{"resource": "pods", "name": pod, "uid": format!("default/{pod}")}]),
        )
}

pub fn of_version(cluster: &ClusterBuilder, version: &str) -> Cluster {
    cluster.clone().build().unwrap().with_kubernetes_version(version.parse().unwrap())
}

#[track_caller]
pub fn schedule_as(version: &str, cluster: &ClusterBuilder) -> Report {
    let report = Scheduler::new(&HOST, &Config::default())
        .explain()
        .run(&of_version(cluster, version))
        .unwrap();
    assert!(report.failures.is_empty(), "{report}");
    report
}

#[track_caller]
pub fn schedule(cluster: &ClusterBuilder) -> Report {
    schedule_as("1.34", cluster)
}

/// Each pod's node or `-`, in the order of their names.
pub fn nodes(report: &Report) -> Vec<&str> {
    let mut placements = Vec::from_iter(&report.placements);
    placements.sort_by_key(|it| &it.pod);
    placements.iter().map(|it| it.node.as_deref().unwrap_or("-")).collect()
}

#[track_caller]
pub fn play(cluster: &ClusterBuilder, scenario: &Scenario) -> trial::Report {
    let report =
        Trial::new(&HOST).scenario(scenario).run(&cluster.clone().build().unwrap()).unwrap();
    assert!(report.failures.is_empty(), "{report}");
    report
}

/// The findings that have a say in the verdict, such as `fail left-pending`.
pub fn charges(report: &trial::Report) -> Vec<String> {
    let grave = report.findings.iter().filter(|finding| finding.severity > Severity::Note);
    grave.map(|finding| format!("{} {}", finding.severity, finding.kind)).collect()
}
