//! What a closure in a test is asked.

use std::fmt;

use super::Handle;
use crate::Point;
use crate::cluster::{Node, NodeId, Pod, PodId};
use crate::sandbox::script::wire;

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

impl Step {
    pub(super) fn of(action: &wire::Action) -> Option<Self> {
        action.step.map(|step| match step {
            wire::Step::Unreserve => Self::Unreserve,
            wire::Step::AddPod => Self::AddPod,
            wire::Step::RemovePod => Self::RemovePod,
        })
    }
}

/// One question to a fake. Points that judge pods or nodes ask about one at a time.
///
/// Its pods and nodes are read-only views of the cluster as it was when the closure was called.
pub struct Action<'a> {
    handle: &'a Handle<'a>,
    point: Point,
    asked: &'a wire::Action,
    pods: Vec<Pod<'a>>,
    nodes: Vec<Node<'a>>,
}

impl<'a> Action<'a> {
    pub(super) fn new(handle: &'a Handle<'a>, point: Point, asked: &'a wire::Action) -> Self {
        let cluster = handle.cluster();
        let pods = asked.pods.iter().map(|&id| Pod { cluster, id: PodId(id) }).collect();
        let nodes = asked.nodes.iter().map(|&id| Node { cluster, id: NodeId(id) }).collect();
        Self { handle, point, asked, pods, nodes }
    }

    /// The extension point.
    pub fn point(&self) -> Point {
        self.point
    }

    /// None for the function that the point is named after.
    pub fn step(&self) -> Option<Step> {
        Step::of(self.asked)
    }

    /// The fake's handle.
    pub fn handle(&self) -> &'a Handle<'a> {
        self.handle
    }

    /// The pod being judged or scheduled. None at Deschedule, Balance and QueueSort.
    pub fn pod(&self) -> Option<Pod<'a>> {
        Some(Pod { cluster: self.handle.cluster(), id: PodId(self.asked.pod?) })
    }

    /// The node being judged, at Filter and Score and in a what-if, or the chosen one from Reserve
    /// on.
    pub fn node(&self) -> Option<Node<'a>> {
        Some(Node { cluster: self.handle.cluster(), id: NodeId(self.asked.node?) })
    }

    /// The queue at QueueSort, or the pods that a what-if adds or removes.
    pub fn pods(&self) -> &[Pod<'a>] {
        &self.pods
    }

    /// The nodes of a Deschedule, Balance or PreScore.
    pub fn nodes(&self) -> &[Node<'a>] {
        &self.nodes
    }

    /// At PostFilter, why a node was ruled out.
    pub fn rejection(&self, node: Node<'_>) -> Option<&'a str> {
        let id = self.handle.cluster().find_node(node.name())?;
        self.asked.rejections.get(id.index()).map(String::as_str)
    }
}

impl fmt::Debug for Action<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Action")
            .field("point", &self.point)
            .field("step", &self.step())
            .field("pod", &self.pod())
            .field("node", &self.node())
            .field("pods", &self.pods)
            .field("nodes", &self.nodes)
            .finish()
    }
}
