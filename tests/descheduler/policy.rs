//! Policy files: what is refused, what is only warned of, and how each is worded.

use kubetrial::descheduler::{Descheduler, Policy, Profile, Report};
use kubetrial::{Cluster, Host, Point};
use serde_json::json;
use support::assert_says;

use crate::plugins_rig::{node, pods};

const POLICY: &str = "\
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
profiles:
  - name: main
    pluginConfig:
      - name: PodLifeTime
        args:
          maxPodLifeTimeSeconds: 60
    plugins:
      deschedule:
        enabled:
          - PodLifeTime
";

fn run(policy: &Policy) -> kubetrial::Result<Report> {
    let objects =
        [node("a", json!({})), node("b", json!({}))].into_iter().chain(pods(3, "a", json!({})));
    let now: jiff::Timestamp = "2026-01-02T00:00:00Z".parse().unwrap();
    Descheduler::new(&Host::new()?, policy).now(now.into()).run(&Cluster::from_objects(objects)?)
}

fn edited(from: &str, to: &str) -> kubetrial::Result<Report> {
    assert_says(POLICY, from);
    run(&Policy::from_yaml(&POLICY.replacen(from, to, 1))?)
}

#[test]
fn a_fault_is_named_with_its_place_and_the_way_out() {
    for (from, to, phrases) in [
        ("v1alpha2", "v1alpha1", &["line 1", "old form", "`profiles`"][..]),
        ("apiVersion: descheduler/v1alpha2\n", "", &["missing", "descheduler/v1alpha2"]),
        (
            "name: PodLifeTime",
            "name: PodLifetime",
            &["line 6", "\"main\"", "did you mean PodLifeTime?"],
        ),
        ("- PodLifeTime", "- Duplicates", &["line 12", "did you mean RemoveDuplicates?"]),
        ("- PodLifeTime", "- NodePorts", &["line 12", "not a descheduler plugin"]),
        ("- PodLifeTime", "- RemoveFailedPods", &["line 12", "no entry in `pluginConfig`"]),
        ("deschedule:", "balance:", &["not a Balance plugin", "`plugins.deschedule.enabled`"]),
        (
            "maxPodLifeTimeSeconds",
            "maxPodLifetimeSeconds",
            &["line 8", "\"main\"", "PodLifeTime", "did you mean `maxPodLifeTimeSeconds`?"],
        ),
        ("60", "\"60\"", &["line 8", "maxPodLifeTimeSeconds"]),
        ("profiles:", "maxNoOfPodsToEvictTotal: -1\nprofiles:", &["line 3", "whole number"]),
        ("profiles:", "nodeSelector: a=b=c\nprofiles:", &["line 3", "nodeSelector", "label value"]),
        ("profiles:", "nodeSelector: '{}'\nprofiles:", &["line 3", "key=value"]),
        ("    plugins:", "    plugins:\n      balance: []", &["line 10", "`enabled:` with a list"]),
        ("        enabled:\n", "", &["line 10", "plugins.deschedule", "`enabled:` with a list"]),
        ("        args:", "        args:\n          state:", &["did you mean `states`?"]),
        ("profiles:", "metricsProviders: [{source: Prometheus}]\nprofiles:", &["prometheus.url"]),
        (
            "profiles:",
            "metricsProviders: [{source: KubernetesMetrics}, {source: KubernetesMetrics}]\nprofiles:",
            &["metricsProviders[1]", "already"],
        ),
        (
            "pluginConfig:",
            "pluginConfig:\n      - {name: RemoveFailedPods, args: {x: 1}}",
            &["line 6", "`x`"],
        ),
    ] {
        let error = edited(from, to).expect_err(to);
        phrases.iter().for_each(|phrase| assert_says(&error, phrase));
    }
}

#[test]
fn what_upstream_drops_is_dropped_with_a_warning() {
    assert_eq!(edited("main", "main").unwrap().warnings, [""; 0]);
    for (from, to, phrases) in [
        (
            "        args:",
            "        nodeFit: true\n        args:",
            &["line 7", "nodeFit", "under `args`"][..],
        ),
        ("profiles:", "maxNoOfPodsToEvictPerNod: 0\nprofiles:", &["`maxNoOfPodsToEvictPerNode`?"]),
        ("    plugins:", "    plugins:\n      preEvictionFilter: {}", &["`preevictionfilter`?"]),
        (
            "    plugins:",
            "    plugins:\n      sort: {enabled: [Any]}",
            &["plugins.sort", "ignored"],
        ),
        ("    plugins:", "    plugins:\n      presort: {enabled: [Any]}", &["plugins.presort"]),
        (
            "enabled:",
            "disabled: [PodLifeTime]\n        enabled:",
            &["line 11", "disabled", "ignored"],
        ),
        (
            "pluginConfig:",
            "pluginConfig:\n      - name: RemoveDuplicates",
            &["not enabled", "balance"],
        ),
        (
            "    plugins:",
            "      - {name: PodLifeTime, args: {states: [Failed]}}\n    plugins:",
            &["twice"],
        ),
    ] {
        let report = edited(from, to).unwrap();
        assert_eq!(
            (report.evictions.len(), report.warnings.len()),
            (3, 1),
            "{to}: {:?}",
            report.warnings
        );
        phrases.iter().for_each(|phrase| assert_says(&report.warnings[0], phrase));
    }
}

#[test]
fn a_policy_is_found_in_its_config_map_with_its_lines() {
    let wrapped = |policy: &str| {
        let indented: String = policy.lines().map(|line| format!("    {line}\n")).collect();
        run(&Policy::from_yaml(&format!(
            "apiVersion: v1\nkind: ConfigMap\ndata:\n  policy.yaml: |\n{indented}"
        ))?)
    };
    assert_eq!(wrapped(POLICY).unwrap().evictions.len(), 3);
    assert_says(wrapped(&POLICY.replace("60", "soon")).unwrap_err(), "line 12");
}

#[test]
fn a_built_policy_runs_like_a_file() {
    let args = json!({"maxPodLifeTimeSeconds": 60, "kind": "PodLifeTimeArgs", "apiVersion": "any"});
    let policy = Policy::from(Profile::new("main").plugin("PodLifeTime").args("PodLifeTime", args));
    assert_eq!(run(&policy).unwrap().evictions, edited("main", "main").unwrap().evictions);

    let host = Host::new().unwrap();
    assert_eq!(policy.enabled(&host, Point::Deschedule).unwrap(), ["PodLifeTime"]);
    assert_eq!(policy.enabled(&host, Point::PreEvictionFilter).unwrap(), ["DefaultEvictor"]);
    assert_eq!(run(&policy.max_evictions_per_namespace(2)).unwrap().evictions.len(), 2);
}
