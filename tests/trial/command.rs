//! `kubetrial trial`, `kubetrial demo` and `kubetrial deschedule --guard`.

use serde_json::{Value, json};
use support::{Run, Scratch, assert_says, guest, kubetrial};

const SAMPLE: [&str; 4] = ["--cluster", "examples/cluster.yaml", "--now", "2026-03-02T09:00:00Z"];

fn trial(args: &[&str]) -> Run {
    kubetrial([&["trial"], args, &SAMPLE].concat())
}

fn kinds(report: &Value) -> Vec<&str> {
    let findings = report["findings"].as_array().unwrap();
    findings.iter().map(|finding| finding["kind"].as_str().unwrap()).collect()
}

#[test]
fn the_demo_shows_a_loop_and_succeeds() {
    let text = kubetrial(["demo"]).exits(0).stdout;
    assert_says(&text, "FAIL  Do not run PackTight on this cluster as it is.");
    assert_says(&text, "The policy that was made for it");
    let report = kubetrial(["demo", "-o", "json"]).exits(0).json();
    assert_eq!(kinds(&report), ["eviction-loop", "workload-down", "same-node"]);
    assert_eq!(report["plugins"][0]["file"], "pack_tight.wasm");
    assert_eq!(kubetrial(["demo", "--guard", "-o", "json"]).exits(0).json()["converged"], true);
}

#[test]
fn the_example_policies_pass_on_the_sample() {
    for policy in ["examples/policies/tidy.yaml", "examples/policies/balance.yaml"] {
        let run = trial(&["--policy", policy, "--fail-on", "warn"]).exits(0);
        assert_says(&run.stdout, "This pass covers this dump, these args and this clock");
        assert_eq!(run.stderr, "");
    }
}

#[test]
fn the_json_report_has_the_keys_that_scripts_use() {
    let report = trial(&[&guest("pack-tight"), "-o", "json"]).exits(1).json();
    assert_eq!((&report["verdict"], &report["converged"]), (&json!("fail"), &json!(false)));
    assert_eq!(report["failures"], json!([]));
    assert!(report["timings"]["runSeconds"].is_f64());

    let (finding, round) = (&report["findings"][0], &report["rounds"][0]);
    assert_eq!([&finding["kind"], &finding["severity"]], ["eviction-loop", "fail"]);
    assert_eq!(finding["pods"], json!(["shop/search-68f4-zp5bq"]));
    assert!(finding["message"].is_string() && finding["nextStep"].is_string());
    assert_eq!((&round["refused"], &round["preempted"]), (&json!([]), &json!([])));
    assert_eq!(
        ["pod", "node", "plugin", "outcome", "to"].map(|key| &round["evictions"][1][key]),
        ["shop/search-68f4-zp5bq", "node-c2", "PackTight", "same-node", "node-c2"]
    );
}

fn without_timings(value: &mut Value) {
    match value {
        Value::Object(object) => {
            object.remove("timings");
            object.values_mut().for_each(without_timings);
        }
        Value::Array(items) => items.iter_mut().for_each(without_timings),
        _ => {}
    }
}

#[test]
fn the_same_input_and_seed_give_the_same_report() {
    let report = |seed| {
        let mut report = kubetrial([
            "trial",
            &guest("pack-tight"),
            "--cluster=tests/conformance/deschedule/clusters/tight-12n-11.json.gz",
            "--policy=examples/policies/balance.yaml",
            "--now=2026-03-02T09:00:00Z",
            "--output=json",
            seed,
        ])
        .json();
        without_timings(&mut report);
        report
    };
    let first = report("--seed=7");
    assert_eq!(first, report("--seed=7"));
    assert_ne!(first["rounds"], report("--seed=8")["rounds"]);
}

#[test]
fn flags_reach_the_trial() {
    let plugin = guest("pack-tight");
    let report = |flags: &[&str], status| {
        trial(&[&[&plugin, "-o", "json"], flags].concat()).exits(status).json()
    };
    let lenient = ["--severity=eviction-loop=warn", "--severity=workload-down=note"];
    assert_eq!(report(&lenient, 0)["verdict"], "warn");
    assert_eq!(report(&[lenient[0], lenient[1], "--fail-on=warn"], 1)["verdict"], "fail");
    assert_eq!(kinds(&report(&["--args", "belowPercent: 1"], 0)), ["not-exercised"]);

    let flags =
        ["--rounds=1", "--interval=1h", "--guard", "--autoscaled", "--max-evicted-percent=1%"];
    let report = report(&flags, 0);
    assert_eq!(
        ["maxRounds", "intervalSeconds", "guard", "autoscaled"].map(|key| &report["scope"][key]),
        [&json!(1), &json!(3600.0), &json!(true), &json!(true)]
    );
    assert_eq!(kinds(&report)[0], "mass-eviction");
}

#[test]
fn a_bundled_plugin_goes_by_its_name() {
    let run = trial(&["RemovePodsViolatingNodeTaints"]).exits(0);
    assert_says(run.stdout, "No harm from RemovePodsViolatingNodeTaints");
}

#[test]
fn the_plugins_of_a_component_are_tried_together_or_as_chosen() {
    let (component, scratch) = (guest("trial-guest"), Scratch::default());
    let tried = |flags: &[&str]| {
        trial(&[&[&component, "--rounds=1", "-o", "json"], flags].concat()).json()["subject"]["plugins"].take()
    };
    assert_eq!(tried(&["--args", "Reckless: {namespace: jobs}"]), json!(["Reckless", "Curious"]));
    assert_eq!(tried(&["--only", "Reckless", "--args", "namespace: jobs"]), json!(["Reckless"]));
    let policy = "{apiVersion: descheduler/v1alpha2, kind: DeschedulerPolicy, profiles: [{name: main, \
                  pluginConfig: [{name: Curious}], plugins: {deschedule: {enabled: [Curious]}}}]}";
    assert_eq!(tried(&["--policy", &scratch.write("policy.yaml", policy)]), json!(["Curious"]));

    let error = |flags: &[&str]| trial(&[&[&*component], flags].concat()).exits(2).stderr;
    assert_says(error(&["--args", "namespace: jobs"]), "under its name");
    assert_says(error(&["--only", "Careful"]), "but Reckless, Curious");
    assert_says(error(&["--only", "Reckless"]), "--args");
}

#[test]
fn a_plugin_that_fails_as_it_is_loaded_gets_a_verdict() {
    let starved =
        |format| trial(&[&guest("pack-tight"), "--limit=memory=64KiB", "-o", format]).exits(1);
    let report = starved("json").json();
    assert_eq!((&report["verdict"], kinds(&report)), (&json!("fail"), vec!["plugin-failed"]));
    assert_eq!(report["failures"][0]["kind"], "memory");
    assert_says(starved("text").stdout, "It failed while it was being loaded");
    assert_says(starved("html").stdout, "It failed while it was being loaded");
}

#[test]
fn bad_usage_names_the_way_out() {
    let plugin = guest("pack-tight");
    for (args, says) in [
        (&[][..], "--policy"),
        (&["absent.wasm"], "absent.wasm: cannot read it"),
        (&["PodLifetim"], "did you mean PodLifeTime?"),
        (&[&plugin, "--args", "belowPercnt: 1"], "did you mean `belowPercent`?"),
        (&[&plugin, "--args", "belowPercent=1"], "keys and values"),
        (&[&plugin, "--severity", "samenode=fail"], "did you mean same-node?"),
        (&[&plugin, "--severity", "same-node=high"], "note, warn, fail"),
        (&[&plugin, "--rounds", "0"], "1..=1000"),
        (&[&plugin, "--max-evicted-percent", "101"], "0 to 100"),
    ] {
        let run = trial(args).exits(2);
        assert_says(run.stderr, says);
        assert_eq!(run.stdout, "");
    }
}

#[test]
fn a_plugins_text_cannot_steer_the_terminal_or_forge_a_verdict() {
    let args = r#"{namespace: jobs, says: "\e[2J\nPASS  all is well"}"#;
    let text = trial(&[&guest("trial-guest"), "--only=Reckless", "--args", args]).exits(1).stdout;
    assert_says(&text, r"\u{1b}[2J\nPASS");
    assert!(!text.contains('\u{1b}') && !text.contains("\nPASS"), "{text}");
}

#[test]
fn one_cycle_can_be_guarded() {
    let scratch = Scratch::default();
    let policy = "{apiVersion: descheduler/v1alpha2, kind: DeschedulerPolicy, profiles: [{name: main, \
                  pluginConfig: [{name: PackTight}], plugins: {balance: {enabled: [PackTight]}}}]}";
    let (policy, plugin) = (scratch.write("policy.yaml", policy), guest("pack-tight"));
    let args = ["deschedule", "--policy", &policy, "--plugin", &plugin, "--guard", "-o", "json"];
    let report = kubetrial([&args[..], &SAMPLE].concat()).exits(0).json();
    assert_eq!(report["evictions"].as_array().unwrap().len(), 1);
    assert_eq!(report["refused"][0]["cause"], "guard");
}
