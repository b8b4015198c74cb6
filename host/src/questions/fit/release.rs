//! Rendered manifests, and the steps that install them.

use std::path::Path;

use itertools::Itertools;
use serde::Serialize;
use serde_json::{Value, json};

use crate::admission::json::{items, put, text};
use crate::admission::keys;
use crate::cluster::Kind;
use crate::cluster::object::Parsed;
use crate::input::{Document, Source};
use crate::simulation::controllers::{ControllerKind, Controllers};
use crate::simulation::{Step, check_size, merge};
use crate::trial::Scenario;
use crate::{Cluster, InputError, Result};

const MOST_KEY_WARNINGS: usize = 20;

/// Manifests as `helm template` or `kustomize build` renders them.
#[derive(Clone, Debug)]
pub struct Release {
    objects: Vec<Document>,
    namespace: String,
}

/// A workload of a release.
pub(super) struct Workload {
    /// A CronJob's is `Job`, and has its name.
    pub kind: String,
    pub namespace: String,
    pub name: String,
    /// As it is written.
    pub title: String,
    /// What its HorizontalPodAutoscaler may ask for.
    pub max_replicas: Option<usize>,
}

#[derive(Default)]
pub(super) struct Installation {
    pub steps: Vec<Step>,
    pub workloads: Vec<Workload>,
    /// The objects that have a pod template, and whose controllers are not simulated.
    pub unknown: Vec<String>,
    pub warnings: Vec<String>,
}

fn kind_of(object: &Value) -> Kind {
    Kind::new(text(&object["apiVersion"]), text(&object["kind"]))
}

/// The keys that lead to the spec of an object's pods, if it is a workload.
fn way_to_pod_spec(object: &Value) -> Option<&'static [&'static str]> {
    let kind = kind_of(object);
    match (kind.group(), kind.name(), ControllerKind::of(&kind)) {
        ("", "Pod", _) => Some(&["spec"]),
        ("batch", "CronJob", _) => Some(&["spec", "jobTemplate", "spec", "template", "spec"]),
        (.., ControllerKind::Unknown | ControllerKind::StaticPod) => None,
        _ => Some(&["spec", "template", "spec"]),
    }
}

fn has_containers(value: &Value) -> bool {
    match value {
        Value::Object(entries) => {
            value["containers"].is_array() || entries.values().any(has_containers)
        }
        _ => items(value).any(has_containers),
    }
}

/// Helm makes these only for `helm test`, or when a release is taken away.
fn is_installed(object: &Document) -> bool {
    let hooks = object.value()["metadata"]["annotations"]["helm.sh/hook"].as_str();
    hooks.is_none_or(|hooks| {
        hooks.split(',').any(|it| it.contains("install") || it.contains("upgrade"))
    })
}

impl Release {
    /// Reads a JSON or YAML file, a folder of them, or standard input for `-`.
    ///
    /// # Errors
    /// If it cannot be read, holds no workload, or holds one that no API server would take.
    pub fn from_path(path: impl AsRef<Path>) -> Result<Self> {
        Ok(Self::read(&Source::path(path))?)
    }

    /// Like [`Self::from_path`], for text.
    ///
    /// # Errors
    /// As that.
    pub fn from_yaml(text: &str) -> Result<Self> {
        Ok(Self::read(&Source::text("the release", text))?)
    }

    /// Like [`Self::from_path`], for objects such as k8s-openapi's.
    ///
    /// # Errors
    /// As that.
    pub fn from_objects(objects: impl IntoIterator<Item = impl Serialize>) -> Result<Self> {
        Ok(Self::read(&Source::serialized("the release", objects.into_iter().collect_vec())?)?)
    }

    /// Sets the namespace of the objects that name none, which is otherwise `default`.
    #[must_use]
    pub fn namespace(self, name: impl Into<String>) -> Self {
        Self { namespace: name.into(), ..self }
    }

    fn read(source: &Source) -> Result<Self, InputError> {
        let objects =
            Document::read_objects(source)?.into_iter().filter(is_installed).collect_vec();
        objects.iter().try_for_each(check)?;
        if !objects
            .iter()
            .any(|it| way_to_pod_spec(it.value()).is_some() || has_containers(&it.value()["spec"]))
        {
            let error = InputError::new(source.name(), "there is no pod or workload here");
            return Err(
                error.help("give rendered manifests, as from helm template or kustomize build")
            );
        }
        Ok(Self { objects, namespace: "default".into() })
    }

    pub(super) fn installation(
        &self,
        dump: &Cluster,
        running: &Controllers,
    ) -> Result<Installation> {
        let mut it = Installation::default();
        let mut objects = self
            .objects
            .iter()
            .map(|written| (written.clone(), self.completed(written, dump)))
            .collect_vec();
        let scalers = objects
            .iter()
            .map(|(_, it)| it.clone())
            .filter(|it| it["kind"] == "HorizontalPodAutoscaler");
        let scalers = scalers.collect_vec();
        for (written, object) in &mut objects {
            let [kind, namespace, name] =
                [&object["kind"], &object["metadata"]["namespace"], &object["metadata"]["name"]]
                    .map(|it| text(it).to_owned());
            let title = format!("{kind} {namespace}/{name}");
            if way_to_pod_spec(object).is_none() {
                it.unknown.extend(has_containers(&object["spec"]).then_some(title));
                continue;
            }
            let scaler =
                scalers.iter().map(|it| (&it["metadata"], &it["spec"])).find(|(metadata, spec)| {
                    let target = &spec["scaleTargetRef"];
                    metadata["namespace"] == *namespace
                        && target["kind"] == *kind
                        && target["name"] == *name
                });
            let bound = |key: &str| Some(u32::try_from(scaler?.1[key].as_u64()?).ok()? as usize);
            let present = running.find(&kind, &namespace, &name).map(|id| running[id].replicas);
            let stated = object["spec"]["replicas"].as_u64().map(|it| it as usize);
            if let Some(least) =
                bound("minReplicas").filter(|least| Some(*least) > stated.or(present))
            {
                put(
                    object,
                    &["spec"],
                    &json!({"replicas": least.min(crate::scheduler::MOST_PODS)}),
                );
            }
            if roll_out_whole(object) {
                it.warnings.push(
                    written.error("its rollout is held back, but is played out whole").to_string(),
                );
            }
            let kind = text(&object["kind"]).into();
            it.workloads.push(Workload {
                kind,
                namespace,
                name,
                title,
                max_replicas: bound("maxReplicas"),
            });
        }
        let workloads = self.objects.iter().filter(|it| way_to_pod_spec(it.value()).is_some());
        let misspelt = workloads.flat_map(keys::unknown_in).take(MOST_KEY_WARNINGS);
        it.warnings.extend(misspelt.map(|warning| warning.to_string()));

        // A Job cannot be changed, so one of that name has to go first.
        let jobs = it.workloads.iter().filter(|it| {
            it.kind == "Job" && running.find("Job", &it.namespace, &it.name).is_some()
        });
        let jobs = jobs.map(|it| format!("Job {}/{}", it.namespace, it.name)).collect_vec();
        if !jobs.is_empty() {
            it.steps = Scenario::new().delete(jobs).steps()?;
        }
        it.steps.extend(Step::applying(objects, "apply the release".into()));
        it.workloads = it.workloads.into_iter().unique_by(|it| it.title.clone()).collect();
        Ok(it)
    }

    /// With a name, and with a namespace if its kind has any.
    fn completed(&self, written: &Document, dump: &Cluster) -> Value {
        let mut object = written.without_nulls();
        let kind = kind_of(&object);
        let is_global_in_dump = dump.others_of(&kind).any(|(namespace, ..)| namespace.is_empty());
        let has_namespaces = kind.is_namespaced()
            || kind.name() == "Pod"
            || !kind.is_built_in() && !is_global_in_dump;
        if has_namespaces && text(&object["metadata"]["namespace"]).is_empty() {
            put(&mut object, &["metadata"], &json!({"namespace": self.namespace}));
        }
        if text(&object["metadata"]["name"]).is_empty() {
            let name = format!("{}{}", text(&object["metadata"]["generateName"]), written.line());
            put(&mut object, &["metadata"], &json!({"name": name}));
        }
        object
    }
}

fn check(object: &Document) -> Result<(), InputError> {
    let metadata = &object.value()["metadata"];
    if object.kind().is_none_or(str::is_empty) {
        return Err(object
            .error("the object has no kind")
            .help("render the chart or the overlay first"));
    }
    if text(&metadata["name"]).is_empty() && text(&metadata["generateName"]).is_empty() {
        return Err(object.get("metadata").error("the object needs a name"));
    }
    let Some(way) = way_to_pod_spec(object.value()) else { return Ok(()) };
    let spec = way.iter().fold(object.clone(), |outer, key| outer.get(key));
    if spec.value()["containers"].get(0).is_none() {
        return Err(spec.get("containers").error("a pod needs at least one container"));
    }
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "any"}, "spec": spec.without_nulls()});
    if let Parsed::Pod(pod) =
        Parsed::parse(pod.to_string().into(), None).map_err(|why| spec.error(why))?
    {
        let template =
            way[..way.len() - 1].iter().fold(object.clone(), |outer, key| outer.get(key));
        pod.check_selectors().map_err(|fault| fault.in_document(&template))?;
    }
    check_size(
        if object.kind() == Some("CronJob") {
            object.get("spec").get("jobTemplate")
        } else {
            object.clone()
        }
        .get("spec"),
    )
}

/// Makes a CronJob one of its Jobs, and lifts what would keep new pods from being tried. Whether
/// there was such a thing.
fn roll_out_whole(object: &mut Value) -> bool {
    if object["kind"] == "CronJob" {
        let spec = object["spec"]["jobTemplate"]["spec"].take();
        put(object, &[], &json!({"apiVersion": "batch/v1", "kind": "Job", "spec": spec}));
    }
    let (spec, strategy) = (&object["spec"], &object["spec"]["updateStrategy"]);
    let is_held = spec["paused"] == true
        || spec["suspend"] == true
        || strategy["type"] == "OnDelete"
        || strategy["rollingUpdate"]["partition"].as_u64() > Some(0);
    if is_held {
        merge(object, &json!({"spec": {"paused": null, "suspend": null, "updateStrategy": null}}));
    }
    is_held
}
