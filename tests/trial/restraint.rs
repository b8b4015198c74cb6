//! What holds evictions and pods back: the safeguards, the guard, and plugins that do so on purpose.

use kubetrial::descheduler::Cause;
use kubetrial::testing::{ClusterBuilder, FakePlugin, Reaction, Reactor, cluster, node, pod};
use kubetrial::trial::{Report, Trial};
use kubetrial::{Host, Point};
use serde_json::json;
use support::assert_says;

use crate::rig::*;

fn try_fake(fake: &FakePlugin, cluster: ClusterBuilder) -> Report {
    let (host, policy) = (Host::with_fakes([fake]).unwrap(), drain());
    Trial::new(&host).plugin(fake.name()).policy(&policy).run(&cluster.build().unwrap()).unwrap()
}

#[test]
fn the_namespace_scope_keeps_other_pods() {
    let cluster =
        draining().with_all(["shop/web", "bank/web"].map(|it| pod(it).on("old"))).build().unwrap();
    let report = run_with(&drain(), &cluster, |trial| trial.namespace("shop"));
    assert_eq!(Vec::from_iter(report.evictions().map(|it| &it.pod)), ["shop/web"]);
    assert_eq!(report.rounds[0].refused[0].cause, Cause::Denied);
}

#[test]
fn the_hourly_ceiling_spreads_evictions_over_hours() {
    let cluster = draining().with_all(replicas("web", 5, "old")).build().unwrap();
    let report = run_with(&drain(), &cluster, |trial| trial.max_evictions_per_hour(2));
    let evicting = report.rounds.iter().filter(|it| !it.evictions.is_empty());
    let rounds: Vec<_> = evicting.map(|it| (it.seconds / 60, it.evictions.len())).collect();
    assert_eq!((rounds, report.converged), (vec![(0, 2), (65, 2), (130, 1)], true));
}

#[test]
fn the_pause_stops_at_the_first_replacement_that_is_pending() {
    let cluster = cluster()
        .with_all(["old", "older"].map(tainted))
        .with_all(replicas("web", 3, "old"))
        .build()
        .unwrap();
    let slow = drain().max_evictions_per_node(1);
    assert_eq!(run(&slow, &cluster).evictions().count(), 3);
    assert_eq!(
        run_with(&slow, &cluster, |trial| trial.pause_while_pending()).evictions().count(),
        1
    );
}

#[track_caller]
fn guard_refuses(cluster: ClusterBuilder, phrase: &str) {
    let report = run_with(&drain(), &cluster.build().unwrap(), |trial| trial.guard());
    assert_says(finding(&report, "refused").causes.join("\n"), phrase);
}

#[test]
fn the_guard_goes_by_the_template_and_by_admission() {
    let web = || draining().with(pod("shop/web").on("old"));
    let template =
        json!({"spec": {"containers": [{"name": "main", "resources": {"requests": {"cpu": 9}}}]}});
    let metadata = json!({"name": "web", "namespace": "shop"});
    let grown = json!({"kind": "ReplicaSet", "metadata": metadata, "spec": {"template": template}});
    guard_refuses(web().with(grown), "would stay pending");
    let quota = json!({"kind": "ResourceQuota", "metadata": metadata, "spec": {"hard": {"requests.cpu": 9}}});
    guard_refuses(web().with(quota), "would not be admitted");
}

#[test]
fn the_guard_counts_the_room_of_a_pod_that_comes_later() {
    let db = |name| pod(name).on("old").owned_by("StatefulSet", "db").requests("cpu", "3");
    guard_refuses(draining().with_all(["db-0", "db-1"].map(db)), "would stay pending");
}

#[test]
fn the_guard_sees_whom_a_replacement_preempts_while_the_old_pod_terminates() {
    let cluster = (cluster().with_all(["a", "b"].map(node)))
        .with(pod("web").on("a").requests("cpu", "3").priority(10).restarts(9))
        .with(pod("batch").on("b").requests("cpu", "3"))
        .build()
        .unwrap();
    let restarts =
        policy("RemovePodsHavingTooManyRestarts", json!({"podRestartThreshold": 5}), json!({}));
    assert_eq!(run(&restarts, &cluster).rounds[0].preempted[0].pod, "default/batch");
    let guarded = run_with(&restarts, &cluster, |trial| trial.guard());
    assert_says(&guarded.rounds[0].refused[0].message, "would preempt default/batch");
}

#[test]
fn holding_new_pods_back_warns_and_starving_running_work_fails() {
    for point in [Point::PreEnqueue, Point::PreFilter] {
        let quota = FakePlugin::at("quota", [point]).on_any(Reactor::reject("over its share"));
        let report = try_fake(&quota, draining().with(pod("newcomer")));
        assert_eq!(charges(&report), ["warn held-back"]);
        assert_says(&finding(&report, "held-back").causes[0], "over its share");
        let report = try_fake(&quota, draining().with(pod("web").on("old")));
        assert_eq!(charges(&report), ["fail left-pending"]);
    }
}

#[test]
fn preempting_a_pod_that_matters_as_much_fails() {
    let preempt =
        Reactor::answer(Reaction::preempt("new", ["default/peer"])).for_pods("app=late").unwrap();
    let bully = FakePlugin::at("bully", [Point::PostFilter])
        .on_any(preempt)
        .on_any(Reactor::reject("no victims"));
    let cluster = (draining().with(pod("peer").on("new").requests("cpu", "3")))
        .with(pod("late").label("app", "late").requests("cpu", "3"));
    let report = try_fake(&bully, cluster);
    assert_eq!(charges(&report), ["fail left-pending", "fail priority-inversion"]);
}

#[test]
fn a_pod_whose_preemptions_never_help_gives_up() {
    let pick_any = Reactor::host(|action| {
        let node = action.handle().cluster().node("new").unwrap();
        Reaction::preempt("new", node.pods().map(|pod| pod.to_string()).collect::<Vec<_>>())
    });
    let futile = FakePlugin::at("futile", [Point::PostFilter]).on_any(pick_any);
    let cluster = (draining().with(pod("small").on("new")))
        .with(pod("huge").priority(10).requests("cpu", "9"));
    let report = try_fake(&futile, cluster);
    assert_eq!(report.workload("ReplicaSet default/small").unwrap().preempted, 16, "{report}");
    assert!(report.finding("bound-reached".parse().unwrap()).is_none());
}

#[test]
fn each_replacement_keeps_away_from_the_ones_before_it() {
    let term = json!({"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"app": "web"}}});
    let apart =
        json!({"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}});
    let pods = replicas("web", 3, "old").map(|pod| pod.merge(json!({"spec": {"affinity": apart}})));
    let report = run(&drain(), &draining().with(node("other")).with_all(pods).build().unwrap());
    assert_eq!(
        report.workload("ReplicaSet shop/web").map(|row| (row.ready, row.pending)),
        Some((2, 1))
    );
}
