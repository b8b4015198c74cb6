//! Finds a selector that an API server would refuse in a new pod. An old pod may still have one.

use super::pod::Spread;
use super::pod_affinity::{Term, TermKind};
use super::pod_manifest::ParsedPod;
use super::{PodRecord, selector::LabelSelector};
use crate::input::Fault;

impl PodRecord {
    pub(crate) fn check_selectors(&self) -> Result<(), Fault> {
        check(&self.spread, &self.terms)
    }
}

impl ParsedPod {
    pub(crate) fn check_selectors(&self) -> Result<(), Fault> {
        check(&self.record.spread, &self.record.terms)
    }
}

fn check(spread: &[Spread], terms: &[Term]) -> Result<(), Fault> {
    let check_one = |key: &str, selector: Option<&LabelSelector>| {
        selector.map_or(Ok(()), LabelSelector::check).map_err(|why| Fault::new(key, why))
    };
    for (index, constraint) in spread.iter().enumerate() {
        check_one("labelSelector", constraint.label_selector.as_ref())
            .map_err(|it| it.within(format_args!("spec.topologySpreadConstraints[{index}]")))?;
    }
    for (place, term) in terms.iter().enumerate() {
        check_one("labelSelector", term.selector())
            .and_then(|()| check_one("namespaceSelector", term.namespace_selector()))
            .map_err(|fault| {
                let index = terms[..place].iter().filter(|it| it.kind == term.kind).count();
                fault.within(path_of(term.kind, index))
            })?;
    }
    Ok(())
}

fn path_of(kind: TermKind, index: usize) -> String {
    let (rule, strength, inner) = match kind {
        TermKind::RequiredAffinity => ("podAffinity", "required", ""),
        TermKind::RequiredAntiAffinity => ("podAntiAffinity", "required", ""),
        TermKind::PreferredAffinity => ("podAffinity", "preferred", ".podAffinityTerm"),
        TermKind::PreferredAntiAffinity => ("podAntiAffinity", "preferred", ".podAffinityTerm"),
    };
    format!("spec.affinity.{rule}.{strength}DuringSchedulingIgnoredDuringExecution[{index}]{inner}")
}
