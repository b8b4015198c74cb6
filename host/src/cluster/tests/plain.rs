//! A cluster as plain data, with each rule written in the most obvious way.

use std::collections::BTreeMap;

use proptest::collection::{btree_map, vec};
use proptest::option;
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use serde_json::{Value, json};

use crate::cluster::{Cluster, Misfit};

pub const KEYS: [&str; 2] = ["zone", "tier"];
pub const NAMESPACES: [&str; 2] = ["one", "two"];
const VALUES: [&str; 3] = ["a", "b", "c"];
const EFFECTS: [&str; 3] = ["NoSchedule", "PreferNoSchedule", "NoExecute"];

type Labels = BTreeMap<&'static str, &'static str>;

#[derive(Clone, Debug)]
pub struct PlainSelector {
    pairs: Labels,
    expressions: Vec<(&'static str, &'static str, Vec<&'static str>)>,
}

#[derive(Clone, Debug)]
pub struct Term {
    selector: PlainSelector,
    pub key: &'static str,
    namespaces: Vec<&'static str>,
    every_namespace: bool,
}

#[derive(Clone, Debug)]
pub struct Node {
    pub labels: Labels,
    taints: Labels,
    cordoned: bool,
    cpu: i64,
    slots: usize,
}

#[derive(Clone, Debug)]
pub struct Pod {
    pub namespace: &'static str,
    pub labels: Labels,
    pub node: Option<usize>,
    pub removed: bool,
    finished: bool,
    cpu: i64,
    init_cpu: i64,
    tolerated: Vec<&'static str>,
    wants: Option<PlainSelector>,
    pub avoids: Option<Term>,
}

#[derive(Clone, Debug)]
pub struct Model {
    pub nodes: Vec<Node>,
    pub pods: Vec<Pod>,
}

fn labels(most: usize) -> impl Strategy<Value = Labels> {
    btree_map(select(&KEYS), select(&VALUES), 0..=most)
}

pub fn selector() -> impl Strategy<Value = PlainSelector> {
    let expression = prop_oneof![
        (select(&KEYS), select(&["In", "NotIn"]), vec(select(&VALUES), 1..3)),
        (select(&KEYS), select(&["Exists", "DoesNotExist"]), Just(Vec::new())),
    ];
    (labels(1), vec(expression, 0..2))
        .prop_map(|(pairs, expressions)| PlainSelector { pairs, expressions })
}

prop_compose! {
    fn term()(
        selector in selector(),
        key in select(&KEYS),
        namespaces in subsequence(&NAMESPACES, 0..=2),
        every_namespace in prop::bool::weighted(0.2),
    ) -> Term {
        Term { selector, key, namespaces, every_namespace }
    }
}

prop_compose! {
    fn node()(
        labels in labels(2),
        taints in btree_map(select(&KEYS), select(&EFFECTS), 0..2),
        cordoned in prop::bool::weighted(0.1),
        cpu in 0..8_i64,
        slots in 1..6_usize,
    ) -> Node {
        Node { labels, taints, cordoned, cpu, slots }
    }
}

prop_compose! {
    fn pod(nodes: usize)(
        namespace in select(&NAMESPACES),
        labels in labels(2),
        node in option::weighted(0.9, 0..nodes),
        finished in prop::bool::weighted(0.15),
        (cpu, init_cpu) in (0..3_i64, 0..4_i64),
        tolerated in subsequence(&KEYS, 0..=2),
        wants in option::weighted(0.3, selector()),
        avoids in option::of(term()),
    ) -> Pod {
        Pod { namespace, labels, node, removed: false, finished, cpu, init_cpu, tolerated, wants, avoids }
    }
}

pub fn model() -> impl Strategy<Value = Model> {
    vec(node(), 1..7).prop_flat_map(|nodes| {
        vec(pod(nodes.len()), 1..16).prop_map(move |mut pods| {
            // So that a pod's place here is its id in the cluster.
            pods.sort_by_key(|pod| pod.namespace);
            Model { nodes: nodes.clone(), pods }
        })
    })
}

impl PlainSelector {
    pub fn matches(&self, labels: &Labels) -> bool {
        self.pairs.iter().all(|(key, value)| labels.get(key) == Some(value))
            && self.expressions.iter().all(|(key, operator, values)| match *operator {
                "In" => labels.get(key).is_some_and(|value| values.contains(value)),
                "NotIn" => labels.get(key).is_none_or(|value| !values.contains(value)),
                "Exists" => labels.contains_key(key),
                _ => !labels.contains_key(key),
            })
    }

    pub fn json(&self) -> Value {
        let expressions = (self.expressions.iter()).map(
            |(key, operator, values)| json!({"key": key, "operator": operator, "values": values}),
        );
        json!({"matchLabels": self.pairs, "matchExpressions": Value::from_iter(expressions)})
    }
}

impl Pod {
    pub fn active_node(&self) -> Option<usize> {
        self.node.filter(|_| !self.removed && !self.finished)
    }

    pub fn descheduler_avoids(&self, other: &Self) -> bool {
        self.avoids.as_ref().is_some_and(|term| {
            let by_default = term.namespaces.is_empty() && other.namespace == self.namespace;
            (by_default || term.namespaces.contains(&other.namespace))
                && term.selector.matches(&other.labels)
        })
    }

    pub fn scheduler_avoids(&self, other: &Self) -> bool {
        let anywhere = |term: &Term| term.every_namespace && term.selector.matches(&other.labels);
        self.avoids.as_ref().is_some_and(anywhere) || self.descheduler_avoids(other)
    }

    fn request(&self) -> i64 {
        self.cpu.max(self.init_cpu)
    }

    fn json(&self, place: usize) -> Value {
        const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
        let container = |cpu: i64| json!([{"resources": {"requests": {"cpu": cpu}}}]);
        let tolerations =
            self.tolerated.iter().map(|key| json!({"key": key, "operator": "Exists"}));
        let wants = self.wants.as_ref();
        let terms = (wants.filter(|it| !it.expressions.is_empty()))
            .map(|it| json!({"nodeSelectorTerms": [{"matchExpressions": it.json()["matchExpressions"]}]}));
        let avoids = self.avoids.iter().map(|term| {
            json!({
                "labelSelector": term.selector.json(),
                "topologyKey": term.key,
                "namespaces": term.namespaces,
                "namespaceSelector": term.every_namespace.then(|| json!({})),
            })
        });
        json!({
            "kind": "Pod",
            "metadata": {"name": format!("{place:02}"), "namespace": self.namespace, "labels": self.labels},
            "spec": {
                "nodeName": self.node.map(|node| node.to_string()),
                "containers": container(self.cpu),
                "initContainers": container(self.init_cpu),
                "tolerations": Value::from_iter(tolerations),
                "nodeSelector": wants.map(|it| &it.pairs),
                "affinity": {
                    "nodeAffinity": {REQUIRED: terms},
                    "podAntiAffinity": {REQUIRED: Value::from_iter(avoids)},
                },
            },
            "status": {"phase": if self.finished { "Failed" } else { "Running" }},
        })
    }
}

impl Model {
    pub fn cluster(&self) -> Cluster {
        let nodes = self.nodes.iter().enumerate().map(|(place, node)| {
            let taints =
                node.taints.iter().map(|(key, effect)| json!({"key": key, "effect": effect}));
            json!({
                "kind": "Node",
                "metadata": {"name": place.to_string(), "labels": node.labels},
                "spec": {"unschedulable": node.cordoned, "taints": Value::from_iter(taints)},
                "status": {"allocatable": {"cpu": node.cpu, "pods": node.slots}},
            })
        });
        let pods = self.pods.iter().enumerate().map(|(place, pod)| pod.json(place));
        Cluster::from_yaml(&Value::from_iter(nodes.chain(pods)).to_string()).unwrap()
    }

    pub fn pods_where(&self, test: impl Fn(&Pod) -> bool) -> Vec<usize> {
        (0..self.pods.len())
            .filter(|pod| !self.pods[*pod].removed && test(&self.pods[*pod]))
            .collect()
    }

    pub fn share_domain(&self, a: usize, b: usize, key: &str) -> bool {
        let value = |node: usize| self.nodes[node].labels.get(key);
        value(a).is_some() && value(a) == value(b)
    }

    pub fn misfit(&self, place: usize, on: usize) -> Option<Misfit> {
        let (pod, node) = (&self.pods[place], &self.nodes[on]);
        let residents = self.pods_where(|other| other.active_node() == Some(on));
        let used: i64 = residents.iter().map(|other| self.pods[*other].request()).sum();
        let bars = |(key, effect): &(&&str, &&str)| {
            **effect != "PreferNoSchedule" && !pod.tolerated.contains(key)
        };
        let has_key = pod.avoids.as_ref().is_some_and(|term| node.labels.contains_key(term.key));
        let is_rival =
            |other: &usize| *other != place && pod.descheduler_avoids(&self.pods[*other]);
        if node.cordoned {
            Some(Misfit::Unschedulable)
        } else if pod.wants.as_ref().is_some_and(|wants| !wants.matches(&node.labels)) {
            Some(Misfit::NodeSelector)
        } else if let Some((key, effect)) = node.taints.iter().find(bars) {
            Some(Misfit::Taint(format!("{key}:{effect}")))
        } else if has_key && residents.iter().any(is_rival) {
            Some(Misfit::AntiAffinity)
        } else if pod.node == Some(on) {
            None
        } else if used + pod.request() > node.cpu {
            Some(Misfit::Insufficient("cpu".into()))
        } else {
            (residents.len() >= node.slots).then(|| Misfit::Insufficient("pods".into()))
        }
    }
}
