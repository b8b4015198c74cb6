//! What becomes of each sort of pod, and what carries over from round to round.

use std::time::{Duration, SystemTime};

use kubetrial::Host;
use kubetrial::descheduler::Aim;
use kubetrial::testing::{FakePlugin, PodBuilder, Reaction, Reactor, cluster, node, pod};
use kubetrial::trial::{Outcome, Report, Trial, Verdict};
use serde_json::json;
use support::assert_says;

use crate::rig::*;

/// Drains one pod, whatever DefaultEvictor would say of it.
fn drained(pod: PodBuilder) -> Report {
    let willing = json!({"descheduler.alpha.kubernetes.io/evict": ""});
    let pod = pod.merge(json!({"metadata": {"annotations": willing}}));
    run(&drain(), &draining().with(pod).build().unwrap())
}

fn web() -> PodBuilder {
    pod("shop/web-0").on("old")
}

#[test]
fn a_replica_moves() {
    let report = drained(web());
    assert_eq!((report.verdict, report.converged), (Verdict::Pass, true));
    assert_eq!(evictions_by_round(&report), [1, 0]);
    assert_eq!(report.rounds[0].evictions[0].to.as_deref(), Some("new"));
    assert_eq!(finding(&report, "single-replica").pods, ["shop/web-0"]);
}

#[test]
fn a_bare_pod_is_lost() {
    let report = drained(web().bare());
    assert_eq!(outcomes(&report), [Outcome::Gone]);
    assert_eq!(charges(&report), ["warn pod-lost"]);
}

#[test]
fn a_running_job_is_replaced_but_its_work_is_lost() {
    let report = drained(web().owned_by("Job", "web"));
    assert_eq!(outcomes(&report), [Outcome::Moved]);
    assert_eq!(charges(&report), ["warn pod-lost"]);
}

#[test]
fn a_finished_pod_is_gone_at_no_cost() {
    let failed = web().owned_by("Job", "web").merge(json!({"status": {"phase": "Failed"}}));
    let policy = policy("RemoveFailedPods", json!({"minPodLifetimeSeconds": 0}), json!({}));
    let report = run(&policy, &draining().with(failed).build().unwrap());
    assert_eq!(outcomes(&report), [Outcome::Gone]);
    assert_eq!(report.findings, []);
}

#[test]
fn a_daemon_returns_to_its_node_if_it_may_still_run_there() {
    let daemon = || web().owned_by("DaemonSet", "web");
    let report = drained(daemon());
    assert_eq!(
        (outcomes(&report), charges(&report)),
        (vec![Outcome::Gone], vec!["warn pod-lost".into()])
    );

    let willing =
        daemon().tolerates("drain").annotation("descheduler.alpha.kubernetes.io/evict", "");
    let fake = FakePlugin::deschedule("all").on_any(Reactor::evict_matching("app=web").unwrap());
    let host = Host::with_fakes([&fake]).unwrap();
    let cluster = draining().with(willing.label("app", "web")).build().unwrap();
    let report = Trial::new(&host).plugin("all").run(&cluster).unwrap();
    assert_eq!(outcomes(&report), [Outcome::SameNode; 10]);
    assert_says(&finding(&report, "same-node").causes[0], "it belongs on old");
}

#[test]
fn an_unknown_owner_is_assumed_to_replace_its_pod() {
    let report = drained(web().owned_by("Rollout", "web"));
    assert_eq!((report.verdict, outcomes(&report)), (Verdict::Warn, vec![Outcome::Moved]));
    assert_says(&finding(&report, "unknown-outcome").causes[0], "Rollout is assumed to replace");
}

#[test]
fn pods_of_another_scheduler_are_taken_to_run_somewhere() {
    let other = json!({"spec": {"schedulerName": "volcano"}});
    let pods = replicas("web", 2, "old").map(|pod| pod.merge(&other));
    let report = run(&drain(), &draining().with_all(pods).with(budget("web")).build().unwrap());
    assert_eq!((report.verdict, outcomes(&report)), (Verdict::Warn, vec![Outcome::Unknown; 2]));
    assert_says(&finding(&report, "unknown-outcome").causes[0], "volcano");
}

#[test]
fn a_replacement_ages_from_its_own_start_and_only_a_stateful_one_keeps_its_name() {
    let (now, minute) = (SystemTime::now(), Duration::from_secs(60));
    let aged = |pod: PodBuilder| pod.on("new").created(now - 60 * minute);
    let cluster = draining()
        .with(aged(pod("shop/db-0").owned_by("StatefulSet", "db")))
        .with(aged(pod("shop/web-abcde").owned_by("ReplicaSet", "web")));
    let (cluster, host) = (cluster.build().unwrap(), Host::new().unwrap());
    let policy = policy("PodLifeTime", json!({"maxPodLifeTimeSeconds": 600}), json!({}));
    let trial = Trial::new(&host).policy(&policy).now(now).rounds(2);

    let report = trial.run(&cluster).unwrap();
    assert_eq!(report.rounds[1].seconds, 900, "the first round at which they are over the limit");
    let [web, db] = &report.rounds[1].evictions[..] else { panic!("{report}") };
    assert_eq!((&*db.pod, &*db.original), ("shop/db-0", "shop/db-0"));
    assert_eq!(web.original, "shop/web-abcde");
    assert!(web.pod.starts_with("shop/web-") && web.pod != web.original, "{}", web.pod);
}

#[test]
fn a_replacement_has_not_restarted() {
    let policy =
        policy("RemovePodsHavingTooManyRestarts", json!({"podRestartThreshold": 5}), json!({}));
    let cluster = draining().with(pod("shop/web").on("new").restarts(9)).build().unwrap();
    let report = run(&policy, &cluster);
    assert_eq!((report.verdict, evictions_by_round(&report)), (Verdict::Pass, vec![1, 0]));
    assert_eq!(outcomes(&report), [Outcome::SameNode]);
}

#[test]
fn measured_use_follows_a_pod() {
    let metrics = |kind, name, rest: serde_json::Value| {
        let mut object = rest;
        object["apiVersion"] = json!("metrics.k8s.io/v1beta1");
        (object["kind"], object["metadata"]) = (json!(kind), name);
        object
    };
    let cluster = draining().with(web()).with_all([
        metrics("NodeMetrics", json!({"name": "old"}), json!({"usage": {"cpu": "3"}})),
        metrics("NodeMetrics", json!({"name": "new"}), json!({"usage": {"cpu": "0"}})),
        metrics(
            "PodMetrics",
            json!({"name": "web-0", "namespace": "shop"}),
            json!({"containers": [{"name": "main", "usage": {"cpu": "2"}}]}),
        ),
    ]);
    let report = run(&drain(), &cluster.build().unwrap());
    let used =
        report.nodes.iter().map(|it| (it.before.used_cpu_percent, it.after.used_cpu_percent));
    assert_eq!(used.collect::<Vec<_>>(), [(Some(0.0), Some(50.0)), (Some(75.0), Some(25.0))]);
}

#[test]
fn a_budget_recovers_as_replacements_become_ready_and_not_otherwise() {
    let with_cpu = |cpu| {
        let pods = replicas("web", 3, "old").map(|pod| pod.requests("cpu", cpu));
        run(&drain(), &draining().with_all(pods).with(budget("web")).build().unwrap())
    };
    let report = with_cpu("1");
    assert_eq!((report.verdict, evictions_by_round(&report)), (Verdict::Pass, vec![1, 1, 1, 0]));
    assert_says(&finding(&report, "refused").causes[0], "disruption budget shop/web");
    assert_eq!(outcomes(&with_cpu("3")), [Outcome::Moved, Outcome::Pending]);
}

#[test]
fn pending_pods_are_scheduled_first_and_those_that_stay_are_not_the_policys_fault() {
    let cluster = draining()
        .with(web().requests("cpu", "1"))
        .with(pod("shop/fits").requests("cpu", "3"))
        .with(pod("shop/huge").requests("cpu", "9"));
    let report = run(&drain(), &cluster.build().unwrap());
    let start = report.start.placements.iter().map(|it| (&*it.pod, it.node.as_deref()));
    assert_eq!(start.collect::<Vec<_>>(), [("shop/fits", Some("new")), ("shop/huge", None)]);
    assert_eq!(report.verdict, Verdict::Pass);
    assert_eq!(report.already_wrong[0].pods, ["shop/huge"]);
}

#[test]
fn a_preempted_pod_is_replaced_in_its_turn() {
    let with_victim = |victim: PodBuilder, spare_cpu| {
        let cluster = draining()
            .with(node("spare").allocatable("cpu", spare_cpu))
            .with(web().requests("cpu", "4").priority(100))
            .with(victim.on("new").requests("cpu", "1").priority(1));
        run(&drain(), &cluster.build().unwrap())
    };
    let report = with_victim(pod("shop/low"), "1");
    let victim = &report.rounds[0].preempted[0];
    assert_eq!((&*victim.pod, victim.to.as_deref()), ("shop/low", Some("spare")));
    assert_eq!((report.verdict, finding(&report, "preempted").pods.len()), (Verdict::Pass, 1));

    // A daemon cannot use the spare node.
    let daemon = pod("shop/low").owned_by("DaemonSet", "low");
    for report in [with_victim(pod("shop/low"), "500m"), with_victim(daemon, "1")] {
        assert_eq!(report.rounds[0].preempted[0].outcome, Outcome::Pending);
        assert_eq!(finding(&report, "left-pending").pods, ["shop/low"]);
    }
}

#[test]
fn a_pod_that_gets_room_in_a_later_round_was_only_delayed() {
    let pinned = |name, node| pod(name).requests("cpu", "3").node_selector("pool", node);
    let cluster = cluster()
        .with_all(["a", "b", "c"].map(|name| node(name).label("pool", name)))
        .with(pinned("shop/first", "b").on("a"))
        .with(pinned("shop/second", "c").on("b"));
    let cluster = cluster.build().unwrap();
    let fake = FakePlugin::deschedule("misplaced").on_any(Reactor::host(|action| {
        let misplaced = action.nodes().iter().flat_map(|node| node.pods());
        for pod in misplaced.filter(|pod| !pod.fits_current_node()).take(1) {
            action.handle().evictor().evict(pod, Aim::Move, "misplaced");
        }
        Reaction::Pass
    }));
    let host = Host::with_fakes([&fake]).unwrap();
    let report = Trial::new(&host).plugin("misplaced").run(&cluster).unwrap();
    assert_eq!(outcomes(&report), [Outcome::Pending, Outcome::Moved]);
    assert_eq!(charges(&report), ["warn single-replica"], "it was down for a whole round");
    assert_says(&finding(&report, "delayed").causes[0], "got a node in round 2");
}
