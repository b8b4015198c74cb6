//! Builders for the pods, nodes and clusters of a test.

use std::time::SystemTime;

use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use crate::cluster::Time;
use crate::{Cluster, Error, Result};

/// An empty cluster, to add objects to.
pub fn cluster() -> ClusterBuilder {
    ClusterBuilder::default()
}

/// A ready node with 4 CPUs, 16Gi of memory, room for 110 pods, and its hostname label.
pub fn node(name: &str) -> NodeBuilder {
    let room = json!({"cpu": "4", "memory": "16Gi", "pods": "110"});
    NodeBuilder(json!({
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {
            "name": name,
            "uid": format!("node:{name}"),
            "labels": {"kubernetes.io/hostname": name},
        },
        "spec": {},
        "status": {
            "allocatable": room,
            "capacity": room,
            "conditions": [{"type": "Ready", "status": "True"}],
        },
    }))
}

/// A pending pod, named `namespace/name` or in `default`, with one container that requests nothing.
/// A ReplicaSet of its own name owns it, so DefaultEvictor lets it go.
pub fn pod(key: &str) -> PodBuilder {
    let (namespace, name) = key.split_once('/').unwrap_or(("default", key));
    PodBuilder(json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "namespace": namespace, "uid": format!("pod:{namespace}:{name}")},
        "spec": {"containers": [{"name": "main", "image": "main:1"}]},
        "status": {"phase": "Pending"},
    }))
    .owned_by("ReplicaSet", name)
}

/// Gathers objects of any types into a [`Cluster`].
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct ClusterBuilder(Vec<Result<Value, String>>);

impl ClusterBuilder {
    /// Adds an object: a builder, a k8s-openapi object or a JSON value.
    pub fn with(self, object: impl Serialize) -> Self {
        self.with_all([object])
    }

    /// Adds several objects.
    pub fn with_all(mut self, objects: impl IntoIterator<Item = impl Serialize>) -> Self {
        let values = objects.into_iter().map(serde_json::to_value);
        self.0.extend(values.map(|value| value.map_err(|why| why.to_string())));
        self
    }

    /// Makes the cluster.
    ///
    /// # Errors
    /// If an object is malformed, as with a quantity that is not one.
    pub fn build(self) -> Result<Cluster> {
        let objects: Result<Vec<_>, _> = self.0.into_iter().collect();
        Cluster::from_objects(objects.map_err(Error::Invalid)?)
    }
}

/// A pod in the making. It serializes as the Kubernetes object.
#[derive(Clone, Debug)]
#[must_use]
pub struct PodBuilder(Value);

/// A node in the making. It serializes as the Kubernetes object.
#[derive(Clone, Debug)]
#[must_use]
pub struct NodeBuilder(Value);

macro_rules! object_builder {
    ($builder:ident) => {
        impl $builder {
            /// Sets a label.
            pub fn label(self, key: &str, value: &str) -> Self {
                self.merge(json!({"metadata": {"labels": {key: value}}}))
            }

            /// Sets an annotation.
            pub fn annotation(self, key: &str, value: &str) -> Self {
                self.merge(json!({"metadata": {"annotations": {key: value}}}))
            }

            /// Sets its creation time.
            pub fn created(self, time: SystemTime) -> Self {
                self.merge(json!({"metadata": {"creationTimestamp": Time::from(time).to_string()}}))
            }

            /// Sets anything else, as a JSON merge patch does: objects are merged, null removes a
            /// key, and any other value replaces what was there.
            ///
            /// # Panics
            /// If the patch does not serialize as JSON.
            #[track_caller]
            pub fn merge(mut self, patch: impl Serialize) -> Self {
                merge(&mut self.0, serde_json::to_value(patch).expect("a patch is JSON"));
                self
            }
        }

        impl Serialize for $builder {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                self.0.serialize(serializer)
            }
        }
    };
}

object_builder!(PodBuilder);
object_builder!(NodeBuilder);

impl PodBuilder {
    /// Makes it a running and ready pod of this node.
    pub fn on(self, node: &str) -> Self {
        self.merge(json!({
            "spec": {"nodeName": node},
            "status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]},
        }))
    }

    /// Sets what its first container requests of a resource, such as `("cpu", "500m")`.
    pub fn requests(mut self, resource: &str, quantity: &str) -> Self {
        let patch = json!({"resources": {"requests": {resource: quantity}}});
        merge(&mut self.0["spec"]["containers"][0], patch);
        self
    }

    /// Sets its priority.
    pub fn priority(self, priority: i32) -> Self {
        self.merge(json!({"spec": {"priority": priority}}))
    }

    /// Sets its controller. Pods of one namespace that name the same one are replicas.
    pub fn owned_by(self, kind: &str, name: &str) -> Self {
        let api_version = match kind {
            "Job" => "batch/v1",
            "Node" | "ReplicationController" => "v1",
            _ => "apps/v1",
        };
        let namespace = self.0["metadata"]["namespace"].as_str().unwrap_or_default();
        let uid = format!("{kind}:{namespace}:{name}");
        let owner = json!({
            "apiVersion": api_version, "kind": kind, "name": name, "uid": uid, "controller": true,
        });
        self.merge(json!({"metadata": {"ownerReferences": [owner]}}))
    }

    /// Takes its controller away.
    pub fn bare(self) -> Self {
        self.merge(json!({"metadata": {"ownerReferences": null}}))
    }

    /// Has it ask for nodes with this label.
    pub fn node_selector(self, key: &str, value: &str) -> Self {
        self.merge(json!({"spec": {"nodeSelector": {key: value}}}))
    }

    /// Has it tolerate every taint with this key.
    pub fn tolerates(mut self, key: &str) -> Self {
        append(&mut self.0["spec"]["tolerations"], json!({"key": key, "operator": "Exists"}));
        self
    }

    /// Sets how often its container has restarted.
    pub fn restarts(self, count: u32) -> Self {
        let status = json!({
            "name": "main", "image": "main:1", "imageID": "", "ready": true, "restartCount": count,
        });
        self.merge(json!({"status": {"containerStatuses": [status]}}))
    }
}

impl NodeBuilder {
    /// Sets how much it has of a resource, as its allocatable amount and its capacity.
    pub fn allocatable(self, resource: &str, quantity: &str) -> Self {
        let room = json!({resource: quantity});
        self.merge(json!({"status": {"allocatable": room, "capacity": room}}))
    }

    /// Sets its label `topology.kubernetes.io/zone`.
    pub fn zone(self, zone: &str) -> Self {
        self.label("topology.kubernetes.io/zone", zone)
    }

    /// Adds a taint, such as `("dedicated", "gpu", "NoSchedule")`.
    pub fn taint(mut self, key: &str, value: &str, effect: &str) -> Self {
        append(
            &mut self.0["spec"]["taints"],
            json!({"key": key, "value": value, "effect": effect}),
        );
        self
    }

    /// Marks it unschedulable.
    pub fn cordoned(self) -> Self {
        self.merge(json!({"spec": {"unschedulable": true}}))
    }

    /// Makes its Ready condition false.
    pub fn not_ready(self) -> Self {
        self.merge(json!({"status": {"conditions": [{"type": "Ready", "status": "False"}]}}))
    }
}

fn merge(target: &mut Value, patch: Value) {
    let Value::Object(patch) = patch else { return *target = patch };
    let mut merged = match target.take() {
        Value::Object(members) => members,
        _ => serde_json::Map::new(),
    };
    for (key, value) in patch {
        match value {
            Value::Null => drop(merged.remove(&key)),
            value => merge(merged.entry(key).or_insert(Value::Null), value),
        }
    }
    *target = merged.into();
}

fn append(list: &mut Value, item: Value) {
    match list {
        Value::Array(items) => items.push(item),
        other => *other = json!([item]),
    }
}
