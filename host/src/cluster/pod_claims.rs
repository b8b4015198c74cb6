//! What a pod mounts and claims, and which of those claims a dump lacks.

use std::collections::BTreeSet;

use serde::Serialize;

use super::manifest::manifest;
use super::pod::Origin;
use super::{Cluster, Kind, PodId, PodRecord};

pub(crate) const VOLUME_CLAIM: &str = "PersistentVolumeClaim";
pub(crate) const RESOURCE_CLAIM: &str = "ResourceClaim";

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Claims {
    pub named: Vec<String>,
    /// The names of the volumes whose claims are made for the pod and named after it.
    pub ephemeral_volumes: Vec<String>,
    pub disks: Vec<Disk>,
    pub images: Vec<String>,
    pub resources: Vec<ResourceEntry>,
    /// The claims that were made for the dump's pod, as its status has them.
    pub made: Vec<ResourceEntry>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Disk {
    pub kind: &'static str,
    pub id: String,
    pub read_only: bool,
}

manifest! {
    #[derive(Clone, Debug, PartialEq, Eq, Hash)]
    pub(crate) struct ResourceEntry {
        name: String,
        resource_claim_name: Option<String>,
        resource_claim_template_name: Option<String>,
    }

    /// The keys of every kind of disk that a pod can mount without a claim.
    pub(super) struct DiskSource {
        #[serde(rename = "volumeID", alias = "pdName", alias = "diskURI", alias = "iqn")]
        id: String,
        read_only: bool,
        monitors: Vec<String>,
        pool: Option<String>,
        image: String,
    }
}

impl DiskSource {
    pub(super) fn disks(&self, kind: &'static str) -> impl Iterator<Item = Disk> {
        let pool = self.pool.as_deref().unwrap_or("rbd");
        let of_ceph = self.monitors.iter().map(move |it| format!("{it}/{pool}/{}", self.image));
        let ids = of_ceph.chain(self.monitors.is_empty().then(|| self.id.clone()));
        ids.map(move |id| Disk { kind, id, read_only: self.read_only })
    }
}

/// One of a pod's ResourceClaims.
#[derive(Serialize)]
pub(crate) struct ResourceClaim<'a> {
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub template: Option<&'a str>,
}

impl Claims {
    pub(crate) fn volume_count(&self) -> usize {
        self.named.len() + self.ephemeral_volumes.len() + self.disks.len()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.volume_count() == 0 && self.resources.is_empty()
    }

    /// Whether any is made for the pod, so that no other pod has the same.
    pub(super) fn has_own(&self) -> bool {
        !self.ephemeral_volumes.is_empty()
            || self.resources.iter().any(|it| it.resource_claim_template_name.is_some())
    }
}

impl PodRecord {
    pub(crate) fn ephemeral_claims(&self) -> impl Iterator<Item = String> {
        self.claims.ephemeral_volumes.iter().map(|volume| format!("{}-{volume}", self.name))
    }

    pub(crate) fn volume_claims(&self) -> impl Iterator<Item = String> {
        self.claims.named.iter().cloned().chain(self.ephemeral_claims())
    }

    pub(crate) fn resource_claims(&self) -> impl Iterator<Item = ResourceClaim<'_>> {
        self.claims.resources.iter().filter_map(|entry| {
            let mut made = self.claims.made.iter().filter(|_| self.origin != Origin::Copied);
            // A status without a claim's name says that none is needed.
            let name = match made.find(|it| it.name == entry.name) {
                Some(made) => made.resource_claim_name.clone()?,
                None => (entry.resource_claim_name.clone())
                    .unwrap_or_else(|| format!("{}-{}", self.name, entry.name)),
            };
            Some(ResourceClaim { name, template: entry.resource_claim_template_name.as_deref() })
        })
    }
}

/// What a dump lacks of one kind of claim. Claims that a run makes do not change this.
#[derive(Default)]
pub(super) struct Lacking {
    covers_kind: bool,
    /// A pod on a node has each of these, so they exist.
    named: BTreeSet<(String, String)>,
}

impl Cluster {
    pub(super) fn find_lacking_claims(&self) -> [Lacking; 2] {
        let has_node = |pod: &PodId| !self.is_unscheduled(*pod);
        let pods = self.pod_ids().filter(has_node).map(|pod| self.pod_record(pod));
        let pods: Vec<_> =
            pods.filter(|pod| !pod.claims.is_empty() && !pod.is_finished()).collect();
        let lacking = |kind: &str, names: fn(&PodRecord) -> Vec<String>| {
            let kind = Kind::from(kind);
            let named = pods.iter().flat_map(|pod| {
                names(pod).into_iter().map(|name| (pod.namespace.to_string(), name))
            });
            let named = named.filter(|it| !self.has_other(&kind, &it.0, &it.1));
            Lacking { named: named.collect(), covers_kind: self.has_kind(&kind) }
        };
        [
            lacking(VOLUME_CLAIM, |pod| pod.volume_claims().collect()),
            lacking(RESOURCE_CLAIM, |pod| pod.resource_claims().map(|it| it.name).collect()),
        ]
    }

    fn lacking(&self, kind: &Kind) -> Option<&Lacking> {
        let place = [VOLUME_CLAIM, RESOURCE_CLAIM].iter().position(|it| *kind == Kind::from(*it));
        Some(&self.lacking_claims[place?])
    }

    /// Whether an object that is not here may exist all the same.
    pub(crate) fn may_lack(&self, kind: &Kind, namespace: &str, name: &str) -> bool {
        match self.lacking(kind) {
            Some(it) => !it.covers_kind || it.named.contains(&(namespace.into(), name.into())),
            None => !self.has_kind(kind),
        }
    }

    /// Whether the dump's pods show that there are objects of a kind which it lacks.
    pub(crate) fn lacks_any(&self, kind: &Kind) -> bool {
        self.lacking(kind).is_some_and(|lacking| !lacking.named.is_empty())
    }
}
