//! A revision of a pod template, with what the dump's pods show of it.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bytes::Bytes;
use serde_json::{Value, json};

use crate::admission::json::{each_mut, fill, items, push_new, text};
use crate::cluster::{Cluster, PodId};

const CONTAINER_LISTS: [&str; 2] = ["containers", "initContainers"];

/// What the API server fills in, by key and at any depth. A key without a value may have any.
const DEFAULTS: [(&str, Option<&str>); 19] = [
    ("creationTimestamp", None),
    ("pod-template-hash", None),
    ("imagePullPolicy", None),
    ("serviceAccount", None),
    ("terminationMessagePath", Some("\"/dev/termination-log\"")),
    ("terminationMessagePolicy", Some("\"File\"")),
    ("restartPolicy", Some("\"Always\"")),
    ("terminationGracePeriodSeconds", Some("30")),
    ("dnsPolicy", Some("\"ClusterFirst\"")),
    ("schedulerName", Some("\"default-scheduler\"")),
    ("protocol", Some("\"TCP\"")),
    ("scheme", Some("\"HTTP\"")),
    ("timeoutSeconds", Some("1")),
    ("periodSeconds", Some("10")),
    ("successThreshold", Some("1")),
    ("failureThreshold", Some("3")),
    ("defaultMode", Some("420")),
    ("apiVersion", Some("\"v1\"")),
    ("$patch", None),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct TemplateId(pub(super) u32);

/// Where a template is written.
#[derive(Clone, Default)]
pub(crate) enum Source {
    #[default]
    Missing,
    /// A controller or a ControllerRevision, which may turn out to have none.
    Object(Bytes),
    Made(Arc<Value>),
}

impl Source {
    pub(crate) fn read(&self) -> Option<Value> {
        let template = match self {
            Self::Missing => return None,
            Self::Made(template) => return Some(Value::clone(template)),
            Self::Object(json) => {
                let mut object: Value = serde_json::from_slice(json).ok()?;
                let way = if object["data"].is_object() { "/data/spec" } else { "/spec" };
                object.pointer_mut(way)?.get_mut("template")?.take()
            }
        };
        template["spec"]["containers"].get(0).is_some().then_some(template)
    }

    /// Whether an API server would take the two for one revision.
    pub(crate) fn is_same_as(&self, other: &Self) -> bool {
        let plain = |source: &Self| source.read().map(without_defaults);
        plain(self).is_some_and(|own| Some(own) == plain(other))
    }
}

fn without_defaults(value: Value) -> Value {
    let is_default = |key: &str, value: &Value| {
        let named = DEFAULTS.iter().find(|(name, _)| *name == key);
        named.is_some_and(|(_, default)| default.is_none_or(|it| value.to_string().as_str() == it))
    };
    let is_empty = |value: &Value| [json!(null), json!({}), json!([])].contains(value);
    match value {
        Value::Array(items) => items.into_iter().map(without_defaults).collect(),
        Value::Object(members) => (members.into_iter())
            .filter(|(key, value)| !is_default(key, value))
            .map(|(key, value)| (key, without_defaults(value)))
            .filter(|(_, value)| !is_empty(value))
            .collect(),
        // A quantity may be written either way.
        Value::Number(number) => number.to_string().into(),
        other => other,
    }
}

#[derive(Clone, Default)]
pub(crate) struct Template {
    pub source: Source,
    /// What a StatefulSet's or DaemonSet's pods are labelled with.
    pub revision: Arc<str>,
    /// A pod of the dump that was made of this template or an earlier one, and that template.
    pub example: Option<(PodId, Source)>,
    /// The dump has running pods of it, and none is ready.
    pub is_broken: bool,
    /// How long the workload's pods in the dump took to become ready.
    pub ready_after: Option<Duration>,
    /// It descends from a pod and not from a template.
    pub is_from_pod: bool,
    is_missing: OnceLock<bool>,
}

impl Template {
    /// Whether a pod has to stand in for it.
    pub(crate) fn is_missing(&self) -> bool {
        *self.is_missing.get_or_init(|| self.source.read().is_none())
    }

    /// A later revision, of which the same is known.
    pub(crate) fn followed_by(&self, source: Source) -> Self {
        let is_from_pod =
            matches!(source, Source::Made(_)) && (self.is_from_pod || self.is_missing());
        Self {
            source,
            is_from_pod,
            revision: "".into(),
            is_missing: OnceLock::new(),
            ..self.clone()
        }
    }

    /// As it is written, or else as `stand_in` or the example shows it.
    pub(crate) fn written(&self, cluster: &Cluster, stand_in: Option<PodId>) -> Option<Value> {
        let example = || Some(self.example.as_ref()?.0);
        self.source.read().or_else(|| Some(of_pod(cluster, stand_in.or_else(example)?)))
    }

    /// With what the example shows that admission adds, where the dump lacks the means to add it.
    pub(crate) fn completed(&self, cluster: &Cluster, stand_in: Option<PodId>) -> Option<Value> {
        let mut template = self.written(cluster, stand_in)?;
        let Some((example, origin)) = self.example.as_ref().filter(|_| !self.is_missing()) else {
            return Some(template);
        };
        let (seen, spec) = (of_pod(cluster, *example)["spec"].take(), template.get_mut("spec")?);
        let lacks = |kind: &str| !cluster.has_kind(&kind.into());
        let class = text(&spec["priorityClassName"]);
        if lacks("PriorityClass") && (class.is_empty() || seen["priorityClassName"] == class) {
            let keys = ["priority", "priorityClassName", "preemptionPolicy"];
            fill(spec, &[], &keys.map(|key| (key, seen[key].clone())).into_iter().collect());
        }
        let class = &spec["runtimeClassName"];
        if lacks("RuntimeClass") && class.is_string() && *class == seen["runtimeClassName"] {
            ["overhead", "nodeSelector"].into_iter().for_each(|key| fill(spec, &[key], &seen[key]));
            items(&seen["tolerations"]).for_each(|it| push_new(spec, "tolerations", it.clone()));
        }
        if let Some(origin) = origin.read() {
            add_to_containers(spec, &origin["spec"], &seen, lacks("LimitRange"));
        }
        Some(template)
    }
}

fn named<'a>(list: &'a Value, container: &Value) -> Option<&'a Value> {
    items(list).find(|other| other["name"] == container["name"])
}

/// Adds what the pod `seen` has beyond its template `origin`: the containers that a webhook
/// injects, and the requests that a LimitRange gives.
fn add_to_containers(spec: &mut Value, origin: &Value, seen: &Value, with_requests: bool) {
    if !items(&origin["containers"]).all(|own| named(&seen["containers"], own).is_some()) {
        return;
    }
    for list in CONTAINER_LISTS {
        for container in each_mut(spec, list).filter(|_| with_requests) {
            let Some((before, after)) =
                named(&origin[list], container).zip(named(&seen[list], container))
            else {
                continue;
            };
            let mut added = after["resources"]["requests"].as_object().cloned().unwrap_or_default();
            added.retain(|name, _| {
                let states = |it: &Value| {
                    ["requests", "limits"]
                        .iter()
                        .any(|bound| !it["resources"][bound][name].is_null())
                };
                !states(before) && !states(container)
            });
            fill(container, &["resources", "requests"], &added.into());
        }
        for container in items(&seen[list]) {
            if named(&origin[list], container).or(named(&spec[list], container)).is_none() {
                push_new(spec, list, container.clone());
            }
        }
    }
}

/// The template that a pod would have been made of.
fn of_pod(cluster: &Cluster, pod: PodId) -> Value {
    let object: Value = serde_json::from_slice(&cluster.pod_json(pod)).unwrap_or_default();
    let mut spec = object["spec"].as_object().cloned().unwrap_or_default();
    spec.retain(|key, _| !["nodeName", "ephemeralContainers"].contains(&key.as_str()));
    spec.insert("priority".into(), cluster.pod_record(pod).priority.unwrap_or_default().into());
    let metadata = ["labels", "annotations"].map(|key| (key, object["metadata"][key].clone()));
    json!({"metadata": Value::from_iter(metadata), "spec": spec})
}
