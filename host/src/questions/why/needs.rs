//! What would have to change for each node to take a pod.
//!
//! Taints, selectors and requests are read off the cluster. For the rest the plugins are asked about
//! the pod with parts of its spec left out, so no plugin has to be known by its name.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde_json::{Value, json};

use crate::admission::json::items;
use crate::cluster::{Cluster, Effect, NodeId, NodeSelector, NodeSet, PodId, Resource, Sum, Taint};
use crate::simulation::WhatIf;

pub(super) const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
pub(super) const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";
pub(super) const SPREAD: &str = "topologySpreadConstraints";
pub(super) const CONTAINER_LISTS: [&str; 2] = ["containers", "initContainers"];
/// Those that follow from a cordon or from a node's being down.
const TAINTS_OF_STATES: [&str; 3] = [
    "node.kubernetes.io/unschedulable",
    "node.kubernetes.io/not-ready",
    "node.kubernetes.io/unreachable",
];

/// One change.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Need {
    LiftGates,
    Uncordon,
    Recover,
    Tolerate(Taint),
    Lower(Resource),
    DropSelector(String),
    Soften(Rule),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Rule {
    NodeAffinity,
    PodAffinity,
    PodAntiAffinity,
    Spread,
}

impl Rule {
    /// In a pod's spec, or in its affinity.
    pub fn key(self) -> &'static str {
        match self {
            Self::NodeAffinity => "nodeAffinity",
            Self::PodAffinity => "podAffinity",
            Self::PodAntiAffinity => "podAntiAffinity",
            Self::Spread => SPREAD,
        }
    }
}

pub(super) struct Needs {
    pub spec: Value,
    pub by_node: BTreeMap<NodeId, Vec<Need>>,
    /// The nodes that would take the pod with all of those changes.
    pub open: NodeSet,
}

pub(super) fn free_on(cluster: &Cluster, node: NodeId, resource: &Resource) -> i64 {
    let allocatable = cluster.node_record(node).allocatable.get(resource);
    allocatable.copied().unwrap_or_default().saturating_sub(cluster.sum_on(
        node,
        Sum::Held,
        resource,
    ))
}

/// The patch that takes from a pod all that could be changed.
fn asking_nothing(spec: &Value) -> Value {
    let mut patch = json!({
        "tolerations": [{"operator": "Exists"}], "resources": null, "overhead": null,
        "nodeSelector": null, "affinity": null, SPREAD: null,
    });
    for list in CONTAINER_LISTS.into_iter().filter(|list| spec[list].is_array()) {
        let without_resources =
            items(&spec[list]).map(|it| json!({"name": it["name"], "resources": null}));
        patch[list] = without_resources.collect();
    }
    patch
}

impl Needs {
    pub fn of(what_if: &WhatIf, pod: PodId) -> Self {
        let json = what_if.api.cluster().pod_json(pod);
        let spec = serde_json::from_slice::<Value>(&json).unwrap_or_default()["spec"].take();
        let nothing = asking_nothing(&spec);
        let with_only = |rule: Rule| {
            let mut patch = nothing.clone();
            let mut affinity =
                json!({"nodeAffinity": null, "podAffinity": null, "podAntiAffinity": null});
            let keep =
                |patch: &mut Value, key: &str| _ = patch.as_object_mut().map(|it| it.remove(key));
            if rule == Rule::Spread {
                spec[SPREAD].get(0)?;
                keep(&mut patch, SPREAD);
                // The nodes that count for spreading are those that the pod may have.
                keep(&mut patch, "nodeSelector");
                keep(&mut affinity, Rule::NodeAffinity.key());
            } else {
                spec["affinity"][rule.key()][REQUIRED].get(0)?;
                keep(&mut affinity, rule.key());
            }
            patch["affinity"] = affinity;
            Some((rule, what_if.feasible_with(pod, &patch)))
        };
        let rules = [Rule::PodAffinity, Rule::PodAntiAffinity, Rule::Spread].map(with_only);
        let open = what_if.feasible_with(pod, &nothing);

        let cluster = what_if.api.cluster();
        let required = serde_json::from_value::<NodeSelector>(
            spec["affinity"]["nodeAffinity"][REQUIRED].clone(),
        );
        let required = required.ok().map(|it| (Rule::NodeAffinity, cluster.nodes_matching(&it)));
        let affine = cluster.affine_nodes(pod);
        let of_node = |node: NodeId| {
            let is_broken = |(rule, nodes): &&(Rule, NodeSet)| match rule {
                Rule::NodeAffinity => !nodes.contains(node),
                Rule::Spread if !affine.contains(node) => false,
                _ => open.contains(node) && !nodes.contains(node),
            };
            let broken = rules.iter().flatten().chain(&required).filter(is_broken);
            let needs =
                plain_needs(&cluster, pod, &spec, node).chain(broken.map(|it| Need::Soften(it.0)));
            (node, needs.sorted().collect())
        };
        let by_node = cluster.node_ids().map(of_node).collect();
        Self { spec, by_node, open }
    }
}

fn plain_needs(
    cluster: &Cluster,
    pod: PodId,
    spec: &Value,
    node: NodeId,
) -> impl Iterator<Item = Need> {
    let (record, own) = (cluster.node_record(node), cluster.pod_record(pod));
    let states = [
        (!own.traits.gates.is_empty()).then_some(Need::LiftGates),
        record.unschedulable.then_some(Need::Uncordon),
        (!record.ready).then_some(Need::Recover),
    ];
    let taints = cluster.untolerated_taints(pod, node).map(|(_, taint)| taint);
    let taints = taints.filter(|it| {
        it.effect != Effect::PreferNoSchedule && !TAINTS_OF_STATES.contains(&&*it.key)
    });
    let short = own
        .demands
        .iter()
        .filter(move |(resource, it)| it.held > 0 && it.held > free_on(cluster, node, resource));
    let selector = spec["nodeSelector"].as_object().into_iter().flatten();
    let unmet = selector.filter(|(key, value)| record.labels.get(key) != value.as_str());
    (states.into_iter().flatten())
        .chain(taints.cloned().map(Need::Tolerate))
        .chain(short.map(|(resource, _)| Need::Lower(resource.clone())))
        .chain(unmet.map(|(key, _)| Need::DropSelector(key.clone())))
}
