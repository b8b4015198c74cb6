//! `compare`.

use serde_json::json;
use support::{assert_says, guest};

use crate::rig::*;

fn policy(name: &str, namespaces: &str) -> String {
    format!(
        "@{name}=
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
profiles:
  - name: main
    pluginConfig: [{{name: RemovePodsViolatingNodeTaints, args: {{{namespaces}}}}}]
    plugins: {{deschedule: {{enabled: [RemovePodsViolatingNodeTaints]}}}}"
    )
}

fn scoring(strategy: &str) -> String {
    format!(
        "@{strategy}.yaml=
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
profiles:
  - pluginConfig: [{{name: NodeResourcesFit, args: {{scoringStrategy: {{type: {strategy}}}}}}}]
    plugins: {{score: {{disabled: [{{name: NodeResourcesBalancedAllocation}}]}}}}"
    )
}

#[test]
fn policies_stand_in_one_table_in_the_order_given() {
    let pair = |number| {
        kubetrial::testing::pod(&format!("bank/api-{number}"))
            .owned_by("ReplicaSet", "api")
            .on("old")
    };
    let dump = Dump::of(&["new"]).with(pooled("old").taint("old", "", "NoSchedule")).app(
        "web",
        "2",
        &["old"],
    );
    let dump = dump.with(pair(0)).with(pair(1));
    let (all, some) =
        (policy("all.yaml", ""), policy("some.yaml", "namespaces: {include: [shop]}"));
    let report = dump
        .ask(&["compare", "--policy", &all, "--policy", &some, "--seeds", "4", "-o", "json"])
        .exits(0)
        .json();
    let figures = ["verdict", "evictions", "downSeconds", "pending", "nodesInUse"]
        .map(|key| column(&report["variants"], key));
    assert_eq!(json!(figures), json!([["fail", "pass"], [3, 1], [20, 10], [0, 0], [1, 2]]));
    assert_eq!(column(&column(&report["variants"], "seeds"), "failed"), json!([4, 0]));
    assert_eq!(column(&column(&report["variants"], "seeds"), "tried"), json!([4, 4]));
    assert_eq!(report["variants"][0]["balance"], json!({"cpu": 25.0, "memory": 0.0}));
    assert!(report["best"].as_str().unwrap().ends_with("some.yaml"));
    assert_says(
        dump.ask(&["compare", "--policy", &all, "--policy", &all]).exits(1).stdout,
        "Every variant fails",
    );
}

#[test]
fn configurations_differ_in_the_nodes_that_they_use() {
    let dump = ["w", "x", "y", "z"]
        .iter()
        .fold(Dump::of(&["a", "b", "c", "d"]), |dump, app| dump.app(app, "1", &[""]));
    let (spread, packed) = (scoring("LeastAllocated"), scoring("MostAllocated"));
    let report = dump
        .ask(&["compare", "--config", &spread, "--config", &packed, "-o", "json"])
        .exits(0)
        .json();
    assert_eq!(column(&report["variants"], "nodesInUse"), json!([4, 1]));
    assert_eq!(column(&column(&report["variants"], "balance"), "cpu"), json!([0.0, 43.3]));
}

#[test]
fn args_are_those_of_the_plugin_however_that_is_named() {
    let dump = Dump::of(&["a", "b"]).with(kubetrial::testing::pod("shop/web").on("a").restarts(5));
    let (file, bundled) = (guest("restarts"), "RemovePodsHavingTooManyRestarts");
    let under_name = [3, 9].map(|most| format!("{bundled}: {{podRestartThreshold: {most}}}"));
    for args in [
        &[&file, "--args", "maxRestarts: 3", "--args", "maxRestarts: 9"][..],
        &["--plugin", &file, "--args", "maxRestarts: 3", "--args", "maxRestarts: 9"],
        &[bundled, "--args", "podRestartThreshold: 3", "--args", "podRestartThreshold: 9"],
        &["--args", &under_name[0], "--args", &under_name[1]],
    ] {
        let report =
            dump.ask(&[&["compare", "--seeds", "2", "-o", "json"], args].concat()).exits(0).json();
        assert_eq!(column(&report["variants"], "evictions"), json!([1, 0]));
    }
}

#[test]
fn exactly_one_flag_varies() {
    let (dump, file) = (Dump::of(&["a"]), policy("a.yaml", ""));
    for args in [
        &["--policy", &file][..],
        &["--policy", &file, "--policy", &file, "--args", "a: 1", "--args", "a: 2"],
    ] {
        assert_says(
            dump.ask(&[&["compare"], args].concat()).exits(2).stderr,
            "repeat exactly one of",
        );
    }
    assert_says(
        dump.ask(&["compare", "--args", "a: 1", "--args", "a: 2"]).exits(2).stderr,
        "say whose they are",
    );
}
