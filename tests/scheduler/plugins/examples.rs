//! The example plugins, built from source and loaded with `--plugin`.

use serde_json::{Value, json};
use support::{Scratch, assert_says, guest, kubetrial};

use super::labelled;
use crate::fixtures::{node, pod, running};

/// The placements of a run with the example's own configuration.
fn schedule(package: &str, objects: impl IntoIterator<Item = Value>) -> Vec<Value> {
    let scratch = Scratch::default();
    let items: Vec<_> = objects.into_iter().collect();
    let dump = scratch.write("cluster.json", json!({"kind": "List", "items": items}).to_string());
    let (plugin, config) = (guest(package), format!("examples/plugins/{package}/scheduler.yaml"));
    let args =
        ["--cluster", &dump, "--plugin", &plugin, "--config", &config, "--explain", "-ojson"];
    let report = kubetrial(["schedule"].iter().chain(&args)).exits(0).json();
    report["placements"].as_array().unwrap().clone()
}

#[test]
fn cool_nodes_filters_and_scores() {
    let nodes = ["cold", "warm", "hot"].map(|name| node(name, 10));
    let pods = [running("a", 4, "warm"), running("b", 7, "hot"), pod("web", 1)];
    let placement = &schedule("cool-nodes", nodes.into_iter().chain(pods))[0];
    assert_eq!(placement["node"], "cold");
    assert_eq!(placement["scores"]["cold"]["CoolNodes"], 2 * 90);
    assert_eq!(placement["scores"]["warm"]["CoolNodes"], 2 * 50);
    let rejected = json!([
        {"plugin": "CoolNodes", "reasons": ["node(s) would run too hot"], "nodes": ["hot"]},
    ]);
    assert_eq!(placement["rejected"], rejected);
}

fn member(gang: &str, size: &str, n: u32) -> Value {
    let pod = labelled(pod(&format!("{gang}-{n}"), 1), "gang.example.com/name", gang);
    labelled(pod, "gang.example.com/size", size)
}

fn placed(placements: &[Value]) -> Vec<&str> {
    let placed = placements.iter().filter(|placement| placement["status"] == "placed");
    placed.map(|placement| placement["pod"].as_str().unwrap()).collect()
}

#[test]
fn a_gang_that_fits_is_bound_whole() {
    let pods = (0..3).map(|n| member("job", "3", n));
    let placements = schedule("gang", pods.chain([node("a", 2), node("b", 2), pod("loner", 1)]));
    assert_eq!(placed(&placements).len(), 4);
}

#[test]
fn a_gang_that_does_not_fit_gives_its_room_back() {
    let pods = (0..3).map(|n| member("job", "3", n));
    let placements = schedule("gang", pods.chain([node("a", 2), pod("loner", 2)]));
    assert_eq!(placed(&placements), ["default/loner"]);
}

#[test]
fn a_gang_needs_a_size() {
    let placements = schedule("gang", [node("a", 2), member("job", "many", 0)]);
    assert_eq!(placements[0]["status"], "unschedulable");
    assert_says(&placements[0]["message"], "gang.example.com/size must be a number");
}
