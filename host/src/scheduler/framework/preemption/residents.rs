//! The pods of each node in the order of their priority, and which of them may be victims.

use std::borrow::Cow;
use std::cmp::Reverse;

use smallvec::SmallVec;

use crate::cluster::{Cluster, NodeId, PodId, Resource, Sum, Time};
use crate::scheduler::framework::nominations::priority;

/// What preemption asks of every pod on every node, copied so that it lies together in memory.
#[derive(Clone, Copy)]
pub(super) struct Resident {
    pub pod: PodId,
    pub priority: i32,
    pub started: Option<Time>,
    cpu: i64,
    memory: i64,
}

impl Resident {
    pub fn of(cluster: &Cluster, pod: PodId) -> Self {
        let record = cluster.pod_record(pod);
        let [cpu, memory] = [Resource::Cpu, Resource::Memory].map(|it| record.demand(&it).held);
        Self { pod, priority: priority(cluster, pod), started: record.status.started, cpu, memory }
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

/// The resources of which nearly every pod holds some.
const COMMON: [Resource; 3] = [Resource::Cpu, Resource::Memory, Resource::Pods];
type Amounts = [i64; COMMON.len()];

fn place_of(resource: &Resource) -> Option<usize> {
    COMMON.iter().position(|common| common == resource)
}

pub(super) fn free_on(cluster: &Cluster, node: NodeId, resource: &Resource) -> i64 {
    let allocatable = cluster.node_record(node).allocatable.get(resource);
    allocatable.copied().unwrap_or(0) - cluster.sum_on(node, Sum::Held, resource)
}

/// A node's pods that have not finished. Most nodes are ruled out by the sums alone, which are at
/// hand without reading the pods from memory.
#[derive(Default)]
pub(super) struct Tenancy {
    /// That of the node's pods when they were listed.
    revision: Option<u64>,
    /// From the highest priority.
    pods: Vec<Resident>,
    free: Amounts,
    /// From the lowest priority.
    tiers: SmallVec<[Tier; 4]>,
}

/// The pods up to a priority.
struct Tier {
    priority: i32,
    count: u32,
    held: Amounts,
}

impl Tenancy {
    fn list(&mut self, cluster: &Cluster, node: NodeId) {
        let active =
            cluster.pods_on(node).iter().filter(|it| cluster.active_node_of(**it).is_some());
        self.pods.clear();
        self.pods.extend(active.map(|pod| Resident::of(cluster, *pod)));
        self.pods.sort_unstable_by_key(|it| (Reverse(it.priority), it.started, it.pod));
        self.free = COMMON.map(|resource| free_on(cluster, node, &resource));
        let (mut count, mut held) = (0, Amounts::default());
        let tiers = self.pods.chunk_by(|a, b| a.priority == b.priority).rev().map(|equals| {
            count += equals.len() as u32;
            held = add_up(cluster, held, equals);
            Tier { priority: equals[0].priority, count, held }
        });
        self.tiers = tiers.collect();
    }
}

fn held_by(cluster: &Cluster, pods: &[Resident], resource: &Resource) -> i64 {
    pods.iter().fold(0, |sum, pod| sum.saturating_add(pod.held(cluster, resource)))
}

fn add_up(cluster: &Cluster, so_far: Amounts, pods: &[Resident]) -> Amounts {
    std::array::from_fn(|at| so_far[at].saturating_add(held_by(cluster, pods, &COMMON[at])))
}

/// By node. It must be emptied when the nodes change.
#[derive(Default)]
pub(in crate::scheduler::framework) struct Residents(Vec<Tenancy>);

impl Residents {
    pub(super) fn on(&mut self, cluster: &Cluster, node: NodeId) -> &Tenancy {
        self.0.resize_with(cluster.node_count(), Default::default);
        let (tenancy, revision) = (&mut self.0[node.index()], cluster.pods_revision(node));
        if tenancy.revision.replace(revision) != Some(revision) {
            tenancy.list(cluster, node);
        }
        tenancy
    }
}

/// The pods of a node that may be victims.
#[derive(Default)]
pub(super) struct Removable<'a> {
    pub pods: Cow<'a, [Resident]>,
    held: Amounts,
    /// What the node has free as it is, if that is at hand.
    free: Option<Amounts>,
}

impl Removable<'_> {
    pub fn held(&self, cluster: &Cluster, resource: &Resource) -> i64 {
        place_of(resource)
            .map_or_else(|| held_by(cluster, &self.pods, resource), |at| self.held[at])
    }

    pub fn free(&self, resource: &Resource) -> Option<i64> {
        Some(self.free?[place_of(resource)?])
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
        let Some(listed) = listed else { return Self::Below(priority(cluster, preemptor)) };
        let mut by_id = vec![false; cluster.pod_count()];
        listed.into_iter().for_each(|pod| by_id[pod.index()] = true);
        Self::Listed(by_id)
    }

    pub(super) fn contains(&self, cluster: &Cluster, pod: PodId) -> bool {
        match self {
            Self::Nobody => false,
            Self::Below(above) => priority(cluster, pod) < *above,
            Self::Listed(by_id) => by_id[pod.index()],
        }
    }

    pub(super) fn among<'a>(&self, cluster: &Cluster, tenancy: &'a Tenancy) -> Removable<'a> {
        let Tenancy { pods, tiers, free, .. } = tenancy;
        let (pods, held) = match self {
            Self::Nobody => Default::default(),
            Self::Below(above) => match tiers.iter().rfind(|tier| tier.priority < *above) {
                Some(tier) => (pods[pods.len() - tier.count as usize..].into(), tier.held),
                None => Default::default(),
            },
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
