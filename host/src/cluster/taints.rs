//! Taints and tolerations.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::manifest::manifest;
use super::part::Memo;
use super::{Cluster, NodeId, NodeSet, PodId};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Deserialize, Serialize)]
pub(crate) enum Effect {
    NoSchedule,
    PreferNoSchedule,
    NoExecute,
    /// In a toleration, this stands for every effect.
    #[default]
    #[serde(rename = "")]
    Unnamed,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Deserialize, Serialize)]
enum Operator {
    #[default]
    #[serde(alias = "")]
    Equal,
    Exists,
    Gt,
    Lt,
}

manifest! {
    #[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
    pub(crate) struct Taint {
        pub key: String,
        pub value: String,
        pub effect: Effect,
    }

    #[derive(Debug, PartialEq, Eq, Hash, Serialize)]
    struct Toleration {
        key: String,
        operator: Operator,
        value: String,
        effect: Effect,
    }
}

impl fmt::Display for Taint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { key, value, effect } = self;
        write!(f, "{key}{}{value}:{effect:?}", if value.is_empty() { "" } else { "=" })
    }
}

impl Toleration {
    fn tolerates(&self, taint: &Taint) -> bool {
        // Only the plain spelling of a number counts: no plus sign and no leading zero.
        let number = |text: &str| text.parse::<i64>().ok().filter(|n| n.to_string() == text);
        let order = || Some(number(&taint.value)?.cmp(&number(&self.value)?));
        (self.effect == Effect::Unnamed || self.effect == taint.effect)
            && (self.key.is_empty() || self.key == taint.key)
            && match self.operator {
                Operator::Equal => self.value == taint.value,
                Operator::Exists => true,
                Operator::Gt => order().is_some_and(|order| order.is_gt()),
                Operator::Lt => order().is_some_and(|order| order.is_lt()),
            }
    }
}

/// A pod's tolerations.
#[derive(Debug, Default, PartialEq, Eq, Hash, Deserialize, Serialize)]
#[serde(transparent)]
pub(crate) struct Tolerations {
    list: Vec<Toleration>,
    /// For each effect, the nodes with such a taint that is not tolerated.
    #[serde(skip)]
    barred: Memo<Box<[NodeSet; 4]>>,
}

impl Tolerations {
    pub(crate) fn tolerate(&self, taint: &Taint) -> bool {
        self.list.iter().any(|toleration| toleration.tolerates(taint))
    }
}

impl Cluster {
    /// The nodes with a taint of this effect that the pod does not tolerate.
    pub(super) fn barred_nodes(&self, pod: PodId, effect: Effect) -> &NodeSet {
        let tolerations = &self.pod_record(pod).tolerations;
        let barred = tolerations.barred.get_or_init(|| {
            let mut barred: Box<[NodeSet; 4]> = Box::default();
            for (taint, nodes) in &self.nodes.by_taint {
                if !tolerations.tolerate(taint) {
                    nodes.iter().for_each(|node| barred[taint.effect as usize].insert(*node));
                }
            }
            barred
        });
        &barred[effect as usize]
    }

    /// The nodes on which the pod tolerates every taint that has one of these effects.
    pub(crate) fn tolerated_nodes(
        &self,
        pod: PodId,
        effects: impl IntoIterator<Item = Effect>,
    ) -> NodeSet {
        let mut nodes = NodeSet::all(self.node_count());
        effects.into_iter().for_each(|effect| nodes.subtract(self.barred_nodes(pod, effect)));
        nodes
    }

    /// The node's taints that the pod does not tolerate, each with its place in the node's list.
    pub(crate) fn untolerated_taints(
        &self,
        pod: PodId,
        node: NodeId,
    ) -> impl Iterator<Item = (u32, &Taint)> {
        let tolerations = &self.pod_record(pod).tolerations;
        (0..).zip(self.node_record(node).taints.iter()).filter(|(_, t)| !tolerations.tolerate(t))
    }
}
