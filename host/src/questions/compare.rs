//! Which of several policies, configurations or args is best?

use itertools::Itertools;
use serde::Serialize;

use super::Summary;
use crate::text::Plain;
use crate::trial::{self, Finding, Load, Seeds, Trial, Verdict};
use crate::{Cluster, Error, Result, progress};

/// Runs trials with the clock and the seeds of the first, and puts their figures side by side.
#[derive(Clone, Debug, Default)]
#[must_use = "nothing happens until `run`"]
pub struct Compare<'a> {
    variants: Vec<(String, Trial<'a>)>,
}

/// How the variants fare. It displays as the text report and serializes as the JSON one.
#[derive(Clone, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// That of the best variant.
    #[serde(flatten)]
    pub summary: Summary,
    /// Its name. Variants are ranked by their verdict, failed seeds, pending pods, downtime, nodes
    /// in use, balance and evictions, in that order.
    pub best: String,
    /// In the order in which they were given.
    pub variants: Vec<Variant>,
}

/// One trial in a few figures, which are those of its worst seed.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Variant {
    /// The name that it was given.
    pub name: String,
    /// Its answer.
    pub verdict: Verdict,
    /// How its seeds went.
    pub seeds: Seeds,
    /// The descheduler's, over all rounds.
    pub evictions: usize,
    /// How long workloads had no ready pod left, summed.
    pub down_seconds: u64,
    /// Pods without a node at the end.
    pub pending: usize,
    /// The nodes that run more than DaemonSets and static pods at the end.
    pub nodes_in_use: usize,
    /// How evenly the nodes are filled at the end.
    pub balance: Balance,
    /// Its findings.
    pub findings: Vec<Finding>,
}

/// The standard deviation of the share that is requested of each node, in percentage points.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Balance {
    /// Of cpu.
    pub cpu: f64,
    /// Of memory.
    pub memory: f64,
}

impl Variant {
    fn of(name: &str, report: &trial::Report) -> Self {
        let loads = report.nodes.iter().filter(|it| !it.is_gone).map(|it| it.after).collect_vec();
        let deviation = |share: fn(&Load) -> f64| {
            let mean_of = |sum: f64| sum / loads.len().max(1) as f64;
            let mean = mean_of(loads.iter().map(share).sum());
            let variance = mean_of(loads.iter().map(|it| (share(it) - mean).powi(2)).sum());
            (variance.sqrt() * 10.0).round().abs() / 10.0
        };
        Self {
            name: name.into(),
            verdict: report.verdict,
            seeds: report.seeds,
            evictions: report.evictions().count(),
            down_seconds: report.workloads.iter().map(|row| row.outage_seconds).sum(),
            pending: report.end.pending,
            nodes_in_use: report.end.nodes_in_use,
            balance: Balance {
                cpu: deviation(|it| it.cpu_percent),
                memory: deviation(|it| it.memory_percent),
            },
            findings: report.findings.clone(),
        }
    }

    /// The best is the least.
    pub(crate) fn rank(&self) -> impl Ord + use<> {
        let imbalance = ((self.balance.cpu + self.balance.memory) * 10.0).round() as u64;
        (
            self.verdict,
            self.seeds.failed,
            self.pending,
            self.down_seconds,
            self.nodes_in_use,
            imbalance,
            self.evictions,
        )
    }
}

impl<'a> Compare<'a> {
    /// One without variants. It needs two or more.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a trial under a name.
    pub fn variant(mut self, name: impl Into<String>, trial: Trial<'a>) -> Self {
        self.variants.push((name.into(), trial));
        self
    }

    /// Runs each trial under every seed.
    ///
    /// # Errors
    /// If there are fewer than two variants, or as [`Trial::run`].
    pub fn run(&self, cluster: &Cluster) -> Result<Report> {
        let [(_, first), _, ..] = self.variants.as_slice() else {
            return Err(Error::Invalid("a comparison needs two or more variants".into()));
        };
        let (terms, mut answers) = (first.on_terms_of(first, cluster), Vec::new());
        for (name, trial) in &self.variants {
            progress::step(format_args!(
                "variant {} of {}: {}",
                answers.len() + 1,
                self.variants.len(),
                Plain(name)
            ));
            let report = progress::silently(|| trial.on_terms_of(&terms, cluster).run(cluster))?;
            answers.push((Variant::of(name, &report), Summary::of(&report, report.timings)));
        }
        let (variants, mut others): (Vec<_>, Vec<_>) = answers.into_iter().unzip();
        let best = variants.iter().map(Variant::rank).position_min().unwrap_or_default();
        let mut summary = others.remove(best);
        for Summary { failures, warnings, timings, .. } in others {
            summary.add_from_other_run(failures, warnings);
            summary.timings.compile_seconds += timings.compile_seconds;
            summary.timings.run_seconds += timings.run_seconds;
        }
        Ok(Report { summary, best: variants[best].name.clone(), variants })
    }
}
