//! The findings of an earlier report, which fail no later one.

use std::collections::{BTreeMap, BTreeSet};
use std::io::BufReader;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{Finding, FindingKind, OtherFinding, Severity};
use crate::input::{Source, without_position};
use crate::{InputError, Result};

/// What an earlier report found. A finding that it has too is *known*, and is at worst a warning.
///
/// A finding is known for a workload if the report has one of its kind for that workload, which is
/// no less grave and touches no fewer pods. A plugin's failure is never known.
#[derive(Clone, Debug, Default)]
pub struct Baseline {
    /// By the name of an outage's case, and otherwise under the empty name.
    cases: BTreeMap<String, Known>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Known {
    tallies: Tallies,
    /// From a report that names no workloads.
    pods: BTreeSet<(FindingKind, Severity, String)>,
}

/// For each kind, workload and severity, the most pods that a run's findings have touched.
#[derive(Clone, Debug, Default)]
pub(super) struct Tallies(BTreeMap<(FindingKind, Option<String>, Severity), usize>);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "a report in JSON")]
struct Written {
    #[serde(default)]
    name: String,
    findings: Option<Vec<WrittenFinding>>,
    #[serde(default)]
    in_other_seeds: Vec<WrittenFinding>,
    cases: Option<Vec<Written>>,
}

/// A [`Finding`] or an [`OtherFinding`]. A later release may have kinds that this one does not.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct WrittenFinding {
    kind: String,
    severity: String,
    #[serde(default)]
    pods: Vec<String>,
    #[serde(default)]
    workloads: Vec<WrittenWorkload>,
    workload: Option<String>,
    pod_count: Option<usize>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct WrittenWorkload {
    workload: String,
    pod_count: usize,
}

impl Baseline {
    /// Reads what `-o json` printed, in this release or an earlier one.
    ///
    /// # Errors
    /// If the file is unreadable, or is no report with findings.
    pub fn from_path(path: impl AsRef<Path>) -> Result<Self> {
        Ok(Self::read(&Source::path(path))?)
    }

    /// Takes a report, such as a [`Report`](super::Report).
    ///
    /// # Errors
    /// If it is no report with findings.
    pub fn from_report(report: impl Serialize) -> Result<Self> {
        Ok(Self::read(&Source::serialized("the baseline", report)?)?)
    }

    fn read(source: &Source) -> Result<Self, InputError> {
        let error =
            |why: &str| InputError::new(source.name(), why).help("save a baseline with -o json");
        let bytes_read = Default::default();
        let text = BufReader::new(source.open(&bytes_read)?);
        let mut report: Written = serde_json::from_reader(text).map_err(|why| {
            error(&without_position(&why)).at(format_args!("line {}", why.line()))
        })?;
        let cases = match report.cases.take() {
            Some(cases) => cases,
            None if report.findings.is_some() => vec![Written { name: String::new(), ..report }],
            None => return Err(error("this is no report with findings")),
        };
        Ok(Self { cases: cases.into_iter().map(|it| (it.name.clone(), Known::of(it))).collect() })
    }

    pub(super) fn case(&self, name: &str) -> Option<&Known> {
        self.cases.get(name)
    }
}

impl Known {
    fn of(report: Written) -> Self {
        let mut known = Self::default();
        for it in report.findings.into_iter().flatten().chain(report.in_other_seeds) {
            let (Ok(kind), Ok(severity)) = (it.kind.parse(), it.severity.parse()) else { continue };
            if it.workloads.is_empty() {
                let pods = it.pod_count.unwrap_or(it.pods.len());
                known.tallies.add((kind, it.workload, severity), pods);
                known.pods.extend(it.pods.into_iter().map(|pod| (kind, severity, pod)));
            }
            for WrittenWorkload { workload, pod_count } in it.workloads {
                known.tallies.add((kind, Some(workload), severity), pod_count);
            }
        }
        known
    }

    /// Whether it has a finding like this one, about so many pods of a workload or of none.
    pub(super) fn has(
        &self,
        like: &Finding,
        (workload, count): (Option<&str>, usize),
        pods: &[&String],
    ) -> bool {
        let Finding { kind, severity, .. } = *like;
        let has_pod = |pod: &&String| {
            at_least(severity).any(|it| self.pods.contains(&(kind, it, String::clone(pod))))
        };
        kind != FindingKind::PluginFailed
            && (self.tallies.covers((kind, workload.map(String::from), severity), count)
                || !pods.is_empty() && pods.iter().all(has_pod))
    }
}

fn at_least(severity: Severity) -> impl Iterator<Item = Severity> {
    Severity::ALL.iter().copied().filter(move |it| *it >= severity)
}

type Key = (FindingKind, Option<String>, Severity);

impl Tallies {
    fn add(&mut self, key: Key, pods: usize) {
        let most = self.0.entry(key).or_default();
        *most = pods.max(*most);
    }

    fn covers(&self, (kind, workload, severity): Key, pods: usize) -> bool {
        // These are about a workload as a whole, however many replicas it has by now.
        let is_whole = matches!(kind, FindingKind::WorkloadDown | FindingKind::EvictionLoop);
        let mut known =
            at_least(severity).filter_map(|it| self.0.get(&(kind, workload.clone(), it)));
        known.any(|most| is_whole || *most >= pods)
    }

    pub(super) fn add_findings(&mut self, findings: &[Finding]) {
        for it in findings.iter().filter(|it| it.severity > Severity::Note) {
            if it.workloads.is_empty() {
                self.add((it.kind, None, it.severity), it.pods.len());
            }
            for touched in &it.workloads {
                self.add((it.kind, Some(touched.workload.clone()), it.severity), touched.pod_count);
            }
        }
    }

    /// What these findings do not cover.
    pub(super) fn beyond(self, findings: &[Finding]) -> Vec<OtherFinding> {
        let mut shown = Self::default();
        shown.add_findings(findings);
        let others = self.0.into_iter().filter(|(key, pods)| !shown.covers(key.clone(), *pods));
        others
            .map(|((kind, workload, severity), pod_count)| OtherFinding {
                kind,
                severity,
                workload,
                pod_count,
            })
            .collect()
    }
}
