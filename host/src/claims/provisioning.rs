//! A provisioner that takes no time and never fails.

use itertools::Itertools;
use serde_json::{Value, json};

use super::Freed;
use super::volumes::{self, Unbound, VOLUME, class_of};
use crate::admission::json::{items, namespace_of, put, text};
use crate::admission::template::uid_for;
use crate::cluster::{Cluster, NodeId, Quantity, Resource};

const CAPACITY: &str = "CSIStorageCapacity";
/// On a volume: the CSIStorageCapacity that gets its size back, as `namespace/name`.
const TAKEN_FROM: &str = "kubetrial/storage-capacity";
const ZONE: &str = "topology.kubernetes.io/zone";

pub(super) fn can_provision(class: &Value) -> bool {
    !["", "kubernetes.io/no-provisioner"].contains(&text(&class["provisioner"]))
}

pub(super) fn quantity(value: &Value) -> Quantity {
    serde_json::from_str(&value.to_string()).unwrap_or_default()
}

/// The labels that a new volume is tied to: as its driver says, or else as its class or its siblings
/// show. Knowing none of those, a disk stays in its zone, and a shared file system is everywhere.
pub(super) fn topology_keys(
    cluster: &Cluster,
    claim: &Value,
    class: &Value,
    node: NodeId,
) -> Vec<String> {
    let csi_node =
        cluster.object("CSINode", "", &cluster.node_record(node).name).unwrap_or_default();
    let drivers =
        items(&csi_node["spec"]["drivers"]).filter(|it| it["name"] == class["provisioner"]);
    let of_driver = drivers.flat_map(|driver| items(&driver["topologyKeys"]));
    let allowed =
        items(&class["allowedTopologies"]).flat_map(|it| items(&it["matchLabelExpressions"]));
    let stated = of_driver.chain(allowed.map(|it| &it["key"])).map(text).unique();
    let stated = stated.map(String::from).collect_vec();
    if !stated.is_empty() {
        return stated;
    }
    let mut volumes = cluster.volumes().map(|(.., volume)| volume);
    match volumes.find(|it| Some(&*it.class) == class_of(claim) && it.claim_ref.is_some()) {
        Some(sibling) => sibling.topology_keys().map(String::from).collect(),
        None if items(&claim["spec"]["accessModes"]).any(|mode| mode == "ReadWriteMany") => {
            Vec::new()
        }
        None => vec![ZONE.into()],
    }
}

/// Makes a volume that the node can reach, and binds the claim to it.
pub(super) fn provision(
    cluster: &mut Cluster,
    claim: Value,
    node: NodeId,
    capacity: Option<(String, String)>,
) -> Result<Unbound, String> {
    let (spec, metadata) = (&claim["spec"], &claim["metadata"]);
    if !text(&spec["volumeName"]).is_empty() {
        return Err("the claim has a volume".into());
    }
    let class = cluster.object("StorageClass", "", class_of(&claim).unwrap_or_default());
    let class = class.filter(can_provision).ok_or("the claim's class has no provisioner")?;
    let identity = [text(&metadata["name"]), text(&metadata["uid"])].join("/");
    let name = format!("pvc-{}", uid_for(VOLUME, namespace_of(&claim), &identity));
    let mut volume = json!({
        "apiVersion": "v1",
        "kind": VOLUME,
        "metadata": {"name": name},
        "spec": {
            "capacity": spec["resources"]["requests"],
            "accessModes": spec["accessModes"],
            "volumeMode": spec["volumeMode"],
            "storageClassName": class["metadata"]["name"],
            "persistentVolumeReclaimPolicy": class["reclaimPolicy"].as_str().unwrap_or("Delete"),
            "csi": {"driver": class["provisioner"], "volumeHandle": name},
        },
    });
    let (keys, labels) =
        (topology_keys(cluster, &claim, &class, node), &cluster.node_record(node).labels);
    let ties = keys.iter().filter_map(|key| {
        Some(json!({"key": key, "operator": "In", "values": [labels.get(key)?]}))
    });
    if let ties @ [_, ..] = &ties.collect_vec()[..] {
        volume["spec"]["nodeAffinity"] =
            json!({"required": {"nodeSelectorTerms": [{"matchExpressions": ties}]}});
    }
    if let Some((namespace, name)) = capacity {
        cluster.object(CAPACITY, &namespace, &name).ok_or("there is no such CSIStorageCapacity")?;
        volume["metadata"]["annotations"] = json!({TAKEN_FROM: format!("{namespace}/{name}")});
    }
    cluster.store(&volume)?;
    let mut unbound = volumes::bind(cluster, claim, &name)?;
    unbound.is_provisioned = true;
    change_capacity(cluster, &volume, i64::saturating_sub);
    Ok(unbound)
}

pub(super) fn delete(cluster: &mut Cluster, volume: &Value) -> Freed {
    cluster.remove_other(&VOLUME.into(), "", text(&volume["metadata"]["name"]));
    change_capacity(cluster, volume, i64::saturating_add)
        .map_or(Freed::Nothing, |()| Freed::Storage)
}

fn change_capacity(cluster: &mut Cluster, volume: &Value, by: fn(i64, i64) -> i64) -> Option<()> {
    let (namespace, name) = text(&volume["metadata"]["annotations"][TAKEN_FROM]).split_once('/')?;
    let bytes = |value: &Value| Resource::Memory.amount(quantity(value));
    cluster.edit(CAPACITY, namespace, name, |capacity| {
        if capacity["capacity"].is_null() {
            return;
        }
        let left =
            by(bytes(&capacity["capacity"]), bytes(&volume["spec"]["capacity"]["storage"])).max(0);
        put(capacity, &[], &json!({"capacity": left.to_string()}));
    });
    Some(())
}
