//! Situations that the descheduler's users have reported, and what the guard makes of them.

use kubetrial::descheduler::Cause;
use kubetrial::descheduler::{Descheduler, Policy};
use kubetrial::scheduler::Config;
use kubetrial::testing::{cluster, node, pod};
use kubetrial::trial::{Outcome, Report, Verdict};
use kubetrial::{Cluster, Host};
use serde_json::json;
use support::assert_says;

use crate::rig::*;

fn drain_with_node_fit() -> Policy {
    policy(TAINTS, json!({}), json!({"nodeFit": true}))
}

/// Runs a guarded trial, and checks that one guarded cycle alone does as its first round does.
fn guarded(policy: &Policy, cluster: &Cluster) -> Report {
    let report = run_with(policy, cluster, |trial| trial.guard());
    let (host, config) = (Host::new().unwrap(), Config::default());
    let cycle = Descheduler::new(&host, policy).guard(&config).run(cluster).unwrap();
    let round = &report.rounds[0];
    assert_eq!(cycle.evicted(), round.evictions.iter().map(|it| &it.pod).collect::<Vec<_>>());
    assert_eq!(cycle.refused, round.refused);
    assert!(round.refused.iter().all(|refused| refused.cause == Cause::Guard), "{report}");
    report
}

#[track_caller]
fn assert_pending_unless_guarded(cluster: &Cluster, why: &str) {
    let report = run(&drain_with_node_fit(), cluster);
    assert_eq!(outcomes(&report), [Outcome::Pending]);
    assert_eq!(charges(&report), ["fail left-pending"]);
    assert_eq!(finding(&report, "left-pending").pods, ["shop/web"]);
    assert_says(&finding(&report, "left-pending").causes[0], why);

    let report = guarded(&drain_with_node_fit(), cluster);
    assert_eq!(outcomes(&report), []);
    assert_says(&report.rounds[0].refused[0].message, why);
}

#[test]
fn a_pod_that_overfills_either_node_is_evicted_for_ever() {
    let cluster = cluster()
        .with_all(["a", "b"].map(|name| node(name).allocatable("memory", "10Gi")))
        .with(pod("shop/web").on("a").requests("memory", "8Gi"));
    let cluster = cluster.build().unwrap();
    let args = json!({"thresholds": {"memory": 25}, "targetThresholds": {"memory": 70}});
    let report = run(&policy("LowNodeUtilization", args, json!({})), &cluster);
    assert_eq!((report.verdict, report.converged), (Verdict::Fail, false));
    assert_eq!(evictions_by_round(&report), [1; 10]);
    assert_eq!(finding(&report, "eviction-loop").pods, ["shop/web"]);
}

#[test]
fn node_fit_promises_the_same_room_to_ten_pods() {
    let cluster = cluster()
        .with(tainted("old").allocatable("cpu", "80"))
        .with(node("new").allocatable("cpu", "10"))
        .with_all(replicas("web", 10, "old").map(|pod| pod.requests("cpu", "8")));
    let cluster = cluster.build().unwrap();
    let report = run(&drain_with_node_fit(), &cluster);
    let mut outcomes_sorted = outcomes(&report);
    outcomes_sorted.sort();
    assert_eq!(outcomes_sorted, [&[Outcome::Moved][..], &[Outcome::Pending; 9]].concat());
    assert_eq!((report.verdict, finding(&report, "left-pending").pods.len()), (Verdict::Fail, 9));

    let report = guarded(&drain_with_node_fit(), &cluster);
    assert_eq!(outcomes(&report), [Outcome::Moved]);
    assert_eq!((report.verdict, report.rounds[0].refused.len()), (Verdict::Pass, 9));
}

#[test]
fn node_fit_misses_a_rival_on_another_node_of_the_zone() {
    let term = json!({
        "labelSelector": {"matchLabels": {"app": "db"}},
        "topologyKey": "topology.kubernetes.io/zone",
    });
    let rule =
        json!({"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}});
    let cluster = cluster()
        .with_all([tainted("a").zone("east"), node("b").zone("west"), node("c").zone("west")])
        .with(pod("shop/web").on("a").merge(json!({"spec": {"affinity": rule}})))
        .with(pod("shop/db").on("c").label("app", "db"));
    assert_pending_unless_guarded(&cluster.build().unwrap(), "anti-affinity");
}

#[test]
fn node_fit_misses_a_volume_that_is_bound_in_one_zone() {
    let zone = json!({"key": "topology.kubernetes.io/zone", "operator": "In", "values": ["east"]});
    let volume = json!({
        "apiVersion": "v1",
        "kind": "PersistentVolume",
        "metadata": {"name": "disk"},
        "spec": {"nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [zone]}]}}},
    });
    let claim = json!({
        "apiVersion": "v1",
        "kind": "PersistentVolumeClaim",
        "metadata": {
            "name": "data",
            "namespace": "shop",
            "annotations": {"pv.kubernetes.io/bind-completed": "yes"},
        },
        "spec": {"volumeName": "disk"},
        "status": {"phase": "Bound"},
    });
    let mount = json!({"name": "data", "persistentVolumeClaim": {"claimName": "data"}});
    for owner in ["StatefulSet", "ReplicaSet"] {
        let web = pod("shop/web").owned_by(owner, "web").on("a");
        let cluster = cluster()
            .with_all([tainted("a").zone("east"), node("b").zone("west"), node("c").zone("west")])
            .with_all([&volume, &claim])
            .with(web.merge(json!({"spec": {"volumes": [&mount]}})));
        assert_pending_unless_guarded(
            &cluster.build().unwrap(),
            "PersistentVolume's node affinity",
        );
    }
}

#[test]
fn the_guard_lets_a_pod_come_back_only_when_the_aim_is_a_restart() {
    let cluster = cluster()
        .with_all([node("a"), node("busy")])
        .with_all(replicas("web", 2, "a").map(|pod| pod.restarts(9)))
        .with(pod("shop/ballast").on("busy").requests("cpu", "3").requests("memory", "12Gi"));
    let cluster = cluster.build().unwrap();

    let report = guarded(&policy("RemoveDuplicates", json!({}), json!({})), &cluster);
    assert_eq!(outcomes(&report), []);
    assert_says(&report.rounds[0].refused[0].message, "would return to the same node");

    let args = json!({"podRestartThreshold": 5});
    let report = guarded(&policy("RemovePodsHavingTooManyRestarts", args, json!({})), &cluster);
    assert_eq!(outcomes(&report), [Outcome::SameNode; 2]);
}

#[test]
fn the_guard_counts_the_room_that_pending_pods_will_take() {
    let cluster = draining()
        .with(pod("shop/web").on("old").requests("cpu", "3"))
        .with(pod("shop/waiting").requests("cpu", "3"));
    assert_eq!(outcomes(&guarded(&drain(), &cluster.build().unwrap())), []);
}

#[test]
fn the_guard_does_not_stand_in_the_way_of_what_it_cannot_simulate() {
    let other = json!({"spec": {"schedulerName": "volcano"}});
    let cluster = draining().with(pod("shop/web").on("old").requests("cpu", "9").merge(other));
    assert_eq!(outcomes(&guarded(&drain(), &cluster.build().unwrap())), [Outcome::Unknown]);
}
