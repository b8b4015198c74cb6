//! The bundled scheduler plugins, where the conformance cases do not reach, and the examples.

mod args;
mod examples;
mod points;
mod preemption;
mod replicas;
mod volumes;

use kubetrial::scheduler::{Config, Placement, Scheduler};
use serde_json::{Value, json};

use crate::fixtures::{HOST, With, cluster, config, node};

const ZONE: &str = "topology.kubernetes.io/zone";

/// A configuration of one profile.
fn profile(profile: Value) -> Config {
    config(&format!("profiles: [{profile}]")).unwrap()
}

fn with_args(plugin: &str, args: Value) -> Config {
    profile(json!({"pluginConfig": [{"name": plugin, "args": args}]}))
}

fn labelled(mut object: Value, key: &str, value: &str) -> Value {
    object["metadata"]["labels"][key] = value.into();
    object
}

fn node_in(zone: &str, name: &str) -> Value {
    labelled(node(name, 8), ZONE, zone)
}

/// A pod that will not share a node with those whose label `app` has this value.
fn avoiding(pod: Value, app: &str) -> Value {
    let term = json!({
        "topologyKey": "kubernetes.io/hostname",
        "labelSelector": {"matchLabels": {"app": app}},
    });
    let path = "spec/affinity/podAntiAffinity/requiredDuringSchedulingIgnoredDuringExecution";
    pod.with(path, json!([term]))
}

/// A constraint that spreads the pods of one `app` evenly.
fn spreading(app: &str, key: &str, when_unsatisfiable: &str) -> Value {
    json!({
        "maxSkew": 1,
        "topologyKey": key,
        "whenUnsatisfiable": when_unsatisfiable,
        "labelSelector": {"matchLabels": {"app": app}},
    })
}

/// Schedules the one pending pod, with an explanation.
fn place(config: &Config, objects: impl IntoIterator<Item = Value>) -> Placement {
    let mut report = Scheduler::new(&HOST, config).explain().run(&cluster(objects)).unwrap();
    assert!(report.failures.is_empty(), "{report}");
    assert_eq!(report.placements.len(), 1, "{report}");
    report.placements.remove(0)
}

fn feasible(placement: &Placement) -> Vec<&str> {
    let scored = &placement.explanation.as_ref().unwrap().feasible;
    let mut nodes: Vec<_> = scored.iter().map(|scored| scored.node.as_str()).collect();
    nodes.sort_unstable();
    nodes
}

fn score(placement: &Placement, node: &str, plugin: &str) -> Option<i64> {
    placement.explanation.as_ref().unwrap().score(node, plugin)
}
