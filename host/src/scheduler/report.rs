//! What a run of the scheduler found.

use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};

use crate::cluster::KubernetesVersion;
use crate::sandbox::{Failure, PluginUsage, Timings};

/// Where each pod went, and why.
///
/// It serializes to what `kubetrial schedule -o json` prints, and displays as the text report.
#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Report {
    /// One for each pod, in the order in which they were first tried. Those never tried come last.
    pub placements: Vec<Placement>,
    /// The version whose answers these are.
    #[serde(flatten)]
    pub kubernetes_version: KubernetesVersion,
    /// What went wrong in plugins and extenders, without repeats.
    pub failures: Vec<Failure>,
    /// What did not stop the run but may surprise, such as an ignorable extender's failure.
    pub warnings: Vec<String>,
    /// Plugins of kube-scheduler's that the configuration names, and that do nothing here.
    pub not_modelled: Vec<String>,
    /// What each plugin of each profile was given, and what it used.
    pub plugins: Vec<PluginUsage>,
    /// How long it took.
    pub timings: Timings,
}

impl Report {
    /// The placement of the pod written `namespace/name`.
    pub fn placement(&self, pod: &str) -> Option<&Placement> {
        self.placements.iter().find(|placement| placement.pod == pod)
    }

    /// The node that the pod written `namespace/name` went to.
    pub fn node_of(&self, pod: &str) -> Option<&str> {
        self.placement(pod)?.node.as_deref()
    }
}

/// How things ended for a pod.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum PlacementStatus {
    /// It was bound to a node.
    Placed,
    /// No node would take it, or a plugin turned it down after one had.
    Unschedulable,
    /// A PreEnqueue plugin kept it out of the queue.
    Gated,
    /// It was bound, and later removed to make room for another.
    Preempted,
    /// A plugin or an extender failed.
    Error,
    /// No profile has its `schedulerName`, so it was not tried.
    OtherScheduler,
    /// Admission refused it, as for a quota, so the scheduler never saw it.
    Refused,
}

/// What happened to one pod.
///
/// The counts, message and explanation are those of its last attempt. If it preempted, they are
/// those of the attempt that did, and so show why it fitted nowhere as things stood.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Placement {
    /// The pod, as `namespace/name`.
    pub pod: String,
    /// Its controller, as `namespace/name`.
    pub owner: Option<String>,
    /// The node that it was bound to: kube-scheduler's suggested host.
    pub node: Option<String>,
    /// How things ended.
    pub status: PlacementStatus,
    /// For JSON, where it repeats what the status says.
    pub(super) gated: bool,
    /// How often it was tried.
    pub attempts: u32,
    /// How many nodes were judged before the search stopped.
    pub evaluated_nodes: usize,
    /// How many of those passed.
    pub feasible_nodes: usize,
    /// Why it was not placed at once, in kube-scheduler's words. Empty if it was.
    pub message: String,
    /// The room that was made for it.
    pub preemption: Option<Preemption>,
    /// The room that was made after that, if the pod still did not fit.
    pub further_preemptions: Vec<Preemption>,
    /// What the simulation left out about this pod.
    pub not_modelled: Vec<String>,
    /// Each node's scores or rejection, if [`Scheduler::explain`](super::Scheduler::explain) asked
    /// for them.
    #[serde(flatten)]
    pub explanation: Option<Explanation>,
}

/// Pods that were removed to make room.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Preemption {
    /// The node that was nominated.
    pub node: String,
    /// The pods, as `namespace/name`, sorted.
    pub victims: Vec<String>,
}

/// What each plugin said of each node that was evaluated.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Explanation {
    /// The plugins and extenders that scored. One that skipped is absent, and so are all when only
    /// one node is feasible.
    pub scorers: Vec<String>,
    /// The nodes that passed, best first.
    pub feasible: Vec<ScoredNode>,
    /// The nodes that did not, grouped by what was said of them.
    pub rejected: Vec<RejectedNodes>,
}

impl Explanation {
    /// The weighted score that a plugin or extender gave a node.
    pub fn score(&self, node: &str, scorer: &str) -> Option<i64> {
        let column = self.scorers.iter().position(|name| name == scorer)?;
        self.feasible.iter().find(|scored| scored.node == node)?.scores.get(column).copied()
    }
}

/// A feasible node.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ScoredNode {
    /// Its name.
    pub node: String,
    /// A weighted score for each of [`Explanation::scorers`].
    pub scores: Vec<i64>,
    /// Their sum.
    pub total: i64,
}

/// Nodes that one plugin or extender rejected for the same reasons.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct RejectedNodes {
    /// The plugin or extender.
    pub plugin: String,
    /// What it said.
    pub reasons: Vec<String>,
    /// The nodes' names, sorted.
    pub nodes: Vec<String>,
}

/// Serializes pairs as a map, without collecting them.
struct Pairs<I>(I);

impl<K: Serialize, V: Serialize, I: Iterator<Item = (K, V)> + Clone> Serialize for Pairs<I> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.clone())
    }
}

impl Serialize for Explanation {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let scored = self.feasible.iter().filter(|scored| !scored.scores.is_empty());
        let scores =
            scored.map(|scored| (&scored.node, Pairs(self.scorers.iter().zip(&scored.scores))));
        let mut map = serializer.serialize_map(Some(3))?;
        map.serialize_entry(
            "feasible",
            &self.feasible.iter().map(|scored| &scored.node).collect::<Vec<_>>(),
        )?;
        map.serialize_entry("scores", &Pairs(scores))?;
        map.serialize_entry("rejected", &self.rejected)?;
        map.end()
    }
}
