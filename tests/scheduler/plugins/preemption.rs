//! DefaultPreemption's short cuts against the plain algorithm, and its sampling.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use fastrand::Rng;
use kubetrial::scheduler::{Config, Scheduler};
use serde_json::{Value, json};

use super::{ZONE, avoiding, labelled, node_in, place, profile, spreading, with_args};
use crate::fixtures::{HOST, With, cluster, node, pod, running};

const ROOM: [u32; 2] = [16, 16];
const PREEMPTOR: i64 = 3;
/// How many disruptions the budget allows.
const ALLOWED: usize = 1;

#[derive(Clone)]
struct Tenant {
    name: String,
    /// Cores and gibibytes.
    size: [u32; 2],
    priority: i64,
    started: u64,
    is_rival: bool,
    has_budget: bool,
}

fn sized(pod: Value, [cpu, memory]: [u32; 2]) -> Value {
    let requests = json!({"cpu": cpu, "memory": format!("{memory}Gi")});
    pod.with("spec/containers", json!([{"resources": {"requests": requests}}]))
}

fn started(pod: Value, second: u64) -> Value {
    let (hour, minute, second) = (second / 3600, second / 60 % 60, second % 60);
    pod.with("status/startTime", format!("2026-01-01T{hour:02}:{minute:02}:{second:02}Z"))
}

impl Tenant {
    fn manifest(&self, node: &str) -> Value {
        let pod = sized(running(&self.name, 0, node), self.size);
        started(pod, self.started)
            .with("spec/priority", self.priority)
            .with("metadata/labels/app", if self.is_rival { "rival" } else { "other" })
            .with("metadata/labels/budget", self.has_budget.to_string())
    }
}

fn fits(size: [u32; 2], tenants: &[Tenant]) -> bool {
    let used = |resource: usize| tenants.iter().map(|it| it.size[resource]).sum::<u32>();
    (0..2).all(|resource| used(resource) + size[resource] <= ROOM[resource])
        && !tenants.iter().any(|tenant| tenant.is_rival)
}

/// Takes every lower pod away and puts each back. Gives the victims' cost and names.
fn plain_victims(size: [u32; 2], tenants: &[Tenant]) -> Option<(impl Ord + use<>, Vec<String>)> {
    let (mut lower, mut staying): (Vec<_>, Vec<_>) =
        tenants.iter().cloned().partition(|tenant| tenant.priority < PREEMPTOR);
    if !fits(size, &staying) {
        return None;
    }
    let rank = |tenant: &Tenant| (Reverse(tenant.priority), tenant.started);
    lower.sort_by_key(rank);
    let breaking = lower.iter().filter(|tenant| tenant.has_budget).skip(ALLOWED);
    let breaking: Vec<_> = breaking.map(|tenant| tenant.name.clone()).collect();
    lower.sort_by_key(|tenant| !breaking.contains(&tenant.name));
    let mut victims = Vec::new();
    for tenant in lower {
        staying.push(tenant);
        if !fits(size, &staying) {
            victims.extend(staying.pop());
        }
    }
    let top = victims.iter().min_by_key(|victim| rank(victim))?;
    let cost = (
        victims.iter().filter(|victim| breaking.contains(&victim.name)).count(),
        top.priority,
        victims.iter().map(|victim| victim.priority + (1 << 31)).sum::<i64>(),
        Reverse(top.started),
    );
    let names: BTreeSet<_> = victims.iter().map(|it| format!("default/{}", it.name)).collect();
    Some((cost, names.into_iter().collect()))
}

/// Tenants that leave no room for a pod of this size. No two start at the same second.
fn fill(random: &mut Rng, size: [u32; 2], starts: &mut Vec<u64>) -> Vec<Tenant> {
    let (rivalry, budgeted) = (random.f32() * 0.3, random.f32());
    let mut tenants = Vec::new();
    while tenants.len() < 4 || fits(size, &tenants) {
        let started = starts.swap_remove(random.usize(..starts.len()));
        tenants.push(Tenant {
            name: format!("pod-{started}"),
            size: [random.u32(0..5), random.u32(0..5)],
            priority: random.i64(-1..=PREEMPTOR),
            started,
            is_rival: random.f32() < rivalry,
            has_budget: random.f32() < budgeted,
        });
    }
    tenants
}

#[test]
fn victims_and_node_are_those_of_the_plain_algorithm() {
    let config = with_args("DefaultPreemption", json!({"minCandidateNodesPercentage": 100}));
    let budget = json!({
        "apiVersion": "policy/v1",
        "kind": "PodDisruptionBudget",
        "metadata": {"name": "budget"},
        "spec": {"selector": {"matchLabels": {"budget": "true"}}},
        "status": {"disruptionsAllowed": ALLOWED},
    });
    let mut preempted = 0;
    for seed in 0..80 {
        let mut random = Rng::with_seed(seed);
        let size = [random.u32(1..=16), random.u32(1..=16)];
        let pending =
            avoiding(sized(pod("vip", 0), size), "rival").with("spec/priority", PREEMPTOR);
        let (mut objects, mut candidates) = (vec![budget.clone(), pending], Vec::new());
        let mut starts = (0..5000).collect();
        for n in 0..[1, 3, 10, 120][seed as usize % 4] {
            let name = format!("node-{n}");
            let tenants = fill(&mut random, size, &mut starts);
            objects.push(node(&name, ROOM[0]).with("status/allocatable/memory", "16Gi"));
            objects.extend(tenants.iter().map(|tenant| tenant.manifest(&name)));
            candidates.extend(plain_victims(size, &tenants).map(|(cost, all)| (cost, name, all)));
        }
        let expected = candidates.into_iter().min().map(|(_, node, victims)| (node, victims));
        let found = place(&config, objects).preemption.map(|it| (it.node, it.victims));
        assert_eq!(found, expected, "seed {seed}");
        preempted += usize::from(found.is_some());
    }
    assert!(preempted > 50, "only {preempted} cases preempted");
}

/// Full nodes with one pod each. The later a node, the later its pod started.
fn full_nodes(count: u64) -> Vec<Value> {
    let both = |n| {
        let name = format!("node-{n:03}");
        [node(&name, 1), started(running(&format!("low-{n:03}"), 1, &name), n)]
    };
    (0..count).flat_map(both).chain([pod("vip", 1).with("spec/priority", 1)]).collect()
}

fn nominated(config: &Config, objects: Vec<Value>, seeds: u64) -> Vec<String> {
    let cluster = cluster(objects);
    let run = |seed| Scheduler::new(&HOST, config).seed(seed).run(&cluster).unwrap();
    (0..seeds).map(|seed| run(seed).placements.remove(0).preemption.unwrap().node).collect()
}

#[test]
fn the_seed_says_where_the_sample_of_candidates_starts() {
    let args = json!({"minCandidateNodesPercentage": 0, "minCandidateNodesAbsolute": 20});
    let config = with_args("DefaultPreemption", args);
    let nodes = nominated(&config, full_nodes(120), 8);
    assert_eq!(nodes, nominated(&config, full_nodes(120), 8));
    assert!(nodes.iter().collect::<BTreeSet<_>>().len() > 2, "{nodes:?}");
    assert!(nodes.iter().all(|node| **node >= *"node-019"), "the best of 20 in a row: {nodes:?}");
}

#[test]
fn the_sample_grows_until_a_candidate_breaks_no_budget() {
    let args = json!({"minCandidateNodesPercentage": 0, "minCandidateNodesAbsolute": 1});
    let others = json!({"key": "app", "operator": "NotIn", "values": ["low-007"]});
    let mut objects = full_nodes(30);
    objects.push(json!({
        "apiVersion": "policy/v1",
        "kind": "PodDisruptionBudget",
        "metadata": {"name": "nearly-all"},
        "spec": {"selector": {"matchExpressions": [others]}},
        "status": {"disruptionsAllowed": 0},
    }));
    assert_eq!(nominated(&with_args("DefaultPreemption", args), objects, 3), ["node-007"; 3]);
}

#[test]
fn resources_count_only_if_the_profile_checks_them() {
    let config =
        profile(json!({"plugins": {"filter": {"disabled": [{"name": "NodeResourcesFit"}]}}}));
    let pending = avoiding(pod("vip", 8), "rival").with("spec/priority", 1);
    let objects = [node("a", 8), running("hog", 7, "a"), running("rival", 1, "a"), pending];
    assert_eq!(place(&config, objects).preemption.unwrap().victims, ["default/rival"]);
}

#[test]
fn a_skewed_zone_loses_just_enough_pods_with_or_without_pre_filter() {
    let web = |n| started(labelled(running(&format!("web-{n}"), 1, "a"), "app", "web"), n);
    let pending = pod("web", 1)
        .with("spec/priority", 1)
        .with("spec/topologySpreadConstraints", json!([spreading("web", ZONE, "DoNotSchedule")]));
    let west = labelled(running("web-west", 8, "b"), "app", "web").with("spec/priority", 1);
    let objects =
        [node_in("east", "a"), node_in("west", "b"), west, web(1), web(2), web(3), pending];
    let bare = profile(json!({"plugins": {"preFilter": {"disabled": [{"name": "*"}]}}}));
    for config in [Config::default(), bare] {
        let victims = place(&config, objects.clone()).preemption.unwrap().victims;
        assert_eq!(victims, ["default/web-2", "default/web-3"]);
    }
}

#[test]
fn a_failure_says_why_each_node_was_no_help() {
    let vip = pod("vip", 4).with("spec/priority", 1);
    let peer = |name, cpus, node| running(name, cpus, node).with("spec/priority", 1);
    let objects = [
        node("small", 2),
        node("equals", 4),
        peer("peer-1", 4, "equals"),
        node("mixed", 4),
        peer("peer-2", 1, "mixed"),
        running("low", 3, "mixed"),
    ];
    let message = |pending| {
        let objects = objects.iter().cloned().chain([pending]);
        place(&Config::default(), objects).message
    };
    assert_eq!(
        message(vip.clone()),
        "0/3 nodes are available: 3 Insufficient cpu. preemption: 0/3 nodes are available: \
         1 Insufficient cpu, 1 No preemption victims found for incoming pod, \
         1 Preemption is not helpful for scheduling."
    );
    assert_eq!(
        message(vip.with("spec/preemptionPolicy", "Never")),
        "0/3 nodes are available: 3 Insufficient cpu. \
         preemption: not eligible due to preemptionPolicy=Never."
    );
}

#[test]
fn a_rival_in_the_zone_is_a_victim_only_on_its_own_node() {
    let term = json!({"topologyKey": ZONE, "labelSelector": {"matchLabels": {"app": "vip"}}});
    let path = "spec/affinity/podAntiAffinity/requiredDuringSchedulingIgnoredDuringExecution";
    let hostile = |name, node| running(name, 1, node).with(path, json!([term, term]));
    let objects = vec![
        node_in("east", "a"),
        node_in("east", "b"),
        hostile("rival", "a"),
        running("bystander-a", 1, "a"),
        running("bystander-b", 1, "b").with("spec/priority", -1),
        pod("vip", 1).with("spec/priority", 1),
    ];
    let victims = place(&Config::default(), objects.clone()).preemption.unwrap().victims;
    assert_eq!(victims, ["default/rival"]);
    let two_rivals = objects.into_iter().chain([hostile("another", "b")]);
    let message = place(&Config::default(), two_rivals).message;
    let reason = "2 node(s) didn't satisfy existing pods anti-affinity rules.";
    assert!(message.ends_with(&format!("preemption: 0/2 nodes are available: {reason}")));
}

#[test]
fn only_the_holder_of_a_port_makes_way() {
    let listening =
        |pod: Value| pod.with("spec/containers", json!([{"ports": [{"hostPort": 80}]}]));
    let objects = [
        node("a", 8),
        listening(running("server", 0, "a")),
        running("bystander", 1, "a").with("spec/priority", -1),
        node("b", 8),
        listening(running("equal", 0, "b")).with("spec/priority", 1),
        running("least", 1, "b").with("spec/priority", -2),
        listening(pod("vip", 0)).with("spec/priority", 1),
    ];
    assert_eq!(place(&Config::default(), objects).preemption.unwrap().victims, ["default/server"]);
}

#[test]
fn a_pod_does_not_preempt_the_one_that_it_must_be_near() {
    let term = json!({"topologyKey": ZONE, "labelSelector": {"matchLabels": {"app": "db"}}});
    let path = "spec/affinity/podAffinity/requiredDuringSchedulingIgnoredDuringExecution";
    let pending = pod("vip", 8).with("spec/priority", 1).with(path, json!([term]));
    let objects = vec![node_in("east", "a"), running("db", 1, "a"), pending];
    assert_eq!(place(&Config::default(), objects.clone()).preemption, None);
    let hermit = avoiding(running("hermit", 0, "a"), "vip").with("spec/priority", 1);
    let small = objects[2].clone().with("spec/containers", json!([{}]));
    let refused =
        place(&Config::default(), [objects[0].clone(), objects[1].clone(), hermit, small]);
    assert_eq!(
        refused.message,
        "0/1 nodes are available: 1 node(s) didn't satisfy existing pods anti-affinity rules. \
         preemption: 0/1 nodes are available: 1 node(s) didn't match pod affinity rules."
    );
    let neighbour = [node_in("east", "b"), running("low", 1, "b")];
    let placement = place(&Config::default(), objects.into_iter().chain(neighbour));
    assert_eq!(placement.preemption.unwrap().victims, ["default/low"]);
}
