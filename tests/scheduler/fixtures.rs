//! Small clusters, and short ways to schedule on them.

use std::sync::LazyLock;

use kubetrial::scheduler::{Config, Report, Scheduler};
use kubetrial::{Cluster, Host};
use serde_json::{Value, json};

/// The bundled plugins alone.
pub static HOST: LazyLock<Host> = LazyLock::new(|| Host::new().unwrap());

pub fn cluster(objects: impl IntoIterator<Item = Value>) -> Cluster {
    Cluster::from_objects(objects).unwrap()
}

pub fn node(name: &str, cpus: u32) -> Value {
    json!({
        "kind": "Node",
        "metadata": {"name": name, "labels": {"kubernetes.io/hostname": name}},
        "status": {"allocatable": {"cpu": cpus, "memory": "64Gi", "pods": 110}},
    })
}

/// A pending pod in the namespace `default`, with its name as the label `app`.
pub fn pod(name: &str, cpus: u32) -> Value {
    json!({
        "kind": "Pod",
        "metadata": {"name": name, "uid": format!("uid-{name}"), "labels": {"app": name}},
        "spec": {"containers": [{"name": "main", "resources": {"requests": {"cpu": cpus}}}]},
    })
}

/// Changes a manifest.
pub trait With {
    /// Sets the value at a path such as `spec/priority`.
    fn with(self, path: &str, value: impl Into<Value>) -> Value;
}

impl With for Value {
    fn with(mut self, path: &str, value: impl Into<Value>) -> Value {
        *path.split('/').fold(&mut self, |outer, key| &mut outer[key]) = value.into();
        self
    }
}

pub fn running(name: &str, cpus: u32, node: &str) -> Value {
    pod(name, cpus).with("spec/nodeName", node).with("status/phase", "Running")
}

/// A configuration from the YAML that follows its `kind`, which starts on line 3.
pub fn config(body: &str) -> kubetrial::Result<Config> {
    let head = "apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\n";
    Config::from_yaml(&format!("{head}{body}"))
}

/// Runs the default profile.
pub fn schedule(objects: impl IntoIterator<Item = Value>) -> Report {
    Scheduler::new(&HOST, &Config::default()).run(&cluster(objects)).unwrap()
}

/// Each pod with its node or `-`, in the order in which they were tried.
pub fn landings(report: &Report) -> Vec<String> {
    let lines = report.placements.iter().map(|placement| {
        let pod = placement.pod.trim_start_matches("default/");
        format!("{pod} {}", placement.node.as_deref().unwrap_or("-"))
    });
    lines.collect()
}
