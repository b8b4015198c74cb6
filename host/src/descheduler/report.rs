//! What a cycle did.

use serde::Serialize;

use crate::cluster::PodId;
use crate::sandbox::{Aim, Cause, Failure, PluginUsage, Timings};

/// What a cycle did. It displays as the text report and serializes as the JSON one.
///
/// Pods are written `namespace/name`.
#[derive(Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Report {
    /// In the order in which they happened.
    pub evictions: Vec<Eviction>,
    /// Evictions that a plugin asked for and did not get, once for each pod, plugin and cause.
    pub refused: Vec<Refused>,
    /// The plugins' failures, and what they tried and were denied.
    pub failures: Vec<Failure>,
    /// Why filters kept the pods that strategies asked about, the commonest reason first.
    pub kept: Vec<Kept>,
    /// What the host and the plugins had to say about the cycle as a whole.
    pub notes: Vec<Note>,
    /// What the policy has that does nothing, such as an unknown key.
    pub warnings: Vec<String>,
    /// What was said about the pod that was to be explained.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub explanation: Option<Explanation>,
    /// How many nodes the plugins worked on: those that are ready and match the policy's selector.
    pub node_count: usize,
    /// How many pods were on those nodes.
    pub pod_count: usize,
    /// The version whose answers the guard gives.
    #[serde(flatten)]
    pub kubernetes_version: crate::cluster::KubernetesVersion,
    /// What each plugin was given and used.
    pub plugins: Vec<PluginUsage>,
    /// How long it took.
    pub timings: Timings,
    /// If no plugin asked for the time, a later cycle on the same cluster does the same.
    #[serde(skip)]
    pub(crate) reads_clock: bool,
}

impl Report {
    /// The evicted pods, in order.
    pub fn evicted(&self) -> Vec<&str> {
        self.evictions.iter().map(|eviction| eviction.pod.as_str()).collect()
    }
}

/// One eviction.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Eviction {
    /// The pod.
    pub pod: String,
    /// The node that it was on.
    pub node: String,
    /// The plugin that asked for it.
    pub plugin: String,
    /// That plugin's profile.
    pub profile: String,
    /// The plugin's reason.
    pub reason: String,
    /// What it is meant to achieve.
    pub aim: Aim,
    #[serde(skip)]
    pub(crate) id: PodId,
}

/// An eviction that a plugin asked for and did not get.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Refused {
    /// The pod.
    pub pod: String,
    /// The plugin that asked.
    pub plugin: String,
    /// That plugin's profile.
    pub profile: String,
    /// What stood in the way.
    pub cause: Cause,
    /// The same in words.
    pub message: String,
    #[serde(skip)]
    pub(crate) id: PodId,
}

/// How many pods a filter kept for one reason.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Kept {
    /// The filter plugin.
    pub plugin: String,
    /// Its reason, such as `has local storage`.
    pub reason: String,
    /// How many pods, each counted under the last reason given for it.
    pub pod_count: usize,
    /// The first of them.
    #[serde(skip)]
    pub(crate) example: PodId,
}

/// Something said about the cycle as a whole.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Note {
    /// The plugin that said it, or none for the host.
    pub plugin: Option<String>,
    /// What it said.
    pub message: String,
}

/// Why one pod was or was not evicted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Explanation {
    /// The pod.
    pub pod: String,
    /// The node that it was on.
    pub node: Option<String>,
    /// Whether it was evicted.
    pub evicted: bool,
    /// What was said about it, in order.
    pub remarks: Vec<Remark>,
}

/// One thing that a plugin or the host said about the explained pod.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Remark {
    /// The plugin that it comes from, or none for the host.
    pub plugin: Option<String>,
    /// That plugin's profile.
    pub profile: Option<String>,
    /// What was said.
    pub message: String,
    /// For a NodeFit query, why nodes were ruled out, the commonest reason first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub misfits: Vec<MisfitCount>,
}

/// How many nodes NodeFit ruled out for one reason.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct MisfitCount {
    /// The reason, such as `insufficient cpu`.
    pub reason: String,
    /// How many nodes.
    pub node_count: usize,
}
