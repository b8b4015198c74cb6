//! The record of what a host's fakes were asked.

use std::fmt;

use super::Step;
use crate::Point;
use crate::cluster::{NodeId, PodId};
use crate::sandbox::script::Caller;
use crate::text::Plain;

/// An action that a fake saw, whether or not a reactor handled it.
///
/// It displays as the fake's name, the point or step, and then its pods and nodes, such as
/// `fake Filter default/web-0 node1`, and it equals that text.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct LoggedAction {
    /// The name that the fake is registered under.
    pub plugin: String,
    /// The extension point.
    pub point: Point,
    /// None for the function that the point is named after.
    pub step: Option<Step>,
    /// The action's pod, and then its list of pods, each as `namespace/name`.
    pub pods: Vec<String>,
    /// The action's node or nodes.
    pub nodes: Vec<String>,
}

impl LoggedAction {
    pub(super) fn new(&Caller { plugin, point, action, cluster }: &Caller<'_>) -> Self {
        let pods = action.pod.iter().chain(&action.pods);
        let nodes = action.node.iter().chain(&action.nodes);
        Self {
            plugin: plugin.into(),
            point,
            step: Step::of(action),
            pods: pods.map(|&id| cluster.pod_key(PodId(id))).collect(),
            nodes: nodes.map(|&id| cluster.node_record(NodeId(id)).name.clone()).collect(),
        }
    }
}

impl fmt::Display for LoggedAction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.step {
            Some(step) => write!(f, "{} {step:?}", self.plugin)?,
            None => write!(f, "{} {}", self.plugin, self.point)?,
        }
        self.pods.iter().chain(&self.nodes).try_for_each(|name| write!(f, " {}", Plain(name)))
    }
}

// A failed assertion then shows both sides in one form.
impl fmt::Debug for LoggedAction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\"{self}\"")
    }
}

impl PartialEq<&str> for LoggedAction {
    fn eq(&self, text: &&str) -> bool {
        self.to_string().as_str() == *text
    }
}
