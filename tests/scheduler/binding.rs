//! From Reserve to PostBind: undoing, waiting and the clock.

use std::sync::mpsc;
use std::time::{Duration, UNIX_EPOCH};

use kubetrial::Point;
use kubetrial::scheduler::{Config, PlacementStatus};
use kubetrial::testing::{Action, FakePlugin, Reaction, Reactor, Step};
use serde_json::Value;

use crate::fixtures::{With, landings, node, only_for, pod, with_fakes, with_fakes_in};

fn one_node_and(pods: &[&str]) -> Vec<Value> {
    pods.iter().map(|name| pod(name, 1)).chain([node("a", 9)]).collect()
}

/// Each action as its plugin, function and pod.
fn brief(actions: Vec<String>) -> Vec<String> {
    actions.iter().map(|action| action.trim_end_matches(" a").replace("default/", "")).collect()
}

fn reserver(name: &str) -> FakePlugin {
    FakePlugin::at(name, [Point::Reserve]).on_any(Reactor::pass())
}

fn wait(seconds: u64) -> Reactor {
    Reactor::answer(Reaction::Wait(Duration::from_secs(seconds)))
}

/// Holds every pod until `last` comes, and then does something to those that wait.
fn gate(name: &str, seconds: u64, open: fn(&Action<'_>)) -> FakePlugin {
    let opening = Reactor::host(move |action| {
        open(action);
        Reaction::Pass
    });
    FakePlugin::at(name, [Point::Permit])
        .on_any(only_for("app=last", opening))
        .on_any(wait(seconds))
}

fn allow_all(action: &Action<'_>) {
    let handle = action.handle();
    assert!(handle.waiting_pods().into_iter().all(|pod| handle.allow_waiting(pod)));
    assert!(!handle.allow_waiting(action.pod().unwrap()));
}

#[test]
fn after_any_failure_every_reserve_plugin_is_unreserved_in_reverse_and_the_room_is_free() {
    let failures = [
        (Reactor::reject("no"), PlacementStatus::Unschedulable),
        (Reactor::fail("boom"), PlacementStatus::Error),
        (Reactor::crash("ouch"), PlacementStatus::Error),
    ];
    let points = [Point::Reserve, Point::Permit, Point::PreBind, Point::Bind];
    for (point, (failure, status)) in itertools::iproduct!(points, failures) {
        let culprit = FakePlugin::at("culprit", [point])
            .on_any(only_for("app=first", failure))
            .on_any(Reactor::pass());
        let fakes = [reserver("x"), culprit, reserver("y")];
        let (report, actions) =
            with_fakes(fakes, [node("a", 1), pod("first", 1), pod("second", 1)]);

        let mut expected = vec!["x Reserve", "y Reserve", "culprit", "y Unreserve", "x Unreserve"];
        if point == Point::Reserve {
            expected = vec!["x Reserve", "culprit", "y Unreserve", "culprit", "x Unreserve"];
        }
        let actions = brief(actions);
        let in_order = actions
            .iter()
            .zip(&expected)
            .all(|(action, start)| action.starts_with(start) && action.ends_with("first"));
        assert!(in_order && actions[5] == "x Reserve second", "{point}: {actions:?}");
        assert_eq!(landings(&report), ["first -", "second a"]);
        assert_eq!(report.placements[0].status, status);
    }
}

#[test]
fn bind_plugins_run_until_one_does_not_skip() {
    let binder =
        |name, reaction| FakePlugin::at(name, [Point::Bind]).on_any(Reactor::answer(reaction));
    let fakes =
        [binder("x", Reaction::Skip), binder("y", Reaction::Pass), binder("z", Reaction::Pass)];
    assert_eq!(brief(with_fakes(fakes, one_node_and(&["web"])).1), ["x Bind web", "y Bind web"]);

    let (report, _) = with_fakes_in(
        Config::empty().queue_sort("PrioritySort"),
        [binder("x", Reaction::Skip)],
        one_node_and(&["web"]),
    );
    assert_eq!(
        (report.placements[0].status, &*report.failures[0].plugin),
        (PlacementStatus::Error, "x")
    );
}

#[test]
fn a_crash_after_binding_is_reported_and_the_pod_stays() {
    let fake = FakePlugin::at("f", [Point::PostBind]).on_any(Reactor::crash("ouch"));
    let (report, actions) = with_fakes([reserver("x"), fake], one_node_and(&["web"]));
    assert_eq!((landings(&report), report.failures.len()), (vec!["web a".into()], 1));
    assert_eq!(brief(actions), ["x Reserve web", "f PostBind web"]);
}

#[test]
fn a_waiting_pod_keeps_its_state_and_is_bound_once_allowed() {
    let (sender, bound) = mpsc::channel();
    let keeper = FakePlugin::at("keeper", [Point::Reserve, Point::Bind]).on_any(Reactor::host(
        move |action| {
            match action.handle().read_state("name") {
                None => action.handle().write_state("name", action.pod().unwrap().name()),
                Some(name) => sender.send(String::from_utf8(name).unwrap()).unwrap(),
            }
            Reaction::Pass
        },
    ));
    let (report, _) = with_fakes(
        [keeper, gate("gate", 10, allow_all)],
        one_node_and(&["first", "inner", "last"]),
    );
    assert_eq!(landings(&report), ["first a", "inner a", "last a"]);
    assert_eq!(Vec::from_iter(bound.try_iter()), ["last", "first", "inner"]);
}

#[test]
fn a_pod_waits_until_every_plugin_that_holds_it_has_allowed_it() {
    let run = |second| {
        with_fakes(
            [gate("quick", 5, allow_all), gate("slow", 90, second)],
            one_node_and(&["first", "last"]),
        )
        .0
    };
    assert_eq!(landings(&run(allow_all)), ["first a", "last a"]);
    assert_eq!(
        run(|_| {}).placements[0].message,
        "slow rejected the pod at Permit on a: timed out after waiting 1m 30s"
    );
}

#[test]
fn a_waiting_pod_that_is_rejected_is_unreserved_after_the_plugin_has_returned() {
    let reject = |action: &Action<'_>| {
        let handle = action.handle();
        let first = handle.waiting_pods()[0];
        assert_eq!(
            [handle.reject_waiting(first, "go away"), handle.reject_waiting(first, "again")],
            [true, false]
        );
    };
    let (report, actions) =
        with_fakes([reserver("x"), gate("gate", 10, reject)], one_node_and(&["first", "last"]));
    assert_eq!(report.placements[0].message, "gate rejected the pod at Permit on a: go away");
    assert_eq!(brief(actions)[3..], ["gate Permit last", "x Unreserve first"]);
}

#[test]
fn waits_run_out_on_the_runs_clock_in_order_and_after_fifteen_minutes_at_most() {
    let (sender, ends) = mpsc::channel();
    let clock = FakePlugin::at("clock", [Point::Reserve]).on_any(Reactor::host(move |action| {
        if action.step() == Some(Step::Unreserve) {
            let seconds = action.handle().now().duration_since(UNIX_EPOCH).unwrap().as_secs();
            sender.send(format!("{} {seconds}", action.pod().unwrap().name())).unwrap();
        }
        Reaction::Pass
    }));
    let permit = FakePlugin::at("permit", [Point::Permit])
        .on_any(only_for("app=short", wait(7)))
        .on_any(wait(u64::MAX));
    with_fakes([clock, permit], one_node_and(&["long", "short"]));
    assert_eq!(Vec::from_iter(ends.try_iter()), ["short 7", "long 900"]);
}

#[test]
fn a_waiting_pod_holds_its_room_until_it_times_out() {
    let permit = FakePlugin::at("permit", [Point::Permit])
        .on_any(only_for("app=first", wait(30)))
        .on_any(Reactor::pass());
    let (report, _) = with_fakes([permit], [node("a", 1), pod("first", 1), pod("second", 1)]);
    assert_eq!(landings(&report), ["first -", "second a"]);
    assert_eq!(report.placements[1].attempts, 2);
}

#[test]
fn a_victim_that_is_only_waiting_is_rejected_and_not_removed() {
    let fakes = [
        FakePlugin::at("order", [Point::QueueSort]).on_any(Reactor::pass()),
        FakePlugin::at("permit", [Point::Permit])
            .on_any(only_for("app=first", wait(30)))
            .on_any(Reactor::pass()),
    ];
    let objects = [node("a", 1), pod("first", 1), pod("urgent", 1).with("spec/priority", 10)];
    let (report, _) = with_fakes_in(Config::default(), fakes, objects);
    assert_eq!(landings(&report), ["first -", "urgent a"]);
    assert_eq!(report.placements[0].status, PlacementStatus::Unschedulable);
    assert_eq!(report.placements[1].preemption.as_ref().map(|it| it.victims.len()), Some(0));
}
