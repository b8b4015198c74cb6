//! The host goes by what a plugin declares, and by nothing else.

use kubetrial::Host;
use kubetrial::testing::{ClusterBuilder, FakePlugin, Reactor, cluster};
use kubetrial::trial::{Scenario, Trial, Verdict};
use serde_json::json;
use support::{assert_says, kubetrial};

use crate::rig::*;

fn ten_that_fit_nowhere() -> ClusterBuilder {
    let pods = (0..10).map(|n| task(&format!("big-{n}"), 9).owned_by("ReplicaSet", "big"));
    cluster().with(machine("a", 4)).with_all(pods)
}

#[test]
fn answers_are_reused_only_among_plugins_that_declare_what_they_read() {
    let calls = |plugin| {
        let report = schedule(&with(&[plugin]), &ten_that_fit_nowhere());
        let messages = report.placements.iter().map(|it| it.message.clone());
        (Vec::from_iter(messages), usage(&report.plugins, "NodeResourcesFit").calls)
    };
    let ((reused, few), (asked, many)) = (calls("DeclaredBystander"), calls("Bystander"));
    assert_eq!(reused, asked);
    assert_eq!(many - few, 9, "once for each further replica");
}

#[test]
fn pods_that_differ_in_a_declared_field_are_each_asked_about() {
    let cluster = ten_that_fit_nowhere().with(task("big-small", 1).owned_by("ReplicaSet", "big"));
    assert_eq!(placed(&schedule(&with(&["DeclaredBystander"]), &cluster)), ["big-small"]);
}

#[test]
fn a_false_declaration_spoils_only_the_plugins_own_answers() {
    let pods = [("a-1", 3), ("a-2", 3), ("b-1", 2), ("b-2", 2), ("b-3", 2)];
    let pods = pods.map(|(name, cpus)| task(name, cpus).owned_by("ReplicaSet", &name[..1]));
    let cluster = cluster().with(machine("a", 4)).with_all(pods);
    let with_args = |plugin| with(&[plugin]).args(plugin, json!({"unless": "a-1"}));
    assert_eq!(placed(&schedule(&with_args("Bystander"), &cluster)), ["a-2"]);
    // It goes by the name after all, and so its no to one replica is taken for the other too.
    let report = schedule(&with_args("DeclaredBystander"), &cluster);
    assert_eq!(placed(&report), ["b-1", "b-2"]);
    assert_says(&report.placement("default/a-2").unwrap().message, "it is named");
}

#[test]
fn victims_hang_neither_on_a_reasons_words_nor_on_false_needs() {
    let cluster = cluster()
        .with(machine("a", 4))
        .with_all([task("rival", 0).on("a").priority(2), task("hog", 3).on("a").priority(1)])
        .with(task("vip", 1).priority(9));
    for plugin in ["Mimic", "NeedlessMimic"] {
        for reason in ["Insufficient cpu", "Too many pods", "a rival is there"] {
            let report =
                schedule(&with(&[plugin]).args(plugin, json!({"reason": reason})), &cluster);
            assert_eq!(victims(&report, "default/vip"), ["default/rival"], "{plugin}: {reason}");
        }
    }
}

#[test]
fn a_pod_is_tried_again_after_what_its_plugin_declares_or_when_activated() {
    let cluster = cluster().with(machine("a", 4)).with_all([task("asleep", 1), task("early", 1)]);
    let wakes = |plugin, activates: bool| {
        let config = with(&[plugin]).args(plugin, json!({"activates": activates}));
        schedule(&config, &cluster).node_of("default/asleep").is_some()
    };
    assert!(wakes("Waker", false), "it declares nothing");
    assert!(wakes("WakerHintingArrivals", false));
    assert!(!wakes("WakerWithoutHints", false));
    assert!(wakes("WakerWithoutHints", true));
}

fn full_of_spare(priority: i32) -> ClusterBuilder {
    let spare = task("batch/spare", 2).on("a").label("spare", "yes").priority(priority);
    let others = [
        task("batch/kept", 2).on("a").priority(-5),
        task("shop/new", 2).node_selector("fast", "yes"),
    ];
    cluster()
        .with(machine("a", 4).label("fast", "yes"))
        .with(machine("b", 4))
        .with(spare)
        .with_all(others)
}

#[test]
fn a_plugin_chooses_who_may_be_a_victim_of_the_default_preemption() {
    let report = schedule(&with(&["Reclaimer"]), &full_of_spare(100));
    assert_eq!(victims(&report, "shop/new"), ["batch/spare"]);
}

#[test]
fn ignoring_priority_is_a_warning_if_declared_and_no_victim_is_critical() {
    let inversion = |plugin, priority| {
        let report = try_plugin(plugin, &full_of_spare(priority));
        let charge = charges(&report).into_iter().find(|it| it.ends_with("priority-inversion"));
        (charge.unwrap_or_else(|| panic!("{report}")), report.verdict)
    };
    assert_eq!(inversion("Reclaimer", 100), ("warn priority-inversion".into(), Verdict::Warn));
    let fails = ("fail priority-inversion".into(), Verdict::Fail);
    assert_eq!(inversion("UndeclaredReclaimer", 100), fails);
    assert_eq!(inversion("Reclaimer", 2_000_000_000), fails);
}

#[test]
fn a_plugin_sees_the_pods_that_are_nominated() {
    let cluster = full_of_spare(100).with(task("shop/next", 9));
    let report = play(&host(), &with(&["Reclaimer"]), &cluster, &Scenario::new());
    assert!(log(&report.plugins, "Reclaimer").contains(&"new is nominated to a"), "{report}");
}

#[test]
fn inspect_shows_writes_and_a_disregard_of_priority() {
    let file = support::guest("contract");
    let text = kubetrial(["inspect", &file]).exits(0).stdout;
    assert_says(&text, "it preempts pods whatever their priority");
    assert_says(&text, "it writes to the cluster if given --allow write:Pod");
    let report = kubetrial(["inspect", &file, "-o", "json"]).exits(0).json();
    let plugins = report["plugins"].as_array().unwrap().iter();
    let declaring = plugins.filter(|it| it["declarations"]["ignoresPriority"] == true);
    assert_eq!(Vec::from_iter(declaring.map(|it| &it["name"])), ["Reclaimer"]);
}

#[test]
fn a_plugin_with_a_bundled_name_takes_that_ones_place_and_is_compared_with_it() {
    let filter = kubetrial::Point::Filter;
    let refuses = FakePlugin::at("NodePorts", [filter]).on(filter, Reactor::reject("no"));
    let host = Host::with_fakes([&refuses]).unwrap();
    let cluster = cluster().with(machine("a", 4)).with(task("web", 1));
    assert_eq!(placed(&schedule_on(&host, &with(&[]), &cluster)), [""; 0]);
    let report = Trial::new(&host).plugin(&refuses).run(&cluster.build().unwrap()).unwrap();
    assert_eq!(charges(&report), ["fail left-pending"], "{report}");
}

#[test]
fn a_plugin_that_is_only_for_pods_with_volumes_meets_no_others() {
    let mounting = |name, claim| {
        let volume = json!({"name": "v", "persistentVolumeClaim": {"claimName": claim}});
        task(name, 1).merge(json!({"spec": {"volumes": [volume]}}))
    };
    let named = |kind, name| json!({"kind": kind, "metadata": {"name": name}});
    let cluster = cluster()
        .with(machine("a", 4))
        .with_all([named("PersistentVolumeClaim", "data"), named("PersistentVolume", "spare")])
        .with_all([task("plain", 1), mounting("db", "data"), mounting("old", "lost").on("a")]);
    let report = schedule_on(&host_allowing(&["bind-claims"]), &with(&["Binder"]), &cluster);
    let said = "db on 1.34: lacks [true, true], bound [true, false, false, false]";
    assert_eq!(
        (placed(&report), log(&report.plugins, "Binder")),
        (vec!["db", "plain"], vec![said])
    );
}

#[test]
fn a_filter_that_goes_by_nodes_alone_is_asked_once_for_equal_pods_and_again_when_nodes_change() {
    let machines =
        (0..200).map(|number| machine(&format!("n{number}"), 1).taint("busy", "", "NoSchedule"));
    let cluster = cluster().with_all(machines).with(machine("open", 8));
    let many = cluster.clone().with_all((0..8).map(|number| task(&format!("p{number}"), 1)));
    let off = "{disabled: [{name: TaintToleration}]}";
    let config = profile(&format!("\nplugins: {{score: {off}, preFilter: {off}}}"));
    let report = schedule(&config, &many);
    assert!(report.placements.iter().all(|it| it.node.as_deref() == Some("open")), "{report}");
    assert!(usage(&report.plugins, "TaintToleration").calls < 8, "{report}");

    let scenario = Scenario::new()
        .apply([deployment("web", 12, 1, json!({}))])
        .taint(&kubetrial::trial::Nodes::named(["n1", "n2", "n3"]), "busy-");
    let report = play(&host(), &with(&[]), &cluster, &scenario);
    assert_eq!(report.workload("Deployment default/web").map(|it| it.ready), Some(11), "{report}");
}
