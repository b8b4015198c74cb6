//! A snapshot holds no secret, and all that a trial needs.

use std::fs::{File, read_dir};

use flate2::read::GzDecoder;
use serde_json::{Value, json};
use support::{Scratch, assert_says, kubetrial, repository};

use crate::harness::{Mock, each, node, oversized, pod, text};

const SECRET: &str = "hunter2-not-for-sharing";

fn of_kind(kind: &str, mut object: Value) -> Value {
    object["kind"] = json!(kind);
    object
}

fn objects_in(file: impl AsRef<std::path::Path>) -> Vec<Value> {
    let opened = File::open(&file).unwrap();
    let dump: Value = match file.as_ref().extension().unwrap() == "gz" {
        true => serde_json::from_reader(std::io::BufReader::new(GzDecoder::new(opened))),
        false => serde_json::from_reader(std::io::BufReader::new(opened)),
    }
    .unwrap();
    each(&dump["items"]).cloned().collect()
}

#[test]
fn free_text_is_dropped_and_named_unless_it_is_asked_for() {
    let copy =
        json!({"spec": {"containers": [{"env": [{"name": "P", "value": SECRET}]}]}}).to_string();
    let cause = format!("kubectl set env deploy/web PASSWORD={SECRET} --record=true");
    let annotated = |key: &str, value: &str| json!({"metadata": {"name": "web", "namespace": "shop", "annotations": {key: value, "tier": "gold"}}});
    let server = Mock::start(vec![
        of_kind("Deployment", annotated("kubernetes.io/change-cause", &cause)),
        of_kind(
            "ReplicationController",
            annotated("openshift.io/encoded-deployment-config", &copy),
        ),
        of_kind(
            "PersistentVolume",
            json!({"metadata": {"name": "share"}, "spec": {"mountOptions": [format!("password={SECRET}")]}}),
        ),
        of_kind(
            "StorageClass",
            json!({"metadata": {"name": "fast"}, "parameters": {"restuserkey": SECRET}}),
        ),
    ]);
    let shared = server.snapshot(&[]);
    assert!(!shared.stdout.contains(SECRET), "{}", shared.stdout);
    assert_eq!(
        (each(&shared.json()["items"]).count(), shared.stdout.matches("gold").count()),
        (4, 2)
    );
    let dropped = json!({
        "fields": ["mountOptions", "parameters"],
        "annotations": ["kubernetes.io/change-cause", "openshift.io/encoded-deployment-config"],
    });
    assert_eq!(shared.json()["metadata"]["dropped"], dropped);
    assert_says(&shared.stderr, "dropped the fields mountOptions, parameters; --keep");
    let kept = server.snapshot(&["--keep", "parameters", "--keep", "openshift.io/*"]);
    assert_eq!(kept.stdout.matches(SECRET).count(), 2);

    let listed: Vec<_> = server.requests().into_iter().map(|it| it.resource).collect();
    for kind in [
        "resourcequotas",
        "limitranges",
        "runtimeclasses",
        "csinodes",
        "resourceslices",
        "resourceclaims",
    ] {
        assert!(listed.iter().any(|it| it == kind), "no {kind} in {listed:?}");
    }
}

#[test]
fn the_recorded_clusters_lose_no_field_that_bears_on_a_pods_place() {
    let folders = ["consequences", "deschedule", "schedule"]
        .map(|it| repository(&format!("tests/conformance/{it}/clusters")));
    let files = folders.iter().flat_map(|folder| read_dir(folder).unwrap());
    // A few of each kind and of each cluster have all of its fields.
    let objects = files.flat_map(|file| objects_in(file.unwrap().path()).into_iter().take(150));
    let dropped = Mock::start(objects.collect()).snapshot(&[]).json()["metadata"]["dropped"].take();
    let expected = "$patch address architecture bootID clusterIP clusterIPs containerID \
        containerRuntimeVersion description fieldPath handler hostIP hostname imageID ip ipFamilies \
        kernelVersion kubeProxyVersion machineID message mountPath nodeID operatingSystem osImage \
        path podIP scheme serviceAccount sessionAffinity systemUUID terminationMessagePath value";
    assert_eq!(Vec::from_iter(each(&dropped["fields"]).map(text)).join(" "), expected);
}

#[test]
fn a_trial_finds_the_same_once_names_are_replaced() {
    let (server, files) = (
        Mock::start(objects_in(repository("tests/fixtures/production.json.gz"))),
        Scratch::default(),
    );
    let [whole, anonymous] = ["--no-scrub", "--anonymize"].map(|flag| server.snapshot(&[flag]));
    for object in each(&whole.json()["items"])
        .filter(|it| it["kind"] == "Pod" || it["kind"] == "Node")
        .step_by(10)
    {
        let images = each(&object["spec"]["containers"]).map(|it| &it["image"]);
        for name in images.chain([&object["metadata"]["name"]]) {
            assert!(!anonymous.stdout.contains(&text(name)), "{name} is still there");
        }
    }
    let [whole, anonymous] = [whole, anonymous].map(|snapshot| {
        let cluster = files.write("cluster.json", snapshot.stdout);
        let flags = "trial -o json --policy tests/fixtures/hygiene.yaml --seed 0 --rounds 2 --now 2026-12-01T00:00:00Z --cluster";
        let report = kubetrial(flags.split(' ').chain([&*cluster])).json();
        let findings = each(&report["findings"]).map(|it| json!([it["severity"], it["kind"], each(&it["pods"]).count()]));
        let evictions = each(&report["rounds"]).map(|it| json!(each(&it["evictions"]).count()));
        Vec::from_iter(findings.chain(evictions))
    });
    assert!(whole.len() > 2, "{whole:?}");
    assert_eq!(anonymous, whole);
}

#[test]
fn a_pod_that_cannot_be_read_spoils_no_snapshot() {
    let pods = [oversized("bank/odd-0", "a"), pod("shop/web-0", "")].map(|it| of_kind("Pod", it));
    let snapshot = Mock::start([&pods[..], &[of_kind("Node", node("a"))]].concat()).snapshot(&[]);
    assert_says(&snapshot.stderr, "leaving out Pod bank/odd-0");
    let files = Scratch::default();
    let run = kubetrial(["schedule", "--cluster", &files.write("cluster.json", snapshot.stdout)])
        .exits(0);
    assert_says(run.stdout, "shop/web-0");
    assert_says(run.stderr, "this snapshot left out 1 pod");
}
