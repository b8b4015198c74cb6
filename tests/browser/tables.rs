//! What the page shows is what the JSON report has.

use std::collections::BTreeMap;

use serde_json::Value;
use support::manual::Workdir;

use crate::NONE;
use crate::chromium::Page;

const SAMPLE: &str = "--cluster examples/cluster.yaml --now 2026-01-01T00:00:00Z";

/// The page and the JSON of one command on the sample cluster.
pub fn ask(command: &str) -> (Page, Value) {
    let workdir = Workdir::default();
    let print =
        |form| workdir.run(&format!("kubetrial {command} {SAMPLE} -o {form} || [ $? = 1 ]"));
    (Page::open(&print("html")), serde_json::from_str(&print("json")).unwrap())
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().unwrap().iter()
}

fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

fn assert_columns(page: &mut Page, id: &str, list: &Value, keys: &[(usize, &str)]) {
    let shown = page.rows(id);
    assert!(!shown.is_empty(), "{id} has no rows");
    for (place, key) in keys {
        let cells: Vec<_> = shown.iter().map(|row| row[*place].clone()).collect();
        assert_eq!(cells, items(list).map(|it| text(&it[key])).collect::<Vec<_>>(), "{id} {key}");
    }
    assert_eq!(page.complaints(), NONE);
}

fn counts(page: &mut Page, id: &str) -> BTreeMap<String, i64> {
    page.rows(id).into_iter().map(|row| (row[0].clone(), row[1].parse().unwrap())).collect()
}

fn tally(names: impl Iterator<Item = (String, i64)>) -> BTreeMap<String, i64> {
    let mut sums = BTreeMap::new();
    names.for_each(|(name, number)| *sums.entry(name).or_default() += number);
    sums.retain(|_, sum| *sum != 0);
    sums
}

#[test]
fn evictions_are_counted_by_namespace_and_by_plugin() {
    let (mut page, report) = ask("trial --policy examples/policies/tidy.yaml");
    let evictions = || items(&report["rounds"]).flat_map(|it| items(&it["evictions"]));
    let namespace = |it: &Value| text(&it["pod"]).split('/').next().unwrap().to_owned();
    let by_plugin = tally(evictions().map(|it| (text(&it["plugin"]), 1)));
    assert!(by_plugin.len() > 1, "{by_plugin:?}");
    assert_eq!(counts(&mut page, "by-plugin"), by_plugin);
    assert_eq!(counts(&mut page, "by-namespace"), tally(evictions().map(|it| (namespace(it), 1))));
}

#[test]
fn each_hurt_workload_has_a_row_and_a_picture_with_the_steps() {
    let (mut page, report) = ask("trial --scenario examples/scenarios/zone-outage.yaml");
    let row = |name: &str| items(&report["workloads"]).find(|it| it["workload"] == name).unwrap();
    // A DaemonSet's pod is no loss on a node that is down.
    let lost_pods = |it: &&Value| {
        it["lowestReady"].as_u64() < it["readyAtStart"].as_u64()
            && !text(&it["workload"]).starts_with("DaemonSet")
    };
    let hurt = items(&report["workloads"]).filter(lost_pods).map(|it| (text(&it["workload"]), 1));
    let shown = page.rows("workloads");
    assert_eq!(tally(shown.iter().map(|it| (it[0].clone(), 1))), tally(hurt));
    for cells in &shown {
        let it = row(&cells[0]);
        assert_eq!(cells[1], format!("{} of {}", it["ready"], it["wanted"]));
        assert_eq!(cells[2], text(&it["lowestReady"]));
    }

    let names = page.texts("#charts figcaption");
    let labels = page.evaluate("[...charts.querySelectorAll('svg')].map((it) => it.ariaLabel)");
    assert!(shown.iter().all(|cells| names.contains(&cells[0])), "{names:?}");
    for (name, label) in names.iter().zip(items(&labels)) {
        let [start, lowest, ready, wanted] =
            ["readyAtStart", "lowestReady", "ready", "wanted"].map(|key| &row(name)[key]);
        let course = format!("{start} ready at the start, {lowest} at the lowest");
        assert_eq!(text(label), format!("{course}, and {ready} of {wanted} at the end"));
    }
    let steps: Vec<_> = items(&report["steps"]).map(|it| text(&it["step"])).collect();
    let marks = "[...charts.querySelectorAll('figure:first-child .mark title')]";
    assert_eq!(page.evaluate(&format!("{marks}.map((it) => it.textContent)")), Value::from(steps));
}

#[test]
fn what_a_scheduler_plugin_changed_is_shown_by_pod_and_by_node() {
    let args = "{scoringStrategy: {type: MostAllocated}}";
    let (mut page, report) = ask(&format!("trial NodeResourcesFit --args '{args}' --seed 0"));
    let differences = &report["comparison"]["differences"];
    assert_columns(&mut page, "differences", differences, &[(0, "pod")]);
    let sides = items(differences).flat_map(|it| [(&it["with"], 1), (&it["without"], -1)]);
    let on_nodes = sides.filter(|(side, _)| side["node"].is_string());
    assert_eq!(counts(&mut page, "shifts"), tally(on_nodes.map(|(it, n)| (text(&it["node"]), n))));
}

#[test]
fn each_question_has_its_table() {
    let (mut page, report) = ask("outage --each node");
    let keys = [(0, "name"), (1, "verdict"), (2, "nodeCount")];
    assert_columns(&mut page, "cases", &report["cases"], &keys);

    let (mut page, report) = ask("fit examples/deployment.yaml");
    let keys = [(0, "workload"), (1, "wanted"), (2, "fits"), (3, "most"), (5, "limit")];
    assert_columns(&mut page, "fits", &report["workloads"], &keys);

    let (mut page, report) = ask("why --cluster examples/pending.yaml");
    let keys = [(0, "nodes"), (1, "plugin"), (2, "reason")];
    assert_columns(&mut page, "causes", &report["pods"][0]["causes"], &keys);
    assert_columns(&mut page, "fixes", &report["pods"][0]["fixes"], &[(0, "message")]);

    let (mut page, report) = ask("consolidate");
    assert_columns(&mut page, "kept", &report["kept"], &[(0, "node"), (1, "why")]);
    assert_eq!(page.rows("removable").len(), items(&report["removable"]).count());

    let (mut page, report) = ask("compare --policy policy.yaml --policy other.yaml");
    let keys = [(0, "name"), (1, "verdict"), (3, "evictions"), (5, "pending"), (6, "nodesInUse")];
    assert_columns(&mut page, "variants", &report["variants"], &keys);

    let (mut page, report) = ask("drain node-a1 node-b1 node-c1 node-a2");
    let blockers = page.rows("blockers").concat().concat();
    assert!(items(&report["steps"][0]["blockers"]).all(|it| blockers.contains(&text(&it["node"]))));
    assert!(!blockers.is_empty());
}
