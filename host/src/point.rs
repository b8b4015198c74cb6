//! The extension points of the descheduler and the scheduler.

use std::fmt;

use serde::{Serialize, Serializer};

macro_rules! points {
    ($($(#[$doc:meta])* $point:ident = $interface:literal,)*) => {
        /// An extension point. It displays and serializes under upstream's name, so both
        /// frameworks' filter points read `Filter`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum Point {
            $($(#[$doc])* $point,)*
        }

        impl Point {
            pub(crate) const ALL: &[Self] = &[$(Self::$point),*];

            /// The name of its interface in the WIT, by which descriptors list it.
            pub(crate) fn interface(self) -> &'static str {
                match self {
                    $(Self::$point => $interface,)*
                }
            }
        }
    };
}

points! {
    /// Evicts pods, judging each alone.
    Deschedule = "deschedule",
    /// Evicts pods to even out the cluster.
    Balance = "balance",
    /// The descheduler's Filter: says which pods may be considered for eviction.
    EvictorFilter = "evictor-filter",
    /// Has the last word before an eviction.
    PreEvictionFilter = "pre-eviction-filter",
    /// Keeps a pod out of the scheduling queue.
    PreEnqueue = "pre-enqueue",
    /// Orders the scheduling queue.
    QueueSort = "queue-sort",
    /// Runs once for a pod, before Filter.
    PreFilter = "pre-filter",
    /// AddPod and RemovePod, which keep PreFilter's state true during a what-if.
    PreFilterExtensions = "pre-filter-extensions",
    /// The scheduler's Filter: says which nodes can run a pod.
    Filter = "filter",
    /// Runs when no node passed.
    PostFilter = "post-filter",
    /// Runs once with the feasible nodes, before Score.
    PreScore = "pre-score",
    /// Ranks the feasible nodes.
    Score = "score",
    /// Reserve and Unreserve.
    Reserve = "reserve",
    /// Lets a reserved pod go on, rejects it, or makes it wait.
    Permit = "permit",
    /// Runs before Bind.
    PreBind = "pre-bind",
    /// Binds a pod to its node.
    Bind = "bind",
    /// Runs after a pod is bound.
    PostBind = "post-bind",
}

impl Point {
    pub(crate) fn from_interface(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|point| point.interface() == name)
    }

    /// Whether it is a point of the descheduler, and not of the scheduler.
    pub(crate) fn is_descheduler(self) -> bool {
        self.may_evict() || matches!(self, Self::EvictorFilter | Self::PreEvictionFilter)
    }

    pub(crate) fn may_evict(self) -> bool {
        matches!(self, Self::Deschedule | Self::Balance)
    }
}

impl fmt::Display for Point {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::EvictorFilter => f.pad("Filter"),
            other => f.pad(&format!("{other:?}")),
        }
    }
}

impl Serialize for Point {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
