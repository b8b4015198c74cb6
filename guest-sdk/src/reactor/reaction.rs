//! What a reactor answers.

use std::time::Duration;

use crate::{Candidate, Error, Node, Pod};

/// What a reactor makes of an action. One that has no meaning at the action's point is an error.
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
    OnlyNodes(Vec<Node>),
    /// At QueueSort: the whole queue, first to be tried first.
    Order(Vec<Pod>),
    /// At PostFilter: these victims make room.
    Preempt(Candidate),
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
}

impl From<Error> for Reaction {
    fn from(error: Error) -> Self {
        Self::Fail(format!("{error:#}"))
    }
}
