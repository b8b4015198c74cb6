//! The kinds of object that kubetrial reads, and the search for others.

use std::borrow::Cow;
use std::{fmt, iter};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroupList, APIResource, APIResourceList};

use super::api::{Api, ApiError, escape};
use crate::cluster;

/// A kind of object, and where the API server keeps it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Kind {
    pub api_version: Cow<'static, str>,
    pub name: Cow<'static, str>,
    plural: Cow<'static, str>,
}

const fn kind(api_version: &'static str, name: &'static str, plural: &'static str) -> Kind {
    Kind {
        api_version: Cow::Borrowed(api_version),
        name: Cow::Borrowed(name),
        plural: Cow::Borrowed(plural),
    }
}

pub(super) const NODE: Kind = kind("v1", "Node", "nodes");
pub(super) const POD: Kind = kind("v1", "Pod", "pods");
pub(super) const NAMESPACE: Kind = kind("v1", "Namespace", "namespaces");
pub(super) const CLAIM: Kind = kind("v1", "PersistentVolumeClaim", "persistentvolumeclaims");
pub(super) const VOLUME: Kind = kind("v1", "PersistentVolume", "persistentvolumes");
pub(super) const SERVICE: Kind = kind("v1", "Service", "services");
pub(super) const CONTROLLER: Kind = kind("v1", "ReplicationController", "replicationcontrollers");
pub(super) const BUDGET: Kind = kind("policy/v1", "PodDisruptionBudget", "poddisruptionbudgets");
pub(super) const PRIORITY: Kind = kind("scheduling.k8s.io/v1", "PriorityClass", "priorityclasses");
pub(super) const STORAGE_CLASS: Kind = kind("storage.k8s.io/v1", "StorageClass", "storageclasses");
pub(super) const REPLICA_SET: Kind = kind("apps/v1", "ReplicaSet", "replicasets");
pub(super) const STATEFUL_SET: Kind = kind("apps/v1", "StatefulSet", "statefulsets");
pub(super) const DEPLOYMENT: Kind = kind("apps/v1", "Deployment", "deployments");
pub(super) const DAEMON_SET: Kind = kind("apps/v1", "DaemonSet", "daemonsets");
pub(super) const JOB: Kind = kind("batch/v1", "Job", "jobs");
const REVISION: Kind = kind("apps/v1", "ControllerRevision", "controllerrevisions");
const LIMIT_RANGE: Kind = kind("v1", "LimitRange", "limitranges");
const QUOTA: Kind = kind("v1", "ResourceQuota", "resourcequotas");
const RUNTIME_CLASS: Kind = kind("node.k8s.io/v1", "RuntimeClass", "runtimeclasses");
const CSI_NODE: Kind = kind("storage.k8s.io/v1", "CSINode", "csinodes");
const CSI_DRIVER: Kind = kind("storage.k8s.io/v1", "CSIDriver", "csidrivers");
const CAPACITY: Kind = kind("storage.k8s.io/v1", "CSIStorageCapacity", "csistoragecapacities");
const ATTACHMENT: Kind = kind("storage.k8s.io/v1", "VolumeAttachment", "volumeattachments");
const DEVICE_CLASS: Kind = kind("resource.k8s.io/v1", "DeviceClass", "deviceclasses");
const SLICE: Kind = kind("resource.k8s.io/v1", "ResourceSlice", "resourceslices");
pub(super) const DEVICE_CLAIM: Kind = kind("resource.k8s.io/v1", "ResourceClaim", "resourceclaims");
const DEVICE_CLAIM_TEMPLATE: Kind =
    kind("resource.k8s.io/v1", "ResourceClaimTemplate", "resourceclaimtemplates");
/// Most servers lack it, and the others differ in its version.
pub(super) const TAINT_RULE: &str = "DeviceTaintRule.resource.k8s.io";
pub(super) const NODE_METRICS: Kind = kind("metrics.k8s.io/v1beta1", "NodeMetrics", "nodes");
pub(super) const POD_METRICS: Kind = kind("metrics.k8s.io/v1beta1", "PodMetrics", "pods");

/// What any plugin can read without a grant.
pub(super) const BASIC: [Kind; 5] = [NODE, POD, NAMESPACE, PRIORITY, BUDGET];

/// What the guard makes a replacement from.
pub(super) const FOR_GUARD: [Kind; 12] = [
    REPLICA_SET,
    STATEFUL_SET,
    CONTROLLER,
    DAEMON_SET,
    JOB,
    LIMIT_RANGE,
    QUOTA,
    RUNTIME_CLASS,
    DEVICE_CLASS,
    SLICE,
    DEVICE_CLAIM,
    DEVICE_CLAIM_TEMPLATE,
];

/// What the bundled volume plugins read beyond claims and volumes.
pub(super) const FOR_VOLUMES: [Kind; 5] =
    [STORAGE_CLASS, CSI_NODE, CSI_DRIVER, CAPACITY, ATTACHMENT];

/// What a trial reads, each with what it misses without that kind.
pub(super) const FOR_TRIAL: [(Kind, &str); 29] = [
    (NODE, "the nodes"),
    (POD, "the pods"),
    (NAMESPACE, "namespace labels, so namespace selectors may match differently"),
    (PRIORITY, "priority classes, so a policy that names one is refused"),
    (BUDGET, "disruption budgets, so it may evict pods that the cluster would keep"),
    (CLAIM, "which volumes pods use, so it may move a pod away from its volume"),
    (VOLUME, "where volumes are, so it may move a pod away from its volume"),
    (STORAGE_CLASS, "when and where unbound claims get their volumes"),
    (CSI_NODE, "how many volumes a node can attach"),
    (CSI_DRIVER, "which drivers report their capacity"),
    (CAPACITY, "where there is storage left for a new volume"),
    (ATTACHMENT, "volumes that are still attached after their pod has gone"),
    (DEVICE_CLASS, "which devices a claim may have"),
    (SLICE, "where the devices are"),
    (DEVICE_CLAIM, "which devices are in use"),
    (DEVICE_CLAIM_TEMPLATE, "which devices a replacement needs"),
    (SERVICE, "the scheduler's default spreading of a Service's pods"),
    (REPLICA_SET, "the templates, size and default spreading of ReplicaSets"),
    (STATEFUL_SET, "the templates, size and default spreading of StatefulSets"),
    (CONTROLLER, "the templates, size and default spreading of ReplicationControllers"),
    (DEPLOYMENT, "how Deployments roll out"),
    (DAEMON_SET, "the templates of DaemonSets, and which nodes they cover"),
    (JOB, "how many failures a Job survives"),
    (REVISION, "the earlier template of a StatefulSet's pods below its partition"),
    (LIMIT_RANGE, "the defaults and limits that admission gives a replacement"),
    (QUOTA, "quotas, so it may count on a replacement that would be refused"),
    (RUNTIME_CLASS, "the overhead and nodes of a template's runtime class"),
    (NODE_METRICS, "the nodes' measured usage, which only a policy with metricsProviders reads"),
    (POD_METRICS, "the pods' measured usage, which only a policy with metricsProviders reads"),
];

impl Kind {
    fn group(&self) -> &str {
        self.api_version.split_once('/').map_or("", |(group, _)| group)
    }

    /// The path that lists this kind in all namespaces.
    pub fn path(&self) -> String {
        format!("{}/{}", version_path(&self.api_version), self.plural)
    }

    /// The path of the object with this key.
    pub fn path_of(&self, key: &str) -> String {
        let (version, plural) = (version_path(&self.api_version), &self.plural);
        match key.split_once('/') {
            Some((namespace, name)) => {
                format!("{version}/namespaces/{}/{plural}/{}", escape(namespace), escape(name))
            }
            None => format!("{version}/{plural}/{}", escape(key)),
        }
    }

    pub fn in_cluster(&self) -> cluster::Kind {
        cluster::Kind::new(&self.api_version, &self.name)
    }

    pub fn is_secret(&self) -> bool {
        self.api_version == "v1" && self.name == "Secret"
    }

    /// The metrics API can only be listed.
    pub fn can_be_watched(&self) -> bool {
        self.group() != NODE_METRICS.group()
    }

    /// Finds a kind by any name that kubectl takes, such as `Widget`, `widgets.example.com` or
    /// `widgets.v1.example.com`. kube's discovery knows no short names, and ends at a broken group.
    pub async fn find(api: &Api, wanted: &str) -> Result<Option<Self>, ApiError> {
        let (name, suffix) =
            wanted.split_once('.').map_or((wanted, None), |(name, suffix)| (name, Some(suffix)));
        let suits = |api_version: &str| {
            let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
            suffix.is_none_or(|it| it == group || it.split_once('.') == Some((version, group)))
        };
        let mut known = FOR_TRIAL.into_iter().map(|(kind, _)| kind);
        if let Some(kind) = known.find(|kind| kind.name == name && suits(&kind.api_version)) {
            return Ok(Some(kind));
        }

        // The server lists a group's versions by preference.
        let groups = api.get::<APIGroupList>("/apis").await?.groups;
        let grouped = groups.into_iter().flat_map(|group| group.versions);
        let versions = iter::once("v1".to_owned()).chain(grouped.map(|it| it.group_version));
        for version in versions.filter(|version| suits(version)) {
            let resources = match api.get::<APIResourceList>(&version_path(&version)).await {
                Ok(list) => list.resources,
                // One broken extension server must not hide the other groups.
                Err(ApiError::Refused(_)) if suffix.is_none() => continue,
                Err(error) => return Err(error),
            };
            if let Some(found) = resources.into_iter().find(|resource| goes_by(resource, name)) {
                let (name, plural) = (found.kind.into(), found.name.into());
                return Ok(Some(Self { api_version: version.into(), name, plural }));
            }
        }
        Ok(None)
    }
}

/// `Kind` or `Kind.group`, as grants and `listedKinds` spell it.
impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.group() {
            "" => write!(f, "{}", self.name),
            group => write!(f, "{}.{group}", self.name),
        }
    }
}

fn version_path(api_version: &str) -> String {
    format!("/{}/{api_version}", if api_version.contains('/') { "apis" } else { "api" })
}

fn goes_by(resource: &APIResource, name: &str) -> bool {
    let mut names = [&resource.kind, &resource.name, &resource.singular_name]
        .into_iter()
        .chain(resource.short_names.iter().flatten());
    resource.verbs.iter().any(|verb| verb == "list")
        && names.any(|known| !known.is_empty() && known.eq_ignore_ascii_case(name))
}
