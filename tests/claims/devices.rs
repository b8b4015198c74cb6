//! DynamicResources.

use kubetrial::testing::{ClusterBuilder, cluster, node, pod};
use serde_json::{Value, json};
use support::assert_says;
use support::proptest::prelude::*;
use support::proptest::test_runner::{Config as Cases, RngSeed};

use crate::rig::*;

fn two_nodes() -> ClusterBuilder {
    cluster().with_all([node("a"), node("b")]).with(gpu_class())
}

fn naming(name: &str, claim: &str) -> kubetrial::testing::PodBuilder {
    pod(name)
        .merge(json!({"spec": {"resourceClaims": [{"name": "gpu", "resourceClaimName": claim}]}}))
}

fn lands(objects: impl IntoIterator<Item = Value>, asks: Value) -> String {
    nodes(&schedule(&two_nodes().with_all(objects).with(asks).with(claiming("job", "t"))))[0].into()
}

#[test]
fn an_earlier_request_gives_up_the_device_that_a_later_one_needs() {
    let asks = || template("t", [gpus(1), of_model("big")]);
    assert_eq!(lands([slice("a", [model("big"), model("small")])], asks()), "a");
    assert_eq!(lands([slice("a", [model("big")]), slice("b", [model("big")])], asks()), "-");
}

#[test]
fn a_constraint_binds_only_the_requests_that_it_names() {
    let devices = || [slice("a", [model("x"), model("x"), model("y")])];
    let under = |constraint: Value| {
        lands(
            devices(),
            template("t", [gpus(2), gpus(1)])
                .with("spec/spec/devices/constraints", json!([constraint])),
        )
    };
    let name = format!("{GPUS}/model");
    assert_eq!(under(json!({"matchAttribute": name})), "-");
    assert_eq!(under(json!({"matchAttribute": name, "requests": ["r0"]})), "a");
    assert_eq!(under(json!({"distinctAttribute": name})), "-");
    assert_eq!(under(json!({"distinctAttribute": name, "requests": ["r0"]})), "a");
}

#[test]
fn only_a_pools_newest_slices_count_and_from_1_35_only_if_they_are_all_there() {
    let old =
        slice("a", [model("old")]).with("metadata/name", "old").with("spec/pool/generation", 0);
    assert_eq!(lands([old, slice("a", [model("new")])], template("t", [of_model("old")])), "-");
    let half = slice("a", [model("x")]).with("spec/pool/resourceSliceCount", 2);
    let cluster = two_nodes().with_all([half, template("t", [gpus(1)])]).with(claiming("job", "t"));
    assert_eq!(
        [nodes(&schedule_as("1.34", &cluster)), nodes(&schedule_as("1.35", &cluster))],
        [["a"], ["-"]]
    );
}

#[test]
fn a_device_that_several_nodes_reach_is_given_out_once() {
    let common = slice("", [model("x")]).with("metadata/name", "s").with("spec/allNodes", true);
    let cluster = two_nodes()
        .with_all([common, template("t", [gpus(1)])])
        .with_all([claiming("p0", "t"), claiming("p1", "t")]);
    let report = schedule(&cluster);
    assert_eq!(Vec::from_iter(report.placements.iter().map(|it| it.feasible_nodes)), [2, 0]);
    assert_says(
        &report.placements[1].message,
        "2 cannot allocate all claims. still not schedulable",
    );
}

#[test]
fn a_taint_rule_keeps_claims_off_the_devices_that_it_selects() {
    let rule =
        json!({"deviceSelector": {"pool": "a"}, "taint": {"key": "worn", "effect": "NoSchedule"}});
    let objects = || [slice("a", [model("x")]), object("DeviceTaintRule", "worn", rule.clone())];
    assert_eq!(lands(objects(), template("t", [gpus(1)])), "-");
    assert_eq!(
        lands(
            objects(),
            template("t", [gpus(1).with("tolerations", json!([{"operator": "Exists"}]))])
        ),
        "a"
    );
}

#[test]
fn a_share_is_rounded_up_as_the_devices_policy_says() {
    let placed = |policy: Value| {
        let device = json!({"allowMultipleAllocations": true, "capacity": {"memory": {"value": 12, "requestPolicy": policy}}});
        let asks = template("t", [gpus(1).with("capacity/requests/memory", 3)]);
        let pods = (0..5).map(|number| claiming(&format!("p{number}"), "t"));
        let report = schedule(&two_nodes().with_all([slice("a", [device]), asks]).with_all(pods));
        nodes(&report).iter().filter(|node| **node == "a").count()
    };
    assert_eq!(placed(json!({})), 4);
    assert_eq!(placed(json!({"validRange": {"min": 2, "step": 2}})), 3);
    assert_eq!(placed(json!({"validValues": [2, 6]})), 2);
    assert_eq!(placed(json!({"validRange": {"min": 1, "max": 2}})), 0);
}

#[test]
fn an_allocation_that_no_other_pod_uses_is_given_up_if_it_is_in_the_way() {
    let objects = [slice("a", [model("x")]), slice("b", [model("x")])];
    let cluster = cluster()
        .with(node("a").taint("full", "", "NoSchedule"))
        .with(node("b"))
        .with(gpu_class())
        .with_all(objects);
    let tied = allocated("mine", "a", "other");
    let in_use = cluster.clone().with(&tied).with(naming("job", "mine"));
    assert_says(
        &schedule(&in_use).placements[0].message,
        "1 resourceclaim not available on the node",
    );
    let unused =
        cluster.with(tied.with("status/reservedFor", json!([]))).with(naming("job", "mine"));
    assert_eq!(nodes(&schedule(&unused)), ["b"]);
}

#[test]
fn a_victims_device_is_free_for_the_next_pod() {
    let victim = naming("low", "held").on("a").requests("cpu", "2");
    let cluster = cluster()
        .with(node("a").allocatable("cpu", "2"))
        .with_all([
            gpu_class(),
            slice("a", [model("x")]),
            allocated("held", "a", "low"),
            template("t", [gpus(1)]),
        ])
        .with_all([victim, pod("high").priority(9).requests("cpu", "1"), claiming("job", "t")]);
    assert_eq!(nodes(&schedule(&cluster)), ["a", "a"]);
}

#[test]
fn from_1_35_a_node_with_an_earlier_alternative_scores_higher() {
    let ranked = ["big", "small"].map(|name| of_model(name).with("name", name));
    let asks = template("t", [])
        .with("spec/spec/devices/requests", json!([{"name": "gpu", "firstAvailable": ranked}]));
    let cluster = two_nodes()
        .with_all([slice("a", [model("small")]), slice("b", [model("big")]), asks])
        .with(claiming("job", "t"));
    let scores = |version| {
        let report = schedule_as(version, &cluster);
        ["a", "b"].map(|node| {
            report.placements[0].explanation.as_ref().unwrap().score(node, "DynamicResources")
        })
    };
    assert_eq!(scores("1.34"), [None, None]);
    assert_eq!(scores("1.35"), [Some(174), Some(200)]);
}

#[test]
fn what_the_dump_lacks_is_named_and_holds_nothing_back() {
    let (asks, devices) = (template("t", [gpus(1)]), slice("a", [model("x")]));
    let inline = asks
        .clone()
        .with("spec/spec/devices/requests", json!([{"name": "gpu", "deviceClassName": "gpu"}]));
    let holder = json!(naming("holder", "unlisted").on("a"));
    let cases = [
        (vec![], "dynamic resource claims"),
        (vec![allocated("other", "b", "other")], "a ResourceClaimTemplate that is not in the dump"),
        (vec![asks.clone()], "a ResourceSlice that is not in the dump"),
        (vec![inline, devices.clone()], "not of resource.k8s.io/v1"),
        (vec![asks, devices, holder], "the devices of other pods"),
    ];
    for (objects, note) in cases {
        let placement = schedule(&two_nodes().with_all(objects).with(claiming("job", "t")))
            .placements
            .remove(0);
        assert_eq!(
            (placement.node.is_some(), placement.not_modelled.len()),
            (true, 1),
            "{placement:?}"
        );
        assert_says(&placement.not_modelled[0], note);
    }
}

#[test]
fn requests_that_would_take_for_ever_to_rule_out_are_given_up() {
    let asks = template("t", [gpus(16), gpus(15), of_model("absent")]);
    let cluster =
        two_nodes().with_all([slice("a", vec![model("x"); 32]), asks]).with(claiming("job", "t"));
    assert_says(&schedule(&cluster).placements[0].not_modelled[0], "take too long");
}

proptest! {
    #![proptest_config(Cases { cases: 40, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Cases::default() })]

    #[test]
    fn no_device_is_given_out_twice_and_none_is_withheld(
        devices in prop::array::uniform2(0..6_u32),
        counts in prop::collection::vec(1..4_u32, 1..8),
    ) {
        let slices = ["a", "b"].into_iter().zip(devices).map(|(node, count)| slice(node, vec![model("x"); count as usize]));
        let templates = (1..4).map(|count| template(&count.to_string(), [gpus(count)]));
        let pods = counts.iter().enumerate().map(|(number, count)| claiming(&format!("p{number}"), &count.to_string()));
        let report = schedule(&two_nodes().with_all(slices).with_all(templates).with_all(pods));
        let wants_on = |node: &'static str| nodes(&report).into_iter().zip(&counts).filter(move |it| it.0 == node).map(|it| *it.1);
        for (node, has) in ["a", "b"].into_iter().zip(devices) {
            let free = has.checked_sub(wants_on(node).sum());
            prop_assert!(free.is_some_and(|free| wants_on("-").all(|count| count > free)), "{report}");
        }
    }
}
