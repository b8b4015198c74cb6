//! Changes to nodes, each with the taints that the node lifecycle controller would add.

use serde_json::{Value, json};

use super::Api;
use crate::admission::json::{fill, push_new, put, text};
use crate::admission::template::uid_for;
use crate::claims;
use crate::cluster::object::{ObjectError, Parsed};
use crate::cluster::{Effect, NodeId, ParsedNode, Taint};
use crate::simulation::log::{Cause, Change, NodeChange};

const LIFECYCLE: &str = "node.kubernetes.io/";
const UNSCHEDULABLE: &str = "node.kubernetes.io/unschedulable";
const UNREACHABLE: &str = "node.kubernetes.io/unreachable";
const NOT_READY: &str = "node.kubernetes.io/not-ready";

#[derive(Clone, Debug)]
pub(in crate::simulation) enum TaintChange {
    /// In place of any with its key and effect.
    Add(Taint),
    /// Of any effect, if it names none.
    Remove(Taint),
}

fn keep_taints(node: &mut Value, keeps: impl Fn(&Value) -> bool) {
    if let Some(Value::Array(taints)) = node.pointer_mut("/spec/taints") {
        taints.retain(keeps);
    }
}

fn change_taint(node: &mut Value, change: &TaintChange) {
    let (TaintChange::Add(taint) | TaintChange::Remove(taint)) = change;
    keep_taints(node, |other| {
        other["key"] != *taint.key
            || (taint.effect != Effect::Unnamed && other["effect"] != json!(taint.effect))
    });
    if let TaintChange::Add(taint) = change {
        fill(node, &[], &json!({"spec": {}}));
        push_new(&mut node["spec"], "taints", json!(taint));
    }
}

fn set_taint(node: &mut Value, key: &str, effect: Effect, is_set: bool) {
    let taint = Taint { key: key.into(), value: String::new(), effect };
    change_taint(node, &if is_set { TaintChange::Add(taint) } else { TaintChange::Remove(taint) });
}

fn set_unschedulable(node: &mut Value, unschedulable: bool) {
    put(node, &["spec"], &json!({"unschedulable": unschedulable}));
    set_taint(node, UNSCHEDULABLE, Effect::NoSchedule, unschedulable);
}

fn parse(mut node: Value) -> Result<ParsedNode, ObjectError> {
    put(&mut node, &[], &json!({"apiVersion": "v1", "kind": "Node"}));
    match Parsed::parse(node.to_string().into(), None)? {
        Parsed::Node(node) => Ok(*node),
        _ => Err(ObjectError::Malformed("the object is no Node".into())),
    }
}

impl Api {
    fn node_object(&self, node: NodeId) -> Value {
        serde_json::from_slice(&self.cluster().node_record(node).json).unwrap_or_default()
    }

    fn put_nodes(
        &mut self,
        nodes: Vec<ParsedNode>,
        change: NodeChange,
        cause: Cause,
    ) -> Vec<NodeId> {
        let ids = self.world.cluster_mut().put_nodes(nodes);
        ids.iter().for_each(|node| self.record(Change::Node(*node, change), cause));
        ids
    }

    fn update_nodes(
        &mut self,
        nodes: &[NodeId],
        change: NodeChange,
        cause: Cause,
        edit: impl Fn(&mut Value),
    ) {
        let present = nodes.iter().filter(|node| self.cluster().has_node(**node));
        let edited = present.filter_map(|node| {
            let mut object = self.node_object(*node);
            edit(&mut object);
            parse(object).ok()
        });
        self.put_nodes(edited.collect(), change, cause);
    }

    /// For the start of a run, in which the dump may show a node before its controller has acted.
    pub(super) fn taint_unready_nodes(&self) {
        let cluster = self.cluster();
        let lacks_taint = |node: &NodeId| {
            let record = cluster.node_record(*node);
            !record.ready
                && !record.taints.iter().any(|it| [UNREACHABLE, NOT_READY].contains(&&*it.key))
        };
        let tainted = cluster.node_ids().filter(lacks_taint).filter_map(|node| {
            let mut object = self.node_object(node);
            set_taint(&mut object, NOT_READY, Effect::NoSchedule, true);
            parse(object).ok()
        });
        let tainted: Vec<_> = tainted.collect();
        drop(cluster);
        if !tainted.is_empty() {
            self.world.cluster_mut().put_nodes(tainted);
        }
    }

    pub(in crate::simulation) fn cordon(&mut self, nodes: &[NodeId], cause: Cause) {
        self.update_nodes(nodes, NodeChange::Cordoned, cause, |it| set_unschedulable(it, true));
    }

    pub(in crate::simulation) fn uncordon(&mut self, nodes: &[NodeId], cause: Cause) {
        self.update_nodes(nodes, NodeChange::Uncordoned, cause, |it| set_unschedulable(it, false));
    }

    pub(in crate::simulation) fn taint(
        &mut self,
        nodes: &[NodeId],
        changes: &[TaintChange],
        cause: Cause,
    ) {
        self.update_nodes(nodes, NodeChange::Tainted, cause, |node| {
            changes.iter().for_each(|change| change_taint(node, change));
        });
    }

    pub(in crate::simulation) fn fail_nodes(&mut self, nodes: &[NodeId], cause: Cause) {
        let condition = self.ready_condition("Unknown", "NodeStatusUnknown");
        self.update_nodes(nodes, NodeChange::Failed, cause, |node| {
            set_condition(node, &condition);
            for effect in [Effect::NoSchedule, Effect::NoExecute] {
                set_taint(node, UNREACHABLE, effect, true);
            }
        });
    }

    pub(in crate::simulation) fn recover_nodes(&mut self, nodes: &[NodeId], cause: Cause) {
        let condition = self.ready_condition("True", "KubeletReady");
        self.update_nodes(nodes, NodeChange::Recovered, cause, |node| {
            set_condition(node, &condition);
            keep_taints(node, |taint| taint["key"] != UNREACHABLE && taint["key"] != NOT_READY);
        });
    }

    fn ready_condition(&self, status: &str, reason: &str) -> Value {
        let since = self.now().to_string();
        json!({"type": "Ready", "status": status, "reason": reason, "lastTransitionTime": since})
    }

    pub(in crate::simulation) fn remove_nodes(&mut self, nodes: &[NodeId], cause: Cause) {
        self.world.cluster_mut().remove_nodes(nodes);
        nodes.iter().for_each(|node| self.record(Change::Node(*node, NodeChange::Removed), cause));
    }

    /// Adds sound, empty nodes with another's labels, resources and own taints.
    pub(in crate::simulation) fn add_nodes_like(
        &mut self,
        like: NodeId,
        count: usize,
        cause: Cause,
    ) -> Vec<NodeId> {
        let mut model = self.node_object(like);
        keep_taints(&mut model, |taint| !text(&taint["key"]).starts_with(LIFECYCLE));
        let stem = self.cluster().node_record(like).name.clone();
        let names = (1..).map(|number| format!("{stem}-{number}"));
        let unused = names.filter(|name| self.cluster().find_node(name).is_none());
        let nodes = unused.take(count).filter_map(|name| {
            let mut node = json!({
                "metadata": {
                    "name": name, "uid": uid_for("Node", "", &name),
                    "creationTimestamp": self.now().to_string(), "labels": model["metadata"]["labels"],
                },
                "spec": {"taints": model["spec"]["taints"]},
                "status": {
                    "capacity": model["status"]["capacity"],
                    "allocatable": model["status"]["allocatable"],
                    "conditions": [self.ready_condition("True", "KubeletReady")],
                },
            });
            put(&mut node, &["metadata", "labels"], &json!({"kubernetes.io/hostname": name}));
            parse(node).ok()
        });
        let added = self.put_nodes(nodes.collect(), NodeChange::Added, cause);
        claims::equip_like(&mut self.world.cluster_mut(), like, &added);
        for id in self.controllers.ids() {
            let left_out = &mut self.controllers[id].daemon_set.left_out;
            if left_out.contains(like) {
                added.iter().for_each(|node| left_out.insert(*node));
            }
        }
        added
    }

    /// A node that is there keeps its status, unless the object has one.
    pub(super) fn apply_node(&mut self, mut node: Value, cause: Cause) -> Result<(), ObjectError> {
        let earlier = self.cluster().find_node(text(&node["metadata"]["name"]));
        if let Some(earlier) = earlier.map(|earlier| self.node_object(earlier)) {
            fill(&mut node, &["status"], &earlier["status"]);
            let kept =
                ["uid", "creationTimestamp"].map(|key| (key, earlier["metadata"][key].clone()));
            fill(&mut node, &["metadata"], &Value::from_iter(kept));
        }
        if node["spec"]["unschedulable"] == true {
            set_unschedulable(&mut node, true);
        }
        let change = if earlier.is_some() { NodeChange::Applied } else { NodeChange::Added };
        self.put_nodes(vec![parse(node)?], change, cause);
        Ok(())
    }
}

fn set_condition(node: &mut Value, condition: &Value) {
    let others = node["status"]["conditions"].as_array().into_iter().flatten();
    let others = others.filter(|other| other["type"] != condition["type"]);
    let conditions: Value = others.chain([condition]).cloned().collect();
    put(node, &["status"], &json!({"conditions": conditions}));
}
