//! Pod affinity terms, as the descheduler and kube-scheduler each read them.

use itertools::Itertools;
use serde::Serialize;

use super::PodRecord;
use super::manifest::manifest;
use super::pod::Spread;
use super::selector::LabelSelector;

manifest! {
    pub(super) struct PodAffinityManifest {
        required_during_scheduling_ignored_during_execution: Vec<Rule>,
        preferred_during_scheduling_ignored_during_execution: Vec<WeightedRule>,
    }

    struct WeightedRule {
        weight: i32,
        pod_affinity_term: Rule,
    }

    #[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
    struct Rule {
        topology_key: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        label_selector: Option<LabelSelector>,
        namespaces: Vec<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        namespace_selector: Option<LabelSelector>,
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
#[expect(clippy::enum_variant_names, reason = "these are the names in the WIT")]
pub(crate) enum TermKind {
    RequiredAffinity,
    RequiredAntiAffinity,
    PreferredAffinity,
    PreferredAntiAffinity,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub(crate) struct Term {
    pub kind: TermKind,
    pub weight: i32,
    #[serde(flatten)]
    rule: Rule,
}

pub(super) fn terms(affinity: PodAffinityManifest, anti: PodAffinityManifest) -> Vec<Term> {
    let required =
        |kind, rules: Vec<Rule>| rules.into_iter().map(move |rule| Term { kind, weight: 0, rule });
    let preferred = |kind, rules: Vec<WeightedRule>| {
        rules.into_iter().map(move |w| Term { kind, weight: w.weight, rule: w.pod_affinity_term })
    };
    itertools::chain!(
        required(
            TermKind::RequiredAffinity,
            affinity.required_during_scheduling_ignored_during_execution
        ),
        required(
            TermKind::RequiredAntiAffinity,
            anti.required_during_scheduling_ignored_during_execution
        ),
        preferred(
            TermKind::PreferredAffinity,
            affinity.preferred_during_scheduling_ignored_during_execution
        ),
        preferred(
            TermKind::PreferredAntiAffinity,
            anti.preferred_during_scheduling_ignored_during_execution
        ),
    )
    .collect()
}

impl Term {
    pub(super) fn is_required(&self) -> bool {
        matches!(self.kind, TermKind::RequiredAffinity | TermKind::RequiredAntiAffinity)
    }

    pub(crate) fn topology_key(&self) -> &str {
        &self.rule.topology_key
    }

    /// A term without a selector matches no pod.
    pub(super) fn selector(&self) -> Option<&LabelSelector> {
        self.rule.label_selector.as_ref()
    }

    pub(super) fn lists_namespace(&self, namespace: &str) -> bool {
        self.rule.namespaces.iter().any(|listed| listed == namespace)
    }

    pub(super) fn namespace_selector(&self) -> Option<&LabelSelector> {
        self.rule.namespace_selector.as_ref()
    }

    /// The descheduler's reading: those that it lists, or else its pod's own.
    pub(crate) fn namespaces<'a>(&'a self, own: &'a str) -> impl Iterator<Item = &'a str> {
        let listed = &self.rule.namespaces;
        listed.iter().map(String::as_str).chain(listed.is_empty().then_some(own))
    }

    /// Whether a pod is in [`Self::namespaces`] and matches the selector.
    pub(crate) fn matches(&self, own: &str, pod: &PodRecord) -> bool {
        self.namespaces(own).contains(pod.namespace.as_str()) && self.selects(pod)
    }

    pub(super) fn selects(&self, pod: &PodRecord) -> bool {
        self.selector().is_some_and(|selector| selector.matches(pod.labels()))
    }
}

impl PodRecord {
    pub(super) fn required_anti_affinity(&self) -> impl Iterator<Item = &Term> {
        self.terms.iter().filter(|term| term.kind == TermKind::RequiredAntiAffinity)
    }

    /// Whether its spread constraints could count the other pod. These three err towards yes.
    pub(crate) fn spreads_with(&self, other: &Self) -> bool {
        let selects = |it: &Spread| {
            it.label_selector.as_ref().is_some_and(|selector| selector.matches(other.labels()))
        };
        // A pod without constraints gets the scheduler's, which select among its namespace.
        self.namespace.class() == other.namespace.class()
            && (self.spread.is_empty() || self.spread.iter().any(selects))
    }

    /// Whether its required affinity could be to the other pod.
    pub(crate) fn has_affinity_to(&self, other: &Self) -> bool {
        self.terms.iter().any(|term| term.kind == TermKind::RequiredAffinity && term.selects(other))
    }

    /// Whether its required anti-affinity could be to the other pod.
    pub(crate) fn has_anti_affinity_to(&self, other: &Self) -> bool {
        self.required_anti_affinity().any(|term| term.selects(other))
    }

    /// Whether any of its terms reaches beyond its own namespace.
    pub(crate) fn has_cross_namespace_affinity(&self) -> bool {
        let mut rules = self.terms.iter().map(|term| &term.rule);
        rules.any(|rule| !rule.namespaces.is_empty() || rule.namespace_selector.is_some())
    }
}
