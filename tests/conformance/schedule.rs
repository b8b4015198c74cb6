//! kube-scheduler's recorded answers.

use std::collections::BTreeSet;

use kubetrial::scheduler::{Config, Placement, Scheduler, Workloads};
use kubetrial::{Cluster, Host};
use serde_json::{Value, json};

use crate::{check_corpus, favours, same, text};

#[test]
fn every_case_gives_upstreams_answer() {
    check_corpus("schedule", check);
}

#[test]
fn the_bundled_plugins_decide_the_same_as_a_strangers() {
    let reworded = std::cell::Cell::new(0);
    check_corpus("schedule", |case, cluster| {
        let config = favours::config(&case["config"]);
        let [own, strangers] =
            [run(case, cluster, true), run_on(favours::host(), &config, case, cluster, true)]
                .map(|placement| json!(placement.unwrap()));
        reworded.set(reworded.get() + usize::from(own["message"] != strangers["message"]));
        let own = favours::with_other_names(&own);
        let keys = [
            "status",
            "node",
            "attempts",
            "feasible",
            "scores",
            "preemption",
            "furtherPreemptions",
        ];
        keys.into_iter().try_for_each(|key| same(key, &strangers[key], &own[key]))
    });
    assert!(reworded.get() > 20, "only {} messages were in other words", reworded.get());
}

fn run(case: &Value, cluster: &Cluster, explain: bool) -> kubetrial::Result<Placement> {
    let config = match &case["config"] {
        Value::Null => Config::default(),
        config => Config::from_yaml(&config.to_string())?,
    };
    run_on(&Host::new()?, &config, case, cluster, explain)
}

fn run_on(
    host: &Host,
    config: &Config,
    case: &Value,
    cluster: &Cluster,
    explain: bool,
) -> kubetrial::Result<Placement> {
    let scheduler =
        Scheduler::new(host, config).workloads(Workloads::from_objects([&case["pod"]])?);
    let mut report = if explain { scheduler.explain() } else { scheduler }.run(cluster)?;
    assert!(report.failures.is_empty() && report.placements.len() == 1, "{}: {report}", case["id"]);
    Ok(report.placements.remove(0))
}

fn names(list: &Value) -> BTreeSet<&str> {
    list.as_array().into_iter().flatten().map(text).collect()
}

fn check(case: &Value, cluster: &Cluster) -> Result<(), String> {
    let [plain, explained] =
        [false, true].map(|explain| run(case, cluster, explain).map_err(|error| error.to_string()));
    let mut explained = explained?;
    let (got, expect) = (json!(explained), &case["expect"]);
    explained.explanation = None;
    same("the decision without an explanation", plain?, explained)?;

    same("gated", got["gated"] == true, expect["gated"] == true)?;
    let feasible = names(&expect["feasible"]);
    same("feasible nodes", &names(&got["feasible"]), &feasible)?;
    same("preemption", &got["preemption"], &expect["preemption"])?;
    if let Some(message) = expect["message"].as_str() {
        same("message", text(&got["message"]).get(..message.len()), Some(message))?;
        return same("node", &got["node"], &expect["preemption"]["node"]);
    }
    if feasible.is_empty() {
        return same("node", &got["node"], &Value::Null);
    }
    same("scores", &got["scores"], expect.get("scores").unwrap_or(&json!({})))?;
    let best = expect.get("best").map_or(feasible, names);
    same("the node is one of the best", best.contains(text(&got["node"])), true)
}
