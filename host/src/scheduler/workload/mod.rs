//! Pods to schedule that are not in the cluster yet.

mod replicas;

use std::path::Path;

use itertools::Itertools;
use serde::Serialize;
use serde_json::Value;

use self::replicas::KINDS;
pub(crate) use self::replicas::MOST_PODS;
use crate::admission::{Admission, Refusal, json, keys};
use crate::claims;
use crate::cluster::object::Parsed;
use crate::cluster::{Cluster, PodId, Selector, Time};
use crate::input::{Document, Fault, Source};
use crate::text::count;
use crate::{Error, InputError, Result};

const MOST_KEY_WARNINGS: usize = 20;

/// Manifests to try on a cluster: Pods, and Deployments, StatefulSets, ReplicaSets,
/// ReplicationControllers, Jobs and CronJobs, which stand for their replicas.
///
/// Pods get the defaults that an API server would give them, and may be refused as it would refuse
/// them. Objects of other kinds, such as a
/// Service or a PriorityClass, join the cluster for the run.
#[derive(Clone, Debug)]
pub struct Workloads {
    workloads: Vec<Document>,
    others: Vec<Document>,
}

/// The pods that [`Workloads`] came to.
#[derive(Default)]
pub(super) struct Submitted {
    pub pods: Vec<PodId>,
    pub refused: Vec<Refused>,
    pub warnings: Vec<String>,
    /// How many pods of the cluster a new one of the same name took the place of.
    pub replaced: usize,
}

/// A pod that admission did not let in.
pub(super) struct Refused {
    pub pod: String,
    pub owner: Option<String>,
    pub message: String,
}

impl Workloads {
    /// Reads a JSON or YAML file, a folder of them, or standard input for `-`.
    ///
    /// # Errors
    /// If it cannot be read, or holds no pod or workload.
    pub fn from_path(path: impl AsRef<Path>) -> Result<Self> {
        Ok(Self::read(&Source::path(path))?)
    }

    /// Reads JSON or YAML.
    ///
    /// # Errors
    /// If it is malformed, or holds no pod or workload.
    pub fn from_yaml(text: &str) -> Result<Self> {
        Ok(Self::read(&Source::text("the workloads", text))?)
    }

    /// Takes objects, such as k8s-openapi's.
    ///
    /// # Errors
    /// If there is no pod or workload among them.
    pub fn from_objects(objects: impl IntoIterator<Item = impl Serialize>) -> Result<Self> {
        let json = serde_json::to_string(&objects.into_iter().collect_vec());
        Self::from_yaml(&json.map_err(|error| Error::Invalid(error.to_string()))?)
    }

    fn read(source: &Source<'_>) -> Result<Self, InputError> {
        let expected = format!("expected one of {}", KINDS.join(", "));
        let objects = Document::read_objects(source)?;
        if let Some(object) = objects.iter().find(|object| object.kind().is_none_or(str::is_empty))
        {
            return Err(object.error("the object has no kind").help(expected));
        }
        let is_workload = |object: &Document| {
            let group =
                json::text(&object.value()["apiVersion"]).split_once('/').map(|(group, _)| group);
            object.kind().is_some_and(|kind| KINDS.contains(&kind))
                && matches!(group, None | Some("apps" | "batch"))
        };
        match objects.into_iter().partition::<Vec<_>, _>(is_workload) {
            (workloads, _) if workloads.is_empty() => {
                Err(InputError::new(source.name(), "there is no pod or workload here")
                    .help(expected))
            }
            (workloads, others) => Ok(Self { workloads, others }),
        }
    }

    /// Adds everything to the cluster, with the pods unscheduled.
    pub(super) fn submit(&self, cluster: &mut Cluster, now: Time) -> Result<Submitted, InputError> {
        let mut submitted = Submitted::default();
        // No plugin has a use for a Secret that only happens to be among the manifests.
        for other in self.others.iter().filter(|other| other.kind() != Some("Secret")) {
            let mut object = other.without_nulls();
            claims::keep_binding(cluster, &mut object);
            add(cluster, other, object.to_string())?;
            let spec = &other.value()["spec"];
            if spec["containers"].is_array() || spec["template"]["spec"]["containers"].is_array() {
                let kind = other.kind().unwrap_or_default();
                submitted.warnings.push(
                    other.error(format_args!("the pods of a {kind} are not placed")).to_string(),
                );
            }
        }
        let mut admission = Admission::new(cluster);
        for workload in &self.workloads {
            submitted.add_workload(workload, cluster, &mut admission, now)?;
        }
        let unknown_keys = self.workloads.iter().flat_map(keys::unknown_in).take(MOST_KEY_WARNINGS);
        submitted.warnings.extend(unknown_keys.map(|warning| warning.to_string()));
        if submitted.replaced > 0 {
            let pods = count(submitted.replaced, "pod");
            submitted.warnings.push(format!("{pods} gave way to a new one of the same name"));
        }
        submitted.pods.retain(|pod| !cluster.is_removed(*pod));
        Ok(submitted)
    }
}

impl Submitted {
    fn add_workload(
        &mut self,
        workload: &Document,
        cluster: &mut Cluster,
        admission: &mut Admission,
        now: Time,
    ) -> Result<(), InputError> {
        let room = MOST_PODS.saturating_sub(self.pods.len() + self.refused.len());
        let expansion = replicas::expand(workload.without_nulls(), room, cluster, now);
        let expansion = expansion.map_err(|fault| fault.in_document(workload))?;
        self.meet_running_pods(workload, cluster, admission);
        if let Some(owner) = &expansion.owner {
            add(cluster, workload, owner.to_string())?;
        }
        let mut was_pinned = false;
        for mut pod in expansion.pods {
            let spec = pod.get_mut("spec").and_then(Value::as_object_mut);
            let node = spec.and_then(|spec| spec.remove("nodeName"));
            was_pinned |= node.is_some_and(|node| !json::text(&node).is_empty());
            self.add_pod(pod, cluster, admission)
                .map_err(|fault| fault.within(&expansion.template_path).in_document(workload))?;
        }
        if was_pinned {
            let message = "nodeName is left out, since a pod that has one is never scheduled";
            self.warnings.push(workload.error(message).to_string());
        }
        Ok(())
    }

    fn add_pod(
        &mut self,
        pod: Value,
        cluster: &mut Cluster,
        admission: &mut Admission,
    ) -> Result<(), Fault> {
        if pod["spec"].is_object() && pod["spec"]["containers"].as_array().is_none_or(Vec::is_empty)
        {
            return Err(Fault::new("spec.containers", "a pod needs at least one container"));
        }
        let (namespace, metadata) = (json::namespace_of(&pod), &pod["metadata"]);
        let name = json::text(&metadata["name"]);
        if let Some(namesake) = cluster.find_pod(namespace, name) {
            remove(namesake, cluster, admission);
            self.replaced += 1;
        }
        let owner = metadata["ownerReferences"][0]["name"].as_str();
        let (key, owner) =
            (format!("{namespace}/{name}"), owner.map(|it| format!("{namespace}/{it}")));
        let draft = admission.draft(cluster, pod);
        match draft.and_then(|draft| admission.check(&draft.record).map(|()| draft)) {
            Ok(draft) => {
                admission.charge(&draft.record);
                self.pods.push(cluster.add_pod(draft));
            }
            Err(Refusal::Forbidden(message)) => {
                self.refused.push(Refused { pod: key, owner, message })
            }
            Err(Refusal::Invalid(fault) | Refusal::NoPriorityClass(fault)) => return Err(fault),
        }
        Ok(())
    }

    /// A Deployment that the dump has already is a rollout, of which only Recreate is a matter of
    /// scheduling alone.
    fn meet_running_pods(
        &mut self,
        workload: &Document,
        cluster: &mut Cluster,
        admission: &mut Admission,
    ) {
        let (object, kind) = (workload.value(), workload.kind().unwrap_or_default());
        let name = json::text(&object["metadata"]["name"]);
        if !matches!(kind, "Deployment" | "ReplicaSet" | "ReplicationController") {
            return;
        }
        let mut running =
            cluster.select_pods(&Selector::default(), Some(json::namespace_of(object)));
        running.retain(|pod| {
            let pod = cluster.pod_record(*pod);
            let owner = pod.controller().filter(|owner| owner.kind == kind).map(|it| &*it.name);
            let owner = if kind == "Deployment" { pod.deployment() } else { owner };
            pod.is_active() && owner == Some(name)
        });
        if object["spec"]["strategy"]["type"] == "Recreate" {
            running.into_iter().for_each(|pod| remove(pod, cluster, admission));
        } else if !running.is_empty() {
            let pods = count(running.len(), "pod");
            let warning = workload.error(format_args!(
                "the new pods are placed beside the {pods} that {kind} {name} has in the dump"
            ));
            let help = "to see its rollout, apply it in a scenario: kubetrial trial --scenario";
            self.warnings.push(warning.help(help).to_string());
        }
    }
}

fn remove(pod: PodId, cluster: &mut Cluster, admission: &mut Admission) {
    admission.release(cluster.pod_record(pod));
    cluster.remove_pod(pod);
    claims::release(cluster, pod);
}

fn add(cluster: &mut Cluster, origin: &Document, json: String) -> Result<(), InputError> {
    match Parsed::parse(json.into(), None).map_err(|error| origin.error(error))? {
        Parsed::Other(other) => {
            cluster.add_other(*other);
            Ok(())
        }
        Parsed::Node(_) | Parsed::Pod(_) => {
            Err(origin.error("a Node is no workload").help("give it as part of the cluster"))
        }
    }
}
