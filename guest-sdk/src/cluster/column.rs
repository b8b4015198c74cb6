//! Whole columns for tight loops, and classes for working something out once.

use std::marker::PhantomData;
use std::rc::Rc;

use super::cache;
use super::slot::{Amount, Plain, Slot};
use super::store::ABSENT;
use crate::{Node, Pod, Resource};

/// One number of every pod or every node, as it was when the column was taken.
///
/// Take it for one call and let it go: a column that is still held has to be copied when the
/// cluster changes.
#[derive(Clone, Debug)]
pub struct Column<Id> {
    values: Rc<Vec<i64>>,
    id: PhantomData<Id>,
}

impl<Id: Into<u32>> Column<Id> {
    pub(crate) fn of(slot: Slot) -> Self {
        Self { values: cache::snapshot(slot), id: PhantomData }
    }

    /// The number, unless it is absent or the pod is newer than the column.
    #[inline(always)]
    pub fn get(&self, id: Id) -> Option<i64> {
        cache::present(self.values.get(id.into() as usize).copied().unwrap_or(ABSENT))
    }

    /// The number, or 0 if it is absent.
    #[inline(always)]
    pub fn or_zero(&self, id: Id) -> i64 {
        self.get(id).unwrap_or(0)
    }

    /// All numbers, by id. An absent one is `i64::MIN`.
    #[inline(always)]
    pub fn as_slice(&self) -> &[i64] {
        &self.values
    }
}

/// A number that pods have. Each is described at its accessor on [`Pod`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum PodNumber {
    /// The id of [`Pod::node`].
    Node,
    /// [`Pod::priority`].
    Priority,
    /// [`Pod::created`], in milliseconds since 1970.
    Created,
    /// [`Pod::started`], in milliseconds since 1970.
    Started,
    /// [`Pod::request`].
    Request(Resource),
    /// [`Pod::held`].
    Held(Resource),
    /// [`Pod::scored`].
    Scored(Resource),
    /// [`Pod::usage`].
    Usage(Resource),
}

impl PodNumber {
    /// This number of every pod.
    pub fn column(self) -> Column<Pod> {
        Column::of(match self {
            Self::Node => Plain::Node.slot(),
            Self::Priority => Plain::Priority.slot(),
            Self::Created => Plain::Created.slot(),
            Self::Started => Plain::Started.slot(),
            Self::Request(resource) => resource.slot(Amount::Request),
            Self::Held(resource) => resource.slot(Amount::Held),
            Self::Scored(resource) => resource.slot(Amount::Scored),
            Self::Usage(resource) => resource.slot(Amount::Usage),
        })
    }
}

/// A number that nodes have. Each is described at its accessor on [`Node`]. Yes is 1 and no is 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum NodeNumber {
    /// [`Node::is_unschedulable`].
    Unschedulable,
    /// [`Node::allocatable`]; absent if the node does not list the resource.
    Allocatable(Resource),
    /// [`Node::capacity`]; absent if the node does not list the resource.
    Capacity(Resource),
    /// [`Node::requested`].
    Requested(Resource),
    /// [`Node::held`].
    Held(Resource),
    /// [`Node::scored`].
    Scored(Resource),
    /// [`Node::usage`].
    Usage(Resource),
    /// Changes whenever its pods do, in a what-if too: kube-scheduler's generation of a node.
    PodsRevision,
}

impl NodeNumber {
    /// This number of every node.
    pub fn column(self) -> Column<Node> {
        Column::of(match self {
            Self::Unschedulable => Plain::NodeUnschedulable.slot(),
            Self::Allocatable(resource) => resource.slot(Amount::NodeAllocatable),
            Self::Capacity(resource) => resource.slot(Amount::NodeCapacity),
            Self::Requested(resource) => resource.slot(Amount::NodeRequested),
            Self::Held(resource) => resource.slot(Amount::NodeHeld),
            Self::Scored(resource) => resource.slot(Amount::NodeScored),
            Self::Usage(resource) => resource.slot(Amount::NodeUsage),
            Self::PodsRevision => Plain::NodePodsRevision.slot(),
        })
    }
}

macro_rules! value_fields {
    ($(#[$doc:meta])* $name:ident by $read:ident { $($variant:ident $slot:ident $accessor:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum $name {
            $(#[doc = concat!("[`", $accessor, "`].")] $variant,)*
        }

        impl $name {
            #[inline(always)]
            pub(crate) fn class_of(self, id: u32) -> Class {
                let field = match self {
                    $(Self::$variant => Plain::$slot,)*
                };
                Class(cache::class_index(cache::$read(field.slot(), id)))
            }
        }
    };
}

value_fields! {
    /// A value by which [`Pod::class`] groups pods.
    PodValue by raw {
        Namespace Namespace "Pod::namespace",
        Labels Labels "Pod::labels",
        Annotations Annotations "Pod::annotations",
        Owners Owners "Pod::owners",
        Tolerations Tolerations "Pod::tolerations",
        NodeAffinity NodeAffinity "Pod::node_affinity",
        PodAffinity PodAffinity "Pod::pod_affinity",
        Spread Spread "Pod::spread",
        Containers Containers "Pod::containers",
        HostPorts HostPorts "Pod::host_ports",
        Resources Resources "Pod::resources",
        Claims Claims "Pod::claims",
        States States "Pod::states",
        Conditions Conditions "Pod::conditions",
    }
}

value_fields! {
    /// A value by which [`Node::class`] groups nodes.
    NodeValue by raw_of_node {
        Labels NodeLabels "Node::labels",
        Annotations NodeAnnotations "Node::annotations",
        Taints NodeTaints "Node::taints",
        Conditions NodeConditions "Node::conditions",
    }
}

/// Stands for one value of one field, for as long as the plugin lives or, for a node's field, until
/// it is told that nodes have changed.
///
/// Pods or nodes of one class have the same value, but equal values may be in different classes.
/// Classes of different fields are unrelated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Class(u32);

impl Class {
    /// A small number, for indexing a table.
    #[inline(always)]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// Something worked out once for each class of one field.
///
/// ```
/// # use kubetrial_guest::prelude::*;
/// fn tolerates(memo: &mut ByClass<NodeSet>, handle: &Handle, pod: Pod, node: Node) -> bool {
///     let class = pod.class(PodValue::Tolerations);
///     memo.get_or_insert_with(class, || handle.tolerated_nodes(pod, Effects::ALL)).contains(node)
/// }
/// ```
#[derive(Clone, Debug)]
pub struct ByClass<T>(Vec<Option<T>>);

impl<T> ByClass<T> {
    /// An empty table.
    pub const fn new() -> Self {
        Self(Vec::new())
    }

    /// What is known of a class.
    #[inline]
    pub fn get(&self, class: Class) -> Option<&T> {
        self.0.get(class.index())?.as_ref()
    }

    /// What is known of a class, which `make` works out the first time.
    #[inline]
    pub fn get_or_insert_with(&mut self, class: Class, make: impl FnOnce() -> T) -> &mut T {
        if self.0.len() <= class.index() {
            self.0.resize_with(class.index() + 1, || None);
        }
        self.0[class.index()].get_or_insert_with(make)
    }
}

impl<T> Default for ByClass<T> {
    fn default() -> Self {
        Self::new()
    }
}
