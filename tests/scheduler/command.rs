//! `kubetrial schedule`, and what it prints.

use std::net::TcpListener;
use std::process::Command;

use serde_json::json;
use support::{Run, Scratch, assert_says, command};

use crate::fixtures::{With, node, pod, running, schedule};
use crate::server::{Reply, Server};

const CLUSTER: &str = "
- {kind: Node, metadata: {name: a}, status: {allocatable: {cpu: 4, memory: 8Gi, pods: 110}}}
- {kind: Node, metadata: {name: b}, status: {allocatable: {cpu: 8, memory: 8Gi, pods: 110}}}
- {kind: Node, metadata: {name: c}, status: {allocatable: {cpu: 1, memory: 8Gi, pods: 110}}}
- kind: Pod
  metadata: {name: web, namespace: shop}
  spec: {containers: [{name: web, resources: {requests: {cpu: 2, memory: 1Gi}}}]}
- kind: Pod
  metadata: {name: wide, namespace: shop}
  spec: {containers: [{name: wide, resources: {requests: {cpu: 16}}}], preemptionPolicy: Never}
";

/// Each file is a flag with its content.
fn run(files: &[(&str, &str)], flags: &[&str]) -> Run {
    run_as(&mut command(), files, flags)
}

fn run_as(command: &mut Command, files: &[(&str, &str)], flags: &[&str]) -> Run {
    let scratch = Scratch::default();
    let files = [("cluster", CLUSTER)].iter().chain(files);
    let files = files
        .map(|(flag, text)| format!("--{flag}={}", scratch.write(&format!("{flag}.yaml"), text)));
    command.arg("schedule").args(flags).args(files).output().unwrap().into()
}

#[test]
fn the_text_report_explains_a_placed_and_an_unschedulable_pod() {
    let expected = "\
Placed 1 of 2 pods on 1 node; 1 unschedulable.

  POD       NODE  FEASIBLE
  shop/web  b     2 of 3

Unschedulable
  shop/wide
      0/3 nodes are available: 3 Insufficient cpu. preemption: not eligible due to preemptionPolicy=Never.

shop/web: 2 of 3 evaluated nodes passed
  NODE  TOTAL  TaintToleration  NodeResourcesFit  NodeResourcesBalancedAllocation  ImageLocality
* b       474              300                81                               93              0
  a       449              300                68                               81              0

  REJECTED BY       REASON            NODES
  NodeResourcesFit  Insufficient cpu  c

shop/wide: 0 of 3 evaluated nodes passed
  REJECTED BY       REASON            NODES
  NodeResourcesFit  Insufficient cpu  a, b, c

These are the answers of Kubernetes 1.34, as the dump names no version.
";
    assert_eq!(run(&[], &["--explain"]).exits(0).stdout, expected);
}

#[test]
fn json_has_feasible_nodes_and_scores_only_when_asked() {
    let [plain, explained] =
        [&["-ojson"][..], &["-ojson", "--explain"]].map(|flags| run(&[], flags).exits(0).json());
    let web = json!({
        "pod": "shop/web",
        "owner": null,
        "node": "b",
        "status": "placed",
        "gated": false,
        "attempts": 1,
        "evaluatedNodes": 3,
        "feasibleNodes": 2,
        "message": "",
        "preemption": null,
        "furtherPreemptions": [],
        "notModelled": [],
    });
    assert_eq!((&plain["placements"][0], &plain["failures"]), (&web, &json!([])));
    assert!(plain["timings"]["runSeconds"].is_f64());
    let [web, wide] = [0, 1].map(|index| &explained["placements"][index]);
    assert_eq!(
        (&web["feasible"], &web["scores"]["a"]["NodeResourcesFit"]),
        (&json!(["b", "a"]), &json!(68))
    );
    assert_eq!(
        (&wide["feasible"], &wide["rejected"][0]["nodes"]),
        (&json!([]), &json!(["a", "b", "c"]))
    );
}

#[test]
fn bad_input_exits_2_and_names_its_file() {
    assert_says(
        run(&[("config", "profile: []")], &[]).exits(2).stderr,
        "config.yaml: line 1, profile: unknown field",
    );
    assert_says(
        run(&[("pod", "kind: Pod")], &[]).exits(2).stderr,
        "pod.yaml: line 1, metadata.name",
    );
}

#[test]
fn a_failing_extender_exits_1_unless_it_is_skipped() {
    let server = Server::start(|_| Reply::ok(json!({"Error": "down\u{1b}[2J"})));
    let config =
        json!({"extenders": [{"urlPrefix": server.url(), "filterVerb": "filter"}]}).to_string();
    assert_says(
        run(&[("config", &config)], &[]).exits(1).stdout,
        r"failed at Filter: down\u{1b}[2J",
    );
    run(&[("config", &config)], &["--skip-extenders"]).exits(0);
    assert_eq!(server.verbs(), ["filter"]);
}

#[test]
fn an_extender_on_loopback_is_not_reached_through_the_environments_proxy() {
    let server = Server::start(|_| Reply::ok("{}"));
    let config = json!({"extenders": [{"urlPrefix": server.url(), "filterVerb": "filter"}]});
    let silent_proxy = TcpListener::bind("127.0.0.1:0").unwrap();
    let proxy = format!("http://{}", silent_proxy.local_addr().unwrap());
    let mut command = command();
    command.env("ALL_PROXY", proxy).env_remove("NO_PROXY").env_remove("no_proxy");
    run_as(&mut command, &[("config", &config.to_string())], &[]).exits(0);
    assert_eq!(server.verbs(), ["filter"]);
}

#[test]
fn many_pods_are_summed_up_in_a_few_lines() {
    let owner = json!([{"kind": "StatefulSet", "name": "web", "uid": "1", "controller": true}]);
    let pods = (0..300).map(|index| {
        pod(&format!("web-{index:03}"), 1).with("metadata/ownerReferences", owner.clone())
    });
    let text = schedule([node("a", 100), node("b", 60)].into_iter().chain(pods)).to_string();
    assert_says(&text, "Placed 160 of 300 pods on 2 nodes; 140 unschedulable.");
    assert_says(&text, "default/web  160     2      100");
    assert_says(&text, "default/web-160, default/web-161, default/web-162 and 137 more");
    assert!(text.lines().count() < 12, "{text}");
}

#[test]
fn a_preemption_is_shown_and_names_stay_text() {
    let report = schedule([
        node("a", 1),
        running("low\n\u{1b}", 1, "a"),
        pod("high", 1).with("spec/priority", 9),
    ]);
    assert_says(report, r"default/high preempts default/low\n\u{1b} on a");
}

#[test]
fn a_plugin_in_place_of_a_default_one_is_not_called_unused() {
    let file = support::guest("kubetrial-scheduler-plugins");
    let run = run(&[], &["--plugin", &file]).exits(0);
    assert_says(&run.stderr, "NodePorts gives way");
    assert!(!run.stderr.contains("nothing enables"), "{}", run.stderr);
}
