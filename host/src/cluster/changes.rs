//! Where pods are, and the running totals of each node.

use std::hash::{BuildHasher, Hash};
use std::mem::replace;
use std::sync::Arc;

use itertools::Itertools;
use rustc_hash::FxBuildHasher;

use super::pod::{Origin, PodStatus, States};
use super::pod_manifest::ParsedPod;
use super::quantity::Quantity;
use super::resources::PerResource;
use super::{Cluster, Labels, NodeId, Phase, PodId, PodRecord, Resource, Time};

#[derive(Clone, Copy)]
pub(super) struct Place {
    /// Stays set when the pod is removed.
    node: Option<NodeId>,
    /// It is bound to a node that the dump lacks.
    elsewhere: bool,
    removed: bool,
    /// Copied from its record, so that a query over many pods need not visit each.
    finished: bool,
    terminating: bool,
    priority: i32,
}

/// A pod that is ready to join the cluster that it was made for.
#[derive(Clone)]
pub(crate) struct Draft {
    pub record: PodRecord,
    /// Empty unless the pod skips the scheduler.
    pub node_name: String,
}

/// A node's pods, and sums over those that have not finished.
#[derive(Clone, Default)]
pub(super) struct Load {
    pods: Vec<PodId>,
    active: i64,
    totals: PerResource<Total>,
    /// Grows whenever a pod comes, changes or goes.
    revision: u64,
}

/// The sums are wider than their terms, so that taking a pod away undoes adding it.
#[derive(Clone, Copy, Default)]
struct Total {
    exact: Quantity,
    requested: i64,
    held: i128,
    scored: i128,
    /// The measured use of pods that have come or gone since the node was measured.
    usage_change: i128,
}

/// A way of summing a node's pods. The WIT's table of fields defines each.
#[derive(Clone, Copy)]
pub(crate) enum Sum {
    Requested,
    Held,
    Scored,
}

fn saturate(sum: i128) -> i64 {
    sum.clamp(0, i64::MAX.into()) as i64
}

/// Looks like an API server's, so that a plugin cannot tell a simulated pod by it.
fn random_uid(seed: impl Hash) -> String {
    let mut bytes = [0; 16];
    fastrand::Rng::with_seed(FxBuildHasher.hash_one(seed)).fill(&mut bytes);
    uid_of(bytes)
}

/// A UUID of version 4.
pub(crate) fn uid_of(bytes: [u8; 16]) -> String {
    let bits = u128::from_be_bytes(bytes) & !(0xf << 76 | 0b11 << 62) | 4 << 76 | 0b10 << 62;
    let hex = format!("{bits:032x}");
    [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-")
}

impl Load {
    fn sum(&self, sum: Sum, resource: &Resource) -> i64 {
        if *resource == Resource::Pods {
            return self.active;
        }
        self.totals.get(resource).map_or(0, |total| match sum {
            Sum::Requested => total.requested,
            Sum::Held => saturate(total.held),
            Sum::Scored => saturate(total.scored),
        })
    }

    fn following(&self, measured: i64, resource: &Resource) -> i64 {
        let change = self.totals.get(resource).map_or(0, |total| total.usage_change);
        saturate(i128::from(measured) + change)
    }

    fn enter(&mut self, id: PodId, pod: &PodRecord) {
        if let Err(place) = self.pods.binary_search(&id) {
            self.pods.insert(place, id);
            self.count(pod, 1);
        }
    }

    fn leave(&mut self, id: PodId, pod: &PodRecord) {
        if let Ok(place) = self.pods.binary_search(&id) {
            self.pods.remove(place);
            self.count(pod, -1);
        }
    }

    fn count(&mut self, pod: &PodRecord, sign: i8) {
        self.revision += 1;
        if pod.is_finished() {
            return;
        }
        let signed = |amount: i64| i128::from(sign) * i128::from(amount);
        self.active += i64::from(sign);
        for (resource, demand) in pod.demands.iter() {
            let total = self.totals.entry(resource);
            total.exact =
                if sign > 0 { total.exact + demand.exact } else { total.exact - demand.exact };
            total.requested = resource.amount(total.exact);
            total.held += signed(demand.held);
            total.scored += signed(demand.scored_running);
        }
        for (resource, used) in pod.usage.iter().flat_map(|usage| usage.iter()) {
            self.totals.entry(resource).usage_change += signed(*used);
        }
    }
}

impl Cluster {
    /// Where the pod is, or was when it left.
    pub(crate) fn node_of(&self, pod: PodId) -> Option<NodeId> {
        self.places[pod.index()].node
    }

    pub(crate) fn is_removed(&self, pod: PodId) -> bool {
        self.places[pod.index()].removed
    }

    /// Whether the pod waits for a scheduler to give it a node.
    pub(crate) fn is_unscheduled(&self, pod: PodId) -> bool {
        let Place { node, elsewhere, removed, finished, .. } = self.places[pod.index()];
        node.is_none() && !elsewhere && !removed && !finished
    }

    /// Whether the pod is bound to a node that the dump lacks.
    pub(crate) fn is_elsewhere(&self, pod: PodId) -> bool {
        self.places[pod.index()].elsewhere
    }

    /// The node of a DaemonSet's pod: the one that it is on, or else the only one that it may have.
    pub(crate) fn home_of(&self, pod: PodId) -> Option<NodeId> {
        let pinned = || self.affine_nodes(pod).iter().exactly_one().ok();
        self.node_of(pod).or_else(|| pinned().filter(|_| !self.is_elsewhere(pod)))
    }

    /// Whether a pod runs and is not ready, though its node is.
    pub(crate) fn is_unready_by_itself(&self, pod: PodId) -> bool {
        let record = self.pod_record(pod);
        let runs = record.status.phase == Phase::Running && !record.is_terminating();
        runs && !record.is_up()
            && self.node_of(pod).is_some_and(|node| self.node_record(node).ready)
    }

    /// Whether a node's pods request more of something than it has.
    pub(crate) fn is_overfilled(&self, node: NodeId) -> bool {
        let mut allocatable = self.node_record(node).allocatable.iter();
        allocatable.any(|(resource, amount)| self.requested(node, resource) > *amount)
    }

    /// The larger of the shares of a node's cpu and memory that its pods request.
    pub(crate) fn utilization(&self, node: NodeId) -> f64 {
        let shares = [Resource::Cpu, Resource::Memory].map(|resource| {
            let all = self.node_record(node).allocatable.get(&resource).filter(|all| **all > 0);
            all.map_or(0.0, |all| self.requested(node, &resource) as f64 / *all as f64)
        });
        shares[0].max(shares[1])
    }

    /// The node of a pod that is on one and has not finished.
    pub(crate) fn active_node_of(&self, pod: PodId) -> Option<NodeId> {
        let Place { node, removed, finished, .. } = self.places[pod.index()];
        node.filter(|_| !removed && !finished)
    }

    /// 0 for a pod that has none.
    pub(crate) fn priority_of(&self, pod: PodId) -> i32 {
        self.places[pod.index()].priority
    }

    pub(super) fn is_terminating(&self, pod: PodId) -> bool {
        self.places[pod.index()].terminating
    }

    /// In the order of their ids, finished ones included.
    pub(crate) fn pods_on(&self, node: NodeId) -> &[PodId] {
        &self.loads[node.index()].pods
    }

    /// What the node's unfinished pods request. For `pods`, their number.
    pub(crate) fn requested(&self, node: NodeId, resource: &Resource) -> i64 {
        self.sum_on(node, Sum::Requested, resource)
    }

    pub(crate) fn sum_on(&self, node: NodeId, sum: Sum, resource: &Resource) -> i64 {
        self.loads[node.index()].sum(sum, resource)
    }

    /// Changes whenever the node's pods do.
    pub(crate) fn pods_revision(&self, node: NodeId) -> u64 {
        self.loads[node.index()].revision
    }

    /// The node's measured use, which follows pods as they come and go.
    pub(crate) fn usage(&self, node: NodeId, resource: &Resource) -> Option<i64> {
        let measured = self.node_record(node).usage.as_ref()?.last()?.get(resource)?;
        Some(self.loads[node.index()].following(*measured, resource))
    }

    /// Likewise for the mean of its samples.
    pub(super) fn average_usage(&self, node: NodeId, resource: &Resource) -> Option<i64> {
        let measured = self.node_record(node).usage.as_ref()?.average(resource)?;
        Some(self.loads[node.index()].following(measured, resource))
    }

    pub(crate) fn draft(&mut self, ParsedPod { record, node_name }: ParsedPod) -> Draft {
        let mut record = record.share(Arc::make_mut(&mut self.interners));
        record.complete(&self.others);
        Draft { record, node_name }
    }

    /// The record of a new pod that is made from the same template as another.
    pub(crate) fn copy_of(&mut self, other: PodRecord, name: &str, now: Time) -> PodRecord {
        let interners = Arc::make_mut(&mut self.interners);
        PodRecord {
            name: name.into(),
            uid: random_uid((now, self.pods.len(), name)).into(),
            annotated: interners.annotated.intern(None),
            states: interners.states.intern(States::default()),
            changed_status: interners.changed_status.intern(Some(PodStatus::PENDING)),
            status: PodStatus::PENDING,
            created: Some(now),
            deletion: None,
            origin: Origin::Copied,
            ..other
        }
    }

    /// Adds a pod, in place of any that has its name.
    pub(crate) fn add_pod(&mut self, Draft { record, node_name }: Draft) -> PodId {
        if let Some(earlier) = self.find_pod(&record.namespace, &record.name) {
            self.remove_pod(earlier);
        }
        self.index_next_pod(&record);
        self.place_pod(Arc::new(record), &node_name)
    }

    fn index_next_pod(&mut self, record: &PodRecord) {
        Arc::make_mut(&mut self.index).insert(PodId(self.pods.len() as u32), record);
    }

    /// Adds a pod to all but the index.
    pub(super) fn place_pod(&mut self, record: Arc<PodRecord>, node_name: &str) -> PodId {
        let node = self.find_node(node_name);
        self.place_pod_at(record, node, node.is_none() && !node_name.is_empty())
    }

    fn place_pod_at(
        &mut self,
        record: Arc<PodRecord>,
        node: Option<NodeId>,
        elsewhere: bool,
    ) -> PodId {
        let pod = PodId(self.pods.len() as u32);
        let (finished, terminating) = (record.is_finished(), record.is_terminating());
        let priority = record.priority.unwrap_or_default();
        self.pods.push(record);
        self.places.push(Place { node, elsewhere, removed: true, finished, terminating, priority });
        self.restore_pod(pod);
        self.journal.record_arrival();
        pod
    }

    /// Gives an unscheduled pod its place on a node.
    pub(crate) fn bind(&mut self, pod: PodId, node: NodeId) {
        self.unbind(pod);
        self.places[pod.index()].node = Some(node);
        self.restore_pod(pod);
    }

    /// Undoes [`Self::bind`].
    pub(crate) fn unbind(&mut self, pod: PodId) {
        if let Some(node) = self.places[pod.index()].node.take() {
            self.loads[node.index()].leave(pod, &self.pods[pod.index()]);
            self.journal.record(pod, Some(node));
        }
    }

    /// Takes a pod out of every query. Budgets take no notice, so this also serves a what-if.
    pub(crate) fn remove_pod(&mut self, pod: PodId) {
        self.present_pods -= usize::from(!replace(&mut self.places[pod.index()].removed, true));
        let node = self.node_of(pod);
        if let Some(node) = node {
            self.loads[node.index()].leave(pod, &self.pods[pod.index()]);
        }
        self.journal.record(pod, node);
    }

    /// Undoes [`Self::remove_pod`].
    pub(crate) fn restore_pod(&mut self, pod: PodId) {
        self.present_pods += usize::from(replace(&mut self.places[pod.index()].removed, false));
        let node = self.node_of(pod);
        if let Some(node) = node {
            self.loads[node.index()].enter(pod, &self.pods[pod.index()]);
        }
        self.journal.record(pod, node);
    }

    /// Removes an evicted or preempted pod for good, at the cost of its budgets.
    pub(crate) fn delete_pod(&mut self, pod: PodId) {
        if !self.is_removed(pod) {
            self.charge_budgets(pod);
            self.remove_pod(pod);
        }
    }

    /// Like [`Self::restore_pod`], after another pod has had its name.
    pub(crate) fn reinstate_pod(&mut self, pod: PodId) {
        Arc::make_mut(&mut self.index).rename(pod, &self.pods[pod.index()]);
        self.restore_pod(pod);
    }

    /// Adds a removed pod again as one that is being deleted, and so holds its room until
    /// `deletion`. It gets a new id, since plugins cache whether a pod is terminating.
    pub(crate) fn add_terminating(&mut self, pod: PodId, deletion: Time) -> PodId {
        let (record, place) = (self.pod_record(pod), self.places[pod.index()]);
        let origin = if record.origin == Origin::Read { Origin::Deleted } else { record.origin };
        let record = PodRecord { deletion: Some(deletion), origin, ..record.clone() };
        self.index_next_pod(&record);
        self.place_pod_at(Arc::new(record), place.node, place.elsewhere)
    }

    /// For a pod that has not finished, and does not finish by this. Its budgets follow.
    pub(crate) fn set_status(&mut self, pod: PodId, status: PodStatus) {
        let was_healthy = self.pod_record(pod).is_healthy();
        let record = Arc::make_mut(&mut self.pods[pod.index()]);
        record.status = status;
        record.changed_status =
            Arc::make_mut(&mut self.interners).changed_status.intern(Some(status));
        let gain = i64::from(record.is_healthy()) - i64::from(was_healthy);
        if gain != 0 {
            self.shift_budgets(pod, gain, gain);
        }
        self.node_of(pod).into_iter().for_each(|node| self.loads[node.index()].revision += 1);
        self.journal.record(pod, None);
    }

    /// Sets all of a pod's annotations. None brings back those that it was made with.
    pub(crate) fn annotate(&mut self, pod: PodId, annotations: Option<Labels>) {
        if *self.pod_record(pod).annotated != annotations {
            let annotated = Arc::make_mut(&mut self.interners).annotated.intern(annotations);
            Arc::make_mut(&mut self.pods[pod.index()]).annotated = annotated;
            self.journal.record(pod, None);
        }
    }

    /// Makes the cluster as it stands the one that was measured, with nothing to catch up on.
    pub(super) fn begin_history(&mut self) {
        self.journal.begin(self.pod_count());
        for load in &mut self.loads {
            load.totals.values_mut().for_each(|total| total.usage_change = 0);
        }
    }
}
