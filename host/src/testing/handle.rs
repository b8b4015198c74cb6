//! A fake's handle, for closures in the test.

use std::fmt;
use std::time::SystemTime;

use itertools::Itertools;
use serde::de::DeserializeOwned;

use super::Reaction;
use crate::cluster::{Node, Pod, PodId};
use crate::sandbox::script::Access;
use crate::sandbox::{
    self, Aim, Cause, Code, FilterPoint, Refusal, Scheduling, Services, Visibility,
};
use crate::{Cluster, Error, Point, Result};

/// A fake's way to the cluster, the evictor and the scheduler's framework.
///
/// A method that takes a pod or a node panics if the run's cluster has none of that name.
pub struct Handle<'a> {
    access: &'a Access,
    cluster: Cluster,
}

/// Evicts pods, and asks the profile's filter plugins about them. It serves Deschedule and
/// Balance; elsewhere every pod is refused.
#[derive(Clone, Copy, Debug)]
pub struct Evictor<'a>(&'a Handle<'a>);

/// What came of asking for an eviction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Eviction {
    /// The pod has left the cycle's view.
    Evicted,
    /// The pod stays, which is no failure of the fake.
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

impl<'a> Handle<'a> {
    pub(super) fn new(access: &'a Access) -> Self {
        Self { access, cluster: access.world().cluster().clone() }
    }

    /// A copy of the cluster as it was when the closure was called.
    pub fn cluster(&self) -> &Cluster {
        &self.cluster
    }

    /// The name that the fake is registered under.
    pub fn plugin(&self) -> &str {
        self.access.plugin()
    }

    /// A name for this configured plugin that no other in the run has, in any profile.
    pub fn instance_id(&self) -> &str {
        self.access.instance_id()
    }

    /// The args that the guest was created with.
    ///
    /// # Errors
    /// If they do not read as a `T`.
    pub fn args<T: DeserializeOwned>(&self) -> Result<T> {
        T::deserialize(self.access.args())
            .map_err(|why| Error::Invalid(format!("args of {}: {why}", self.plugin())))
    }

    /// The run's clock.
    pub fn now(&self) -> SystemTime {
        self.access.world().now().into()
    }

    /// Adds a line to the fake's log in the report.
    pub fn log(&self, message: &str) {
        self.access.log(message);
    }

    /// The profile's evictor.
    pub fn evictor(&self) -> Evictor<'_> {
        Evictor(self)
    }

    /// A pod that has left cannot be found by name, but keeps its id.
    #[track_caller]
    fn id_of(&self, pod: Pod<'_>) -> PodId {
        if std::ptr::eq(pod.cluster, &self.cluster) {
            return pod.id;
        }
        match self.cluster.find_pod(pod.namespace(), pod.name()) {
            Some(id) => id,
            None => panic!("the run's cluster has no pod {pod}"),
        }
    }
}

/// For scheduler points. In the descheduler these find nothing and change nothing.
impl Handle<'_> {
    fn scheduling(&self) -> Option<&dyn Scheduling> {
        match self.access.services() {
            Services::Scheduler(scheduling) => Some(&**scheduling),
            Services::Descheduler(_) | Services::None => None,
        }
    }

    fn listed(&self, list: impl FnOnce(&dyn Scheduling) -> Vec<PodId>) -> Vec<Pod<'_>> {
        let ids = self.scheduling().map(list).unwrap_or_default();
        ids.into_iter().map(|id| Pod { cluster: &self.cluster, id }).collect()
    }

    /// Reads what this fake stored under a key for the pod being scheduled.
    pub fn read_state(&self, key: &str) -> Option<Vec<u8>> {
        self.scheduling()?.read_state(key)
    }

    /// Stores bytes until the pod's attempt ends.
    pub fn write_state(&self, key: &str, value: impl Into<Vec<u8>>) {
        if let Some(scheduling) = self.scheduling() {
            scheduling.write_state(key.into(), value.into(), Visibility::Own);
        }
    }

    /// For PostFilter: would the pod pass the filters on this node, without some of the node's
    /// pods and with some unscheduled ones added to it? [`Reaction::Pass`] says yes.
    ///
    /// # Panics
    /// If a removed pod is not on the node, an added one is not unscheduled, or one is named twice.
    #[track_caller]
    pub fn what_if(&self, node: Node<'_>, removed: &[Pod<'_>], added: &[Pod<'_>]) -> Reaction {
        let at_post_filter = self.access.point == Some(Point::PostFilter);
        let Some(scheduling) = self.scheduling().filter(|_| at_post_filter) else {
            return Reaction::fail("only PostFilter may ask that");
        };
        let Some(id) = self.cluster.find_node(node.name()) else {
            panic!("the run's cluster has no node {node}");
        };
        let ids = |pods: &[Pod<'_>]| pods.iter().map(|pod| self.id_of(*pod)).collect_vec();
        let (gone, new) = (ids(removed), ids(added));
        assert!(
            gone.iter().all(|pod| self.cluster.pods_on(id).contains(pod))
                && new.iter().all(|pod| self.cluster.is_unscheduled(*pod))
                && gone.iter().chain(&new).all_unique(),
            "a what-if on {node} cannot remove {removed:?} and add {added:?}"
        );
        let status = scheduling.what_if(id, &gone, &new);
        let reasons = status.reasons.join(", ");
        match status.code {
            Code::Success => Reaction::Pass,
            Code::Unschedulable => Reaction::Reject(reasons),
            Code::UnschedulableAndUnresolvable => Reaction::Unresolvable(reasons),
            Code::Pending => Reaction::Pending(reasons),
            Code::Error | Code::Wait | Code::Skip => Reaction::Fail(reasons),
        }
    }

    /// The pods that wait at Permit.
    pub fn waiting_pods(&self) -> Vec<Pod<'_>> {
        self.listed(|scheduling| scheduling.waiting_pods())
    }

    /// Ends this fake's wait for a pod. False if the pod is not waiting.
    pub fn allow_waiting(&self, pod: Pod<'_>) -> bool {
        self.scheduling().is_some_and(|scheduling| scheduling.allow_waiting(self.id_of(pod)))
    }

    /// Rejects a waiting pod, which is then unreserved. False if the pod is not waiting.
    pub fn reject_waiting(&self, pod: Pod<'_>, reason: &str) -> bool {
        (self.scheduling())
            .is_some_and(|scheduling| scheduling.reject_waiting(self.id_of(pod), reason.into()))
    }

    /// The pods that have no node and are not waiting, the current one included until it is
    /// reserved.
    pub fn unscheduled_pods(&self) -> Vec<Pod<'_>> {
        self.listed(|scheduling| scheduling.unscheduled_pods())
    }
}

impl fmt::Debug for Handle<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Handle").field("instance_id", &self.instance_id()).finish_non_exhaustive()
    }
}

impl<'a> Evictor<'a> {
    fn service(self) -> Option<&'a dyn sandbox::Evictor> {
        match (self.0.access.services(), self.0.access.point) {
            (Services::Descheduler(evictor), Some(point)) if point.may_evict() => Some(&**evictor),
            _ => None,
        }
    }

    fn passes(self, point: FilterPoint, pod: Pod<'_>) -> bool {
        self.service().is_some_and(|evictor| evictor.filter(point, &[self.0.id_of(pod)]) == [true])
    }

    /// Whether both filter points let the pod go.
    pub fn allows(self, pod: Pod<'_>) -> bool {
        self.filter(pod) && self.pre_eviction_filter(pod)
    }

    /// Whether the Filter plugins let the pod be considered.
    pub fn filter(self, pod: Pod<'_>) -> bool {
        self.passes(FilterPoint::Filter, pod)
    }

    /// Whether the PreEvictionFilter plugins let the pod go.
    pub fn pre_eviction_filter(self, pod: Pod<'_>) -> bool {
        self.passes(FilterPoint::PreEviction, pod)
    }

    /// Evicts a pod. Limits and disruption budgets hold, but as upstream, the filters are not asked.
    pub fn evict(self, pod: Pod<'_>, aim: Aim, reason: &str) -> Eviction {
        let outcome = match self.service() {
            Some(evictor) => evictor.evict(self.0.id_of(pod), aim, reason.into()),
            None => Err(Refusal::new(Cause::Denied, "only Deschedule and Balance may evict")),
        };
        outcome.map_or_else(Eviction::Refused, |()| Eviction::Evicted)
    }
}
