//! What the handle needs from the frameworks, which are later layers.

use std::cell::{Cell, Ref, RefCell, RefMut};
use std::rc::Rc;

use serde::{Serialize, Serializer};

use super::{Candidate, Outgoing, Point, Preemption, Status};
use crate::claims::Binding;
use crate::cluster::{Cluster, NodeId, NodeSet, PodId, Time};

/// The cluster, clock and seed that all plugins of a run share. It stays on one guest thread.
pub(crate) struct World {
    cluster: RefCell<Cluster>,
    now: Cell<Time>,
    seed: u64,
    chose_at_random: Rc<Cell<bool>>,
    /// Only a live cluster has one.
    outbox: RefCell<Option<Vec<Outgoing>>>,
}

impl World {
    pub(crate) fn new(cluster: Cluster, now: Time, seed: u64) -> Rc<Self> {
        let (cluster, now) = (RefCell::new(cluster), Cell::new(now));
        Rc::new(Self {
            cluster,
            now,
            seed,
            chose_at_random: Rc::default(),
            outbox: RefCell::default(),
        })
    }

    /// A copy at some time. A random choice that is made there counts here too.
    pub(crate) fn fork(&self, now: Time) -> Rc<Self> {
        let (cluster, now) = (RefCell::new(self.cluster().clone()), Cell::new(now));
        Rc::new(Self {
            cluster,
            now,
            seed: self.seed,
            chose_at_random: Rc::clone(&self.chose_at_random),
            outbox: RefCell::default(),
        })
    }

    /// Must not be held across a call that may change the cluster.
    pub(crate) fn cluster(&self) -> Ref<'_, Cluster> {
        self.cluster.borrow()
    }

    /// Must not be held across a call into a guest.
    pub(crate) fn cluster_mut(&self) -> RefMut<'_, Cluster> {
        self.cluster.borrow_mut()
    }

    pub(crate) fn now(&self) -> Time {
        self.now.get()
    }

    pub(crate) fn set_now(&self, now: Time) {
        self.now.set(now);
    }

    pub(crate) fn seed(&self) -> u64 {
        self.seed
    }

    pub(crate) fn open_outbox(&self) {
        self.outbox.replace(Some(Vec::new()));
    }

    pub(crate) fn post(&self, write: impl FnOnce() -> Outgoing) {
        if let Some(outbox) = &mut *self.outbox.borrow_mut() {
            outbox.push(write());
        }
    }

    pub(crate) fn take_outbox(&self) -> Vec<Outgoing> {
        self.outbox.borrow_mut().as_mut().map(std::mem::take).unwrap_or_default()
    }

    /// Records that the seed has decided something.
    pub(crate) fn note_random_choice(&self) {
        self.chose_at_random.set(true);
    }

    /// Says whether any had been drawn.
    pub(crate) fn forget_random_choices(&self) -> bool {
        self.chose_at_random.take()
    }

    /// If not, every seed gives the same run.
    pub(crate) fn has_chosen_at_random(&self) -> bool {
        self.chose_at_random.get()
    }
}

/// The framework that a plugin runs in. Each service belongs to one configured plugin, and should
/// point back at its framework weakly, since the framework owns the plugin.
#[derive(Clone)]
pub(crate) enum Services {
    None,
    Descheduler(Rc<dyn Evictor>),
    Scheduler(Rc<dyn Scheduling>),
}

/// What an eviction is meant to achieve.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Aim {
    /// The pod should run on another node.
    #[default]
    Move,
    /// The pod should start afresh, for which the same node will do.
    Restart,
}

/// Why an eviction was refused. JSON shows all three limits as `limit`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Cause {
    /// The limit on evictions from the pod's node is reached.
    NodeLimit,
    /// The limit on evictions from the pod's namespace is reached.
    NamespaceLimit,
    /// The limit on all evictions is reached.
    TotalLimit,
    /// A disruption budget does not allow it.
    Budget,
    /// A filter plugin keeps the pod.
    Protected,
    /// The scheduler would not place the replacement as the aim needs.
    Guard,
    /// The plugin may not evict this pod, or not from this point.
    Denied,
    /// The pod has already left, or is on no node.
    Gone,
    /// The eviction was tried and failed.
    Error,
}

impl Cause {
    /// Its name in the WIT.
    pub(super) fn wit_name(self) -> &'static str {
        match self {
            Self::NodeLimit => "node-limit",
            Self::NamespaceLimit => "namespace-limit",
            Self::TotalLimit => "total-limit",
            Self::Budget => "budget",
            Self::Protected => "protected",
            Self::Guard => "guard",
            Self::Denied => "denied",
            Self::Gone => "gone",
            Self::Error => "error",
        }
    }

    /// Its name in reports.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::NodeLimit | Self::NamespaceLimit | Self::TotalLimit => "limit",
            other => other.wit_name(),
        }
    }
}

impl Serialize for Cause {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

/// Why a pod was not evicted. It is an ordinary answer, and no failure of the plugin.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Refusal {
    /// What stood in the way.
    pub cause: Cause,
    /// The same in words.
    pub message: String,
}

impl Refusal {
    pub(crate) fn new(cause: Cause, message: impl Into<String>) -> Self {
        Self { cause, message: message.into() }
    }
}

/// One of the descheduler's two filter points.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FilterPoint {
    Filter,
    PreEviction,
}

impl From<FilterPoint> for Point {
    fn from(point: FilterPoint) -> Self {
        match point {
            FilterPoint::Filter => Self::EvictorFilter,
            FilterPoint::PreEviction => Self::PreEvictionFilter,
        }
    }
}

/// Behind the WIT's `evictor`. Ids are checked and texts are bounded before they get here, and
/// `filter` and `evict` are called from Deschedule and Balance alone.
pub(crate) trait Evictor {
    /// Whether each pod may go.
    fn filter(&self, point: FilterPoint, pods: &[PodId]) -> Vec<bool>;
    fn evict(&self, pod: PodId, aim: Aim, reason: String) -> Result<(), Refusal>;
    fn note(&self, message: String);
    fn explained_pod(&self) -> Option<PodId>;
    /// About the explained pod.
    fn remark(&self, message: String);
    /// The plugin asked whether the explained pod fits any of these nodes.
    fn asked_node_fit(&self, among: &NodeSet);
    fn metrics_providers(&self) -> Vec<String>;
    /// Values by node name.
    fn query_prometheus(&self, query: &str) -> Result<Vec<(String, f64)>, String>;
}

/// Who may read an entry of a plugin's state.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Visibility {
    Own,
    Published,
}

/// Behind the WIT's `scheduling`. Ids are checked and texts are bounded before they get here, and
/// `preempt`, `what_if` and `consult_extenders` are called from PostFilter alone.
pub(crate) trait Scheduling {
    /// The pod being scheduled.
    fn subject(&self) -> Option<PodId>;
    fn read_state(&self, key: &str) -> Option<Vec<u8>>;
    fn read_published_state(&self, plugin: &str, key: &str) -> Option<Vec<u8>>;
    /// Returns how many bytes are now held for this plugin, keys and bookkeeping included.
    fn write_state(&self, key: String, value: Vec<u8>, visibility: Visibility) -> usize;
    fn preempt(&self, how: Preemption) -> (Status, Option<Candidate>);
    /// The removed pods are distinct and on the node. The added ones are distinct and unscheduled.
    fn what_if(&self, node: NodeId, removed: &[PodId], added: &[PodId]) -> Status;
    fn consult_extenders(&self, candidates: Vec<Candidate>) -> Result<Vec<Candidate>, String>;
    fn has_preemption_extenders(&self) -> bool;
    fn waiting_pods(&self) -> Vec<PodId>;
    fn allow_waiting(&self, pod: PodId) -> bool;
    fn reject_waiting(&self, pod: PodId, reason: String) -> bool;
    fn unscheduled_pods(&self) -> Vec<PodId>;
    fn nominated_pods(&self, node: Option<NodeId>) -> Vec<(PodId, NodeId)>;
    fn activate(&self, pods: &[PodId]);
    /// For a claim of the pod being scheduled.
    fn bind_claim(&self, claim: &str, binding: Binding) -> Result<(), String>;
    /// The plugin has changed an object.
    fn notice_write(&self);
    fn not_modelled(&self, pod: PodId, what: String);
}
