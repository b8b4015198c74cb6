//! Each kind of finding on both sides of its line, and what makes the verdict.

use kubetrial::testing::{ClusterBuilder, FakePlugin, PodBuilder, Reactor, node, pod};
use kubetrial::trial::{FindingKind, Report, Severity, Trial, Verdict};
use kubetrial::{Host, Point};
use serde_json::{Value, json};
use support::assert_says;

use crate::rig::*;

fn drained(pods: impl IntoIterator<Item = PodBuilder>) -> Report {
    run(&drain(), &draining().with_all(pods).build().unwrap())
}

fn unready(pod: PodBuilder) -> PodBuilder {
    pod.merge(json!({"status": {"conditions": [{"type": "Ready", "status": "False"}]}}))
}

#[test]
fn a_workload_is_down_when_its_last_ready_replica_goes() {
    let replica = |name, node| pod(name).owned_by("ReplicaSet", "web").on(node);
    let report = drained([replica("a", "old"), replica("b", "old")]);
    assert_eq!(charges(&report), ["fail workload-down"]);
    assert_says(&finding(&report, "workload-down").causes[0], "ReplicaSet default/web");

    assert_eq!(drained([replica("a", "old"), replica("b", "new")]).verdict, Verdict::Pass);
    let report = drained([replica("a", "old"), unready(replica("b", "new"))]);
    assert_eq!(charges(&report), ["fail workload-down"]);
}

#[test]
fn a_workload_that_was_down_in_the_dump_is_already_wrong() {
    let report = drained(replicas("web", 2, "old").map(unready));
    assert_eq!(report.verdict, Verdict::Pass);
    assert_eq!(report.already_wrong[0].kind, FindingKind::WorkloadDown);
}

#[test]
fn a_running_pod_that_says_nothing_of_readiness_is_up() {
    let silent = |pod: PodBuilder| pod.merge(json!({"status": {"conditions": []}}));
    assert_eq!(charges(&drained(replicas("web", 2, "old").map(silent))), ["fail workload-down"]);
}

#[test]
fn a_deployment_in_mid_rollout_is_one_workload() {
    let replica = |name, hash, node| {
        pod(name)
            .owned_by("ReplicaSet", &format!("web-{hash}"))
            .label("pod-template-hash", hash)
            .on(node)
    };
    let pods = [replica("a", "v1", "old"), replica("b", "v1", "old"), replica("c", "v2", "new")];
    assert_eq!(drained(pods).verdict, Verdict::Pass);
    let report = drained([replica("a", "v1", "old"), replica("c", "v2", "old")]);
    assert_says(&finding(&report, "workload-down").causes[0], "Deployment default/web");
}

#[test]
fn the_share_that_may_be_evicted_can_be_set() {
    let cluster = |evicted, others| {
        let pods = replicas("web", evicted + others, "new").enumerate();
        let pods = pods.map(|(number, pod)| if number < evicted { pod.on("old") } else { pod });
        draining().with_all(pods).build().unwrap()
    };
    assert_eq!(run(&drain(), &cluster(6, 18)).verdict, Verdict::Pass);
    assert_eq!(charges(&run(&drain(), &cluster(6, 17))), ["warn mass-eviction"]);
    assert_eq!(run(&drain(), &cluster(5, 1)).verdict, Verdict::Pass);
    let report = run_with(&drain(), &cluster(1, 8), |trial| trial.max_evicted_percent(10));
    assert_says(&finding(&report, "mass-eviction").message, "1 of 9 pods");
}

#[test]
fn a_policy_that_does_nothing_was_not_exercised() {
    let report = drained([pod("shop/web").on("old").bare()]);
    assert_eq!((charges(&report), report.converged), (vec!["warn not-exercised".into()], true));
    assert_says(&finding(&report, "not-exercised").causes[0], "DefaultEvictor keeps it");
}

#[test]
fn severities_and_the_bar_for_failing_can_be_changed() {
    let cluster = draining().with(pod("job").owned_by("Job", "job").on("old")).build().unwrap();
    let verdict = |set_up| run_with(&drain(), &cluster, set_up).verdict;
    assert_eq!(verdict(|it| it), Verdict::Warn);
    assert_eq!(verdict(|it| it.fail_on(Severity::Warn)), Verdict::Fail);
    assert_eq!(verdict(|it| it.severity(FindingKind::PodLost, Severity::Fail)), Verdict::Fail);
    assert_eq!(
        verdict(|it| it.severity(FindingKind::PodLost, Severity::Note).fail_on(Severity::Warn)),
        Verdict::Pass
    );
}

#[test]
fn an_autoscaler_excuses_lack_of_room_and_nothing_else() {
    let charged = |cluster: ClusterBuilder, web: PodBuilder| {
        let ballast = pod("ballast").on("new").requests("cpu", "3").label("app", "ballast");
        let cluster = cluster.with(ballast).with(web.on("old")).build().unwrap();
        assert_eq!(charges(&run(&drain(), &cluster)), ["fail left-pending"]);
        charges(&run_with(&drain(), &cluster, |trial| trial.autoscaled()))
    };
    let web = |cpu| pod("web").requests("cpu", cpu);
    assert_eq!(charged(draining(), web("2")), ["warn left-pending"]);
    assert_eq!(charged(draining(), web("5")), ["fail left-pending"], "no node is large enough");
    assert_eq!(charged(draining(), web("2").node_selector("gpu", "yes")), ["fail left-pending"]);

    // The scheduler names only the lack of room, behind which this rule hides.
    let term = json!({"labelSelector": {"matchLabels": {"app": "ballast"}}, "topologyKey": "rack"});
    let rule =
        json!({"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}});
    let racked = draining().with(node("new").label("rack", "1"));
    assert_eq!(
        charged(racked, web("2").merge(json!({"spec": {"affinity": rule}}))),
        ["fail left-pending"]
    );
}

#[test]
fn a_failing_plugin_fails_the_trial_and_the_others_go_on() {
    for (point, reactor) in [
        (Point::Balance, Reactor::crash("out of cheese")),
        (Point::Deschedule, Reactor::fail("out of cheese")),
        (Point::Score, Reactor::fail("out of cheese")),
    ] {
        let host = Host::with_fakes([FakePlugin::at("mine", [point]).on_any(reactor)]).unwrap();
        let cluster = draining().with(node("other")).with(pod("web").on("old")).build().unwrap();
        let report = Trial::new(&host).plugin("mine").policy(&drain()).run(&cluster).unwrap();
        assert_eq!((report.verdict, report.failures.len()), (Verdict::Fail, 1), "{report}");
        assert_says(&finding(&report, "plugin-failed").causes[0], "out of cheese");
        assert_eq!(evictions_by_round(&report), [1, 0]);
    }
}

fn untrusted(plugin: &str, args: Value) -> Report {
    let mut host = Host::new().unwrap();
    host.load(support::guest("trial-guest")).unwrap();
    let cluster =
        draining().with(pod("shop/web").on("old")).with(pod("shop/bare").bare().on("old"));
    Trial::new(&host)
        .plugin(plugin)
        .args(plugin, args)
        .rounds(1)
        .run(&cluster.build().unwrap())
        .unwrap()
}

#[test]
fn an_untrusted_plugin_that_reaches_for_a_protected_pod_is_named() {
    let report = untrusted("Reckless", json!({"namespace": "shop"}));
    assert_eq!(charges(&report), ["warn protected-pod"]);
    assert_eq!(finding(&report, "protected-pod").pods, ["shop/bare"]);
}

#[test]
fn a_kind_that_the_dump_lacks_is_a_warning_and_one_that_is_denied_fails() {
    let report = untrusted("Curious", json!({"lists": "Widget"}));
    assert_eq!(report.verdict, Verdict::Warn);
    assert_says(&report, "not-exercised: The dump lacks Widget");

    let report = untrusted("Curious", json!({"lists": "Secret"}));
    assert_eq!(charges(&report), ["fail plugin-failed"]);
    assert_says(&finding(&report, "plugin-failed").causes[0], "read:Secret");
}

#[test]
fn a_trial_that_cannot_run_says_why() {
    let (host, cluster) = (Host::new().unwrap(), draining().build().unwrap());
    let error = |trial: Trial| trial.run(&cluster).unwrap_err();
    let trial = || Trial::new(&host);
    assert_says(error(trial()), "needs a subject");
    assert_says(error(trial().plugin("PodLifetim")), "did you mean PodLifeTime?");
    assert_says(error(trial().plugin(TAINTS).rounds(0)), "1 to 1000 rounds");
    assert_says(error(trial().plugin(TAINTS).args("Other", ())), "not on trial");
    assert_says(error(trial().plugin(TAINTS).args(TAINTS, json!({"nope": 1}))), "nope");
}
