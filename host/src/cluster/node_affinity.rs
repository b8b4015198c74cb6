//! Node selectors and node affinity.

use std::sync::Arc;

use serde::Serialize;

use super::manifest::manifest;
use super::selector::{Operator, Requirement};
use super::{Cluster, Labels, NodeSet, PodId, PodRecord, Selector};

manifest! {
    #[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
    pub(crate) struct NodeSelector {
        node_selector_terms: Vec<Term>,
    }

    #[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
    struct Term {
        match_expressions: Vec<Requirement>,
        match_fields: Vec<Requirement>,
    }

    #[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
    struct Preference {
        weight: i32,
        preference: Term,
    }

    pub(super) struct NodeAffinityManifest {
        required_during_scheduling_ignored_during_execution: Option<NodeSelector>,
        preferred_during_scheduling_ignored_during_execution: Vec<Preference>,
    }
}

/// All that a pod says about nodes' labels and names.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct NodeAffinity {
    #[serde(skip_serializing_if = "Option::is_none")]
    node_selector: Option<Labels>,
    #[serde(skip_serializing_if = "Option::is_none")]
    required: Option<NodeSelector>,
    preferred: Vec<Preference>,
    declared: bool,
}

impl NodeAffinity {
    pub(super) fn new(
        node_selector: Option<Labels>,
        affinity: Option<NodeAffinityManifest>,
    ) -> Self {
        let (declared, affinity) = (affinity.is_some(), affinity.unwrap_or_default());
        Self {
            declared,
            node_selector,
            required: affinity.required_during_scheduling_ignored_during_execution,
            preferred: affinity.preferred_during_scheduling_ignored_during_execution,
        }
    }
}

impl Cluster {
    /// The nodes that satisfy the pod's node selector and required node affinity.
    pub(crate) fn affine_nodes(&self, pod: PodId) -> Arc<NodeSet> {
        self.affine_nodes_of(self.pod_record(pod))
    }

    pub(crate) fn affine_nodes_of(&self, pod: &PodRecord) -> Arc<NodeSet> {
        let affinity = &pod.node_affinity;
        self.nodes.affine.get(affinity, || {
            let pairs = affinity.node_selector.iter().flat_map(Labels::iter);
            let mut nodes = self.nodes_meeting(pairs.map(|(k, v)| Requirement::equal(k, v)));
            if let Some(required) = &affinity.required {
                nodes.intersect(&self.nodes_matching(required));
            }
            nodes
        })
    }

    pub(crate) fn nodes_matching(&self, selector: &NodeSelector) -> NodeSet {
        let mut nodes = NodeSet::default();
        selector.node_selector_terms.iter().for_each(|term| nodes.unite(&self.term_nodes(term)));
        nodes
    }

    pub(crate) fn select_nodes(&self, selector: &Selector) -> NodeSet {
        self.nodes_meeting(selector.as_manifest().requirements())
    }

    fn term_nodes(&self, term: &Term) -> NodeSet {
        let valid = *term != Term::default()
            && term.match_expressions.iter().all(|wanted| wanted.check().is_ok());
        if !valid {
            return NodeSet::default();
        }
        let mut nodes = self.nodes_meeting(term.match_expressions.iter().cloned());
        for wanted in &term.match_fields {
            let [value] = wanted.values.as_slice() else { return NodeSet::default() };
            let named = self.find_node(value).filter(|_| wanted.key == "metadata.name");
            let named = NodeSet::from_iter(named);
            match wanted.operator {
                Operator::In => nodes.intersect(&named),
                Operator::NotIn => nodes.subtract(&named),
                _ => return NodeSet::default(),
            }
        }
        nodes
    }

    fn nodes_meeting(&self, requirements: impl Iterator<Item = Requirement>) -> NodeSet {
        let mut nodes = self.nodes.present.clone();
        for wanted in requirements {
            let topology = self.topology(&wanted.key);
            let listed = || wanted.values.iter().flat_map(|value| topology.nodes_with(value));
            match wanted.operator {
                Operator::In => nodes.intersect(&listed().collect()),
                Operator::NotIn => nodes.subtract(&listed().collect()),
                Operator::DoesNotExist => nodes.subtract(&topology.nodes_where(|_| true)),
                _ => nodes.intersect(&topology.nodes_where(|value| wanted.accepts(Some(value)))),
            }
        }
        nodes
    }
}
