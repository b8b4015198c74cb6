//! kube-scheduler's default profile, which gives upstream's answers score for score.

mod binder;
mod common;
mod gates;
mod image_locality;
mod node_affinity;
mod node_name;
mod node_ports;
mod pod_affinity;
mod preemption;
mod priority_sort;
mod resources;
mod spread;
mod taints;
mod unschedulable;
mod volumes;

use binder::DefaultBinder;
use gates::SchedulingGates;
use image_locality::ImageLocality;
use node_affinity::NodeAffinity;
use node_name::NodeName;
use node_ports::NodePorts;
use pod_affinity::InterPodAffinity;
use preemption::DefaultPreemption;
use priority_sort::PrioritySort;
use resources::{NodeResourcesBalancedAllocation, NodeResourcesFit};
use spread::PodTopologySpread;
use taints::TaintToleration;
use unschedulable::NodeUnschedulable;
use volumes::{VolumeBinding, VolumeZone};

const VOLUMES: [&str; 2] = ["read:PersistentVolumeClaim", "read:PersistentVolume"];
const SELECTORS: [&str; 4] =
    ["read:Service", "read:ReplicaSet", "read:StatefulSet", "read:ReplicationController"];

kubetrial_guest::export!(
    SchedulingGates: PreEnqueue,
    PrioritySort: QueueSort,
    NodeUnschedulable: PreFilter + Filter,
    NodeName: PreFilter + Filter,
    TaintToleration: PreFilter + Filter + Score,
    NodeAffinity: PreFilter + Filter + PreScore + Score,
    NodePorts: PreFilter + Filter,
    NodeResourcesFit: Filter + Score,
    VolumeBinding: PreFilter + Filter { grants: VOLUMES },
    VolumeZone: PreFilter + Filter { grants: VOLUMES },
    PodTopologySpread: PreFilter + PreFilterExtensions + Filter + PreScore + Score {
        grants: SELECTORS,
    },
    InterPodAffinity: PreFilter + PreFilterExtensions + Filter + PreScore + Score,
    DefaultPreemption: PostFilter,
    NodeResourcesBalancedAllocation: PreScore + Score,
    ImageLocality: Score,
    DefaultBinder: Bind,
);
