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
use kubetrial_guest::{Declarations, Handle, Node, PodsWith, QueueingHint, Result, WatchNodes};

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
    Declarations::new().reads(fields).queueing_hints(hints).never_holds_back()
}

const fn ignores_pods(fields: &'static [Field]) -> Declarations {
    counts_pods(fields, &[]).ignores_other_pods()
}

/// For plugins that keep nothing of nodes. A new instance would have to read all pods again.
macro_rules! outlive_changes_to_nodes {
    ($($plugin:ty),*) => {$(
        impl WatchNodes for $plugin {
            fn on_nodes(&mut self, _: &Handle, _: &[Node]) -> Result<()> {
                Ok(())
            }
        }
    )*};
}

outlive_changes_to_nodes!(SchedulingGates, PrioritySort, NodeName, NodePorts, DefaultPreemption);

kubetrial_guest::export!(
    SchedulingGates: PreEnqueue + WatchNodes { declares: Declarations::new().queueing_hints(&[]).never_holds_back() },
    PrioritySort: QueueSort + WatchNodes,
    NodeUnschedulable: PreFilter + Filter + WatchNodes { declares: ignores_pods(&[Field::Tolerations]) },
    NodeName: PreFilter + Filter + WatchNodes { declares: ignores_pods(&[]) },
    TaintToleration: PreFilter + Filter + Score + WatchNodes { declares: ignores_pods(&[Field::Tolerations]) },
    NodeAffinity: PreFilter + Filter + PreScore + Score + WatchNodes {
        declares: ignores_pods(&[Field::NodeAffinity]),
    },
    NodePorts: PreFilter + Filter + FilterNeeds + WatchNodes {
        declares: counts_pods(&[Field::HostPorts], &[PodLeftNode]).only_for(PodsWith::HostPorts),
    },
    NodeResourcesFit: Filter + FilterNeeds + Score + WatchNodes {
        declares: counts_pods(&[Field::Requests], &[PodLeftNode]),
    },
    VolumeRestrictions: PreFilter + Filter + FilterNeeds + WatchNodes {
        grants: [CLAIMS],
        declares: counts_pods(VOLUME_FIELDS, &[PodLeft]).only_for(PodsWith::Volumes),
    },
    NodeVolumeLimits: PreFilter + Filter + WatchPods + WatchObjects + WatchNodes {
        grants: [CLAIMS, VOLUMES, CLASSES, DRIVERS, "read:CSINode", "read:VolumeAttachment"],
        declares: counts_pods(VOLUME_FIELDS, &[PodLeftNode]).only_for(PodsWith::Volumes),
    },
    VolumeBinding: PreFilter + Filter + PreScore + Score + Reserve + WatchObjects + WatchNodes {
        grants: [CLAIMS, VOLUMES, CLASSES, DRIVERS, "read:CSIStorageCapacity", "bind-claims"],
        declares: ignores_pods(VOLUME_FIELDS).only_for(PodsWith::Volumes),
    },
    VolumeZone: PreFilter + Filter + WatchNodes {
        grants: [CLAIMS, VOLUMES],
        declares: ignores_pods(VOLUME_FIELDS).only_for(PodsWith::Volumes),
    },
    PodTopologySpread: PreFilter + PreFilterExtensions + Filter + FilterNeeds + PreScore + Score + WatchNodes {
        grants: SELECTORS,
        declares: counts_pods(SPREAD_FIELDS, &[SpreadChanged]),
    },
    InterPodAffinity: PreFilter + PreFilterExtensions + Filter + FilterNeeds + PreScore + Score + WatchNodes {
        declares: counts_pods(
            &[Field::PodAffinity, Field::Namespace, Field::Labels],
            &[AffinityChanged],
        ),
    },
    DefaultPreemption: PostFilter + WatchNodes { declares: counts_pods(&[Field::Priority], &[]) },
    NodeResourcesBalancedAllocation: PreScore + Score + WatchNodes,
    ImageLocality: Score + WatchNodes,
    DefaultBinder: Bind,
);
