//! The plugins that keep a pod where its bound volumes can be reached.
//!
//! Binding and provisioning are not modelled. A claim that needs them, or that the dump says too
//! little about, is reported and holds no pod back.

mod binding;
mod zone;

use kubetrial_guest::Labels;
use kubetrial_guest::prelude::*;
use kubetrial_guest::values::NodeSelector;

pub use binding::VolumeBinding;
pub use zone::VolumeZone;

use crate::common::{only, skip_if};

/// What is read of a PersistentVolumeClaim or a PersistentVolume.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Object {
    metadata: Metadata,
    spec: Spec,
    status: Phased,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    name: String,
    labels: Labels,
    owner_references: Vec<Reference>,
    deletion_timestamp: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Reference {
    uid: String,
    controller: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    volume_name: String,
    node_affinity: VolumeAffinity,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct VolumeAffinity {
    required: Option<NodeSelector>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Phased {
    phase: String,
}

/// Those of a pod's claims that are in the dump.
fn claims(handle: &Handle, pod: Pod, names: &[String]) -> Vec<Object> {
    let mut found = Vec::new();
    for name in names {
        match handle.find_object("PersistentVolumeClaim", &pod.namespace(), name) {
            Ok(Some(claim)) => found.push(claim),
            _ => handle.not_modelled(pod, "a PersistentVolumeClaim that is not in the dump"),
        }
    }
    found
}

/// Likewise, for its ephemeral volumes. A claim that an earlier pod of the same name left behind
/// will be deleted and made anew, so its volume says nothing about this pod.
fn ephemeral_claims(handle: &Handle, pod: Pod) -> Vec<Object> {
    let is_stranger = |it: &Reference| it.controller && !it.uid.is_empty() && *it.uid != *pod.uid();
    let mut found = claims(handle, pod, &pod.ephemeral_claims());
    found.retain(|claim| {
        let left_behind = claim.metadata.owner_references.iter().any(is_stranger);
        if left_behind {
            handle.not_modelled(pod, "an ephemeral volume whose claim belongs to another pod");
        }
        !left_behind
    });
    found
}

/// The volume of a bound claim, if it is in the dump.
fn volume(handle: &Handle, pod: Pod, claim: &Object) -> Option<Object> {
    if claim.spec.volume_name.is_empty() || claim.status.phase == "Pending" {
        handle.not_modelled(pod, "a PersistentVolumeClaim that is not bound");
        return None;
    }
    let volume = handle.find_object("PersistentVolume", "", &claim.spec.volume_name).ok().flatten();
    if volume.is_none() {
        handle.not_modelled(pod, "a PersistentVolume that is not in the dump");
    }
    volume
}

/// Where a pod's volumes let it run.
#[derive(Default)]
enum Reach {
    #[default]
    Anywhere,
    Only(NodeSet),
    Nowhere(Status),
}

impl Reach {
    fn narrow(&mut self, allowed: NodeSet) {
        match self {
            Self::Anywhere => *self = Self::Only(allowed),
            Self::Only(nodes) => *nodes &= &allowed,
            Self::Nowhere(_) => {}
        }
    }
}

/// Serves PreFilter and Filter from one look at a pod's volumes.
struct VolumeFilter {
    reach_of: fn(&Handle, Pod) -> Result<Reach>,
    reason: &'static str,
    pod: Option<Pod>,
    reach: Reach,
}

impl VolumeFilter {
    fn new(reach_of: fn(&Handle, Pod) -> Result<Reach>, reason: &'static str) -> Self {
        Self { reach_of, reason, pod: None, reach: Reach::Anywhere }
    }

    fn look(&mut self, handle: &Handle, pod: Pod) -> Result<()> {
        self.reach = (self.reach_of)(handle, pod)?;
        self.pod = Some(pod);
        Ok(())
    }

    fn pre_filter(&mut self, handle: &Handle, pod: Pod) -> Result<PreFilterResult> {
        self.look(handle, pod)?;
        match &self.reach {
            Reach::Nowhere(status) => Ok(status.clone().into()),
            reach => skip_if(matches!(reach, Reach::Anywhere)),
        }
    }

    fn filter(&mut self, handle: &Handle, pod: Pod, nodes: &[Node]) -> Result<Statuses> {
        if self.pod != Some(pod) {
            self.look(handle, pod)?;
        }
        Ok(match &self.reach {
            Reach::Anywhere => Statuses::all(Status::SUCCESS, nodes.len()),
            Reach::Only(allowed) => only(allowed, nodes, self.reason),
            Reach::Nowhere(status) => Statuses::all(status.clone(), nodes.len()),
        })
    }
}
