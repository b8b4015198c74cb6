//! What a reactor answers.

use std::time::Duration;

use crate::Error;
use crate::sandbox::script::wire;

/// What a reactor makes of an action. One that has no meaning at the action's point is the fake's
/// error, as is a name that the cluster lacks. Pods are written `namespace/name`, or by name alone
/// in `default`.
///
/// Unreserve and PostBind have no answer, so there a reaction only ends the chain.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reaction {
    /// Leaves the action to the next reactor. If none handles it, that is the error
    /// `unhandled "Deschedule" action`, with the name of its point.
    NotHandled,
    /// Success, at any point: the pod may go, the node fits, the queue keeps its order, the score
    /// is 0.
    Pass,
    /// The plugin's error, at any point.
    Fail(String),
    /// The descheduler's filters keep the pod. For the scheduler it is Unschedulable.
    Reject(String),
    /// The scheduler's UnschedulableAndUnresolvable.
    Unresolvable(String),
    /// The scheduler's Pending.
    Pending(String),
    /// The scheduler's Skip.
    Skip,
    /// At Permit: the pod waits for at most this long by the run's clock.
    Wait(Duration),
    /// At Score: the node's score.
    Score(i64),
    /// At PreFilter: no other node is tried.
    OnlyNodes(Vec<String>),
    /// At QueueSort: the whole queue, first to be tried first.
    Order(Vec<String>),
    /// At PostFilter: these victims make room on this node. [`Reaction::preempt`] makes one.
    #[non_exhaustive]
    Preempt {
        /// The node.
        node: String,
        /// Pods on that node.
        victims: Vec<String>,
    },
}

pub(super) fn names(named: impl IntoIterator<Item = impl ToString>) -> Vec<String> {
    named.into_iter().map(|item| item.to_string()).collect()
}

impl Reaction {
    /// [`Self::Fail`], with a message.
    pub fn fail(message: impl Into<String>) -> Self {
        Self::Fail(message.into())
    }

    /// [`Self::Reject`], with a reason.
    pub fn reject(reason: impl Into<String>) -> Self {
        Self::Reject(reason.into())
    }

    /// [`Self::OnlyNodes`], from nodes or their names.
    pub fn only_nodes(nodes: impl IntoIterator<Item = impl ToString>) -> Self {
        Self::OnlyNodes(names(nodes))
    }

    /// [`Self::Order`], from pods or their names.
    pub fn order(pods: impl IntoIterator<Item = impl ToString>) -> Self {
        Self::Order(names(pods))
    }

    /// [`Self::Preempt`], from a node and pods or their names.
    pub fn preempt(node: impl ToString, victims: impl IntoIterator<Item = impl ToString>) -> Self {
        Self::Preempt { node: node.to_string(), victims: names(victims) }
    }

    pub(super) fn into_wire(self) -> wire::Reaction {
        match self {
            Self::NotHandled => wire::Reaction::NotHandled,
            Self::Pass => wire::Reaction::Pass,
            Self::Fail(message) => wire::Reaction::Fail(message),
            Self::Reject(reason) => wire::Reaction::Reject(reason),
            Self::Unresolvable(reason) => wire::Reaction::Unresolvable(reason),
            Self::Pending(reason) => wire::Reaction::Pending(reason),
            Self::Skip => wire::Reaction::Skip,
            Self::Wait(timeout) => {
                wire::Reaction::WaitMillis(timeout.as_millis().try_into().unwrap_or(u64::MAX))
            }
            Self::Score(score) => wire::Reaction::Score(score),
            Self::OnlyNodes(nodes) => wire::Reaction::OnlyNodes(nodes),
            Self::Order(pods) => wire::Reaction::Order(pods),
            Self::Preempt { node, victims } => wire::Reaction::Preempt((node, victims)),
        }
    }
}

impl From<Error> for Reaction {
    fn from(error: Error) -> Self {
        Self::Fail(error.to_string())
    }
}
