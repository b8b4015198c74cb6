//! VolumeBinding and VolumeZone.

use kubetrial::scheduler::{Config, Placement};
use serde_json::{Value, json};
use support::assert_says;

use super::{ZONE, feasible, labelled, node_in, place};
use crate::fixtures::{With, node, pod, running};

fn claim() -> Value {
    json!({
        "kind": "PersistentVolumeClaim",
        "metadata": {"name": "data"},
        "spec": {"volumeName": "disk"},
        "status": {"phase": "Bound"},
    })
}

fn volume() -> Value {
    json!({"kind": "PersistentVolume", "metadata": {"name": "disk"}})
}

fn volume_in(zone: &str) -> Value {
    let term = json!({"matchExpressions": [{"key": ZONE, "operator": "In", "values": [zone]}]});
    volume().with("spec/nodeAffinity/required/nodeSelectorTerms", json!([term]))
}

fn place_with(volume: Value, objects: impl IntoIterator<Item = Value>) -> Placement {
    let nodes = [node_in("east", "a"), node_in("west", "b"), node_in("north", "c"), node("d", 8)];
    let pending = pod("db", 1).with("spec/volumes", json!([volume]));
    place(&Config::default(), nodes.into_iter().chain([pending]).chain(objects))
}

fn place_claimant(objects: impl IntoIterator<Item = Value>) -> Placement {
    place_with(json!({"name": "v", "persistentVolumeClaim": {"claimName": "data"}}), objects)
}

#[test]
fn a_volumes_node_affinity_confines_its_pod() {
    let placement = place_claimant([claim(), volume_in("west")]);
    assert_eq!(feasible(&placement), ["b"]);
    assert!(placement.not_modelled.is_empty());
    assert_eq!(
        place_claimant([claim(), volume_in("south")]).message,
        "0/4 nodes are available: 4 node(s) didn't match PersistentVolume's node affinity. \
         preemption: 0/4 nodes are available: 4 Preemption is not helpful for scheduling."
    );
}

/// The pod has an ephemeral volume, whose claim is controlled by the pod with this UID.
fn place_with_ephemeral(owner: &str, volume: Value) -> Placement {
    let claim = claim()
        .with("metadata/name", "db-scratch")
        .with("metadata/ownerReferences", json!([{"uid": owner, "controller": true}]));
    place_with(json!({"name": "scratch", "ephemeral": {}}), [claim, volume])
}

#[test]
fn an_ephemeral_volume_confines_its_pod_by_node_affinity_but_not_by_labels() {
    assert_eq!(feasible(&place_with_ephemeral("uid-db", volume_in("east"))), ["a"]);
    let zoned = place_with_ephemeral("uid-db", labelled(volume(), ZONE, "west"));
    assert_eq!(feasible(&zoned), ["a", "b", "c", "d"]);
}

#[test]
fn an_ephemeral_claim_that_a_namesake_left_behind_confines_nothing() {
    let placement = place_with_ephemeral("uid-of-the-last-db", volume_in("east"));
    assert_eq!(feasible(&placement), ["a", "b", "c", "d"]);
    assert_eq!(placement.not_modelled, ["an ephemeral volume whose claim belongs to another pod"]);
}

#[test]
fn a_claim_that_has_lost_its_volume_stops_its_pod() {
    assert_says(
        place_claimant([claim().with("status/phase", "Lost")]).message,
        "0/4 nodes are available: \
         persistentvolumeclaim \"data\" bound to non-existent persistentvolume \"disk\".",
    );
}

#[test]
fn zone_labels_confine_a_pod_except_on_nodes_without_any() {
    let zoned = |key, zones| place_claimant([claim(), labelled(volume(), key, zones)]);
    assert_eq!(feasible(&zoned(ZONE, "west")), ["b", "d"]);
    assert_eq!(feasible(&zoned(ZONE, "east__north")), ["a", "c", "d"]);
    assert_eq!(feasible(&zoned("failure-domain.beta.kubernetes.io/zone", "west")), ["b", "d"]);
    assert_eq!(feasible(&zoned(ZONE, "west__")), ["a", "b", "c", "d"]);
    let regional = zoned("topology.kubernetes.io/region", "eu");
    let rejected = &regional.explanation.as_ref().unwrap().rejected;
    assert_eq!(rejected[0].nodes, ["a", "b", "c"]);
    assert_eq!(rejected[0].reasons, ["node(s) had no available volume zone"]);
}

#[test]
fn what_the_dump_does_not_settle_is_reported_and_holds_nothing_back() {
    let unbound = claim().with("spec/volumeName", "").with("status/phase", "Pending");
    let volumes = json!([{"name": "v", "persistentVolumeClaim": {"claimName": "data"}}]);
    let user = running("user", 1, "d").with("spec/volumes", volumes);
    let cases = [
        (vec![], "a PersistentVolumeClaim that is not in the dump"),
        (vec![claim().with("metadata/name", "other"), user], "Claim that is not in the dump"),
        (vec![unbound, volume_in("south")], "a PersistentVolumeClaim that is not bound"),
        (vec![claim()], "a PersistentVolume that is not in the dump"),
    ];
    for (objects, note) in cases {
        let placement = place_claimant(objects);
        assert_eq!(feasible(&placement), ["a", "b", "c", "d"]);
        assert_eq!(placement.not_modelled.len(), 1, "{:?}", placement.not_modelled);
        assert_says(&placement.not_modelled[0], note);
    }
}

#[test]
fn a_bound_claim_that_is_being_deleted_stops_its_pod() {
    let leaving = claim().with("metadata/deletionTimestamp", "2026-01-01T00:00:00Z");
    let placement = place_claimant([leaving, volume()]);
    assert_eq!(placement.node, None);
    assert_says(placement.message, "persistentvolumeclaim \"data\" is being deleted");
}

#[test]
fn a_claim_that_does_not_exist_stops_its_pod() {
    let placement = place_claimant([claim().with("metadata/name", "other")]);
    assert_says(placement.message, "persistentvolumeclaim \"data\" not found");
}
