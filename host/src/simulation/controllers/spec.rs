//! What is read of a Deployment, ReplicaSet, StatefulSet, DaemonSet or Job.

use serde::Deserialize;

use crate::cluster::Share;
use crate::cluster::manifest::{Metadata, manifest};

manifest! {
    pub(crate) struct Manifest {
        pub metadata: Metadata,
        pub spec: Spec,
        pub status: Status,
    }

    /// The keys of all those kinds. The template is read only when a pod is made of it.
    pub(crate) struct Spec {
        pub replicas: Option<u32>,
        pub min_ready_seconds: u32,
        pub paused: bool,
        #[serde(alias = "updateStrategy")]
        pub strategy: Strategy,
        pub pod_management_policy: PodManagement,
        pub ordinals: Ordinals,
        pub volume_claim_templates: Vec<serde_json::Value>,
        pub parallelism: Option<u32>,
        pub completions: Option<u32>,
        pub backoff_limit: Option<u32>,
        pub backoff_limit_per_index: Option<u32>,
        pub max_failed_indexes: Option<u32>,
        pub pod_failure_policy: Option<FailurePolicy>,
        pub pod_replacement_policy: Option<ReplacementPolicy>,
        pub suspend: bool,
    }

    pub(crate) struct Strategy {
        #[serde(rename = "type")]
        pub kind: StrategyKind,
        pub rolling_update: RollingUpdate,
    }

    pub(crate) struct RollingUpdate {
        pub max_surge: Option<Share>,
        pub max_unavailable: Option<Share>,
        pub partition: u32,
    }

    pub(crate) struct Ordinals {
        pub start: u32,
    }

    pub(crate) struct FailurePolicy {
        pub rules: Vec<FailureRule>,
    }

    pub(crate) struct FailureRule {
        pub action: FailureAction,
        pub on_exit_codes: Option<ExitCodes>,
        pub on_pod_conditions: Vec<Condition>,
    }

    pub(crate) struct ExitCodes {
        pub operator: ExitCodeOperator,
        pub values: Vec<i32>,
    }

    pub(crate) struct Condition {
        #[serde(rename = "type")]
        pub kind: String,
        status: Option<String>,
    }

    pub(crate) struct Status {
        pub observed_generation: Option<i64>,
        pub current_revision: String,
        pub update_revision: String,
        pub failed: u32,
        pub succeeded: u32,
        pub conditions: Vec<Condition>,
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
pub(crate) enum StrategyKind {
    #[default]
    RollingUpdate,
    Recreate,
    OnDelete,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
pub(crate) enum PodManagement {
    #[default]
    OrderedReady,
    Parallel,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub(crate) enum ReplacementPolicy {
    TerminatingOrFailed,
    Failed,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
pub(crate) enum FailureAction {
    #[default]
    Count,
    Ignore,
    FailJob,
    FailIndex,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
pub(crate) enum ExitCodeOperator {
    #[default]
    In,
    NotIn,
}

impl Condition {
    pub(crate) fn is_true(&self, kind: &str) -> bool {
        self.kind == kind && self.status.as_deref().is_none_or(|status| status == "True")
    }
}

impl Spec {
    /// A failure policy goes by how a pod ended, so it has to wait for that.
    pub(crate) fn awaits_end_of_pods(&self) -> bool {
        match self.pod_replacement_policy {
            Some(policy) => policy == ReplacementPolicy::Failed,
            None => self.pod_failure_policy.is_some(),
        }
    }
}
