//! What the bundled plugins tell the operator: reasons, remarks, notes and faults in args.

use serde_json::{Value, json};
use support::assert_says;

use crate::plugins_rig::{Case, node, pod, pods};

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";

/// A strategy, what it says of the pods that it evicts, and what it says of the pod `calm`.
struct Wording {
    case: Case,
    reason: &'static str,
    remark: &'static str,
}

fn wording(plugin: &str, args: Value, mut objects: Vec<Value>, says: [&'static str; 2]) -> Wording {
    let young = json!({"metadata": {"creationTimestamp": "2026-01-01T23:58:30Z"}});
    objects.push(pod("calm", "b", young));
    Wording { case: Case::new(plugin, args, objects), reason: says[0], remark: says[1] }
}

fn wordings() -> Vec<Wording> {
    let in_b = json!({"matchExpressions": [{"key": "zone", "operator": "In", "values": ["b"]}]});
    let web = json!({"matchLabels": {"app": "web"}});
    let affinity = |affinity: Value| json!({"spec": {"affinity": affinity}});
    let drained = json!({"spec": {"taints": [{"key": "drain", "effect": "NoSchedule"}]}});
    let spread = json!({
        "maxSkew": 1, "topologyKey": "zone", "whenUnsatisfiable": "DoNotSchedule", "labelSelector": web,
    });
    vec![
        wording(
            "PodLifeTime",
            json!({"maxPodLifeTimeSeconds": 5400, "states": ["Running"]}),
            pods(1, "a", json!({})),
            ["is 1d old, over the limit of 1h30m, and is in state Running", "is 1m30s old, within"],
        ),
        wording(
            "RemoveFailedPods",
            json!({}),
            pods(1, "a", json!({"status": {"phase": "Failed", "reason": "Evicted"}})),
            ["has failed (Evicted)", "has not failed"],
        ),
        wording(
            "RemovePodsHavingTooManyRestarts",
            json!({"podRestartThreshold": 5}),
            pods(
                1,
                "a",
                json!({"status": {"containerStatuses": [{"name": "c", "restartCount": 7}]}}),
            ),
            ["has restarted 7 times, and the threshold is 5", "has restarted 0 times"],
        ),
        wording(
            "RemovePodsViolatingNodeTaints",
            json!({}),
            vec![node("a", drained), pod("web-0", "a", json!({}))],
            ["does not tolerate taint drain:NoSchedule", "its node has no taint that counts"],
        ),
        wording(
            "RemovePodsViolatingNodeAffinity",
            json!({"nodeAffinityType": [REQUIRED]}),
            pods(
                1,
                "a",
                affinity(json!({"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [in_b]}}})),
            ),
            [
                "its node does not meet its required node affinity or nodeSelector",
                "has no required node affinity",
            ],
        ),
        wording(
            "RemovePodsViolatingNodeAffinity",
            json!({"nodeAffinityType": [PREFERRED]}),
            pods(
                1,
                "a",
                affinity(json!({"nodeAffinity": {PREFERRED: [{"weight": 9, "preference": in_b}]}})),
            ),
            [
                "its preferred node affinity scores its node 0 and another 9",
                "has no preferred node affinity",
            ],
        ),
        wording(
            "RemovePodsViolatingInterPodAntiAffinity",
            json!({}),
            pods(
                2,
                "a",
                affinity(
                    json!({"podAntiAffinity": {REQUIRED: [{"topologyKey": "zone", "labelSelector": web}]}}),
                ),
            ),
            [
                "its anti-affinity rules out shop/web-1 on node a",
                "has no required pod anti-affinity",
            ],
        ),
        wording(
            "RemoveDuplicates",
            json!({}),
            pods(3, "a", json!({})),
            [
                "its node has 3 pods of ReplicaSet web, and an even spread allows 2",
                "has no evictable duplicate on its node",
            ],
        ),
        wording(
            "RemovePodsViolatingTopologySpreadConstraint",
            json!({}),
            pods(3, "a", json!({"spec": {"topologySpreadConstraints": [spread]}})),
            [
                "zone=a has 3 matching pods and another domain 1, which is over maxSkew 1",
                "the skew over zone is 2",
            ],
        ),
        wording(
            "LowNodeUtilization",
            json!({"thresholds": {"cpu": 30}, "targetThresholds": {"cpu": 62.5}}),
            pods(3, "a", json!({})),
            ["its node is overused: cpu is at 75%, above 62.5%", "its node is at cpu 25%"],
        ),
        wording(
            "HighNodeUtilization",
            json!({"thresholds": {"cpu": 30}}),
            vec![pod("web-0", "a", json!({})), pod("web-1", "b", json!({}))],
            ["its node is underused: cpu 25%", "its node is at cpu 50%"],
        ),
    ]
}

#[test]
fn each_strategy_says_why_it_evicts_and_why_it_does_not() {
    for Wording { case, reason, remark } in wordings() {
        assert_eq!(case.evictions("reason"), [reason]);
        assert_says(case.explain("calm"), remark);
    }
}

#[test]
fn node_fit_counts_its_reasons_over_the_other_nodes() {
    let small = || json!({"status": {"allocatable": {"cpu": "500m"}}});
    let objects = vec![
        node("b", json!({"spec": {"unschedulable": true}})),
        node("c", small()),
        node("d", small()),
        pod("web-0", "a", json!({})),
    ];
    let case = Case::new("PodLifeTime", json!({"maxPodLifeTimeSeconds": 1}), objects)
        .evictor(json!({"nodeFit": true}));
    let explanation = case.explain("web-0");
    for line in ["2 nodes: insufficient cpu", "1 node: node is cordoned", "it fits no other node"] {
        assert_says(&explanation, line);
    }
}

#[test]
fn a_strategy_that_has_nothing_to_do_says_so() {
    let low = |low: u32, high: u32, least: u32| json!({"thresholds": {"cpu": low}, "targetThresholds": {"cpu": high}, "numberOfNodes": least});
    let cases = [
        ("LowNodeUtilization", low(10, 50, 0), "no node is underused (at or below cpu 10%)"),
        ("LowNodeUtilization", low(30, 50, 1), "only 1 node underused, and numberOfNodes is 1"),
        ("LowNodeUtilization", low(30, 80, 0), "no node is overused (above cpu 80%)"),
        ("LowNodeUtilization", low(25, 25, 0), "the destination nodes have no cpu to spare"),
        ("HighNodeUtilization", json!({"thresholds": {"cpu": 80}}), "every node is underused"),
        ("RemovePodsViolatingNodeTaints", json!({}), "no node has a taint that counts"),
        ("RemovePodsViolatingNodeTaints", json!({"includedTaints": []}), "is an empty list"),
        (
            "RemovePodsViolatingNodeAffinity",
            json!({"nodeAffinityType": ["hard"]}),
            "hard is ignored",
        ),
        ("RemovePodsViolatingTopologySpreadConstraint", json!({}), "no pod has a DoNotSchedule"),
    ];
    for (plugin, args, note) in cases {
        let objects = [pods(3, "a", json!({})), vec![pod("calm", "b", json!({}))]].concat();
        assert_says(Case::new(plugin, args, objects).report(), note);
    }
}

#[test]
fn a_fault_in_args_names_the_key() {
    let bad_selector = json!({"matchExpressions": [{"key": "a", "operator": "In"}]});
    let strategies = [
        ("PodLifeTime", json!({"states": ["Runing"]}), "states: unknown variant `Runing`"),
        (
            "PodLifeTime",
            json!({"conditions": [{"type": "Ready"}, {}]}),
            "conditions[1]: set one of",
        ),
        ("PodLifeTime", json!({"exitCodes": [1, "2"]}), "exitCodes[1]: expected a whole number"),
        ("RemoveFailedPods", json!({"labelSelector": bad_selector}), "labelSelector: "),
        (
            "RemoveFailedPods",
            json!({"labelSelector": {"app": "a"}}),
            "labelSelector: unknown field",
        ),
        ("RemoveDuplicates", json!({"namespaces": {"includes": []}}), "namespaces: unknown field"),
        (
            "HighNodeUtilization",
            json!({"thresholds": {"cpu": 101}}),
            "thresholds.cpu: must be from",
        ),
        ("HighNodeUtilization", json!({"thresholds": {"cpu": "5%"}}), "thresholds.cpu: expected a"),
    ];
    for (plugin, args, fault) in strategies {
        assert_says(Case::new(plugin, args, vec![]).refusal(), fault);
    }
    let twice = json!({"extraEnabled": ["PodsWithPVC", "PodsWithPVC"]});
    let evictors = [
        (json!({"noEvictionPolicy": "Always"}), "noEvictionPolicy: unknown variant"),
        (json!({"podProtections": twice}), "extraEnabled: PodsWithPVC is listed twice"),
        (json!({"priorityThreshold": {"name": "absent"}}), "priorityThreshold: "),
    ];
    for (args, fault) in evictors {
        assert_says(
            Case::new("RemoveDuplicates", json!({}), vec![]).evictor(args).refusal(),
            fault,
        );
    }
}

#[test]
fn a_key_with_nothing_after_it_is_absent() {
    let args = json!({"maxPodLifeTimeSeconds": 60, "labelSelector": null, "states": null});
    assert_eq!(Case::new("PodLifeTime", args, pods(1, "a", json!({}))).evicted(), ["web-0"]);
}
