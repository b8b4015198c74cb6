//! What is an eviction loop, and what only looks like one.

use std::cell::Cell;
use std::time::{Duration, SystemTime};

use kubetrial::descheduler::Aim;
use kubetrial::descheduler::{Policy, Profile};
use kubetrial::scheduler::Config;
use kubetrial::testing::{FakePlugin, Reaction, Reactor, cluster, node, pod};
use kubetrial::trial::{FindingKind, Report, Trial, Verdict};
use kubetrial::{Host, Point};
use serde_json::json;
use support::assert_says;

use crate::rig::*;

fn loops(report: &Report) -> bool {
    report.finding(FindingKind::EvictionLoop).is_some()
}

/// `shop/web` starts on `n0`. In each round it is evicted, and sent to the next node of the path,
/// until that ends. With `settlers`, the pod of the node that it leaves goes too, for good. Meanwhile
/// another pod is drained in each round, so that the trial goes on.
fn steered(path: &'static [usize], settlers: bool, rounds: usize) -> Report {
    let name = |number: usize| format!("n{number}");
    let (sender, next_node) = std::sync::mpsc::channel();
    let round = Cell::new(0);
    let mover = FakePlugin::deschedule("mover").on_any(Reactor::host(move |action| {
        let (handle, round) = (action.handle(), round.replace(round.get() + 1));
        let pods = || handle.cluster().pods();
        let mut leaving = vec![handle.cluster().pod(&format!("shop/slow-{round}")).unwrap()];
        if let Some(to) = path.get(round) {
            let web = pods().find(|pod| pod.label("app") == Some("web")).unwrap();
            leaving.extend(
                web.node().unwrap().pods().filter(|pod| settlers || pod.name() == web.name()),
            );
            sender.send(name(*to)).unwrap();
        }
        leaving.into_iter().for_each(|pod| _ = handle.evictor().evict(pod, Aim::Move, "steered"));
        Reaction::Pass
    }));
    let target = std::cell::RefCell::new(String::new());
    let steer = FakePlugin::at("steer", [Point::Filter]).on_any(Reactor::host(move |action| {
        next_node.try_iter().for_each(|node| *target.borrow_mut() = node);
        let is_web = action.pod().unwrap().label("app") == Some("web");
        match action.node().unwrap().name() {
            node if is_web && node == *target.borrow() => Reaction::Pass,
            "new" if !is_web => Reaction::Pass,
            _ => Reaction::Reject("not its node".into()),
        }
    }));
    let cluster = draining()
        .with_all((0..12).map(|number| node(&name(number))))
        .with_all((0..12).map(|number| pod(&format!("settler-{number}")).on(&name(number))))
        .with_all(replicas("slow", 12, "old"))
        .with_all(replicas("web", 1, "n0"))
        .with(pod("anchor").on("new"));
    let host = Host::with_fakes([&mover, &steer]).unwrap();
    let policy = Policy::from(Profile::new("main").plugin("mover"));
    let config = Config::default().filter("steer");
    let trial = Trial::new(&host).policy(&policy).config(&config).rounds(rounds);
    let report = trial.run(&cluster.build().unwrap()).unwrap();
    assert!(report.failures.is_empty() && !report.converged, "{report}");
    report
}

#[test]
fn going_back_and_forth_is_a_loop() {
    let report = steered(&[1, 0, 1, 0, 1, 0], false, 6);
    assert_eq!(finding(&report, "eviction-loop").pods, ["shop/web-0"]);
    assert_says(&finding(&report, "eviction-loop").causes[0], "n0 -> n1 -> n0 -> n1 -> ...");
    assert_eq!(report.finding(FindingKind::NotConverged), None);
}

#[test]
fn wandering_is_a_loop_unless_it_empties_nodes() {
    assert!(loops(&steered(&[1, 2, 3, 4, 5, 6], false, 6)));
    assert!(!loops(&steered(&[1, 2, 3, 4, 5, 6], true, 6)));
}

#[test]
fn bouncing_and_then_settling_is_no_loop() {
    assert!(!loops(&steered(&[0, 0, 0, 1], false, 6)));
}

#[test]
fn a_short_trial_finds_a_loop_once_a_replacement_has_come_back() {
    assert!(loops(&steered(&[1, 0], false, 2)));
    assert!(!loops(&steered(&[1, 2], false, 2)));
    assert!(!loops(&steered(&[0], false, 1)));
}

#[test]
fn running_out_of_rounds_under_a_limit_is_no_loop() {
    let cluster = draining().with_all(replicas("web", 50, "old")).build().unwrap();
    let report = run(&drain().max_evictions_total(1), &cluster);
    assert_eq!((report.verdict, report.converged), (Verdict::Pass, false));
    assert_eq!(evictions_by_round(&report), [1; 10]);
    assert_says(&finding(&report, "not-converged").message, "Round 10");
}

#[test]
fn a_limit_does_not_hide_a_loop_that_takes_the_replicas_in_turn() {
    let fake = FakePlugin::deschedule("all").on_any(Reactor::evict_matching("app=web").unwrap());
    let policy = Policy::from(Profile::new("main").plugin("all")).max_evictions_total(1);
    let cluster = draining().with_all(replicas("web", 6, "new")).build().unwrap();
    let host = Host::with_fakes([&fake]).unwrap();
    let report = Trial::new(&host).policy(&policy).run(&cluster).unwrap();
    assert!(loops(&report), "{report}");
    assert_says(&finding(&report, "not-modelled").causes[0], "the dump has no ReplicaSets");
}

#[test]
fn restarting_pods_as_they_age_is_no_loop() {
    let old = pod("shop/web").on("a").created(SystemTime::now() - Duration::from_secs(3600));
    let cluster = cluster().with_all([node("a"), node("b")]).with(old).build().unwrap();
    let report =
        run(&policy("PodLifeTime", json!({"maxPodLifeTimeSeconds": 60}), json!({})), &cluster);
    assert_eq!((charges(&report), report.converged), (vec!["warn restart-loop".into()], false));
    assert_eq!(evictions_by_round(&report), [1; 10]);
}
