//! Finds the distinct constraints among pods.

use std::rc::Rc;

use kubetrial_guest::prelude::*;
use kubetrial_guest::values::SpreadConstraint;
use kubetrial_guest::{Class, Requirement, Topology};

use crate::common::{Numbering, lists};

/// A constraint with all that it takes from the pod that has it.
pub struct Constraint {
    pub namespace: Rc<str>,
    pub selector: Selector,
    pub topology: Topology,
    pub max_skew: i64,
    /// The selected nodes that have the key and that its inclusion policies admit.
    pub eligible: NodeSet,
}

/// A constraint that comes up twice would pick the same pods twice, so this is only for speed.
pub fn distinct(
    handle: &Handle,
    pods: &[Pod],
    enforced: &[String],
    selected: &NodeSet,
) -> Vec<Constraint> {
    let mut constraints = Vec::new();
    let mut last_seen = ByClass::<Option<[Class; 4]>>::new();
    let mut seen = Numbering::default();
    for &pod in pods {
        let classes @ [namespace, _, affinity, tolerations] =
            [PodValue::Namespace, PodValue::Spread, PodValue::NodeAffinity, PodValue::Tolerations]
                .map(|value| pod.class(value));
        let last = last_seen.get_or_insert_with(pod.class(PodValue::Labels), || None);
        if last.replace(classes) == Some(classes) {
            continue;
        }
        for rule in pod.spread().iter().filter(|rule| lists(enforced, &rule.when_unsatisfiable)) {
            let Some(selector) = selector(handle, pod, rule) else { continue };
            let honours = |policy: &Option<String>, default| {
                policy.as_ref().map_or(default, |policy| policy == "Honor")
            };
            let affinity = honours(&rule.node_affinity_policy, true).then_some(affinity.index());
            let taints = honours(&rule.node_taints_policy, false).then_some(tolerations.index());
            let (key, skew, namespace) = (&rule.topology_key, rule.max_skew, namespace.index());
            if !seen.is_new(format!("{selector} {key} {skew} {namespace} {affinity:?} {taints:?}"))
            {
                continue;
            }
            let topology = handle.topology(key);
            let mut eligible = selected & topology.nodes();
            if affinity.is_some() {
                eligible &= &handle.affine_nodes(pod);
            }
            if taints.is_some() {
                eligible &= &handle.tolerated_nodes(pod, Effects::HARD);
            }
            let (namespace, max_skew) = (pod.namespace(), skew.into());
            constraints.push(Constraint { namespace, selector, topology, max_skew, eligible });
        }
    }
    constraints
}

/// The rule's selector, narrowed by its `matchLabelKeys`. None if it can match no pod.
fn selector(handle: &Handle, pod: Pod, rule: &SpreadConstraint) -> Option<Selector> {
    let mut selector = rule.label_selector.clone()?;
    for key in &rule.match_label_keys {
        if let Some(value) = pod.labels().get(key) {
            selector.match_expressions.push(Requirement::new(key, "In", &[value]));
        }
    }
    let invalid = |error: &kubetrial_guest::Error| {
        handle.log(LogLevel::Warn, &format!("a spread constraint of {pod} is ignored: {error}"));
    };
    Selector::new(&selector).inspect_err(invalid).ok()
}
