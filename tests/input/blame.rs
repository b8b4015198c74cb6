//! A pod's invalid selector is the pod's fault, and no plugin's.

use kubetrial::testing::{PodBuilder, pod};
use serde_json::{Value, json};
use support::{Scratch, assert_says, kubetrial};

use crate::draining::{objects, policy, run};

/// Each with the key that is at fault.
fn specs() -> [(Value, &'static str); 3] {
    let no_values = json!({"matchExpressions": [{"key": "app", "operator": "In"}]});
    let spread = json!({"maxSkew": 1, "topologyKey": "zone", "whenUnsatisfiable": "DoNotSchedule", "labelSelector": no_values});
    let term = json!({"topologyKey": "zone", "labelSelector": {"matchLabels": {"app": "a b"}}});
    let preferred = json!([
        {"weight": 1, "podAffinityTerm": {"topologyKey": "zone"}},
        {"weight": 1, "podAffinityTerm": {"topologyKey": "zone", "namespaceSelector": no_values}},
    ]);
    [
        (
            json!({"topologySpreadConstraints": [spread]}),
            "spec.topologySpreadConstraints[0].labelSelector",
        ),
        (
            json!({"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}}),
            "podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution[0].labelSelector",
        ),
        (
            json!({"affinity": {"podAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": preferred}}}),
            "IgnoredDuringExecution[1].podAffinityTerm.namespaceSelector",
        ),
    ]
}

fn dump(scratch: &Scratch, pods: &[PodBuilder]) -> String {
    scratch.write("dump.json", json!([&objects()[..2], pods]).to_string())
}

#[test]
fn a_pending_pod_stays_so_with_its_key_named_and_others_are_placed() {
    for (spec, key) in specs() {
        let scratch = Scratch::default();
        let dump = dump(&scratch, &[pod("shop/odd").merge(json!({"spec": spec})), pod("shop/web")]);
        let report = kubetrial(["schedule", "--cluster", &dump, "-o", "json"]).exits(0).json();
        assert_eq!(report["failures"], json!([]));
        let [odd, web] = [0, 1].map(|place| &report["placements"][place]);
        assert_eq!((&odd["node"], &web["node"]), (&Value::Null, &json!("b")));
        assert_says(&odd["message"], "Pod shop/odd: ");
        assert_says(&odd["message"], key);
    }
}

#[test]
fn a_new_pod_is_refused_with_its_file_and_key() {
    for (spec, key) in specs() {
        let scratch = Scratch::default();
        let odd =
            scratch.write("odd.json", json!(pod("odd").merge(json!({"spec": spec}))).to_string());
        let dump = dump(&scratch, &[]);
        for command in [&["schedule", "--pod"][..], &["fit"]] {
            let error = kubetrial([command, &[&odd, "--cluster", &dump]].concat()).exits(2).stderr;
            assert_says(&error, "odd.json: line 1");
            assert_says(&error, key);
        }
    }
}

#[test]
fn evicting_such_a_pod_fails_the_trial_since_it_would_not_come_back() {
    let (scratch, [(spec, _), ..]) = (Scratch::default(), specs());
    let dump = dump(&scratch, &[pod("shop/odd").on("a").merge(json!({"spec": spec}))]);
    let report = run("trial", &dump, policy()).exits(1).json();
    assert_eq!(report["failures"], json!([]));
    assert_says(&report["findings"], "topologySpreadConstraints[0].labelSelector");
}
