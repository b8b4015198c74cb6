//! What is done to a cluster in a trial, step by step.

mod file;

use std::path::Path;
use std::time::Duration;

use itertools::Itertools;
use serde::Serialize;
use serde_json::{Value, json};

use super::api::{ObjectName, TaintChange};
use crate::claims::DEVICE_GROUP;
use crate::cluster::{Kind, Selector};
use crate::input::{Document, Source};
use crate::{InputError, Result};

/// What errors call a scenario that has no file.
const BUILT: &str = "the scenario";

/// Steps to take on a cluster, each once the one before has settled or is blocked.
///
/// Pods are written `namespace/name`, and workloads and other objects `Kind namespace/name`. A
/// mistake in a step that was built in code is an error of the run.
///
/// ```
/// use std::time::Duration;
/// use kubetrial::trial::{Nodes, Scenario};
///
/// let zone = Nodes::matching("topology.kubernetes.io/zone=eu-1a");
/// let outage = Scenario::new().fail(&zone).at(Duration::from_mins(20)).recover(&zone);
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Scenario {
    read: Vec<Step>,
    /// Steps as a file would have them, so that one reader checks both.
    built: Vec<Result<Value, InputError>>,
    next_at: Option<Duration>,
}

/// The nodes that a step of a [`Scenario`] is about.
#[derive(Clone, Debug)]
pub struct Nodes(Value);

impl Nodes {
    /// These, in this order.
    pub fn named(names: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Self(json!({"nodes": texts(names)}))
    }

    /// Those that a label selector matches when the step begins, in the order of their names.
    pub fn matching(selector: impl AsRef<str>) -> Self {
        Self(json!({"selector": selector.as_ref()}))
    }
}

fn texts(all: impl IntoIterator<Item = impl AsRef<str>>) -> Value {
    all.into_iter().map(|text| json!(text.as_ref())).collect()
}

fn written(time: Duration) -> String {
    humantime::format_duration(time).to_string()
}

impl Scenario {
    /// One without steps.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads a JSON or YAML file, and the files that its steps apply.
    ///
    /// # Errors
    /// If one is unreadable or malformed. Names are checked by a run.
    pub fn from_path(path: impl AsRef<Path>) -> Result<Self> {
        let folder = path.as_ref().parent().unwrap_or(Path::new(""));
        Ok(Self { read: file::read(&Source::path(&path), folder)?, ..Self::default() })
    }

    /// Like [`Self::from_path`], for text.
    ///
    /// # Errors
    /// If the text is malformed.
    pub fn from_yaml(text: &str) -> Result<Self> {
        Ok(Self { read: file::read(&Source::text(BUILT, text), Path::new(""))?, ..Self::default() })
    }

    /// Begins the next step this long after the start, whatever is still under way.
    pub fn at(self, time: Duration) -> Self {
        Self { next_at: Some(time), ..self }
    }

    /// Asks the Eviction API once for each pod.
    pub fn evict(self, pods: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.step("evict", json!({"pods": texts(pods)}))
    }

    /// Cordons and empties one node after another, as `kubectl drain` does.
    pub fn drain(self, nodes: &Nodes) -> Self {
        self.step("drain", nodes.0.clone())
    }

    /// Marks nodes unschedulable.
    pub fn cordon(self, nodes: &Nodes) -> Self {
        self.step("cordon", nodes.0.clone())
    }

    /// Marks nodes schedulable.
    pub fn uncordon(self, nodes: &Nodes) -> Self {
        self.step("uncordon", nodes.0.clone())
    }

    /// Adds the taint `key=value:Effect`. With a `-` at its end, removes it.
    pub fn taint(self, nodes: &Nodes, taint: impl AsRef<str>) -> Self {
        let mut body = nodes.0.clone();
        body["taints"] = texts([taint]);
        self.step("taint", body)
    }

    /// Makes nodes unreachable.
    pub fn fail(self, nodes: &Nodes) -> Self {
        self.step("fail", nodes.0.clone())
    }

    /// Brings failed nodes back.
    pub fn recover(self, nodes: &Nodes) -> Self {
        self.step("recover", nodes.0.clone())
    }

    /// Deletes nodes without draining them.
    pub fn remove(self, nodes: &Nodes) -> Self {
        self.step("remove", nodes.0.clone())
    }

    /// Adds empty nodes with another's labels, taints and resources.
    pub fn add(self, like: impl AsRef<str>, count: usize) -> Self {
        self.step("add", json!({"like": like.as_ref(), "count": count}))
    }

    /// Sets a workload's replicas.
    pub fn scale(self, workload: impl AsRef<str>, replicas: usize) -> Self {
        self.step("scale", json!({"workload": workload.as_ref(), "replicas": replicas}))
    }

    /// Rolls a workload out anew, as `kubectl rollout restart` does.
    pub fn restart(self, workload: impl AsRef<str>) -> Self {
        self.step("restart", json!({"workload": workload.as_ref()}))
    }

    /// Creates objects, each in place of any that has its name.
    pub fn apply(mut self, objects: impl IntoIterator<Item = impl Serialize>) -> Self {
        match serde_json::to_value(objects.into_iter().collect_vec()) {
            Ok(objects) => self.step("apply", json!({"objects": objects})),
            Err(why) => {
                self.built.push(Err(InputError::new(BUILT, why)));
                self
            }
        }
    }

    /// Deletes objects, with all that they own.
    pub fn delete(self, objects: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.step("delete", json!({"objects": texts(objects)}))
    }

    /// Lets time pass.
    pub fn wait(self, time: Duration) -> Self {
        self.step("wait", json!({"for": written(time)}))
    }

    fn step(mut self, verb: &str, body: Value) -> Self {
        let at = self.next_at.take().map(written);
        self.built.push(Ok(json!({verb: body, "at": at})));
        self
    }

    pub(crate) fn steps(&self) -> Result<Vec<Step>, InputError> {
        let places = self.read.iter().map(|_| Ok(Value::Null));
        let all: Vec<_> = places.chain(self.built.iter().cloned()).try_collect()?;
        let document = Document::serialized(BUILT, json!({"steps": all}))?;
        let built = document.get("steps").elements().skip(self.read.len()).collect_vec();
        file::extend(self.read.clone(), built, Path::new(""))
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Step {
    pub(super) at: Option<Duration>,
    pub(super) action: Action,
    /// What stands under its verb.
    pub(super) body: Document,
    /// Such as `drain a, b`.
    pub title: String,
}

impl Step {
    pub(super) fn brings_devices(&self) -> bool {
        let is_about_devices =
            |it: &Document| it.kind().is_some_and(|kind| Kind::from(kind).group() == DEVICE_GROUP);
        matches!(&self.action, Action::Apply(objects) if objects.iter().any(is_about_devices))
    }
}

#[derive(Clone, Debug)]
pub(super) enum Action {
    Evict(Vec<ObjectName>),
    OnNodes(NodeAction, NodeChoice),
    Add { like: String, count: usize },
    Scale { workload: ObjectName, replicas: usize },
    Restart(ObjectName),
    Apply(Vec<Document>),
    Delete(Vec<ObjectName>),
    Wait(Duration),
}

#[derive(Clone, Debug)]
pub(super) enum NodeAction {
    Drain,
    Cordon,
    Uncordon,
    Taint(Vec<TaintChange>),
    Fail,
    Recover,
    Remove,
}

#[derive(Clone, Debug)]
pub(super) enum NodeChoice {
    Named(Vec<String>),
    Matching(Selector),
}
