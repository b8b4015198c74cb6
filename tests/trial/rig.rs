//! What the tests of trials share.

use kubetrial::descheduler::{Policy, Profile};
use kubetrial::testing::{ClusterBuilder, NodeBuilder, PodBuilder, cluster, node, pod};
use kubetrial::trial::{Finding, Outcome, Report, Severity, Trial};
use kubetrial::{Cluster, Host};
use serde_json::{Value, json};

pub const TAINTS: &str = "RemovePodsViolatingNodeTaints";

pub fn tainted(name: &str) -> NodeBuilder {
    node(name).taint("drain", "", "NoSchedule")
}

/// The node `old`, which [`TAINTS`] empties, and the node `new`.
pub fn draining() -> ClusterBuilder {
    cluster().with(tainted("old")).with(node("new"))
}

/// `shop/NAME-0` and so on, of one ReplicaSet.
pub fn replicas(name: &str, count: usize, node: &str) -> impl Iterator<Item = PodBuilder> {
    (0..count).map(move |number| {
        let replica = pod(&format!("shop/{name}-{number}")).owned_by("ReplicaSet", name);
        replica.label("app", name).on(node)
    })
}

/// A budget that lets one pod of an app be down.
pub fn budget(app: &str) -> Value {
    json!({
        "apiVersion": "policy/v1",
        "kind": "PodDisruptionBudget",
        "metadata": {"name": app, "namespace": "shop"},
        "spec": {"maxUnavailable": 1, "selector": {"matchLabels": {"app": app}}},
    })
}

/// One strategy with its args, and DefaultEvictor with its own.
pub fn policy(plugin: &str, args: Value, evictor: Value) -> Policy {
    Profile::new("main").plugin(plugin).args(plugin, args).args("DefaultEvictor", evictor).into()
}

pub fn drain() -> Policy {
    policy(TAINTS, json!({}), json!({}))
}

pub fn run(policy: &Policy, cluster: &Cluster) -> Report {
    run_with(policy, cluster, |trial| trial)
}

pub fn run_with(policy: &Policy, cluster: &Cluster, set_up: fn(Trial) -> Trial) -> Report {
    let host = Host::new().unwrap();
    set_up(Trial::new(&host).policy(policy)).run(cluster).unwrap()
}

/// The findings that have a say in the verdict, such as `fail left-pending`.
pub fn charges(report: &Report) -> Vec<String> {
    let grave = report.findings.iter().filter(|finding| finding.severity > Severity::Note);
    grave.map(|finding| format!("{} {}", finding.severity, finding.kind)).collect()
}

/// The finding of a kind, which must be there.
#[track_caller]
pub fn finding<'a>(report: &'a Report, kind: &str) -> &'a Finding {
    match report.finding(kind.parse().unwrap()) {
        Some(finding) => finding,
        None => panic!("no {kind} in:\n{report}"),
    }
}

pub fn outcomes(report: &Report) -> Vec<Outcome> {
    report.evictions().map(|eviction| eviction.outcome).collect()
}

pub fn evictions_by_round(report: &Report) -> Vec<usize> {
    report.rounds.iter().map(|round| round.evictions.len()).collect()
}
