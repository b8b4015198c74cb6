//! Cases come in a fixed order, so what the first hundred find, the default number finds too.

use serde_json::{Value, json};
use support::{assert_says, repository};

use crate::Project;

fn fuzz(project: &Project, plugin: &str, flags: &str) -> support::Run {
    project.run(format!("fuzz faulty.wasm -o json --cases 100 --only {plugin} {flags}").trim_end())
}

/// The fault is found, cut down, and written as a case that fails for it.
#[track_caller]
fn finds(plugin: &str, flags: &str, kind: &str) -> Value {
    let project = Project::with(&["faulty"]);
    let report = fuzz(&project, plugin, flags).exits(1).json();
    let [found] = &report["found"].as_array().unwrap()[..] else { panic!("{report:#}") };
    assert_eq!([&report["verdict"], &found["kind"], &found["plugin"]], ["fail", kind, plugin]);
    assert!(found["nodes"].as_u64() <= Some(3) && found["pods"].as_u64() <= Some(5), "{found:#}");
    let case = project
        .run(&format!("test {} -o json --limit call-time=1s", found["file"].as_str().unwrap()));
    assert_eq!(case.exits(1).json()["cases"][0]["mismatches"][0]["actual"], kind);
    report
}

#[test]
fn crashes_timeouts_and_broken_contracts_are_found() {
    for (plugin, kind) in
        [("Ages", "trap"), ("Shares", "trap"), ("Generous", "invalid"), ("Racked", "error")]
    {
        assert_eq!(finds(plugin, "", "plugin-failed")["failures"][0]["kind"], kind);
    }
    assert_eq!(
        finds("Hangs", "--limit call-time=1s", "plugin-failed")["failures"][0]["kind"],
        "timeout"
    );
}

#[test]
fn loops_inversions_and_attempts_on_protected_pods_are_found() {
    finds("Restless", r#"--args {"selector":"team=blue"}"#, "eviction-loop");
    finds("Restarter", "", "restart-loop");
    finds("Vain", "", "scheduling-loop");
    finds("Bully", "", "priority-inversion");
    finds("Pushy", "", "protected-pod");
}

#[test]
fn answers_that_hang_on_order_or_batches_are_found() {
    for plugin in ["Hasty", "Ranks", "Batches"] {
        finds(plugin, "", "order-dependent");
    }
}

#[test]
fn untrue_declarations_are_found() {
    for (plugin, words) in [
        ("Tiers", "`reads`"),
        ("IgnoresPods", "`ignoresOtherPods`"),
        ("WithoutHints", "`queueingHints`"),
        ("OnlyForPorts", "`onlyFor`"),
        ("NeedsMuch", "needs 2000 of cpu"),
    ] {
        assert_says(&finds(plugin, "", "false-declaration")["found"][0]["message"], words);
    }
}

#[test]
fn a_leak_is_found_and_its_case_passes_once_the_plugin_is_fixed() {
    finds("Slots", "", "leaked-reservation");
    let project = Project::with(&["faulty"]);
    let mut found = [(); 2]
        .map(|()| fuzz(&project, "Slots", "--out tests/found").exits(1).json()["found"].take());
    assert_eq!(found[0], found[1], "a seed repeats");
    let file = found[0][0]["file"].take();
    let file = file.as_str().unwrap();
    project.0.write(file, project.read(file) + "args: {fixed: true}\n");
    project.run("test tests").exits(0);
}

#[test]
fn a_fault_that_needs_many_nodes_keeps_just_enough() {
    let report = Project::with(&["faulty"])
        .run("fuzz faulty.wasm -o json --cases 150 --only Words")
        .exits(1)
        .json();
    assert_eq!([&report["found"][0]["nodes"], &report["found"][0]["pods"]], [65, 1]);
}

#[test]
fn sound_plugins_have_no_fault_and_idle_ones_get_a_warning() {
    let project = Project::with(&["faulty", "restarts", "cool-nodes"]);
    for plugin in ["Idle", "Open"] {
        let run = fuzz(&project, plugin, "").exits(0);
        assert_eq!(
            json!([run.json()["verdict"], run.json()["exercised"], run.json()["found"]]),
            json!(["warn", 0, []])
        );
        assert_says(run.stderr, "no case exercised the plugin");
    }
    let own = ["Crowds", "Dice", "Headroom"].map(|name| format!("faulty.wasm --only {name}"));
    for subject in own.iter().map(String::as_str).chain(["restarts.wasm", "cool-nodes.wasm"]) {
        let report = project.run(&format!("fuzz -o json --cases 100 {subject}")).exits(0).json();
        assert_eq!(
            json!([report["verdict"], report["tried"], report["warnings"]]),
            json!(["pass", 100, []])
        );
    }
    assert!(!std::fs::exists(project.0.path("found")).unwrap());
}

#[test]
fn what_goes_wrong_without_the_plugin_is_not_held_against_it() {
    let project = Project::with(&["faulty"]);
    let profile = json!({
        "pluginConfig": [{"name": "PodLifeTime", "args": {"states": ["Running"]}}],
        "plugins": {"deschedule": {"enabled": ["PodLifeTime"]}},
    });
    project.0.write(
        "policy.yaml",
        json!({"apiVersion": "descheduler/v1alpha2", "profiles": [profile]}).to_string(),
    );
    let own = project.run("fuzz PodLifeTime -o json --cases 20 --args {\"states\":[\"Running\"]}");
    assert_eq!(own.exits(1).json()["found"][0]["kind"], "restart-loop");
    project.run("fuzz faulty.wasm --only Idle --cases 20 --policy policy.yaml").exits(0);
}

#[test]
fn a_dump_is_mutated_and_bad_args_are_refused() {
    let dump = repository("examples/cluster.yaml");
    let report = finds("Shares", &format!("--cluster {}", dump.display()), "plugin-failed");
    assert_eq!(report["warnings"], json!([]));

    let refused = fuzz(&Project::with(&["faulty"]), "Restless", "").exits(2).stderr;
    assert_says(&refused, "--args");
    assert_says(&refused, "missing field `selector`");
}
