//! What the framework does with each answer, from PreEnqueue to Score.

use std::sync::mpsc;

use kubetrial::sandbox::FailureKind;
use kubetrial::scheduler::{Config, PlacementStatus, Scheduler};
use kubetrial::testing::{FakePlugin, Reaction, Reactor, Step};
use kubetrial::{Host, Point};
use support::assert_says;

use crate::fixtures::{cluster, landings, node, only_for, pod, running, with_fakes};

fn nodes_and(pods: &[&str]) -> Vec<serde_json::Value> {
    ["a", "b", "c"]
        .map(|name| node(name, 4))
        .into_iter()
        .chain(pods.iter().map(|name| pod(name, 1)))
        .collect()
}

fn answering(name: &str, point: Point, reaction: Reaction) -> FakePlugin {
    FakePlugin::at(name, [point]).on(point, Reactor::answer(reaction))
}

#[test]
fn a_pod_meets_the_points_in_order() {
    let fake = FakePlugin::new("f").on_any(Reactor::pass());
    let (report, actions) = with_fakes([fake], [node("a", 1), node("b", 1), pod("web", 1)]);
    let mut points: Vec<_> =
        actions.iter().map(|action| action.split(' ').nth(1).unwrap()).collect();
    points.dedup();
    let all =
        "PreEnqueue QueueSort PreFilter Filter PreScore Score Reserve Permit PreBind Bind PostBind";
    assert_eq!(points.join(" "), all);
    assert_eq!(report.placements[0].status, PlacementStatus::Placed);
}

#[test]
fn with_one_feasible_node_nothing_is_scored() {
    let fake = FakePlugin::at("f", [Point::Filter, Point::PreScore, Point::Score])
        .on(Point::Filter, Reactor::pass_nodes(["b"]));
    let (report, actions) = with_fakes([fake], nodes_and(&["web"]));
    assert_eq!((landings(&report), actions.len()), (vec!["web b".into()], 3));
}

#[test]
fn a_filter_sees_only_the_nodes_still_standing_and_a_skip_spares_it_all() {
    let first = FakePlugin::at("first", [Point::Filter]).on_any(Reactor::pass_nodes(["b"]));
    let skipping = FakePlugin::at("skipping", [Point::PreFilter, Point::Filter])
        .on(Point::PreFilter, Reactor::answer(Reaction::Skip));
    let (_, actions) = with_fakes(
        [first, skipping, answering("last", Point::Filter, Reaction::Pass)],
        nodes_and(&["web"]),
    );
    let later: Vec<_> = actions.iter().filter(|action| !action.starts_with("first")).collect();
    assert_eq!(later, ["skipping PreFilter default/web", "last Filter default/web b"]);
}

#[test]
fn pre_filters_narrow_the_search_to_the_nodes_that_they_agree_on() {
    let only =
        |name, nodes: &[&str]| answering(name, Point::PreFilter, Reaction::only_nodes(nodes));
    let refuse = answering("no", Point::Filter, Reaction::reject("too warm"));
    let cases = [
        (
            vec![only("y", &["a", "b"]), only("x", &["b", "c"]), refuse],
            "1 too warm, 2 node(s) didn't satisfy plugin(s) [x y].",
        ),
        (
            vec![only("y", &["a"]), only("x", &["c"])],
            "node(s) didn't satisfy plugin(s) [x y] simultaneously.",
        ),
        (vec![only("x", &[])], "3 node(s) didn't satisfy plugin(s) [x]."),
        (
            vec![answering("x", Point::PreFilter, Reaction::reject("no quota")), only("y", &["a"])],
            "no quota.",
        ),
    ];
    for (fakes, reasons) in cases {
        let (report, _) = with_fakes(fakes, nodes_and(&["web"]));
        assert_eq!(report.placements[0].message, format!("0/3 nodes are available: {reasons}"));
    }
}

#[test]
fn an_error_stops_its_own_pod_alone_and_is_reported_once() {
    for point in [Point::PreEnqueue, Point::PreFilter, Point::Filter, Point::PreScore, Point::Score]
    {
        let fake = FakePlugin::at("f", [point])
            .on_any(only_for("app!=good", Reactor::fail("boom")))
            .on_any(Reactor::pass());
        let (report, _) = with_fakes([fake], nodes_and(&["bad", "good", "worse"]));
        let status = |name| report.placement(name).unwrap().status;
        assert_eq!(
            ["default/good", "default/worse"].map(status),
            [PlacementStatus::Placed, PlacementStatus::Error]
        );
        assert_says(
            &report.placement("default/bad").unwrap().message,
            &format!("f failed at {point}: "),
        );
        assert_eq!(
            Vec::from_iter(report.failures.iter().map(|it| (it.point, it.kind))),
            [(Some(point), FailureKind::Error)]
        );
    }
}

#[test]
fn a_status_with_no_meaning_at_its_point_is_the_plugins_failure() {
    let cases = [
        (Point::Filter, Reaction::Skip),
        (Point::PreScore, Reaction::reject("no")),
        (Point::Score, Reaction::Score(101)),
    ];
    for (point, reaction) in cases {
        let (report, _) = with_fakes([answering("f", point, reaction)], nodes_and(&["web"]));
        assert_eq!(
            (report.placements[0].status, report.failures[0].point),
            (PlacementStatus::Error, Some(point))
        );
    }
}

#[test]
fn a_plugin_that_crashes_is_restarted_a_few_times_and_then_left_alone() {
    let crashing = |selector| {
        let fake = FakePlugin::at("f", [Point::PreFilter])
            .on_any(only_for(selector, Reactor::crash("ouch")));
        with_fakes([fake.on_any(Reactor::pass())], nodes_and(&["p0", "p1", "p2", "p3", "p4", "p5"]))
    };
    let (once, _) = crashing("app=p1");
    assert_eq!(once.placements.iter().filter(|placement| placement.node.is_some()).count(), 5);
    let (always, actions) = crashing("app");
    assert!(always.placements.iter().all(|placement| placement.status == PlacementStatus::Error));
    assert_eq!(
        (actions.len(), always.failures.len(), always.failures[0].kind),
        (4, 1, FailureKind::Trap)
    );
}

#[test]
fn the_queue_has_one_sorter_and_falls_back_on_arrival_if_that_fails() {
    let order = |reaction| {
        let (report, _) =
            with_fakes([answering("f", Point::QueueSort, reaction)], nodes_and(&["x", "y"]));
        (report.placements[0].pod.clone(), report.failures.len())
    };
    assert_eq!(order(Reaction::order(["y", "x"])), ("default/y".into(), 0));
    assert_eq!(order(Reaction::fail("boom")), ("default/x".into(), 1));

    let host = Host::with_fakes([FakePlugin::new("f")]).unwrap();
    let refusal = |config| Scheduler::new(&host, &config).run(&cluster([])).unwrap_err();
    assert_says(
        refusal(Config::default().queue_sort("f")),
        "disable all but one of PrioritySort and f",
    );
    let differing = "
profiles:
- schedulerName: a
- schedulerName: b
  plugins: {queueSort: {disabled: [{name: '*'}], enabled: [{name: f}]}}";
    assert_says(
        refusal(crate::fixtures::config(differing).unwrap()),
        "all profiles share one queue",
    );
}

#[test]
fn state_belongs_to_one_plugin_and_one_attempt() {
    let (sender, seen) = mpsc::channel();
    let counting = |name: &'static str| {
        let sender = sender.clone();
        FakePlugin::at(name, [Point::PreFilter, Point::Bind]).on_any(Reactor::host(move |action| {
            let before =
                action.handle().read_state("key").map(|bytes| String::from_utf8(bytes).unwrap());
            sender.send(format!("{name} {} {before:?}", action.point())).unwrap();
            action.handle().write_state("key", format!("{name}:{}", action.pod().unwrap().name()));
            Reaction::Pass
        }))
    };
    with_fakes([counting("f"), counting("g")], nodes_and(&["x", "y"]));
    let expected = ["x", "y"].map(|pod| {
        ["f PreFilter None".into(), "g PreFilter None".into(), format!("f Bind Some(\"f:{pod}\")")]
    });
    assert_eq!(Vec::from_iter(seen.try_iter()), expected.concat());
}

#[test]
fn a_what_if_sees_an_overlay_and_a_copy_of_the_state_and_leaves_no_trace() {
    let (sender, seen) = mpsc::channel();
    let points = [Point::PreFilter, Point::PreFilterExtensions, Point::Filter, Point::PostFilter];
    let fake = FakePlugin::at("f", points).on_any(only_for(
        "app=web",
        Reactor::host(move |action| {
            let (handle, cluster) = (action.handle(), action.handle().cluster());
            let state = || String::from_utf8(handle.read_state("log").unwrap_or_default()).unwrap();
            match (action.point(), action.step()) {
                (Point::Filter, _) => {
                    let residents: Vec<_> =
                        action.node().unwrap().pods().map(|pod| pod.name()).collect();
                    return Reaction::Reject(format!("{} {residents:?}", state()));
                }
                (Point::PostFilter, _) if handle.unscheduled_pods().len() == 1 => {
                    return Reaction::reject("z is placed");
                }
                (Point::PostFilter, _) => {
                    let (node, [old, other]) = (
                        cluster.node("a").unwrap(),
                        ["old", "z"].map(|name| cluster.pod(name).unwrap()),
                    );
                    let itself = action.pod().unwrap();
                    for (removed, added) in
                        [(&[old][..], &[other][..]), (&[], &[]), (&[], &[itself])]
                    {
                        sender.send(handle.what_if(node, removed, added)).unwrap();
                    }
                    assert_eq!(state(), "start");
                    return Reaction::reject("only asking");
                }
                (_, Some(Step::RemovePod)) => handle.write_state("log", state() + "-"),
                (_, Some(_)) => handle.write_state("log", state() + "+"),
                (_, None) => handle.write_state("log", "start"),
            }
            Reaction::Pass
        }),
    ));
    let (report, _) = with_fakes(
        [fake.on_any(Reactor::pass())],
        [node("a", 4), running("old", 1, "a"), pod("web", 1), pod("z", 1)],
    );
    let expected = [
        Reaction::reject("start-+ [\"z\"]"),
        Reaction::reject("start [\"old\"]"),
        Reaction::fail("a what-if cannot add the pod that it is about"),
    ];
    assert_eq!(Vec::from_iter(seen.try_iter()), expected);

    assert_eq!(landings(&report), ["web -", "z a"]);
}

#[test]
fn post_filters_run_until_one_succeeds_or_says_that_nothing_can() {
    let post = |name, reaction| answering(name, Point::PostFilter, reaction);
    let run = |second| {
        let fakes = [
            post("x", Reaction::reject("not me")),
            post("y", second),
            post("z", Reaction::reject("nor me")),
        ];
        let host = Host::with_fakes(&fakes).unwrap();
        let config = Config::default().without_plugin("DefaultPreemption");
        let config = fakes.iter().fold(config, |config, fake| config.at(fake, [Point::PostFilter]));
        let full = cluster([node("a", 1), running("old", 1, "a"), pod("web", 1)]);
        let placement = Scheduler::new(&host, &config).run(&full).unwrap().placements.remove(0);
        (
            placement.node.is_some(),
            placement.message.replace("0/1 nodes are available: 1 Insufficient cpu.", ""),
        )
    };
    assert_eq!(run(Reaction::reject("me neither")), (false, " not me, me neither, nor me".into()));
    assert_eq!(run(Reaction::Unresolvable("hopeless".into())), (false, " hopeless".into()));
    assert_eq!(run(Reaction::preempt("a", ["old"])), (true, String::new()));
}

#[test]
fn a_post_filter_that_nominates_in_vain_does_not_hold_up_the_run() {
    let fakes = [
        answering("no", Point::Filter, Reaction::reject("never")),
        answering("f", Point::PostFilter, Reaction::preempt("a", [""; 0])),
    ];
    let placement = with_fakes(fakes, nodes_and(&["web"])).0.placements.remove(0);
    assert_eq!((placement.status, placement.attempts), (PlacementStatus::Unschedulable, 16));
}
