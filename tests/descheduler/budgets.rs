//! Disruption budgets hold in a dry run as the Eviction API would hold them.

use serde_json::{Value, json};
use support::assert_says;

use crate::plugins_rig::{Case, pods};

fn budget(name: &str, mut spec: Value, status: Value) -> Value {
    spec["selector"] = json!({"matchLabels": {"app": "web"}});
    json!({
        "apiVersion": "policy/v1", "kind": "PodDisruptionBudget",
        "metadata": {"name": name, "namespace": "shop", "generation": 1},
        "spec": spec, "status": status,
    })
}

fn status(allowed: i32, healthy: i32, desired: i32) -> Value {
    json!({
        "observedGeneration": 1, "disruptionsAllowed": allowed,
        "currentHealthy": healthy, "desiredHealthy": desired,
    })
}

fn ready(status: &str) -> Value {
    json!({"status": {"conditions": [{"type": "Ready", "status": status}]}})
}

/// A policy that wants to evict all four pods.
fn case(pod: Value, budgets: &[Value]) -> Case {
    let objects = [pods(4, "a", pod), budgets.to_vec()].concat();
    Case::new("PodLifeTime", json!({"maxPodLifeTimeSeconds": 1}), objects)
}

#[test]
fn allowances_get_used_up() {
    let case = case(ready("True"), &[budget("web", json!({}), status(2, 4, 2))]);
    let report = case.run(&["-o", "json"]).exits(0).json();
    assert_eq!(report["evictions"].as_array().unwrap().len(), 2);
    let refused = report["refused"].as_array().unwrap();
    assert_eq!(refused.iter().map(|it| &it["cause"]).collect::<Vec<_>>(), ["budget", "budget"]);
    assert_says(&refused[0]["message"], "shop/web allows no more disruptions");

    let upstream = case.run(&["-o", "json", "--ignore-budgets"]).exits(0).json();
    assert_eq!(upstream["evictions"].as_array().unwrap().len(), 4);
}

#[test]
fn unhealthy_pods_go_by_the_budgets_policy() {
    let always = json!({"unhealthyPodEvictionPolicy": "AlwaysAllow"});
    for (spec, status, evicted) in [
        (json!({}), status(0, 2, 2), 4),
        (json!({}), status(0, 1, 2), 0),
        (json!({}), status(1, 1, 0), 1),
        (always.clone(), status(0, 1, 2), 4),
    ] {
        let case = case(ready("False"), &[budget("web", spec.clone(), status.clone())]);
        assert_eq!(case.evicted().len(), evicted, "{spec} {status}");
    }
    assert!(case(ready("True"), &[budget("web", always, status(0, 4, 4))]).evicted().is_empty());
}

#[test]
fn a_pod_under_several_budgets_cannot_be_evicted() {
    let budgets = ["one", "two"].map(|name| budget(name, json!({}), status(4, 4, 0)));
    let case = case(ready("True"), &budgets);
    assert!(case.evicted().is_empty());
    assert_says(case.report(), "more than one disruption budget selects it (one, two)");
}

#[test]
fn pending_and_finished_pods_ignore_budgets() {
    let budgets = ["one", "two"].map(|name| budget(name, json!({}), status(0, 0, 4)));
    for phase in ["Pending", "Succeeded", "Failed"] {
        assert_eq!(
            case(json!({"status": {"phase": phase}}), &budgets).evicted().len(),
            4,
            "{phase}"
        );
    }
}

#[test]
fn a_budget_that_its_controller_has_not_seen_allows_nothing() {
    let mut changed = budget("web", json!({}), status(4, 4, 0));
    changed["metadata"]["generation"] = json!(2);
    assert!(case(ready("True"), &[changed]).evicted().is_empty());
}

#[test]
fn a_budget_covers_its_own_namespace_and_needs_a_selector() {
    let strict = budget("web", json!({}), status(0, 4, 4));
    for (pointer, value, evicted) in [
        ("/metadata/namespace", json!("bank"), 4),
        ("/spec/selector", json!(null), 4),
        ("/spec/selector", json!({}), 0),
    ] {
        let mut budget = strict.clone();
        *budget.pointer_mut(pointer).unwrap() = value;
        assert_eq!(case(ready("True"), &[budget]).evicted().len(), evicted, "{pointer}");
    }
}

#[test]
fn a_budget_typed_without_a_status_gets_its_controllers() {
    for (spec, evicted) in [
        (json!({"minAvailable": 3}), 1),
        (json!({"minAvailable": "30%"}), 2),
        (json!({"maxUnavailable": "60%"}), 3),
        (json!({"maxUnavailable": 0}), 0),
    ] {
        let case = case(ready("True"), &[budget("web", spec.clone(), json!(null))]);
        assert_eq!(case.evicted().len(), evicted, "{spec}");
    }
}
