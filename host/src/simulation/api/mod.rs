//! The API server's part: the only way in which actors change the cluster. Each change is logged.

mod claims;
mod drafts;
mod nodes;
mod objects;
mod patch;
mod pods;

use std::cell::Ref;
use std::collections::BTreeMap;
use std::rc::Rc;

use rustc_hash::FxHashMap;

pub(super) use self::drafts::PodIdentity;
pub(super) use self::nodes::TaintChange;
pub(super) use self::objects::ObjectName;
pub(crate) use self::patch::merge;
use super::controllers::{ControllerId, Controllers, Inventory, TemplateId};
use super::log::{Cause, Change, Entry, Removal};
use super::timeline::Timeline;
use crate::admission::Admission;
use crate::cluster::{Cluster, Draft, NodeId, PodId, PodRecord, Resource, Time};
use crate::sandbox::World;
use crate::scheduler::MOST_PODS;

/// The most entries of a whole run's log.
const MOST_ENTRIES: usize = 10_000_000;
/// What one step or round may lead to, beside what each pod adds.
pub(crate) const SPARE_EVENTS: usize = 10_000;

/// The entries that may follow from one step or round. A pod's whole life takes about six.
fn allowance(spare: usize, cluster: &Cluster) -> usize {
    spare + 20 * cluster.present_pod_count()
}

/// Something that an actor means to do later.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Timer {
    Ready(PodId),
    Stop(PodId),
    TaintEviction(PodId),
    Collect(NodeId),
    Sync(ControllerId),
    Budgets,
    Scheduler,
    /// The drain with this cause tries its evictions again.
    Retry(Cause),
    /// A node is ready that a drain with this cause waits for, or else one of the autoscaler's.
    NodeStart(Cause),
    /// The autoscaler's scan, while pods wait.
    ScaleUp,
    ScaleDown,
    Wait(usize),
    NextTimedStep,
    Cycle,
}

impl Timer {
    /// Whether the cluster counts as settled while it is set.
    pub fn is_from_outside(self) -> bool {
        matches!(self, Self::Wait(_) | Self::NextTimedStep | Self::Cycle | Self::ScaleDown)
    }

    /// Whether it matters which of two such timers fires first. The others only mark a moment.
    pub fn bears_on_order(self) -> bool {
        use Timer::{Collect, Ready, Stop, Sync, TaintEviction};
        matches!(self, Ready(_) | Stop(_) | TaintEviction(_) | Collect(_) | Sync(_))
    }
}

/// What is known of a pod beside its record.
#[derive(Clone, Copy)]
pub(crate) struct Tracked {
    pub controller: ControllerId,
    pub template: TemplateId,
    /// The pod whose place it takes.
    pub replaces: Option<PodId>,
    /// The first of that line, which is the pod itself if it replaces none.
    pub original: PodId,
    /// Where it is bound. The cluster also shows a place that is only reserved.
    pub node: Option<NodeId>,
    /// What made it, or once it has been deleted, what did that.
    pub cause: Cause,
    pub removal: Option<Removal>,
    /// Its id in the cluster, which changes when it begins to terminate.
    current: PodId,
    first: PodId,
}

pub(crate) struct Api {
    pub world: Rc<World>,
    pub controllers: Controllers,
    pub log: Vec<Entry>,
    pub(super) timeline: Timeline<Timer, Cause>,
    pub(super) admission: Admission,
    /// The length of the log at which the run is stopped.
    most_entries: usize,
    spare_events: usize,
    /// By either id of a pod.
    pods: Vec<Option<Tracked>>,
    /// Admitted pods, of which their template's further pods are copies.
    drafts: FxHashMap<TemplateId, Draft>,
}

impl Api {
    pub(super) fn new(world: Rc<World>, inventory: Inventory) -> Self {
        let cluster = world.cluster();
        let track = |(pod, owner): (PodId, Option<(ControllerId, TemplateId)>)| {
            owner.map(|(controller, template)| Tracked {
                controller,
                template,
                replaces: None,
                original: pod,
                node: cluster.node_of(pod),
                cause: Cause::Dump,
                removal: None,
                current: pod,
                first: pod,
            })
        };
        let pods = (0..).map(PodId).zip(inventory.owners).map(track).collect();
        let admission = Admission::new(&cluster);
        drop(cluster);
        let most_entries = allowance(SPARE_EVENTS, &world.cluster());
        let api = Self {
            controllers: inventory.controllers,
            log: Vec::new(),
            timeline: Timeline::new(world.seed()),
            admission,
            most_entries,
            spare_events: SPARE_EVENTS,
            pods,
            drafts: FxHashMap::default(),
            world,
        };
        api.taint_unready_nodes();
        api.make_claims_of_pending_pods();
        api
    }

    /// A copy of the cluster as it stands, with nothing logged and nothing due.
    pub(super) fn fork(&self) -> Self {
        Self {
            world: self.world.fork(self.now()),
            controllers: self.controllers.clone(),
            log: Vec::new(),
            timeline: Timeline::new(self.world.seed()),
            admission: self.admission.clone(),
            most_entries: MOST_ENTRIES,
            spare_events: self.spare_events,
            pods: self.pods.clone(),
            drafts: self.drafts.clone(),
        }
    }

    pub(crate) fn now(&self) -> Time {
        self.world.now()
    }

    pub(crate) fn cluster(&self) -> Ref<'_, Cluster> {
        self.world.cluster()
    }

    pub(super) fn record(&mut self, change: Change, cause: Cause) {
        if let Change::Wanted { pods, .. } = change {
            self.most_entries = MOST_ENTRIES.min(self.most_entries + 20 * pods.min(MOST_PODS));
        }
        self.log.push(Entry { at: self.now(), cause, change });
    }

    /// Each step and round may have its own share of consequences.
    pub(super) fn renew_allowance(&mut self) {
        if !self.is_exhausted() {
            let allowance = allowance(self.spare_events, &self.world.cluster());
            self.most_entries = MOST_ENTRIES.min(self.log.len() + allowance);
        }
    }

    pub(super) fn set_spare_events(&mut self, events: usize) {
        self.spare_events = events;
        self.renew_allowance();
    }

    /// For work that leaves no entry, so that it cannot go on for ever either.
    pub(super) fn spend_allowance(&mut self) {
        self.most_entries = self.most_entries.saturating_sub(1);
    }

    pub(super) fn is_exhausted(&self) -> bool {
        self.log.len() >= self.most_entries
    }

    /// Whether nothing more will happen unless a step or the descheduler makes it.
    pub(super) fn is_settled(&self) -> bool {
        self.timeline.timers().all(Timer::is_from_outside)
    }

    pub(crate) fn pod(&self, pod: PodId) -> &Tracked {
        self.pods[pod.index()].as_ref().expect("a pod of the cluster is tracked")
    }

    fn pod_mut(&mut self, pod: PodId) -> &mut Tracked {
        self.pods[pod.index()].as_mut().expect("a pod of the cluster is tracked")
    }

    /// The id by which actors and the log know a pod of the cluster.
    pub(crate) fn identity(&self, id: PodId) -> PodId {
        self.pod(id).first
    }

    pub(crate) fn pod_record(&self, pod: PodId) -> Ref<'_, PodRecord> {
        Ref::map(self.cluster(), |cluster| cluster.pod_record(self.pod(pod).current))
    }

    pub(crate) fn is_gone(&self, pod: PodId) -> bool {
        self.cluster().is_removed(self.pod(pod).current)
    }

    /// It is there, and has neither finished nor been deleted.
    pub(crate) fn is_active(&self, pod: PodId) -> bool {
        !self.is_gone(pod) && self.pod_record(pod).is_active()
    }

    pub(crate) fn workload_of(&self, pod: PodId) -> ControllerId {
        self.controllers.workload_of(self.pod(pod).controller)
    }

    /// The pods that are bound to a node.
    pub(crate) fn pods_on(&self, node: NodeId) -> Vec<PodId> {
        let cluster = self.cluster();
        let pods =
            cluster.pods_on(node).iter().filter_map(|pod| self.pods.get(pod.index())?.as_ref());
        pods.map(|pod| pod.first).filter(|pod| self.pod(*pod).node == Some(node)).collect()
    }

    /// How many nodes run something that could be elsewhere, and so cannot be given back.
    pub(crate) fn nodes_in_use(&self) -> usize {
        let cluster = self.cluster();
        let holds_node = |pod: &PodId| {
            cluster.pod_record(*pod).is_active()
                && !self.controllers[self.pod(*pod).controller].kind.is_per_node()
        };
        cluster.node_ids().filter(|node| cluster.pods_on(*node).iter().any(holds_node)).count()
    }

    /// The node's pods that any node like it would have too.
    pub(super) fn daemons_on(&self, node: NodeId) -> Vec<PodId> {
        let mut pods = self.pods_on(node);
        pods.retain(|pod| {
            self.is_active(*pod) && self.controllers[self.pod(*pod).controller].kind.is_per_node()
        });
        pods
    }

    /// What a new node like this one would have free.
    pub(crate) fn room_when_empty(&self, node: NodeId) -> BTreeMap<Resource, i64> {
        let (cluster, daemons) = (self.cluster(), self.daemons_on(node));
        let held = |resource: &Resource| match resource {
            Resource::Pods => daemons.len() as i64,
            _ => (daemons.iter().map(|pod| self.pod_record(*pod).demand(resource).held))
                .fold(0, i64::saturating_add),
        };
        let allocatable = cluster.node_record(node).allocatable.iter();
        allocatable.map(|(it, all)| (it.clone(), all.saturating_sub(held(it)).max(0))).collect()
    }

    /// Whether a kubelet runs the node's pods.
    pub(crate) fn is_node_up(&self, node: NodeId) -> bool {
        self.cluster().node_record(node).ready
    }
}
