//! No image runs here, but the API server checks the manifests, and the binary their arguments.

use std::collections::BTreeSet;

use serde_json::Value;
use support::{Run, assert_says};

use crate::harness::{Plane, Process, each, evicted, fetch, text};

/// The container's arguments, with the mounted policy and the pod's address replaced.
fn command(plane: &Plane, pod_spec: &Value) -> std::process::Command {
    let name = text(&pod_spec["volumes"][0]["configMap"]["name"]);
    let mounted = plane.get(&format!("/api/v1/namespaces/kubetrial/configmaps/{name}"));
    plane.files.write("etc/policy.yaml", text(&mounted["data"]["policy.yaml"]));
    let mut command = support::command();
    command.env("KUBECONFIG", plane.account(&text(&pod_spec["serviceAccountName"])));
    command.args(each(&pod_spec["containers"][0]["args"]).map(|arg| {
        let arg = text(arg).replace("/etc/kubetrial", &plane.files.path("etc"));
        arg.replace("0.0.0.0:10258", "127.0.0.1:0")
    }));
    command
}

#[test]
fn the_shipped_workloads_are_accepted_and_their_arguments_work() {
    let plane = Plane::start();
    for folder in ["", "cronjob", "scheduler"] {
        // The namespace warns of any pod template that breaks the restricted Pod Security Standard.
        plane.kubectl(&format!("apply --warnings-as-errors -k examples/deploy/{folder}"));
    }
    plane.add_drained_pods(&["shop/web-0"]);

    let cron_job = plane.get("/apis/batch/v1/namespaces/kubetrial/cronjobs/kubetrial");
    let mut job = command(&plane, &cron_job["spec"]["jobTemplate"]["spec"]["template"]["spec"]);
    let report = Run::from(job.args(["-o", "json"]).output().unwrap()).exits(0).json();
    assert_eq!(evicted(&report), ["shop/web-0"]);
    assert_eq!(plane.survivors(), ["shop/web-0"], "as shipped, it is a dry run");

    let deployment = plane.get("/apis/apps/v1/namespaces/kubetrial/deployments/kubetrial");
    let pod_spec = &deployment["spec"]["template"]["spec"];
    let mut process = Process::start(command(&plane, pod_spec).arg("--evict"));
    process.logs("evicted shop/web-0");
    for probe in ["livenessProbe", "readinessProbe"] {
        let path = text(&pod_spec["containers"][0][probe]["httpGet"]["path"]);
        assert_eq!(fetch(&(process.url() + &path)).0, 200);
    }
    assert_says(process.terminate().exits(0).stdout, "shop/web-0");

    // Beyond reading, the account can only evict, post Events and keep its Lease.
    let user = "system:serviceaccount:kubetrial:kubetrial";
    let rules = plane.kubectl(&format!("auth can-i --list --no-headers -n kubetrial --as {user}"));
    let beyond: BTreeSet<_> = (rules.stdout.lines())
        .filter(|rule| !rule.starts_with([' ']) && !rule.starts_with("selfsubject"))
        .filter(|rule| !rule.ends_with("[list watch]") && !rule.ends_with("[list]"))
        .filter_map(|rule| rule.split(' ').next())
        .collect();
    assert_eq!(
        Vec::from_iter(beyond),
        ["events.events.k8s.io", "leases.coordination.k8s.io", "pods/eviction"]
    );
    assert!(!rules.stdout.contains("secrets"), "{}", rules.stdout);
}
