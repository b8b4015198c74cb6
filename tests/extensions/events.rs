//! What a plugin is told. The guest itself checks that its own counts agree with the host.

use std::time::Duration;

use kubetrial::testing::cluster;
use kubetrial::trial::{Nodes, Scenario};
use serde_json::json;

use crate::rig::*;

#[test]
fn counts_follow_placements_and_what_ifs() {
    let cluster = cluster().with(machine("a", 2)).with_all([
        task("low", 2).on("a"),
        task("vip", 2).priority(1),
        task("zero", 0),
    ]);
    let report = schedule(&with(&["Watcher"]), &cluster);
    // It is first called within the what-if that takes `low` away.
    let told = ["vip Added", "zero Added", "vip on a"];
    assert_eq!(log(&report.plugins, "Watcher"), told);

    let cluster = cluster.with(task("first", 0).priority(2));
    let report = schedule(&with(&["Watcher"]), &cluster);
    let told = ["low off a", "low Removed", "first on a", "vip on a"];
    assert!(log(&report.plugins, "Watcher").ends_with(&told), "{report}");
}

#[test]
fn one_instance_follows_nodes_and_the_objects_that_it_may_read() {
    let cluster = cluster()
        .with_all([machine("a", 4).label("zone", "east"), machine("b", 4).label("zone", "west")])
        .with_all([task("web", 1).on("a"), task("late", 1).node_selector("zone", "west")]);
    let object = |version, kind| json!({"apiVersion": version, "kind": kind, "metadata": {"name": "it", "namespace": "default"}});
    let scenario = Scenario::new()
        .apply([json!(machine("a", 8).label("zone", "north"))])
        .add("a", 3)
        .apply([object("example.com/v1", "Door"), object("v1", "ConfigMap")])
        .evict(["default/web"])
        .remove(&Nodes::named(["a", "b"]))
        // A plugin is told what happened before it is next asked.
        .apply([json!(task("next", 1))])
        .wait(Duration::from_mins(5));
    let report = play(&host(), &with(&["Watcher"]), &cluster, &scenario);
    let told = log(&report.plugins, "Watcher");
    let (of_pods, others): (Vec<&str>, Vec<_>) =
        told.iter().partition(|it| ["web", "late", "next"].iter().any(|pod| it.starts_with(pod)));
    let nodes = ["a here", "a-1 here", "a-2 here", "a-3 here"].map(|it| format!("node {it}"));
    assert_eq!(others[..4], nodes);
    assert_eq!(others[4..], ["Door.example.com default/it", "node a gone", "node b gone"]);
    // A new instance would be told of it again.
    assert_eq!(of_pods.iter().filter(|it| **it == "late Added").count(), 1, "{told:?}");
}

#[test]
fn samples_of_a_node_give_an_average_and_a_deviation() {
    let sample = |node: &str, minute: u32, cpu: &str| {
        let timestamp = format!("2025-12-31T23:{minute}:00Z");
        json!({"kind": "NodeMetrics", "metadata": {"name": node}, "timestamp": timestamp, "usage": {"cpu": cpu}})
    };
    let samples =
        [sample("a", 59, "1"), sample("a", 57, "3"), sample("a", 57, "3"), sample("b", 58, "2")];
    let limited = json!({"spec": {"containers": [{"name": "main", "resources": {"limits": {"cpu": "1.5"}}}]}});
    let cluster = cluster()
        .with_all(["a", "b", "c"].map(|name| machine(name, 4)))
        .with_all(samples)
        .with(kubetrial::testing::pod("web").merge(limited));
    let amounts = json!({"amounts": {"cpu": "250m", "memory": "1Ki", "pods": 3}});
    let report = schedule(&with(&["Observer"]).args("Observer", amounts), &cluster);
    let told = log(&report.plugins, "Observer");
    for line in [
        "a uses [Some(1000), Some(2000), Some(1000)] as of Some(60s) ago",
        "b uses [Some(2000), Some(2000), None] as of Some(120s) ago",
        "c uses [None, None, None] as of None ago",
        "limits [{cpu: 1500}], args [(cpu, 250), (memory, 1024), (pods, 3)]",
    ] {
        assert!(told.contains(&line), "no {line:?} in {told:#?}");
    }
}

#[test]
fn affinity_among_some_pods_has_both_directions() {
    let avoiding = |app: &str| {
        let term = json!({"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"app": app}}});
        let terms = [json!({"weight": 1, "podAffinityTerm": term})];
        json!({"spec": {"affinity": {"podAntiAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": terms}}}})
    };
    let cluster = cluster()
        .with_all(["a", "b"].map(|name| machine(name, 4)))
        .with_all([
            task("db", 1).on("a").label("app", "db"),
            task("shy", 1).on("b").merge(avoiding("web")),
        ])
        .with(task("web", 1).label("app", "web").merge(avoiding("db")));
    let report = schedule(&with(&["Observer"]), &cluster);
    let ties = log(&report.plugins, "Observer").into_iter().filter(|it| it.contains("ties"));
    assert_eq!(Vec::from_iter(ties), ["a has ties 1 and 0", "b has ties 0 and 1"]);
}

/// See tests/fixtures/README.md. Loading it also checks the types of all that the WIT imports.
#[test]
fn plugins_that_were_released_with_wit_1_1_watch_declare_preempt_and_write() {
    let mut released = kubetrial::Host::new().unwrap();
    released.load(support::repository("tests/fixtures/contract-0.1.1.wasm")).unwrap();
    let door = json!({"apiVersion": "example.com/v1", "kind": "Door", "metadata": {"name": "front", "namespace": "default"}});
    for grant in ["write:Pod", "write:Door.example.com", "write:Event"] {
        released.allow(grant.parse().unwrap());
    }
    let pods = [task("low", 2).on("a"), task("opener", 2).priority(1)];
    let cluster = cluster().with(machine("a", 2)).with(door).with_all(pods);
    let config = with(&["Watcher", "NeedlessMimic", "DeclaredBystander", "Writer"])
        .args("NeedlessMimic", json!({"reason": "has a rival"}));
    let scenario = Scenario::new().add("a", 1).wait(Duration::from_mins(1));
    let report = play(&released, &config, &cluster, &scenario);

    let told = log(&report.plugins, "Watcher");
    for line in ["low off a", "opener on a-1", "node a-1 here", "Door.example.com default/front"] {
        assert!(told.contains(&line), "{line}: {told:?}");
    }
    assert_eq!(times(&report, kubetrial::trial::EventKind::Preempted, "default/low").len(), 1);
    let writes = json!(usage(&report.plugins, "Writer").writes);
    for kind in ["annotation", "status", "event"] {
        support::assert_says(&writes, kind);
    }
}
