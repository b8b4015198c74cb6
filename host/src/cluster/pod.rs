//! The values that a pod's record is made of.

use serde::{Deserialize, Serialize};

use super::manifest::{Time, manifest};
use super::resources::{Demand, Role};
use super::selector::LabelSelector;
use super::{Labels, PodRecord, Resource};

/// Annotations by which a pod asks to stay, each with the value that says so if one is needed.
const MARKS: [(&str, Option<&str>); 5] = [
    ("karpenter.sh/do-not-disrupt", Some("true")),
    ("karpenter.sh/do-not-evict", Some("true")),
    ("cluster-autoscaler.kubernetes.io/safe-to-evict", Some("false")),
    ("descheduler.alpha.kubernetes.io/prefer-no-eviction", None),
    // The descheduler looks only at the key, and so takes this for a leave to evict.
    ("descheduler.alpha.kubernetes.io/evict", Some("false")),
];

/// How a record relates to its manifest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    Read,
    /// It was read, and has been deleted since.
    Deleted,
    /// The manifest is that of another pod of the same template.
    Copied,
}

/// What the kubelet reports of a pod.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct PodStatus {
    pub phase: Phase,
    pub readiness: Readiness,
    pub started: Option<Time>,
    /// When its readiness last changed.
    pub ready_since: Option<Time>,
}

impl PodStatus {
    pub(crate) const PENDING: Self = Self {
        phase: Phase::Pending,
        readiness: Readiness::Unready,
        started: None,
        ready_since: None,
    };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Readiness {
    Ready,
    Unready,
    /// It has no Ready condition, as is common in a pod that was typed by hand.
    Unstated,
}

/// Pods that no selector can tell apart.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Group {
    namespace: Box<str>,
    pub labels: Labels,
}

impl Group {
    pub(super) fn new(namespace: &str, labels: Labels) -> Self {
        Self { namespace: namespace.into(), labels }
    }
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

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub(crate) struct Container {
    pub name: String,
    pub image: String,
    pub role: Role,
}

/// The small facts of a spec, which most pods have in common.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Traits {
    pub scheduler_name: String,
    pub preemption_policy: String,
    pub gates: Vec<String>,
    pub host_ports: Vec<HostPort>,
    pub local_storage: bool,
    /// What it has that bears on placement, and that no bundled plugin follows.
    pub unmodelled: Vec<&'static str>,
    pub priority_class: String,
    pub qos: Qos,
    pub termination_grace_seconds: u32,
    /// Its `restartPolicy` is Always, so it is meant to serve and not to finish.
    pub runs_for_ever: bool,
    /// The longest initial delay among its readiness and startup probes, if it has any.
    pub probe_delay_seconds: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct HostPort {
    #[serde(rename = "hostIP")]
    pub host_ip: String,
    pub host_port: i32,
    pub protocol: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize)]
pub(crate) struct States {
    pub reason: String,
    pub containers: Vec<ContainerState>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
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
    #[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
    pub(crate) struct Waiting {
        pub reason: String,
    }

    #[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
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

    #[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
    pub(crate) struct Spread {
        max_skew: i32,
        topology_key: String,
        when_unsatisfiable: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub(super) label_selector: Option<LabelSelector>,
        #[serde(skip_serializing_if = "Option::is_none")]
        min_domains: Option<i32>,
        #[serde(skip_serializing_if = "Option::is_none")]
        node_affinity_policy: Option<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        node_taints_policy: Option<String>,
        match_label_keys: Vec<String>,
    }
}

impl Spread {
    pub(crate) fn heeds_taints(&self) -> bool {
        self.node_taints_policy.as_deref() == Some("Honor")
    }
}

impl PodRecord {
    pub(crate) fn labels(&self) -> &Labels {
        &self.group.labels
    }

    /// A finished pod holds no resources and ties no other pod.
    pub(crate) fn is_finished(&self) -> bool {
        matches!(self.status.phase, Phase::Succeeded | Phase::Failed)
    }

    pub(crate) fn is_terminating(&self) -> bool {
        self.deletion.is_some()
    }

    /// It has neither finished nor been deleted, so its controller counts it.
    pub(crate) fn is_active(&self) -> bool {
        !self.is_finished() && !self.is_terminating()
    }

    pub(crate) fn is_ready(&self) -> bool {
        self.status.readiness == Readiness::Ready
    }

    /// Whether it serves its workload. A running pod that says nothing either way is taken to.
    pub(crate) fn is_up(&self) -> bool {
        let is_waiting = || self.states.containers.iter().any(|it| it.waiting.is_some());
        let serves = match self.status.readiness {
            Readiness::Ready => true,
            Readiness::Unready => false,
            Readiness::Unstated => !is_waiting(),
        };
        serves && self.status.phase == Phase::Running && !self.is_terminating()
    }

    /// The Deployment that its ReplicaSet is named after.
    pub(crate) fn deployment(&self) -> Option<&str> {
        let owner = self.controller().filter(|owner| owner.kind == "ReplicaSet")?;
        owner.name.strip_suffix(self.labels().get("pod-template-hash")?)?.strip_suffix('-')
    }

    /// The owner that manages the pod, or else the first one.
    pub(crate) fn controller(&self) -> Option<&Owner> {
        self.owners.iter().find(|owner| owner.controller).or(self.owners.first())
    }

    pub(crate) fn demand(&self, resource: &Resource) -> Demand {
        self.demands.get(resource).copied().unwrap_or_default()
    }

    pub(crate) fn restarts(&self, role: Role) -> i64 {
        let containers = self.states.containers.iter().filter(|state| state.role == role);
        containers.map(|state| i64::from(state.restart_count)).sum()
    }

    pub(super) fn resource_names(&self) -> Vec<&str> {
        let named = self.demands.iter().filter(|(_, demand)| demand.named);
        named.map(|(name, _)| name.name()).collect()
    }

    /// The annotation by which it asks to stay.
    pub(crate) fn do_not_disrupt_mark(&self) -> Option<String> {
        MARKS.into_iter().find_map(|(key, wanted)| {
            let value =
                self.annotations.get(key).filter(|value| wanted.is_none_or(|it| it == *value))?;
            Some(format!("{key}: {value:?}"))
        })
    }

    /// With those that plugins have written.
    pub(crate) fn current_annotations(&self) -> &Labels {
        self.annotated.as_ref().unwrap_or(&self.annotations)
    }

    pub(super) fn sort_key(&self) -> (&str, &str) {
        (&self.namespace, &self.name)
    }
}
