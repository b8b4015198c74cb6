use serde_json::json;
use support::assert_says;

use crate::Project;

const RESTARTS: &str =
    "cluster: ../cluster.yaml\nplugin: ../restarts.wasm\nargs: {maxRestarts: 10}\n";
const COOL: &str = "cluster: ../cluster.yaml\nplugin: ../cool-nodes.wasm\n";

/// Users keep such files, so this text must never change, and every release must pass it.
const VERSION_1: &str = "
apiVersion: kubetrial/v1
kind: TestCase
description: Every key
plugin: ../restarts.wasm
only: [Restarts]
args: {maxRestarts: 10}
plugins: [../cool-nodes.wasm]
allow: ['read:ConfigMap']
now: 2026-01-01T00:00:00Z
seed: 3
seeds: 2
kubernetesVersion: '1.35'
cluster:
  - ../cluster.yaml
  - {kind: Node, metadata: {name: c}, spec: {unschedulable: true}}
policy: {apiVersion: descheduler/v1alpha2, maxNoOfPodsToEvictTotal: 5, profiles: [{name: main}]}
config: {profiles: [{plugins: {multiPoint: {enabled: [{name: CoolNodes}]}}}]}
scenario: {steps: [{cordon: {nodes: [a]}}]}
expect:
  evictions: [shop/web-0]
  placements: {shop/new: b, shop/web-0: b, shop/web-1: a}
  findings: []
  verdict: pass
  faults: []
";

#[test]
fn version_1_is_read_whole_however_it_was_saved() {
    let project = Project::with(&["restarts", "cool-nodes"]);
    assert_says(project.test(VERSION_1, "").exits(0).stdout, "1 passed");
    project.test(&format!("\u{feff}{}", VERSION_1.replace('\n', "\r\n")), "").exits(0);
    let later = project.test(&VERSION_1.replace("kubetrial/v1", "kubetrial/v2"), "");
    assert_says(later.exits(2).stderr, "a later kubetrial may read it");
}

#[test]
fn each_expectation_can_fail() {
    let project = Project::with(&["restarts", "cool-nodes"]);
    for (right, wrong, key) in [
        ("evictions: [shop/web-0]", "evictions: []", "evictions"),
        ("evictions: [shop/web-0]", "evictions: [shop/web-0, shop/web-0]", "evictions"),
        ("shop/web-0: b", "shop/web-0: a", "placements"),
        ("shop/new: b", "shop/new: null", "placements"),
        ("shop/new: b", "shop/misspelt: null", "placements"),
        ("findings: []", "findings: [left-pending]", "findings"),
        ("verdict: pass", "verdict: warn", "verdict"),
        ("faults: []", "faults: [eviction-loop]", "faults"),
    ] {
        let report = project.test(&VERSION_1.replace(right, wrong), "-o json").exits(1).json();
        let mismatches = report["cases"][0]["mismatches"].as_array().unwrap();
        assert_eq!(Vec::from_iter(mismatches.iter().map(|it| &it["key"])), [key], "{wrong}");
    }
}

#[test]
fn a_failure_shows_expected_beside_actual_with_the_reasons() {
    let project = Project::with(&["restarts", "trial-guest"]);
    let shown =
        project.test(&format!("{RESTARTS}expect: {{evictions: [shop/web-1]}}"), "").exits(1).stdout;
    let words = shown.split_whitespace().collect::<Vec<_>>().join(" ");
    assert_says(&words, "evictions of shop/web-0 expected kept actual evicted why Restarts: ");
    assert_says(&words, "evictions of shop/web-1 expected evicted actual kept why ");
    assert_says(&words, "0 passed, 1 failed");

    let case = "cluster: ../cluster.yaml\nplugin: ../trial-guest.wasm\nonly: [Reckless]
args: {namespace: bank, says: \"nobody \\e[2J<here>\"}\nexpect: {evictions: [shop/web-0]}";
    let shown = project.test(case, "").exits(1).stdout;
    assert_says(&shown, "Log of Reckless");
    assert!(!shown.contains('\x1b'), "{shown}");

    project.0.write("tests/other.yaml", format!("{RESTARTS}expect: {{evictions: [shop/web-0]}}"));
    let junit = project.test(case, "-o junit").exits(1).stdout;
    let junit = roxmltree::Document::parse(&junit).unwrap();
    assert_eq!(
        ["tests", "failures"].map(|it| junit.root_element().attribute(it)),
        [Some("2"), Some("1")]
    );
    let failure = junit.descendants().find(|it| it.has_tag_name("failure")).unwrap();
    assert_eq!(
        failure.attribute("message"),
        Some("evictions of shop/web-0: expected evicted, actual kept")
    );
    assert_says(failure.text().unwrap(), "<here>");
}

#[test]
fn scores_are_the_plugins_own_or_else_the_totals() {
    let project = Project::with(&["cool-nodes"]);
    project.test(&format!("{COOL}expect: {{placements: {{shop/new: b}}, scores: {{shop/new: {{a: 50, b: 75}}}}}}"), "").exits(0);
    let report = project
        .test(&format!("{COOL}expect: {{scores: {{shop/new: {{a: 51, z: 0}}}}}}"), "-o json")
        .exits(1)
        .json();
    let mismatch = &report["cases"][0]["mismatches"][0];
    assert_eq!([&mismatch["expected"], &mismatch["actual"]], ["a: 51, z: 0", "a: 50, z: no score"]);
    assert_says(&mismatch["reasons"], "CoolNodes 75");

    // Its weight of 3 does not count, except in the total.
    let bundled =
        "cluster: ../cluster.yaml\nplugin: TaintToleration\nexpect: {scores: {shop/new: {a: 100}}}";
    project.test(bundled, "").exits(0);
    let plugins = json!({"score": {"disabled": [{"name": "*"}], "enabled": [{"name": "TaintToleration", "weight": 3}]}});
    let config = json!({"profiles": [{"plugins": plugins}]});
    project.test(&format!("cluster: ../cluster.yaml\nconfig: {config}\nexpect: {{scores: {{shop/new: {{a: 300}}}}}}"), "").exits(0);
}

#[test]
fn a_plugins_failure_fails_a_case_that_does_not_expect_it() {
    let project = Project::with(&["faulty"]);
    let case = "cluster: [../cluster.yaml, {kind: Pod, metadata: {name: bare, namespace: shop}}]
plugin: ../faulty.wasm\nonly: [Shares]\nexpect: {placements: {shop/bare: null}}";
    assert_says(project.test(case, "").exits(1).stdout, "divide by zero");
    project.test(&case.replace("null}", "null}, faults: [plugin-failed]"), "").exits(0);
}

#[test]
fn what_tests_nothing_is_an_error() {
    let project = Project::with(&["restarts", "cool-nodes"]);
    for (case, complaint) in [
        (RESTARTS.to_owned(), "case.yaml: line 1, expect: this expects nothing"),
        (format!("{RESTARTS}expect: {{}}"), "expects nothing"),
        (
            format!("{RESTARTS}expect: {{verdict: pass, placements: {{}}}}"),
            "expect.placements: this expects nothing",
        ),
        (
            format!("{RESTARTS}expect:\n  evictions:\n"),
            "line 5, expect.evictions: this expects nothing",
        ),
        (format!("{RESTARTS}expect: {{eviction: []}}"), "did you mean evictions?"),
        (format!("{RESTARTS}expected: {{evictions: []}}"), "did you mean expect?"),
        (format!("{RESTARTS}expect: {{findings: [eviction-lop]}}"), "did you mean eviction-loop?"),
        (
            format!("kind: Testcase\n{RESTARTS}expect: {{verdict: pass}}"),
            "there is no TestCase here",
        ),
        (format!("{COOL}expect: {{evictions: []}}"), "nothing here evicts"),
        (format!("{COOL}args: {{maxPercnt: 1}}\nexpect: {{verdict: pass}}"), "case.yaml: line 3"),
        (
            format!(
                "{COOL}policy:\n  apiVersion: descheduler/v1alpha2\n  profiles: 3\nexpect: {{verdict: pass}}"
            ),
            "line 5, policy.profiles",
        ),
        ("plugin: ../restarts.wasm\nexpect: {verdict: pass}".into(), "has no cluster"),
        (
            format!("{}expect: {{verdict: pass}}", COOL.replace("cool", "absent")),
            "case.yaml: line 2, plugin",
        ),
        (crate::CLUSTER.into(), "the folder has no cases"),
        (String::new(), "case.yaml"),
    ] {
        assert_says(project.test(&case, "").exits(2).stderr, complaint);
    }
}

#[test]
fn a_folder_may_hold_the_cases_inputs_and_flags_give_what_a_case_lacks() {
    let project = Project::with(&["restarts"]);
    project.0.write("tests/unused-dump.yaml", crate::CLUSTER);
    project.0.write("tests/deep/steps.yaml", "steps: [{drain: {nodes: [a]}}]");
    project.0.write(
        "tests/deep/drain.yaml",
        "scenario: steps.yaml\nexpect: {evictions: [shop/web-1, shop/web-0]}",
    );
    let case = "plugin: Restarts\nargs: {maxRestarts: 10}\nexpect: {evictions: [shop/web-0]}";
    assert_says(
        project.test(case, "--cluster cluster.yaml --plugin restarts.wasm").exits(0).stdout,
        "2 passed",
    );
}
