//! NodeAffinity.

mod args;

use kubetrial_guest::prelude::*;
use kubetrial_guest::values::NodeSelectorTerm;

use crate::common::memo::Memo;
use crate::common::{filter_as_batch, scale_to_highest, score_as_batch, skip_if};

pub struct NodeAffinity {
    args: args::Args,
    /// What the profile's added affinity allows and prefers.
    allowed: NodeSet,
    preferences: Vec<(NodeSet, i64)>,
    by_affinity: Memo<NodeRules>,
}

/// What a pod's node affinity comes to, together with the profile's.
struct NodeRules {
    allowed: NodeSet,
    allowed_everywhere: bool,
    named: Named,
    preferences: Vec<(NodeSet, i64)>,
}

/// The nodes that required terms pick by name.
enum Named {
    /// Some term does not go by name.
    Any,
    These(NodeSet),
    /// Each term asks for two names at once.
    Conflict,
}

impl Plugin for NodeAffinity {
    const DESCRIPTION: &str =
        "Keeps pods to the nodes that their selector and affinity ask for, and prefers as they do.";
    type Args = args::Args;

    fn new(args: Self::Args, handle: &Handle) -> Result<Self> {
        Ok(Self {
            allowed: args.allowed(handle)?,
            preferences: args.preferences(handle)?,
            by_affinity: Memo::default(),
            args,
        })
    }
}

/// A term that is invalid matches no node.
fn nodes_of(handle: &Handle, term: NodeSelectorTerm) -> NodeSet {
    handle.nodes_matching(&vec![term].into()).unwrap_or_default()
}

impl Named {
    fn by(handle: &Handle, terms: &[NodeSelectorTerm]) -> Self {
        let (mut nodes, mut any_name) = (NodeSet::new(), false);
        for term in terms {
            let lists = (term.match_fields.iter())
                .filter(|wanted| wanted.key == "metadata.name" && wanted.operator == "In")
                .map(|wanted| &wanted.values);
            let Some(names) = lists.clone().next() else { return Self::Any };
            for name in names.iter().filter(|name| lists.clone().all(|list| list.contains(name))) {
                any_name = true;
                nodes.extend(handle.find_node(name));
            }
        }
        match terms {
            [] => Self::Any,
            _ if any_name => Self::These(nodes),
            _ => Self::Conflict,
        }
    }
}

impl NodeAffinity {
    fn rules(&mut self, handle: &Handle, pod: Pod) -> (&NodeRules, &NodeSet) {
        let rules = self.by_affinity.get(pod, &[PodValue::NodeAffinity], || {
            let affinity = pod.node_affinity();
            let allowed = handle.affine_nodes(pod) & &self.allowed;
            let required = affinity.required.as_ref();
            let mut preferences = self.preferences.clone();
            for term in &affinity.preferred {
                let nodes = nodes_of(handle, term.preference.clone());
                preferences.push((nodes, term.weight.max(0).into()));
            }
            NodeRules {
                allowed_everywhere: allowed.len() == handle.node_count(),
                allowed,
                named: required.map_or(Named::Any, |it| Named::by(handle, &it.node_selector_terms)),
                preferences,
            }
        });
        (rules, &self.allowed)
    }
}

impl PreFilter for NodeAffinity {
    fn pre_filter(&mut self, handle: &Handle, pod: Pod) -> Result<PreFilterResult> {
        let (rules, _) = self.rules(handle, pod);
        match &rules.named {
            Named::Any => skip_if(rules.allowed_everywhere),
            Named::These(nodes) => Ok(nodes.clone().into()),
            Named::Conflict => Ok(Status::unresolvable("pod affinity terms conflict").into()),
        }
    }
}

impl Filter for NodeAffinity {
    filter_as_batch!();

    fn filter_nodes(&mut self, handle: &Handle, pod: Pod, nodes: &[Node]) -> Result<Statuses> {
        let (rules, profile_allows) = self.rules(handle, pod);
        let mut statuses = Statuses::all(Status::SUCCESS, nodes.len());
        let [by_profile, by_pod] = [
            "node(s) didn't match scheduler-enforced node affinity",
            "node(s) didn't match Pod's node affinity/selector",
        ]
        .map(|reason| statuses.intern(Status::unresolvable(reason)));
        for (place, &node) in nodes.iter().enumerate() {
            if !rules.allowed.contains(node) {
                statuses
                    .set_id(place, if profile_allows.contains(node) { by_pod } else { by_profile });
            }
        }
        Ok(statuses)
    }
}

impl PreScore for NodeAffinity {
    fn pre_score(&mut self, handle: &Handle, pod: Pod, _: &[Node]) -> Result<Status> {
        skip_if(self.rules(handle, pod).0.preferences.is_empty())
    }
}

impl Score for NodeAffinity {
    score_as_batch!();

    fn score_nodes(&mut self, handle: &Handle, pod: Pod, nodes: &[Node]) -> Result<Vec<i64>> {
        let mut scores = vec![0; nodes.len()];
        for (preferred, weight) in &self.rules(handle, pod).0.preferences {
            for (score, &node) in scores.iter_mut().zip(nodes) {
                *score += weight * i64::from(preferred.contains(node));
            }
        }
        // A profile's own terms may weigh less than nothing.
        scores.iter_mut().for_each(|score| *score = (*score).max(0));
        scale_to_highest(&mut scores);
        Ok(scores)
    }
}

impl WatchNodes for NodeAffinity {
    fn on_nodes(&mut self, handle: &Handle, _: &[Node]) -> Result<()> {
        *self = Self::new(std::mem::take(&mut self.args), handle)?;
        Ok(())
    }
}
