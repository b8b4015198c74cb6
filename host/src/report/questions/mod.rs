//! The answers to an operator's questions, in words.

mod compare;
mod consolidate;
mod drain;
mod fit;
mod outage;
mod text;
mod why;

use std::collections::BTreeMap;

use itertools::Itertools;

use crate::trial::Finding;

/// Such as `3 pods, 1500m cpu, 3Gi memory`.
fn room(amounts: &BTreeMap<String, String>) -> String {
    let pods_first = amounts.iter().sorted_by_key(|(resource, _)| *resource != "pods");
    let words = pods_first.map(|(resource, amount)| match (resource.as_str(), amount.as_str()) {
        ("pods", "1") => "1 pod".into(),
        _ => format!("{amount} {resource}"),
    });
    words.collect_vec().join(", ")
}

/// The gravest of the findings that count.
fn gravest(findings: &[Finding]) -> Option<&Finding> {
    findings.first().filter(|finding| finding.counts())
}

/// A finding's message as the second part of a sentence.
fn as_clause(finding: &Finding) -> String {
    let mut clause = finding.message.trim_end_matches('.').to_owned();
    let begins_with_word =
        ["A ", "The ", "What ", "Admission "].iter().any(|word| clause.starts_with(word));
    if begins_with_word {
        clause[..1].make_ascii_lowercase();
    }
    clause
}

fn described(finding: &Finding) -> impl Iterator<Item = String> {
    let first = format!("{} {}: {}", finding.label(), finding.kind, finding.message);
    [first].into_iter().chain(finding.causes.iter().cloned())
}
