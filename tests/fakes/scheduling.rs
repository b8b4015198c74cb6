//! Chains at the scheduler's points.

use std::time::Duration;

use kubetrial::Point::{
    self, Bind, Filter, Permit, PostBind, PostFilter, PreBind, PreEnqueue, PreFilter,
    PreFilterExtensions, PreScore, QueueSort, Reserve, Score,
};
use kubetrial::scheduler::{Config, PlacementStatus, Report, Scheduler};
use kubetrial::testing::{ClusterBuilder, FakePlugin, Reaction, Reactor, Step, cluster, node, pod};
use kubetrial::{Host, Result};
use support::assert_says;

use crate::texts;

fn one_pod() -> ClusterBuilder {
    cluster().with_all([node("a"), node("b")]).with(pod("new"))
}

/// The fake at these points, with bundled plugins for the two that a framework must have.
fn schedule(
    fake: &FakePlugin,
    points: &[Point],
    cluster: ClusterBuilder,
) -> Result<(Report, Host)> {
    let mut config = Config::empty().at(fake, points.iter().copied()).bind("DefaultBinder");
    if !points.contains(&QueueSort) {
        config = config.queue_sort("PrioritySort");
    }
    let host = Host::with_fakes([fake])?;
    Ok((Scheduler::new(&host, &config).explain().run(&cluster.build()?)?, host))
}

#[test]
fn a_fake_sees_each_point_in_the_order_of_a_cycle() -> Result<()> {
    let fake =
        FakePlugin::new("f").on(Score, Reactor::score_nodes([("b", 9)])).on_any(Reactor::pass());
    let points = [
        PreEnqueue, QueueSort, PreFilter, Filter, PostFilter, PreScore, Score, Reserve, Permit,
        PreBind, Bind, PostBind,
    ];
    let (report, host) = schedule(&fake, &points, one_pod())?;
    assert_eq!(report.node_of("default/new"), Some("b"), "{report}");
    assert_eq!(
        host.actions(),
        [
            "f PreEnqueue default/new",
            "f QueueSort default/new",
            "f PreFilter default/new",
            "f Filter default/new a",
            "f Filter default/new b",
            "f PreScore default/new a b",
            "f Score default/new a",
            "f Score default/new b",
            "f Reserve default/new b",
            "f Permit default/new b",
            "f PreBind default/new b",
            "f Bind default/new b",
            "f PostBind default/new b",
        ]
    );
    Ok(())
}

#[test]
fn an_unhandled_action_or_an_error_fails_the_fake_at_every_point_that_answers() -> Result<()> {
    let points = [
        PreEnqueue, QueueSort, PreFilter, Filter, PostFilter, PreScore, Score, Reserve, Permit,
        PreBind, Bind,
    ];
    for point in points {
        let fake = FakePlugin::new("f");
        // PostFilter runs only after a rejection, and PreScore only if something scores.
        let enabled = match point {
            PostFilter => vec![Filter, PostFilter],
            PreScore => vec![PreScore, Score],
            _ => vec![point],
        };
        if point == PostFilter {
            fake.on(Filter, Reactor::reject("full"));
        }
        let failures = || {
            schedule(&fake, &enabled, one_pod().with(pod("next")))
                .map(|(report, _)| texts(&report.failures))
        };
        assert_eq!(failures()?, [format!("f failed at {point}: unhandled \"{point}\" action")]);
        fake.on_any(Reactor::fail("boom"));
        assert_eq!(failures()?, [format!("f failed at {point}: boom")]);
    }
    Ok(())
}

#[test]
fn unreserve_and_post_bind_need_no_answer() -> Result<()> {
    let (report, _) = schedule(&FakePlugin::new("f"), &[PostBind], one_pod())?;
    assert!(report.failures.is_empty() && report.node_of("default/new").is_some(), "{report}");

    let fake = FakePlugin::new("f").on_any(Reactor::reject("no room in the books"));
    let (report, host) = schedule(&fake, &[Reserve], one_pod())?;
    assert_eq!(report.failures, []);
    assert_says(&report.placements[0].message, "no room in the books");
    assert_eq!(
        Vec::from_iter(host.actions().iter().map(|action| action.step)),
        [None, Some(Step::Unreserve)]
    );
    Ok(())
}

#[test]
fn data_reactors_pass_and_score_nodes() -> Result<()> {
    let fake = FakePlugin::new("f")
        .on(PreFilter, Reactor::pass_nodes(["a", "b", "c", "d"]))
        .on(Filter, Reactor::pass_nodes(["b", "c", "d", "e"]))
        .on(Score, Reactor::score(70).for_nodes(["c"]))
        .on(Score, Reactor::score_nodes([("b", 20), ("c", 1)]));
    let cluster = one_pod().with_all(["c", "d", "e"].map(node));
    let (report, _) = schedule(&fake, &[PreFilter, Filter, Score], cluster)?;
    let feasible = &report.placements[0].explanation.as_ref().unwrap().feasible;
    let scores = Vec::from_iter(feasible.iter().map(|scored| (&*scored.node, scored.total)));
    assert_eq!(scores, [("c", 70), ("b", 20), ("d", 0)]);
    Ok(())
}

#[test]
fn a_closure_orders_the_queue_and_narrows_the_nodes() -> Result<()> {
    let fake = FakePlugin::new("f")
        .on(QueueSort, Reactor::host(|action| Reaction::order(action.pods().iter().rev())))
        .on(PreFilter, Reactor::host(|_| Reaction::only_nodes(["b"])));
    let (report, _) = schedule(&fake, &[QueueSort, PreFilter], one_pod().with(pod("next")))?;
    let placed = Vec::from_iter(report.placements.iter().map(|it| (&*it.pod, it.node.as_deref())));
    assert_eq!(placed, [("default/next", Some("b")), ("default/new", Some("b"))]);

    fake.prepend(PreFilter, Reactor::answer(Reaction::only_nodes(["nowhere"])));
    let (report, _) = schedule(&fake, &[PreFilter], one_pod())?;
    assert_eq!(report.failures[0].message, r#"there is no node named "nowhere""#);
    Ok(())
}

#[test]
fn skip_turns_off_the_filter_and_state_reaches_later_points() -> Result<()> {
    let remember = Reactor::host(|action| {
        action.handle().write_state("wanted", "b");
        Reaction::Skip
    });
    let recall = Reactor::host(|action| {
        let wanted = action.handle().read_state("wanted").unwrap();
        Reaction::Score((wanted == action.node().unwrap().name().as_bytes()).into())
    });
    let fake = FakePlugin::new("f").on(PreFilter, remember).on(Score, recall);
    let (report, _) = schedule(&fake, &[PreFilter, Filter, Score], one_pod())?;
    assert_eq!((report.node_of("default/new"), report.failures.len()), (Some("b"), 0));
    Ok(())
}

#[test]
fn a_closure_at_permit_allows_and_rejects_waiting_pods() -> Result<()> {
    let decide = Reactor::host(|action| {
        let handle = action.handle();
        let [first, second, _] = handle.waiting_pods()[..] else {
            return Reaction::Wait(Duration::from_secs(30));
        };
        assert!(handle.unscheduled_pods().is_empty());
        assert!(handle.allow_waiting(first) && handle.reject_waiting(second, "odd one out"));
        Reaction::Pass
    });
    let fake = FakePlugin::new("f").on(Permit, decide);
    let cluster = cluster().with(node("a")).with_all(["p1", "p2", "p3", "p4"].map(pod));
    let (report, _) = schedule(&fake, &[Permit], cluster)?;
    let placed = report.placements.iter().filter(|it| it.status == PlacementStatus::Placed);
    assert_eq!(Vec::from_iter(placed.map(|it| &it.pod)), ["default/p1", "default/p4"], "{report}");
    Ok(())
}

#[test]
fn a_closure_at_post_filter_asks_what_if_and_preempts() -> Result<()> {
    let wants_it_empty = Reactor::host(|action| match action.node().unwrap().pods().next() {
        Some(other) => Reaction::reject(format!("has {other}")),
        None => Reaction::Pass,
    });
    let preempt = Reactor::host(|action| {
        let node = action.handle().cluster().node("a").unwrap();
        let victims = Vec::from_iter(node.pods());
        assert_eq!(action.rejection(node), Some("has default/old"));
        assert_eq!(action.handle().what_if(node, &[], &[]), Reaction::reject("has default/old"));
        assert_eq!(action.handle().what_if(node, &victims, &[]), Reaction::Pass);
        Reaction::preempt(node, victims)
    });
    let fake = FakePlugin::at("f", [PreFilter, PreFilterExtensions, Filter, PostFilter])
        .on(Filter, wants_it_empty)
        .on(PostFilter, preempt)
        .on_any(Reactor::pass());
    let cluster = cluster().with(node("a")).with_all([pod("old").on("a"), pod("new").priority(1)]);
    let (report, host) = schedule(&fake, &[PreFilter, Filter, PostFilter], cluster)?;
    assert_eq!(report.node_of("default/new"), Some("a"), "{report}");
    assert_eq!(report.placements[0].preemption.as_ref().unwrap().victims, ["default/old"]);
    assert!(host.actions().iter().any(|it| *it == "f RemovePod default/new default/old a"));
    Ok(())
}

#[test]
fn each_preemption_is_reported_with_its_own_node() -> Result<()> {
    let wants_both_gone = Reactor::host(|action| match action.handle().cluster().pods().count() {
        1 => Reaction::Pass,
        _ => Reaction::reject("has other pods"),
    });
    let one_at_a_time = Reactor::host(|action| {
        let victim = action.handle().cluster().pods().find(|pod| pod.node().is_some()).unwrap();
        Reaction::preempt(victim.node().unwrap(), [victim])
    });
    let fake = FakePlugin::new("f").on(Filter, wants_both_gone).on(PostFilter, one_at_a_time);
    let cluster = one_pod().with_all([pod("x").on("a"), pod("y").on("b")]);
    let (report, _) = schedule(&fake, &[Filter, PostFilter], cluster)?;
    let placement = serde_json::json!(report.placements[0]);
    assert_eq!(placement["preemption"], serde_json::json!({"node": "a", "victims": ["default/x"]}));
    assert_eq!(placement["furtherPreemptions"][0]["victims"][0], "default/y");
    assert_says(report, "default/new preempts default/y on b");
    Ok(())
}
