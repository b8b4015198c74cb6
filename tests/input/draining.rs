//! A pod on a tainted node, and the policy that evicts it.

use kubetrial::testing::{node, pod};
use serde_json::{Value, json};
use support::{Run, Scratch, kubetrial};

/// Two nodes, then the pod.
pub fn objects() -> [Value; 3] {
    let tainted = node("a").taint("drain", "", "NoSchedule");
    [json!(tainted), json!(node("b")), json!(pod("shop/web").on("a"))]
}

pub fn policy() -> Value {
    const PLUGIN: &str = "RemovePodsViolatingNodeTaints";
    let plugins = json!({"deschedule": {"enabled": [PLUGIN]}});
    json!({
        "apiVersion": "descheduler/v1alpha2", "kind": "DeschedulerPolicy",
        "profiles": [{"name": "main", "pluginConfig": [{"name": PLUGIN}], "plugins": plugins}],
    })
}

pub fn run(command: &str, dump: &str, policy: impl ToString) -> Run {
    let scratch = Scratch::default();
    let policy = scratch.write("policy.yaml", policy.to_string());
    kubetrial([command, "--cluster", dump, "--policy", &policy, "-o", "json"])
}

pub fn deschedule(dump: &str, policy: impl ToString) -> Run {
    run("deschedule", dump, policy)
}

pub fn evicted(report: &Value) -> Vec<&str> {
    report["evictions"].as_array().unwrap().iter().map(|it| it["pod"].as_str().unwrap()).collect()
}
