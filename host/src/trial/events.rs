//! A run's log in the report's terms.

use serde::Serialize;

use super::history::History;
use crate::simulation::log::{Change, Direction, Entry, NodeChange, Removal};
use crate::text::count;

/// One thing that happened to a pod, a node or a workload.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Event {
    /// Since the start, on the virtual clock.
    pub seconds: u64,
    /// What happened.
    pub kind: EventKind,
    /// The pod, if it is about one.
    pub pod: Option<String>,
    /// The node that it is about, or that the pod is on.
    pub node: Option<String>,
    /// The workload, if it is about no single pod.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workload: Option<String>,
    /// The step or eviction that began it.
    pub cause: String,
    /// Who evicted the pod: a plugin, a step, the autoscaler or a taint.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
    /// Why something was refused or failed, or what the autoscaler decided.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}

/// What an [`Event`] tells of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum EventKind {
    /// A pod was made.
    Created,
    /// Admission refused a workload's new pod.
    CreationRefused,
    /// A pod got a node.
    Bound,
    /// The scheduler gave it none.
    Unschedulable,
    /// A pod became ready.
    Ready,
    /// Its node failed under it.
    Unready,
    /// A pod was evicted by a plugin, a step or a taint.
    Evicted,
    /// A budget refused a step's eviction.
    EvictionRefused,
    /// The scheduler took a pod's room for another.
    Preempted,
    /// A pod was deleted in another way.
    Deleted,
    /// A pod has ended, and holds no room any longer.
    Gone,
    /// A Job has lost one pod too many.
    JobFailed,
    /// A node was added.
    NodeAdded,
    /// A node was deleted.
    NodeRemoved,
    /// A node was cordoned.
    Cordoned,
    /// A node was uncordoned.
    Uncordoned,
    /// A node's taints or its whole object changed.
    NodeChanged,
    /// A node became unreachable.
    NodeFailed,
    /// It came back.
    NodeRecovered,
    /// The autoscaler ordered nodes.
    ScaledUp,
    /// It began to give one back.
    ScaledDown,
}

impl History<'_> {
    pub(super) fn events(&self) -> Vec<Event> {
        self.before_replay().iter().filter_map(|entry| self.event(entry)).collect()
    }

    fn event(&self, entry: &Entry) -> Option<Event> {
        let (mut node, mut workload, mut by, mut message) = (None, None, None, None);
        let (kind, pod) = match entry.change {
            Change::Created(pod) => (EventKind::Created, Some(pod)),
            Change::Bound { pod, .. } => (EventKind::Bound, Some(pod)),
            Change::Ready(pod) => (EventKind::Ready, Some(pod)),
            Change::Unready(pod) => (EventKind::Unready, Some(pod)),
            Change::Gone(pod) => (EventKind::Gone, Some(pod)),
            Change::Unschedulable { pod, ref why } => {
                message = Some(why.message().to_owned());
                (EventKind::Unschedulable, Some(pod))
            }
            Change::EvictionRefused { pod, ref why } => {
                message = Some(why.to_string());
                (EventKind::EvictionRefused, Some(pod))
            }
            Change::Deleted(deletion) => match deletion.removal {
                Removal::Evicted | Removal::Tainted => {
                    by = Some(self.remover(deletion.removal, entry.cause));
                    (EventKind::Evicted, Some(deletion.pod))
                }
                Removal::PreemptedBy(..) => (EventKind::Preempted, Some(deletion.pod)),
                _ => (EventKind::Deleted, Some(deletion.pod)),
            },
            Change::CreationRefused { controller, ref why } => {
                (workload, message) =
                    (Some(self.api.controllers.workload_of(controller)), Some(why.to_string()));
                (EventKind::CreationRefused, None)
            }
            Change::JobFailed { job, ref why, .. } => {
                (workload, message) = (Some(job), Some(why.to_string()));
                (EventKind::JobFailed, None)
            }
            Change::Node(id, change) => {
                node = Some(id);
                (kind_of(change), None)
            }
            Change::Scaled { ref pool, direction, nodes } => {
                let (kind, verb) = match direction {
                    Direction::Up => (EventKind::ScaledUp, "grows"),
                    Direction::Down => (EventKind::ScaledDown, "shrinks"),
                };
                message = Some(format!("the pool {pool} {verb} by {}", count(nodes, "node")));
                (kind, None)
            }
            _ => return None,
        };
        let has_node = !matches!(kind, EventKind::Created | EventKind::Unschedulable);
        let node = node.or(pod.filter(|_| has_node).and_then(|pod| self.api.pod(pod).node));
        Some(Event {
            seconds: self.seconds(entry.at),
            kind,
            pod: pod.map(|pod| self.cluster.pod_key(pod)),
            node: node.map(|node| self.node_name(node).into()),
            workload: workload.map(|id| self.api.controllers[id].title()),
            cause: self.origin(entry.cause),
            by,
            message,
        })
    }
}

fn kind_of(change: NodeChange) -> EventKind {
    match change {
        NodeChange::Added => EventKind::NodeAdded,
        NodeChange::Removed => EventKind::NodeRemoved,
        NodeChange::Cordoned => EventKind::Cordoned,
        NodeChange::Uncordoned => EventKind::Uncordoned,
        NodeChange::Tainted | NodeChange::Applied => EventKind::NodeChanged,
        NodeChange::Failed => EventKind::NodeFailed,
        NodeChange::Recovered => EventKind::NodeRecovered,
    }
}
