//! `why`.

use kubetrial::questions::why::{PendingPod, Why};
use kubetrial::testing::{node, pod};
use kubetrial::trial::Verdict;
use serde_json::json;
use support::{assert_says, guest};

use crate::rig::*;

fn answer(dump: &Dump, key: &str) -> PendingPod {
    Why::new(&trial().seeds(2)).pod(key).run(&dump.cluster()).unwrap().pods.remove(0)
}

/// Each has been seen to leave no pod of the workload pending.
fn fixes(dump: &Dump, key: &str) -> Vec<String> {
    let pod = answer(dump, key);
    for fix in &pod.fixes {
        let report = dump.play(&fix.scenario, 2);
        let row = report.workload(&pod.workload).unwrap();
        assert!(
            report.verdict != Verdict::Fail && row.pending == 0 && row.ready == row.wanted,
            "{}: {report}",
            fix.message
        );
    }
    pod.fixes
        .iter()
        .map(|fix| format!("{}: {}", json!(fix.kind).as_str().unwrap(), fix.message))
        .collect()
}

#[test]
fn each_cause_has_its_nodes_and_each_way_out_is_the_least() {
    let dump = Dump::of(&["a", "b"])
        .with(node("closed").cordoned())
        .with(node("gpu").taint("gpu", "yes", "NoSchedule"))
        .app("other", "2500m", &["a"])
        .app("more", "3", &["b"])
        .app("web", "2", &[""]);
    let report = dump.ask(&["why", "shop/web-0", "-o", "json"]).exits(0).json();
    let causes = &report["pods"][0]["causes"];
    assert_eq!(
        causes[0],
        json!({"plugin": "NodeResourcesFit", "reason": "Insufficient cpu", "nodes": 2})
    );
    assert_eq!(
        column(causes, "plugin"),
        json!(["NodeResourcesFit", "NodeUnschedulable", "TaintToleration"])
    );
    assert_eq!(
        fixes(&dump, "shop/web-0"),
        [
            "uncordon: uncordon closed",
            "tolerate: tolerate gpu=yes:NoSchedule",
            "lower-request: lower the cpu request from 2 to 1500m",
            "add-node: add 1 node like a"
        ]
    );
    assert!(dump.ask(&["why"]).stdout.starts_with(
        "WARN  shop/web-0 is pending: Insufficient cpu on 2 nodes (NodeResourcesFit).\n"
    ));
}

#[test]
fn a_fix_is_large_enough_for_all_pending_replicas() {
    let dump = Dump::of(&["a"]).app("other", "3", &["a"]).app("web", "2", &["", "", ""]);
    assert_eq!(
        fixes(&dump, "shop/web-2"),
        ["lower-request: lower the cpu request from 2 to 333m", "add-node: add 2 nodes like a"]
    );
}

#[test]
fn rules_are_relaxed_and_gates_are_lifted() {
    let spread = json!({"maxSkew": 1, "topologyKey": "rack", "whenUnsatisfiable": "DoNotSchedule", "labelSelector": {}});
    let terms = json!({"nodeSelectorTerms": [{"matchExpressions": [{"key": "rack", "operator": "Exists"}]}]});
    let affinity =
        json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}});
    for (spec, expected) in [
        (
            json!({"nodeSelector": {"pool": "main", "disk": "ssd"}}),
            "relax-rule: drop the node selector disk=ssd",
        ),
        (json!({"affinity": affinity}), "relax-rule: make the required nodeAffinity a preference"),
        (
            json!({"topologySpreadConstraints": [spread]}),
            "relax-rule: make the spread constraints ScheduleAnyway",
        ),
        (
            json!({"schedulingGates": [{"name": "queue"}]}),
            "lift-gate: lift the scheduling gate queue",
        ),
    ] {
        let dump = Dump::of(&["a"]).app_with("web", "1", &[""], json!({"spec": spec}));
        assert_eq!(fixes(&dump, "shop/web-0"), [expected]);
    }
    // The running replica would keep its own required rule, unless a rollout replaces it.
    let owner = json!({"labels": {"pod-template-hash": "1"}, "ownerReferences": [{"kind": "ReplicaSet", "name": "web-1", "controller": true}]});
    let dump = Dump::of(&["a"]).app_with(
        "web",
        "1",
        &["a", ""],
        json!({"metadata": owner, "spec": apart("web")}),
    );
    assert_eq!(fixes(&dump, "shop/web-1"), ["add-node: add 1 node like a"]);
    let dump = Dump::of(&["a"]).app("db", "1", &["a"]).app_with(
        "web",
        "1",
        &[""],
        json!({"spec": apart("db")}),
    );
    assert_eq!(
        fixes(&dump, "shop/web-0")[0],
        "relax-rule: make the required podAntiAffinity a preference"
    );
}

#[test]
fn changes_are_combined_only_if_no_single_one_works() {
    let dump = Dump::default().with(node("gpu").taint("gpu", "", "NoSchedule").cordoned());
    let large = pod("shop/web").bare().requests("cpu", "6").requests("memory", "20Gi");
    assert_eq!(
        fixes(&dump.with(large), "shop/web"),
        [
            "combined: uncordon gpu, and tolerate gpu:NoSchedule, and lower the cpu request from 6 to 4, and lower the memory request from 20Gi to 16Gi"
        ]
    );
}

#[test]
fn a_cut_is_shared_among_containers() {
    let container = |name, cpu| json!({"name": name, "resources": {"requests": {"cpu": cpu}}});
    let spec = json!({"containers": [container("a", "6"), container("b", "2")], "initContainers": [container("first", "5")]});
    let dump =
        Dump::of(&["a"]).with(pod("shop/web").owned_by("Job", "web").merge(json!({"spec": spec})));
    assert_eq!(fixes(&dump, "shop/web"), ["lower-request: lower the cpu request from 8 to 4"]);
    assert_eq!(
        json!(answer(&dump, "shop/web").fixes[0].scenario)["steps"][0]["patch"]["spec"],
        json!({"containers": [container("a", "3"), container("b", "1")], "initContainers": [container("first", "4")]})
    );
}

#[test]
fn without_a_pod_all_are_grouped_by_workload_and_cause() {
    let dump = Dump::of(&["a"])
        .app("large", "9", &["", ""])
        .app("small", "1", &[""])
        .app_with("foreign", "1", &[""], json!({"spec": {"schedulerName": "volcano"}}))
        .app_with("picky", "1", &[""], json!({"spec": {"nodeSelector": {"disk": "ssd"}}}));
    let pods = dump.ask(&["why", "-o", "json"]).exits(0).json()["pods"].take();
    assert_eq!(
        column(&pods, "pod"),
        json!(["shop/large-0", "shop/large-1", "shop/picky-0", "shop/foreign-0", "shop/small-0"])
    );
    assert_eq!(column(&pods, "group"), json!([0, 0, 1, 2, 3]));
    assert_eq!(column(&pods, "node"), json!([null, null, null, null, "a"]));
    assert_says(&pods[3]["message"], "volcano, is not simulated");
    assert_says(dump.ask(&["why"]).stdout, "4 pods are pending, in 3 groups.");
    assert!(Dump::of(&["a"]).ask(&["why"]).exits(0).stdout.starts_with("PASS  No pod is pending."));
}

#[test]
fn a_fix_that_the_users_plugin_turns_down_is_not_offered() {
    let dump = Dump::of(&["a"]).app("other", "2", &["a"]).app("web", "3", &[""]);
    let own = [
        "why",
        "-o",
        "json",
        "--plugin",
        &guest("cool-nodes"),
        "--config",
        "examples/plugins/cool-nodes/scheduler.yaml",
    ];
    let kinds = |args: &[&str]| column(&dump.ask(args).exits(0).json()["pods"][0]["fixes"], "kind");
    assert_eq!(kinds(&own[..3]), json!(["lower-request", "add-node"]));
    assert_eq!(kinds(&own), json!(["add-node"]));
}

#[test]
fn a_pod_that_is_not_there_is_an_error_and_one_that_has_a_node_is_said_to() {
    let dump = Dump::of(&["a"]).app("web", "1", &["a"]);
    assert_says(dump.ask(&["why", "shop/web0"]).exits(2).stderr, "did you mean shop/web-0?");
    assert_says(dump.ask(&["why", "web-0"]).exits(2).stderr, "did you mean shop/web-0?");
    assert_says(dump.ask(&["why", "shop/web-0"]).exits(0).stdout, "it has the node a already");
}
