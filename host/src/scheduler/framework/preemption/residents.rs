//! The pods of each node in the order of their priority, and which of them may be victims.

use std::borrow::Cow;
use std::cmp::Reverse;

use crate::cluster::{Cluster, NodeId, PodId, Resource, Time};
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

/// By node, with the revision of its pods at which they were listed.
#[derive(Default)]
pub(in crate::scheduler::framework) struct Residents(Vec<(u64, Vec<Resident>)>);

impl Residents {
    /// Those that have not finished, from the highest priority.
    pub(super) fn on(&mut self, cluster: &Cluster, node: NodeId) -> &[Resident] {
        self.0.resize_with(cluster.node_count(), Default::default);
        let (revision, pods) = &mut self.0[node.index()];
        if std::mem::replace(revision, cluster.pods_revision(node)) != *revision {
            let active =
                cluster.pods_on(node).iter().filter(|it| cluster.active_node_of(**it).is_some());
            pods.clear();
            pods.extend(active.map(|pod| Resident::of(cluster, *pod)));
            pods.sort_unstable_by_key(|it| (Reverse(it.priority), it.started, it.pod));
        }
        pods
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

    pub(super) fn among<'a>(&self, pods: &'a [Resident]) -> Cow<'a, [Resident]> {
        match self {
            Self::Nobody => Cow::Borrowed(&[]),
            Self::Below(above) => pods[pods.partition_point(|it| it.priority >= *above)..].into(),
            Self::Listed(by_id) => {
                pods.iter().copied().filter(|it| by_id[it.pod.index()]).collect()
            }
        }
    }
}
