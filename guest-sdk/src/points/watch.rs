//! Being told what changes, as informers tell a plugin of kube-scheduler's.
//!
//! A plugin is told before its next call. An `Err` stops it, and it is started again.

use std::cell::RefCell;

use crate::{Handle, Node, Pod, Result};

/// Keeps its own record of pods.
///
/// It is first told of every pod that is there. A reserved pod has been placed, and a what-if's
/// changes are told as any others, so that record needs no `Reserve` or `PreFilterExtensions`.
pub trait WatchPods {
    /// In one batch, all that leaves comes before all that arrives.
    fn on_pod(&mut self, handle: &Handle, pod: Pod, event: PodEvent) -> Result<()>;
}

/// What has happened to a pod. One that begins to terminate is removed, and added again as another
/// [`Pod`] with the same UID.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum PodEvent {
    /// It is in the cluster now.
    Added,
    /// It takes up room on this node, which a finished pod never does.
    Placed(Node),
    /// Its status or annotations may have changed.
    Changed,
    /// It no longer takes up room on this node.
    Left(Node),
    /// It is no longer in the cluster.
    Removed,
}

/// Outlives changes to the nodes, after which any other plugin is built anew.
pub trait WatchNodes {
    /// These nodes have come, changed or gone. Drop every [`Topology`](crate::Topology),
    /// [`Column`](crate::Column) and [`Class`](crate::Class) of nodes that you hold, and whatever
    /// you worked out from them.
    fn on_nodes(&mut self, handle: &Handle, nodes: &[Node]) -> Result<()>;
}

/// Outlives changes to objects, after which any other plugin may be built anew.
pub trait WatchObjects {
    /// An object that the plugin may read has come, changed or gone.
    fn on_object(&mut self, handle: &Handle, object: &ObjectName) -> Result<()>;
}

/// An object that is neither a pod nor a node.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ObjectName {
    /// `Kind`, or `Kind.group`.
    pub kind: String,
    /// Empty for a kind that has none.
    pub namespace: String,
    /// Its name.
    pub name: String,
}

impl ObjectName {
    /// Whether its kind is this one, written with or without the group.
    pub fn is_of_kind(&self, kind: &str) -> bool {
        self.kind.strip_prefix(kind).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    }
}

/// None for a pod that is not there, and otherwise its node if it takes up room on one.
type Standing = Option<Option<Node>>;

thread_local! {
    /// What the plugin has been told of each pod.
    static TOLD: RefCell<Vec<Standing>> = const { RefCell::new(Vec::new()) };
}

/// Turns the host's list of pods that may have changed into events.
pub(crate) fn tell_of_pods(
    plugin: &mut dyn WatchPods,
    handle: &Handle,
    pods: &[Pod],
) -> Result<()> {
    let change = |&pod: &Pod| {
        let now = (!pod.is_removed()).then(|| pod.node().filter(|_| !pod.is_finished()));
        TOLD.with_borrow_mut(|told| {
            told.resize(told.len().max(pod.index() + 1), None);
            (pod, std::mem::replace(&mut told[pod.index()], now), now)
        })
    };
    let changes: Vec<(Pod, Standing, Standing)> = pods.iter().map(change).collect();
    let mut tell = |pod, event: Option<PodEvent>| {
        event.map_or(Ok(()), |event| plugin.on_pod(handle, pod, event))
    };
    for &(pod, before, now) in changes.iter().filter(|(_, before, now)| before != now) {
        tell(pod, before.flatten().map(PodEvent::Left))?;
        tell(pod, now.is_none().then_some(PodEvent::Removed))?;
    }
    for (pod, before, now) in changes.into_iter().filter(|(.., now)| now.is_some()) {
        tell(pod, before.is_none().then_some(PodEvent::Added))?;
        tell(
            pod,
            if before == now {
                Some(PodEvent::Changed)
            } else {
                now.flatten().map(PodEvent::Placed)
            },
        )?;
    }
    Ok(())
}
