//! The answers recorded from the real descheduler, kube-scheduler and controllers. Each folder's notes give the
//! format of its cases.

mod configurations;
mod consequences;
mod deschedule;
mod favours;
mod schedule;

use std::collections::HashMap;
use std::fmt::Debug;

use kubetrial::Cluster;
use serde_json::Value;

/// Runs every case of a corpus, and fails with a list of all that differ.
fn check_corpus(corpus: &str, check: impl Fn(&Value, &Cluster) -> Result<(), String>) {
    let folder = support::repository("tests/conformance").join(corpus);
    let cases = std::fs::read_to_string(folder.join("cases.jsonl")).unwrap();
    let mut clusters = HashMap::new();
    let mut failures = Vec::new();
    for line in cases.lines() {
        let case: Value = serde_json::from_str(line).unwrap();
        let cluster =
            clusters.entry(text(&case["cluster"]).to_owned()).or_insert_with_key(|name| {
                Cluster::from_path(folder.join(format!("clusters/{name}.json.gz"))).unwrap()
            });
        if let Err(why) = check(&case, cluster) {
            failures.push(format!("{}: {why}", text(&case["id"])));
        }
    }
    assert!(!clusters.is_empty(), "the corpus has no cases");
    assert!(failures.is_empty(), "{} cases differ:\n{}", failures.len(), failures.join("\n"));
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not a string"))
}

fn same<T: PartialEq + Debug>(what: &str, got: T, want: T) -> Result<(), String> {
    if got == want { Ok(()) } else { Err(format!("{what}: got {got:?}, want {want:?}")) }
}
