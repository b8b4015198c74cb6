//! Spread constraints, made ready for counting.

use std::rc::Rc;

use kubetrial_guest::prelude::*;
use kubetrial_guest::values::SpreadConstraint;
use kubetrial_guest::{Domain, Requirement, Topology};

pub const HOSTNAME: &str = "kubernetes.io/hostname";

#[derive(Clone, Copy)]
pub enum Strictness {
    Hard,
    Soft,
}

impl Strictness {
    pub fn word(self) -> &'static str {
        match self {
            Self::Hard => "DoNotSchedule",
            Self::Soft => "ScheduleAnyway",
        }
    }

    pub fn is_that_of(self, constraint: &SpreadConstraint) -> bool {
        constraint.when_unsatisfiable == self.word()
    }
}

/// A pod's hard constraints, or its soft ones.
#[derive(Default)]
pub struct Constraints {
    pub list: Vec<Constraint>,
    /// The nodes that take part: those with every key, except under the system's defaults.
    pub nodes: NodeSet,
}

pub struct Constraint {
    pub topology: Topology,
    pub max_skew: i64,
    pub min_domains: usize,
    matches_own_pod: bool,
    namespace: Rc<str>,
    /// None matches no pod.
    selector: Option<Selector>,
    honours_affinity: bool,
    honours_taints: bool,
}

impl Constraints {
    pub fn new(
        handle: &Handle,
        pod: Pod,
        listed: &[SpreadConstraint],
        strictness: Strictness,
    ) -> Self {
        let mut all = Self { nodes: handle.all_nodes(), ..Self::default() };
        for listed in listed.iter().filter(|listed| strictness.is_that_of(listed)) {
            let constraint = Constraint::new(handle, pod, listed);
            all.nodes &= constraint.topology.nodes();
            all.list.push(constraint);
        }
        all
    }
}

impl Constraint {
    fn new(handle: &Handle, pod: Pod, listed: &SpreadConstraint) -> Self {
        let selector = listed.label_selector.clone().and_then(|mut selector| {
            for key in &listed.match_label_keys {
                if let Some(value) = pod.labels().get(key) {
                    selector.match_expressions.push(Requirement::new(key, "In", &[value]));
                }
            }
            // The pod's own is valid, but not always its labels, or its Service's or controller's.
            let warn = |error: &kubetrial_guest::Error| {
                handle.log(
                    LogLevel::Warn,
                    &format!("no pod counts for the spread of {pod}: {error}"),
                );
            };
            Selector::new(&selector).inspect_err(warn).ok()
        });
        Self {
            topology: handle.topology(&listed.topology_key),
            max_skew: listed.max_skew.into(),
            min_domains: listed.min_domains.unwrap_or(1).max(1) as usize,
            matches_own_pod: selector.as_ref().is_some_and(|it| it.matches_each(&[pod])[0]),
            namespace: pod.namespace(),
            selector,
            honours_affinity: listed.node_affinity_policy.as_deref() != Some("Ignore"),
            honours_taints: listed.node_taints_policy.as_deref() == Some("Honor"),
        }
    }

    /// How far above the emptiest a domain may be before the pod comes.
    pub fn allowed_lead(&self) -> i64 {
        self.max_skew - i64::from(self.matches_own_pod)
    }

    /// The pods that match, wherever they are.
    pub fn matching(&self, handle: &Handle) -> Vec<Pod> {
        let select = |selector| handle.select_pods(selector, Some(&self.namespace));
        self.selector.as_ref().map(select).unwrap_or_default()
    }

    /// Those of the nodes whose pods count under the constraint's policies.
    pub fn eligible(&self, handle: &Handle, pod: Pod, nodes: &NodeSet) -> NodeSet {
        let mut eligible = nodes.clone();
        if self.honours_affinity {
            eligible &= &handle.affine_nodes(pod);
        }
        if self.honours_taints {
            eligible &= &handle.tolerated_nodes(pod, Effects::HARD);
        }
        eligible
    }

    /// The domains that have matching pods on these nodes. An empty selector counts none.
    pub fn count(&self, handle: &Handle, among: &NodeSet) -> Vec<(Domain, u32)> {
        match &self.selector {
            Some(selector) if !selector.as_str().is_empty() => {
                handle.count_by_domain(selector, &self.namespace, self.topology.key(), among)
            }
            _ => Vec::new(),
        }
    }

    /// The matching pods on nodes that may lack the key.
    pub fn count_on(&self, handle: &Handle, nodes: &NodeSet) -> u32 {
        let counts = |pod: &Pod| {
            pod.node().is_some_and(|node| nodes.contains(node))
                && !pod.is_finished()
                && !pod.is_terminating()
        };
        self.matching(handle).into_iter().filter(counts).count() as u32
    }

    /// Counts laid out by domain.
    pub fn by_domain(&self, counts: &[(Domain, u32)]) -> Vec<u32> {
        let mut by_domain = vec![0; self.topology.len()];
        counts.iter().for_each(|&(domain, count)| by_domain[domain.index()] = count);
        by_domain
    }

    /// How many of the pods are in the namespace and match the selector.
    pub fn matches_among(&self, pods: &[Pod]) -> usize {
        let Some(selector) = &self.selector else { return 0 };
        let matched = pods.iter().zip(selector.matches_each(pods));
        matched.filter(|&(pod, matches)| matches && pod.namespace() == self.namespace).count()
    }
}
