//! NodeFit, affinity terms and priorities, as embedders call them.

use kubetrial::Cluster;
use kubetrial::cluster::{Misfit, PriorityThreshold};
use serde_json::{Value, json};
use support::assert_says;

use crate::plugins_rig::{node, pod};

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";

/// `shop/web` on the node `a`, and the node `b` with 4 cores and whatever else is given.
fn cluster(spec: Value, b: Value, others: &[Value]) -> Cluster {
    let own = [node("a", json!({})), node("b", b), pod("web", "a", json!({"spec": spec}))];
    Cluster::from_objects(own.iter().chain(others)).unwrap()
}

fn misfit(spec: Value, b: Value, others: &[Value]) -> Option<Misfit> {
    cluster(spec, b, others).pod("shop/web").unwrap().misfit_on("b").unwrap()
}

fn asking(cpu: &str) -> Value {
    json!({"resources": {"requests": {"cpu": cpu}}})
}

fn avoiding_web(term: Value) -> Value {
    let mut term = term;
    term["labelSelector"] = json!({"matchLabels": {"app": "web"}});
    json!({"affinity": {"podAntiAffinity": {REQUIRED: [term]}}})
}

fn short_of(resource: &str) -> Option<Misfit> {
    Some(Misfit::Insufficient(resource.into()))
}

#[test]
fn a_cordoned_node_never_fits() {
    let tolerant = json!({"tolerations": [{"operator": "Exists"}]});
    assert_eq!(misfit(tolerant.clone(), json!({}), &[]), None);
    let cordoned = json!({"spec": {"unschedulable": true}});
    assert_eq!(misfit(tolerant, cordoned, &[]), Some(Misfit::Unschedulable));
}

#[test]
fn the_node_selector_and_required_affinity_must_match() {
    let terms = |terms: Value| json!({"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}}});
    let label = |key, operator, value| json!({"matchExpressions": [{"key": key, "operator": operator, "values": [value]}]});
    let name = |name| json!({"matchFields": [{"key": "metadata.name", "operator": "In", "values": [name]}]});
    for (spec, fits) in [
        (json!({"nodeSelector": {"zone": "b"}}), true),
        (json!({"nodeSelector": {"zone": "a"}}), false),
        (terms(json!([label("zone", "In", "a"), label("zone", "In", "b")])), true),
        (terms(json!([label("generation", "Gt", "6")])), true),
        (terms(json!([label("generation", "Lt", "7")])), false),
        (terms(json!([label("zone", "Gt", "1")])), false),
        (terms(json!([name("b")])), true),
        (terms(json!([name("a")])), false),
        (terms(json!([{}])), false),
    ] {
        let b = json!({"metadata": {"labels": {"generation": "7"}}});
        assert_eq!(misfit(spec.clone(), b, &[]), (!fits).then_some(Misfit::NodeSelector), "{spec}");
    }
}

#[test]
fn hard_taints_must_be_tolerated() {
    let tainted =
        |effect| json!({"spec": {"taints": [{"key": "gpu", "value": "yes", "effect": effect}]}});
    for effect in ["NoSchedule", "NoExecute"] {
        let refused = Some(Misfit::Taint(format!("gpu=yes:{effect}")));
        let tolerating = |value| json!({"tolerations": [{"key": "gpu", "value": value}]});
        assert_eq!(misfit(tolerating("no"), tainted(effect), &[]), refused);
        assert_eq!(misfit(tolerating("yes"), tainted(effect), &[]), None);
    }
    assert_eq!(misfit(json!({}), tainted("PreferNoSchedule"), &[]), None);
}

#[test]
fn only_the_pods_own_anti_affinity_counts_and_only_on_that_node() {
    let (by_zone, none) = (avoiding_web(json!({"topologyKey": "zone"})), json!({}));
    let rival = [pod("rival", "b", none.clone())];
    assert_eq!(misfit(by_zone.clone(), none.clone(), &rival), Some(Misfit::AntiAffinity));
    assert_eq!(misfit(avoiding_web(json!({"topologyKey": "rack"})), none.clone(), &rival), None);

    let same_zone = node("c", json!({"metadata": {"labels": {"zone": "b"}}}));
    assert_eq!(
        misfit(by_zone.clone(), none.clone(), &[same_zone, pod("rival", "c", none.clone())]),
        None
    );
    assert_eq!(misfit(none.clone(), none, &[pod("rival", "b", json!({"spec": by_zone}))]), None);
}

#[test]
fn a_request_counts_init_containers_sidecars_overhead_and_the_pod_level() {
    let sidecar = |cpu| json!({"restartPolicy": "Always", "resources": {"requests": {"cpu": cpu}}});
    for (spec, fits) in [
        (json!({"containers": [asking("2"), asking("2")]}), true),
        (json!({"containers": [asking("2"), asking("2001m")]}), false),
        (json!({"containers": [{"resources": {"limits": {"cpu": 5}}}]}), false),
        (json!({"initContainers": [asking("4"), asking("4")]}), true),
        (json!({"initContainers": [asking("4001m")]}), false),
        (json!({"initContainers": [sidecar("3")]}), true),
        (json!({"initContainers": [sidecar("3001m")]}), false),
        (json!({"initContainers": [asking("3"), sidecar("2")]}), true),
        (json!({"initContainers": [sidecar("2"), asking("3")]}), false),
        (json!({"overhead": {"cpu": "3"}}), true),
        (json!({"overhead": {"cpu": "3001m"}}), false),
        (json!({"resources": {"requests": {"cpu": "5"}}}), false),
    ] {
        assert_eq!(
            misfit(spec.clone(), json!({}), &[]),
            short_of("cpu").filter(|_| !fits),
            "{spec}"
        );
    }
}

#[test]
fn an_extended_resource_that_the_node_lacks_counts_as_none() {
    let gpu = json!({"containers": [{"resources": {"requests": {"example.com/gpu": 1}}}]});
    assert_eq!(misfit(gpu.clone(), json!({}), &[]), short_of("example.com/gpu"));
    assert_eq!(misfit(gpu, json!({"status": {"allocatable": {"example.com/gpu": 1}}}), &[]), None);
}

#[test]
fn a_terminating_pod_holds_its_slot_and_a_finished_one_does_not() {
    let beside = |other| {
        misfit(
            json!({}),
            json!({"status": {"allocatable": {"pods": 1}}}),
            &[pod("other", "b", other)],
        )
    };
    assert_eq!(
        beside(json!({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}})),
        short_of("pods")
    );
    assert_eq!(beside(json!({"status": {"phase": "Succeeded"}})), None);
}

#[test]
fn a_pod_too_large_for_any_node_still_fits_its_own() {
    let large = cluster(json!({"containers": [asking("9")]}), json!({}), &[]);
    let web = large.pod("shop/web").unwrap();
    assert!(web.fits_current_node() && web.fits_any_node(large.nodes()));
    assert!(!web.fits_any_other_node(large.nodes()));

    let drifted = cluster(json!({"nodeSelector": {"zone": "b"}}), json!({}), &[]);
    let web = drifted.pod("shop/web").unwrap();
    assert!(!web.fits_current_node() && web.fits_any_other_node(drifted.nodes()));
}

#[test]
fn a_term_covers_the_namespaces_that_it_lists_or_else_its_pods() {
    let others = [
        pod("near", "b", json!({})),
        pod("far", "b", json!({"metadata": {"namespace": "bank"}})),
        pod("unlike", "b", json!({"metadata": {"labels": {"app": "db"}}})),
    ];
    for (listed, namespaces, matched) in [
        (json!(null), vec!["shop"], vec!["near", "web"]),
        (json!(["bank", "mail"]), vec!["bank", "mail"], vec!["far"]),
    ] {
        let cluster = cluster(avoiding_web(json!({"namespaces": listed})), json!({}), &others);
        let term = cluster.pod("shop/web").unwrap().affinity_terms().next().unwrap();
        assert_eq!(term.namespaces(), namespaces);
        let pods = cluster.pods().filter(|pod| term.matches(*pod));
        assert_eq!(pods.map(|pod| pod.name()).collect::<Vec<_>>(), matched);
    }
}

#[test]
fn priorities_come_from_classes_and_thresholds() {
    let class = json!({"kind": "PriorityClass", "metadata": {"name": "high"}, "value": 1000});
    let cluster = cluster(json!({}), json!({}), &[class]);
    assert_eq!(cluster.priority_of_class("high").unwrap(), 1000);
    assert_eq!(cluster.priority_of_class("").unwrap(), 2_000_000_000);
    assert_says(
        cluster.priority_of_class("absent").unwrap_err(),
        "no PriorityClass named \"absent\"",
    );

    let none = PriorityThreshold::default;
    let priority = |threshold| cluster.priority_of_threshold(&threshold);
    assert_eq!(priority(none()).unwrap(), 2_000_000_000);
    assert_eq!(priority(none().class("high")).unwrap(), 1000);
    assert_eq!(priority(none().class("high").value(5)).unwrap(), 5);
    assert_eq!(priority(none().value(2_000_000_000)).unwrap(), 2_000_000_000);
    assert_says(priority(none().value(2_000_000_001)).unwrap_err(), "cannot be above");
    assert_says(priority(none().class("system-node-critical")).unwrap_err(), "cannot be above");
}
