//! Binds the claims that do not wait for a pod, as the volume controller does.

use std::cmp::Reverse;
use std::hash::BuildHasher;

use itertools::Itertools;
use rustc_hash::FxBuildHasher;
use serde_json::{Value, json};

use super::provisioning::{can_provision, provision, quantity, topology_keys};
use super::volumes::{self, class_of};
use crate::admission::json::{items, namespace_of, put, text};
use crate::cluster::{Cluster, NodeId, NodeSelector, Selector, VOLUME_CLAIM};

const CLASS: &str = "StorageClass";
const DEFAULT_MARKS: [&str; 2] = [
    "storageclass.kubernetes.io/is-default-class",
    "storageclass.beta.kubernetes.io/is-default-class",
];

/// Settles where a provisioner puts a volume when no pod tells it.
pub(crate) struct TieBreak {
    seed: u64,
    pub is_used: bool,
}

impl TieBreak {
    pub(crate) fn new(seed: u64) -> Self {
        Self { seed, is_used: false }
    }
}

/// For a claim that no controller has seen, which shows in its having no status.
pub(super) fn bind_new(
    cluster: &mut Cluster,
    namespace: &str,
    name: &str,
    tie_break: &mut TieBreak,
) {
    let claim = cluster.object(VOLUME_CLAIM, namespace, name);
    let Some(mut claim) = claim.filter(|it| it["status"]["phase"].is_null()) else { return };
    if let Some(volume) = claim["spec"]["volumeName"].as_str().filter(|it| !it.is_empty()) {
        return drop(volumes::bind(cluster, claim.clone(), volume));
    }
    if class_of(&claim).is_none()
        && let Some(class) = default_class(cluster)
    {
        put(&mut claim, &["spec"], &json!({"storageClassName": class["metadata"]["name"]}));
        _ = cluster.store(&claim);
    }
    let Some(class) = immediate_class(cluster, &claim) else { return };
    if let Some(volume) = smallest_free(cluster, &claim) {
        _ = volumes::bind(cluster, claim, &volume);
    } else if can_provision(&class)
        && let Some(node) = any_node_for(cluster, &claim, &class, tie_break)
    {
        _ = provision(cluster, claim, node, None);
    }
}

/// Its provisioner has had its chance, so only a volume that is there will do.
pub(super) fn bind_pending(cluster: &mut Cluster, namespace: &str, name: &str) {
    if let Some(claim) = cluster.object(VOLUME_CLAIM, namespace, name)
        && claim["status"]["phase"] == "Pending"
        && immediate_class(cluster, &claim).is_some()
        && let Some(volume) = smallest_free(cluster, &claim)
    {
        _ = volumes::bind(cluster, claim, &volume);
    }
}

/// The newest, if there are several.
fn default_class(cluster: &Cluster) -> Option<Value> {
    let is_default = |class: &Value| {
        DEFAULT_MARKS.iter().any(|it| class["metadata"]["annotations"][it] == "true")
    };
    let age = |class: &Value| Reverse(text(&class["metadata"]["creationTimestamp"]).to_owned());
    cluster.objects(CLASS).filter(is_default).min_by_key(age)
}

/// Null for a claim that has no class. None if it waits for a pod, or if the dump does not tell.
fn immediate_class(cluster: &Cluster, claim: &Value) -> Option<Value> {
    let class = cluster.object(CLASS, "", class_of(claim).unwrap_or_default()).unwrap_or_default();
    let is_known = cluster.has_kind(&CLASS.into()) || class_of(claim) == Some("");
    (is_known && class["volumeBindingMode"] != "WaitForFirstConsumer").then_some(class)
}

fn smallest_free(cluster: &Cluster, claim: &Value) -> Option<String> {
    let (spec, namespace, name) =
        (&claim["spec"], namespace_of(claim), text(&claim["metadata"]["name"]));
    let size = quantity(&spec["resources"]["requests"]["storage"]);
    let selector: Selector = match &spec["selector"] {
        Value::Null => Selector::default(),
        selector => selector.to_string().parse().ok()?,
    };
    let suitable = cluster.volumes().filter(|(_, labels, volume)| {
        volume.is_free_for(namespace, name)
            && volume.class == class_of(claim).unwrap_or_default()
            && volume.size() >= size
            && (volume.volume_mode.as_deref() == Some("Block")) == (spec["volumeMode"] == "Block")
            && items(&spec["accessModes"])
                .all(|mode| volume.access_modes.iter().any(|it| mode == it))
            && (volume.claim_ref.is_some() || selector.matches(labels))
    });
    let best =
        suitable.min_by_key(|(.., it)| (it.claim_ref.is_none(), it.access_modes.len(), it.size()));
    best.map(|(name, ..)| name.into())
}

/// One whose place the class allows.
fn any_node_for(
    cluster: &Cluster,
    claim: &Value,
    class: &Value,
    tie_break: &mut TieBreak,
) -> Option<NodeId> {
    let terms = items(&class["allowedTopologies"]).map(|term| {
        let expression = |it: &Value| json!({"key": it["key"], "operator": "In", "values": it["values"]});
        json!({"matchExpressions": Value::from_iter(items(&term["matchLabelExpressions"]).map(expression))})
    });
    let nodes = match terms.collect_vec() {
        terms if terms.is_empty() => cluster.node_ids().collect_vec(),
        terms => {
            let allowed = serde_json::from_str::<NodeSelector>(
                &json!({"nodeSelectorTerms": terms}).to_string(),
            )
            .ok()?;
            cluster.nodes_matching(&allowed).iter().collect()
        }
    };
    let seed = FxBuildHasher.hash_one((
        tie_break.seed,
        namespace_of(claim),
        text(&claim["metadata"]["name"]),
    ));
    let node = *fastrand::Rng::with_seed(seed).choice(&nodes)?;
    let varies =
        |key: &String| !nodes.iter().map(|it| cluster.node_record(*it).labels.get(key)).all_equal();
    tie_break.is_used =
        tie_break.is_used || topology_keys(cluster, claim, class, node).iter().any(varies);
    Some(node)
}
