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

use kubetrial_guest::PodField as Field;
use kubetrial_guest::QueueingHint::{AffinityChanged, PodLeft, PodLeftNode, SpreadChanged};
use kubetrial_guest::{Declarations, PodsWith, QueueingHint};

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
use volumes::{NodeVolumeLimits, VolumeBinding, VolumeRestrictions, VolumeZone};

const CLAIMS: &str = "read:PersistentVolumeClaim";
const VOLUMES: &str = "read:PersistentVolume";
const CLASSES: &str = "read:StorageClass";
const DRIVERS: &str = "read:CSIDriver";
const SELECTORS: [&str; 4] =
    ["read:Service", "read:ReplicaSet", "read:StatefulSet", "read:ReplicationController"];

const VOLUME_FIELDS: &[Field] = &[Field::Namespace, Field::Claims];
const SPREAD_FIELDS: &[Field] = &[
    Field::Spread,
    Field::Namespace,
    Field::Labels,
    Field::Owners,
    Field::NodeAffinity,
    Field::Tolerations,
];

const fn counts_pods(fields: &'static [Field], hints: &'static [QueueingHint]) -> Declarations {
    Declarations::new().reads(fields).cured_by(hints).never_holds_back()
}

const fn ignores_pods(fields: &'static [Field]) -> Declarations {
    counts_pods(fields, &[]).ignores_other_pods()
}

kubetrial_guest::export!(
    SchedulingGates: PreEnqueue { declares: Declarations::new().cured_by(&[]).never_holds_back() },
    PrioritySort: QueueSort,
    NodeUnschedulable: PreFilter + Filter { declares: ignores_pods(&[Field::Tolerations]) },
    NodeName: PreFilter + Filter { declares: ignores_pods(&[]) },
    TaintToleration: PreFilter + Filter + Score { declares: ignores_pods(&[Field::Tolerations]) },
    NodeAffinity: PreFilter + Filter + PreScore + Score {
        declares: ignores_pods(&[Field::NodeAffinity]),
    },
    NodePorts: PreFilter + Filter + FilterNeeds {
        declares: counts_pods(&[Field::HostPorts], &[PodLeftNode]).only_for(PodsWith::HostPorts),
    },
    NodeResourcesFit: Filter + FilterNeeds + Score {
        declares: counts_pods(&[Field::Requests], &[PodLeftNode]),
    },
    VolumeRestrictions: PreFilter + Filter + FilterNeeds {
        grants: [CLAIMS],
        declares: counts_pods(VOLUME_FIELDS, &[PodLeft]).only_for(PodsWith::Volumes),
    },
    NodeVolumeLimits: PreFilter + Filter + WatchPods + WatchObjects {
        grants: [CLAIMS, VOLUMES, CLASSES, DRIVERS, "read:CSINode", "read:VolumeAttachment"],
        declares: counts_pods(VOLUME_FIELDS, &[PodLeftNode]).only_for(PodsWith::Volumes),
    },
    VolumeBinding: PreFilter + Filter + PreScore + Score + Reserve + WatchObjects {
        grants: [CLAIMS, VOLUMES, CLASSES, DRIVERS, "read:CSIStorageCapacity", "bind-claims"],
        declares: ignores_pods(VOLUME_FIELDS).only_for(PodsWith::Volumes),
    },
    VolumeZone: PreFilter + Filter {
        grants: [CLAIMS, VOLUMES],
        declares: ignores_pods(VOLUME_FIELDS).only_for(PodsWith::Volumes),
    },
    PodTopologySpread: PreFilter + PreFilterExtensions + Filter + FilterNeeds + PreScore + Score {
        grants: SELECTORS,
        declares: counts_pods(SPREAD_FIELDS, &[SpreadChanged]),
    },
    InterPodAffinity: PreFilter + PreFilterExtensions + Filter + FilterNeeds + PreScore + Score {
        declares: counts_pods(
            &[Field::PodAffinity, Field::Namespace, Field::Labels],
            &[AffinityChanged],
        ),
    },
    DefaultPreemption: PostFilter { declares: counts_pods(&[Field::Priority], &[]) },
    NodeResourcesBalancedAllocation: PreScore + Score,
    ImageLocality: Score,
    DefaultBinder: Bind,
);
