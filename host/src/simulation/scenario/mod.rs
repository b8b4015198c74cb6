//! What is done to a cluster in a trial, step by step.

mod file;

use std::path::Path;
use std::time::Duration;

use itertools::Itertools;
use serde::ser::Error;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Value, json};

pub(crate) use self::file::check_size;
use super::api::{ObjectName, TaintChange};
use super::fields::API_VERSION;
use crate::claims::DEVICE_GROUP;
use crate::cluster::{Kind, Selector};
use crate::input::{Document, Source};
use crate::{InputError, Result};

/// What errors call a scenario that has no file.
const BUILT: &str = "the scenario";

/// Steps to take on a cluster, each once the one before has settled or is blocked.
///
/// Pods are written `namespace/name`, and workloads and other objects `Kind namespace/name`. A
/// mistake in a step that was built in code is an error of the run. It serializes as a file.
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
pub struct Nodes(pub(crate) Value);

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
        Ok(Self::read(&Source::path(&path), folder)?)
    }

    /// The files that its steps name are in `folder`.
    pub(crate) fn read(source: &Source, folder: &Path) -> Result<Self, InputError> {
        Ok(Self { read: file::read(source, folder)?, ..Self::default() })
    }

    /// Like [`Self::from_path`], for text.
    ///
    /// # Errors
    /// If the text is malformed.
    pub fn from_yaml(text: &str) -> Result<Self> {
        Ok(Self::read(&Source::text(BUILT, text), Path::new(""))?)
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

    /// Merges this into the spec of a workload's pods, and has those made again that have no node.
    pub fn patch(self, workload: impl AsRef<str>, spec: impl Serialize) -> Self {
        let body =
            serde_json::to_value(spec).map(|it| json!({"workload": workload.as_ref(), "spec": it}));
        self.try_step("patch", body)
    }

    /// Creates objects, each in place of any that has its name.
    pub fn apply(self, objects: impl IntoIterator<Item = impl Serialize>) -> Self {
        let objects = serde_json::to_value(objects.into_iter().collect_vec());
        self.try_step("apply", objects.map(|objects| json!({"objects": objects})))
    }

    /// Deletes objects, with all that they own.
    pub fn delete(self, objects: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.step("delete", json!({"objects": texts(objects)}))
    }

    /// Lets time pass.
    pub fn wait(self, time: Duration) -> Self {
        self.step("wait", json!({"for": written(time)}))
    }

    pub(crate) fn drain_with(self, nodes: &Nodes, options: DrainOptions) -> Self {
        let DrainOptions { parallel, surge, then, startup, on_blocked } = options;
        let keys = json!({
            "parallel": (parallel != 1).then_some(parallel),
            "surge": (surge > 0).then_some(surge),
            "then": (then != AfterDrain::Nothing).then_some(then),
            "startup": (!startup.is_zero()).then(|| written(startup)),
            "onBlocked": (on_blocked != OnBlocked::Stop).then_some(on_blocked),
        });
        let mut body = nodes.0.clone();
        super::api::merge(&mut body, &keys);
        self.step("drain", body)
    }

    fn step(self, verb: &str, body: Value) -> Self {
        self.try_step(verb, Ok(body))
    }

    fn try_step(mut self, verb: &str, body: serde_json::Result<Value>) -> Self {
        let at = self.next_at.take();
        let step = body.map(|body| written_step(verb, body, at));
        self.built.push(step.map_err(|why| InputError::new(BUILT, why)));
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

impl Serialize for Scenario {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let read = self.read.iter().map(|step| Ok(step.written()));
        let steps: Result<Vec<_>, _> = read.chain(self.built.iter().cloned()).collect();
        let steps = steps.map_err(S::Error::custom)?;
        json!({"apiVersion": API_VERSION, "kind": "Scenario", "steps": steps}).serialize(serializer)
    }
}

fn written_step(verb: &str, body: Value, at: Option<Duration>) -> Value {
    [(verb, body)].into_iter().chain(at.map(|at| ("at", written(at).into()))).collect()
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
    /// An `apply` whose errors name the file that each object came from, or that it was made after.
    pub(crate) fn applying(objects: Vec<(Document, Value)>, title: String) -> Option<Self> {
        let body = objects.first()?.0.clone();
        Some(Self { at: None, action: Action::Apply(objects), body, title })
    }

    /// It needs no other file.
    fn written(&self) -> Value {
        let (verb, body) = match &self.action {
            Action::Apply(objects) => {
                ("apply", json!({"objects": objects.iter().map(|it| &it.1).collect_vec()}))
            }
            Action::Delete(names) => {
                ("delete", json!({"objects": names.iter().map(ObjectName::in_full).collect_vec()}))
            }
            _ => (self.body.key(), self.body.value().clone()),
        };
        written_step(verb, body, self.at)
    }

    pub(super) fn brings_devices(&self) -> bool {
        let is_about_devices = |(_, it): &(Document, Value)| {
            it["kind"].as_str().is_some_and(|kind| Kind::from(kind).group() == DEVICE_GROUP)
        };
        matches!(&self.action, Action::Apply(objects) if objects.iter().any(is_about_devices))
    }
}

#[derive(Clone, Debug)]
pub(super) enum Action {
    Evict(Vec<ObjectName>),
    OnNodes(NodeAction, NodeChoice),
    Add {
        like: String,
        count: usize,
    },
    Scale {
        workload: ObjectName,
        replicas: usize,
    },
    Restart(ObjectName),
    Patch(ObjectName, Value),
    /// Each object as it is applied, after the one that was written.
    Apply(Vec<(Document, Value)>),
    Delete(Vec<ObjectName>),
    Wait(Duration),
}

#[derive(Clone, Debug)]
pub(super) enum NodeAction {
    Drain(DrainOptions),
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

/// How nodes are drained.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct DrainOptions {
    /// The most nodes that are out of service at once.
    pub parallel: usize,
    /// The most like nodes that are there ahead of those that they replace. With 0, none come.
    pub surge: usize,
    pub then: AfterDrain,
    /// How long a node takes to come, or to come back.
    pub startup: Duration,
    pub on_blocked: OnBlocked,
}

impl Default for DrainOptions {
    fn default() -> Self {
        let (then, startup, on_blocked) = Default::default();
        Self { parallel: 1, surge: 0, then, startup, on_blocked }
    }
}

/// What becomes of a node that has been emptied.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum AfterDrain {
    #[default]
    Nothing,
    Uncordon,
    Remove,
}

/// What becomes of the later nodes when one cannot be emptied.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum OnBlocked {
    #[default]
    Stop,
    Continue,
}
