//! What a case expects. What happened has the same form.

use std::collections::{BTreeMap, BTreeSet};
use std::str::FromStr;

use serde::Serialize;

use super::FaultKind;
use crate::input::Document;
use crate::simulation::fields::{Result, given, name, only_keys};
use crate::trial::{FindingKind, Verdict};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Key {
    Evictions,
    Placements,
    Scores,
    Findings,
    Verdict,
    Faults,
}

impl Key {
    pub const ALL: [Self; 6] = [
        Self::Evictions,
        Self::Placements,
        Self::Scores,
        Self::Findings,
        Self::Verdict,
        Self::Faults,
    ];

    pub fn name(self) -> &'static str {
        ["evictions", "placements", "scores", "findings", "verdict", "faults"][self as usize]
    }
}

/// Pods are written `namespace/name`.
#[derive(Clone, Default, PartialEq, Serialize)]
pub(super) struct Results {
    /// Sorted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub evictions: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub placements: Option<BTreeMap<String, Option<String>>>,
    /// By pod and node.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scores: Option<BTreeMap<String, BTreeMap<String, i64>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub findings: Option<BTreeSet<FindingKind>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verdict: Option<Verdict>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub faults: Option<BTreeSet<FaultKind>>,
}

impl Results {
    /// A key that says nothing, such as one with an empty map, is left as None.
    pub fn read(expect: &Document) -> Result<Self> {
        if expect.value().is_null() {
            return Ok(Self::default());
        }
        only_keys(expect, &Key::ALL.map(Key::name))?;
        let at = |key: Key| given(expect.get(key.name()));
        let pods = |list: Document| {
            let mut pods: Vec<_> = each(&list, |pod| Ok(pod_key(&name(&pod, "a pod")?)))?;
            pods.sort();
            Ok(pods)
        };
        let node = |node: Document| given(node).map(|it| name(&it, "a node, or null")).transpose();
        let score =
            |it: Document| it.value().as_i64().ok_or_else(|| it.error("expected a whole number"));
        let scores = |nodes: Document| {
            entries(&nodes, str::to_owned, score)?
                .ok_or_else(|| nodes.error("expected a score for one or more nodes"))
        };
        Ok(Self {
            evictions: at(Key::Evictions).map(pods).transpose()?,
            placements: at(Key::Placements).map_or(Ok(None), |it| entries(&it, pod_key, node))?,
            scores: at(Key::Scores).map_or(Ok(None), |it| entries(&it, pod_key, scores))?,
            findings: at(Key::Findings).map(|it| each(&it, word)).transpose()?,
            verdict: at(Key::Verdict).map(word).transpose()?,
            faults: at(Key::Faults).map(|it| each(&it, word)).transpose()?,
        })
    }

    pub fn has(&self, key: Key) -> bool {
        match key {
            Key::Evictions => self.evictions.is_some(),
            Key::Placements => self.placements.is_some(),
            Key::Scores => self.scores.is_some(),
            Key::Findings => self.findings.is_some(),
            Key::Verdict => self.verdict.is_some(),
            Key::Faults => self.faults.is_some(),
        }
    }

    pub fn has_failure(&self) -> bool {
        self.findings.as_ref().is_some_and(|it| it.contains(&FindingKind::PluginFailed))
            || self.faults.as_ref().is_some_and(|it| it.contains(&FaultKind::PluginFailed))
    }
}

fn pod_key(name: &str) -> String {
    if name.contains('/') { name.into() } else { format!("default/{name}") }
}

fn word<T: FromStr<Err = crate::Error>>(value: Document) -> Result<T> {
    name(&value, "a word")?.parse().map_err(|why| value.error(why))
}

/// The elements of a list that may be empty.
pub(super) fn each<T, All: FromIterator<T>>(
    list: &Document,
    read: impl FnMut(Document) -> Result<T>,
) -> Result<All> {
    match list.value().is_array() {
        true => list.elements().map(read).collect(),
        false => Err(list.error("expected a list").help("write [] for none")),
    }
}

fn entries<T>(
    map: &Document,
    key: fn(&str) -> String,
    read: impl Fn(Document) -> Result<T>,
) -> Result<Option<BTreeMap<String, T>>> {
    let written = map.value().as_object().ok_or_else(|| map.error("expected a map"))?;
    let entries = written.keys().map(|it| Ok((key(it), read(map.get(it))?)));
    entries.collect::<Result<BTreeMap<_, _>>>().map(|all| Some(all).filter(|it| !it.is_empty()))
}
