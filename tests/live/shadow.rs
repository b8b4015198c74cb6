//! `run-scheduler` beside the real kube-scheduler, with the right only to read.

use serde_json::{Value, json};
use support::assert_says;

use crate::harness::{Plane, guest, metric, node, pod, wait_for};

#[test]
fn a_shadow_says_where_it_would_have_put_each_pod() {
    let plane = Plane::start();
    plane.install_chart(json!({"scheduler": {"enabled": true}}));
    // Left to itself, kube-scheduler prefers a.
    for (name, rack, cpu) in [("a", "left", "64"), ("b", "right", "8")] {
        let mut node = node(name);
        node["metadata"]["labels"] = json!({"rack": rack});
        node["status"]["allocatable"]["cpu"] = json!(cpu);
        plane.add_node(node);
    }
    let config =
        json!({"profiles": [{"plugins": {"multiPoint": {"enabled": [{"name": "Racks"}]}}}]});
    let flags = format!("-o json --plugin {}", guest());
    let mut shadow = plane.run_scheduler(&plane.account("own-scheduler"), &config, &flags);
    shadow.logs("following 2 nodes");
    let _real = plane
        .component("kube-scheduler", &["--kubeconfig", &plane.admin(), "--leader-elect=false"]);

    let compare = |name: &str, cpu: &str, labels: Value| {
        let key = format!("shop/{name}");
        let mut pod = pod(&key, "");
        pod["metadata"]["labels"] = labels;
        pod["spec"]["containers"][0]["resources"]["requests"]["cpu"] = json!(cpu);
        plane.add_pending(pod);
        let line = wait_for(&key, || {
            let printed = shadow.stdout();
            let lines = serde_json::Deserializer::from_str(&printed).into_iter::<Value>();
            lines.map_while(Result::ok).find(|it| it["pod"] == key)
        });
        (json!([line["result"], line["actualNode"], line["node"]]), line["message"].clone())
    };
    assert_eq!(compare("plain", "2", json!({})).0, json!(["same", "a", "a"]));
    assert_eq!(compare("huge", "99", json!({})).0, json!(["same", null, null]));
    let (result, why) = compare("right", "2", json!({"rack": "right"}));
    assert_eq!((result, why), (json!(["rejected", "a", "b"]), json!("wrong rack (Racks)")));
    let (result, why) = compare("poison", "2", json!({"trap": "yes"}));
    assert_eq!(result, json!(["error", "a", null]));
    assert_says(why, "asked to trap");

    plane.patch("/api/v1/nodes/b", json!({"metadata": {"labels": {"merit": "100"}}}));
    let (mut tried, mut agreed) = (0, 0);
    // Nodes and pods come by watches of their own, and the plugin that trapped is down for a moment.
    wait_for("the label", || {
        tried += 1;
        let (result, _) = compare(&format!("lured-{tried}"), "2", json!({}));
        if result == json!(["different", "a", "b"]) {
            return Some(());
        }
        if result != json!(["error", "a", null]) {
            assert_eq!(result, json!(["same", "a", "a"]));
            agreed += 1;
        }
        None
    });
    let agreement = metric(&shadow.url(), "kubetrial_shadow_agreement_ratio");
    assert_eq!(agreement, f64::from(2 + agreed) / f64::from(4 + tried));
    let log = shadow.terminate().exits(0).stderr;
    assert!(!log.contains("forbidden"), "{log}");
}
