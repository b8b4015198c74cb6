//! A plugin against the same run without it.

use kubetrial::descheduler::{Policy, Profile};
use kubetrial::scheduler::Config;
use kubetrial::testing::{ClusterBuilder, FakePlugin, Reactor, cluster, node, pod};
use kubetrial::trial::{Fate, FindingKind, Report, State, Trial, Verdict};
use kubetrial::{Cluster, Host, Point};
use serde_json::json;
use support::assert_says;

use crate::rig::*;

fn try_fake(fake: &FakePlugin, policy: Option<&Policy>, cluster: &Cluster) -> Report {
    let host = Host::with_fakes([fake]).unwrap();
    let trial = policy.into_iter().fold(Trial::new(&host).plugin(fake.name()), Trial::policy);
    trial.run(cluster).unwrap()
}

fn evicts(selector: &str) -> FakePlugin {
    FakePlugin::deschedule("mine").on_any(Reactor::evict_matching(selector).unwrap())
}

fn keeps(selector: &str) -> FakePlugin {
    let keep = Reactor::reject("is precious").for_pods(selector).unwrap();
    FakePlugin::filters("mine").on_any(keep).on_any(Reactor::pass())
}

/// Each pod that fares differently, with its node with the subject and without.
fn differences(report: &Report) -> Vec<String> {
    let place = |fate: &Fate| fate.node.clone().unwrap_or_else(|| format!("{:?}", fate.state));
    let all = report.comparison.iter().flat_map(|comparison| &comparison.differences);
    all.map(|it| format!("{} {} {}", it.pod, place(&it.with), place(&it.without))).collect()
}

#[test]
fn a_bare_plugin_gets_a_policy_that_does_the_same_as_a_file() {
    let cluster = draining().with(pod("web").on("old").restarts(9)).build().unwrap();
    let (host, name) = (Host::new().unwrap(), "RemovePodsHavingTooManyRestarts");
    let trial = Trial::new(&host).plugin(name).args(name, json!({"podRestartThreshold": 5}));
    let report = trial.run(&cluster).unwrap();
    assert_eq!((evictions_by_round(&report), &report.comparison), (vec![1, 0], &None));

    let made = Policy::from_yaml(report.subject.made_policy.as_ref().unwrap()).unwrap();
    assert_eq!(run(&made, &cluster).rounds, report.rounds);
    assert_says(&report, "podRestartThreshold: 5");
}

#[test]
fn harm_that_the_policy_does_anyway_is_not_held_against_the_plugin() {
    let cluster = draining()
        .with_all(replicas("big", 2, "old").map(|pod| pod.requests("cpu", "5")))
        .with(pod("shop/job").owned_by("Job", "job").label("app", "job").on("new").restarts(9));
    let cluster = cluster.build().unwrap();
    assert_eq!(charges(&run(&drain(), &cluster)), ["fail left-pending", "fail workload-down"]);

    let (host, policy, name) = (Host::new().unwrap(), drain(), "RemovePodsHavingTooManyRestarts");
    let trial = Trial::new(&host).policy(&policy).plugin(name);
    let report = trial.args(name, json!({"podRestartThreshold": 5})).run(&cluster).unwrap();
    assert_eq!(charges(&report), ["warn pod-lost"]);
    let prior: Vec<_> = report.already_wrong.iter().map(|finding| finding.kind).collect();
    assert_eq!(prior, [FindingKind::LeftPending, FindingKind::WorkloadDown]);
    assert_eq!(differences(&report), ["shop/job new new"]);
    let comparison = report.comparison.unwrap();
    assert_eq!((comparison.with.evictions, comparison.without.evictions), (3, 2));
}

#[test]
fn only_the_surplus_of_a_workloads_harmed_replicas_is_the_plugins() {
    let big = |name: &str, node| {
        pod(name).owned_by("ReplicaSet", "big").label("name", name).requests("cpu", "5").on(node)
    };
    let cluster =
        draining().with_all([big("a", "old"), big("b", "old"), big("c", "new"), big("d", "new")]);
    let cluster = cluster.build().unwrap();
    let one_round = |fake: &FakePlugin, policy: &Policy| {
        let host = Host::with_fakes([fake]).unwrap();
        Trial::new(&host).plugin("mine").policy(policy).rounds(1).run(&cluster).unwrap()
    };
    let report = one_round(&keeps("name=a"), &drain().max_evictions_total(1));
    assert_eq!(differences(&report), ["default/a old Pending", "default/b Pending old"]);
    assert_eq!(report.verdict, Verdict::Pass);

    let report = one_round(&evicts("name=c"), &drain());
    assert_eq!(finding(&report, "left-pending").pods, ["default/c"]);
    assert_eq!(report.already_wrong[0].pods, ["default/a", "default/b"]);
}

#[test]
fn a_strategy_joins_one_profile_and_a_filter_joins_all() {
    let cluster = draining().with_all(replicas("web", 1, "old")).build().unwrap();
    let policy = Policy::from(Profile::new("idle")).profile(Profile::new("busy").plugin(TAINTS));
    let profiles = |report: &Report| {
        let own = report.plugins.iter().filter(|usage| usage.plugin == "mine");
        own.map(|usage| usage.profile.clone()).collect::<Vec<_>>()
    };
    let report = try_fake(&evicts("app=none"), Some(&policy), &cluster);
    assert_eq!(
        (profiles(&report), charges(&report)),
        (vec!["idle".into()], vec!["warn not-exercised".into()])
    );

    let report = try_fake(&keeps("app=web"), Some(&policy), &cluster);
    assert_eq!(profiles(&report), ["idle", "busy"]);
    assert_eq!(
        (report.verdict, differences(&report)),
        (Verdict::Pass, vec!["shop/web-0 old new".into()])
    );
}

#[test]
fn a_filter_alone_is_asked_about_every_pod() {
    let cluster = draining().with_all(replicas("web", 2, "new")).with_all(replicas("db", 1, "new"));
    let cluster = cluster.build().unwrap();
    let report = try_fake(&keeps("app=db"), None, &cluster);
    assert_eq!((report.verdict, report.rounds.len()), (Verdict::Pass, 0));
    assert_eq!(differences(&report), ["shop/db-0 new Unknown"]);
    assert_says(&report, "may be evicted");
    assert_eq!(charges(&try_fake(&keeps("app=none"), None, &cluster)), ["warn not-exercised"]);
}

fn only_on(nodes: &[&str]) -> FakePlugin {
    FakePlugin::at("mine", [Point::Filter]).on_any(Reactor::pass_nodes(nodes))
}

fn roomy_and_tight() -> ClusterBuilder {
    cluster()
        .with(node("roomy").allocatable("cpu", "64").allocatable("memory", "256Gi"))
        .with(node("tight"))
}

#[test]
fn a_scheduler_plugin_is_judged_on_the_pending_pods() {
    let cluster = roomy_and_tight()
        .with(pod("running").on("roomy"))
        .with(pod("waiting").requests("cpu", "3"))
        .with(pod("hopeless").requests("cpu", "99"));
    let cluster = cluster.build().unwrap();
    let report = try_fake(&only_on(&["tight"]), None, &cluster);
    assert_eq!(differences(&report), ["default/waiting tight roomy"]);
    assert_eq!((report.verdict, &report.replay), (Verdict::Pass, &None));

    let report = try_fake(&only_on(&[]), None, &cluster);
    assert_eq!(finding(&report, "left-pending").pods, ["default/waiting"]);
    assert_eq!(report.already_wrong[0].pods, ["default/hopeless"]);
    assert_eq!(report.comparison.unwrap().differences[0].with.state, State::Pending);
    assert_eq!(charges(&try_fake(&only_on(&["roomy"]), None, &cluster)), ["warn not-exercised"]);
}

#[test]
fn with_nothing_to_place_the_running_pods_are_replayed() {
    let cluster = |count| {
        let pods = replicas("web", count, "roomy").map(|pod| pod.requests("cpu", "3"));
        let daemon = pod("logs").owned_by("DaemonSet", "logs").on("roomy");
        roomy_and_tight().with_all(pods).with(daemon).build().unwrap()
    };
    let report = try_fake(&only_on(&["tight"]), None, &cluster(1));
    assert_eq!(
        (report.verdict, differences(&report)),
        (Verdict::Pass, vec!["shop/web-0 tight roomy".into()])
    );
    assert_eq!(report.replay.unwrap().placements.len(), 1);
    assert_eq!(charges(&try_fake(&only_on(&["tight"]), None, &cluster(2))), ["fail left-pending"]);
}

#[test]
fn a_scheduler_plugin_places_a_policys_replacements() {
    let cluster =
        roomy_and_tight().with(tainted("old")).with(pod("web").requests("cpu", "3").on("old"));
    let report = try_fake(&only_on(&["tight"]), Some(&drain()), &cluster.build().unwrap());
    assert_eq!(
        (differences(&report), report.replay),
        (vec!["default/web tight roomy".into()], None)
    );
}

#[test]
fn a_configuration_alone_is_compared_with_the_default() {
    let packing = json!({"scoringStrategy": {"type": "MostAllocated"}});
    let config = Config::default().args("NodeResourcesFit", packing);
    let cluster =
        roomy_and_tight().with(pod("web").requests("cpu", "3").requests("memory", "12Gi"));
    let host = Host::new().unwrap();
    let report = Trial::new(&host).config(&config).run(&cluster.build().unwrap()).unwrap();
    assert_eq!(differences(&report), ["default/web tight roomy"]);
    assert_says(&report, "with the default configuration");
}

#[test]
fn a_bundled_scheduler_plugin_is_compared_with_its_former_args() {
    let cluster = roomy_and_tight()
        .with(pod("web").requests("cpu", "3").requests("memory", "12Gi"))
        .with(pod("hopeless").requests("cpu", "99"));
    let (host, name) = (Host::new().unwrap(), "NodeResourcesFit");
    let packing = json!({"scoringStrategy": {"type": "MostAllocated"}});
    let trial = Trial::new(&host).plugin(name).args(name, packing);
    let report = trial.run(&cluster.build().unwrap()).unwrap();
    assert_eq!(report.verdict, Verdict::Pass);
    assert_eq!(differences(&report), ["default/web tight roomy"]);
}

#[test]
fn the_run_without_the_only_sorter_and_binder_gets_the_default_ones() {
    let fake = FakePlugin::at("mine", [Point::QueueSort, Point::Bind]).on_any(Reactor::pass());
    let config = Config::empty().queue_sort("mine").bind("mine");
    let cluster = roomy_and_tight().with(pod("web")).build().unwrap();
    let host = Host::with_fakes([&fake]).unwrap();
    let report = Trial::new(&host).plugin("mine").config(&config).run(&cluster).unwrap();
    assert_eq!(report.comparison.unwrap().without.placed, 1);
}
