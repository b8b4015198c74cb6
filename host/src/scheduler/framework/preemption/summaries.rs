//! The pods of each node in the order of their priority, and which of them may be victims.

use std::borrow::Cow;
use std::cmp::Reverse;

use smallvec::SmallVec;

use crate::cluster::{Cluster, NodeId, PodId, Resource, Sum, Time};

/// What preemption asks of every pod on every node, copied so that it lies together in memory.
#[derive(Clone, Copy)]
pub(super) struct PodSummary {
    pub pod: PodId,
    pub priority: i32,
    pub started: Option<Time>,
    cpu: i64,
    memory: i64,
}

impl PodSummary {
    pub fn of(cluster: &Cluster, pod: PodId) -> Self {
        let record = cluster.pod_record(pod);
        let [cpu, memory] = [Resource::Cpu, Resource::Memory].map(|it| record.demand(&it).held);
        Self {
            pod,
            priority: cluster.priority_of(pod),
            started: record.status.started,
            cpu,
            memory,
        }
    }

    pub fn held(&self, cluster: &Cluster, resource: &Resource) -> i64 {
        match resource {
            Resource::Cpu => self.cpu,
            Resource::Memory => self.memory,
            Resource::Pods => 1,
            Resource::Other(_) => cluster.pod_record(self.pod).demand(resource).held,
        }
    }
}

type Amounts = [i64; Resource::COMMON.len()];

pub(in crate::scheduler::framework) fn free_on(
    cluster: &Cluster,
    node: NodeId,
    resource: &Resource,
) -> i64 {
    let allocatable = cluster.node_record(node).allocatable.get(resource);
    allocatable.copied().unwrap_or(0) - cluster.sum_on(node, Sum::Held, resource)
}

/// A node's pods that have not finished. Most nodes are ruled out by the sums alone, which are at
/// hand without reading the pods from memory.
#[derive(Default)]
pub(super) struct NodeSummary {
    /// That of the node's pods when they were listed.
    revision: Option<u64>,
    /// From the highest priority.
    pods: Vec<PodSummary>,
    free: Amounts,
    /// From the lowest priority. In place, so that a search reads memory in order.
    tiers: SmallVec<[Tier; 5]>,
}

/// The pods up to a priority.
#[derive(Clone, Copy, Default)]
struct Tier {
    priority: i32,
    count: u32,
    held: Amounts,
}

impl NodeSummary {
    #[inline(never)]
    fn list(&mut self, cluster: &Cluster, node: NodeId) {
        let active =
            cluster.pods_on(node).iter().filter(|it| cluster.active_node_of(**it).is_some());
        // Nothing here changes once a pod has started.
        let known = |pod: PodId| self.pods.iter().find(|it| it.pod == pod && it.started.is_some());
        self.pods = active
            .map(|pod| known(*pod).copied().unwrap_or_else(|| PodSummary::of(cluster, *pod)))
            .collect();
        self.pods.sort_unstable_by_key(|it| (Reverse(it.priority), it.started, it.pod));
        self.free = Resource::COMMON.map(|resource| free_on(cluster, node, &resource));
        let (mut count, mut held) = (0, Amounts::default());
        let tiers = self.pods.chunk_by(|a, b| a.priority == b.priority).rev().map(|equals| {
            count += equals.len() as u32;
            held = add_up(cluster, held, equals);
            Tier { priority: equals[0].priority, count, held }
        });
        self.tiers = tiers.collect();
    }

    fn below(&self, priority: i32) -> Tier {
        self.tiers.iter().rfind(|tier| tier.priority < priority).copied().unwrap_or_default()
    }
}

fn held_by(cluster: &Cluster, pods: &[PodSummary], resource: &Resource) -> i64 {
    pods.iter().fold(0, |sum, pod| sum.saturating_add(pod.held(cluster, resource)))
}

fn add_up(cluster: &Cluster, so_far: Amounts, pods: &[PodSummary]) -> Amounts {
    std::array::from_fn(|at| {
        so_far[at].saturating_add(held_by(cluster, pods, &Resource::COMMON[at]))
    })
}

#[derive(Default)]
pub(in crate::scheduler::framework) struct NodeSummaries {
    by_node: Vec<NodeSummary>,
    /// How many changes to nodes it has followed.
    node_changes: usize,
}

impl NodeSummaries {
    #[cold]
    fn follow_nodes(&mut self, cluster: &Cluster) {
        self.by_node.resize_with(cluster.node_count(), Default::default);
        for changed in &cluster.changed_nodes()[self.node_changes..] {
            self.by_node[changed.index()].revision = None;
        }
        self.node_changes = cluster.changed_nodes().len();
    }

    #[inline]
    pub(super) fn on(&mut self, cluster: &Cluster, node: NodeId) -> &NodeSummary {
        if self.by_node.len() != cluster.node_count()
            || self.node_changes != cluster.changed_nodes().len()
        {
            self.follow_nodes(cluster);
        }
        let (summary, revision) = (&mut self.by_node[node.index()], cluster.pods_revision(node));
        if summary.revision.replace(revision) != Some(revision) {
            summary.list(cluster, node);
        }
        summary
    }
}

/// The pods of a node that may be victims.
#[derive(Default)]
pub(super) struct Removable<'a> {
    pub pods: Cow<'a, [PodSummary]>,
    held: Amounts,
    /// What the node has free as it is, if that is at hand.
    free: Option<Amounts>,
}

impl Removable<'_> {
    #[inline]
    pub fn held(&self, cluster: &Cluster, resource: &Resource) -> i64 {
        resource.common().map_or_else(|| held_by(cluster, &self.pods, resource), |at| self.held[at])
    }

    #[inline]
    pub fn free(&self, cluster: &Cluster, node: NodeId, resource: &Resource) -> i64 {
        let known = self.free.zip(resource.common()).map(|(free, at)| free[at]);
        known.unwrap_or_else(|| free_on(cluster, node, resource))
    }
}

/// The pods that may be victims.
pub(in crate::scheduler::framework) enum Eligible {
    Nobody,
    Below(i32),
    /// By id.
    Listed(Vec<bool>),
}

impl Eligible {
    pub(super) fn new(cluster: &Cluster, preemptor: PodId, listed: Option<Vec<PodId>>) -> Self {
        let Some(listed) = listed else { return Self::Below(cluster.priority_of(preemptor)) };
        let mut by_id = vec![false; cluster.pod_count()];
        listed.into_iter().for_each(|pod| by_id[pod.index()] = true);
        Self::Listed(by_id)
    }

    pub(super) fn contains(&self, cluster: &Cluster, pod: PodId) -> bool {
        match self {
            Self::Nobody => false,
            Self::Below(above) => cluster.priority_of(pod) < *above,
            Self::Listed(by_id) => by_id[pod.index()],
        }
    }

    #[inline]
    pub(super) fn among<'a>(&self, cluster: &Cluster, summary: &'a NodeSummary) -> Removable<'a> {
        let NodeSummary { pods, free, .. } = summary;
        let (pods, held) = match self {
            Self::Nobody => Default::default(),
            Self::Below(above) => {
                let Tier { count, held, .. } = summary.below(*above);
                (pods[pods.len() - count as usize..].into(), held)
            }
            Self::Listed(by_id) => {
                let pods: Cow<_> =
                    pods.iter().copied().filter(|it| by_id[it.pod.index()]).collect();
                let held = add_up(cluster, Amounts::default(), &pods);
                (pods, held)
            }
        };
        Removable { pods, held, free: Some(*free) }
    }
}
