//! The parts of pods and nodes that their accessors return, named as in Kubernetes.

use std::collections::BTreeMap;
use std::fmt;
use std::time::SystemTime;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

use crate::{LabelSelector, Labels, Requirement, Resource};

/// Declares plain data in which whatever is absent is empty.
macro_rules! records {
    ($($(#[$meta:meta])* pub struct $name:ident $body:tt)*) => {$(
        #[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
        $(#[$meta])*
        #[serde(default, rename_all = "camelCase")]
        #[non_exhaustive]
        pub struct $name $body
    )*};
}

/// Declares a set of words. A word that this version does not know reads as the last one.
macro_rules! words {
    ($($(#[$meta:meta])* $name:ident {
        $($(#[$doc:meta])* $variant:ident = $word:literal,)*
    } else {
        $(#[$last_doc:meta])* $last:ident = $last_word:literal,
    })*) => {$(
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
        #[non_exhaustive]
        pub enum $name {
            $($(#[$doc])* #[serde(rename = $word)] $variant,)*
            $(#[$last_doc])* #[default] #[serde(other)] $last,
        }

        impl $name {
            /// The word for it.
            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $word,)*
                    Self::$last => $last_word,
                }
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(self.as_str())
            }
        }
    )*};
}

words! {
    /// Where a pod is in its life.
    Phase {
        /// Not all of its containers have started.
        Pending = "Pending",
        /// It is on a node, and has started.
        Running = "Running",
        /// All of its containers ended well.
        Succeeded = "Succeeded",
        /// All of its containers ended, and one failed.
        Failed = "Failed",
        /// Its node does not report on it.
        Unknown = "Unknown",
    } else {
        /// It has no phase, or another one.
        Other = "",
    }

    /// A pod's quality of service, ordered from the first to be evicted to the last.
    QosClass {
        /// No requests or limits.
        BestEffort = "BestEffort",
        /// Some requests or limits.
        Burstable = "Burstable",
        /// Requests equal to limits throughout.
        Guaranteed = "Guaranteed",
    } else {
        /// Another class.
        Other = "",
    }

    /// What a taint does to pods that do not tolerate it.
    Effect {
        /// They are not placed on the node.
        NoSchedule = "NoSchedule",
        /// The node scores lower for them.
        PreferNoSchedule = "PreferNoSchedule",
        /// They are not placed on the node, and are evicted from it.
        NoExecute = "NoExecute",
    } else {
        /// No effect, or another one.
        Other = "",
    }

    /// What a container is to its pod.
    Role {
        /// One of `containers`.
        Main = "main",
        /// One of `initContainers`. In [`States`] a sidecar has this role too.
        Init = "init",
        /// An init container that keeps running.
        Sidecar = "sidecar",
        /// One of `ephemeralContainers`.
        Ephemeral = "ephemeral",
    } else {
        /// Another role.
        Other = "",
    }

    /// Which of a pod's four lists a pod affinity term is in.
    TermKind {
        /// The pod must be near the pods that match.
        RequiredAffinity = "required-affinity",
        /// The pod must not be near them.
        RequiredAntiAffinity = "required-anti-affinity",
        /// The pod would rather be near them.
        PreferredAffinity = "preferred-affinity",
        /// The pod would rather not be near them.
        PreferredAntiAffinity = "preferred-anti-affinity",
    } else {
        /// Another list.
        Other = "",
    }
}

records! {
    /// An owner reference.
    pub struct Owner {
        /// Such as `apps/v1`.
        pub api_version: String,
        /// Such as `ReplicaSet`.
        pub kind: String,
        /// Its name, in the pod's namespace.
        pub name: String,
        /// Its UID.
        pub uid: String,
        /// Whether it is the managing controller.
        pub controller: bool,
    }

    /// The `metadata` of any object.
    pub struct ObjectMeta {
        /// Its name.
        pub name: String,
        /// Empty for a kind that has none.
        pub namespace: String,
        /// Its UID.
        pub uid: String,
        /// Its labels.
        pub labels: Labels,
        /// Its annotations.
        pub annotations: Labels,
        /// Its owner references.
        pub owner_references: Vec<Owner>,
        /// When it was created.
        #[serde(deserialize_with = "timestamp")]
        pub creation_timestamp: Option<SystemTime>,
        /// Set once it is being deleted.
        #[serde(deserialize_with = "timestamp")]
        pub deletion_timestamp: Option<SystemTime>,
    }

    /// What a pod's containers ask for, each for itself.
    pub struct PodResources {
        /// Its containers, init containers and sidecars.
        pub containers: Vec<ContainerResources>,
        /// What its runtime class adds.
        pub overhead: BTreeMap<Resource, i64>,
    }

    /// What one container asks for.
    pub struct ContainerResources {
        /// Its name.
        pub name: String,
        /// What it is to its pod.
        pub role: Role,
        /// Its requests.
        pub requests: BTreeMap<Resource, i64>,
        /// Its limits.
        pub limits: BTreeMap<Resource, i64>,
    }

    /// A node's taint. It displays as `key=value:Effect`.
    pub struct Taint {
        /// Its key.
        pub key: String,
        /// Its value, which may be empty.
        pub value: String,
        /// Its effect.
        pub effect: Effect,
    }

    /// A pod's toleration.
    pub struct Toleration {
        /// The taint's key; empty for any.
        pub key: String,
        /// `Equal`, `Exists`, `Gt` or `Lt`; empty for `Equal`.
        pub operator: String,
        /// What the operator compares with.
        pub value: String,
        /// The taint's effect; empty for any.
        pub effect: String,
    }

    /// A disk that a pod mounts without a claim.
    pub struct Disk {
        /// The volume's key, such as `iscsi`.
        pub kind: String,
        /// What tells it from others of that kind.
        pub id: String,
        /// Whether it is mounted read-only.
        pub read_only: bool,
    }

    /// One of a pod's ResourceClaims.
    pub struct PodResourceClaim {
        /// The ResourceClaim's name.
        pub name: String,
        /// The ResourceClaimTemplate, if the claim is made for the pod.
        pub template: Option<String>,
    }

    /// Which nodes a pod asks for.
    pub struct NodeAffinity {
        /// Its `nodeSelector`.
        pub node_selector: Option<Labels>,
        /// Its required node affinity.
        pub required: Option<NodeSelector>,
        /// Its preferred node affinity.
        pub preferred: Vec<PreferredTerm>,
        /// Whether it has a `nodeAffinity`, even an empty one.
        pub declared: bool,
    }

    /// Selects the nodes that match any of its terms.
    #[derive(Serialize, JsonSchema)]
    pub struct NodeSelector {
        /// The alternatives.
        pub node_selector_terms: Vec<NodeSelectorTerm>,
    }

    /// Selects the nodes that meet all of its requirements; without any, no node.
    #[derive(Serialize, JsonSchema)]
    pub struct NodeSelectorTerm {
        /// Requirements on labels.
        pub match_expressions: Vec<Requirement>,
        /// Requirements on `metadata.name`.
        pub match_fields: Vec<Requirement>,
    }

    /// A term of preferred node affinity.
    #[derive(Serialize, JsonSchema)]
    pub struct PreferredTerm {
        /// What a node that matches gains.
        pub weight: i32,
        /// Which nodes match.
        pub preference: NodeSelectorTerm,
    }

    /// A term of pod affinity or anti-affinity.
    pub struct AffinityTerm {
        /// The list that it is in.
        pub kind: TermKind,
        /// 0 for a required term.
        pub weight: i32,
        /// The node label that says what is near.
        pub topology_key: String,
        /// Which pods it is about; none without one.
        pub label_selector: Option<LabelSelector>,
        /// The namespaces that it lists.
        pub namespaces: Vec<String>,
        /// Selects more namespaces.
        pub namespace_selector: Option<LabelSelector>,
    }

    /// A topology spread constraint.
    #[derive(JsonSchema)]
    pub struct SpreadConstraint {
        /// How much the domains' counts may differ.
        pub max_skew: i32,
        /// The node label whose values are the domains.
        pub topology_key: String,
        /// `DoNotSchedule` or `ScheduleAnyway`.
        pub when_unsatisfiable: String,
        /// Which pods count; none without one.
        pub label_selector: Option<LabelSelector>,
        /// With fewer domains than this, the smallest count is taken as 0.
        pub min_domains: Option<i32>,
        /// `Honor` or `Ignore`. The default is `Honor`.
        pub node_affinity_policy: Option<String>,
        /// `Honor` or `Ignore`. The default is `Ignore`.
        pub node_taints_policy: Option<String>,
        /// Labels in which a counted pod must equal this one.
        pub match_label_keys: Vec<String>,
    }

    /// A container, as the pod's spec has it.
    pub struct Container {
        /// Its name.
        pub name: String,
        /// Its image, as written.
        pub image: String,
        /// Main, init or sidecar.
        pub role: Role,
    }

    /// A port that a pod takes on its node.
    pub struct HostPort {
        /// The address that it binds.
        #[serde(rename = "hostIP")]
        pub host_ip: String,
        /// The port's number.
        pub host_port: i32,
        /// `TCP`, `UDP` or `SCTP`.
        pub protocol: String,
    }

    /// What a pod's status says of it and its containers.
    pub struct States {
        /// The pod's own `status.reason`.
        pub reason: String,
        /// Each container that has a status.
        pub containers: Vec<ContainerState>,
    }

    /// The current state of a container.
    pub struct ContainerState {
        /// Its name.
        pub name: String,
        /// Main, init or ephemeral.
        pub role: Role,
        /// How often it has restarted.
        pub restart_count: i64,
        /// Set while it waits to run.
        pub waiting: Option<Waiting>,
        /// Set once it has ended.
        pub terminated: Option<Terminated>,
    }

    /// Why a container is not running yet.
    pub struct Waiting {
        /// Such as `CrashLoopBackOff`.
        pub reason: String,
    }

    /// How a container ended.
    pub struct Terminated {
        /// Such as `OOMKilled`.
        pub reason: String,
        /// Its exit code.
        pub exit_code: i32,
    }

    /// A condition of a pod or node.
    pub struct Condition {
        /// Its `type`, such as `Ready`.
        #[serde(rename = "type")]
        pub kind: String,
        /// `True`, `False` or `Unknown`.
        pub status: String,
        /// Why it last changed.
        pub reason: String,
        last_transition_time: Option<i64>,
    }
}

impl Condition {
    /// When its status last changed.
    pub fn last_transition(&self) -> Option<SystemTime> {
        self.last_transition_time.map(super::time)
    }
}

impl From<Vec<NodeSelectorTerm>> for NodeSelector {
    fn from(node_selector_terms: Vec<NodeSelectorTerm>) -> Self {
        Self { node_selector_terms }
    }
}

impl fmt::Display for Taint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let equals = if self.value.is_empty() { "" } else { "=" };
        write!(f, "{}{equals}{}:{}", self.key, self.value, self.effect)
    }
}

/// In UTC, as the API server writes them.
fn timestamp<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<SystemTime>, D::Error> {
    let parse = |text: String| humantime::parse_rfc3339(&text).map_err(serde::de::Error::custom);
    Option::deserialize(deserializer)?.map(parse).transpose()
}
