//! Taints and tolerations.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::manifest::manifest;
use super::{Cluster, NodeId, NodeSet, PodId, PodRecord};

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize,
)]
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
    #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
    pub(crate) struct Taint {
        pub key: String,
        pub value: String,
        pub effect: Effect,
    }

    #[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
    struct Toleration {
        key: String,
        operator: Operator,
        value: String,
        effect: Effect,
        #[serde(skip_serializing)]
        toleration_seconds: Option<i64>,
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
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize, Serialize)]
#[serde(transparent)]
pub(crate) struct Tolerations(Vec<Toleration>);

impl Tolerations {
    pub(crate) fn tolerate(&self, taint: &Taint) -> bool {
        self.0.iter().any(|toleration| toleration.tolerates(taint))
    }

    /// For how long a NoExecute taint is tolerated, which is [`Duration::MAX`] for ever.
    pub(crate) fn tolerate_for(&self, taint: &Taint) -> Option<Duration> {
        let first = self.0.iter().find(|toleration| toleration.tolerates(taint))?;
        let seconds = first.toleration_seconds.map(|seconds| seconds.max(0).unsigned_abs());
        Some(seconds.map_or(Duration::MAX, Duration::from_secs))
    }
}

impl Cluster {
    /// Takes out the nodes with a taint of one of these effects that the pod does not tolerate.
    pub(crate) fn keep_tolerated(
        &self,
        nodes: &mut NodeSet,
        pod: &PodRecord,
        effects: impl IntoIterator<Item = Effect>,
    ) {
        let untolerated = self.nodes.untolerated.get(&pod.tolerations, || {
            let mut by_effect: [NodeSet; 4] = Default::default();
            for (taint, nodes) in &self.nodes.by_taint {
                if !pod.tolerations.tolerate(taint) {
                    nodes.iter().for_each(|node| by_effect[taint.effect as usize].insert(*node));
                }
            }
            by_effect
        });
        effects.into_iter().for_each(|effect| nodes.subtract(&untolerated[effect as usize]));
    }

    /// The nodes on which the pod tolerates every taint that has one of these effects.
    pub(crate) fn tolerated_nodes(
        &self,
        pod: PodId,
        effects: impl IntoIterator<Item = Effect>,
    ) -> NodeSet {
        let mut nodes = self.nodes.present.clone();
        self.keep_tolerated(&mut nodes, self.pod_record(pod), effects);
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
