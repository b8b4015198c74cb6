//! Unbound claims, attach limits and disks that only one may write to.

use kubetrial::scheduler::{Config, Scheduler, Workloads};
use kubetrial::testing::{ClusterBuilder, FakePlugin, Reactor, cluster, node, pod};
use kubetrial::{Host, Point};
use serde_json::{Value, json};
use support::assert_says;

use crate::rig::*;

fn with_local_class() -> ClusterBuilder {
    cluster()
        .with_all([node("a"), node("b")])
        .with(disk_class().with("provisioner", "kubernetes.io/no-provisioner"))
}

#[test]
fn a_claim_takes_the_smallest_volume_so_that_a_larger_claim_still_finds_one() {
    let cluster = with_local_class()
        .with_all([spare("big", "9Gi", "a"), spare("small", "2Gi", "a")])
        .with_all([volume_claim("c0", "1Gi"), volume_claim("c1", "8Gi"), volume_claim("c2", "1Gi")])
        .with_all([mounting("p0", &["c0"]), mounting("p1", &["c1"]), mounting("p2", &["c2"])]);
    let report = schedule(&cluster);
    assert_eq!(nodes(&report), ["a", "a", "-"]);
    assert_says(
        &report.placements[2].message,
        "2 node(s) didn't find available persistent volumes to bind",
    );
}

#[test]
fn two_claims_of_a_pod_need_two_volumes_on_one_node() {
    let cluster = with_local_class()
        .with_all([spare("v0", "1Gi", "a"), spare("v1", "1Gi", "b"), spare("v2", "1Gi", "b")])
        .with_all([volume_claim("c0", "1Gi"), volume_claim("c1", "1Gi")])
        .with(mounting("db", &["c0", "c1"]));
    assert_eq!(schedule(&cluster).placements[0].feasible_nodes, 1);
    assert_eq!(nodes(&schedule(&cluster)), ["b"]);
}

#[test]
fn what_an_unreserved_pod_was_given_goes_to_the_next() {
    let refuses = FakePlugin::at("Refuses", [Point::Permit])
        .on(Point::Permit, Reactor::reject("no").for_pods("first").unwrap())
        .on(Point::Permit, Reactor::pass().for_pods("!first").unwrap());
    let first = |pod: kubetrial::testing::PodBuilder| pod.label("first", "").priority(1);
    let capacity = json!({
        "kind": "CSIStorageCapacity", "metadata": {"name": "all"},
        "storageClassName": "disk", "nodeTopology": {}, "capacity": "1Gi",
    });
    let claims = [volume_claim("c0", "1Gi"), volume_claim("c1", "1Gi")];
    let with_volumes = |cluster: ClusterBuilder| {
        cluster
            .with_all(&claims)
            .with_all([first(mounting("p0", &["c0"])), mounting("p1", &["c1"])])
    };
    let driver = object("CSIDriver", DISKS, json!({"storageCapacity": true}));
    let clusters = [
        with_volumes(with_local_class().with(spare("only", "1Gi", "a"))),
        with_volumes(cluster().with(node("a")).with_all([disk_class(), driver, capacity])),
        cluster()
            .with(node("a"))
            .with_all([gpu_class(), slice("a", [model("x")]), template("one", [gpus(1)])])
            .with_all([first(claiming("p0", "one")), claiming("p1", "one")]),
    ];
    let (host, config) =
        (Host::with_fakes([&refuses]).unwrap(), Config::default().multi_point(&refuses, 1));
    for cluster in clusters {
        assert_eq!(nodes(&schedule(&cluster)), ["a", "-"]);
        let report = Scheduler::new(&host, &config).run(&cluster.build().unwrap()).unwrap();
        assert_eq!(nodes(&report), ["-", "a"], "{report}");
    }
}

#[test]
fn pods_that_share_a_new_claim_follow_its_volume_into_its_zone() {
    let apart = |name, zone| mounting(name, &["data"]).node_selector(ZONE, zone);
    let cluster = cluster()
        .with_all([zoned("a1"), zoned("b1")])
        .with_all([disk_class(), volume_claim("data", "1Gi")])
        .with_all([apart("p0", "a"), apart("p1", "b"), mounting("p2", &["data"])]);
    assert_eq!(nodes(&schedule(&cluster)), ["a1", "-", "a1"]);
}

#[test]
fn a_new_volume_is_tied_as_its_driver_or_its_siblings_say() {
    let reach = |more: Vec<Value>| {
        let first = mounting("p0", &["data"]).node_selector("kubernetes.io/hostname", "a1");
        let cluster = cluster()
            .with_all([zoned("a1"), zoned("a2"), zoned("b1")])
            .with_all([disk_class(), volume_claim("data", "1Gi")])
            .with_all(more)
            .with_all([first, mounting("p1", &["data"])]);
        schedule(&cluster).placements[1].feasible_nodes
    };
    let by_host = json!([{"name": DISKS, "topologyKeys": ["kubernetes.io/hostname"]}]);
    let sibling = |it: Value| it.with("spec/claimRef/name", "other").with("status/phase", "Bound");
    assert_eq!(reach(vec![]), 2);
    assert_eq!(reach(vec![csi_node("a1", 9).with("spec/drivers", by_host)]), 1);
    assert_eq!(reach(vec![sibling(spare("local", "1Gi", "b1"))]), 1);
    assert_eq!(reach(vec![sibling(object("PersistentVolume", "shared", claim_spec("1Gi")))]), 3);
}

#[test]
fn a_stateful_set_that_is_given_as_a_workload_gets_its_claims() {
    let template = json!({"spec": {"containers": [{"name": "db"}]}});
    let claims = json!([{"metadata": {"name": "data"}, "spec": claim_spec("1Gi")}]);
    let set = object(
        "StatefulSet",
        "db",
        json!({"replicas": 3, "template": template, "volumeClaimTemplates": claims}),
    );
    let cluster = with_local_class().with_all([spare("v0", "1Gi", "a"), spare("v1", "1Gi", "a")]);
    let config = Config::default();
    let scheduler =
        Scheduler::new(&HOST, &config).workloads(Workloads::from_objects([set]).unwrap());
    assert_eq!(nodes(&scheduler.run(&cluster.build().unwrap()).unwrap()), ["a", "a", "-"]);
}

#[test]
fn a_volume_that_is_still_attached_counts_against_the_limit() {
    let attachment = json!({"nodeName": "a", "source": {"persistentVolumeName": "old"}});
    let cluster = cluster()
        .with(node("a"))
        .with(csi_node("a", 1))
        .with_all(bound("old"))
        .with_all(bound("new"));
    assert_eq!(nodes(&schedule(&cluster.clone().with(mounting("db", &["new"])))), ["a"]);
    let cluster = cluster.with(object("VolumeAttachment", "left", attachment));
    let report = schedule(&cluster.clone().with(mounting("db", &["new"])));
    assert_says(&report.placements[0].message, "1 node(s) exceed max volume count");
    assert_eq!(nodes(&schedule(&cluster.with(mounting("db", &["old"])))), ["a"]);
}

#[test]
fn a_disk_without_a_claim_has_one_writer_on_a_node() {
    let shares = |kind: &str, key: &str, read_only: bool| {
        let volumes = json!({"spec": {"volumes": [{"name": "v", kind: {key: "one", "readOnly": read_only}}]}});
        let cluster = cluster()
            .with(node("a"))
            .with_all([pod("old").on("a").merge(&volumes), pod("new").merge(&volumes)]);
        nodes(&schedule(&cluster)) == ["a"]
    };
    assert!(!shares("iscsi", "iqn", false) && shares("iscsi", "iqn", true));
    assert!(
        !shares("gcePersistentDisk", "pdName", false)
            && shares("gcePersistentDisk", "pdName", true)
    );
    assert!(
        !shares("awsElasticBlockStore", "volumeID", true) && shares("cinder", "volumeID", false)
    );
}

#[test]
fn from_1_37_a_node_with_more_storage_left_scores_higher() {
    let cluster = with_local_class()
        .with_all([
            spare("tight", "1Gi", "a"),
            spare("roomy", "4Gi", "b"),
            volume_claim("data", "1Gi"),
        ])
        .with(mounting("db", &["data"]));
    let scores = |version| {
        let report = schedule_as(version, &cluster);
        ["a", "b"].map(|node| {
            report.placements[0].explanation.as_ref().unwrap().score(node, "VolumeBinding")
        })
    };
    assert_eq!(scores("1.36"), [None, None]);
    assert_eq!(scores("1.37"), [Some(0), Some(75)]);
}
