//! Small clusters and policies for the tests of the bundled plugins.

use kubetrial::testing;
use serde_json::{Value, json};
use support::{Run, Scratch, kubetrial};

const BALANCE: [&str; 4] = [
    "LowNodeUtilization",
    "HighNodeUtilization",
    "RemoveDuplicates",
    "RemovePodsViolatingTopologySpreadConstraint",
];

/// A node with 4 cores, in a zone of the same name.
pub fn node(name: &str, patch: Value) -> Value {
    json!(testing::node(name).label("zone", name).merge(patch))
}

/// A running pod of `shop/web` that is a day old and requests one core.
pub fn pod(name: &str, node: &str, patch: Value) -> Value {
    let born = "2026-01-01T00:00:00Z";
    let pod = testing::pod(&format!("shop/{name}"))
        .on(node)
        .owned_by("ReplicaSet", "web")
        .label("app", "web")
        .priority(0)
        .requests("cpu", "1")
        .merge(json!({"metadata": {"creationTimestamp": born}, "status": {"startTime": born}}));
    json!(pod.merge(patch))
}

/// Pods `web-0` and up on one node.
pub fn pods(count: usize, node: &str, patch: Value) -> Vec<Value> {
    (0..count).map(|place| pod(&format!("web-{place}"), node, patch.clone())).collect()
}

/// One strategy on a cluster that has the nodes `a` and `b`, unless it names its own.
pub struct Case {
    objects: Vec<Value>,
    policy: Value,
}

impl Case {
    pub fn new(plugin: &str, args: Value, mut objects: Vec<Value>) -> Self {
        for name in ["a", "b"] {
            if !objects.iter().any(|o| o["kind"] == "Node" && o["metadata"]["name"] == name) {
                objects.push(node(name, json!({})));
            }
        }
        let point = if BALANCE.contains(&plugin) { "balance" } else { "deschedule" };
        let profile = json!({
            "name": "main",
            "pluginConfig": [{"name": "DefaultEvictor", "args": {}}, {"name": plugin, "args": args}],
            "plugins": {point: {"enabled": [plugin]}},
        });
        let policy = json!({
            "apiVersion": "descheduler/v1alpha2", "kind": "DeschedulerPolicy", "profiles": [profile],
        });
        Self { objects, policy }
    }

    pub fn evictor(mut self, args: Value) -> Self {
        self.policy["profiles"][0]["pluginConfig"][0]["args"] = args;
        self
    }

    /// Sets a key at the top of the policy.
    pub fn policy(mut self, key: &str, value: Value) -> Self {
        self.policy[key] = value;
        self
    }

    pub fn run(&self, flags: &[&str]) -> Run {
        let scratch = Scratch::default();
        let list = json!({"apiVersion": "v1", "kind": "List", "items": self.objects});
        let cluster = scratch.write("cluster.json", list.to_string());
        let policy = scratch.write("policy.json", self.policy.to_string());
        let inputs = ["--cluster", &cluster, "--policy", &policy, "--now", "2026-01-02T00:00:00Z"];
        kubetrial(["deschedule"].iter().chain(&inputs).chain(flags))
    }

    /// One key of each eviction, in order.
    pub fn evictions(&self, key: &str) -> Vec<String> {
        let report = self.run(&["-o", "json"]).exits(0).json();
        let evictions = report["evictions"].as_array().expect("a list of evictions");
        evictions.iter().map(|eviction| eviction[key].as_str().expect(key).into()).collect()
    }

    /// The names of the evicted pods, in order.
    pub fn evicted(&self) -> Vec<String> {
        self.evictions("pod").iter().map(|pod| pod.replace("shop/", "")).collect()
    }

    /// The text report.
    pub fn report(&self) -> String {
        self.run(&[]).exits(0).stdout
    }

    pub fn explain(&self, pod: &str) -> String {
        self.run(&["--explain", &format!("shop/{pod}")]).exits(0).stdout
    }

    /// The message with which the policy is refused.
    pub fn refusal(&self) -> String {
        self.run(&[]).exits(2).stderr
    }
}
