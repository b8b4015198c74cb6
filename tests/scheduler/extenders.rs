//! Extenders in the cycle, with fakes for them and for the plugins.

use std::sync::{Arc, Mutex};

use kubetrial::cluster::{Node, Pod};
use kubetrial::scheduler::extender::{
    Extender, ExtenderError, FakeExtender, Fit, MetaVictims, Verb, Victims,
};
use kubetrial::scheduler::{Config, PlacementStatus, Report, Scheduler};
use kubetrial::testing::{FakePlugin, Reactor};
use kubetrial::{Host, Point};
use serde_json::json;
use support::assert_says;

use crate::fixtures::{HOST, With, cluster, landings, node, pod, running};

fn broken<T>(_: Pod<'_>, _: Node<'_>) -> Result<T, ExtenderError> {
    Err(ExtenderError::new("it is broken"))
}

fn passes(names: &'static [&str]) -> FakeExtender {
    FakeExtender::new("fake").predicate(|_, node| Ok(names.contains(&node.name())))
}

fn passes_all() -> FakeExtender {
    passes(&["node1", "node2"])
}

fn errors() -> FakeExtender {
    FakeExtender::new("fake").predicate(broken::<Fit>)
}

fn likes(name: &'static str, weight: i64) -> FakeExtender {
    passes_all()
        .prioritizer(10, move |_, node| Ok(if node.name() == name { 10 } else { 1 }))
        .with_weight(weight)
}

#[test]
fn extenders_and_plugins_together_choose_as_upstreams_do() {
    let (both, first) = (&["node1", "node2"][..], &["node1"][..]);
    let uninterested = errors().prioritizer(10, broken).not_interested();
    // The extenders, the nodes, the weight of the plugin that likes node2, and the result.
    let table = [
        (vec![passes_all(), errors()], both, None, "Error"),
        (vec![passes_all(), passes(&[])], both, None, "Unschedulable"),
        (vec![passes_all(), passes(&["node1"])], both, None, "node1 / 2 / 1"),
        (vec![passes(&["node2"]), passes(&["node1"])], both, None, "Unschedulable"),
        (vec![passes_all().prioritizer(10, broken)], first, None, "node1 / 1 / 1"),
        (vec![likes("node1", 1), likes("node2", 5)], both, None, "node2 / 2 / 2"),
        (vec![likes("node1", 1)], both, Some(20), "node2 / 2 / 2"),
        (vec![uninterested], both, Some(1), "node2 / 2 / 2"),
        (vec![errors().ignorable(), passes(&["node1"])], both, None, "node1 / 2 / 1"),
    ];
    let host = Host::with_fakes([
        FakePlugin::new("TrueFilter").on(Point::Filter, Reactor::pass()),
        FakePlugin::new("LikesNode2")
            .on(Point::Score, Reactor::score_nodes([("node1", 10), ("node2", 100)])),
    ])
    .unwrap();
    for (row, (extenders, nodes, weight, expected)) in table.into_iter().enumerate() {
        let config =
            Config::empty().filter("TrueFilter").queue_sort("PrioritySort").bind("DefaultBinder");
        let config =
            weight.into_iter().fold(config, |config, weight| config.score("LikesNode2", weight));
        let scheduler =
            extenders.into_iter().fold(Scheduler::new(&host, &config), Scheduler::extender);
        let cluster = cluster(nodes.iter().map(|name| node(name, 1)).chain([pod("web", 0)]));
        // With several seeds, no row passes by winning a tie.
        for seed in 0..8 {
            let report = scheduler.clone().seed(seed).run(&cluster).unwrap();
            let placement = &report.placements[0];
            let result = match &placement.node {
                Some(node) => {
                    format!("{node} / {} / {}", placement.evaluated_nodes, placement.feasible_nodes)
                }
                None => format!("{:?}", placement.status),
            };
            assert_eq!(result, expected, "row {row}: {report}");
            assert_eq!(report.failures.is_empty(), expected != "Error", "row {row}: {report}");
            assert_eq!(report.warnings.is_empty(), row != 8, "row {row}: {:?}", report.warnings);
        }
    }
}

#[test]
fn an_extender_is_interested_in_a_pod_that_names_one_of_its_resources() {
    let naming = |list: &str, side: &str, quantity: u8| {
        pod("web", 1).with(
            &format!("spec/{list}"),
            json!([{"name": "a", "resources": {side: {"example.com/gpu": quantity}}}]),
        )
    };
    let cases = [
        (pod("web", 1), false),
        (pod("web", 1).with("spec/overhead", json!({"example.com/gpu": 1})), false),
        (naming("containers", "requests", 1), true),
        (naming("containers", "requests", 0), true),
        (naming("containers", "limits", 1), true),
        (naming("initContainers", "requests", 0), true),
    ];
    for (manifest, interested) in cases {
        let cluster = cluster([manifest.clone()]);
        let [general, gpu, other] =
            [&[][..], &["example.com/ssd", "example.com/gpu"], &["example.com/ssd"]].map(
                |managed| {
                    let extender = managed
                        .iter()
                        .copied()
                        .fold(FakeExtender::new("fake"), FakeExtender::manages);
                    extender.is_interested(cluster.pod("web").unwrap())
                },
            );
        assert_eq!([general, gpu, other], [true, interested, false], "{manifest}");
    }
}

#[test]
fn victims_convert_to_uids_and_back() {
    let cluster = cluster([
        node("a", 4),
        node("b", 4),
        running("x", 1, "a"),
        running("y", 1, "a"),
        running("z", 1, "b"),
    ]);
    let meta = MetaVictims::new("a", ["uid-y", "uid-x"], 1);
    let victims = meta.resolve(&cluster).unwrap();
    assert_eq!(Vec::from_iter(victims.pods.iter().map(|pod| pod.name())), ["y", "x"]);
    assert_eq!((victims.node.name(), victims.budget_violations), ("a", 1));
    assert_eq!(victims.to_meta(), meta);

    assert_says(
        MetaVictims::new("a", ["uid-z"], 0).resolve(&cluster).unwrap_err(),
        "\"uid-z\", which is not on node \"a\"",
    );
    assert_says(
        MetaVictims::new("c", ["uid-z"], 0).resolve(&cluster).unwrap_err(),
        "\"c\", which is not in the cluster",
    );
}

/// Left alone, preemption picks node2, whose victim matters least. node3 has no victim.
fn preempt_with(extender: impl Extender + 'static) -> Report {
    let cluster = cluster([
        node("node1", 2),
        node("node2", 2),
        node("node3", 2),
        running("middling", 2, "node1").with("spec/priority", 5),
        running("least", 2, "node2"),
        running("greatest", 2, "node3").with("spec/priority", 99),
        pod("web", 1).with("spec/priority", 10),
    ]);
    Scheduler::new(&HOST, &Config::default()).extender(extender).run(&cluster).unwrap()
}

struct Preempting(Vec<MetaVictims>);

impl Extender for Preempting {
    fn name(&self) -> &str {
        "preempting"
    }

    fn serves(&self, verb: Verb) -> bool {
        verb == Verb::Preempt
    }

    fn preempt(&self, _: Pod<'_>, _: &[Victims<'_>]) -> Result<Vec<MetaVictims>, ExtenderError> {
        Ok(self.0.clone())
    }
}

#[test]
fn an_extender_narrows_the_candidates_for_preemption() {
    assert_eq!(landings(&preempt_with(passes_all())), ["web node2"]);
    assert_eq!(landings(&preempt_with(passes(&["node1"]))), ["web node1"]);
    assert_eq!(landings(&preempt_with(errors().ignorable())), ["web node2"]);
    let breaks_a_budget = [
        MetaVictims::new("node1", ["uid-middling"], 0),
        MetaVictims::new("node2", ["uid-least"], 1),
    ];
    assert_eq!(landings(&preempt_with(Preempting(breaks_a_budget.into()))), ["web node1"]);
}

#[test]
fn nobody_is_preempted_on_an_answer_that_cannot_be_used() {
    let cases = [
        (MetaVictims::new("node3", ["uid-greatest"], 0), "\"node3\", which was not offered"),
        (MetaVictims::new("node1", ["uid-least"], 0), "which is not on node \"node1\""),
        (MetaVictims::new("node1", [""; 0], 0), "no victims for the node \"node1\""),
    ];
    for (answer, phrase) in cases {
        let report = preempt_with(Preempting(vec![answer]));
        let placement = &report.placements[0];
        assert_eq!(
            (placement.status, &placement.preemption),
            (PlacementStatus::Unschedulable, &None)
        );
        assert_says(&placement.message, phrase);
        assert_eq!(report.failures[0].plugin, "extender preempting");
    }
}

#[test]
fn an_extender_binds_in_place_of_the_plugins_unless_it_fails_and_is_ignorable() {
    let binder = FakePlugin::new("binder").on(Point::Bind, Reactor::pass());
    let host = Host::with_fakes([&binder]).unwrap();
    let config = Config::empty().queue_sort("PrioritySort").bind(&binder);
    let bound = Arc::new(Mutex::new(Vec::new()));
    let record = Arc::clone(&bound);
    let working = FakeExtender::new("fake").binder(move |pod, node| {
        record.lock().unwrap().push(format!("{pod} {node}"));
        Ok(())
    });
    let failing = FakeExtender::new("fake").binder(broken);
    let cases = [
        (working.clone(), PlacementStatus::Placed, 0),
        (working.not_interested(), PlacementStatus::Placed, 1),
        (failing.clone().ignorable(), PlacementStatus::Placed, 1),
        (failing, PlacementStatus::Error, 0),
    ];
    for (extender, status, plugin_calls) in cases {
        let report = Scheduler::new(&host, &config)
            .extender(extender)
            .run(&cluster([node("a", 1), pod("web", 1)]))
            .unwrap();
        assert_eq!(
            (report.placements[0].status, host.take_actions().len()),
            (status, plugin_calls)
        );
    }
    assert_eq!(*bound.lock().unwrap(), ["default/web a"]);
}

#[test]
fn an_extenders_score_is_scaled_by_its_weight_and_cannot_overflow() {
    let huge = FakeExtender::new("huge")
        .prioritizer(i64::MAX, |_, node| Ok(if node.name() == "node2" { 9 } else { -9 }));
    let config = Config::default();
    let scheduler =
        Scheduler::new(&HOST, &config).explain().extender(likes("node1", 3)).extender(huge);
    let report =
        scheduler.run(&cluster([node("node1", 1), node("node2", 1), pod("web", 1)])).unwrap();
    let explanation = report.placements[0].explanation.as_ref().unwrap();
    assert_eq!(
        ["node1", "node2"].map(|node| explanation.score(node, "fake")),
        [Some(3000), Some(300)]
    );
    assert_eq!(landings(&report), ["web node2"]);
}
