//! The objects that controllers make of their templates, before admission.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::json::{each_mut, fill, push_new, put, text};
use crate::cluster::{Owner, Time, uid_of};

/// What a DaemonSet's pods always tolerate, after `node.kubernetes.io/`.
const DAEMON_TOLERATIONS: [(&str, &str); 6] = [
    ("not-ready", "NoExecute"),
    ("unreachable", "NoExecute"),
    ("disk-pressure", "NoSchedule"),
    ("memory-pressure", "NoSchedule"),
    ("pid-pressure", "NoSchedule"),
    ("unschedulable", "NoSchedule"),
];

pub(crate) fn digest(seed: &str) -> String {
    Sha256::digest(seed).iter().take(16).map(|byte| format!("{byte:02x}")).collect()
}

/// A UID that is the same on every run, and differs from that of a namesake in the dump.
pub(crate) fn uid_for(kind: &str, namespace: &str, name: &str) -> String {
    let digest = Sha256::digest(format!("{kind}/{namespace}/{name}"));
    uid_of(std::array::from_fn(|place| digest[place]))
}

/// Names a revision. It is not the hash that Kubernetes would give.
pub(crate) fn hash(template: &Value) -> String {
    digest(&template.to_string())[..10].to_owned()
}

/// How an object's pods refer to it.
pub(crate) fn reference_to(object: &Value) -> Owner {
    Owner {
        api_version: text(&object["apiVersion"]).into(),
        kind: text(&object["kind"]).into(),
        name: text(&object["metadata"]["name"]).into(),
        uid: text(&object["metadata"]["uid"]).into(),
        controller: true,
    }
}

/// What is being made, by whom and when.
pub(crate) struct Maker<'a> {
    pub owner: &'a Owner,
    pub namespace: &'a str,
    pub now: Time,
}

impl Maker<'_> {
    fn object(&self, api_version: &str, kind: &str, name: &str, spec: &Value) -> Value {
        let Self { owner, namespace, now } = self;
        json!({
            "apiVersion": api_version,
            "kind": kind,
            "metadata": {
                "name": name, "namespace": namespace, "uid": uid_for(kind, namespace, name),
                "creationTimestamp": now.to_string(), "ownerReferences": [owner],
            },
            "spec": spec,
        })
    }

    pub(crate) fn pod(&self, template: &Value, name: &str) -> Value {
        let mut pod = self.object("v1", "Pod", name, &template["spec"]);
        for key in ["labels", "annotations"] {
            pod["metadata"][key] = template["metadata"][key].clone();
        }
        pod["status"] = json!({"phase": "Pending"});
        if self.owner.kind == "Job" {
            let Owner { name, uid, .. } = self.owner;
            let labels = json!({
                "job-name": name, "batch.kubernetes.io/job-name": name,
                "controller-uid": uid, "batch.kubernetes.io/controller-uid": uid,
            });
            fill(&mut pod, &["metadata", "labels"], &labels);
        }
        pod
    }

    /// A CronJob's.
    pub(crate) fn job(&self, spec: &Value) -> Value {
        let name = format!("{}-{}", self.owner.name, hash(&spec["template"]));
        self.object("batch/v1", "Job", &name, spec)
    }

    /// A Deployment's, whose selector gives the pods their default spreading.
    pub(crate) fn replica_set(&self, spec: &Value) -> Value {
        let hash = hash(&spec["template"]);
        let name = format!("{}-{hash}", self.owner.name);
        let mut set = self.object("apps/v1", "ReplicaSet", &name, spec);
        let revision = json!({"pod-template-hash": hash});
        put(&mut set, &["spec", "selector", "matchLabels"], &revision);
        put(&mut set, &["spec", "template", "metadata", "labels"], &revision);
        set
    }
}

/// Makes a pod a StatefulSet's, with a claim for each of the set's claim templates.
pub(crate) fn give_identity<'a>(
    pod: &mut Value,
    ordinal: usize,
    revision: &str,
    claim_templates: impl Iterator<Item = &'a str>,
) {
    let name = text(&pod["metadata"]["name"]).to_owned();
    let labels = json!({
        "statefulset.kubernetes.io/pod-name": name,
        "apps.kubernetes.io/pod-index": ordinal.to_string(),
        "controller-revision-hash": revision,
    });
    put(pod, &["metadata", "labels"], &labels);
    for stem in claim_templates {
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

/// Lets a DaemonSet's pod run on a node that is cordoned or in trouble.
pub(crate) fn tolerate_as_daemon(pod: &mut Value) {
    let on_host_network = pod["spec"]["hostNetwork"] == true;
    let network = on_host_network.then_some(("network-unavailable", "NoSchedule"));
    for (name, effect) in DAEMON_TOLERATIONS.into_iter().chain(network) {
        let key = format!("node.kubernetes.io/{name}");
        // The controller's toleration, which has no end, takes the place of the template's.
        if let Some(tolerations) = pod["spec"].get_mut("tolerations").and_then(Value::as_array_mut)
        {
            tolerations.retain(|it| it["key"] != *key || it["effect"] != effect);
        }
        let toleration = json!({"key": key, "operator": "Exists", "effect": effect});
        push_new(&mut pod["spec"], "tolerations", toleration);
    }
}

/// A DaemonSet's pod goes through the scheduler, with one node to choose from.
pub(crate) fn pin_to(pod: &mut Value, node: &str) {
    let field = json!({"key": "metadata.name", "operator": "In", "values": [node]});
    let required = json!({"nodeSelectorTerms": [{"matchFields": [field]}]});
    let affinity = json!({"requiredDuringSchedulingIgnoredDuringExecution": required});
    put(pod, &["spec", "affinity", "nodeAffinity"], &affinity);
}
