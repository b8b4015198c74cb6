//! `run-scheduler --bind`, with no more rights than the chart gives it.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use support::assert_says;

use crate::harness::{
    PROFILE, Plane, condition, each, fetch, guest, metric, node, our_pod, text, wait_for,
    wait_until,
};

/// The chart's values for the default plugins and these.
fn with(plugins: &[&str]) -> Value {
    let enabled = Vec::from_iter(plugins.iter().map(|name| json!({"name": name})));
    let profile =
        json!({"schedulerName": PROFILE, "plugins": {"multiPoint": {"enabled": enabled}}});
    json!({"config": {"profiles": [profile]}})
}

#[test]
fn it_binds_tells_and_preempts_as_kube_scheduler_does() {
    let plane = Plane::start();
    plane.add_node(node("a"));
    let mut low = our_pod("shop/low-0", "6");
    low["spec"]["terminationGracePeriodSeconds"] = json!(30);
    plane.add_pending(low);
    let mut scheduler = plane.bind_with(with(&[]), "");
    assert_eq!(plane.node_of("shop/low-0"), "a");
    assert_eq!(
        plane.event("shop/low-0", "Scheduled"),
        "Normal Binding kubetrial: Successfully assigned shop/low-0 to a"
    );

    // The real one words the same case alike.
    let real = plane
        .component("kube-scheduler", &["--kubeconfig", &plane.admin(), "--leader-elect=false"]);
    let mut theirs = our_pod("shop/theirs-0", "4");
    theirs["spec"]["schedulerName"] = json!("default-scheduler");
    plane.add_pending(theirs);
    plane.add_pending(our_pod("shop/waiting-0", "4"));
    // docs/differences.md lists the clause about claims.
    let as_ours = |text: String| {
        text.replace("no new claims to deallocate, ", "").replace("default-scheduler", PROFILE)
    };
    assert_eq!(plane.why_pending("shop/waiting-0"), as_ours(plane.why_pending("shop/theirs-0")));
    assert_eq!(
        plane.event("shop/waiting-0", "FailedScheduling"),
        as_ours(plane.event("shop/theirs-0", "FailedScheduling"))
    );
    drop(real);
    plane.add_node(node("b"));
    assert_eq!(plane.node_of("shop/waiting-0"), "b");

    plane.kubectl("create priorityclass high --value 100");
    let mut urgent = our_pod("shop/urgent-0", "7");
    urgent["spec"]["priorityClassName"] = json!("high");
    urgent["spec"]["nodeSelector"] = json!({"kubernetes.io/hostname": "a"});
    let uid = text(&plane.add_pending(urgent)["metadata"]["uid"]);
    assert_eq!(
        plane.event("shop/low-0", "Preempted"),
        format!("Normal Preempting kubetrial: Preempted by pod {uid} on node a")
    );
    assert_eq!(
        condition(&plane.pod("shop/low-0"), "DisruptionTarget")["reason"],
        "PreemptionByScheduler"
    );
    wait_until("the nomination", || {
        plane.pod("shop/urgent-0")["status"]["nominatedNodeName"] == "a"
    });
    assert!(
        plane.pod("shop/urgent-0")["spec"]["nodeName"].is_null(),
        "its victim still has the room"
    );
    plane.delete("/api/v1/namespaces/shop/pods/low-0");
    assert_eq!(plane.node_of("shop/urgent-0"), "a");
    assert!(plane.pod("shop/theirs-0")["spec"]["nodeName"].is_null(), "it names another scheduler");

    let url = scheduler.url();
    let bound = r#"scheduler_schedule_attempts_total{profile="kubetrial",result="scheduled"}"#;
    wait_until("the count", || metric(&url, bound) == 3.0);
    assert_eq!(metric(&url, "scheduler_preemption_victims_sum"), 1.0);
    assert_eq!(fetch(&format!("{url}/readyz")).0, 200);
    let log = scheduler.terminate().exits(0).stderr;
    assert!(!log.contains("warning"), "{log}");
}

#[test]
fn a_refused_binding_gives_its_room_back() {
    let plane = Plane::start();
    plane.add_node(node("a"));
    let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods/binding"]});
    let api = "/apis/admissionregistration.k8s.io/v1";
    let validation = json!({"expression": "!object.metadata.name.startsWith('refused')"});
    let spec = json!({"matchConstraints": {"resourceRules": [rule]}, "validations": [validation]});
    plane.create(
        &format!("{api}/validatingadmissionpolicies"),
        json!({"metadata": {"name": "bar"}, "spec": spec}),
    );
    let spec = json!({"policyName": "bar", "validationActions": ["Deny"]});
    plane.create(
        &format!("{api}/validatingadmissionpolicybindings"),
        json!({"metadata": {"name": "bar"}, "spec": spec}),
    );
    let probe = json!({"metadata": {"name": "refused-1"}, "target": {"name": "a"}});
    wait_until("the policy", || {
        plane.request("POST", "/api/v1/namespaces/shop/pods/refused-1/binding", &probe).0 == 422
    });

    let _scheduler = plane.bind_with(with(&[]), "");
    plane.add_pending(our_pod("shop/refused-0", "8"));
    assert_says(plane.why_pending("shop/refused-0"), "SchedulerError: binding rejected");
    plane.add_pending(our_pod("shop/web-0", "8"));
    assert_eq!(plane.node_of("shop/web-0"), "a");
}

#[test]
fn volumes_and_devices_are_bound_before_their_pods() {
    let plane = Plane::start();
    let flags = [
        "--kubeconfig",
        &plane.admin(),
        "--leader-elect=false",
        "--controllers=persistentvolume-binder",
    ];
    let _controller = plane.component("kube-controller-manager", &flags);
    ["a", "b"].into_iter().for_each(|name| plane.add_node(node(name)));
    for (name, provisioner) in
        [("local", "kubernetes.io/no-provisioner"), ("made", "disk.example.com")]
    {
        let class = json!({"metadata": {"name": name}, "provisioner": provisioner, "volumeBindingMode": "WaitForFirstConsumer"});
        plane.create("/apis/storage.k8s.io/v1/storageclasses", class);
    }
    let add_volume = |class: &str, node: &str, claim: Value| {
        let term = json!({"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": [node]}]});
        let spec = json!({
            "storageClassName": class, "capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"], "claimRef": claim,
            "local": {"path": "/data"}, "nodeAffinity": {"required": {"nodeSelectorTerms": [term]}},
        });
        plane.create(
            "/api/v1/persistentvolumes",
            json!({"metadata": {"name": class}, "spec": spec}),
        );
    };
    add_volume("local", "b", Value::Null);
    let claims = "/api/v1/namespaces/shop/persistentvolumeclaims";
    let add_pod_with_claim = |name: &str, class: &str| {
        let spec = json!({"storageClassName": class, "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
        plane.create(claims, json!({"metadata": {"name": name}, "spec": spec}));
        let mut pod = our_pod(&format!("shop/{name}"), "1");
        pod["spec"]["volumes"] =
            json!([{"name": "data", "persistentVolumeClaim": {"claimName": name}}]);
        plane.add_pending(pod);
    };
    let _scheduler = plane.bind_with(with(&[]), "");

    add_pod_with_claim("db-0", "local");
    assert_eq!(plane.node_of("shop/db-0"), "b");
    assert_eq!(plane.get(&format!("{claims}/db-0"))["spec"]["volumeName"], "local");
    add_pod_with_claim("db-1", "local");
    plane.wait_until_told("shop/db-1", "didn't find available persistent volumes");

    // The test is the provisioner.
    add_pod_with_claim("db-2", "made");
    let (chosen, uid) = wait_for("the chosen node", || {
        let claim = plane.get(&format!("{claims}/db-2"))["metadata"].take();
        Some((
            claim["annotations"]["volume.kubernetes.io/selected-node"].as_str()?.to_owned(),
            claim["uid"].clone(),
        ))
    });
    assert!(plane.pod("shop/db-2")["spec"]["nodeName"].is_null(), "it has no volume yet");
    add_volume("made", &chosen, json!({"namespace": "shop", "name": "db-2", "uid": uid}));
    assert_eq!(plane.node_of("shop/db-2"), chosen);

    let api = "/apis/resource.k8s.io/v1";
    plane.create(&format!("{api}/deviceclasses"), json!({"metadata": {"name": "gpu"}, "spec": {}}));
    let spec = json!({
        "driver": "gpu.example.com", "nodeName": "a", "pool": {"name": "a", "generation": 1, "resourceSliceCount": 1},
        "devices": [{"name": "first"}, {"name": "second"}],
    });
    plane
        .create(&format!("{api}/resourceslices"), json!({"metadata": {"name": "a"}, "spec": spec}));
    let claims = format!("{api}/namespaces/shop/resourceclaims");
    let jobs = ["job-0", "job-1", "job-2"];
    for name in jobs {
        let mut pod = our_pod(&format!("shop/{name}"), "1");
        pod["spec"]["resourceClaims"] = json!([{"name": "gpu", "resourceClaimName": name}]);
        plane.add_pending(pod);
    }
    for name in jobs {
        let spec = json!({"devices": {"requests": [{"name": "one", "exactly": {"deviceClassName": "gpu"}}]}});
        plane.create(&claims, json!({"metadata": {"name": name}, "spec": spec}));
    }
    // Their claims wake the pods, and any two may win.
    let node_of = |name: &str| plane.pod(&format!("shop/{name}"))["spec"]["nodeName"].take();
    let (bound, refused) = wait_for("two bindings", || {
        let (bound, refused): (Vec<_>, Vec<_>) = jobs.iter().partition(|it| node_of(it) == "a");
        (bound.len() >= 2).then_some((bound, refused))
    });
    let devices = bound.into_iter().map(|name: &str| {
        let status = plane.get(&format!("{claims}/{name}"))["status"].take();
        assert_eq!(Vec::from_iter(each(&status["reservedFor"]).map(|it| &it["name"])), [name]);
        text(&status["allocation"]["devices"]["results"][0]["device"])
    });
    assert_eq!(Vec::from_iter(BTreeSet::from_iter(devices)), ["first", "second"]);
    let [refused] = refused[..] else { panic!("three pods have two devices") };
    plane.wait_until_told(&format!("shop/{refused}"), "cannot allocate all claims");
}

#[test]
fn granted_writes_are_carried_out() {
    let plane = Plane::start();
    plane.add_node(node("a"));
    let doors = plane.define("example.com", "v1", ["Door", "doors"], "Namespaced")
        + "/namespaces/default/doors";
    plane.create(
        &doors,
        json!({"apiVersion": "example.com/v1", "kind": "Door", "metadata": {"name": "front"}}),
    );
    let mut values = with(&["Writer", "Gatekeeper"]);
    values["extraRules"] = json!([{"apiGroups": ["example.com"], "resources": ["doors", "doors/status"], "verbs": ["list", "watch", "patch"]}]);
    let grants = ["read:Door.example.com", "write:Door.example.com", "write:Pod", "write:Event"]
        .join(" --allow ");
    let _scheduler = plane
        .bind_with(values, &format!("--plugin {} --allow {grants}", support::guest("contract")));

    plane.add_pending(our_pod("default/guest", "1"));
    assert_says(plane.why_pending("default/guest"), "a door is shut");
    plane.add_pending(our_pod("default/refused", "1"));
    assert_says(plane.why_pending("default/refused"), "not this one");
    plane.add_pending(our_pod("default/opener", "1"));
    assert_eq!(plane.node_of("default/guest"), "a");
    wait_until("the status", || {
        plane.get(&format!("{doors}/front"))["status"] == json!({"open": true})
    });
    assert_says(plane.event("default/opener", "Opened"), "the front door");
    let seat = |pod: &str| plane.pod(pod)["metadata"]["annotations"]["example.com/seat"].take();
    assert_eq!([seat("default/opener"), seat("default/refused")], [json!("a"), Value::Null]);
}

#[test]
fn a_plugin_that_traps_is_started_again() {
    let plane = Plane::start();
    plane.add_node(node("a"));
    let mut scheduler = plane.bind_with(with(&["Racks"]), &format!("--plugin {}", guest()));
    let mut poison = our_pod("shop/poison-0", "1");
    poison["metadata"]["labels"]["trap"] = json!("yes");
    plane.add_pending(poison);
    let why = plane.why_pending("shop/poison-0");
    assert_says(&why, "SchedulerError: ");
    assert_says(&why, "asked to trap");

    plane.add_pending(our_pod("shop/web-0", "1"));
    assert_eq!(plane.node_of("shop/web-0"), "a");
    plane.patch(
        "/api/v1/namespaces/shop/pods/poison-0",
        json!({"metadata": {"labels": {"trap": null}}}),
    );
    assert_eq!(plane.node_of("shop/poison-0"), "a");
    assert!(metric(&scheduler.url(), r#"kubetrial_plugin_failures_total{plugin="Racks"}"#) >= 1.0);
}

#[test]
fn memory_stays_level_while_pods_come_and_go() {
    let plane = Plane::start();
    plane.add_node(node("a"));
    let mut values = with(&[]);
    values["config"]["clientConnection"] = json!({"qps": -1});
    let scheduler = plane.bind_with(values, "");
    let memory = [0, 1, 2, 3, 4, 5].map(|round| {
        for number in 0..40 {
            // Every pod is new and large, so that keeping them would show.
            let mut pod = our_pod(&format!("shop/web-{round}-{number}"), "10m");
            pod["metadata"]["annotations"] =
                json!({"note": format!("{round}{number:>60000}").repeat(4)});
            plane.add_pending(pod);
        }
        for number in 0..40 {
            plane.node_of(&format!("shop/web-{round}-{number}"));
            plane.delete(&format!("/api/v1/namespaces/shop/pods/web-{round}-{number}"));
        }
        scheduler.resident_kibibytes()
    });
    // The last three rounds bring 29 MB of pods, each in three versions.
    let (early, late) = (memory[1].max(memory[2]), memory[4].min(memory[5]));
    assert!(late < early + 12_000, "KiB after each round: {memory:?}");
}

#[test]
fn a_configuration_that_cannot_bind_safely_is_refused() {
    let files = support::Scratch::default();
    for (part, way_out) in [
        ("leaderElection: {resourceName: kube-scheduler}", "another name"),
        ("extenders: [{urlPrefix: 'http://127.0.0.1:1', bindVerb: bind}]", "remove the bindVerb"),
    ] {
        let head = "apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration";
        let config = files
            .write("config.yaml", format!("{head}\nprofiles: [{{schedulerName: own}}]\n{part}"));
        let refused = support::kubetrial(["run-scheduler", "--bind", "--config", &config]);
        assert_says(refused.exits(2).stderr, way_out);
    }
}
