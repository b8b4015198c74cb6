//! What is read of claims, volumes and their classes.

use std::rc::Rc;

use kubetrial_guest::prelude::*;
use kubetrial_guest::values::{NodeSelector, ObjectMeta};
use kubetrial_guest::{ReadCause, ReadError, ResourceList};
use serde::de::DeserializeOwned;

pub const CLAIM: &str = "PersistentVolumeClaim";
pub const VOLUME: &str = "PersistentVolume";
pub const CLASS: &str = "StorageClass";
const DRIVER: &str = "CSIDriver";
const OLD_CLASS_ANNOTATION: &str = "volume.beta.kubernetes.io/storage-class";

macro_rules! objects {
    ($($item:item)*) => {$(
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        $item
    )*};
}
pub(super) use objects;

objects! {
    pub struct Claim {
        pub metadata: ObjectMeta,
        pub spec: ClaimSpec,
        pub status: Phased,
    }

    pub struct ClaimSpec {
        pub volume_name: String,
        pub access_modes: Vec<String>,
        pub selector: LabelSelector,
        storage_class_name: String,
        volume_mode: VolumeMode,
        volume_attributes_class_name: String,
        resources: Requests,
    }

    struct Requests {
        requests: ResourceList,
    }

    pub struct Phased {
        pub phase: Phase,
    }

    pub struct Volume {
        pub metadata: ObjectMeta,
        pub spec: VolumeSpec,
        pub status: Phased,
    }

    pub struct VolumeSpec {
        pub claim_ref: Option<ClaimRef>,
        pub node_affinity: VolumeAffinity,
        access_modes: Vec<String>,
        capacity: ResourceList,
        storage_class_name: String,
        volume_mode: VolumeMode,
        volume_attributes_class_name: String,
        csi: Option<Csi>,
        aws_elastic_block_store: Option<InTreeDisk>,
        gce_persistent_disk: Option<InTreeDisk>,
        azure_disk: Option<InTreeDisk>,
        cinder: Option<InTreeDisk>,
        portworx_volume: Option<InTreeDisk>,
    }

    pub struct ClaimRef {
        pub namespace: String,
        pub name: String,
        pub uid: String,
    }

    pub struct VolumeAffinity {
        pub required: Option<NodeSelector>,
    }

    struct Csi {
        driver: String,
        volume_handle: String,
    }

    struct InTreeDisk {
        #[serde(rename = "volumeID", alias = "pdName", alias = "diskURI")]
        id: String,
    }

    pub struct Class {
        pub provisioner: String,
        pub volume_binding_mode: BindingMode,
        pub allowed_topologies: Vec<TopologyTerm>,
    }

    pub struct TopologyTerm {
        pub match_label_expressions: Vec<TopologyRequirement>,
    }

    pub struct TopologyRequirement {
        pub key: String,
        pub values: Vec<String>,
    }

    pub struct Driver {
        pub spec: DriverSpec,
    }

    pub struct DriverSpec {
        pub storage_capacity: bool,
        pub prevent_pod_scheduling_if_missing: bool,
    }
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
pub enum Phase {
    /// It was typed by hand.
    #[default]
    #[serde(rename = "")]
    Unstated,
    Pending,
    Available,
    Lost,
    #[serde(other)]
    Other,
}

#[derive(Default, PartialEq, Deserialize)]
enum VolumeMode {
    #[default]
    Filesystem,
    Block,
}

#[derive(Default, PartialEq, Deserialize)]
pub enum BindingMode {
    #[default]
    Immediate,
    WaitForFirstConsumer,
}

fn storage(list: &ResourceList) -> Option<i64> {
    list.get(Resource::named("storage"))
}

impl Claim {
    pub fn is_bound(&self) -> bool {
        !self.spec.volume_name.is_empty() && self.status.phase != Phase::Pending
    }

    pub fn class(&self) -> &str {
        self.metadata.annotations.get(OLD_CLASS_ANNOTATION).unwrap_or(&self.spec.storage_class_name)
    }

    pub fn size(&self) -> Option<i64> {
        storage(&self.spec.resources.requests)
    }
}

impl Volume {
    pub fn class(&self) -> &str {
        self.metadata.annotations.get(OLD_CLASS_ANNOTATION).unwrap_or(&self.spec.storage_class_name)
    }

    pub fn size(&self) -> i64 {
        storage(&self.spec.capacity).unwrap_or(0)
    }

    /// What is asked even of a volume that is pre-bound to the claim.
    pub fn could_hold(&self, claim: &Claim) -> bool {
        self.size() >= claim.size().unwrap_or(0)
            && self.spec.volume_mode == claim.spec.volume_mode
            && self.spec.volume_attributes_class_name == claim.spec.volume_attributes_class_name
    }

    pub fn suits(&self, claim: &Claim) -> bool {
        claim.spec.access_modes.iter().all(|mode| self.spec.access_modes.contains(mode))
            && claim.spec.selector.matches(&self.metadata.labels)
            && self.could_hold(claim)
    }

    /// The nodes that can reach it, or None for all.
    pub fn reach(&self, handle: &Handle) -> Result<Option<NodeSet>> {
        let Some(mut required) = self.spec.node_affinity.required.clone() else { return Ok(None) };
        // kube-scheduler matches a volume against labels alone, so any requirement on a field holds.
        let terms = &mut required.node_selector_terms;
        if terms.iter().any(|it| it.match_expressions.is_empty() && !it.match_fields.is_empty()) {
            return Ok(None);
        }
        terms.iter_mut().for_each(|term| term.match_fields.clear());
        handle.nodes_matching(&required).map(Some)
    }

    /// The CSI driver that attaches it, and its handle there.
    pub fn attachment(&self) -> Option<(&str, &str)> {
        let spec = &self.spec;
        let in_tree = [
            &spec.aws_elastic_block_store,
            &spec.gce_persistent_disk,
            &spec.azure_disk,
            &spec.cinder,
            &spec.portworx_volume,
        ];
        let mut migrated = in_tree.into_iter().zip(MIGRATED);
        let migrated = migrated.find_map(|(disk, it)| Some((it.driver, &*disk.as_ref()?.id)));
        spec.csi.as_ref().map(|csi| (driver_for(&csi.driver), &*csi.volume_handle)).or(migrated)
    }
}

/// A kind of disk that Kubernetes once attached itself, and the CSI driver that does so now.
pub struct Migrated {
    pub kind: &'static str,
    provisioner: &'static str,
    pub driver: &'static str,
}

const fn migrated(kind: &'static str, provisioner: &'static str, driver: &'static str) -> Migrated {
    Migrated { kind, provisioner, driver }
}

pub const MIGRATED: [Migrated; 5] = [
    migrated("awsElasticBlockStore", "kubernetes.io/aws-ebs", "ebs.csi.aws.com"),
    migrated("gcePersistentDisk", "kubernetes.io/gce-pd", "pd.csi.storage.gke.io"),
    migrated("azureDisk", "kubernetes.io/azure-disk", "disk.csi.azure.com"),
    migrated("cinder", "kubernetes.io/cinder", "cinder.csi.openstack.org"),
    migrated("portworxVolume", "kubernetes.io/portworx-volume", "pxd.portworx.com"),
];

pub fn driver_for(provisioner: &str) -> &str {
    MIGRATED.iter().find(|it| it.provisioner == provisioner).map_or(provisioner, |it| it.driver)
}

/// An object, if the dump has it and it can be read.
pub fn find<T: DeserializeOwned + 'static>(
    handle: &Handle,
    kind: &str,
    namespace: &str,
    name: &str,
) -> Option<Rc<T>> {
    handle.object(kind, namespace, name).ok().flatten()
}

/// For a kind that many clusters have none of. To read it would count as a gap in the dump.
pub fn covered(handle: &Handle, kind: &str) -> bool {
    !handle.dump_lacks(kind, "", "")
}

pub fn find_driver(handle: &Handle, name: &str) -> Option<Rc<Driver>> {
    covered(handle, DRIVER).then(|| find(handle, DRIVER, "", name)).flatten()
}

/// All objects of a kind, or None if the dump does not cover it.
pub fn list<T: DeserializeOwned>(handle: &Handle, kind: &str) -> Result<Option<Vec<T>>> {
    match handle.list_objects(kind, None, &Selector::default()) {
        Err(ReadError { cause: ReadCause::NotInDump, .. }) => Ok(None),
        listed => Ok(Some(listed?)),
    }
}
