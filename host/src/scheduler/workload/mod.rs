//! Pods to schedule that are not in the cluster yet.

mod admission;
mod controllers;
mod json;
mod keys;

use std::path::Path;

use itertools::Itertools;
use serde::Serialize;
use serde_json::Value;

use self::controllers::{KINDS, MOST_PODS};
use crate::cluster::object::Parsed;
use crate::cluster::{Cluster, PodId, Selector, Time};
use crate::input::{Document, Source};
use crate::text::count;
use crate::{Error, InputError, Result};

const MOST_KEY_WARNINGS: usize = 20;

/// Manifests to try on a cluster: Pods, and Deployments, StatefulSets, ReplicaSets,
/// ReplicationControllers, Jobs and CronJobs, which stand for their replicas.
///
/// Pods get the defaults that an API server would give them. Objects of other kinds, such as a
/// Service or a PriorityClass, join the cluster for the run.
#[derive(Clone, Debug)]
pub struct Workloads {
    workloads: Vec<Document>,
    others: Vec<Document>,
}

/// What admission looks at besides the pod.
struct Surroundings<'a> {
    cluster: &'a Cluster,
    now: &'a str,
    priority_classes: &'a [Value],
    runtime_classes: &'a [Value],
    limit_ranges: &'a [Value],
}

/// The pods that [`Workloads`] came to.
pub(super) struct Submitted {
    pub pods: Vec<PodId>,
    pub warnings: Vec<String>,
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
        let mut submitted = Submitted { pods: Vec::new(), warnings: Vec::new() };
        // No plugin has a use for a Secret that only happens to be among the manifests.
        for other in self.others.iter().filter(|other| other.kind() != Some("Secret")) {
            add(cluster, other, other.without_nulls().to_string())?;
            let spec = &other.value()["spec"];
            if spec["containers"].is_array() || spec["template"]["spec"]["containers"].is_array() {
                let kind = other.kind().unwrap_or_default();
                submitted.warnings.push(
                    other.error(format_args!("the pods of a {kind} are not placed")).to_string(),
                );
            }
        }
        let [priority_classes, runtime_classes, limit_ranges] =
            &["PriorityClass", "RuntimeClass", "LimitRange"].map(|kind| objects_of(cluster, kind));
        let (now, earlier_pods) = (&now.to_string(), cluster.pod_ids().count());
        for workload in &self.workloads {
            let around =
                Surroundings { cluster, now, priority_classes, runtime_classes, limit_ranges };
            let room = MOST_PODS.saturating_sub(submitted.pods.len());
            let expansion = controllers::expand(workload.without_nulls(), room, &around);
            let expansion = expansion.map_err(|fault| fault.in_document(workload))?;
            if expansion.unpinned {
                let warning = workload
                    .error("nodeName is left out, since a pod that has one is never scheduled");
                submitted.warnings.push(warning.to_string());
            }
            for object in
                expansion.owner.map(|owner| owner.to_string()).into_iter().chain(expansion.pods)
            {
                submitted.pods.extend(add(cluster, workload, object)?);
            }
        }
        let unknown_keys = self.workloads.iter().flat_map(keys::unknown_in).take(MOST_KEY_WARNINGS);
        submitted.warnings.extend(unknown_keys.map(|warning| warning.to_string()));
        let replaced = earlier_pods + submitted.pods.len() - cluster.pod_ids().count();
        if replaced > 0 {
            submitted
                .warnings
                .push(format!("{} gave way to a new one of the same name", count(replaced, "pod")));
        }
        submitted.pods.retain(|pod| !cluster.is_removed(*pod));
        Ok(submitted)
    }
}

fn objects_of(cluster: &Cluster, kind: &str) -> Vec<Value> {
    let objects = cluster.list_objects(&kind.into(), None, &Selector::default());
    objects.iter().filter_map(|json| serde_json::from_slice(json).ok()).collect()
}

/// Returns the object's id if it is a pod.
fn add(
    cluster: &mut Cluster,
    origin: &Document,
    json: String,
) -> Result<Option<PodId>, InputError> {
    match Parsed::parse(json.into(), None).map_err(|error| origin.error(error))? {
        Parsed::Pod(pod) => Ok(Some(cluster.add_pod(*pod))),
        Parsed::Other(other) => {
            cluster.add_other(*other);
            Ok(None)
        }
        Parsed::Node(_) => {
            Err(origin.error("a Node is no workload").help("give it as part of the cluster"))
        }
    }
}
