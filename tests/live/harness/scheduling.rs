//! `run-scheduler` on a plane, and what it does to pods.

use serde_json::{Value, json};

use super::{Plane, Process, each, pod, text, wait_for, wait_until};

pub const PROFILE: &str = "kubetrial";

/// A pending pod that names the profile, and goes at once when it is deleted.
pub fn our_pod(key: &str, cpu: &str) -> Value {
    let mut pod = pod(key, "");
    pod["spec"]["schedulerName"] = json!(PROFILE);
    pod["spec"]["terminationGracePeriodSeconds"] = json!(0);
    pod["spec"]["containers"][0]["resources"]["requests"]["cpu"] = json!(cpu);
    pod
}

/// Null if the pod has none of that type.
pub fn condition(pod: &Value, kind: &str) -> Value {
    each(&pod["status"]["conditions"]).find(|it| it["type"] == kind).cloned().unwrap_or_default()
}

impl Plane {
    /// Installs the chart's scheduler with the right to bind, and gives its account's name.
    pub fn install_scheduler(&self, mut values: Value) -> &'static str {
        (values["enabled"], values["bind"]) = (json!(true), json!(true));
        self.install_chart(json!({"descheduler": {"enabled": false}, "scheduler": values}));
        "own-scheduler"
    }

    /// Installs or upgrades the release `own`, in a namespace that enforces the restricted standard.
    pub fn install_chart(&self, mut values: Value) {
        self.kubectl("apply -f examples/deploy/namespace.yaml");
        values["image"] = json!({"repository": "registry.example.com/kubetrial"});
        let values = self.files.write("values.json", values.to_string());
        let helm = self.helm(&["upgrade", "--install", "own", "charts/kubetrial", "-f", &values]);
        assert_eq!(helm.exits(0).stderr, "", "the API server warns of nothing");
    }

    /// `config` lacks its apiVersion and kind. `flags` are split at spaces.
    pub fn run_scheduler(&self, kubeconfig: &str, config: &Value, flags: &str) -> Process {
        let mut config = config.clone();
        config["apiVersion"] = json!("kubescheduler.config.k8s.io/v1");
        config["kind"] = json!("KubeSchedulerConfiguration");
        let config = self.files.write(&format!("{}.json", fastrand::u64(..)), config.to_string());
        let mut command = support::command();
        command.args(["run-scheduler", "--kubeconfig", kubeconfig, "--config", &config]);
        Process::start(command.arg("--listen=127.0.0.1:0").args(flags.split_whitespace()))
    }

    /// Binds with the rights that the chart gives for these of its `scheduler` values.
    pub fn bind_with(&self, values: Value, flags: &str) -> Process {
        let account = self.account(self.install_scheduler(values.clone()));
        let flags = format!("--bind --leader-elect-resource-name own-scheduler {flags}");
        let mut scheduler = self.run_scheduler(&account, &values["config"], &flags);
        scheduler.logs("following ");
        scheduler
    }

    /// By `NAMESPACE/NAME`.
    pub fn pod(&self, key: &str) -> Value {
        self.get(&format!("/api/v1/namespaces/{}", key.replace('/', "/pods/")))
    }

    #[track_caller]
    pub fn node_of(&self, key: &str) -> String {
        wait_for(&format!("a node for {key}"), || {
            self.pod(key)["spec"]["nodeName"].as_str().map(String::from)
        })
    }

    /// Waits until a pod has been told why it has no node, and gives `REASON: MESSAGE`.
    #[track_caller]
    pub fn why_pending(&self, key: &str) -> String {
        let told = wait_for(&format!("word on {key}"), || {
            Some(condition(&self.pod(key), "PodScheduled")).filter(|it| it["status"] == "False")
        });
        format!("{}: {}", text(&told["reason"]), text(&told["message"]))
    }

    /// Each kind has a watch of its own, so a pod may first be told that its claim is missing.
    #[track_caller]
    pub fn wait_until_told(&self, key: &str, phrase: &str) {
        wait_until(&format!("{key} to be told {phrase:?}"), || {
            self.why_pending(key).contains(phrase)
        });
    }

    /// Waits for an Event about a pod, and gives `TYPE ACTION CONTROLLER: NOTE`.
    #[track_caller]
    pub fn event(&self, key: &str, reason: &str) -> String {
        let (namespace, name) = key.split_once('/').unwrap();
        let event = wait_for(&format!("the Event {reason} of {key}"), || {
            let all = self.get(&format!("/apis/events.k8s.io/v1/namespaces/{namespace}/events"));
            each(&all["items"])
                .find(|it| it["regarding"]["name"] == name && it["reason"] == reason)
                .cloned()
        });
        let [kind, action, controller, note] =
            ["type", "action", "reportingController", "note"].map(|key| text(&event[key]));
        format!("{kind} {action} {controller}: {note}")
    }
}
