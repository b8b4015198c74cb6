//! What a descheduler plugin can ask of its profile.

use std::cell::Cell;

use crate::bindings::evictor;
use crate::cluster::cache;
use crate::cluster::pod::pod_ids;
use crate::{Error, Handle, Node, Pod, Result};

/// Evicts pods, and asks the profile's filter plugins about them.
///
/// It serves [`Deschedule`](crate::Deschedule) and [`Balance`](crate::Balance); elsewhere every
/// pod is refused. Each question is a call into other plugins, so do your own cheap tests first,
/// and ask about many pods at once where you can.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Evictor;

/// What an eviction is meant to achieve.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Aim {
    /// The replacement should run on another node.
    #[default]
    Move,
    /// A fresh pod is wanted, and the same node will do.
    Restart,
}

/// What came of asking for an eviction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Eviction {
    /// The pod has left the cycle's view.
    Evicted,
    /// The pod stays. The host reports this itself; it is not the plugin's error.
    Refused(Refusal),
}

impl Eviction {
    /// Whether the pod was evicted.
    pub fn is_evicted(&self) -> bool {
        *self == Self::Evicted
    }

    /// Why it was not.
    pub fn cause(&self) -> Option<Cause> {
        match self {
            Self::Evicted => None,
            Self::Refused(refusal) => Some(refusal.cause),
        }
    }
}

/// Why a pod was not evicted.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Refusal {
    /// The kind of reason.
    pub cause: Cause,
    /// The reason in words.
    pub message: String,
}

/// The kinds of [`Refusal`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cause {
    /// No more pods may leave this node in this cycle.
    NodeLimit,
    /// No more pods may leave this namespace in this cycle.
    NamespaceLimit,
    /// No more pods may be evicted in this cycle.
    TotalLimit,
    /// A disruption budget allows no more.
    Budget,
    /// A filter plugin keeps the pod.
    Protected,
    /// The scheduler would leave its replacement pending, or put it back.
    Guard,
    /// The plugin may not evict here.
    Denied,
    /// The pod has already left.
    Gone,
    /// The eviction failed, or was refused for a cause that this version does not know.
    Error,
}

impl Cause {
    fn named(name: &str) -> Self {
        match name {
            "node-limit" => Self::NodeLimit,
            "namespace-limit" => Self::NamespaceLimit,
            "total-limit" => Self::TotalLimit,
            "budget" => Self::Budget,
            "protected" => Self::Protected,
            "guard" => Self::Guard,
            "denied" => Self::Denied,
            "gone" => Self::Gone,
            _ => Self::Error,
        }
    }
}

impl Evictor {
    /// Whether both filter points let the pod go.
    pub fn allows(self, pod: Pod) -> bool {
        self.filter(pod) && self.pre_eviction_filter(pod)
    }

    /// Whether the Filter plugins let the pod be considered.
    pub fn filter(self, pod: Pod) -> bool {
        evictor::filter(&[pod.id()]) == [1]
    }

    /// Whether the PreEvictionFilter plugins let the pod go, as the cluster is now.
    pub fn pre_eviction_filter(self, pod: Pod) -> bool {
        evictor::pre_eviction_filter(&[pod.id()]) == [1]
    }

    /// Those of the pods that [`allows`](Self::allows) passes, in order.
    pub fn allowed(self, pods: &[Pod]) -> Vec<Pod> {
        self.pre_eviction_filtered(&self.filtered(pods))
    }

    /// Those of the pods that [`filter`](Self::filter) passes, in order.
    pub fn filtered(self, pods: &[Pod]) -> Vec<Pod> {
        passing(pods, evictor::filter)
    }

    /// Those of the pods that [`pre_eviction_filter`](Self::pre_eviction_filter) passes, in order.
    pub fn pre_eviction_filtered(self, pods: &[Pod]) -> Vec<Pod> {
        passing(pods, evictor::pre_eviction_filter)
    }

    /// Evicts a pod, which leaves the cycle's view at once. The operator is shown the reason.
    ///
    /// Limits and disruption budgets always hold. For a plugin from a file the host also runs
    /// both filter points.
    pub fn evict(self, pod: Pod, aim: Aim, reason: &str) -> Eviction {
        let aim = match aim {
            Aim::Move => "move",
            Aim::Restart => "restart",
        };
        let answer = evictor::evict(pod.id(), aim, reason);
        cache::invalidate();
        match answer {
            Ok(()) => Eviction::Evicted,
            Err(evictor::Refusal { cause, message }) => {
                Eviction::Refused(Refusal { cause: Cause::named(&cause), message })
            }
        }
    }
}

fn passing(pods: &[Pod], ask: fn(&[u32]) -> Vec<u8>) -> Vec<Pod> {
    if pods.is_empty() {
        return Vec::new();
    }
    let answers = ask(&pod_ids(pods));
    pods.iter().zip(answers).filter(|&(_, answer)| answer == 1).map(|(&pod, _)| pod).collect()
}

#[derive(Clone, Copy)]
enum Explained {
    NotAsked,
    Known(Option<Pod>),
}

thread_local! {
    static EXPLAINED: Cell<Explained> = const { Cell::new(Explained::NotAsked) };
}

pub(super) fn forget_explained() {
    EXPLAINED.set(Explained::NotAsked);
}

/// For descheduler plugins.
impl Handle {
    /// The profile's evictor.
    pub fn evictor(&self) -> Evictor {
        Evictor
    }

    /// Tells the operator something about the whole cycle, such as why nothing was evicted.
    pub fn note(&self, message: &str) {
        evictor::note(message);
    }

    /// The pod that the operator asked to have explained.
    #[inline]
    pub fn explained_pod(&self) -> Option<Pod> {
        if let Explained::Known(pod) = EXPLAINED.get() {
            return pod;
        }
        let pod = evictor::explained_pod().map(Pod::from_id);
        EXPLAINED.set(Explained::Known(pod));
        pod
    }

    /// Says what the plugin makes of a pod. The message is only worked out for the explained pod.
    #[inline]
    pub fn remark<S: AsRef<str>>(&self, pod: Pod, message: impl FnOnce() -> S) {
        if self.explained_pod() == Some(pod) {
            evictor::remark(pod.id(), message().as_ref());
        }
    }

    /// Those of the policy's metrics providers that can be asked in this run: `KubernetesMetrics`,
    /// `Prometheus`. On a dump that is only the first, and only if the dump has node metrics.
    pub fn metrics_providers(&self) -> Vec<String> {
        evictor::metrics_providers()
    }

    /// Runs an instant query on the policy's Prometheus, and gives each sample with the node that
    /// its `instance` label names. Needs the grant `prometheus`, and fails on a dump.
    pub fn query_prometheus(&self, query: &str) -> Result<Vec<(Node, f64)>> {
        let samples = evictor::query_prometheus(query).map_err(Error::msg)?;
        Ok(samples.iter().map(|sample| (Node::from_id(sample.node), sample.value)).collect())
    }
}
