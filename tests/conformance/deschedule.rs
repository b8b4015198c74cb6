//! The descheduler's recorded answers.

use std::collections::{BTreeMap, BTreeSet};

use kubetrial::descheduler::{Descheduler, Eviction, Policy, Report};
use kubetrial::{Cluster, Error, Host};
use serde_json::Value;

use crate::{check_corpus, same, text};

#[test]
fn every_case_gives_upstreams_answer() {
    check_corpus("deschedule", |case, cluster| check(case, cluster, 0));
}

/// Each answer held for every order in which upstream visited the nodes.
#[test]
fn no_answer_depends_on_the_order_of_nodes() {
    check_corpus("deschedule", |case, cluster| check(case, cluster, 7));
}

fn run(case: &Value, cluster: &Cluster, seed: u64) -> kubetrial::Result<Report> {
    let policy = Policy::from_yaml(&case["policy"].to_string())?;
    let now: jiff::Timestamp = text(&case["now"]).parse().unwrap();
    // Upstream's dry run, which gave the answers, does not consult budgets.
    Descheduler::new(&Host::new()?, &policy)
        .now(now.into())
        .seed(seed)
        .ignore_budgets()
        .run(cluster)
}

fn check(case: &Value, cluster: &Cluster, seed: u64) -> Result<(), String> {
    let expect = &case["expect"];
    let report = match (run(case, cluster, seed), expect.get("error")) {
        (Err(Error::Input(error)), Some(_)) => return same("the file", error.file(), "the policy"),
        (Err(error), _) => return Err(error.to_string()),
        (Ok(_), Some(error)) => {
            return Err(format!("it ran, and upstream refused it with {error}"));
        }
        (Ok(report), None) => report,
    };
    same("failures", &report.failures, &Vec::new())?;
    let evicted: BTreeSet<_> = report.evicted().into_iter().collect();
    same("evictions, counting each pod once", evicted.len(), report.evictions.len())?;

    if let Some(pods) = expect["pods"].as_array() {
        let wanted: BTreeSet<_> = pods.iter().map(text).collect();
        same("missing and extra", [&wanted - &evicted, &evicted - &wanted], Default::default())
    } else if let Some(parts) = expect["groupBy"].as_array() {
        let mut counts = BTreeMap::<String, u64>::new();
        for eviction in &report.evictions {
            let key: Vec<_> =
                parts.iter().map(|part| group(text(part), eviction, cluster)).collect();
            *counts.entry(key.join("|")).or_default() += 1;
        }
        let mut wanted: BTreeMap<String, u64> =
            serde_json::from_value(expect["counts"].clone()).unwrap();
        wanted.retain(|_, count| *count > 0);
        same("counts", counts, wanted)
    } else {
        let [min, max] = ["min", "max"].map(|end| expect[end].as_u64().unwrap() as usize);
        same("evictions", evicted.len(), evicted.len().clamp(min, max))
    }
}

fn group(part: &str, eviction: &Eviction, cluster: &Cluster) -> String {
    let pod = cluster.pod(&eviction.pod).unwrap();
    match part {
        "node" => eviction.node.clone(),
        "namespace" => pod.namespace().into(),
        "owner" => match &pod.object::<Value>().unwrap()["metadata"]["ownerReferences"][0] {
            Value::Null => format!("{}/Pod/{}", pod.namespace(), pod.name()),
            owner => {
                format!("{}/{}/{}", pod.namespace(), text(&owner["kind"]), text(&owner["name"]))
            }
        },
        _ => panic!("cannot group by {part}"),
    }
}
