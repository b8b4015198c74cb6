//! Claims while pods come and go.

use kubetrial::descheduler::{Descheduler, Policy, Profile};
use kubetrial::scheduler::Config;
use kubetrial::testing::{ClusterBuilder, PodBuilder, cluster, node, pod};
use kubetrial::trial::{Nodes, Scenario};
use serde_json::{Value, json};
use support::{Scratch, assert_says, kubetrial};

use crate::rig::*;

fn workload(kind: &str, replicas: u32, pod: PodBuilder) -> Value {
    let labels = json!({"app": "db"});
    let template = json!({"metadata": {"labels": labels}, "spec": json!(pod)["spec"]});
    object(
        kind,
        "db",
        json!({"replicas": replicas, "selector": {"matchLabels": labels}, "template": template}),
    )
}

/// Pods `p0` and so on, each with a device of the tainted node `old`.
fn holders(count: usize) -> ClusterBuilder {
    let held = (0..count).map(|number| {
        let mut claim = allocated(&format!("p{number}-gpu"), "old", &format!("p{number}"));
        claim["status"]["allocation"]["devices"]["results"][0]["device"] =
            number.to_string().into();
        claim
    });
    let holder = |number| claiming(&format!("p{number}"), "t").on("old");
    cluster()
        .with_all([node("old").taint("drain", "", "NoSchedule"), node("new")])
        .with_all([gpu_class(), template("t", [gpus(1)]), slice("old", vec![model("x"); count])])
        .with_all(held)
        .with_all((0..count).map(|number| {
            holder(number)
                .owned_by(["ReplicaSet", "StatefulSet"][number % 2], &format!("p{number}"))
        }))
}

#[test]
fn the_guard_counts_the_devices_that_earlier_replacements_take() {
    let (policy, config) = (
        Policy::from(Profile::new("main").plugin("RemovePodsViolatingNodeTaints")),
        Config::default(),
    );
    for spare in 0..4 {
        let cluster = holders(4).with(slice("new", vec![model("x"); spare])).build().unwrap();
        let report = Descheduler::new(&HOST, &policy).guard(&config).run(&cluster).unwrap();
        assert_eq!((report.evictions.len(), report.failures.len()), (spare, 0), "{report}");
        assert_says(&report, "cannot allocate all claims");
    }
}

#[test]
fn devices_may_come_with_a_scenario() {
    let devices = [gpu_class(), slice("a", [model("x")]), template("t", [gpus(1)])];
    let scenario =
        Scenario::new().apply([workload("Deployment", 2, claiming("", "t"))]).apply(devices);
    let lacking = play(&cluster().with(node("a")), &scenario);
    assert_says(json!(lacking.findings), "a ResourceClaimTemplate that is not in the dump");
    let known = play(&cluster().with(node("a")).with(template("other", [])), &scenario);
    assert_eq!(
        known.workload("Deployment default/db").map(|it| (it.ready, it.pending)),
        Some((1, 1)),
        "{known}"
    );
}

#[test]
fn a_taint_that_would_evict_from_a_device_is_no_pass() {
    let rule = |effect| {
        object(
            "DeviceTaintRule",
            "all",
            json!({"deviceSelector": {}, "taint": {"key": "k", "effect": effect}}),
        )
    };
    assert_eq!(charges(&play(&holders(1), &Scenario::new().apply([rule("NoSchedule")]))), [""; 0]);
    assert_eq!(
        charges(&play(&holders(1), &Scenario::new().apply([rule("NoExecute")]))),
        ["warn unknown-outcome"]
    );
}

#[test]
fn applying_a_claim_again_leaves_it_bound() {
    let [claim, volume] = bound("data");
    let volume =
        volume.with("spec/nodeAffinity", spare("", "1Gi", "a")["spec"]["nodeAffinity"].clone());
    let db = mounting("db-0", &["data"]).owned_by("StatefulSet", "db").on("a");
    let cluster =
        cluster().with_all([node("a"), node("b")]).with_all([disk_class(), claim, volume]).with(db);
    let scenario = Scenario::new().apply([volume_claim("data", "2Gi")]).drain(&Nodes::named(["a"]));
    assert_says(play(&cluster, &scenario), "PersistentVolume's node affinity");
}

#[test]
fn a_stateful_sets_claim_that_the_dump_lacks_is_not_made_anew() {
    let claims = json!([{"metadata": {"name": "data"}, "spec": claim_spec("1Gi")}]);
    let set = workload("StatefulSet", 1, pod("")).with("spec/volumeClaimTemplates", claims);
    let db =
        mounting("db-0", &["data-db-0"]).label("app", "db").owned_by("StatefulSet", "db").on("a1");
    let cluster =
        cluster().with_all([zoned("a1"), zoned("b1")]).with_all([disk_class(), set]).with(db);
    for cluster in [cluster.clone(), cluster.with(volume_claim("other", "1Gi"))] {
        let report = play(&cluster, &Scenario::new().drain(&Nodes::named(["a1"])));
        assert_eq!(charges(&report), ["warn unknown-outcome"], "{report}");
        assert_says(json!(report.findings), "PersistentVolumeClaim that is not in the dump");
    }
}

#[test]
fn a_replica_that_needs_a_disk_which_is_attached_elsewhere_is_no_pass() {
    let old = mounting("old", &["data"]).owned_by("ReplicaSet", "old").on("a");
    let cluster = cluster().with_all([node("a"), node("b")]).with_all(bound("data")).with(old);
    let on = |node| {
        let new = mounting("", &["data"]).node_selector("kubernetes.io/hostname", node);
        charges(&play(&cluster, &Scenario::new().apply([workload("Deployment", 1, new)])))
    };
    assert_eq!([on("a"), on("b")], [vec![], vec!["warn unknown-outcome"]]);
    let moved = play(&cluster, &Scenario::new().drain(&Nodes::named(["a"])));
    assert_eq!(charges(&moved), [""; 0], "{moved}");
}

#[test]
fn an_attachment_goes_with_its_pod() {
    // The digest of its handle, driver and node, as the attach controller names it.
    let name = "csi-dfe8d6d760ff80f553d8af3703e42d9b42aa068fc47ec57678b76f044861a0e7";
    let attachment = object(
        "VolumeAttachment",
        name,
        json!({"nodeName": "a", "source": {"persistentVolumeName": "old"}}),
    );
    let cluster = cluster()
        .with(node("a"))
        .with_all([csi_node("a", 1), attachment])
        .with_all([bound("old"), bound("new")].concat())
        .with_all([mounting("old", &["old"]).on("a").bare(), mounting("new", &["new"]).bare()]);
    let report = play(&cluster, &Scenario::new().delete(["Pod default/old"]));
    assert_eq!(report.workload("Pod default/new").map(|it| it.ready), Some(1), "{report}");
}

#[test]
fn an_ephemeral_volumes_storage_comes_back_when_its_pod_has_gone() {
    let scratch =
        json!({"name": "tmp", "ephemeral": {"volumeClaimTemplate": {"spec": claim_spec("1Gi")}}});
    let db = workload("Deployment", 1, pod("").merge(json!({"spec": {"volumes": [scratch]}})));
    let capacity = json!({
        "kind": "CSIStorageCapacity", "metadata": {"name": "all"},
        "storageClassName": "disk", "nodeTopology": {}, "capacity": "1Gi",
    });
    let driver = object("CSIDriver", DISKS, json!({"storageCapacity": true}));
    let cluster =
        cluster().with_all([node("a"), node("b")]).with_all([disk_class(), driver, capacity]);
    let scenario =
        Scenario::new().cordon(&Nodes::named(["b"])).apply([db]).uncordon(&Nodes::named(["b"]));
    let report = play(&cluster, &scenario.drain(&Nodes::named(["a"])));
    assert_eq!(report.workload("Deployment default/db").map(|it| it.ready), Some(1), "{report}");
    assert_says(json!(report.events), "did not have enough free storage");
}

#[test]
fn the_cluster_that_a_trial_leaves_still_has_its_devices_in_use() {
    let (scratch, devices) =
        (Scratch::default(), [gpu_class(), slice("a", [model("x")]), template("t", [gpus(1)])]);
    let items = [&[json!(node("a"))][..], &devices].concat();
    let dump = scratch.write("dump.json", json!({"kind": "List", "items": items}).to_string());
    let steps =
        json!({"steps": [{"apply": {"objects": [workload("Deployment", 1, claiming("", "t"))]}}]});
    let (scenario, after) =
        (scratch.write("steps.json", steps.to_string()), scratch.path("after.json"));
    kubetrial(["trial", "--cluster", &dump, "--scenario", &scenario, "--write-cluster", &after])
        .exits(0);
    let next = scratch.write("next.json", json!(claiming("next", "t")).to_string());
    assert_says(
        kubetrial(["schedule", "--cluster", &after, "--pod", &next]).stdout,
        "cannot allocate all claims",
    );
}
