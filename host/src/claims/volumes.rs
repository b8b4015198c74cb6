//! A PersistentVolumeClaim's life, and its volume's.

use itertools::Itertools;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{Freed, claim_from, neighbours, owned_claim_from, provisioning};
use crate::admission::json::{items, namespace_of, put, text};
use crate::cluster::{CLASS_ANNOTATION, Cluster, Kind, PodId, PodRecord, VOLUME_CLAIM};

pub(super) const VOLUME: &str = "PersistentVolume";
const ATTACHMENT: &str = "VolumeAttachment";

/// A claim and a volume as they were before they were bound.
#[derive(Clone)]
pub(crate) struct Unbound {
    pub claim: Value,
    pub volume: Value,
    pub is_provisioned: bool,
}

/// None if it names none, which is not the same as naming the empty one.
pub(super) fn class_of(claim: &Value) -> Option<&str> {
    claim["metadata"]["annotations"][CLASS_ANNOTATION]
        .as_str()
        .or(claim["spec"]["storageClassName"].as_str())
}

pub(super) fn make_ephemeral(cluster: &mut Cluster, pod: &PodRecord) {
    if pod.claims.ephemeral_volumes.is_empty() {
        return;
    }
    let manifest: Value = serde_json::from_slice(&pod.manifest.read()).unwrap_or_default();
    let volumes = items(&manifest["spec"]["volumes"]).filter(|it| !it["ephemeral"].is_null());
    for (volume, name) in volumes.zip(pod.ephemeral_claims()) {
        let template = &volume["ephemeral"]["volumeClaimTemplate"];
        if template["spec"].is_object()
            && cluster.object(VOLUME_CLAIM, &pod.namespace, &name).is_none()
        {
            _ = cluster.store(&owned_claim_from(template, VOLUME_CLAIM, &name, pod));
        }
    }
}

/// A new claim in place of one that the dump merely lacks would free the pod from its zone.
pub(super) fn make_for_set(cluster: &mut Cluster, pod: &PodRecord, template: &Value) {
    let (kind, name) =
        (Kind::from(VOLUME_CLAIM), format!("{}-{}", text(&template["metadata"]["name"]), pod.name));
    let may_exist = cluster.may_lack(&kind, &pod.namespace, &name) && cluster.lacks_any(&kind);
    if !may_exist && !cluster.has_other(&kind, &pod.namespace, &name) {
        _ = cluster.store(&claim_from(template, VOLUME_CLAIM, &name, pod));
    }
}

pub(super) fn bind(cluster: &mut Cluster, claim: Value, name: &str) -> Result<Unbound, String> {
    let (namespace, metadata) = (namespace_of(&claim), &claim["metadata"]);
    if !["", name].contains(&text(&claim["spec"]["volumeName"])) {
        return Err("the claim has another volume".into());
    }
    let is_free =
        cluster.volume(name).is_some_and(|it| it.is_free_for(namespace, text(&metadata["name"])));
    let volume = (cluster.object(VOLUME, "", name).filter(|_| is_free))
        .ok_or("there is no such volume that is free")?;
    let reference = json!({
        "apiVersion": "v1", "kind": VOLUME_CLAIM,
        "namespace": namespace, "name": metadata["name"], "uid": metadata["uid"],
    });
    for (object, spec) in
        [(&volume, json!({"claimRef": reference})), (&claim, json!({"volumeName": name}))]
    {
        let mut bound = object.clone();
        put(&mut bound, &["spec"], &spec);
        put(&mut bound, &["status"], &json!({"phase": "Bound"}));
        cluster.store(&bound)?;
    }
    Ok(Unbound { claim, volume, is_provisioned: false })
}

/// Does nothing if the claim has gone, or another pod has come to rely on it.
pub(super) fn unbind(cluster: &mut Cluster, pod: PodId, unbound: Unbound) {
    let Unbound { claim, volume, is_provisioned } = unbound;
    let name = text(&claim["metadata"]["name"]).to_owned();
    let is_shared =
        neighbours(cluster, pod).any(|it| cluster.pod_record(it).claims.named.contains(&name));
    if is_shared || cluster.object(VOLUME_CLAIM, namespace_of(&claim), &name).is_none() {
        return;
    }
    _ = cluster.store(&claim);
    match is_provisioned {
        true => _ = provisioning::delete(cluster, &volume),
        false => _ = cluster.store(&volume),
    }
}

fn volume_of(cluster: &Cluster, namespace: &str, claim: &str) -> Option<Value> {
    let claim = cluster.object(VOLUME_CLAIM, namespace, claim)?;
    cluster.object(VOLUME, "", claim["spec"]["volumeName"].as_str()?)
}

/// For the `spec.csi` of a volume.
pub(crate) fn attachment_name(csi: &Value, node: &str) -> String {
    let parts = [text(&csi["volumeHandle"]), text(&csi["driver"]), node];
    format!("csi-{:02x}", Sha256::digest(parts.concat()).iter().format(""))
}

/// Removes the VolumeAttachments that only this pod had a use for.
pub(super) fn detach(cluster: &mut Cluster, pod: PodId) {
    let Some(node) = cluster.node_of(pod).filter(|_| cluster.has_any(ATTACHMENT)) else { return };
    let record = cluster.pod_record(pod);
    let is_shared = |claim: &String| {
        let mut others = cluster.pods_on(node).iter().map(|other| cluster.pod_record(*other));
        others.any(|it| {
            *it.namespace == *record.namespace
                && !it.is_finished()
                && it.claims.named.contains(claim)
        })
    };
    let attachments =
        record.volume_claims().filter(|claim| !is_shared(claim)).filter_map(|claim| {
            let csi = &volume_of(cluster, &record.namespace, &claim)?["spec"]["csi"];
            Some(attachment_name(csi, &cluster.node_record(node).name))
        });
    for name in attachments.collect_vec() {
        cluster.remove_other(&ATTACHMENT.into(), "", &name);
    }
}

pub(super) fn delete_ephemeral(cluster: &mut Cluster, pod: PodId) -> Freed {
    let (record, mut freed) = (cluster.pod_record(pod).clone(), Freed::Nothing);
    for claim in record.ephemeral_claims() {
        match volume_of(cluster, &record.namespace, &claim) {
            Some(volume) if volume["spec"]["persistentVolumeReclaimPolicy"] == "Delete" => {
                let of_volume = provisioning::delete(cluster, &volume);
                if of_volume == Freed::Storage {
                    freed = of_volume;
                }
            }
            Some(mut volume) => {
                put(&mut volume, &["status"], &json!({"phase": "Released"}));
                _ = cluster.store(&volume);
            }
            None => {}
        }
        cluster.remove_other(&VOLUME_CLAIM.into(), &record.namespace, &claim);
    }
    freed
}
