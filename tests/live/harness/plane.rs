//! etcd and kube-apiserver on loopback, for the length of one test.

use std::fs::read_to_string;
use std::net::TcpListener;
use std::process::Command;
use std::sync::{Mutex, MutexGuard, PoisonError};

use serde_json::{Value, json};
use support::{Run, Scratch};

use super::process::{Process, signal};
use super::{answer, client, each, text, wait_until};

/// One at a time: each takes half a gigabyte, and most of a core while it starts.
static TURN: Mutex<()> = Mutex::new(());

pub struct Plane {
    pub files: Scratch,
    pub port: u16,
    token: String,
    agent: ureq::Agent,
    _turn: MutexGuard<'static, ()>,
}

/// The first of three free ports in a row, below those that the system hands out by itself.
pub fn free_ports() -> u16 {
    let is_free = |port| TcpListener::bind(("127.0.0.1", port)).is_ok();
    let mut candidates = std::iter::repeat_with(|| fastrand::u16(20_000..30_000)).take(100);
    candidates.find(|base| (*base..base + 3).all(is_free)).expect("free ports")
}

impl Plane {
    /// An empty cluster with the namespaces `shop` and `bank`.
    pub fn start() -> Self {
        let turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        let (files, port) = (Scratch::default(), free_ports());
        let mut plane =
            Self { files, port, token: String::new(), agent: client(None), _turn: turn };
        plane.up();
        plane.token = read_to_string(plane.file("token")).unwrap().trim().to_owned();
        plane.agent = client(Some(&plane.file("tls.crt")));
        for name in ["shop", "bank"] {
            plane.create("/api/v1/namespaces", json!({"metadata": {"name": name}}));
        }
        for name in ["shop", "bank", "default"] {
            let accounts = format!("/api/v1/namespaces/{name}/serviceaccounts");
            plane.create(&accounts, json!({"metadata": {"name": "default"}}));
        }
        plane
    }

    /// A file that `tools/control-plane` wrote.
    pub fn file(&self, name: &str) -> String {
        self.files.path(&format!("plane/{name}"))
    }

    fn script(&self, verb: &str) -> Command {
        let mut command = Command::new(support::repository("tools/control-plane"));
        command.args([verb, &self.file("")]);
        command
    }

    pub fn up(&self) {
        let up = self.script("up").args(["--port-base", &self.port.to_string()]).output();
        let up = Run::from(up.unwrap());
        assert_eq!(up.status, Some(0), "{}`make test-live` installs the programs", up.stderr);
    }

    /// Stops the control plane, which keeps its objects for the next `up`.
    pub fn down(&self) {
        Run::from(self.script("down").output().unwrap()).exits(0);
    }

    pub fn signal_api_server(&self, name: &str) {
        let pid = read_to_string(self.file("kube-apiserver.pid")).unwrap();
        signal(pid.trim().parse().unwrap(), name);
    }

    /// The administrator's kubeconfig.
    pub fn admin(&self) -> String {
        self.file("kubeconfig")
    }

    /// Runs kubectl as the administrator. The arguments are split at spaces.
    #[track_caller]
    pub fn kubectl(&self, args: &str) -> Run {
        let mut kubectl = Command::new("kubectl");
        kubectl.args(["--kubeconfig", &self.admin(), "--cache-dir", &self.file("kubectl")]);
        let output = kubectl.args(args.split(' ')).current_dir(support::repository("")).output();
        Run::from(output.unwrap()).exits(0)
    }

    /// Starts kube-scheduler or kube-controller-manager, with no port of its own.
    pub fn component(&self, program: &str, args: &[&str]) -> Process {
        Process::start(Command::new(program).arg("--secure-port=0").args(args))
    }

    /// Applies the shipped kustomization, and gives the kubeconfig of its service account.
    pub fn deploy(&self) -> String {
        self.kubectl("apply -k examples/deploy");
        self.account("kubetrial")
    }

    /// Runs Helm as the administrator, in the namespace `kubetrial`.
    pub fn helm(&self, args: &[&str]) -> Run {
        let mut helm = Command::new("helm");
        helm.args(["--kubeconfig", &self.admin(), "--namespace", "kubetrial"]).args(args);
        helm.env("HOME", self.files.path("home")).current_dir(support::repository(""));
        helm.output().unwrap().into()
    }

    /// A new token of a service account in the namespace `kubetrial`.
    pub fn token_of(&self, account: &str) -> String {
        let path = format!("/api/v1/namespaces/kubetrial/serviceaccounts/{account}/token");
        text(&self.create(&path, json!({"spec": {}}))["status"]["token"])
    }

    /// A kubeconfig with such a token.
    pub fn account(&self, name: &str) -> String {
        let token = self.token_of(name);
        let config = read_to_string(self.admin()).unwrap().replace(&self.token, &token);
        let config = config.replace("user: admin}", "user: admin, namespace: kubetrial}");
        self.files.write(&format!("{}.kubeconfig", fastrand::u64(..)), config)
    }

    pub fn request(&self, method: &str, path: &str, body: &Value) -> (u16, String) {
        let media = if method == "PATCH" { "merge-patch+json" } else { "json" };
        let request = ureq::http::Request::builder()
            .method(method)
            .uri(format!("https://127.0.0.1:{}{path}", self.port))
            .header("Authorization", format!("Bearer {}", self.token))
            .header("Content-Type", format!("application/{media}"));
        answer(match body {
            Value::Null => self.agent.run(request.body(()).unwrap()),
            _ => self.agent.run(request.body(body.to_string()).unwrap()),
        })
    }

    #[track_caller]
    fn succeed(&self, method: &str, path: &str, body: &Value) -> Value {
        let (status, answer) = self.request(method, path, body);
        assert!(matches!(status, 200..300), "{method} {path}: {status} {answer}");
        serde_json::from_str(&answer).unwrap()
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.succeed("GET", path, &Value::Null)
    }

    #[track_caller]
    pub fn create(&self, path: &str, object: Value) -> Value {
        self.succeed("POST", path, &object)
    }

    #[track_caller]
    pub fn patch(&self, path: &str, change: Value) -> Value {
        self.succeed("PATCH", path, &change)
    }

    #[track_caller]
    pub fn delete(&self, path: &str) {
        self.succeed("DELETE", &format!("{path}?gracePeriodSeconds=0"), &Value::Null);
    }

    /// Adds a custom resource, and gives the path of its API version.
    pub fn define(&self, group: &str, version: &str, names: [&str; 2], scope: &str) -> String {
        let [kind, plural] = names;
        let schema = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
        let definition = json!({
            "metadata": {
                "name": format!("{plural}.{group}"),
                "annotations": {"api-approved.kubernetes.io": "unapproved, for a test"},
            },
            "spec": {
                "group": group,
                "scope": scope,
                "names": {"kind": kind, "plural": plural},
                "versions": [{"name": version, "served": true, "storage": true,
                              "schema": {"openAPIV3Schema": schema}}],
            },
        });
        self.create("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", definition);
        let path = format!("/apis/{group}/{version}");
        wait_until(kind, || self.request("GET", &path, &Value::Null).1.contains(kind));
        path
    }

    /// The audit log's entries for a resource or subresource, in the order of their arrival.
    pub fn audited(&self, resource: &str) -> Vec<Value> {
        let log = read_to_string(self.file("audit.log")).unwrap_or_default();
        let mut entries: Vec<Value> =
            log.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
        entries.retain(|entry| {
            let target = &entry["objectRef"];
            target["resource"] == resource || target["subresource"] == resource
        });
        entries.sort_by_key(|entry| text(&entry["requestReceivedTimestamp"]));
        entries
    }

    /// The pods that are neither gone nor terminating, as `namespace/name`, sorted.
    pub fn survivors(&self) -> Vec<String> {
        let pods = self.get("/api/v1/pods");
        each(&pods["items"])
            .map(|pod| &pod["metadata"])
            .filter(|pod| pod["deletionTimestamp"].is_null())
            .map(|pod| format!("{}/{}", text(&pod["namespace"]), text(&pod["name"])))
            .collect()
    }
}

impl Drop for Plane {
    fn drop(&mut self) {
        // Nothing is kept, so there is no need to wait for a clean stop.
        if std::fs::exists(self.file("kube-apiserver.pid")).unwrap_or(false)
            && !std::thread::panicking()
        {
            self.signal_api_server("KILL");
        }
        let _ = self.script("down").output();
    }
}
