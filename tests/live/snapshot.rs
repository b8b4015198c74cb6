use std::fs::{read_dir, read_to_string};

use serde_json::{Value, json};
use support::{assert_says, kubetrial};

use crate::harness::{Plane, each, evicted, node, pod, policy};

const PASSWORD: &str = "hunter2";

fn with_passwords(mut pod: Value) -> Value {
    let container = &mut pod["spec"]["containers"][0];
    container["command"] = json!(["login", PASSWORD]);
    container["args"] = json!([PASSWORD]);
    container["env"] = json!([{"name": "PASSWORD", "value": PASSWORD}]);
    container["livenessProbe"] = json!({"exec": {"command": [PASSWORD]}});
    container["lifecycle"] = json!({"preStop": {"exec": {"command": [PASSWORD]}}});
    pod
}

#[test]
fn a_snapshot_and_kubectls_dump_give_the_same_evictions() {
    let plane = Plane::start();
    plane.add_drained_pods(&["shop/web-0", "shop/web-1", "shop/web-2", "bank/api-0"]);
    plane.add_budget("web", 3, 1);
    plane.add_node(node("spare"));
    // Enough for a second page, which has the only other pod on the drained node.
    for number in 0..500 {
        plane.add_pending(pod(&format!("shop/work-{number}"), "new"));
    }
    plane.add_running(pod("shop/zebra-0", "old"));

    let snapshot = plane.files.path("snapshot.json.gz");
    kubetrial(["snapshot", "--kubeconfig", &plane.admin(), "--out", &snapshot]).exits(0);
    let dump = plane.kubectl("get nodes,pods,namespaces,priorityclasses,pdb -A -o yaml").stdout;
    let dump = plane.files.write("dump.yaml", dump);

    let mut policy = policy("RemovePodsViolatingNodeTaints");
    policy["profiles"][0]["pluginConfig"] =
        json!([{"name": "RemovePodsViolatingNodeTaints"}, {"name": "RemoveDuplicates"}]);
    policy["profiles"][0]["plugins"]["balance"] = json!({"enabled": ["RemoveDuplicates"]});
    let policy = plane.files.write("policy.json", policy.to_string());
    let [ours, theirs] = [snapshot, dump].map(|cluster| {
        kubetrial(["deschedule", "-o", "json", "--policy", &policy, "--cluster", &cluster])
            .exits(0)
            .json()
    });
    assert_eq!((&ours["evictions"], &ours["refused"]), (&theirs["evictions"], &theirs["refused"]));
    let (duplicates, drained): (Vec<_>, Vec<_>) =
        evicted(&ours).into_iter().partition(|pod| pod.contains("work"));
    assert_eq!(drained, ["bank/api-0", "shop/web-0", "shop/zebra-0"]);
    assert_eq!(duplicates.len(), 250);
}

#[test]
fn a_snapshot_can_be_shared_and_says_what_it_lacks() {
    let plane = Plane::start();
    let limited = plane.deploy();
    plane.add_node(node("a"));
    let pod = with_passwords(pod("shop/web-0", "a"));
    let template = json!({"metadata": {"labels": {"app": "web"}}, "spec": pod["spec"]});
    let deployment = json!({
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"namespace": "shop", "name": "web"},
        "spec": {"selector": {"matchLabels": {"app": "web"}}, "template": template},
    });
    plane.kubectl(&format!("apply -f {}", plane.files.write("web.json", deployment.to_string())));
    plane.add_running(pod);
    let widgets = plane.define("example.com", "v1", ["Widget", "widgets"], "Cluster") + "/widgets";
    let widget =
        json!({"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "w"}});
    plane.create(&widgets, widget);
    let take = |kubeconfig: &str, flags: &[&str]| {
        kubetrial([&["snapshot", "--kubeconfig", kubeconfig], flags].concat())
    };

    let shared = take(&plane.admin(), &["--kind", "widgets", "--kind", "Gadget"]).exits(0);
    for private in [PASSWORD, "\"managedFields\":", "last-applied"] {
        assert!(!shared.stdout.contains(private), "{private} is in {}", shared.stdout);
    }
    let list = shared.json();
    assert_eq!(list["kind"], "List");
    for kind in ["Node", "Pod", "Namespace", "PriorityClass", "Deployment", "Widget"] {
        assert!(each(&list["items"]).any(|item| item["kind"] == kind), "no {kind}");
    }
    let listed = list["metadata"]["listedKinds"].to_string();
    assert_says(&listed, "\"PodDisruptionBudget.policy\"");
    assert_says(&listed, "\"Widget.example.com\"");
    assert!(!listed.contains("Metrics"), "{listed}");
    assert_says(&shared.stderr, "NodeMetrics.metrics.k8s.io is not installed: a trial will miss");
    assert_says(&shared.stderr, "Gadget is not installed");
    let whole = take(&plane.admin(), &["--no-scrub", "--kind", "widgets.v1.example.com"]).exits(0);
    assert_says(&whole.stdout, PASSWORD);
    assert_says(&whole.stdout, r#""kind":"Widget""#);
    assert_eq!([&list, &whole.json()].map(|it| it["metadata"]["scrubbed"].clone()), [true, false]);
    let labelled =
        format!("label --local -o name a=b -f {}", plane.files.write("list.json", &shared.stdout));
    assert_says(plane.kubectl(&labelled).stdout, "pod/web-0");

    let token = read_to_string(plane.file("token")).unwrap();
    let version = "client.authentication.k8s.io/v1";
    let credential =
        json!({"apiVersion": version, "kind": "ExecCredential", "status": {"token": token.trim()}});
    let exec = json!({"apiVersion": version, "command": "echo", "args": [credential.to_string()]});
    let by_plugin = read_to_string(plane.admin()).unwrap();
    let by_plugin =
        by_plugin.replace(&format!("token: {:?}", token.trim()), &format!("exec: {exec}"));
    assert_says(&by_plugin, "ExecCredential");
    take(&plane.files.write("exec.kubeconfig", by_plugin), &[]).exits(0);

    let complete = take(&limited, &["--kind", "widgets"]).exits(0);
    assert_eq!(complete.stderr.matches("forbidden").count(), 1, "{}", complete.stderr);
    assert_says(
        &complete.stderr,
        "Widget.example.com is forbidden to this user: a trial will miss",
    );
    let metadata = complete.json()["metadata"].take();
    assert_eq!(metadata["kubernetesVersion"], plane.get("/version")["gitVersion"]);
    let listed = metadata["listedKinds"].to_string();
    assert!(!listed.contains("Widget"), "{listed}");
    for kind in ["Deployment.apps", "CSINode.storage.k8s.io", "ResourceSlice.resource.k8s.io"] {
        assert_says(&listed, kind);
    }
    for name in ["Secret", "secrets", "SECRET", "secrets.v1."] {
        assert_says(take(&limited, &["--kind", name]).exits(2).stderr, "never lists Secrets");
    }
    assert_eq!(plane.audited("secrets"), [] as [Value; 0]);

    // A snapshot that fails leaves the one before it alone.
    plane.create(
        "/api/v1/namespaces/kubetrial/serviceaccounts",
        json!({"metadata": {"name": "nobody"}}),
    );
    let earlier = plane.files.write("out/snapshot.json", "earlier");
    let failed = take(&plane.account("nobody"), &["--out", &earlier]).exits(2);
    assert_says(failed.stderr, "cannot list Node");
    assert_eq!(read_to_string(&earlier).unwrap(), "earlier");
    assert_eq!(read_dir(plane.files.path("out")).unwrap().count(), 1);
}
