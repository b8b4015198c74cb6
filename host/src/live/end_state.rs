//! A simulated cluster in the form of a snapshot.

use std::collections::BTreeMap;

use bytes::Bytes;
use serde_json::{Value, json};

use super::sharing::Scrubber;
use super::snapshot::Snapshot;
use crate::admission::json::put;
use crate::cluster::{Cluster, Kind, Resource, Time, VersionSource};

const METRICS_GROUP: &str = "metrics.k8s.io";

impl Snapshot {
    /// It is scrubbed, and has no Secrets, whatever the dump was like.
    pub fn of(cluster: &Cluster, taken: Time) -> Self {
        let nodes = cluster.node_ids().map(|node| read(&cluster.node_record(node).json));
        let pods = cluster.pod_ids().map(|pod| read(&cluster.pod_as_it_stands(pod)));
        let mut kinds = vec![entries(&"Node".into(), nodes), entries(&"Pod".into(), pods)];
        let statuses: BTreeMap<_, _> =
            cluster.budget_statuses().map(|(a, b, status)| ((a, b), status)).collect();
        for kind in cluster.other_kinds().filter(|kind| **kind != "Secret".into()) {
            let objects = cluster.others_of(kind).map(|(namespace, name, json)| {
                let mut object = read(&json.read());
                if let Some(status) = statuses
                    .get(&(namespace, name))
                    .filter(|_| *kind == "PodDisruptionBudget".into())
                {
                    put(&mut object, &["status"], status);
                }
                object
            });
            kinds.push(match (kind.group(), kind.name()) {
                (METRICS_GROUP, "NodeMetrics") => entries(kind, node_metrics(cluster)),
                (METRICS_GROUP, "PodMetrics") => entries(kind, pod_metrics(cluster)),
                _ => entries(kind, objects),
            });
        }
        let version =
            Some(cluster.kubernetes_version()).filter(|it| it.source() != VersionSource::Default);
        let kubernetes_version = version.map(|version| format!("v{version}"));
        Self { kinds, ..Self::empty(taken.timestamp(), kubernetes_version) }
    }
}

fn read(json: &Bytes) -> Value {
    serde_json::from_slice(json).unwrap_or_default()
}

fn entries(kind: &Kind, objects: impl Iterator<Item = Value>) -> (String, Vec<Box<str>>) {
    let write = |mut object: Value| {
        let known = object["apiVersion"].as_str().map(String::from);
        put(
            &mut object,
            &[],
            &json!({"apiVersion": known.unwrap_or_else(|| kind.api_version()), "kind": kind.name()}),
        );
        Scrubber::default().scrub(&mut object);
        object.to_string().into()
    };
    (kind.to_string(), objects.map(write).collect())
}

fn usage<'a>(amounts: impl Iterator<Item = (&'a Resource, i64)>) -> Value {
    let unit = |resource: &Resource| if *resource == Resource::Cpu { "m" } else { "" };
    amounts
        .map(|(resource, amount)| (resource.name(), format!("{amount}{}", unit(resource))))
        .collect()
}

/// Measured use has followed the pods.
fn node_metrics(cluster: &Cluster) -> impl Iterator<Item = Value> {
    cluster.node_ids().filter_map(|node| {
        let record = cluster.node_record(node);
        let amounts = record
            .usage
            .as_ref()?
            .last()?
            .iter()
            .filter_map(|(it, _)| Some((it, cluster.usage(node, it)?)));
        Some(json!({"metadata": {"name": record.name}, "usage": usage(amounts)}))
    })
}

fn pod_metrics(cluster: &Cluster) -> impl Iterator<Item = Value> {
    cluster.pod_ids().filter_map(|pod| {
        let record = cluster.pod_record(pod);
        let amounts = record.usage.as_ref()?.iter().map(|(resource, amount)| (resource, *amount));
        let metadata = json!({"namespace": record.namespace.as_str(), "name": record.name});
        Some(
            json!({"metadata": metadata, "containers": [{"name": "all", "usage": usage(amounts)}]}),
        )
    })
}
