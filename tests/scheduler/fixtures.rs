//! Small clusters, and short ways to schedule on them.

use std::sync::LazyLock;
use std::time::UNIX_EPOCH;

use kubetrial::scheduler::{Config, Report, Scheduler};
use kubetrial::testing::{FakePlugin, Reactor};
use kubetrial::{Cluster, Host};
use serde_json::{Value, json};
use support::proptest::test_runner::{Config as Cases, RngSeed};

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

/// Runs fakes at all of their points, from the time 0, beside no more of the default profile than a
/// queue, room on nodes and a binder. Also gives the fakes' actions.
pub fn with_fakes(
    fakes: impl IntoIterator<Item = FakePlugin>,
    objects: impl IntoIterator<Item = Value>,
) -> (Report, Vec<String>) {
    let bare = Config::empty()
        .queue_sort("PrioritySort")
        .multi_point("NodeResourcesFit", 1)
        .bind("DefaultBinder");
    with_fakes_in(bare, fakes, objects)
}

/// Like [`with_fakes`], beside any configuration.
pub fn with_fakes_in(
    config: Config,
    fakes: impl IntoIterator<Item = FakePlugin>,
    objects: impl IntoIterator<Item = Value>,
) -> (Report, Vec<String>) {
    let fakes = Vec::from_iter(fakes);
    let host = Host::with_fakes(&fakes).unwrap();
    let config = fakes.iter().fold(config, |config, fake| config.multi_point(fake, 1));
    let report = Scheduler::new(&host, &config).now(UNIX_EPOCH).run(&cluster(objects)).unwrap();
    (report, host.actions().iter().map(ToString::to_string).collect())
}

/// For a property test that tries the same cases on every run.
pub fn seeded(cases: u32) -> Cases {
    Cases { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Cases::default() }
}

pub fn only_for(selector: &str, reactor: Reactor) -> Reactor {
    reactor.for_pods(selector).unwrap()
}
