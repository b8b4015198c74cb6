//! Holds what happened against what a case expects.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;

use itertools::Itertools;
use serde::Serialize;

use super::expected::{Key, Results};
use super::observe::Observed;
use super::{Case, Rewrite, Status};
use crate::sandbox::{Failure, PluginUsage};
use crate::scheduler::pending_pods;
use crate::trial::Trial;
use crate::{Cluster, Error, Result};

const NOT_SCHEDULED: &str = "the scheduler never saw such a pod";

#[derive(Serialize)]
pub(crate) struct Outcome {
    pub file: String,
    pub description: Option<String>,
    pub status: Status,
    pub mismatches: Vec<Mismatch>,
    /// Those that it does not expect.
    pub failures: Vec<Failure>,
    /// Only for a case that has failed.
    pub plugins: Vec<PluginUsage>,
}

#[derive(Serialize)]
pub(crate) struct Mismatch {
    pub key: Key,
    pub pod: Option<String>,
    pub expected: String,
    pub actual: String,
    pub reasons: Vec<String>,
}

impl Case {
    pub(crate) fn check(&self, trial: &Trial, cluster: &Cluster) -> Result<Outcome> {
        let keys = self.written_keys();
        let unfilled = keys.iter().find(|key| !self.expected.has(**key));
        if keys.is_empty() || unfilled.is_some() {
            let expect = self.document.get("expect");
            let place = unfilled.map_or(expect.clone(), |key| expect.get(key.name()));
            return Err(place
                .error("this expects nothing")
                .help("write what should happen, or have --update write what does")
                .into());
        }
        Ok(self.outcome(&self.expected, self.observe(trial, cluster, &keys)?))
    }

    /// With the file's new text, unless the case passes as it is or cannot be made to.
    pub(crate) fn update(
        &self,
        trial: &Trial,
        cluster: &Cluster,
    ) -> Result<(Outcome, Option<Rewrite>)> {
        let mut keys = self.written_keys();
        if keys.is_empty() {
            let evicts = trial.has_scenario() || trial.parts(cluster)?.policy.is_some();
            keys.extend(evicts.then_some(Key::Evictions));
            keys.extend((!pending_pods(cluster).is_empty()).then_some(Key::Placements));
            keys.extend(
                [Key::Findings, Key::Verdict].into_iter().filter(|_| {
                    trial.has_scenario() || !evicts && pending_pods(cluster).is_empty()
                }),
            );
        }
        let observed = self.observe(trial, cluster, &keys)?;
        let (old, actual) = (&self.expected, observed.results.clone());
        let wanted = |key: Key| keys.contains(&key);
        let placements = actual.placements.filter(|_| wanted(Key::Placements));
        let new = Results {
            evictions: actual.evictions.filter(|_| wanted(Key::Evictions)),
            placements: placements.map(|it| narrowed(it, old.placements.as_ref())),
            scores: actual
                .scores
                .filter(|_| wanted(Key::Scores))
                .map(|it| narrowed(it, old.scores.as_ref())),
            findings: actual.findings.filter(|_| wanted(Key::Findings)),
            verdict: actual.verdict.filter(|_| wanted(Key::Verdict)),
            // A fault is fixed, and not recorded.
            faults: wanted(Key::Faults).then(|| old.faults.clone().unwrap_or_default()),
        };
        let has_other_faults = new.faults != actual.faults;
        let outcome =
            self.outcome(&Results { faults: new.faults.clone(), ..old.clone() }, observed);
        let is_whole = keys.iter().all(|key| old.has(*key));
        if has_other_faults
            || !outcome.failures.is_empty()
            || is_whole && outcome.status == Status::Passed
        {
            return Ok((outcome, None));
        }
        let rewrite = Rewrite::of(self, &new)?;
        Ok((Outcome { status: Status::Updated, plugins: Vec::new(), ..outcome }, Some(rewrite)))
    }

    fn written_keys(&self) -> BTreeSet<Key> {
        let expect = &self.document.value()["expect"];
        Key::ALL.into_iter().filter(|key| expect.get(key.name()).is_some()).collect()
    }

    fn observe(&self, trial: &Trial, cluster: &Cluster, keys: &BTreeSet<Key>) -> Result<Observed> {
        Observed::of(trial, cluster, keys, &self.expected).map_err(|error| match error {
            Error::Invalid(_) | Error::NotFound { .. } => self.document.error(error).into(),
            error => error,
        })
    }

    fn outcome(&self, expected: &Results, observed: Observed) -> Outcome {
        let mismatches = mismatches(expected, &observed);
        let failures = if expected.has_failure() { Vec::new() } else { observed.failures };
        let has_passed = mismatches.is_empty() && failures.is_empty();
        Outcome {
            file: self.path.display().to_string(),
            description: self.description.clone(),
            status: if has_passed { Status::Passed } else { Status::Failed },
            mismatches,
            failures,
            plugins: if has_passed { Vec::new() } else { observed.plugins },
        }
    }
}

/// Keeps to the pods that were written, unless none of them is left.
fn narrowed<T>(
    mut actual: BTreeMap<String, T>,
    written: Option<&BTreeMap<String, T>>,
) -> BTreeMap<String, T> {
    if let Some(written) = written.filter(|it| it.keys().any(|pod| actual.contains_key(pod))) {
        actual.retain(|pod, _| written.contains_key(pod));
    }
    actual
}

fn listed(items: impl IntoIterator<Item = impl Display>) -> String {
    Some(items.into_iter().join(", ")).filter(|it| !it.is_empty()).unwrap_or_else(|| "none".into())
}

fn mismatches(
    expected: &Results,
    Observed { results: actual, reasons, .. }: &Observed,
) -> Vec<Mismatch> {
    let mut all = Vec::new();
    let mut differ = |key: Key, pod: Option<&String>, [expected, actual]: [String; 2]| {
        if expected != actual {
            let reasons =
                reasons.get(&(key, pod.cloned().unwrap_or_default())).cloned().unwrap_or_default();
            all.push(Mismatch { key, pod: pod.cloned(), expected, actual, reasons });
        }
    };
    if let Some((expected, actual)) = expected.evictions.as_ref().zip(actual.evictions.as_ref()) {
        let counts = [expected, actual].map(|pods| pods.iter().counts());
        for pod in expected.iter().merge(actual).dedup() {
            let times = counts.each_ref().map(|counts| match counts.get(pod) {
                None => "kept".to_owned(),
                Some(1) => "evicted".to_owned(),
                Some(times) => format!("evicted {times} times"),
            });
            differ(Key::Evictions, Some(pod), times);
        }
    }
    let place =
        |node: &Option<String>| node.as_ref().map_or("no node".into(), |it| format!("on {it}"));
    for (pod, node) in expected.placements.iter().flatten() {
        let got = actual.placements.as_ref().and_then(|all| all.get(pod));
        differ(Key::Placements, Some(pod), [place(node), got.map_or(NOT_SCHEDULED.into(), place)]);
    }
    for (pod, scores) in expected.scores.iter().flatten() {
        let got = actual.scores.as_ref().and_then(|all| all.get(pod));
        let both = [Some(scores), got].map(|by_node| {
            let score = |node| {
                by_node.and_then(|it| it.get(node)).map_or("no score".into(), i64::to_string)
            };
            listed(scores.keys().map(|node| format!("{node}: {}", score(node))))
        });
        differ(Key::Scores, Some(pod), both);
    }
    for (key, both) in [
        (Key::Findings, [expected, actual].map(|it| it.findings.as_ref().map(listed))),
        (Key::Verdict, [expected, actual].map(|it| it.verdict.map(|it| it.to_string()))),
        (Key::Faults, [expected, actual].map(|it| it.faults.as_ref().map(listed))),
    ] {
        if let [Some(expected), actual] = both {
            differ(key, None, [expected, actual.unwrap_or_default()]);
        }
    }
    all
}
