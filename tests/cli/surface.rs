//! Scripts that were written for a release keep working: its flags and JSON keys are still there.

use std::collections::BTreeSet;
use std::fs;

use serde_json::Value;
use support::manual::Workdir;
use support::{kubetrial, repository};

const SAMPLE: &str = "--cluster examples/cluster.yaml";

/// It evicts, is refused, keeps pods, asks NodeFit and leaves a note.
const BUSY: &str = "
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
profiles:
  - pluginConfig:
      - {name: DefaultEvictor, args: {nodeFit: true}}
      - {name: PodLifeTime, args: {states: [Running]}}
      - {name: HighNodeUtilization, args: {thresholds: {pods: 0}}}
    plugins: {deschedule: {enabled: [PodLifeTime]}, balance: {enabled: [HighNodeUtilization]}}
";

/// Their own keys are a user's, a plugin's or a file format's.
const FREE_FORM: [&str; 5] = ["args", "argsSchema", "scores", "missingRoom", "scenario"];

/// A line for each flag, such as `trial --rounds`.
fn flags() -> BTreeSet<String> {
    let help = kubetrial(["--help"]).exits(0).stdout;
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let entries = listed.take_while(|line| !line.is_empty());
    let commands = entries.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    let mut flags = BTreeSet::new();
    for command in commands.filter(|command| !["", "help"].contains(command)) {
        let help = kubetrial([command, "--help"]).exits(0).stdout;
        let words = help.lines().flat_map(|line| {
            line.split([' ', ',']).filter(|it| !it.is_empty()).take_while(|it| it.starts_with('-'))
        });
        let named = words.map(|word| word.trim_end_matches('.')).filter(|word| word.len() > 1);
        flags.extend(named.map(|flag| format!("{command} {flag}")));
    }
    flags
}

/// A line for each value that is not null, such as `deschedule.evictions[].pod string`.
fn add_keys(path: &str, value: &Value, keys: &mut BTreeSet<String>) {
    let kind = match value {
        Value::Null => return,
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(items) => {
            items.iter().for_each(|item| add_keys(&format!("{path}[]"), item, keys));
            "array"
        }
        Value::Object(_) if FREE_FORM.iter().any(|key| path.ends_with(key)) => "object",
        Value::Object(members) => {
            return members
                .iter()
                .for_each(|(key, it)| add_keys(&format!("{path}.{key}"), it, keys));
        }
    };
    keys.insert(format!("{path} {kind}"));
}

/// The keys of reports that between them have something in nearly every list.
fn keys() -> BTreeSet<String> {
    let workdir = Workdir::default();
    workdir.copy(repository("tests/fixtures/contract.yaml"), "contract.yaml");
    workdir.copy(repository("tests/fixtures/contract-0.1.0.wasm"), "contract.wasm");
    workdir.copy(repository("tests/fixtures/crowded.yaml"), "crowded.yaml");
    workdir.0.write("busy.yaml", BUSY);
    workdir
        .0
        .write("blocked.yaml", "steps: [{drain: {nodes: [node-a1, node-b1, node-c1, node-a2]}}]");
    workdir.0.write(
        "failing.yaml",
        "{plugin: plugin.wasm, cluster: cluster.json, expect: {evictions: []}}",
    );
    let runs = [
        format!("deschedule {SAMPLE} --policy busy.yaml --explain shop/web-7d9f-n2vjs"),
        format!("schedule {SAMPLE} --pod deployment.yaml --explain"),
        "schedule --cluster crowded.yaml".into(),
        format!("trial plugin.wasm {SAMPLE} --policy busy.yaml --rounds 1"),
        format!("trial cool_nodes.wasm {SAMPLE}"),
        "trial RemovePodsViolatingNodeTaints --cluster crowded.yaml".into(),
        format!(
            "trial {SAMPLE} --scenario examples/scenarios/zone-outage.yaml -n shop --max-evictions-per-hour 9"
        ),
        format!("trial {SAMPLE} --scenario blocked.yaml"),
        // On another clock than it expects, this plugin panics.
        "trial contract.wasm --cluster contract.yaml".into(),
        format!("drain node-a1 node-b1 node-c1 node-a2 {SAMPLE}"),
        format!("outage {SAMPLE}"),
        format!("fit examples/deployment.yaml {SAMPLE}"),
        format!("why {SAMPLE} --cluster examples/pending.yaml"),
        format!("consolidate {SAMPLE} --prices examples/prices.yaml"),
        format!("compare {SAMPLE} --policy policy.yaml --policy busy.yaml"),
        "test examples/cases failing.yaml".into(),
        "fuzz contract.wasm --cases 3".into(),
        "inspect contract.wasm".into(),
        "plugins".into(),
    ];
    let mut keys = BTreeSet::new();
    for run in runs {
        let report = workdir.run(&format!("kubetrial {run} -o json || [ $? = 1 ]"));
        let command = run.split(' ').next().unwrap();
        add_keys(command, &serde_json::from_str(&report).unwrap(), &mut keys);
    }
    keys
}

#[test]
fn the_released_flags_and_keys_are_all_there_and_new_ones_are_listed() {
    let text = fs::read_to_string(repository("tests/fixtures/surface.txt")).unwrap();
    let released: BTreeSet<_> = text.lines().map(String::from).collect();
    let present = &flags() | &keys();
    let lines = |set: BTreeSet<String>| Vec::from_iter(set).join("\n");
    let (lost, new) = (lines(&released - &present), lines(&present - &released));
    assert!(lost.is_empty(), "these were released, and must stay:\n{lost}");
    assert!(new.is_empty(), "add these to tests/fixtures/surface.txt:\n{new}");
}
