//! No image runs here, but Helm installs the chart, and the binary runs as its pods would.

use std::collections::BTreeSet;
use std::io::Write;
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use support::{Run, assert_says};

use crate::harness::{Plane, Process, each, evicted, fetch, our_pod, text};

/// Mounts the folder that is its first argument where a pod has its service account.
const IN_A_POD: &str = r#"mount -t tmpfs none /var/run && mkdir -p /var/run/secrets/kubernetes.io &&
ln -s "$0" /var/run/secrets/kubernetes.io/serviceaccount && exec "$@""#;

fn unshared() -> Command {
    let mut unshare = Command::new("unshare");
    unshare.args(["--user", "--map-root-user", "--mount"]);
    unshare
}

/// The binary with a service account's credentials, which it finds as it does in a pod.
fn with_account(plane: &Plane, account: &str) -> Command {
    let mut binary = support::command();
    if !unshared().arg("true").output().is_ok_and(|it| it.status.success()) {
        // Unlike `eprintln!`, this shows when the test passes.
        let note = "NOT TESTED: in-pod credentials, since `unshare --user --mount` fails here";
        writeln!(std::io::stderr(), "{note}").unwrap();
        binary.env("KUBECONFIG", plane.account(account));
        return binary;
    }
    let certificate = std::fs::read_to_string(plane.file("tls.crt")).unwrap();
    for (name, content) in [
        ("token", plane.token_of(account)),
        ("ca.crt", certificate),
        ("namespace", "kubetrial".into()),
    ] {
        plane.files.write(&format!("{account}/{name}"), content);
    }
    let mut pod = unshared();
    pod.args(["sh", "-c", IN_A_POD, &plane.files.path(account)]).arg(binary.get_program());
    pod.envs(binary.get_envs().filter_map(|(name, value)| Some((name, value?))));
    pod.env_remove("KUBECONFIG").env("HOME", plane.files.path("home"));
    pod.env("KUBERNETES_SERVICE_HOST", "127.0.0.1")
        .env("KUBERNETES_SERVICE_PORT", plane.port.to_string());
    pod
}

/// The container's arguments, with the mounted files and the pod's address replaced.
fn container(plane: &Plane, pod_spec: &Value) -> Command {
    let container = &pod_spec["containers"][0];
    let root = plane.files.path("root");
    for volume in each(&pod_spec["volumes"]).filter(|it| it["configMap"].is_object()) {
        let mount =
            each(&container["volumeMounts"]).find(|it| it["name"] == volume["name"]).unwrap();
        let name = text(&volume["configMap"]["name"]);
        let map = plane.get(&format!("/api/v1/namespaces/kubetrial/configmaps/{name}"));
        let files = |key: &str| map[key].as_object().into_iter().flatten();
        let plain = files("data").map(|(file, it)| (file, text(it).into_bytes()));
        let binary =
            files("binaryData").map(|(file, it)| (file, BASE64_STANDARD.decode(text(it)).unwrap()));
        for (file, content) in plain.chain(binary) {
            plane.files.write(&format!("root{}/{file}", text(&mount["mountPath"])), content);
        }
    }
    let mut command = with_account(plane, &text(&pod_spec["serviceAccountName"]));
    command.args(each(&container["args"]).map(|arg| match text(arg) {
        arg if arg.starts_with("--listen=") => "--listen=127.0.0.1:0".to_owned(),
        arg => arg.replace("=/etc/", &format!("={root}/etc/")),
    }));
    command
}

/// Runs a Deployment's container until it logs this, and tries its probes.
fn start(plane: &Plane, name: &str, phrase: &str) -> Process {
    let deployment = plane.get(&format!("/apis/apps/v1/namespaces/kubetrial/deployments/{name}"));
    let pod_spec = &deployment["spec"]["template"]["spec"];
    let mut process = Process::start(&mut container(plane, pod_spec));
    process.logs(phrase);
    for probe in ["startupProbe", "livenessProbe", "readinessProbe"] {
        let path = text(&pod_spec["containers"][0][probe]["httpGet"]["path"]);
        assert_eq!(fetch(&(process.url() + &path)).0, 200);
    }
    assert!(!process.log().contains("warning"), "{}", process.log());
    process
}

/// The resources on which an account may do more in a namespace than read.
fn writable(plane: &Plane, account: &str, namespace: &str) -> Vec<String> {
    let user = format!("system:serviceaccount:kubetrial:{account}");
    let rules =
        plane.kubectl(&format!("auth can-i --list --no-headers -n {namespace} --as {user}")).stdout;
    assert!(!rules.contains("secrets"), "{rules}");
    let writes = (rules.lines())
        .filter(|rule| !rule.starts_with("selfsubject"))
        .filter(|rule| !["[list watch]", "[list]", "[get]"].iter().any(|it| rule.ends_with(it)));
    Vec::from_iter(BTreeSet::from_iter(
        writes.filter_map(|rule| Some(rule.split_once(' ')?.0.to_owned())),
    ))
}

#[test]
fn it_changes_nothing_until_it_is_told_to_and_has_no_other_rights() {
    let plane = Plane::start();
    plane.add_drained_pods(&["bank/api-0", "shop/web-0"]);
    plane.add_pending(our_pod("shop/new-0", "1"));
    plane.install_chart(json!({"scheduler": {"enabled": true}}));
    for (name, phrase) in [("own-descheduler", "cycle done"), ("own-scheduler", "following ")] {
        start(&plane, name, phrase).terminate().exits(0);
        for namespace in ["kubetrial", "shop"] {
            assert_eq!(writable(&plane, name, namespace), [""; 0]);
        }
    }
    assert_eq!(plane.survivors(), ["bank/api-0", "shop/new-0", "shop/web-0"]);
    assert!(plane.pod("shop/new-0")["spec"]["nodeName"].is_null());

    plane.install_chart(json!({
        "descheduler": {"evict": true, "namespaces": ["shop"]},
        "scheduler": {"enabled": true, "bind": true},
    }));
    start(&plane, "own-descheduler", "cycle done").terminate().exits(0);
    assert_eq!(plane.survivors(), ["bank/api-0", "shop/new-0"]);
    assert_eq!(
        writable(&plane, "own-descheduler", "shop"),
        ["events.events.k8s.io", "pods/eviction"]
    );
    assert_eq!(writable(&plane, "own-descheduler", "bank"), [""; 0]);
    let _scheduler = start(&plane, "own-scheduler", "following ");
    assert_eq!(plane.node_of("shop/new-0"), "new");

    // A cron job, with a policy as the descheduler's own chart takes it, and a plugin of one's own.
    plane.kubectl(&format!(
        "-n kubetrial create configmap plugins --from-file=own.wasm={}",
        crate::harness::guest()
    ));
    let profile = json!({"name": "{{ .Release.Name }}", "pluginConfig": [{"name": "Grab"}], "plugins": {"deschedule": {"enabled": ["Grab"]}}});
    plane.install_chart(json!({
        "kind": "CronJob",
        "deschedulerPolicy": {"maxNoOfPodsToEvictTotal": 5, "profiles": [profile]},
        "descheduler": {"plugins": ["own.wasm"], "namespaces": ["bank"]},
        "pluginConfigMap": "plugins",
        "pluginPullSecret": "logins",
        "tolerations": [{"operator": "Exists"}],
    }));
    let job = plane.get("/apis/batch/v1/namespaces/kubetrial/cronjobs/own-descheduler");
    let mut job = container(&plane, &job["spec"]["jobTemplate"]["spec"]["template"]["spec"]);
    let report = Run::from(job.args(["-o", "json"]).output().unwrap()).exits(0).json();
    assert_eq!(
        (evicted(&report), &report["dryRun"]),
        (vec!["bank/api-0".to_owned()], &json!(true))
    );
    assert_eq!(report["evictions"][0]["profile"], "own");

    // The text "false" would count as true, and a misspelt safeguard as none.
    for value in ["--set-string=descheduler.evict=false", "--set=descheduler.namespace=shop"] {
        let refused =
            plane.helm(&["template", "charts/kubetrial", "--set=image.repository=any", value]);
        assert_says(refused.exits(1).stderr, "schema");
    }
}
