use std::fmt;
use std::rc::Rc;
use std::time::{Duration, SystemTime};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::slot::{Amount, HAS_ANNOTATION, Plain, Slot};
use super::values::{
    AffinityTerm, Condition, Container, HostPort, NodeAffinity, Owner, Phase, PodResources,
    QosClass, SpreadConstraint, States, Toleration,
};
use super::{cache, time};
use crate::bindings::{cluster, objects};
use crate::handle::objects::decode_object;
use crate::{Class, Error, Handle, Labels, Node, PodValue, ReadError, Resource, Result, json};

/// A pod: an id that is cheap to copy, compare and store.
///
/// Numbers cost a few nanoseconds to read. Values behind an `Rc` are decoded once for all pods
/// that share them. A pod that has left the cluster stays readable. It displays as
/// `namespace/name`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Pod(u32);

impl Pod {
    /// The pod with this id. Using an id that the host never gave out stops the plugin.
    #[inline(always)]
    pub const fn from_id(id: u32) -> Self {
        Self(id)
    }

    /// Its id. Ids count up from 0, and are never reused while the plugin lives.
    #[inline(always)]
    pub const fn id(self) -> u32 {
        self.0
    }

    /// Its id, for indexing a table.
    #[inline(always)]
    pub const fn index(self) -> usize {
        self.0 as usize
    }

    /// Its name, without the namespace.
    pub fn name(self) -> String {
        cluster::pod_name(self.0)
    }

    /// Its namespace.
    pub fn namespace(self) -> Rc<str> {
        self.text(Plain::Namespace)
    }

    /// Its UID.
    pub fn uid(self) -> String {
        cluster::pod_uid(self.0)
    }

    /// Where it is bound or reserved, or was when it left.
    #[inline]
    pub fn node(self) -> Option<Node> {
        self.number(Plain::Node.slot()).map(|id| Node::from_id(id as u32))
    }

    /// Whether it has left the cluster, as an evicted pod has.
    #[inline]
    pub fn is_removed(self) -> bool {
        self.flag(Plain::Removed)
    }

    /// Whether it has a deletion timestamp.
    #[inline]
    pub fn is_terminating(self) -> bool {
        self.flag(Plain::Terminating)
    }

    /// Whether its Ready condition is True.
    #[inline]
    pub fn is_ready(self) -> bool {
        self.flag(Plain::Ready)
    }

    /// Whether it has Succeeded or Failed.
    #[inline]
    pub fn is_finished(self) -> bool {
        self.flag(Plain::Finished)
    }

    /// Whether a DaemonSet owns it.
    #[inline]
    pub fn is_daemon(self) -> bool {
        self.flag(Plain::Daemon)
    }

    /// Whether it has an emptyDir or hostPath volume.
    #[inline]
    pub fn has_local_storage(self) -> bool {
        self.flag(Plain::LocalStorage)
    }

    /// Whether it has the annotation, whatever the value. Takes a `&str`, or an [`AnnotationKey`].
    #[inline]
    pub fn has_annotation(self, key: impl Into<AnnotationKey>) -> bool {
        cache::raw(key.into().0, self.0) > 0
    }

    /// Its `spec.priority`. Kubernetes ranks a pod without one as 0.
    #[inline]
    pub fn priority(self) -> Option<i32> {
        self.number(Plain::Priority.slot()).map(|priority| priority as i32)
    }

    /// When it was created.
    pub fn created(self) -> Option<SystemTime> {
        self.number(Plain::Created.slot()).map(time)
    }

    /// Its `status.startTime`.
    pub fn started(self) -> Option<SystemTime> {
        self.number(Plain::Started.slot()).map(time)
    }

    /// How long ago it was created, by the run's clock.
    pub fn age(self) -> Option<Duration> {
        self.created().map(|created| Handle.since(created))
    }

    /// Restarts, summed over its containers.
    #[inline]
    pub fn restarts(self) -> u32 {
        self.count(Plain::Restarts)
    }

    /// Restarts, summed over its init containers.
    #[inline]
    pub fn init_restarts(self) -> u32 {
        self.count(Plain::InitRestarts)
    }

    /// How many [`owners`](Self::owners) it has.
    #[inline]
    pub fn owner_count(self) -> u32 {
        self.count(Plain::OwnerCount)
    }

    /// How many [`claims`](Self::claims) it has.
    #[inline]
    pub fn claim_count(self) -> u32 {
        self.count(Plain::ClaimCount)
    }

    /// How many claims, ephemeral volumes and [`disks`](Self::disks) it has together.
    #[inline]
    pub fn volume_count(self) -> u32 {
        self.count(Plain::VolumeCount)
    }

    /// How many dynamic resource claims it has.
    #[inline]
    pub fn resource_claim_count(self) -> u32 {
        self.count(Plain::ResourceClaimCount)
    }

    /// How many [`host_ports`](Self::host_ports) it has.
    #[inline]
    pub fn host_port_count(self) -> u32 {
        self.count(Plain::HostPortCount)
    }

    /// How many [`gates`](Self::gates) it has.
    #[inline]
    pub fn gate_count(self) -> u32 {
        self.count(Plain::GateCount)
    }

    /// How many terms its [`pod_affinity`](Self::pod_affinity) has, of any kind.
    #[inline]
    pub fn pod_affinity_terms(self) -> u32 {
        self.count(Plain::PodAffinityTerms)
    }

    /// How many of those terms are required anti-affinity.
    #[inline]
    pub fn required_anti_affinity_terms(self) -> u32 {
        self.count(Plain::RequiredAntiAffinityTerms)
    }

    /// What its spec asks for, with init containers, sidecars, pod-level requests and overhead.
    #[inline]
    pub fn request(self, resource: Resource) -> i64 {
        cache::amount_of_pod(resource.slot(Amount::Request), self.0)
    }

    /// Like [`request`](Self::request), but a container that is being resized counts the larger of
    /// its spec and its status, as in kube-scheduler.
    #[inline]
    pub fn held(self, resource: Resource) -> i64 {
        cache::amount_of_pod(resource.slot(Amount::Held), self.0)
    }

    /// What kube-scheduler's resource score counts for it as the incoming pod: pod-level requests
    /// are ignored, and a container that names no cpu or memory counts 100m or 200Mi.
    #[inline]
    pub fn scored(self, resource: Resource) -> i64 {
        cache::amount_of_pod(resource.slot(Amount::Scored), self.0)
    }

    /// Its measured use, if there are metrics.
    #[inline]
    pub fn usage(self, resource: Resource) -> Option<i64> {
        self.number(resource.slot(Amount::Usage))
    }

    /// Its phase.
    pub fn phase(self) -> Phase {
        cache::value::<Phase, _>(Plain::Phase.slot(), self.0)
    }

    /// Its quality-of-service class.
    pub fn qos_class(self) -> QosClass {
        cache::value::<QosClass, _>(Plain::QosClass.slot(), self.0)
    }

    /// Its `spec.schedulerName`.
    pub fn scheduler_name(self) -> Rc<str> {
        self.text(Plain::SchedulerName)
    }

    /// Whether it may preempt others: its `preemptionPolicy` is not `Never`.
    pub fn may_preempt(self) -> bool {
        &*self.text(Plain::PreemptionPolicy) != "Never"
    }

    /// Its labels.
    pub fn labels(self) -> Rc<Labels> {
        self.shared(Plain::Labels)
    }

    /// Its annotations, without the last-applied configuration.
    pub fn annotations(self) -> Rc<Labels> {
        self.shared(Plain::Annotations)
    }

    /// The same, with those that plugins have [written](Handle::annotate) since.
    pub fn current_annotations(self) -> Rc<Labels> {
        self.shared(Plain::CurrentAnnotations)
    }

    /// The requests and limits of each container. This is decoded for each pod, unlike
    /// [`request`](Self::request).
    pub fn container_resources(self) -> Rc<PodResources> {
        self.shared(Plain::ContainerResources)
    }

    /// Its owner references.
    pub fn owners(self) -> Rc<[Owner]> {
        self.list(Plain::Owners)
    }

    /// Its tolerations.
    pub fn tolerations(self) -> Rc<[Toleration]> {
        self.list(Plain::Tolerations)
    }

    /// Its `nodeSelector` and node affinity.
    pub fn node_affinity(self) -> Rc<NodeAffinity> {
        self.shared(Plain::NodeAffinity)
    }

    /// Its pod affinity and anti-affinity terms.
    pub fn pod_affinity(self) -> Rc<[AffinityTerm]> {
        self.list(Plain::PodAffinity)
    }

    /// Its topology spread constraints.
    pub fn spread(self) -> Rc<[SpreadConstraint]> {
        self.list(Plain::Spread)
    }

    /// Its containers, init containers and sidecars.
    pub fn containers(self) -> Rc<[Container]> {
        self.list(Plain::Containers)
    }

    /// The host ports of its main containers and sidecars.
    pub fn host_ports(self) -> Rc<[HostPort]> {
        self.list(Plain::HostPorts)
    }

    /// The resources that it requests, even with an amount of 0.
    pub fn resources(self) -> Rc<[Resource]> {
        self.list(Plain::Resources)
    }

    /// The names of its PersistentVolumeClaims.
    pub fn claims(self) -> Rc<[String]> {
        self.list(Plain::Claims)
    }

    /// The names of the claims of its ephemeral volumes.
    pub fn ephemeral_claims(self) -> Rc<[String]> {
        self.list(Plain::EphemeralClaims)
    }

    /// The disks that it mounts without a claim.
    pub fn disks(self) -> Rc<[crate::values::Disk]> {
        self.list(Plain::Disks)
    }

    /// The images that it mounts as volumes.
    pub fn image_volumes(self) -> Rc<[String]> {
        self.list(Plain::ImageVolumes)
    }

    /// Its ResourceClaims.
    pub fn resource_claims(self) -> Rc<[crate::values::PodResourceClaim]> {
        self.list(Plain::ResourceClaims)
    }

    /// The names of its scheduling gates.
    pub fn gates(self) -> Rc<[String]> {
        self.list(Plain::Gates)
    }

    /// Its status reason and the states of its containers.
    pub fn states(self) -> Rc<States> {
        self.shared(Plain::States)
    }

    /// Its conditions.
    pub fn conditions(self) -> Rc<[Condition]> {
        self.list(Plain::Conditions)
    }

    /// Which pods share one of its values. See [`ByClass`](crate::ByClass).
    #[inline(always)]
    pub fn class(self, value: PodValue) -> Class {
        value.class_of(self.0)
    }

    /// A field by its name in the WIT, for one that this version has no accessor for.
    pub fn field<T: DeserializeOwned>(self, name: &str) -> Result<T> {
        Ok(json::decode(&cluster::pod_field(self.0, name).map_err(Error::msg)?)?)
    }

    /// The whole pod as it was read or made, decoded as k8s-openapi's type or a narrow struct of
    /// your own. Needs the grant `read:Pod`.
    pub fn object<T: DeserializeOwned>(self) -> Result<T, ReadError> {
        decode_object("Pod", &objects::pod_object(self.0)?)
    }

    #[inline(always)]
    fn number(self, slot: Slot) -> Option<i64> {
        cache::present(cache::raw(slot, self.0))
    }

    #[inline(always)]
    fn flag(self, field: Plain) -> bool {
        cache::raw(field.slot(), self.0) > 0
    }

    #[inline(always)]
    fn count(self, field: Plain) -> u32 {
        cache::raw(field.slot(), self.0).clamp(0, u32::MAX.into()) as u32
    }

    fn text(self, field: Plain) -> Rc<str> {
        cache::value::<String, _>(field.slot(), self.0)
    }

    fn shared<T: DeserializeOwned + Default + 'static>(self, field: Plain) -> Rc<T> {
        cache::value::<T, _>(field.slot(), self.0)
    }

    fn list<T: DeserializeOwned + 'static>(self, field: Plain) -> Rc<[T]> {
        cache::value::<Vec<T>, _>(field.slot(), self.0)
    }
}

impl From<Pod> for u32 {
    #[inline(always)]
    fn from(pod: Pod) -> Self {
        pod.0
    }
}

impl fmt::Display for Pod {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", cluster::pod_namespace(self.0), self.name())
    }
}

/// An annotation's key that has been looked up once, for asking about many pods.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AnnotationKey(Slot);

impl From<&str> for AnnotationKey {
    fn from(key: &str) -> Self {
        Self(cache::keyed(HAS_ANNOTATION, key))
    }
}

pub(crate) fn pods(ids: Vec<u32>) -> Vec<Pod> {
    ids.into_iter().map(Pod).collect()
}

pub(crate) fn pod_ids(pods: &[Pod]) -> Vec<u32> {
    pods.iter().map(|pod| pod.0).collect()
}
