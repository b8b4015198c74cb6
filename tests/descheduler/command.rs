//! `kubetrial deschedule` as an operator meets it.

use std::process::Stdio;

use serde_json::{Value, json};
use support::{Run, assert_says, guest, kubetrial, repository};

use crate::plugins_rig::{Case, node, pod, pods};

fn old_pods(objects: Vec<Value>) -> Case {
    Case::new("PodLifeTime", json!({"maxPodLifeTimeSeconds": 1}), objects)
}

fn restarting(name: &str, node: &str, mut patch: Value) -> Value {
    patch["status"] = json!({"containerStatuses": [{"name": "c", "restartCount": 9}]});
    pod(name, node, patch)
}

#[test]
fn the_json_report_has_the_promised_keys() {
    let case = old_pods(pods(2, "a", json!({}))).policy("maxNoOfPodsToEvictPerNode", json!(1));
    let report = case.run(&["-o", "json"]).exits(0).json();
    let (eviction, refused) = (&report["evictions"][0], &report["refused"][0]);
    let keys = ["pod", "node", "plugin", "profile"];
    assert_eq!(keys.map(|key| &eviction[key]), ["shop/web-0", "a", "PodLifeTime", "main"]);
    assert_eq!(
        ["pod", "plugin", "cause"].map(|key| &refused[key]),
        ["shop/web-1", "PodLifeTime", "limit"]
    );
    assert_says(&refused["message"], "maxNoOfPodsToEvictPerNode");
    assert_eq!(report["failures"], json!([]));
    for key in ["loadSeconds", "compileSeconds", "runSeconds"] {
        assert!(report["timings"][key].is_f64(), "{key}");
    }
}

#[test]
fn a_run_that_evicts_nothing_counts_what_each_protection_kept() {
    let mut objects = pods(2, "a", json!({"spec": {"volumes": [{"name": "v", "emptyDir": {}}]}}));
    objects.push(pod("bare", "b", json!({"metadata": {"ownerReferences": null}})));
    let case = old_pods(objects);
    let kept = &case.run(&["-o", "json"]).exits(0).json()["kept"];
    assert_eq!([&kept[0]["podCount"], &kept[1]["podCount"]], [2, 1]);
    assert_says(&kept[0]["reason"], "local storage");
    assert_says(case.report(), "No evictions, among 3 pods on 2 nodes");
    assert_says(case.report(), "2 pods  DefaultEvictor");
}

#[test]
fn a_cycle_needs_two_ready_nodes() {
    let down =
        node("b", json!({"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}}));
    let case = old_pods(vec![down, pod("web", "a", json!({}))]);
    assert!(case.evicted().is_empty());
    assert_says(case.report(), "fewer than two ready nodes: there is 1 ready node");
}

#[test]
fn a_third_party_plugin_is_explained_without_any_work_of_its_own() {
    let full = node("b", json!({"status": {"allocatable": {"cpu": "500m"}}}));
    let cordoned = node("c", json!({"spec": {"unschedulable": true}}));
    let objects =
        vec![full, cordoned, restarting("sick", "a", json!({})), pod("well", "a", json!({}))];
    let case = Case::new("Restarts", json!({}), objects).evictor(json!({"nodeFit": true}));
    let explain = |pod| case.run(&["--plugin", &guest("restarts"), "--explain", pod]);

    let sick = explain("shop/sick").exits(0).stdout;
    for phrase in [
        "Why shop/sick on a stays",
        "Filter lets it go",
        "NodeFit passes on 0 of 2 nodes",
        "1 node: insufficient cpu",
        "1 node: node is cordoned",
        "PreEvictionFilter keeps it",
    ] {
        assert_says(&sick, phrase);
    }
    assert_says(explain("shop/well").exits(0).stdout, "does not pick it");
    assert_says(explain("shop/absent").exits(2).stderr, "no Pod named \"shop/absent\"");
}

#[test]
fn explaining_a_pod_changes_no_decision() {
    let case = old_pods(pods(4, "a", json!({}))).policy("maxNoOfPodsToEvictTotal", json!(2));
    let plain = case.run(&["-o", "json"]).exits(0).json();
    let explained = case.run(&["-o", "json", "--explain", "shop/web-2"]).exits(0).json();
    for key in ["evictions", "refused", "kept"] {
        assert_eq!(plain[key], explained[key]);
    }
    assert_says(&explained["explanation"], "maxNoOfPodsToEvictTotal (2) is reached");
}

#[test]
fn a_long_report_is_summed_up() {
    let report = old_pods(pods(1200, "a", json!({}))).report();
    assert!(report.lines().count() < 30, "{report}");
    assert_says(&report, "Evicts 1,200 of 1,200 pods, from 1 of 2 nodes");
    assert_says(&report, "and 1,195 more");
}

#[test]
fn names_stay_text_in_every_output() {
    let case = old_pods(vec![pod("x\u{1b}[2J\nforged\u{9b}", "a", json!({}))]);
    for flags in [&[][..], &["-o", "json"], &["--explain", "shop/\u{1b}]0;\u{7}"]] {
        let Run { stdout, stderr, .. } = case.run(flags);
        let all = stdout + &stderr;
        assert!(
            !all.contains(['\u{1b}', '\u{9b}', '\u{7}']) && !all.contains("\nforged"),
            "{all:?}"
        );
    }
    assert_eq!(case.evicted(), ["x\u{1b}[2J\nforged\u{9b}"]);
}

#[test]
fn a_loaded_plugin_that_nothing_enables_is_warned_of() {
    let run = old_pods(Vec::new()).run(&["--plugin", &guest("restarts")]).exits(0);
    assert_says(run.stderr, "nothing enables Restarts");
}

#[test]
fn a_dump_is_read_from_standard_input_and_a_closed_pipe_is_no_error() {
    let dump = repository("tests/conformance/deschedule/clusters/drifted-18n-13.json.gz");
    let dump = dump.display().to_string();
    let args = ["deschedule", "--policy", "bench/broad.yaml", "-o", "json", "--cluster"];
    let from_file = kubetrial(args.iter().chain([&dump.as_str()])).exits(0).json();
    assert!(from_file["evictions"].as_array().unwrap().len() > 10);

    let piped = || {
        let mut command = support::command();
        command.args(args).arg("-").stdin(std::fs::File::open(&dump).unwrap());
        command
    };
    let pods = |report: &Value| {
        Value::from_iter(report["evictions"].as_array().unwrap().iter().map(|it| it["pod"].clone()))
    };
    assert_eq!(pods(&Run::from(piped().output().unwrap()).exits(0).json()), pods(&from_file));

    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let closed =
        Run::from(piped().stdout(writer).stderr(Stdio::piped()).output().unwrap()).exits(0);
    assert_eq!(closed.stderr, "");
}
