//! What is kept of a pod beside its JSON.

use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::manifest::{Time, manifest};
use super::node_affinity::NodeAffinity;
use super::part::{Interner, Part};
use super::pod_affinity::Term;
use super::resources::{Demand, PerResource, Role};
use super::selector::LabelSelector;
use super::taints::Tolerations;
use super::{Labels, Resource};

#[derive(Clone, Debug)]
pub(crate) struct PodRecord {
    pub name: Arc<str>,
    pub uid: Arc<str>,
    pub namespace: Part<String>,
    pub group: Part<Group>,
    pub annotations: Part<Labels>,
    pub owners: Part<Vec<Owner>>,
    pub tolerations: Part<Tolerations>,
    pub node_affinity: Part<NodeAffinity>,
    pub terms: Part<Vec<Term>>,
    pub spread: Part<Vec<Spread>>,
    pub containers: Part<Vec<Container>>,
    pub demands: Part<PerResource<Demand>>,
    pub claims: Part<Claims>,
    pub traits: Part<Traits>,
    pub states: Part<States>,
    pub usage: Option<Arc<PerResource<i64>>>,
    pub priority: Option<i32>,
    pub created: Option<Time>,
    pub started: Option<Time>,
    pub phase: Phase,
    pub qos: Qos,
    pub ready: bool,
    pub terminating: bool,
    pub(super) manifest: Bytes,
    pub(super) origin: Origin,
}

/// All that a plugin can read of a pod, but for its name, UID, times, usage and whole manifest.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct Likeness {
    classes: [u32; 13],
    priority: Option<i32>,
    standing: (Phase, Qos, bool, bool),
}

/// How far a record has moved on from its manifest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Origin {
    Read,
    /// It was read, and has started since.
    Started,
    /// The manifest is that of a pod that it replaces.
    Replacement,
}

/// Pods that no selector can tell apart.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct Group {
    pub(super) namespace: Part<String>,
    pub labels: Labels,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, Serialize)]
pub(crate) enum Phase {
    #[serde(alias = "")]
    Pending,
    Running,
    Succeeded,
    Failed,
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, Serialize)]
pub(crate) enum Qos {
    BestEffort,
    Burstable,
    Guaranteed,
}

#[derive(Debug, PartialEq, Eq, Hash, Serialize)]
pub(crate) struct Container {
    pub name: String,
    pub image: String,
    pub role: Role,
}

#[derive(Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Claims {
    pub named: Vec<String>,
    /// The names of the volumes whose claims are made for the pod and named after it.
    pub ephemeral_volumes: Vec<String>,
}

/// The small facts of a spec, which most pods have in common.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct Traits {
    pub scheduler_name: String,
    pub preemption_policy: String,
    pub gates: Vec<String>,
    pub host_ports: Vec<HostPort>,
    pub local_storage: bool,
    pub resource_claims: usize,
}

#[derive(Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct HostPort {
    #[serde(rename = "hostIP")]
    pub host_ip: String,
    pub host_port: i32,
    pub protocol: String,
}

#[derive(Debug, Default, PartialEq, Eq, Hash, Serialize)]
pub(crate) struct States {
    pub reason: String,
    pub containers: Vec<ContainerState>,
}

#[derive(Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ContainerState {
    pub name: String,
    pub role: Role,
    pub restart_count: i32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waiting: Option<Waiting>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub terminated: Option<Terminated>,
}

manifest! {
    #[derive(Debug, PartialEq, Eq, Hash, Serialize)]
    pub(crate) struct Waiting {
        reason: String,
    }

    #[derive(Debug, PartialEq, Eq, Hash, Serialize)]
    pub(crate) struct Terminated {
        reason: String,
        exit_code: i32,
    }

    #[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
    pub(crate) struct Owner {
        pub api_version: String,
        pub kind: String,
        pub name: String,
        pub uid: String,
        pub controller: bool,
    }

    #[derive(Debug, PartialEq, Eq, Hash, Serialize)]
    pub(crate) struct Spread {
        max_skew: i32,
        topology_key: String,
        when_unsatisfiable: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        label_selector: Option<LabelSelector>,
        #[serde(skip_serializing_if = "Option::is_none")]
        min_domains: Option<i32>,
        #[serde(skip_serializing_if = "Option::is_none")]
        node_affinity_policy: Option<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        node_taints_policy: Option<String>,
        match_label_keys: Vec<String>,
    }
}

#[derive(Clone, Default)]
pub(super) struct Parts {
    pub namespaces: Interner<String>,
    pub groups: Interner<Group>,
    pub annotations: Interner<Labels>,
    pub owners: Interner<Vec<Owner>>,
    pub tolerations: Interner<Tolerations>,
    pub node_affinities: Interner<NodeAffinity>,
    pub terms: Interner<Vec<Term>>,
    pub spreads: Interner<Vec<Spread>>,
    pub containers: Interner<Vec<Container>>,
    pub demands: Interner<PerResource<Demand>>,
    pub claims: Interner<Claims>,
    pub traits: Interner<Traits>,
    pub states: Interner<States>,
}

impl PodRecord {
    pub(crate) fn labels(&self) -> &Labels {
        &self.group.labels
    }

    /// A finished pod holds no resources and ties no other pod.
    pub(crate) fn is_finished(&self) -> bool {
        matches!(self.phase, Phase::Succeeded | Phase::Failed)
    }

    /// The owner that manages the pod, or else the first one.
    pub(crate) fn controller(&self) -> Option<&Owner> {
        self.owners.iter().find(|owner| owner.controller).or(self.owners.first())
    }

    pub(crate) fn demand(&self, resource: &Resource) -> Demand {
        self.demands.get(resource).copied().unwrap_or_default()
    }

    pub(super) fn restarts(&self, role: Role) -> i64 {
        let containers = self.states.containers.iter().filter(|state| state.role == role);
        containers.map(|state| i64::from(state.restart_count)).sum()
    }

    pub(super) fn json(&self) -> Bytes {
        match self.origin {
            Origin::Read | Origin::Started => self.manifest.clone(),
            Origin::Replacement => {
                self.as_made().map_or_else(|| self.manifest.clone(), Bytes::from)
            }
        }
    }

    /// Few plugins read whole pods, so a replacement's JSON is written only when one does.
    fn as_made(&self) -> Option<Vec<u8>> {
        let mut pod: serde_json::Map<String, Value> =
            serde_json::from_slice(&self.manifest).ok()?;
        let metadata = pod.get_mut("metadata")?.as_object_mut()?;
        metadata.retain(|key, _| !key.starts_with("deletion") && key != "resourceVersion");
        metadata.insert("name".into(), json!(self.name));
        metadata.insert("uid".into(), json!(self.uid));
        metadata.insert("creationTimestamp".into(), json!(self.created.map(|at| at.to_string())));
        if let Some(spec) = pod.get_mut("spec").and_then(Value::as_object_mut) {
            spec.remove("nodeName");
        }
        pod.insert("status".into(), json!({"phase": Phase::Pending, "qosClass": self.qos}));
        serde_json::to_vec(&pod).ok()
    }

    pub(crate) fn likeness(&self) -> Likeness {
        // Every field is named, so that a new one cannot be left out by oversight.
        #[rustfmt::skip]
        let Self {
            name: _, uid: _, created: _, started: _, usage: _, manifest: _, origin: _,
            namespace, group, annotations, owners, tolerations, node_affinity, terms, spread,
            containers, demands, claims, traits, states, priority, phase, qos, ready, terminating,
        } = self;
        let classes = [
            namespace.class(),
            group.class(),
            annotations.class(),
            owners.class(),
            tolerations.class(),
            node_affinity.class(),
            terms.class(),
            spread.class(),
            containers.class(),
            demands.class(),
            claims.class(),
            traits.class(),
            states.class(),
        ];
        Likeness { classes, priority: *priority, standing: (*phase, *qos, *ready, *terminating) }
    }

    pub(super) fn sort_key(&self) -> (&str, &str) {
        (&self.namespace, &self.name)
    }
}
