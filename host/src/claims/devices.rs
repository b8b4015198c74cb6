//! A ResourceClaim's life.

use serde_json::{Value, json};

use super::{Undo, neighbours, owned_claim_from};
use crate::admission::json::{items, put, text};
use crate::cluster::{Cluster, PodId, PodRecord, RESOURCE_CLAIM, Resource};

pub(crate) const DEVICE_GROUP: &str = "resource.k8s.io";
const TEMPLATE: &str = "ResourceClaimTemplate";

/// Whether a scheduler could do more for any pod than say that its claims are unknown.
pub(crate) fn has_device_claims(cluster: &Cluster) -> bool {
    let names_any = |pod: PodId| !cluster.pod_record(pod).claims.resources.is_empty();
    cluster.has_any(RESOURCE_CLAIM)
        || cluster.has_any(TEMPLATE)
        || cluster.has_kind(&RESOURCE_CLAIM.into()) && cluster.pod_ids().any(names_any)
}

/// Whether a DeviceClass offers its devices as this extended resource.
pub(crate) fn is_backed_by_devices(cluster: &Cluster, resource: &Resource) -> bool {
    let name = resource.name();
    name.starts_with("deviceclass.resource.kubernetes.io/")
        || name.contains('/')
            && cluster
                .objects("DeviceClass")
                .any(|class| class["spec"]["extendedResourceName"] == name)
}

pub(super) fn make(cluster: &mut Cluster, pod: &PodRecord) {
    for claim in pod.resource_claims() {
        if let Some(template) =
            claim.template.and_then(|it| cluster.object(TEMPLATE, &pod.namespace, it))
            && cluster.object(RESOURCE_CLAIM, &pod.namespace, &claim.name).is_none()
        {
            _ = cluster.store(&owned_claim_from(
                &template["spec"],
                RESOURCE_CLAIM,
                &claim.name,
                pod,
            ));
        }
    }
}

fn other_consumers(claim: &Value, pod: &PodRecord) -> Vec<Value> {
    let is_other = |it: &&Value| it["resource"] != "pods" || text(&it["name"]) != &*pod.name;
    items(&claim["status"]["reservedFor"]).filter(is_other).cloned().collect()
}

pub(super) fn reserve(
    cluster: &mut Cluster,
    pod: &PodRecord,
    mut claim: Value,
    allocation: Option<Value>,
) -> Result<Option<Undo>, String> {
    let earlier = Some(claim["status"]["allocation"].clone()).filter(|it| !it.is_null());
    let allocation =
        earlier.xor(allocation).ok_or("a claim needs an allocation, and can have only one")?;
    let mut consumers = other_consumers(&claim, pod);
    consumers.push(json!({"resource": "pods", "name": pod.name, "uid": pod.uid}));
    let status = json!({"allocation": allocation, "reservedFor": consumers});
    if claim["status"]["reservedFor"] == status["reservedFor"]
        && !claim["status"]["allocation"].is_null()
    {
        return Ok(None);
    }
    put(&mut claim, &["status"], &status);
    cluster.store(&claim)?;
    Ok(Some(Undo::Reservation(text(&claim["metadata"]["name"]).into())))
}

pub(super) fn deallocate(
    cluster: &mut Cluster,
    pod: &PodRecord,
    mut claim: Value,
) -> Result<(), String> {
    if claim["status"]["allocation"].is_null() || !other_consumers(&claim, pod).is_empty() {
        return Err("the claim has no allocation, or another pod has reserved it".into());
    }
    claim["status"] = json!({});
    cluster.store(&claim).map(drop)
}

/// The last pod's going frees the devices.
pub(super) fn unreserve(cluster: &mut Cluster, pod: PodId, name: &str) {
    let record = cluster.pod_record(pod).clone();
    let Some(mut claim) = cluster.object(RESOURCE_CLAIM, &record.namespace, name) else { return };
    let others = other_consumers(&claim, &record);
    let has_it =
        |other: PodId| cluster.pod_record(other).resource_claims().any(|it| it.name == name);
    // A claim that was typed by hand may not list its pods.
    let is_listed = others.len() < items(&claim["status"]["reservedFor"]).count();
    match others[..] {
        [] if is_listed || !neighbours(cluster, pod).any(has_it) => claim["status"] = json!({}),
        _ => put(&mut claim, &["status"], &json!({"reservedFor": others})),
    }
    _ = cluster.store(&claim);
}

pub(super) fn release(cluster: &mut Cluster, pod: PodId) {
    let record = cluster.pod_record(pod).clone();
    for claim in record.resource_claims() {
        match claim.template {
            Some(_) => {
                _ = cluster.remove_other(&RESOURCE_CLAIM.into(), &record.namespace, &claim.name)
            }
            None => unreserve(cluster, pod, &claim.name),
        }
    }
}
