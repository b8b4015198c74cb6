//! A report as one page that needs nothing else.
//!
//! The answer, the findings and the start of each table are plain HTML, which reads without scripts.
//! What grows with the cluster is data, of which the page's script shows a little at a time.

mod data;
mod tables;

use std::io::{self, Write};

use askama::Template;
use base64::prelude::{BASE64_STANDARD, Engine};
use itertools::Itertools;
use sha2::{Digest, Sha256};

use super::outline::{Outline, Table};
use super::trial::summary::{OUTCOMES, USAGE_HEADINGS};
use crate::text::{Plain, count, thousands};
use crate::trial::{Finding, Report};

const STYLE: &str = include_str!("../../../templates/report/page.css");
const SCRIPT: &str = concat!(
    include_str!("../../../templates/report/elements.js"),
    include_str!("../../../templates/report/nodes.js"),
    include_str!("../../../templates/report/replicas.js"),
    include_str!("../../../templates/report/details.js"),
);
/// The most pods that a finding names. The table finds the others.
const PODS: usize = 6;
/// The most rows of a table that are not data.
const ROWS: usize = 15;
const ROUNDS: usize = 50;

#[derive(Template)]
#[template(path = "report/page.html")]
struct Page<'a> {
    outline: &'a Outline<'a>,
    /// Those about the trial, which follow the outline's own.
    more_tables: Vec<Table>,
}

/// One line of the chart of rounds.
struct RoundBar {
    /// Each outcome that occurred, with its count and its share of the longest bar.
    parts: Vec<(&'static str, String, String)>,
    evicted: String,
    others: String,
}

pub(crate) fn write(out: &mut impl Write, outline: &Outline) -> io::Result<()> {
    let mut more_tables = outline.trial.map(tables::of).unwrap_or_default();
    more_tables
        .retain(|it| !it.rows.is_empty() && outline.tables.iter().all(|own| own.id != it.id));
    Page { outline, more_tables }.write_into(out)
}

/// Markup is escaped by the template. This keeps text from reordering what stands around it.
fn plain(text: impl AsRef<str>) -> String {
    Plain(text.as_ref()).to_string()
}

impl Page<'_> {
    /// Lets the page run its own script and nothing else, and load nothing.
    fn content_policy(&self) -> String {
        let script = BASE64_STANDARD.encode(Sha256::digest(SCRIPT));
        format!("default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{script}'")
    }

    fn data(&self) -> String {
        let long =
            self.outline.tables.iter().chain(&self.more_tables).filter(|it| it.rows.len() > ROWS);
        let findings =
            self.sections().into_iter().flat_map(|(.., findings)| findings).collect_vec();
        // No text can then end the script element or open a comment in it.
        data::of(self.outline.trial, &long.collect_vec(), &findings)
            .to_string()
            .replace('<', "\\u003c")
    }

    fn sections(&self) -> [(&'static str, &'static str, Vec<&Finding>); 2] {
        let prior = self.outline.trial.into_iter().flat_map(|trial| &trial.already_wrong);
        [
            ("findings", "Findings", self.outline.findings.clone()),
            ("already-wrong", "Already wrong, and not held against it", prior.collect()),
        ]
    }
}

impl Report {
    /// Of the pods that plugins, steps and the autoscaler displaced.
    fn totals(&self) -> Vec<(&'static str, String)> {
        let outcomes = self
            .evictions()
            .map(|it| it.outcome)
            .chain(self.displaced.iter().map(|it| it.outcome))
            .counts();
        let mut totals = vec![("evictions", self.evicted().count())];
        totals.extend(
            OUTCOMES.map(|it| (it.words(), outcomes.get(&it).copied().unwrap_or_default())),
        );
        totals.push(("preempted", self.workloads.iter().map(|it| it.preempted).sum()));
        totals.push(("refused", self.rounds.iter().map(|it| it.refused.len()).sum()));
        totals.into_iter().filter(|(_, n)| *n > 0).map(|(name, n)| (name, thousands(n))).collect()
    }

    fn round_bars(&self) -> Vec<RoundBar> {
        let rounds = &self.rounds;
        let most = rounds.iter().map(|round| round.evictions.len()).max().unwrap_or_default();
        let bars = rounds.iter().filter(|_| most > 0).take(ROUNDS).map(|round| {
            let parts = OUTCOMES.into_iter().zip(round.outcomes()).filter(|(_, pods)| *pods > 0);
            let share = |pods: usize| format!("{:.2}%", pods as f64 * 100.0 / most as f64);
            let others = [(round.preempted.len(), "preempted"), (round.refused.len(), "refused")];
            let others = others.into_iter().filter(|(pods, _)| *pods > 0);
            RoundBar {
                parts: parts.map(|(it, pods)| (it.words(), thousands(pods), share(pods))).collect(),
                evicted: thousands(round.evictions.len()),
                others: others
                    .map(|(pods, what)| format!(", {} {what}", thousands(pods)))
                    .collect(),
            }
        });
        bars.collect()
    }
}
