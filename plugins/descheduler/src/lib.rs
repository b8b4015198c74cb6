//! The descheduler's plugins, which pick the pods that upstream's pick.

mod anti_affinity;
mod common;
mod default_evictor;
mod duplicates;
mod failed_pods;
mod node_affinity;
mod node_taints;
mod pod_lifetime;
mod restarts;
mod topology_spread;
mod utilization;

use anti_affinity::RemovePodsViolatingInterPodAntiAffinity;
use default_evictor::DefaultEvictor;
use duplicates::RemoveDuplicates;
use failed_pods::RemoveFailedPods;
use node_affinity::RemovePodsViolatingNodeAffinity;
use node_taints::RemovePodsViolatingNodeTaints;
use pod_lifetime::PodLifeTime;
use restarts::RemovePodsHavingTooManyRestarts;
use topology_spread::RemovePodsViolatingTopologySpreadConstraint;
use utilization::{HighNodeUtilization, LowNodeUtilization};

kubetrial_guest::export!(
    DefaultEvictor: EvictorFilter + PreEvictionFilter { grants: ["read:Namespace", "read:PersistentVolumeClaim"] },
    PodLifeTime: Deschedule,
    RemoveFailedPods: Deschedule,
    RemovePodsHavingTooManyRestarts: Deschedule,
    RemovePodsViolatingInterPodAntiAffinity: Deschedule,
    RemovePodsViolatingNodeAffinity: Deschedule,
    RemovePodsViolatingNodeTaints: Deschedule,
    HighNodeUtilization: Balance { grants: ["read:Pod"] },
    LowNodeUtilization: Balance { grants: ["prometheus"] },
    RemoveDuplicates: Balance,
    RemovePodsViolatingTopologySpreadConstraint: Balance,
);
