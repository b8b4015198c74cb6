//! Scores by measured use. The figures are worked out by hand from the plugins' formulas.

use std::time::Duration;

use kubetrial::scheduler::Config;
use kubetrial::testing::{ClusterBuilder, cluster, pod};
use kubetrial::trial::{EventKind, Scenario};
use serde_json::{Value, json};
use support::assert_says;

use crate::rig::*;

const PACKING: &str = "TargetLoadPacking";
const RISK: &str = "LoadVariationRiskBalancing";

fn config(plugin: &str, args: &str) -> Config {
    profile(&format!(
        "
plugins: {{score: {{disabled: [{{name: '*'}}], enabled: [{{name: {plugin}}}]}}}}
pluginConfig: [{{name: {plugin}, args: {{{args}}}}}]"
    ))
}

/// Nodes of 10 cpus, each with its samples of cpus in use, the last a minute ago.
fn measured(nodes: &[(&str, &[f64])]) -> ClusterBuilder {
    nodes.iter().fold(cluster(), |cluster, (name, samples)| {
        let samples = samples.iter().rev().zip(1..).map(|(cpus, ago)| {
            let timestamp = format!("2025-12-31T23:{}:00Z", 60 - ago);
            json!({"kind": "NodeMetrics", "metadata": {"name": name}, "timestamp": timestamp, "usage": {"cpu": cpus}})
        });
        cluster.with(machine(name, 10)).with_all(samples)
    })
}

fn scores<const N: usize>(
    plugin: &str,
    args: &str,
    cluster: &ClusterBuilder,
    nodes: [&str; N],
) -> [i64; N] {
    let report = schedule(&config(plugin, args), cluster);
    nodes.map(|node| score(&report, "default/new", node, plugin).unwrap())
}

fn sized(resources: Value) -> Value {
    json!(
        pod("new")
            .merge(json!({"spec": {"containers": [{"name": "main", "resources": resources}]}}))
    )
}

#[test]
fn packing_rises_to_the_target_and_falls_beyond_it() {
    let nodes: [(_, &[f64]); 5] = [
        ("idle", &[0.0]),
        ("near", &[2.0, 4.0]),
        ("over", &[6.0]),
        ("full", &[9.5]),
        ("dark", &[]),
    ];
    let (cluster, names) =
        (measured(&nodes).with(sized(json!({"limits": {"cpu": 1}}))), nodes.map(|it| it.0));
    assert_eq!(scores(PACKING, "", &cluster, names), [55, 100, 20, 0, 0]);
    let args = "targetUtilization: 70, metricProvider: {type: Prometheus, address: 'http://prometheus.invalid'}";
    assert_eq!(scores(PACKING, args, &cluster, names), [74, 87, 100, 0, 0]);
}

#[test]
fn packing_expects_the_limit_or_a_multiple_of_the_request_or_a_default() {
    let on_idle = |args, resources| {
        scores(
            PACKING,
            args,
            &measured(&[("a", &[0.0]), ("b", &[0.0])]).with(sized(resources)),
            ["a"],
        )[0]
    };
    assert_eq!(on_idle("", json!({"requests": {"cpu": 1}, "limits": {"cpu": 2}})), 70);
    assert_eq!(on_idle("", json!({"requests": {"cpu": 2}})), 85);
    assert_eq!(on_idle("defaultRequestsMultiplier: '1'", json!({"requests": {"cpu": 2}})), 70);
    assert_eq!(on_idle("", json!({})), 55);
    assert_eq!(on_idle("defaultRequests: {cpu: 2000m}", json!({})), 70);
}

#[test]
fn over_time_packing_counts_pods_that_no_sample_shows_and_forgets_those_that_go() {
    // Each pod is expected to use 1.5 cpus, so two bring `warm` to the target.
    let wave = |name, replicas| [deployment(name, replicas, 1, json!({}))];
    let scenario = Scenario::new()
        .apply(wave("first", 3))
        .wait(Duration::from_mins(10))
        .delete(["Deployment default/first"])
        .apply(wave("second", 1));
    let report = play(
        &host(),
        &config(PACKING, ""),
        &measured(&[("cold", &[0.0]), ("warm", &[1.0])]),
        &scenario,
    );
    let bound = report.events.iter().filter(|it| it.kind == EventKind::Bound);
    assert_eq!(
        Vec::from_iter(bound.map(|it| it.node.as_deref().unwrap())),
        ["warm", "warm", "cold", "warm"]
    );
}

#[test]
fn risk_is_half_the_average_and_half_the_deviation() {
    let nodes: [(_, &[f64]); 4] =
        [("steady", &[3.0, 3.0]), ("swings", &[1.4, 4.6]), ("once", &[5.0]), ("dark", &[])];
    let (cluster, names) = (measured(&nodes).with(task("new", 1)), nodes.map(|it| it.0));
    assert_eq!(scores(RISK, "", &cluster, names), [80, 72, 70, 0]);
    assert_eq!(scores(RISK, "safeVarianceMargin: 2", &cluster, names), [80, 64, 70, 0]);
    assert_eq!(scores(RISK, "safeVarianceSensitivity: 2", &cluster, names), [80, 60, 70, 0]);
}

#[test]
fn over_time_risk_keeps_a_rollout_off_the_node_that_swings() {
    let cluster = measured(&[("steady", &[4.0, 4.0]), ("swings", &[0.0, 6.0])]);
    let scenario = Scenario::new()
        .apply([deployment("web", 2, 1, json!({}))])
        .restart("Deployment default/web");
    let report = play(&host(), &config(RISK, ""), &cluster, &scenario);
    let bound = report.events.iter().filter(|it| it.kind == EventKind::Bound);
    assert_eq!(Vec::from_iter(bound.map(|it| it.node.as_deref().unwrap())), ["steady"; 4]);
}

#[test]
fn without_metrics_the_outcome_is_said_to_be_unknown() {
    for plugin in [PACKING, RISK] {
        let cluster = measured(&[("a", &[]), ("b", &[]), ("c", &[])]).with(task("web", 1).on("a"));
        let scenario = Scenario::new().drain(&kubetrial::trial::Nodes::named(["a"]));
        let report = play(&host(), &config(plugin, ""), &cluster, &scenario);
        assert_eq!(charges(&report), ["warn unknown-outcome"]);
        assert_says(&report, "NodeMetrics");
    }
}
