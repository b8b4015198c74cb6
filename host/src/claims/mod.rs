//! What the controllers do for a pod's claims: they make them, bind them and free them.
//!
//! Which volume or device a waiting claim gets is for the scheduler's plugins to say.

mod devices;
mod immediate;
mod nodes;
mod provisioning;
mod volumes;

use serde_json::{Value, json};

pub(crate) use self::devices::{DEVICE_GROUP, has_device_claims, is_backed_by_devices};
pub(crate) use self::immediate::TieBreak;
pub(crate) use self::nodes::equip_like;
#[cfg(feature = "cli")]
pub(crate) use self::volumes::attachment_name;
use crate::admission::json::{fill, namespace_of, text};
use crate::admission::template::uid_for;
use crate::cluster::{Cluster, Kind, PodId, PodRecord, RESOURCE_CLAIM, Selector, VOLUME_CLAIM};

/// What a plugin asks for one claim of the pod being scheduled. The WIT's `claims` defines each.
pub(crate) enum Binding {
    Volume(String),
    /// With the namespace and name of a CSIStorageCapacity.
    Provision(Option<(String, String)>),
    /// With an allocation, if the claim has none.
    Reserve(Option<Value>),
    Deallocate,
}

/// Takes a [`Binding`] back.
#[derive(Clone)]
pub(crate) enum Undo {
    Volume(Box<volumes::Unbound>),
    Reservation(String),
}

/// What a pod's going has freed beside what its node and its devices show.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Freed {
    Nothing,
    Storage,
}

/// Makes those claims of a new or pending pod that are missing, and binds those that wait for no
/// pod. `set_templates` are the `volumeClaimTemplates` of its StatefulSet.
pub(crate) fn make_for(
    cluster: &mut Cluster,
    pod: PodId,
    set_templates: &[Value],
    tie_break: &mut TieBreak,
) {
    if cluster.pod_record(pod).claims.is_empty() {
        return;
    }
    let record = cluster.pod_record(pod).clone();
    volumes::make_ephemeral(cluster, &record);
    set_templates.iter().for_each(|template| volumes::make_for_set(cluster, &record, template));
    record
        .volume_claims()
        .for_each(|claim| immediate::bind_new(cluster, &record.namespace, &claim, tie_break));
    devices::make(cluster, &record);
}

/// After volumes have come: binds a pod's claims that the dump shows as pending.
pub(crate) fn retry(cluster: &mut Cluster, pod: PodId) {
    let record = cluster.pod_record(pod).clone();
    record
        .volume_claims()
        .for_each(|claim| immediate::bind_pending(cluster, &record.namespace, &claim));
}

/// For a pod that has gone.
pub(crate) fn release(cluster: &mut Cluster, pod: PodId) -> Freed {
    if cluster.pod_record(pod).claims.is_empty() {
        return Freed::Nothing;
    }
    devices::release(cluster, pod);
    volumes::detach(cluster, pod);
    volumes::delete_ephemeral(cluster, pod)
}

/// The error says why nothing was changed.
pub(crate) fn bind(
    cluster: &mut Cluster,
    pod: PodId,
    claim: &str,
    binding: Binding,
) -> Result<Option<Undo>, String> {
    let (record, node) = (cluster.pod_record(pod).clone(), cluster.node_of(pod));
    let (kind, is_own) = match binding {
        Binding::Volume(_) | Binding::Provision(_) => {
            (VOLUME_CLAIM, record.volume_claims().any(|name| name == claim))
        }
        Binding::Reserve(_) | Binding::Deallocate => {
            (RESOURCE_CLAIM, record.resource_claims().any(|it| it.name == claim))
        }
    };
    let object = (cluster.object(kind, &record.namespace, claim).filter(|_| is_own))
        .ok_or_else(|| format!("the pod has no such {kind}"))?;
    let unbound = match (binding, node) {
        (Binding::Deallocate, _) => {
            return devices::deallocate(cluster, &record, object).map(|()| None);
        }
        (_, None) => return Err("the pod has no node yet".into()),
        (Binding::Reserve(allocation), _) => {
            return devices::reserve(cluster, &record, object, allocation);
        }
        (Binding::Volume(volume), _) => volumes::bind(cluster, object, &volume)?,
        (Binding::Provision(capacity), Some(node)) => {
            provisioning::provision(cluster, object, node, capacity)?
        }
    };
    Ok(Some(Undo::Volume(Box::new(unbound))))
}

pub(crate) fn undo(cluster: &mut Cluster, pod: PodId, undo: Undo) {
    match undo {
        Undo::Volume(unbound) => volumes::unbind(cluster, pod, *unbound),
        Undo::Reservation(claim) => devices::unreserve(cluster, pod, &claim),
    }
}

/// Applying a manifest again leaves what the controllers and the scheduler have written.
pub(crate) fn keep_binding(cluster: &Cluster, object: &mut Value) {
    let (kind, metadata) = (text(&object["kind"]), &object["metadata"]);
    let (namespace, keys): (_, &[&str]) = match kind {
        VOLUME_CLAIM => (namespace_of(object), &["volumeName", "storageClassName"]),
        RESOURCE_CLAIM => (namespace_of(object), &[]),
        volumes::VOLUME => ("", &["claimRef"]),
        _ => return,
    };
    let Some(earlier) = cluster.object(kind, namespace, text(&metadata["name"])) else { return };
    fill(object, &["metadata"], &json!({"uid": earlier["metadata"]["uid"]}));
    fill(object, &["spec"], &keys.iter().map(|key| (*key, earlier["spec"][key].clone())).collect());
    object["status"] = earlier["status"].clone();
}

/// The other pods of a pod's namespace that are on a node.
pub(crate) fn neighbours(cluster: &Cluster, pod: PodId) -> impl Iterator<Item = PodId> {
    let own = cluster.pod_record(pod);
    let pods = cluster.select_pods(&Selector::default(), Some(&own.namespace)).into_iter();
    pods.filter(move |it| {
        cluster.active_node_of(*it).is_some() && cluster.pod_record(*it).uid != own.uid
    })
}

/// A claim for a pod. `template` has its `metadata` and `spec`.
fn claim_from(template: &Value, kind: &str, name: &str, pod: &PodRecord) -> Value {
    let (namespace, metadata) = (pod.namespace.as_str(), &template["metadata"]);
    json!({
        "apiVersion": Kind::from(kind).api_version(),
        "kind": kind,
        "metadata": {
            "name": name, "namespace": namespace, "uid": uid_for(kind, &pod.uid, name),
            "labels": metadata["labels"], "annotations": metadata["annotations"],
        },
        "spec": template["spec"],
    })
}

/// One that goes when the pod does.
fn owned_claim_from(template: &Value, kind: &str, name: &str, pod: &PodRecord) -> Value {
    let mut claim = claim_from(template, kind, name, pod);
    claim["metadata"]["ownerReferences"] = json!([{"apiVersion": "v1", "kind": "Pod", "name": pod.name, "uid": pod.uid, "controller": true}]);
    claim
}
