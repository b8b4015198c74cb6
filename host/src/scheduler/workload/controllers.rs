//! The pods that a controller would make of its template.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::Surroundings;
use super::admission::admit;
use super::json::{each_mut, fill, namespace_of, push_new, text};
use crate::scheduler::config::Fault;
use crate::text::thousands;

/// Kubernetes' own limit for a cluster.
pub(super) const MOST_PODS: usize = 150_000;
/// What the replicas of one workload may come to as JSON.
const MOST_BYTES: usize = 512 << 20;

/// The kinds that stand for pods.
pub(super) const KINDS: [&str; 7] =
    ["Pod", "Deployment", "StatefulSet", "ReplicaSet", "ReplicationController", "Job", "CronJob"];

/// What an object of one of [`KINDS`] comes to.
pub(super) struct Expansion {
    /// The controller that owns the pods, whose selector gives them their default spreading.
    pub owner: Option<Value>,
    /// As JSON.
    pub pods: Vec<String>,
    /// Whether a `spec.nodeName` was taken out, without which there would be nothing to schedule.
    pub unpinned: bool,
}

/// `room` is how many more pods may be made.
pub(super) fn expand(
    mut object: Value,
    room: usize,
    around: &Surroundings<'_>,
) -> Result<Expansion, Fault> {
    complete_metadata(&mut object, around)?;
    let kind = text(&object["kind"]).to_owned();
    if kind == "Pod" {
        return single_pod(object, around);
    }
    let spec_path = if kind == "CronJob" { "spec.jobTemplate.spec" } else { "spec" };
    let owner = match kind.as_str() {
        "Deployment" => replica_set_of(&object, around),
        "CronJob" => {
            child_of(&object, "batch/v1", "Job", &object["spec"]["jobTemplate"]["spec"], around)
        }
        _ => object,
    };
    replicas_of(owner, room, around).map_err(|fault| fault.within(spec_path))
}

fn digest(seed: &str) -> String {
    Sha256::digest(seed).iter().take(16).map(|byte| format!("{byte:02x}")).collect()
}

/// A UID that is the same on every run, and differs from that of a namesake in the dump.
fn uid_for(kind: &str, namespace: &str, name: &str) -> String {
    let hex = digest(&format!("{kind}/{namespace}/{name}"));
    format!("{}-{}-{}-{}-{}", &hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..])
}

fn complete_metadata(object: &mut Value, around: &Surroundings<'_>) -> Result<(), Fault> {
    let metadata = &object["metadata"];
    let name = match (text(&metadata["name"]), text(&metadata["generateName"])) {
        ("", "") => return Err(Fault::new("metadata.name", "the object needs a name")),
        ("", prefix) => {
            format!("{prefix}{}", &digest(&format!("{prefix}{}", around.cluster.pod_count()))[..5])
        }
        (name, _) => name.to_owned(),
    };
    let namespace = namespace_of(object).to_owned();
    let uid = uid_for(text(&object["kind"]), &namespace, &name);
    object["metadata"]["name"] = name.into();
    object["metadata"]["namespace"] = namespace.into();
    fill(object, &["metadata"], &json!({"uid": uid, "creationTimestamp": around.now}));
    Ok(())
}

/// Returns whether the spec named a node.
fn admit_unbound(
    pod: &mut Value,
    namespace: &str,
    around: &Surroundings<'_>,
) -> Result<bool, Fault> {
    let labels = pod["metadata"]["labels"].clone();
    let spec = pod.get_mut("spec").ok_or_else(|| Fault::new("spec", "a pod needs a spec"))?;
    admit(spec, &labels, namespace, around).map_err(|fault| fault.within("spec"))?;
    Ok(spec
        .as_object_mut()
        .and_then(|spec| spec.remove("nodeName"))
        .is_some_and(|node| !text(&node).is_empty()))
}

fn single_pod(mut pod: Value, around: &Surroundings<'_>) -> Result<Expansion, Fault> {
    let namespace = text(&pod["metadata"]["namespace"]).to_owned();
    let unpinned = admit_unbound(&mut pod, &namespace, around)?;
    if unpinned || pod["status"]["phase"] != "Pending" {
        pod["status"] = json!({"phase": "Pending"});
    }
    pod["metadata"].as_object_mut().and_then(|metadata| metadata.remove("deletionTimestamp"));
    Ok(Expansion { owner: None, pods: vec![pod.to_string()], unpinned })
}

fn reference_to(owner: &Value) -> Value {
    let metadata = &owner["metadata"];
    json!([{
        "apiVersion": owner["apiVersion"],
        "kind": owner["kind"],
        "name": metadata["name"],
        "uid": metadata["uid"],
        "controller": true,
    }])
}

fn template_hash(spec: &Value) -> String {
    digest(&spec["template"].to_string())[..10].to_owned()
}

fn child_of(
    parent: &Value,
    api_version: &str,
    kind: &str,
    spec: &Value,
    around: &Surroundings<'_>,
) -> Value {
    let namespace = text(&parent["metadata"]["namespace"]);
    let name = format!("{}-{}", text(&parent["metadata"]["name"]), template_hash(spec));
    json!({
        "apiVersion": api_version,
        "kind": kind,
        "metadata": {
            "name": name, "namespace": namespace, "uid": uid_for(kind, namespace, &name),
            "creationTimestamp": around.now, "ownerReferences": reference_to(parent),
        },
        "spec": spec,
    })
}

fn replica_set_of(deployment: &Value, around: &Surroundings<'_>) -> Value {
    let revision = json!({"pod-template-hash": template_hash(&deployment["spec"])});
    let mut replica_set =
        child_of(deployment, "apps/v1", "ReplicaSet", &deployment["spec"], around);
    fill(&mut replica_set, &["spec", "selector", "matchLabels"], &revision);
    fill(&mut replica_set, &["spec", "template", "metadata", "labels"], &revision);
    replica_set
}

fn count_at(spec: &Value, key: &str) -> Result<Option<usize>, Fault> {
    match &spec[key] {
        Value::Null => Ok(None),
        value => match value.as_u64().and_then(|count| u32::try_from(count).ok()) {
            Some(count) => Ok(Some(count as usize)),
            None => Err(Fault::new(key, format_args!("{value} is not a count"))),
        },
    }
}

fn replica_count(owner: &Value, room: usize) -> Result<usize, Fault> {
    let spec = &owner["spec"];
    let (key, most) = match text(&owner["kind"]) {
        "Job" => ("parallelism", count_at(spec, "completions")?),
        _ => ("replicas", None),
    };
    let count = count_at(spec, key)?.unwrap_or(1).min(most.unwrap_or(usize::MAX));
    if count > room {
        return Err(Fault::new(
            key,
            format_args!("the file comes to more than {} pods", thousands(MOST_PODS)),
        ));
    }
    if count.saturating_mul(spec.to_string().len()) > MOST_BYTES {
        return Err(Fault::new(
            key,
            format_args!("the replicas come to more than {} MiB", MOST_BYTES >> 20),
        ));
    }
    Ok(count)
}

fn replicas_of(owner: Value, room: usize, around: &Surroundings<'_>) -> Result<Expansion, Fault> {
    let template = &owner["spec"]["template"];
    if !template["spec"].is_object() {
        return Err(Fault::new("template", "a workload needs a pod template with a spec"));
    }
    let namespace = text(&owner["metadata"]["namespace"]);
    let first = count_at(&owner["spec"]["ordinals"], "start")
        .map_err(|fault| fault.within("ordinals"))?
        .unwrap_or(0);
    let mut pods = Vec::new();
    let mut unpinned = false;
    // A StatefulSet's pod takes the place of its namesake. Others need names of their own.
    let usable = |name: &str| {
        owner["kind"] == "StatefulSet" || around.cluster.find_pod(namespace, name).is_none()
    };
    let names = (first..)
        .map(|ordinal| (ordinal, format!("{}-{ordinal}", text(&owner["metadata"]["name"]))));
    for (ordinal, name) in names.filter(|(_, name)| usable(name)).take(replica_count(&owner, room)?)
    {
        let mut pod = json!({
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {
                "name": name, "namespace": namespace, "uid": uid_for("Pod", namespace, &name),
                "creationTimestamp": around.now, "ownerReferences": reference_to(&owner),
                "labels": template["metadata"]["labels"],
                "annotations": template["metadata"]["annotations"],
            },
            "spec": template["spec"],
            "status": {"phase": "Pending"},
        });
        match text(&owner["kind"]) {
            "StatefulSet" => give_identity(&mut pod, &owner, &name, ordinal),
            "Job" => label_as_job(&mut pod, &owner),
            _ => {}
        }
        unpinned |=
            admit_unbound(&mut pod, namespace, around).map_err(|fault| fault.within("template"))?;
        pods.push(pod.to_string());
    }
    Ok(Expansion { owner: Some(owner), pods, unpinned })
}

fn give_identity(pod: &mut Value, set: &Value, name: &str, ordinal: usize) {
    let revision = format!("{}-{}", text(&set["metadata"]["name"]), template_hash(&set["spec"]));
    let labels = json!({
        "statefulset.kubernetes.io/pod-name": name,
        "apps.kubernetes.io/pod-index": ordinal.to_string(),
        "controller-revision-hash": revision,
    });
    fill(pod, &["metadata", "labels"], &labels);
    for claim in set["spec"]["volumeClaimTemplates"].as_array().into_iter().flatten() {
        let stem = text(&claim["metadata"]["name"]);
        let volume =
            json!({"name": stem, "persistentVolumeClaim": {"claimName": format!("{stem}-{name}")}});
        if let Some(namesake) =
            each_mut(&mut pod["spec"], "volumes").find(|other| other["name"] == stem)
        {
            *namesake = volume.clone();
        }
        push_new(&mut pod["spec"], "volumes", volume);
    }
}

fn label_as_job(pod: &mut Value, job: &Value) {
    let (name, uid) = (&job["metadata"]["name"], &job["metadata"]["uid"]);
    let labels = json!({
        "job-name": name, "batch.kubernetes.io/job-name": name,
        "controller-uid": uid, "batch.kubernetes.io/controller-uid": uid,
    });
    fill(pod, &["metadata", "labels"], &labels);
}
