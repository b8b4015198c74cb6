//! Collects the reasons that pods were kept, and all that is said about the explained pod.

use std::cmp::Reverse;

use indexmap::IndexSet;
use itertools::Itertools;
use rustc_hash::FxBuildHasher;

use super::{Explanation, Kept, MisfitCount, Remark};
use crate::cluster::{Cluster, NodeSet, PodId};
use crate::text::count;

/// A plugin and its profile.
#[derive(Clone)]
pub(super) struct Source {
    pub plugin: String,
    pub profile: String,
}

/// The last reason that a filter gave for keeping each pod.
pub(super) struct KeptPods {
    /// Each is a plugin and its reason.
    reasons: IndexSet<(String, String), FxBuildHasher>,
    by_pod: Vec<Option<ReasonId>>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct ReasonId(u32);

impl KeptPods {
    /// A filter may word a reason for each pod. Past this many, they are lumped together.
    const REASONS: usize = 10_000;

    pub(super) fn new(pods: usize) -> Self {
        Self { reasons: IndexSet::default(), by_pod: vec![None; pods] }
    }

    pub(super) fn reason(&mut self, plugin: &str, reason: &str) -> ReasonId {
        let mut key = (plugin.to_owned(), reason.to_owned());
        if self.reasons.len() >= Self::REASONS && !self.reasons.contains(&key) {
            key.1 = "has one of many other reasons".into();
        }
        ReasonId(self.reasons.insert_full(key).0 as u32)
    }

    pub(super) fn keep(&mut self, pod: PodId, reason: ReasonId) {
        self.by_pod[pod.index()] = Some(reason);
    }

    pub(super) fn why(&self, pod: PodId) -> Option<&(String, String)> {
        Some(&self.reasons[self.by_pod[pod.index()]?.0 as usize])
    }

    /// Leaves out pods that were evicted after all, as by another profile.
    pub(super) fn counts(&self, cluster: &Cluster) -> Vec<Kept> {
        let mut counts = vec![None; self.reasons.len()];
        for pod in cluster.pod_ids() {
            if let Some(reason) = self.by_pod[pod.index()] {
                counts[reason.0 as usize].get_or_insert((pod, 0)).1 += 1;
            }
        }
        (self.reasons.iter().cloned().zip(counts))
            .filter_map(|((plugin, reason), counted)| {
                counted.map(|(example, pod_count)| Kept { plugin, reason, pod_count, example })
            })
            .sorted_by_key(|kept| Reverse(kept.pod_count))
            .collect()
    }
}

/// The explanation of one pod, while it is being written.
pub(super) struct Explainer {
    pub pod: PodId,
    remarks: Vec<Remark>,
    /// Counts repeats and dropped remarks too.
    heard: usize,
}

impl Explainer {
    const REMARKS: usize = 200;

    pub(super) fn new(pod: PodId) -> Self {
        Self { pod, remarks: Vec::new(), heard: 0 }
    }

    /// Changes whenever something is said.
    pub(super) fn heard(&self) -> usize {
        self.heard
    }

    pub(super) fn say(&mut self, source: Option<&Source>, message: String) {
        self.add(source, message, Vec::new());
    }

    pub(super) fn node_fit(&mut self, source: &Source, cluster: &Cluster, among: &NodeSet) {
        let misfits = among.iter().map(|node| cluster.misfit(self.pod, node)).counts();
        let (fitting, all) = (misfits.get(&None).unwrap_or(&0), misfits.values().sum());
        let message = format!("NodeFit passes on {fitting} of {}", count(all, "node"));
        let misfits = (misfits.into_iter())
            .filter_map(|(misfit, node_count)| {
                Some(MisfitCount { reason: misfit?.to_string(), node_count })
            })
            .sorted_by(|a, b| {
                b.node_count.cmp(&a.node_count).then_with(|| a.reason.cmp(&b.reason))
            });
        self.add(Some(source), message, misfits.collect());
    }

    fn add(&mut self, source: Option<&Source>, message: String, misfits: Vec<MisfitCount>) {
        self.heard += 1;
        let (plugin, profile) = source.map(|it| (it.plugin.clone(), it.profile.clone())).unzip();
        let remark = Remark { plugin, profile, message, misfits };
        if self.remarks.len() < Self::REMARKS && !self.remarks.contains(&remark) {
            self.remarks.push(remark);
        }
    }

    pub(super) fn finish(&self, cluster: &Cluster) -> Explanation {
        Explanation {
            pod: cluster.pod_key(self.pod),
            node: cluster.node_of(self.pod).map(|node| cluster.node_record(node).name.clone()),
            evicted: cluster.is_removed(self.pod),
            remarks: self.remarks.clone(),
        }
    }
}
