//! What a plugin can ask of the host.

mod claims;
mod copies;
pub(crate) mod evictor;
pub(crate) mod matching;
pub(crate) mod objects;
mod scheduling;
pub(crate) mod writes;

use std::cell::Cell;
use std::time::{Duration, SystemTime};

use crate::bindings::{cluster, host};
use crate::cluster::node::node_ids;
use crate::cluster::pod::{pod_ids, pods};
use crate::cluster::selector::accepted;
use crate::cluster::{cache, time};
use crate::{Error, Node, NodeSet, Pod, Result, Selector, Topology};

/// A plugin's way to the cluster, the clock, the evictor and the scheduler's framework.
#[derive(Debug)]
#[non_exhaustive]
pub struct Handle;

/// How much a log line matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum LogLevel {
    /// Of use to the plugin's author.
    Debug,
    /// Of use to an operator.
    Info,
    /// Something may be wrong.
    Warn,
    /// Something is wrong.
    Error,
}

/// Where an image is already pulled.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Image {
    /// The nodes that list it.
    pub nodes: NodeSet,
    /// Its size.
    pub size_bytes: i64,
}

/// A PodDisruptionBudget, as it concerns one pod.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Budget {
    /// Tells budgets apart.
    pub id: u32,
    /// Its name.
    pub name: String,
    /// How many more disruptions it allows.
    pub allowed: i32,
    /// Its selector is `{}`, which kube-scheduler's preemption reads as selecting no pod.
    pub selects_all: bool,
    /// Its status already counts this pod as disrupted.
    pub counted: bool,
}

thread_local! {
    /// The clock, which stands still during a call.
    static NOW: Cell<Option<SystemTime>> = const { Cell::new(None) };
}

impl Handle {
    /// Starts a call from the host, which may have changed anything since the last one.
    pub(crate) fn enter() -> Self {
        cache::invalidate();
        NOW.set(None);
        evictor::forget_explained();
        scheduling::forget_state();
        Self
    }

    /// The run's clock. It moves in whole seconds, stands still during a call, and is not the real
    /// time on a dump.
    pub fn now(&self) -> SystemTime {
        let now = NOW.get().unwrap_or_else(|| time(host::now()));
        NOW.set(Some(now));
        now
    }

    /// How long ago a time was by the run's clock; zero if it is still to come.
    pub fn since(&self, time: SystemTime) -> Duration {
        self.now().duration_since(time).unwrap_or_default()
    }

    /// The next number of a sequence that the run's seed and the instance id fix.
    pub fn random(&self) -> u64 {
        host::random()
    }

    /// Adds a line to the plugin's log. Lines past the log budget are counted and dropped.
    pub fn log(&self, level: LogLevel, message: &str) {
        let level = match level {
            LogLevel::Debug => host::Level::Debug,
            LogLevel::Info => host::Level::Info,
            LogLevel::Warn => host::Level::Warn,
            LogLevel::Error => host::Level::Error,
        };
        host::log(level, message);
    }

    /// A name for this configured plugin that no other in the run has, in any profile.
    pub fn instance_id(&self) -> String {
        host::instance_id()
    }

    /// The minor version of Kubernetes whose answers are wanted: 34 for 1.34.
    pub fn kubernetes_minor_version(&self) -> u32 {
        host::kubernetes_minor_version()
    }

    /// A count that grows with each change to the cluster, what-if overlays included.
    pub fn revision(&self) -> u64 {
        cluster::revision()
    }

    /// One more than the highest pod id so far.
    pub fn pod_count(&self) -> usize {
        cluster::pod_count() as usize
    }

    /// How many nodes the cluster has.
    pub fn node_count(&self) -> usize {
        cluster::node_count() as usize
    }

    /// Every node of the cluster, ready or not, and whatever the policy's `nodeSelector` says.
    pub fn nodes(&self) -> impl ExactSizeIterator<Item = Node> + use<> {
        (0..cluster::node_count()).map(Node::from_id)
    }

    /// The same nodes as a set.
    pub fn all_nodes(&self) -> NodeSet {
        NodeSet::first(self.node_count())
    }

    /// The nodes, grouped by the value of a label such as `topology.kubernetes.io/zone`.
    pub fn topology(&self, key: &str) -> Topology {
        Topology::of(key)
    }

    /// A pod by name.
    pub fn find_pod(&self, namespace: &str, name: &str) -> Option<Pod> {
        cluster::find_pod(namespace, name).map(Pod::from_id)
    }

    /// A node by name.
    pub fn find_node(&self, name: &str) -> Option<Node> {
        cluster::find_node(name).map(Node::from_id)
    }

    /// The pods on these nodes, node by node, finished and terminating ones included.
    pub fn pods_on(&self, nodes: &[Node]) -> Vec<Pod> {
        pods(cluster::pods_on(&node_ids(nodes)))
    }

    /// The pods that name this UID as an owner, in any phase, bound or not.
    pub fn pods_owned_by(&self, owner_uid: &str) -> Vec<Pod> {
        pods(cluster::pods_owned_by(owner_uid))
    }

    /// For each pod, how many pods share its first owner, itself included; 0 without an owner.
    pub fn replicas(&self, pods: &[Pod]) -> Vec<u32> {
        cluster::replicas(&pod_ids(pods))
    }

    /// The pods that match, in one namespace or in all, in any phase, bound or not.
    pub fn select_pods(&self, selector: &Selector, namespace: Option<&str>) -> Vec<Pod> {
        pods(accepted(cluster::select_pods(selector.as_str(), namespace)))
    }

    /// An image by its exact name, if any node lists it.
    pub fn find_image(&self, name: &str) -> Option<Image> {
        cluster::find_image(name)
            .map(|image| Image { nodes: NodeSet(image.nodes), size_bytes: image.size_bytes })
    }

    /// The disruption budgets that select a pod.
    pub fn budgets_of(&self, pod: Pod) -> Vec<Budget> {
        let budget = |cluster::Budget { id, name, allowed, selects_all, counted }| Budget {
            id,
            name,
            allowed,
            selects_all,
            counted,
        };
        cluster::budgets_of(pod.id()).into_iter().map(budget).collect()
    }

    /// The value of a PriorityClass. The empty name gives 2,000,000,000; an unknown one fails.
    pub fn priority_of_class(&self, name: &str) -> Result<i32> {
        cluster::priority_of_class(name).map_err(Error::msg)
    }

    /// The priority that a threshold stands for: the value if there is one, otherwise the
    /// class's. Fails above 2,000,000,000.
    pub fn priority_of_threshold(&self, value: Option<i32>, class_name: &str) -> Result<i32> {
        cluster::priority_of_threshold(value, class_name).map_err(Error::msg)
    }
}
