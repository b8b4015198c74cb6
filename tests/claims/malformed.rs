//! An object with a bad value is named with its key, and no plugin fails for it.

use kubetrial::testing::{cluster, node, pod};
use serde_json::json;
use support::assert_says;

use crate::rig::*;

#[test]
fn a_malformed_object_is_named_and_leaves_the_outcome_unknown() {
    let [claim, volume] = bound("data");
    let (disks, devices) = (mounting("web", &["data"]), claiming("web", "one"));
    let attachment = object("VolumeAttachment", "odd", json!({"nodeName": ["a"]}));
    let attached = vec![claim.clone(), volume.clone(), csi_node("a", 1), attachment];
    let odd_limit =
        vec![claim.clone(), volume.clone(), csi_node("a", 1).with("spec/drivers", "all")];
    let odd_slice = slice("a", [json!({"capacity": {"memory": {"value": "8GB"}}})]);
    for (pod_at_stake, objects, fault) in [
        (
            &disks,
            vec![volume_claim("data", "1GB")],
            "PersistentVolumeClaim default/data: spec.resources",
        ),
        (
            &disks,
            vec![claim, volume.with("spec/capacity/storage", "1GB")],
            "PersistentVolume data: spec.capacity",
        ),
        (
            &disks,
            vec![volume_claim("data", "1Gi"), disk_class(), spare("odd", "1GB", "a")],
            "PersistentVolume odd: spec.capacity",
        ),
        (
            &disks,
            vec![volume_claim("data", "1Gi"), disk_class().with("allowedTopologies", "all")],
            "StorageClass disk: allowedTopologies",
        ),
        (&disks, attached, "VolumeAttachment odd: spec.nodeName"),
        (&disks, odd_limit, "CSINode a: spec.drivers"),
        (
            &devices,
            vec![gpu_class(), template("one", [gpus(1)]), odd_slice],
            " a: spec.devices[0].capacity",
        ),
    ] {
        let dump =
            cluster().with(node("a")).with_all(objects).with_all([pod_at_stake, &pod("other")]);
        let report = schedule(&dump);
        assert_says(report.placement("default/web").unwrap().not_modelled.join("\n"), fault);
        assert_eq!(report.node_of("default/other"), Some("a"));
    }
}
