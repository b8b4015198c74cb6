//! Nodes, pods and budgets, with the status that a kubelet or controller would give them.

use serde_json::{Value, json};

use super::{Plane, each, text, wait_for};

/// A ready node with 8 CPUs.
pub fn node(name: &str) -> Value {
    let room = json!({"cpu": "8", "memory": "32Gi", "pods": "1000"});
    json!({
        "metadata": {"name": name, "labels": {"kubernetes.io/hostname": name}},
        "spec": {"taints": []},
        "status": {
            "capacity": room,
            "allocatable": room,
            "conditions": [{"type": "Ready", "status": "True"}],
        },
    })
}

/// A node with a taint that no pod tolerates.
pub fn drained(name: &str) -> Value {
    let mut node = node(name);
    node["spec"]["taints"] = json!([{"key": "drain", "effect": "NoSchedule"}]);
    node
}

/// The pod `NAMESPACE/APP-N` of the ReplicaSet `APP`, on a node or, with "", on none.
pub fn pod(key: &str, node: &str) -> Value {
    let (namespace, name) = key.split_once('/').unwrap();
    let app = name.split('-').next().unwrap();
    let owner = json!({
        "apiVersion": "apps/v1", "kind": "ReplicaSet", "name": app, "uid": app, "controller": true,
    });
    json!({
        "metadata": {
            "namespace": namespace, "name": name, "labels": {"app": app}, "ownerReferences": [owner],
        },
        "spec": {
            "nodeName": node,
            "automountServiceAccountToken": false,
            "containers": [{"name": "main", "image": "app", "resources": {"requests": {"cpu": "100m"}}}],
        },
    })
}

/// A pod that the API server takes, but that names more resources than kubetrial reads.
pub fn oversized(key: &str, node: &str) -> Value {
    let mut pod = pod(key, node);
    let limits = (0..300).map(|number| (format!("example.com/r{number}"), "1"));
    pod["spec"]["containers"][0]["resources"] = json!({"limits": Value::from_iter(limits)});
    pod
}

/// A policy that runs one Deschedule plugin.
pub fn policy(plugin: &str) -> Value {
    json!({
        "apiVersion": "descheduler/v1alpha2",
        "kind": "DeschedulerPolicy",
        "profiles": [{
            "name": "main",
            "pluginConfig": [{"name": plugin}],
            "plugins": {"deschedule": {"enabled": [plugin]}},
        }],
    })
}

fn path_of(pod: &Value) -> String {
    let [namespace, name] = ["namespace", "name"].map(|key| text(&pod["metadata"][key]));
    format!("/api/v1/namespaces/{namespace}/pods/{name}")
}

impl Plane {
    pub fn add_node(&self, node: Value) {
        let path = format!("/api/v1/nodes/{}", text(&node["metadata"]["name"]));
        let taints = json!({"spec": node["spec"]});
        self.create("/api/v1/nodes", node);
        // This takes off the not-ready taint that every new node gets.
        self.patch(&path, taints);
    }

    /// Adds a pod that stays Pending, and gives it as the server stored it.
    pub fn add_pending(&self, pod: Value) -> Value {
        self.create(
            &format!("/api/v1/namespaces/{}/pods", text(&pod["metadata"]["namespace"])),
            pod,
        )
    }

    pub fn add_running(&self, pod: Value) -> Value {
        self.mark_running(&self.add_pending(pod))
    }

    pub fn mark_running(&self, pod: &Value) -> Value {
        let status =
            json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]});
        self.patch(&format!("{}/status", path_of(pod)), json!({"status": status}))
    }

    /// Gives the node that a running kube-scheduler chooses for a pod, or why it has none.
    pub fn schedule(&self, pod: Value) -> String {
        let path = path_of(&self.add_pending(pod));
        let outcome = wait_for("the scheduler", || {
            let pod = self.get(&path);
            let condition = each(&pod["status"]["conditions"]).next()?;
            Some(text(pod["spec"].get("nodeName").unwrap_or(&condition["message"])))
        });
        self.delete(&path);
        outcome
    }

    /// The nodes `old`, which is drained, and `new`, with these pods running on `old`.
    pub fn add_drained_pods(&self, pods: &[&str]) {
        self.add_node(drained("old"));
        self.add_node(node("new"));
        for key in pods {
            self.add_running(pod(key, "old"));
        }
    }

    /// A budget for an app in `shop` that has this many pods and allows this many disruptions.
    pub fn add_budget(&self, app: &str, healthy: u32, allowed: u32) {
        let path = "/apis/policy/v1/namespaces/shop/poddisruptionbudgets";
        let spec =
            json!({"minAvailable": healthy - allowed, "selector": {"matchLabels": {"app": app}}});
        self.create(path, json!({"metadata": {"name": app}, "spec": spec}));
        let status = json!({
            "observedGeneration": 1,
            "expectedPods": healthy,
            "currentHealthy": healthy,
            "desiredHealthy": healthy - allowed,
            "disruptionsAllowed": allowed,
        });
        self.patch(&format!("{path}/{app}/status"), json!({"status": status}));
    }

    /// `kubetrial run` with JSON reports. `flags` are split at spaces.
    pub fn run(&self, kubeconfig: &str, policy: &Value, flags: &str) -> std::process::Command {
        let file = self.files.write(&format!("{}.json", fastrand::u64(..)), policy.to_string());
        let mut command = support::command();
        command.args(["run", "-o", "json", "--kubeconfig", kubeconfig, "--policy", &file]);
        command.args(flags.split_whitespace());
        command
    }

    /// The same, run to its end.
    pub fn run_once(&self, kubeconfig: &str, policy: &Value, flags: &str) -> support::Run {
        self.run(kubeconfig, policy, flags).output().unwrap().into()
    }
}
