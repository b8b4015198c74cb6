use std::fmt;
use std::rc::Rc;
use std::time::SystemTime;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::slot::{Amount, NODE_LABEL, Plain, Slot};
use super::values::{Condition, Taint};
use super::{cache, node_memo, time};
use crate::bindings::{cluster, objects};
use crate::handle::objects::decode_object;
use crate::{Class, Error, Labels, NodeValue, Pod, ReadError, Resource, Result, json};

/// A node: an id that is cheap to copy, compare and store.
///
/// The nodes, with their labels, taints and allocatable resources, do not change while a plugin
/// lives, unless it [watches them](crate::WatchNodes). It displays as its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Node(u32);

impl Node {
    /// The node with this id. Using an id that the host never gave out stops the plugin.
    #[inline(always)]
    pub const fn from_id(id: u32) -> Self {
        Self(id)
    }

    /// Its id. Ids count up from 0, without gaps.
    #[inline(always)]
    pub const fn id(self) -> u32 {
        self.0
    }

    /// Its id, for indexing a table.
    #[inline(always)]
    pub const fn index(self) -> usize {
        self.0 as usize
    }

    /// Its name.
    pub fn name(self) -> String {
        node_memo::name(self)
    }

    /// Its UID.
    pub fn uid(self) -> String {
        cluster::node_uid(self.0)
    }

    /// The pods on it, finished and terminating ones included. The host is asked only when they
    /// have changed.
    pub fn pods(self) -> Vec<Pod> {
        node_memo::pods_on(self, cache::raw_of_node(Plain::NodePodsRevision.slot(), self.0))
    }

    /// Whether it has left the cluster. It then has no labels, taints or resources.
    #[inline]
    pub fn is_removed(self) -> bool {
        cache::raw_of_node(Plain::NodeRemoved.slot(), self.0) > 0
    }

    /// Whether it is cordoned.
    #[inline]
    pub fn is_unschedulable(self) -> bool {
        cache::raw_of_node(Plain::NodeUnschedulable.slot(), self.0) > 0
    }

    /// Whether it has no Ready condition that is not True.
    #[inline]
    pub fn is_ready(self) -> bool {
        cache::raw_of_node(Plain::NodeReady.slot(), self.0) > 0
    }

    /// When it was created.
    pub fn created(self) -> Option<SystemTime> {
        self.number(Plain::NodeCreated.slot()).map(time)
    }

    /// Whether it lists the resource as allocatable, even with an amount of 0.
    #[inline]
    pub fn offers(self, resource: Resource) -> bool {
        self.number(resource.slot(Amount::NodeAllocatable)).is_some()
    }

    /// How much its pods may request in all; 0 if it does not list the resource.
    #[inline]
    pub fn allocatable(self, resource: Resource) -> i64 {
        self.number(resource.slot(Amount::NodeAllocatable)).unwrap_or(0)
    }

    /// How much it has, before what the system reserves; 0 if it does not list the resource.
    #[inline]
    pub fn capacity(self, resource: Resource) -> i64 {
        self.number(resource.slot(Amount::NodeCapacity)).unwrap_or(0)
    }

    /// The sum of [`Pod::request`] over its unfinished pods, rounded once, as the descheduler
    /// does. For [`Resource::PODS`], this and the next two are the number of those pods.
    #[inline]
    pub fn requested(self, resource: Resource) -> i64 {
        self.number(resource.slot(Amount::NodeRequested)).unwrap_or(0)
    }

    /// The sum of [`Pod::held`] over its unfinished pods, which kube-scheduler's filter goes by.
    #[inline]
    pub fn held(self, resource: Resource) -> i64 {
        self.number(resource.slot(Amount::NodeHeld)).unwrap_or(0)
    }

    /// What kube-scheduler's resource score counts for its unfinished pods.
    #[inline]
    pub fn scored(self, resource: Resource) -> i64 {
        self.number(resource.slot(Amount::NodeScored)).unwrap_or(0)
    }

    /// Its measured use, if there are metrics.
    #[inline]
    pub fn usage(self, resource: Resource) -> Option<i64> {
        self.number(resource.slot(Amount::NodeUsage))
    }

    /// The mean of its measured use, over all samples that there are.
    #[inline]
    pub fn usage_average(self, resource: Resource) -> Option<i64> {
        self.number(resource.slot(Amount::NodeUsageAverage))
    }

    /// The standard deviation of its measured use, if there are two samples or more.
    #[inline]
    pub fn usage_deviation(self, resource: Resource) -> Option<i64> {
        self.number(resource.slot(Amount::NodeUsageDeviation))
    }

    /// When its use was last measured.
    pub fn usage_time(self) -> Option<SystemTime> {
        self.number(Plain::NodeUsageTime.slot()).map(time)
    }

    /// One label's value. To compare many nodes, [`Topology`](crate::Topology) is faster.
    pub fn label(self, key: &str) -> Option<Rc<str>> {
        let slot = cache::keyed(NODE_LABEL, key);
        self.number(slot).map(|_| cache::value::<String, _>(slot, self.0))
    }

    /// Its labels.
    pub fn labels(self) -> Rc<Labels> {
        cache::value::<Labels, _>(Plain::NodeLabels.slot(), self.0)
    }

    /// Its annotations.
    pub fn annotations(self) -> Rc<Labels> {
        cache::value::<Labels, _>(Plain::NodeAnnotations.slot(), self.0)
    }

    /// Its taints.
    pub fn taints(self) -> Rc<[Taint]> {
        cache::value::<Vec<Taint>, _>(Plain::NodeTaints.slot(), self.0)
    }

    /// Its conditions.
    pub fn conditions(self) -> Rc<[Condition]> {
        cache::value::<Vec<Condition>, _>(Plain::NodeConditions.slot(), self.0)
    }

    /// Which nodes share one of its values. See [`ByClass`](crate::ByClass).
    #[inline(always)]
    pub fn class(self, value: NodeValue) -> Class {
        value.class_of(self.0)
    }

    /// A field by its name in the WIT, for one that this version has no accessor for.
    pub fn field<T: DeserializeOwned>(self, name: &str) -> Result<T> {
        Ok(json::decode(&cluster::node_field(self.0, name).map_err(Error::msg)?)?)
    }

    /// The whole node as it was read, decoded as k8s-openapi's type or a narrow struct of your
    /// own. Needs the grant `read:Node`.
    pub fn object<T: DeserializeOwned>(self) -> Result<T, ReadError> {
        decode_object("Node", &objects::node_object(self.0)?)
    }

    #[inline(always)]
    fn number(self, slot: Slot) -> Option<i64> {
        cache::present(cache::raw_of_node(slot, self.0))
    }
}

impl From<Node> for u32 {
    #[inline(always)]
    fn from(node: Node) -> Self {
        node.0
    }
}

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name())
    }
}

pub(crate) fn nodes(ids: Vec<u32>) -> Vec<Node> {
    ids.into_iter().map(Node).collect()
}

pub(crate) fn node_ids(nodes: &[Node]) -> Vec<u32> {
    nodes.iter().map(|node| node.0).collect()
}
