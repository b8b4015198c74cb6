//! The pods that a controller would make of its template.

use serde_json::{Value, json};

use crate::admission::json::{fill, namespace_of, text};
use crate::admission::template::{self, Maker, digest, reference_to, uid_for};
use crate::cluster::{Cluster, Time};
use crate::input::Fault;
use crate::text::thousands;

/// Kubernetes' own limit for a cluster.
pub(crate) const MOST_PODS: usize = 150_000;
/// What the replicas of one workload may come to as JSON.
const MOST_BYTES: usize = 512 << 20;

/// The kinds that stand for pods.
pub(super) const KINDS: [&str; 7] =
    ["Pod", "Deployment", "StatefulSet", "ReplicaSet", "ReplicationController", "Job", "CronJob"];

/// What an object of one of [`KINDS`] comes to.
pub(super) struct Expansion {
    /// The controller that owns the pods, whose selector gives them their default spreading.
    pub owner: Option<Value>,
    /// Before admission.
    pub pods: Vec<Value>,
    /// The way from the object to what its pods are made of.
    pub template_path: String,
}

/// `room` is how many more pods may be made.
pub(super) fn expand(
    mut object: Value,
    room: usize,
    cluster: &Cluster,
    now: Time,
) -> Result<Expansion, Fault> {
    complete_metadata(&mut object, cluster, now)?;
    let (parent, namespace) = (reference_to(&object), namespace_of(&object).to_owned());
    let maker = Maker { owner: &parent, namespace: &namespace, now };
    let (owner, spec_path) = match parent.kind.as_str() {
        "Pod" => return Ok(single_pod(object)),
        "Deployment" => (maker.replica_set(&object["spec"]), "spec"),
        "CronJob" => (maker.job(&object["spec"]["jobTemplate"]["spec"]), "spec.jobTemplate.spec"),
        _ => (object, "spec"),
    };
    let pods = replicas_of(&owner, room, cluster, now).map_err(|fault| fault.within(spec_path))?;
    Ok(Expansion { owner: Some(owner), pods, template_path: format!("{spec_path}.template") })
}

fn complete_metadata(object: &mut Value, cluster: &Cluster, now: Time) -> Result<(), Fault> {
    let metadata = &object["metadata"];
    let name = match (text(&metadata["name"]), text(&metadata["generateName"])) {
        ("", "") => return Err(Fault::new("metadata.name", "the object needs a name")),
        ("", prefix) => {
            format!("{prefix}{}", &digest(&format!("{prefix}{}", cluster.pod_count()))[..5])
        }
        (name, _) => name.to_owned(),
    };
    let namespace = namespace_of(object).to_owned();
    let uid = uid_for(text(&object["kind"]), &namespace, &name);
    object["metadata"]["name"] = name.into();
    object["metadata"]["namespace"] = namespace.into();
    fill(object, &["metadata"], &json!({"uid": uid, "creationTimestamp": now.to_string()}));
    Ok(())
}

fn single_pod(mut pod: Value) -> Expansion {
    if !text(&pod["spec"]["nodeName"]).is_empty() || pod["status"]["phase"] != "Pending" {
        pod["status"] = json!({"phase": "Pending"});
    }
    pod["metadata"].as_object_mut().and_then(|metadata| metadata.remove("deletionTimestamp"));
    Expansion { owner: None, pods: vec![pod], template_path: String::new() }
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

fn replicas_of(
    owner: &Value,
    room: usize,
    cluster: &Cluster,
    now: Time,
) -> Result<Vec<Value>, Fault> {
    let (spec, template) = (&owner["spec"], &owner["spec"]["template"]);
    if !template["spec"].is_object() {
        return Err(Fault::new("template", "a workload needs a pod template with a spec"));
    }
    let maker = Maker { owner: &reference_to(owner), namespace: namespace_of(owner), now };
    let is_stateful = maker.owner.kind == "StatefulSet";
    let first = count_at(&spec["ordinals"], "start").map_err(|fault| fault.within("ordinals"))?;
    let revision = format!("{}-{}", maker.owner.name, template::hash(template));
    let claims = spec["volumeClaimTemplates"].as_array().into_iter().flatten();
    let claims = claims.map(|claim| text(&claim["metadata"]["name"]));
    let names = (first.unwrap_or(0)..)
        .map(|ordinal| (ordinal, format!("{}-{ordinal}", maker.owner.name)))
        // A StatefulSet's pod takes the place of its namesake. Others need names of their own.
        .filter(|(_, name)| is_stateful || cluster.find_pod(maker.namespace, name).is_none());
    let pods = names.take(replica_count(owner, room)?).map(|(ordinal, name)| {
        let mut pod = maker.pod(template, &name);
        if is_stateful {
            template::give_identity(&mut pod, ordinal, &revision, claims.clone());
        }
        pod
    });
    Ok(pods.collect())
}
