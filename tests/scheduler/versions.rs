//! What differs between versions of Kubernetes, and which is followed.

use kubetrial::scheduler::{Config, Placement, Scheduler, Workloads};
use kubetrial::trial::{Trial, Verdict};
use serde_json::{Value, json};
use support::{Scratch, assert_says, kubetrial};

use crate::fixtures::{HOST, With, cluster, config, node, pod, running};

fn place_as(version: &str, objects: &[Value]) -> Placement {
    let cluster = cluster(objects.to_vec()).with_kubernetes_version(version.parse().unwrap());
    Scheduler::new(&HOST, &Config::default()).explain().run(&cluster).unwrap().placements.remove(0)
}

#[test]
fn the_flag_overrides_the_snapshot_which_overrides_the_newest_kubelet() {
    let scratch = Scratch::default();
    let run = |server: Value, kubelets: &[Value], flags: &[&str]| {
        let nodes = kubelets.iter().enumerate().map(|(number, version)| {
            node(&number.to_string(), 1).with("status/nodeInfo/kubeletVersion", version.clone())
        });
        let dump = json!({"kind": "List", "metadata": {"kubernetesVersion": server}, "items": Value::from_iter(nodes)});
        let dump = scratch.write("dump.json", dump.to_string());
        kubetrial([&["schedule", "-o", "json", "--cluster", &dump], flags].concat())
    };
    let chosen = |server, kubelets: &[Value], flags: &[&str]| {
        let report = run(server, kubelets, flags).exits(0).json();
        ["kubernetesVersion", "kubernetesVersionSource"]
            .map(|key| report[key].as_str().unwrap().to_owned())
    };
    let mixed = [json!("v1.36.2-eks-1a2b"), json!("v1.35.9+k3s1")];
    assert_eq!(
        chosen(json!(null), &[json!(null), json!(1.36), json!("new")], &[]),
        ["1.34", "default"]
    );
    assert_eq!(chosen(json!(null), &mixed, &[]), ["1.36", "kubelets"]);
    assert_eq!(chosen(json!("v1.35.0"), &mixed, &[]), ["1.35", "snapshot"]);
    assert_eq!(
        chosen(json!("v1.35.0"), &mixed, &["--kubernetes-version", "1.37"]),
        ["1.37", "given"]
    );
    assert_eq!(chosen(json!("v1.30.1"), &mixed, &[]), ["1.34", "snapshot"]);
    assert_says(
        run(json!("v1.41.0"), &mixed, &[]).exits(0).stderr,
        "1.41; the answers are those of 1.37",
    );
    assert_says(
        run(json!(null), &mixed, &["--kubernetes-version", "1.38"]).exits(2).stderr,
        "give 1.34 to 1.37",
    );
}

#[test]
fn from_1_36_balance_is_scored_by_how_the_pod_changes_it() {
    let memory = json!([{"name": "main", "resources": {"requests": {"memory": "32Gi"}}}]);
    let objects = [
        node("a", 8),
        node("b", 8),
        running("cache", 0, "a").with("spec/containers", memory),
        pod("web", 4),
    ];
    let scores = |version| {
        let explanation = place_as(version, &objects).explanation.unwrap();
        ["a", "b"].map(|node| explanation.score(node, "NodeResourcesBalancedAllocation").unwrap())
    };
    assert_eq!([scores("1.35"), scores("1.36")], [[100, 75], [87, 62]]);
}

#[test]
fn until_1_37_a_selector_that_leaves_a_namespace_out_is_not_heeded() {
    let others = json!({"matchExpressions": [{"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": ["default"]}]});
    let term = json!({"topologyKey": "kubernetes.io/hostname", "labelSelector": {}, "namespaceSelector": others});
    let path = "spec/affinity/podAntiAffinity/requiredDuringSchedulingIgnoredDuringExecution";
    let objects = [node("a", 8), running("old", 1, "a"), pod("new", 1).with(path, json!([term]))];
    assert_eq!(["1.36", "1.37"].map(|it| place_as(it, &objects).node.is_some()), [false, true]);
}

#[test]
fn from_1_37_the_message_tells_of_a_preemption() {
    let objects = [node("a", 1), running("low", 1, "a"), pod("high", 1).with("spec/priority", 1)];
    assert_eq!(place_as("1.36", &objects).message, "0/1 nodes are available: 1 Insufficient cpu.");
    assert_says(
        place_as("1.37", &objects).message,
        "potential placement for pod on node a, preempting 1 victims",
    );
}

#[test]
fn from_1_37_a_limit_ranges_defaults_come_before_a_pod_level_limit() {
    let range = json!({
        "kind": "LimitRange", "metadata": {"name": "small"},
        "spec": {"limits": [{"type": "Container", "defaultRequest": {"cpu": 1}}]},
    });
    let big = pod("big", 0)
        .with("spec/containers", json!([{"name": "main"}]))
        .with("spec/resources/limits/cpu", 9);
    let fits = |version: &str| {
        let cluster = cluster([node("a", 8), range.clone()])
            .with_kubernetes_version(version.parse().unwrap());
        let (config, workloads) = (Config::default(), Workloads::from_objects([&big]).unwrap());
        Scheduler::new(&HOST, &config)
            .workloads(workloads)
            .run(&cluster)
            .unwrap()
            .node_of("default/big")
            .is_some()
    };
    assert_eq!(["1.36", "1.37"].map(fits), [false, true]);
}

#[test]
fn a_pod_that_is_being_resized_as_a_whole_holds_the_larger_amount() {
    let shrunk = running("old", 0, "a").with("spec/resources/requests/cpu", 1);
    let shrinking = shrunk.clone().with("status/resources/requests/cpu", 8);
    let fits = |old| place_as("1.36", &[node("a", 8), old, pod("new", 1)]).node.is_some();
    assert_eq!([shrunk, shrinking].map(fits), [true, false]);
}

#[test]
fn a_field_that_bears_on_placement_and_is_not_modelled_is_named() {
    let rules =
        json!([{"name": "main", "restartPolicyRules": [{"action": "RestartAllContainers"}]}]);
    let gpu = json!([{"name": "main", "resources": {"limits": {"example.com/gpu": 1}}}]);
    let class = json!({"kind": "DeviceClass", "metadata": {"name": "gpu"}, "spec": {"extendedResourceName": "example.com/gpu"}});
    let cases = [
        (pod("p", 1).with("spec/workloadRef/name", "train"), "as a gang"),
        (pod("p", 1).with("spec/schedulingGroup/podGroupName", "train"), "as a gang"),
        (pod("p", 1).with("spec/containers", rules), "a node has to declare"),
        (
            pod("p", 1).with("spec/hostNetwork", true).with("spec/hostUsers", false),
            "a node has to declare",
        ),
        (pod("p", 1).with("spec/containers", gpu), "a DeviceClass offers as example.com/gpu"),
    ];
    for (pod, note) in cases {
        assert_says(
            place_as("1.36", &[node("a", 8), class.clone(), pod]).not_modelled.concat(),
            note,
        );
    }
    assert_eq!(place_as("1.36", &[node("a", 8), class, pod("p", 1)]).not_modelled, [""; 0]);
}

#[test]
fn a_configuration_may_name_what_its_version_has() {
    let plugins = "{multiPoint: {enabled: [{name: GangScheduling}]}, placementScore: {}}";
    let config = config(&format!("profiles: [{{plugins: {plugins}}}]")).unwrap();
    let run = |version: &str| {
        Scheduler::new(&HOST, &config)
            .run(&cluster([node("a", 1)]).with_kubernetes_version(version.parse().unwrap()))
    };
    assert_says(run("1.34").unwrap_err(), "no plugin named \"GangScheduling\"");
    assert_says(run("1.35").unwrap_err(), "it came with 1.36");
    assert_eq!(run("1.36").unwrap().not_modelled, ["GangScheduling"]);
}

#[test]
fn a_configuration_that_kube_scheduler_would_refuse_does_not_pass_a_trial() {
    let verdict = |lease| {
        let half =
            json!([{"name": "main", "resources": {"requests": {"cpu": 4, "memory": "32Gi"}}}]);
        let scoring = "[{name: NodeResourcesFit, args: {scoringStrategy: {type: MostAllocated}}}]";
        let config = config(&format!(
            "leaderElection: {{leaseDuration: {lease}}}\nprofiles: [{{pluginConfig: {scoring}}}]"
        ));
        let cluster = cluster([
            node("a", 8),
            node("b", 8),
            running("old", 4, "a").with("spec/containers", half),
            pod("new", 1),
        ]);
        Trial::new(&HOST).config(&config.unwrap()).run(&cluster).unwrap()
    };
    assert_eq!(
        [verdict("20s").verdict, verdict("5s").verdict],
        [Verdict::Pass, Verdict::Warn],
        "{}",
        verdict("20s")
    );
    assert_says(
        &verdict("5s").findings[0].causes[0],
        "line 3, leaderElection.leaseDuration: this must be longer",
    );
}
