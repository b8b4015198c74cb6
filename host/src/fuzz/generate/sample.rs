//! Takes a small part of a user's own dump, and shakes it up.

use std::collections::{BTreeSet, HashMap};

use itertools::Itertools;
use serde_json::{Value, json};

use super::Maker;
use super::awkward::make_pending;
use crate::Cluster;
use crate::admission::json::{fill, namespace_of, put, text};
use crate::cluster::{Kind, NodeId, PodId, StoredJson};
use crate::scheduler::pending_pods;

const PODS_PER_NODE: usize = 8;
/// The most objects of one kind that come along because they are in a pod's namespace, or in none.
const NEIGHBOURS: usize = 12;
/// These would make the pods that were left behind anew. Each pod stands in for its template.
const CONTROLLERS: [&str; 7] = [
    "Deployment",
    "ReplicaSet",
    "StatefulSet",
    "DaemonSet",
    "Job",
    "CronJob",
    "ReplicationController",
];

type Object<'a> = (&'a Kind, &'a StoredJson);

pub(super) struct Dump<'a> {
    cluster: &'a Cluster,
    nodes: Vec<NodeId>,
    pending: Vec<PodId>,
    /// By its namespace and its name, or for a ResourceSlice that of its node.
    by_name: HashMap<(String, String), Vec<Object<'a>>>,
    /// Budgets, and what the plugin may read.
    by_namespace: HashMap<String, Vec<Object<'a>>>,
}

fn read(json: &[u8], kind: &str) -> Value {
    let mut object: Value = serde_json::from_slice(json).unwrap_or_default();
    put(&mut object, &[], &json!({"kind": kind}));
    object["metadata"].as_object_mut().map(|it| it.remove("managedFields"));
    object
}

fn add_texts(value: &Value, texts: &mut BTreeSet<String>) {
    match value {
        Value::String(text) => _ = texts.insert(text.clone()),
        Value::Array(items) => items.iter().for_each(|it| add_texts(it, texts)),
        Value::Object(entries) => entries.values().for_each(|it| add_texts(it, texts)),
        _ => {}
    }
}

impl<'a> Dump<'a> {
    pub fn new(cluster: &'a Cluster, granted: &BTreeSet<Kind>) -> Self {
        let (mut by_name, mut by_namespace) =
            (HashMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
        for kind in cluster
            .other_kinds()
            .filter(|it| it.name() != "Secret" && !CONTROLLERS.contains(&it.name()))
        {
            let is_neighbour =
                kind.name() == "PodDisruptionBudget" || granted.iter().any(|it| it.names(kind));
            let mut counts = HashMap::<_, usize>::new();
            for (namespace, name, json) in cluster.others_of(kind) {
                let node = (kind.name() == "ResourceSlice")
                    .then(|| text(&read(&json.read(), "")["spec"]["nodeName"]).to_owned());
                by_name
                    .entry((namespace.to_owned(), node.unwrap_or(name.to_owned())))
                    .or_default()
                    .push((kind, json));
                let count = counts.entry(namespace).or_default();
                *count += 1;
                if is_neighbour && *count <= NEIGHBOURS {
                    by_namespace.entry(namespace.to_owned()).or_default().push((kind, json));
                }
            }
        }
        Self {
            cluster,
            nodes: cluster.node_ids().collect(),
            pending: pending_pods(cluster),
            by_name,
            by_namespace,
        }
    }

    pub fn minor_version(&self) -> u32 {
        self.cluster.kubernetes_version().minor()
    }

    /// What these objects name, such as claims, then those claims' volumes, then their classes.
    fn others_for<'v>(&self, objects: impl Iterator<Item = &'v Value> + Clone) -> Vec<Value> {
        let namespaces: BTreeSet<_> = objects.clone().map(namespace_of).chain([""]).collect();
        let (mut texts, mut asked, mut taken) = (BTreeSet::new(), BTreeSet::new(), Vec::new());
        objects.for_each(|it| add_texts(it, &mut texts));
        let mut found =
            namespaces.iter().filter_map(|it| self.by_namespace.get(*it)).flatten().collect_vec();
        let mut others = Vec::new();
        for _ in 0..3 {
            let names = namespaces.iter().cartesian_product(texts.difference(&asked));
            found.extend(
                names
                    .filter_map(|(namespace, name)| {
                        self.by_name.get(&(namespace.to_string(), name.clone()))
                    })
                    .flatten(),
            );
            asked.clone_from(&texts);
            for (kind, json) in found.drain(..) {
                if !taken.contains(&std::ptr::from_ref(*json)) {
                    taken.push(std::ptr::from_ref(*json));
                    let mut object = read(&json.read(), kind.name());
                    fill(&mut object, &[], &json!({"apiVersion": kind.api_version()}));
                    add_texts(&object["spec"], &mut texts);
                    others.push(object);
                }
            }
        }
        others
    }
}

impl Maker<'_> {
    pub(super) fn sample(&mut self, dump: &Dump) {
        let (cluster, count) = (dump.cluster, self.rng.usize(1..=4));
        let nodes = (0..count).map(|_| self.pick(&dump.nodes)).unique().collect_vec();
        let mut pods =
            (0..2).filter_map(|_| self.rng.choice(&dump.pending).copied()).unique().collect_vec();
        for node in nodes {
            self.nodes.push(read(&cluster.node_record(node).json, "Node"));
            pods.extend(
                self.rng.choose_multiple(cluster.pods_on(node).iter().copied(), PODS_PER_NODE),
            );
        }
        for pod in pods {
            let mut pod = read(&cluster.pod_json(pod), "Pod");
            let namespace = json!({"namespace": namespace_of(&pod)});
            put(&mut pod, &["metadata"], &namespace);
            let is_bound = pod["spec"]["nodeName"].is_string();
            if self.generator.schedules && self.chance(25) {
                make_pending(&mut pod);
            } else if is_bound && self.chance(10) {
                pod["spec"]["nodeName"] = self.node_name();
            }
            self.pods.push(pod);
        }
        self.others = dump.others_for(self.nodes.iter().chain(&self.pods));
    }
}
