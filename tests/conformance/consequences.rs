//! What a real control plane did after each scenario.

use kubetrial::scheduler::Config;
use kubetrial::trial::{Scenario, Trial, Verdict};
use kubetrial::{Cluster, Host};
use serde_json::{Value, json};

use crate::{favours, same, text};

fn cases() -> Vec<Value> {
    let file = support::repository("tests/conformance/consequences/cases.jsonl");
    let lines = std::fs::read_to_string(file).unwrap();
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// The report as JSON, and the dump.
fn run(host: &Host, config: &Config, case: &Value) -> (Value, Value) {
    let file = support::repository("tests/conformance/consequences").join(text(&case["cluster"]));
    let scenario = Scenario::from_yaml(&case["scenario"].to_string()).unwrap();
    let now: jiff::Timestamp = text(&case["now"]).parse().unwrap();
    let trial = Trial::new(host).config(config).scenario(&scenario).now(now.into()).seeds(3);
    let report = trial.run(&Cluster::from_path(&file).unwrap()).unwrap();
    (json!(report), serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap())
}

fn each(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().unwrap().iter()
}

fn check_course(report: &Value, expected: &Value) -> Result<(), String> {
    same("steps", each(&report["steps"]).count(), each(&expected["steps"]).count())?;
    for (got, want) in each(&report["steps"]).zip(each(&expected["steps"])) {
        if !want.is_null() {
            same(text(&got["step"]), &got["status"], want)?;
        }
    }
    let wanted = expected["workloads"].as_object().unwrap();
    let mut names: Vec<_> = wanted.keys().map(String::as_str).collect();
    names.sort_unstable();
    same(
        "workloads",
        each(&report["workloads"]).map(|row| text(&row["workload"])).collect(),
        names,
    )?;
    each(&report["workloads"]).try_for_each(|row| {
        let name = text(&row["workload"]);
        let mut counts = wanted[name].as_object().unwrap().iter();
        counts.try_for_each(|(key, want)| same(&format!("{key} of {name}"), &row[key], want))
    })
}

fn check_verdict(report: &Value, expected: &Value, dump: &Value) -> Result<(), String> {
    let pods: Vec<_> = each(&dump["items"]).filter(|item| item["kind"] == "Pod").collect();
    let were_pending = pods.iter().filter(|pod| pod["spec"]["nodeName"].is_null()).count() as u64;
    let rows = || expected["workloads"].as_object().unwrap().values();
    let sum = |key: &str| rows().filter_map(|row| row[key].as_u64()).sum::<u64>();
    let went_badly =
        each(&expected["steps"]).any(|it| it == "blocked") || sum("pending") > were_pending;
    let went_well = each(&expected["steps"]).all(|it| it == "done")
        && sum("ready") >= pods.len() as u64
        && rows().all(|row| {
            row["lowestReady"].as_u64() > Some(0) && row["pending"] == 0 && row["preempted"] == 0
        });
    let ruled_out =
        if went_badly { Some(Verdict::Pass) } else { went_well.then_some(Verdict::Fail) };
    if report["verdict"] == json!(ruled_out) {
        Err(format!("the verdict is {}", report["verdict"]))
    } else {
        Ok(())
    }
}

fn check_all(cases: &[Value], check: impl Fn(&Value, &Value, &Value) -> Result<(), String>) {
    let host = Host::new().unwrap();
    let failures = cases.iter().filter_map(|case| {
        let (report, dump) = run(&host, &Config::default(), case);
        Some(format!("{}: {}", case["name"], check(&report, &case["expected"], &dump).err()?))
    });
    let failures: Vec<_> = failures.collect();
    assert!(failures.is_empty(), "{} cases differ:\n{}", failures.len(), failures.join("\n"));
}

#[test]
fn workloads_fare_as_on_a_real_control_plane() {
    let cases = cases();
    assert_eq!(cases.len(), 105);
    check_all(&cases, |report, expected, dump| {
        check_course(report, expected).and_then(|()| check_verdict(report, expected, dump))
    });
}

#[test]
fn the_bundled_plugins_act_the_same_as_a_strangers() {
    let (host, config) = (Host::new().unwrap(), favours::config(&Value::Null));
    let course = |(report, _): (Value, Value)| {
        let events = each(&report["events"])
            .map(|it| ["seconds", "kind", "pod", "node"].map(|key| it[key].clone()));
        (report["verdict"].clone(), Vec::from_iter(events))
    };
    for case in cases() {
        let own = course(run(&host, &Config::default(), &case));
        assert_eq!(course(run(favours::host(), &config, &case)), own, "{}", case["name"]);
    }
}
