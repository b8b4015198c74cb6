//! The answers of the scheduler points that say more than a status.

use std::time::Duration;

use crate::bindings::statuses as wire;
use crate::cluster::pod::{pod_ids, pods};
use crate::{Node, NodeSet, Pod, Status};

/// What PreFilter answers. Make it from a [`Status`], or from the only nodes worth trying.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct PreFilterResult {
    /// Skip turns off this plugin's Filter for the pod.
    pub status: Status,
    /// If set, no other node is tried.
    pub nodes: Option<NodeSet>,
}

impl From<Status> for PreFilterResult {
    fn from(status: Status) -> Self {
        Self { status, nodes: None }
    }
}

impl From<NodeSet> for PreFilterResult {
    fn from(nodes: NodeSet) -> Self {
        Self { status: Status::SUCCESS, nodes: Some(nodes) }
    }
}

/// What PostFilter answers. Make it from a [`Status`], or from the [`Candidate`] to preempt on.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PostFilterResult {
    /// Unschedulable leaves the pod to the next PostFilter plugin. So does Pending, which says that
    /// the pod is held back on purpose.
    pub status: Status,
    /// With Success, the host removes these victims and tries the pod again.
    pub candidate: Option<Candidate>,
}

impl From<Status> for PostFilterResult {
    fn from(status: Status) -> Self {
        Self { status, candidate: None }
    }
}

impl From<Candidate> for PostFilterResult {
    fn from(candidate: Candidate) -> Self {
        Self { status: Status::SUCCESS, candidate: Some(candidate) }
    }
}

/// A node that would take the pod once the victims have gone.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Candidate {
    /// The node.
    pub node: Node,
    /// Pods on that node.
    pub victims: Vec<Pod>,
    /// How many of the victims break a disruption budget.
    pub budget_violations: u32,
}

impl Candidate {
    /// A candidate that breaks no budget.
    pub fn new(node: Node, victims: Vec<Pod>) -> Self {
        Self { node, victims, budget_violations: 0 }
    }

    pub(crate) fn from_wire(candidate: wire::Candidate) -> Self {
        let wire::Candidate { node, victims, budget_violations } = candidate;
        Self { node: Node::from_id(node), victims: pods(victims), budget_violations }
    }

    pub(crate) fn to_wire(&self) -> wire::Candidate {
        wire::Candidate {
            node: self.node.id(),
            victims: pod_ids(&self.victims),
            budget_violations: self.budget_violations,
        }
    }
}

/// What Permit answers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Permission {
    /// The pod goes on to be bound.
    Allow,
    /// The pod holds its place until it is allowed or rejected, for at most this long by the run's
    /// clock. The host cuts the time to 15 minutes.
    Wait(Duration),
    /// The pod is unreserved, with this status.
    Reject(Status),
}
