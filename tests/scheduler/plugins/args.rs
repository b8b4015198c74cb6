//! Args are checked as kube-scheduler checks them, and a refusal names the key.

use kubetrial::scheduler::Scheduler;
use serde_json::{Value, json};
use support::assert_says;

use super::{ZONE, feasible, node_in, place, with_args};
use crate::fixtures::{HOST, With, cluster, node, pod};

#[track_caller]
fn assert_refused(plugin: &str, args: Value, phrase: &str) {
    let config = with_args(plugin, args);
    let error = Scheduler::new(&HOST, &config).run(&cluster([node("a", 1)])).unwrap_err();
    assert_says(&error, plugin);
    assert_says(&error, phrase);
}

#[test]
fn resource_plugins_refuse_bad_args() {
    let fit = |args, phrase| assert_refused("NodeResourcesFit", args, phrase);
    fit(json!({"ignoredResource": []}), "did you mean `ignoredResources`");
    fit(json!({"ignoredResources": ["a b"]}), "ignoredResources[0]");
    fit(json!({"ignoredResourceGroups": ["example.com/gpu"]}), "ignoredResourceGroups[0]");
    fit(json!({"scoringStrategy": {"type": "Most"}}), "scoringStrategy.type");
    fit(json!({"scoringStrategy": {}}), "`type`");
    let heavy = json!({"type": "MostAllocated", "resources": [{"name": "cpu", "weight": 101}]});
    fit(json!({"scoringStrategy": heavy}), "resources[0].weight: must be from 1 to 100");

    let shaped = |corners: &[[i64; 2]]| {
        let shape: Vec<_> =
            corners.iter().map(|[at, score]| json!({"utilization": at, "score": score})).collect();
        json!({"scoringStrategy": {
            "type": "RequestedToCapacityRatio",
            "requestedToCapacityRatio": {"shape": shape},
        }})
    };
    fit(shaped(&[]), "shape: must have at least one point");
    fit(shaped(&[[101, 1]]), "shape[0].utilization");
    fit(shaped(&[[0, 11]]), "shape[0].score");
    fit(shaped(&[[50, 1], [50, 2]]), "shape[1].utilization");

    let balanced = |resources, phrase| {
        assert_refused("NodeResourcesBalancedAllocation", json!({"resources": resources}), phrase);
    };
    balanced(json!([{"name": "cpu", "weight": 2}]), "resources[0].weight: must be 1");
    balanced(json!([{"name": "cpu"}, {"name": "cpu"}]), "resources[1].name");
}

#[test]
fn added_affinity_must_be_valid() {
    let required = |term, phrase| {
        let args = json!({"addedAffinity": {
            "requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]},
        }});
        assert_refused("NodeAffinity", args, phrase);
    };
    let expression = |operator, values: &[&str]| json!({"matchExpressions": [{"key": "disk", "operator": operator, "values": values}]});
    required(json!({"matchExpresions": []}), "did you mean `matchExpressions`");
    required(expression("Near", &["a"]), "nodeSelectorTerms[0].matchExpressions[0]");
    required(expression("In", &[]), "nodeSelectorTerms[0].matchExpressions[0]");
    required(expression("Gt", &["many"]), "one whole number");
    required(expression("Gt", &["-1"]), "\"-1\" is not a label value");
    let field = json!({"key": "metadata.name", "operator": "In", "values": ["a", "b"]});
    required(json!({"matchFields": [field]}), "matchFields[0]");
}

#[test]
fn default_constraints_must_be_valid() {
    let good = || json!({"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule"});
    let listed = |constraints, phrase| {
        let args = json!({"defaultingType": "List", "defaultConstraints": constraints});
        assert_refused("PodTopologySpread", args, phrase);
    };
    listed(json!([good().with("maxSkew", 0)]), "defaultConstraints[0].maxSkew");
    listed(json!([good().with("topologyKey", "")]), "defaultConstraints[0].topologyKey");
    listed(json!([good().with("whenUnsatisfiable", "No")]), "[0].whenUnsatisfiable");
    listed(json!([good().with("labelSelector", json!({}))]), "[0].labelSelector");
    listed(json!([good(), good()]), "defaultConstraints[1]");
    assert_refused("PodTopologySpread", json!({"defaultConstraints": [good()]}), "must be List");
}

#[test]
fn numbers_must_be_in_range() {
    assert_refused("InterPodAffinity", json!({"hardPodAffinityWeight": 101}), "from 0 to 100");
    assert_refused("VolumeBinding", json!({"bindTimeoutSeconds": -1}), "bindTimeoutSeconds");
    let candidates = |percentage, absolute, phrase| {
        let args = json!({
            "minCandidateNodesPercentage": percentage,
            "minCandidateNodesAbsolute": absolute,
        });
        assert_refused("DefaultPreemption", args, phrase);
    };
    candidates(101, 1, "minCandidateNodesPercentage: must be from 0 to 100");
    candidates(1, -1, "minCandidateNodesAbsolute: must be 0 or more");
    candidates(0, 0, "cannot be 0");
}

#[test]
fn only_extended_resources_can_be_ignored() {
    let config = with_args("NodeResourcesFit", json!({"ignoredResources": ["cpu", "a.io/gpu"]}));
    let asking = |requests| {
        let containers = json!([{"name": "main", "resources": {"requests": requests}}]);
        place(&config, [node_in("z", "a"), pod("web", 0).with("spec/containers", containers)])
    };
    assert_eq!(feasible(&asking(json!({"a.io/gpu": 1}))), ["a"]);
    assert_says(asking(json!({"b.io/gpu": 1})).message, "1 Insufficient b.io/gpu.");
    assert_says(asking(json!({"cpu": 9})).message, "1 Insufficient cpu.");
}
