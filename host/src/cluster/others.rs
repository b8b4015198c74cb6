//! Objects that are neither pods nor nodes.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use rustc_hash::FxHashMap;
use serde_json::{Map, Value};

use super::budgets::{Budget, BudgetManifest};
use super::journal::ObjectKey;
use super::manifest::{Metadata, manifest};
use super::object::decode;
use super::resources::{PerResource, ResourceList};
use super::selector::LabelSelector;
use super::services::Services;
use super::stored_json::StoredJson;
use super::usage::Samples;
use super::volume::{Volume, VolumeManifest};
use super::{Cluster, Labels, Selector, Time};

const NAMESPACE_NAME: &str = "kubernetes.io/metadata.name";

/// The groups of the kinds that placement depends on. They let a bare `Kind` mean the built-in one
/// though a custom resource has the same name.
const BUILT_IN: &[(&str, &[&str])] = &[
    ("", &["Pod", "Node", "Namespace", "Service", "ReplicationController"]),
    ("", &["PersistentVolume", "PersistentVolumeClaim", "ConfigMap", "Secret"]),
    ("", &["LimitRange", "ResourceQuota"]),
    ("apps", &["Deployment", "ReplicaSet", "StatefulSet", "DaemonSet", "ControllerRevision"]),
    ("node.k8s.io", &["RuntimeClass"]),
    ("batch", &["Job", "CronJob"]),
    ("policy", &["PodDisruptionBudget"]),
    ("scheduling.k8s.io", &["PriorityClass"]),
    ("storage.k8s.io", &["StorageClass", "CSIDriver", "CSINode", "CSIStorageCapacity"]),
    ("storage.k8s.io", &["VolumeAttachment"]),
    ("resource.k8s.io", &["DeviceClass", "DeviceTaintRule", "ResourceSlice"]),
    ("resource.k8s.io", &["ResourceClaim", "ResourceClaimTemplate"]),
    ("metrics.k8s.io", &["NodeMetrics", "PodMetrics"]),
];

/// A kind with its API group. It is written `Kind` or `Kind.group`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Kind {
    name: String,
    group: String,
}

impl Kind {
    pub(crate) fn new(api_version: &str, name: &str) -> Self {
        let group = match api_version.split_once('/') {
            Some((group, _)) => group,
            None => {
                let built_in = BUILT_IN.iter().find(|(_, names)| names.contains(&name));
                built_in.map_or("", |(group, _)| group)
            }
        };
        Self { name: name.into(), group: group.into() }
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn group(&self) -> &str {
        &self.group
    }

    /// Whether its group is none of Kubernetes' own.
    pub(crate) fn is_custom(&self) -> bool {
        self.group.contains('.') && !self.group.ends_with(".k8s.io")
    }

    /// For an object that does not say. The version is right for the built-in kinds.
    pub(crate) fn api_version(&self) -> String {
        match self.group() {
            "" => "v1".into(),
            "metrics.k8s.io" => "metrics.k8s.io/v1beta1".into(),
            group => format!("{group}/v1"),
        }
    }

    /// Whether this, as someone wrote it, names the other. A bare custom kind is in any group.
    pub(crate) fn names(&self, other: &Self) -> bool {
        self.name == other.name
            && (self.group == other.group || self.group.is_empty() && !self.is_built_in())
    }

    /// Whether it is known to be in a namespace.
    pub(crate) fn is_namespaced(&self) -> bool {
        matches!(self.group(), "apps" | "batch" | "policy")
            || matches!(
                self.name(),
                "PersistentVolumeClaim" | "Service" | "ReplicationController" | "PodMetrics"
            )
            || matches!(
                (self.group(), self.name()),
                ("", "LimitRange" | "ResourceQuota")
                    | ("storage.k8s.io", "CSIStorageCapacity")
                    | ("resource.k8s.io", "ResourceClaim" | "ResourceClaimTemplate")
            )
    }

    /// Whether it has the name of a kind that placement depends on.
    pub(crate) fn is_built_in(&self) -> bool {
        BUILT_IN.iter().any(|(_, names)| names.contains(&self.name()))
    }
}

impl From<&str> for Kind {
    fn from(text: &str) -> Self {
        match text.split_once('.') {
            Some((name, group)) => Self { name: name.into(), group: group.into() },
            None => Self::new("", text),
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}{}", self.name, if self.group.is_empty() { "" } else { "." }, self.group)
    }
}

manifest! {
    struct AnyManifest {
        metadata: Metadata,
    }

    struct PriorityClassManifest {
        value: i32,
    }

    struct MetricsManifest {
        timestamp: Option<Time>,
        usage: ResourceList,
        containers: Vec<ContainerMetrics>,
    }

    struct ContainerMetrics {
        usage: ResourceList,
    }
}

/// An object of another kind that has been read, but not yet joined to a cluster.
pub(crate) struct ParsedOther {
    kind: Kind,
    key: Key,
    object: Object,
}

/// A namespace and a name.
type Key = (String, String);

#[derive(Clone)]
struct Object {
    labels: Labels,
    json: StoredJson,
    detail: Detail,
}

/// What the host itself needs from some kinds.
#[derive(Clone)]
enum Detail {
    None,
    Priority(i32),
    Usage(Arc<Samples>),
    Budget(Arc<Budget>),
    Volume(Arc<Volume>),
}

/// Plugins tell objects apart by the namespace in their metadata.
fn with_namespace(json: &[u8], namespace: &str) -> Option<Bytes> {
    let mut object: Value = serde_json::from_slice(json).ok()?;
    object.get_mut("metadata")?.as_object_mut()?.insert("namespace".into(), namespace.into());
    Some(object.to_string().into())
}

impl ParsedOther {
    pub(super) fn parse(kind: &Kind, written: &Bytes) -> Result<Self, String> {
        let Metadata { name, mut namespace, mut labels, generation, .. } =
            decode::<AnyManifest>(written)?.metadata;
        let mut json = written.clone();
        let namespaced = kind.is_namespaced();
        if namespaced && namespace.is_empty() {
            namespace = "default".into();
            json = with_namespace(&json, &namespace).unwrap_or(json);
        }
        let detail = match (kind.group(), kind.name()) {
            ("", "Namespace") => {
                labels = labels.with_default(NAMESPACE_NAME, &name);
                Detail::None
            }
            ("scheduling.k8s.io", "PriorityClass") => {
                Detail::Priority(decode::<PriorityClassManifest>(written)?.value)
            }
            ("metrics.k8s.io", "NodeMetrics" | "PodMetrics") => {
                let MetricsManifest { timestamp, mut usage, containers } = decode(written)?;
                containers.iter().for_each(|container| usage.add(&container.usage));
                Detail::Usage(Arc::new(Samples::one(timestamp, usage.amounts())))
            }
            ("policy", "PodDisruptionBudget") => {
                let budget =
                    decode::<BudgetManifest>(written)?.narrow(&namespace, &name, generation);
                Detail::Budget(Arc::new(budget))
            }
            // Earlier releases did not read it, so one that is malformed is only never bound.
            ("", "PersistentVolume") => decode::<VolumeManifest>(written)
                .map_or(Detail::None, |volume| Detail::Volume(Arc::new(volume.narrow()))),
            _ => Detail::None,
        };
        let object = Object { labels, json: StoredJson::Plain(json), detail };
        Ok(Self { kind: kind.clone(), key: (namespace, name), object })
    }

    pub(super) fn json_mut(&mut self) -> &mut StoredJson {
        &mut self.object.json
    }
}

#[derive(Clone, Default)]
pub(super) struct Others {
    /// A change copies only the objects of its own kind.
    kinds: BTreeMap<Kind, Arc<BTreeMap<Key, Object>>>,
    namespaces: FxHashMap<String, Labels>,
    /// Made when it is first needed.
    pub services: Arc<OnceLock<Services>>,
}

impl Others {
    /// Says whether the object took the place of an earlier copy. Metrics are samples, and add up.
    pub(super) fn add(&mut self, other: ParsedOther) -> bool {
        if other.kind.group().is_empty() && other.kind.name() == "Namespace" {
            self.namespaces.insert(other.key.1.clone(), other.object.labels.clone());
        }
        self.note_change(&other.kind);
        let objects = Arc::make_mut(self.kinds.entry(other.kind).or_default());
        if let Detail::Usage(new) = &other.object.detail
            && let Some(Object { json, detail: Detail::Usage(known), .. }) =
                objects.get_mut(&other.key)
        {
            if new.time() >= known.time() {
                *json = other.object.json.clone();
            }
            Arc::make_mut(known).add(new);
            return false;
        }
        objects.insert(other.key, other.object).is_some()
    }

    fn note_change(&mut self, kind: &Kind) {
        if kind.name() == "Service" {
            self.services = Arc::default();
        }
    }

    pub(super) fn note_listed(&mut self, kind: Kind) {
        self.kinds.entry(kind).or_default();
    }

    /// The kind that a written one names, with its objects.
    fn find_kind(&self, kind: &Kind) -> Option<(&Kind, &Arc<BTreeMap<Key, Object>>)> {
        let by_name = || self.kinds.iter().find(|(known, _)| kind.names(known));
        self.kinds.get_key_value(kind).or_else(by_name)
    }

    fn of_kind(&self, kind: &Kind) -> Option<&BTreeMap<Key, Object>> {
        Some(self.find_kind(kind)?.1)
    }

    fn detail(&self, kind: &str, namespace: &str, name: &str) -> Option<&Detail> {
        let (_, objects) = self.kinds.iter().find(|(known, objects)| {
            known.name() == kind && objects.values().next().is_some_and(Object::has_detail)
        })?;
        Some(&objects.get(&(namespace.into(), name.into()))?.detail)
    }

    pub(super) fn priority_of(&self, class: &str) -> Option<i32> {
        match (self.detail("PriorityClass", "", class), class) {
            (Some(Detail::Priority(value)), _) => Some(*value),
            // Every API server has these two, though a dump may not.
            (_, "system-cluster-critical") => Some(2_000_000_000),
            (_, "system-node-critical") => Some(2_000_001_000),
            _ => None,
        }
    }

    pub(super) fn pod_usage(&self, namespace: &str, name: &str) -> Option<Arc<PerResource<i64>>> {
        self.detail("PodMetrics", namespace, name)?.usage()?.last().cloned()
    }

    pub(super) fn node_usage(&self, name: &str) -> Option<Arc<Samples>> {
        self.detail("NodeMetrics", "", name)?.usage().cloned()
    }

    pub(super) fn budgets(&self) -> impl Iterator<Item = &Arc<Budget>> {
        let objects = self.of_kind(&"PodDisruptionBudget".into()).into_iter().flatten();
        objects.filter_map(|(_, object)| match &object.detail {
            Detail::Budget(budget) => Some(budget),
            _ => None,
        })
    }

    pub(super) fn namespace_matches(&self, selector: &LabelSelector, namespace: &str) -> bool {
        match self.namespaces.get(namespace) {
            Some(labels) => selector.matches(labels),
            None => selector.matches(&Labels::single(NAMESPACE_NAME, namespace)),
        }
    }
}

impl Object {
    fn has_detail(&self) -> bool {
        !matches!(self.detail, Detail::None)
    }
}

impl Detail {
    fn volume(&self) -> Option<&Volume> {
        match self {
            Self::Volume(volume) => Some(volume),
            _ => None,
        }
    }

    fn usage(&self) -> Option<&Arc<Samples>> {
        match self {
            Self::Usage(usage) => Some(usage),
            _ => None,
        }
    }
}

impl Cluster {
    /// Adds an object, in place of any that has its name. Pods that are already there keep their
    /// priorities and usage.
    pub(crate) fn add_other(&mut self, other: ParsedOther) {
        let is_budget = matches!(other.object.detail, Detail::Budget(_));
        let (kind, (namespace, name)) = (other.kind.clone(), other.key.clone());
        self.journal.record_object(ObjectKey { kind, namespace, name });
        Arc::make_mut(&mut self.others).add(other);
        if is_budget {
            self.reload_budgets();
        }
    }

    /// Says whether there was such an object.
    pub(crate) fn remove_other(&mut self, kind: &Kind, namespace: &str, name: &str) -> bool {
        let Some(kind) = self.others.find_kind(kind).map(|(known, _)| known.clone()) else {
            return false;
        };
        let key = (namespace.to_owned(), name.to_owned());
        let objects = Arc::make_mut(&mut self.others).kinds.get_mut(&kind);
        let Some(removed) = objects.and_then(|it| Arc::make_mut(it).remove(&key)) else {
            return false;
        };
        Arc::make_mut(&mut self.others).note_change(&kind);
        if let Detail::Budget(_) = removed.detail {
            self.reload_budgets();
        }
        self.journal.record_object(ObjectKey { kind, namespace: key.0, name: key.1 });
        true
    }

    /// Replaces a custom resource's status, and says by how many bytes that grew. The status of
    /// Kubernetes' own kinds steers the host: a budget's says who may be evicted.
    pub(crate) fn set_status_of(
        &mut self,
        kind: &Kind,
        namespace: &str,
        name: &str,
        status: Map<String, Value>,
    ) -> Result<usize, String> {
        let kind = self.others.find_kind(kind).map_or(kind, |(known, _)| known).clone();
        let earlier = self.find_object(&kind, namespace, name).ok_or("there is no such object")?;
        if !kind.is_custom() {
            return Err("only a custom resource's status can be set".into());
        }
        let mut object: Map<String, Value> = decode(&earlier)?;
        object.insert("status".into(), status.into());
        let json = Bytes::from(Value::from(object).to_string());
        self.add_other(ParsedOther::parse(&kind, &json)?);
        Ok(json.len().saturating_sub(earlier.len()))
    }

    /// The kinds that the dump covers, but for pods and nodes.
    pub(crate) fn other_kinds(&self) -> impl Iterator<Item = &Kind> {
        self.others.kinds.keys()
    }

    /// The namespace, name and JSON of each object of a kind, in that order.
    pub(crate) fn others_of(
        &self,
        kind: &Kind,
    ) -> impl Iterator<Item = (&str, &str, &StoredJson)> + use<'_> {
        let objects = self.others.of_kind(kind).into_iter().flatten();
        objects.map(|((namespace, name), object)| (&**namespace, &**name, &object.json))
    }

    /// Each PersistentVolume with its name and labels.
    pub(crate) fn volumes(&self) -> impl Iterator<Item = (&str, &Labels, &Volume)> {
        let objects = self.others.of_kind(&"PersistentVolume".into()).into_iter().flatten();
        objects.filter_map(|((_, name), it)| Some((&**name, &it.labels, it.detail.volume()?)))
    }

    pub(crate) fn volume(&self, name: &str) -> Option<&Volume> {
        let objects = self.others.of_kind(&"PersistentVolume".into())?;
        objects.get(&(String::new(), name.into()))?.detail.volume()
    }

    /// Whether the dump covers a kind, so that finding no such object means that there is none.
    pub(crate) fn has_kind(&self, kind: &Kind) -> bool {
        matches!((kind.group(), kind.name()), ("", "Pod" | "Node"))
            || self.others.of_kind(kind).is_some()
    }

    pub(crate) fn has_other(&self, kind: &Kind, namespace: &str, name: &str) -> bool {
        let key = (namespace.into(), name.into());
        self.others.of_kind(kind).is_some_and(|objects| objects.contains_key(&key))
    }

    pub(crate) fn find_object(&self, kind: &Kind, namespace: &str, name: &str) -> Option<Bytes> {
        match (kind.group(), kind.name()) {
            ("", "Pod") => Some(self.pod_json(self.find_pod(namespace, name)?)),
            ("", "Node") => Some(self.node_record(self.find_node(name)?).json.clone()),
            _ => {
                Some(self.others.of_kind(kind)?.get(&(namespace.into(), name.into()))?.json.read())
            }
        }
    }

    /// The objects that match, ordered by namespace and name.
    pub(crate) fn list_objects<'a>(
        &'a self,
        kind: &Kind,
        namespace: Option<&'a str>,
        selector: &'a Selector,
    ) -> Box<dyn Iterator<Item = Bytes> + 'a> {
        match (kind.group(), kind.name()) {
            ("", "Pod") => {
                let mut pods = self.select_pods(selector, namespace);
                pods.sort_by_key(|pod| self.pod_record(*pod).sort_key());
                Box::new(pods.into_iter().map(|pod| self.pod_json(pod)))
            }
            ("", "Node") => {
                let nodes = Vec::from_iter(self.select_nodes(selector).iter());
                Box::new(nodes.into_iter().map(|node| self.node_record(node).json.clone()))
            }
            _ => {
                let first = (namespace.unwrap_or_default().to_owned(), String::new());
                let objects = self.others.of_kind(kind).map(|objects| objects.range(first..));
                let matching = (objects.into_iter().flatten())
                    .take_while(move |((own, _), _)| namespace.is_none_or(|wanted| own == wanted))
                    .filter(|(_, object)| selector.matches(&object.labels));
                Box::new(matching.map(|(_, object)| object.json.read()))
            }
        }
    }

    pub(crate) fn namespace_matches(&self, selector: &Selector, namespace: &str) -> bool {
        self.others.namespace_matches(selector.as_manifest(), namespace)
    }
}
