//! Has the cluster do what plugins have chosen for a pod's claims, before the pod is bound.

use std::time::Duration;

use http::Method;
use itertools::Itertools;
use serde_json::{Value, json};

use super::client::{Client, Fault};
use super::mirror::Name;
use crate::admission::json::{items, push_new, put, text};
use crate::claims::Undo;
use crate::cluster::{Cluster, PodId, RESOURCE_CLAIM};
use crate::live::cache::Cache;
use crate::live::events::PodRef;
use crate::live::kinds::{CLAIM, DEVICE_CLAIM, VOLUME};

const SELECTED_NODE: &str = "volume.kubernetes.io/selected-node";
const BOUND_BY_CONTROLLER: &str = "pv.kubernetes.io/bound-by-controller";
/// Keeps a claim until its devices have been freed.
const FINALIZER: &str = "resource.kubernetes.io/delete-protection";
/// The default of upstream's `bindTimeoutSeconds`.
const VOLUME_TIMEOUT: Duration = Duration::from_mins(10);
const CONFLICTS: usize = 10;

/// A choice, with the objects as they were before it.
pub(super) enum Choice {
    Volume { claim: Value, volume: Value },
    Provision { claim: Value },
    Devices { name: Name, uid: Value, allocation: Value },
}

fn name_of_claim(claim: &Value) -> Name {
    (CLAIM, [&claim["metadata"]["namespace"], &claim["metadata"]["name"]].map(text).join("/"))
}

fn name_of_volume(volume: &Value) -> Name {
    (VOLUME, text(&volume["metadata"]["name"]).into())
}

/// The objects that a plugin has changed in the mirror.
pub(super) fn changed_by(cluster: &Cluster, pod: PodId, undo: &Undo) -> Vec<Name> {
    match undo {
        Undo::Volume(it) => vec![name_of_claim(&it.claim), name_of_volume(&it.volume)],
        Undo::Reservation(claim) => {
            vec![(DEVICE_CLAIM, format!("{}/{claim}", *cluster.pod_record(pod).namespace))]
        }
    }
}

impl Choice {
    pub fn of(cluster: &Cluster, pod: PodId, undo: Undo) -> Self {
        match undo {
            Undo::Volume(it) if it.is_provisioned => Self::Provision { claim: it.claim },
            Undo::Volume(it) => Self::Volume { claim: it.claim, volume: it.volume },
            Undo::Reservation(name) => {
                let namespace = cluster.pod_record(pod).namespace.as_str();
                let mut claim =
                    cluster.object(RESOURCE_CLAIM, namespace, &name).unwrap_or_default();
                let (uid, allocation) =
                    (claim["metadata"]["uid"].take(), claim["status"]["allocation"].take());
                Self::Devices {
                    name: (DEVICE_CLAIM, format!("{namespace}/{name}")),
                    uid,
                    allocation,
                }
            }
        }
    }

    /// Each write names the version that was chosen from, so one that has changed since is refused.
    pub async fn write(&self, client: &Client, pod: &PodRef, node: &str) -> Result<(), Fault> {
        let as_seen = |object: &Value, annotations: Value| json!({"metadata": {"resourceVersion": object["metadata"]["resourceVersion"], "annotations": annotations}});
        let (name, patch) = match self {
            Self::Devices { name, uid, allocation } => {
                return reserve(client, name, (uid, allocation), pod).await;
            }
            Self::Provision { claim } => {
                (name_of_claim(claim), as_seen(claim, json!({SELECTED_NODE: node})))
            }
            Self::Volume { claim, volume } => {
                let was_free = volume["spec"]["claimRef"].is_null();
                let mut patch = as_seen(
                    volume,
                    if was_free { json!({BOUND_BY_CONTROLLER: "yes"}) } else { json!({}) },
                );
                let metadata = &claim["metadata"];
                patch["spec"]["claimRef"] = json!({
                    "apiVersion": "v1", "kind": "PersistentVolumeClaim",
                    "namespace": metadata["namespace"], "name": metadata["name"], "uid": metadata["uid"],
                });
                (name_of_volume(volume), patch)
            }
        };
        client.write(&name, Method::PATCH, "", &patch).await.map(drop)
    }

    /// What the controllers have done that undoes it.
    fn setback(&self, cache: &Cache, node: &str) -> Option<&'static str> {
        let current =
            |(kind, key): Name| cache.find(&kind, &key).map(|it| it.value()).unwrap_or_default();
        match self {
            Self::Devices { .. } => None,
            Self::Provision { claim } => {
                let selected =
                    current(name_of_claim(claim))["metadata"]["annotations"][SELECTED_NODE].take();
                (selected != node).then_some("provisioning failed")
            }
            Self::Volume { claim, volume } => {
                let taken = current(name_of_claim(claim))["spec"]["volumeName"].take();
                let holder = current(name_of_volume(volume))["spec"]["claimRef"]["uid"].take();
                let has_other = !["", text(&volume["metadata"]["name"])].contains(&text(&taken));
                (has_other || holder != claim["metadata"]["uid"])
                    .then_some("the volume's binding was undone")
            }
        }
    }
}

/// Waits until the volume controller has bound these claims.
pub(super) async fn bound(
    client: &Client,
    claims: &[Name],
    choices: &[Choice],
    node: &str,
) -> Result<(), Fault> {
    let outcome = client.until(|cache| {
        let claims: Option<Vec<_>> =
            claims.iter().map(|(kind, key)| cache.find(kind, key)).collect();
        let Some(claims) = claims else { return Some(Err("a claim was deleted")) };
        let is_done = claims.iter().all(|claim| claim.value()["status"]["phase"] == "Bound");
        choices.iter().find_map(|it| it.setback(cache, node)).map(Err).or(is_done.then_some(Ok(())))
    });
    let outcome = tokio::time::timeout(VOLUME_TIMEOUT, outcome)
        .await
        .unwrap_or(Ok(Err("it took too long")))?;
    outcome.map_err(|why| Fault::Overtaken(format!("binding volumes: {why}")))
}

fn devices_of(allocation: &Value) -> Vec<[&Value; 3]> {
    items(&allocation["devices"]["results"])
        .map(|it| [&it["driver"], &it["pool"], &it["device"]])
        .collect()
}

/// Changes a claim as it is in the cluster, since other pods may reserve it at the same time.
async fn update(
    client: &Client,
    name: &Name,
    change: impl Fn(&mut Value) -> Result<(), &'static str>,
) -> Result<(), Fault> {
    let mut conflicts = 0;
    loop {
        let mut claim = client.send(Method::GET, &name.0.path_of(&name.1), None).await?;
        let earlier = claim.clone();
        change(&mut claim)
            .map_err(|why| Fault::Overtaken(format!("the ResourceClaim {} {why}", name.1)))?;
        let written = async {
            if claim["metadata"] != earlier["metadata"] {
                let mut with_finalizer = earlier.clone();
                with_finalizer["metadata"] = claim["metadata"].take();
                let path = name.0.path_of(&name.1);
                claim["metadata"] =
                    client.send(Method::PUT, &path, Some(&with_finalizer)).await?["metadata"]
                        .take();
            }
            client.write(name, Method::PUT, "/status", &claim).await
        };
        match written.await {
            Err(fault) if fault.code() == Some(409) && conflicts < CONFLICTS => conflicts += 1,
            written => return written.map(drop),
        }
    }
}

async fn reserve(
    client: &Client,
    name: &Name,
    (uid, allocation): (&Value, &Value),
    pod: &PodRef,
) -> Result<(), Fault> {
    let change = |claim: &mut Value| {
        if claim["metadata"]["uid"] != *uid || !claim["metadata"]["deletionTimestamp"].is_null() {
            return Err("was deleted");
        }
        if claim["status"]["allocation"].is_null() {
            put(claim, &["status"], &json!({"allocation": allocation}));
        } else if devices_of(&claim["status"]["allocation"]) != devices_of(allocation) {
            return Err("has been given other devices");
        }
        push_new(&mut claim["metadata"], "finalizers", FINALIZER.into());
        push_new(
            &mut claim["status"],
            "reservedFor",
            json!({"resource": "pods", "name": pod.name, "uid": pod.uid}),
        );
        Ok(())
    };
    update(client, name, change).await
}

/// Frees a claim's devices, so that its pod can have others.
pub(super) async fn deallocate(client: &Client, name: &Name, pod: &PodRef) -> Result<(), Fault> {
    let change = |claim: &mut Value| {
        let consumers =
            items(&claim["status"]["reservedFor"]).map(|it| text(&it["uid"])).collect_vec();
        if consumers.iter().any(|uid| *uid != pod.uid) {
            return Err("is in use");
        }
        claim["status"] = json!({});
        Ok(())
    };
    update(client, name, change).await
}
