//! What a reactor is asked.

use std::fmt;

use crate::{Handle, Node, Pod, Status, Statuses};

macro_rules! points {
    ($($point:ident = $interface:literal,)*) => {
        /// An extension point. It displays under upstream's name, so both frameworks' filter
        /// points read `Filter`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Point {
            $(#[doc = concat!("See [`", stringify!($point), "`](crate::", stringify!($point), ").")]
            $point,)*
        }

        impl Point {
            /// The name of its interface in the WIT, such as `pre-filter`.
            pub fn interface(self) -> &'static str {
                match self {
                    $(Self::$point => $interface,)*
                }
            }

            /// The point whose interface has this name.
            pub fn from_interface(name: &str) -> Option<Self> {
                [$(Self::$point),*].into_iter().find(|point| point.interface() == name)
            }
        }
    };
}

points! {
    Deschedule = "deschedule",
    Balance = "balance",
    EvictorFilter = "evictor-filter",
    PreEvictionFilter = "pre-eviction-filter",
    PreEnqueue = "pre-enqueue",
    QueueSort = "queue-sort",
    PreFilter = "pre-filter",
    PreFilterExtensions = "pre-filter-extensions",
    Filter = "filter",
    PostFilter = "post-filter",
    PreScore = "pre-score",
    Score = "score",
    Reserve = "reserve",
    Permit = "permit",
    PreBind = "pre-bind",
    Bind = "bind",
    PostBind = "post-bind",
}

impl fmt::Display for Point {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::EvictorFilter => f.write_str("Filter"),
            other => write!(f, "{other:?}"),
        }
    }
}

/// Which function was called, at the points that have two.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Step {
    /// At [`Point::Reserve`]: the pod has lost its place.
    Unreserve,
    /// At [`Point::PreFilterExtensions`]: a what-if adds [`Action::pods`] to the node.
    AddPod,
    /// At [`Point::PreFilterExtensions`]: a what-if takes [`Action::pods`] off the node.
    RemovePod,
}

/// One question from the host. Points that judge pods or nodes ask about one at a time.
#[derive(Clone, Copy, Debug)]
pub struct Action<'a> {
    pub(super) point: Point,
    pub(super) step: Option<Step>,
    pub(super) handle: &'a Handle,
    pub(super) pod: Option<Pod>,
    pub(super) node: Option<Node>,
    pub(super) pods: &'a [Pod],
    pub(super) nodes: &'a [Node],
    pub(super) rejections: Option<&'a Statuses>,
}

impl<'a> Action<'a> {
    pub(super) fn at(point: Point, handle: &'a Handle) -> Self {
        let (step, pod, node, rejections) = Default::default();
        Self { point, step, handle, pod, node, pods: &[], nodes: &[], rejections }
    }

    pub(super) fn about(point: Point, handle: &'a Handle, pod: Pod) -> Self {
        Self { pod: Some(pod), ..Self::at(point, handle) }
    }

    pub(super) fn placing(point: Point, handle: &'a Handle, pod: Pod, node: Node) -> Self {
        Self { node: Some(node), ..Self::about(point, handle, pod) }
    }

    /// The extension point.
    pub fn point(&self) -> Point {
        self.point
    }

    /// None for the function that the point is named after.
    pub fn step(&self) -> Option<Step> {
        self.step
    }

    /// The plugin's handle.
    pub fn handle(&self) -> &'a Handle {
        self.handle
    }

    /// The pod being judged or scheduled. None at Deschedule, Balance and QueueSort.
    pub fn pod(&self) -> Option<Pod> {
        self.pod
    }

    /// The node being judged, at Filter and Score and in a what-if, or the chosen one from Reserve
    /// on.
    pub fn node(&self) -> Option<Node> {
        self.node
    }

    /// The queue at QueueSort, or the pods that a what-if adds or removes.
    pub fn pods(&self) -> &'a [Pod] {
        self.pods
    }

    /// The nodes of a Deschedule, Balance or PreScore.
    pub fn nodes(&self) -> &'a [Node] {
        self.nodes
    }

    /// At PostFilter, why a node was ruled out.
    pub fn rejection(&self, node: Node) -> Option<&'a Status> {
        self.rejections.map(|statuses| statuses.at(node.index()))
    }
}
