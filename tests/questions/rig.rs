//! What the tests of questions share. A node has 4 CPUs, a pod terminates in 30 s and starts in 10 s.

use std::sync::LazyLock;
use std::time::UNIX_EPOCH;

use kubetrial::testing::{NodeBuilder, node, pod};
use kubetrial::trial::{Report, Scenario, Trial};
use kubetrial::{Cluster, Host};
use serde::Serialize;
use serde_json::{Value, json};
use support::{Run, Scratch, kubetrial};

pub static HOST: LazyLock<Host> = LazyLock::new(|| Host::new().unwrap());

/// The objects of a cluster.
#[derive(Clone, Debug, Default)]
pub struct Dump(pub Vec<Value>);

impl Dump {
    /// With these nodes, all in the pool `main`.
    pub fn of(nodes: &[&str]) -> Self {
        nodes.iter().fold(Self::default(), |dump, name| dump.with(pooled(name)))
    }

    pub fn with(mut self, object: impl Serialize) -> Self {
        self.0.push(json!(object));
        self
    }

    /// Adds the ReplicaSet `shop/NAME` as pods `NAME-0` and so on. One on the node "" is pending.
    pub fn app(self, name: &str, cpu: &str, nodes: &[&str]) -> Self {
        self.app_with(name, cpu, nodes, json!({}))
    }

    /// Likewise, with something merged into each pod.
    pub fn app_with(self, name: &str, cpu: &str, nodes: &[&str], more: Value) -> Self {
        nodes.iter().enumerate().fold(self, |dump, (number, node)| {
            let replica = pod(&format!("shop/{name}-{number}")).owned_by("ReplicaSet", name);
            let replica = replica.label("app", name).requests("cpu", cpu).merge(&more);
            dump.with(if node.is_empty() { replica } else { replica.on(node) })
        })
    }

    pub fn budget(self, name: &str, app: &str, mut spec: Value) -> Self {
        spec["selector"] = json!({"matchLabels": {"app": app}});
        let metadata = json!({"name": name, "namespace": "shop"});
        self.with(json!({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": metadata, "spec": spec}))
    }

    pub fn cluster(&self) -> Cluster {
        Cluster::from_objects(&self.0).unwrap()
    }

    /// Runs a command on it. An argument `NAME=CONTENT` that starts with `@` becomes a file.
    pub fn ask(&self, args: &[&str]) -> Run {
        let scratch = Scratch::default();
        let dump =
            scratch.write("cluster.json", json!({"kind": "List", "items": self.0}).to_string());
        let files =
            args.iter().map(|arg| match arg.strip_prefix('@').and_then(|it| it.split_once('=')) {
                Some((name, content)) => scratch.write(name, content),
                None => arg.to_string(),
            });
        kubetrial(
            files.chain(["--cluster", &dump, "--now", "2026-01-01T00:00:00Z"].map(String::from)),
        )
    }

    /// The trial of a scenario after it has been through JSON.
    pub fn play(&self, scenario: &Scenario, seeds: usize) -> Report {
        let scenario = Scenario::from_yaml(&json!(scenario).to_string()).unwrap();
        trial().seeds(seeds).scenario(&scenario).run(&self.cluster()).unwrap()
    }
}

pub fn pooled(name: &str) -> NodeBuilder {
    node(name).label("pool", "main")
}

pub fn trial() -> Trial<'static> {
    Trial::new(&HOST).now(UNIX_EPOCH)
}

/// A Deployment in `shop` whose pods request so much cpu.
pub fn deployment(name: &str, replicas: usize, cpu: &str) -> Value {
    let container =
        json!({"name": "main", "image": "main:2", "resources": {"requests": {"cpu": cpu}}});
    let template =
        json!({"metadata": {"labels": {"app": name}}, "spec": {"containers": [container]}});
    json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name, "namespace": "shop"},
        "spec": {"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": template},
    })
}

/// The spec that keeps an app's pods on nodes of their own.
pub fn apart(app: &str) -> Value {
    let term = json!({"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"app": app}}});
    json!({"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}})
}

/// One key of each entry of a list.
pub fn column(list: &Value, key: &str) -> Value {
    list.as_array().unwrap().iter().map(|entry| entry[key].clone()).collect()
}
