//! Plugins in Go: generated projects, the examples beside those in Rust, and the SDK itself.

use std::fs;
use std::sync::LazyLock;

use serde_json::{Value, json};
use support::{Run, Scratch, assert_says, command, guest, kubetrial, repository, target_folder};

use crate::{deschedule, evicted, run};

const NOW: &str = "2026-01-01T00:00:00Z";

/// Builds a project of the repository into the target folder.
fn built(project: &str) -> String {
    let out = target_folder().join(format!("{}.wasm", project.replace('/', "-")));
    let out = out.to_str().unwrap();
    kubetrial(["build", project, "--out", out]).exits(0);
    out.into()
}

static GUEST: LazyLock<String> = LazyLock::new(|| built("tests/install/go-guest"));

/// Follows the steps that `kubetrial new` prints.
fn makes_builds_and_tests(kind: &str) {
    let scratch = Scratch::default();
    let at = |folder, args: &[&str]| run(command().current_dir(scratch.path(folder)).args(args));
    at("", &["new", "my-plugin", "--lang", "go", "--kind", kind]).exits(0);
    assert_says(at("my-plugin", &["build"]).exits(0).stdout, "Built plugin.wasm");
    let trial = ["trial", "plugin.wasm", "--cluster", "cluster.yaml", "-o", "json"];
    let report = at("my-plugin", &trial).exits(0).json();
    assert_eq!(report["verdict"], "pass", "{report:#}");
    assert_says(&report, "MyPlugin");
    assert_says(at("my-plugin", &["test", "tests"]).exits(0).stdout, "2 passed");
}

#[test]
fn a_new_descheduler_project_passes_its_cases() {
    makes_builds_and_tests("descheduler");
}

#[test]
fn a_new_scheduler_project_passes_its_cases() {
    makes_builds_and_tests("scheduler");
}

/// The report of a command, which must be the same with an example in Go as with its Rust form.
fn agreed(example: &str, shape: &str, args: &[&str]) -> Value {
    let scratch = Scratch::default();
    let mut generator = std::process::Command::new(repository("tools/make-cluster"));
    generator.args(["--nodes=70", "--pods=1500", "--pending=60", "--seed=1", "--shape", shape]);
    let cluster = scratch.write("cluster.json", run(&mut generator).exits(0).stdout);
    let [go, rust] = [built(&format!("examples/go/{example}")), guest(example)].map(|component| {
        let mut command = command();
        command.args(args).args(["--plugin", &component, "--cluster", &cluster, "-o", "json"]);
        let mut report = run(command.args(["--now", "2026-06-01T00:00:00Z"])).exits(0).json();
        report.as_object_mut().unwrap().retain(|key, _| key != "plugins" && key != "timings");
        report
    });
    assert_eq!(go, rust);
    go
}

#[test]
fn restarts_evicts_what_it_does_in_rust() {
    let scratch = Scratch::default();
    let policy = scratch
        .write("policy.yaml", policy("{name: Restarts}", "deschedule: {enabled: [Restarts]}"));
    let report = agreed("restarts", "sick", &["deschedule", "--policy", &policy]);
    assert!(evicted(&report).len() > 3, "{report:#}");
}

#[test]
fn cool_nodes_filters_and_scores_as_in_rust() {
    let config = "examples/plugins/cool-nodes/scheduler.yaml";
    let report = agreed("cool-nodes", "typical", &["schedule", "--config", config, "--explain"]);
    assert_says(&report, "node(s) would run too hot");
    let placements = report["placements"].as_array().unwrap();
    assert!(placements.iter().any(|it| it["scores"].to_string().contains("CoolNodes")));
}

fn policy(configured: &str, plugins: &str) -> String {
    format!(
        "apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
profiles: [{{name: main, pluginConfig: [{configured}], plugins: {{{plugins}}}}}]"
    )
}

fn usage<'a>(report: &'a Value, plugin: &str) -> &'a Value {
    report["plugins"].as_array().unwrap().iter().find(|it| it["plugin"] == plugin).unwrap()
}

fn log(report: &Value, plugin: &str) -> String {
    let lines = usage(report, plugin)["logs"].as_array().unwrap();
    lines.iter().map(|line| format!("{}\n", line["message"].as_str().unwrap())).collect()
}

/// The guest panics at any answer that it does not expect, and at any stale column.
#[test]
fn the_handle_answers_and_columns_follow_evictions() {
    let scratch = Scratch::default();
    let policy = policy(
        "{name: Survey, args: {web: {matchLabels: {app: web}}}}, {name: Keeper}",
        "deschedule: {enabled: [Survey]}, balance: {enabled: [Survey]}, \
         filter: {enabled: [Keeper]}, preevictionfilter: {enabled: [Keeper]}",
    );
    let metadata = json!({"name": "large", "namespace": "shop"});
    let large =
        json!({"kind": "ConfigMap", "metadata": metadata, "data": {"text": "x".repeat(1 << 20)}});
    let mut command = command();
    command.args(["deschedule", "--plugin", &GUEST, "--allow=read:*", "--allow=prometheus"]);
    command.args(["--cluster", "tests/install/go-guest/survey.yaml", "--now", NOW, "-o", "json"]);
    command.args(["--cluster", &scratch.write("large.json", large.to_string())]);
    command.args(["--policy", &scratch.write("policy.yaml", policy), "--explain", "shop/web-0"]);
    let report = run(&mut command).exits(0).json();

    assert_eq!(evicted(&report), ["shop/web-0"]);
    assert_eq!(report["evictions"][0]["reason"], "not UTF-8: \u{fffd}");
    let expected = "considered [shop/web-0 shop/cache shop/db], allowed [shop/web-0 shop/db]
shop/web-1: protected
shop/cache: protected
shop/db: budget
";
    assert_eq!(log(&report, "Survey"), expected);
    for said in ["surveyed 4 pods", "was surveyed", "because it is web-1", "because it is cache"] {
        assert_says(&report, said);
    }
}

fn with_slots(args: &[&str], slots_args: &str) -> Value {
    let scratch = Scratch::default();
    let config = format!(
        "apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
profiles:
  - pluginConfig: [{{name: Slots, args: {slots_args}}}]
    plugins:
      multiPoint:
        enabled: [{{name: Slots}}, {{name: Backwards}}]
        disabled: [{{name: PrioritySort}}, {{name: DefaultPreemption}}]
      bind: {{enabled: [{{name: Slots}}, {{name: DefaultBinder}}], disabled: [{{name: '*'}}]}}"
    );
    let mut command = command();
    command.args(args).args([
        "--plugin",
        &GUEST,
        "--config",
        &scratch.write("config.yaml", config),
    ]);
    command.args(["--cluster", "tests/install/go-guest/slots.yaml", "-o", "json"]);
    for grant in ["read:*", "write:Pod", "write:Event", "write:Tally", "bind-claims"] {
        command.args(["--allow", grant]);
    }
    let report = run(&mut command).exits(0).json();
    assert_eq!(report["failures"], json!([]));
    report
}

#[test]
fn every_scheduler_point_is_served_and_state_follows_what_ifs() {
    for args in ["{byHand: false}", "{byHand: true}"] {
        let report = with_slots(&["schedule", "--explain"], args);
        let placements = report["placements"].as_array().unwrap();
        let nodes = Value::from_iter(placements.iter().map(|it| it["node"].clone()));
        assert_eq!(nodes, json!([null, "b", "a", "b", "b", "a", null]), "{report:#}");
        assert_says(&placements[0]["message"], "2 node(s) had no slot");
        assert_says(&placements[5]["preemption"], "shop/spare");
        assert_eq!(placements[6]["message"], "is not due");
        assert_says(&usage(&report, "Slots")["writes"], "on b");
        for said in [
            "rejected shop/p9: true",
            "unreserved shop/p9 on b",
            "allowed shop/p7: true",
            "bound shop/p7",
            "shop/p4: [a b] Unschedulable: node(s) had no slot",
        ] {
            assert_says(log(&report, "Slots"), said);
        }
    }
}

#[test]
fn scores_are_normalized() {
    let scratch = Scratch::default();
    let pod = "{kind: Pod, metadata: {name: z, namespace: shop}, spec: {containers: [{name: a}]}}";
    let report =
        with_slots(&["schedule", "--explain", "--cluster", &scratch.write("pod.yaml", pod)], "{}");
    let scores = &report["placements"][0]["scores"];
    assert_eq!([&scores["a"]["Slots"], &scores["b"]["Slots"]], [33, 99], "{scores:#}");
}

/// It is the one in the manual.
#[test]
fn state_is_carried_from_pre_score_to_score() {
    let scratch = Scratch::default();
    let config = "{apiVersion: kubescheduler.config.k8s.io/v1, kind: KubeSchedulerConfiguration,
        profiles: [{plugins: {multiPoint: {enabled: [{name: Siblings}]}}}]}";
    let pod = "{kind: Pod, spec: {containers: [{name: a}], tolerations: [{operator: Exists}]},
        metadata: {name: z, namespace: shop, ownerReferences: [{kind: ReplicaSet, name: web, uid: u-web}]}}";
    let mut command = command();
    command.args(["schedule", "--explain", "-o", "json", "--plugin", &GUEST]);
    command.args(["--cluster", "tests/install/go-guest/survey.yaml"]);
    command.args(["--cluster", &scratch.write("pod.yaml", pod)]);
    let report = run(command.args(["--config", &scratch.write("c.yaml", config)])).exits(0).json();
    let scores = &report["placements"][0]["scores"];
    assert_eq!([&scores["a"]["Siblings"], &scores["b"]["Siblings"]], [100, 0], "{scores:#}");
}

#[test]
fn a_watcher_outlives_changes_to_nodes_and_objects() {
    let scratch = Scratch::default();
    let steps = "steps:
  - add: {like: b}
  - remove: {nodes: [a]}
  - apply: {objects: [{kind: ConfigMap, metadata: {name: slots, namespace: shop}, data: {most: '5'}}]}";
    let scenario = scratch.write("scenario.yaml", steps);
    let report = with_slots(&["trial", "--seed", "0", "--scenario", &scenario], "{}");
    for said in [
        "nominated [{shop/p4 a}]",
        "nodes changed: [b-1], leaving [a b b-1]",
        "nodes changed: [a], leaving [b b-1]",
        "object changed: {ConfigMap shop slots}",
    ] {
        assert_says(log(&report, "Slots"), said);
    }
}

fn faulty(args: &str) -> Run {
    run(&mut deschedule(&Scratch::default(), &GUEST, "Faulty", args))
}

#[test]
fn errors_and_panics_are_reported_in_their_own_words() {
    for (misdeed, kind, words) in [
        ("error", "error", "cannot make sense of a"),
        ("panic", "trap", "faulty.go:30: runtime error: index out of range [3]"),
        ("goroutine", "trap", "panic: lost in the background"),
        ("hoard", "memory", "the limit memory"),
    ] {
        let report = faulty(&format!("{{misdeed: {misdeed}}}")).exits(1).json();
        assert_eq!(report["failures"][0]["kind"], kind);
        assert_says(&report["failures"][0]["message"], words);
    }
    assert_says(faulty("{}").exits(2).stderr, "misdeed: name one");
    assert_says(faulty("{Misdeed: a}").exits(2).stderr, "Misdeed: unknown field");
}

#[test]
fn garbage_is_collected_during_a_call() {
    let scratch = Scratch::default();
    let mut command = deschedule(&scratch, &GUEST, "Faulty", "{misdeed: litter}");
    let report = run(command.args(["--limit", "Faulty:call-time=5m"])).exits(0).json();
    let memory = usage(&report, "Faulty")["memoryBytes"].as_u64().unwrap();
    assert!(memory < 32 << 20, "{memory}");
}

#[test]
fn declarations_and_the_schema_reach_the_host() {
    let report = kubetrial(["inspect", &GUEST, "-o", "json"]).exits(0).json();
    let (survey, slots) = (&report["plugins"][0], &report["plugins"][5]);
    assert_eq!(survey["argsSchema"]["required"], json!(["web"]));
    let declared = json!({
        "queueingHints": ["pod-left-node"], "ignoresOtherPods": false, "statesNeeds": true,
        "ignoresPriority": true, "holdsBack": true, "watches": ["pods", "nodes", "objects"],
    });
    assert_eq!(slots["declarations"], declared);
}

#[test]
fn a_project_that_is_no_plugin_leaves_the_last_component_alone() {
    let scratch = Scratch::default();
    let component = scratch.write("plugin.wasm", "the last one");
    scratch.write("go.mod", "module empty\n\ngo 1.24\n");
    for (code, words) in [
        ("func main() { slip }", "undefined: slip"),
        ("func main() {}", "call guest.Register in init"),
    ] {
        scratch.write("main.go", format!("package main\n\n{code}\n"));
        assert_says(kubetrial(["build", &scratch.path("")]).exits(2).stderr, words);
        assert_eq!(fs::read_to_string(&component).unwrap(), "the last one");
    }
}
