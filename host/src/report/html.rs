//! A trial's report as one page that needs nothing else.
//!
//! The verdict and findings are plain HTML, which reads without scripts. What grows with the
//! cluster is data, of which the page's script shows a little at a time.

use std::borrow::Cow;
use std::io::{self, Write};

use askama::Template;
use base64::prelude::{BASE64_STANDARD, Engine};
use indexmap::IndexSet;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::trial::course::{STEP_HEADINGS, WORKLOAD_HEADINGS};
use super::trial::summary::{OUTCOMES, USAGE_HEADINGS, change, percent};
use crate::text::{Plain, count, thousands};
use crate::trial::{Finding, Load, Preemption, Report, Scheduling};

const STYLE: &str = include_str!("../../templates/report/trial.css");
const SCRIPT: &str = include_str!("../../templates/report/trial.js");
/// The most pods that a finding names. The table finds the others.
const PODS: usize = 6;
/// The most rows or lines of anything else that is not data.
const ROWS: usize = 50;

#[derive(Template)]
#[template(path = "report/trial.html")]
struct Page<'a> {
    report: &'a Report,
    data: String,
}

struct Listing {
    id: &'static str,
    title: &'static str,
    headings: &'static [&'static str],
    rows: Vec<Vec<String>>,
    all: usize,
}

/// One line of the chart of rounds.
struct RoundBar {
    /// Each outcome that occurred, with its count and its share of the longest bar.
    parts: Vec<(&'static str, String, String)>,
    evicted: String,
    others: String,
}

pub(crate) fn write(out: &mut impl Write, report: &Report) -> io::Result<()> {
    // No text can then end the script element or open a comment in it.
    let data = data(report).to_string().replace('<', "\\u003c");
    Page { report, data }.write_into(out)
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

    fn sections(&self) -> [(&'static str, &'static str, &[Finding]); 2] {
        [
            ("findings", "Findings", &self.report.findings),
            ("already-wrong", "Already wrong, and not held against it", &self.report.already_wrong),
        ]
    }

    fn totals(&self) -> Vec<(&'static str, String)> {
        let mut totals = vec![("evictions", self.report.evictions().count())];
        totals.extend(OUTCOMES.map(|outcome| {
            (outcome.words(), self.report.evictions().filter(|it| it.outcome == outcome).count())
        }));
        totals.push(("preempted", self.report.rounds.iter().map(|it| it.preempted.len()).sum()));
        totals.push(("refused", self.report.rounds.iter().map(|it| it.refused.len()).sum()));
        totals.into_iter().filter(|(_, n)| *n > 0).map(|(name, n)| (name, thousands(n))).collect()
    }

    fn round_bars(&self) -> Vec<RoundBar> {
        let rounds = &self.report.rounds;
        let most = rounds.iter().map(|round| round.evictions.len()).max().unwrap_or_default();
        let bars = rounds.iter().filter(|_| most > 0).take(ROWS).map(|round| {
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

    /// The tables of steps and of workloads, if they have rows.
    fn listings(&self) -> Vec<Listing> {
        fn listing<const N: usize>(
            id: &'static str,
            title: &'static str,
            headings: &'static [&'static str; N],
            rows: impl ExactSizeIterator<Item = [String; N]>,
        ) -> Option<Listing> {
            let all = rows.len();
            let rows = rows.take(ROWS).map(|row| row.map(plain).into()).collect();
            (all > 0).then_some(Listing { id, title, headings, rows, all })
        }
        let steps = listing("steps", "Steps", &STEP_HEADINGS, self.report.step_rows());
        let title = "Workloads that were touched";
        let workloads =
            listing("workloads", title, &WORKLOAD_HEADINGS, self.report.workload_rows());
        steps.into_iter().chain(workloads).collect()
    }

    fn comparison_rows(&self) -> Vec<[String; 3]> {
        let Some(comparison) = &self.report.comparison else { return Vec::new() };
        let rows = comparison.beside_each_other();
        rows.map(|(name, with, without)| [name.into(), thousands(with), thousands(without)])
            .collect()
    }

    fn zone_rows(&self) -> Vec<[String; 5]> {
        let rows = self.report.zones.iter().take(ROWS).map(|zone| {
            let both = |show: fn(Load) -> String| change(show(zone.before), show(zone.after), "→");
            [
                if zone.name.is_empty() { "(none)".into() } else { plain(&zone.name) },
                thousands(zone.node_count),
                both(|load| thousands(load.pod_count)),
                both(|load| percent(load.cpu_percent)),
                both(|load| percent(load.memory_percent)),
            ]
        });
        rows.collect()
    }
}

/// Texts by number, since most of them occur many times.
#[derive(Default)]
struct Texts<'a>(IndexSet<Cow<'a, str>>);

impl<'a> Texts<'a> {
    fn id(&mut self, text: impl Into<Cow<'a, str>>) -> usize {
        self.0.insert_full(text.into()).0
    }

    fn row<const N: usize>(&mut self, cells: [Cow<'a, str>; N]) -> Value {
        cells.into_iter().map(|cell| self.id(cell)).collect()
    }
}

macro_rules! cells {
    ($($cell:expr),* $(,)?) => { [$(Cow::from($cell)),*] };
}

fn or_empty(text: &Option<String>) -> &str {
    text.as_deref().unwrap_or_default()
}

/// When, pod, original, by, from, to, outcome and details.
type Event<'a> = [Cow<'a, str>; 8];

fn preemption<'a>(when: &str, it: &'a Preemption) -> Event<'a> {
    let details = format!("{} took its room. {}", it.by, or_empty(&it.message));
    let (to, outcome) = (or_empty(&it.to), it.outcome.words());
    cells![when.to_owned(), &it.pod, &it.original, "preemption", &it.node, to, outcome, details]
}

fn scheduling<'a>(when: &'static str, it: &'a Scheduling) -> impl Iterator<Item = Event<'a>> {
    let placements = it.placements.iter().map(move |it| {
        let outcome = match (&it.node, &it.message) {
            (Some(_), _) => "placed",
            (None, Some(_)) => "pending",
            (None, None) => "unknown",
        };
        let (to, details) = (or_empty(&it.node), or_empty(&it.message));
        cells![when, &it.pod, &it.pod, "scheduler", "", to, outcome, details]
    });
    placements.chain(it.preempted.iter().map(move |it| preemption(when, it)))
}

fn events(report: &Report) -> impl Iterator<Item = Event<'_>> {
    let rounds = (1..).zip(&report.rounds).flat_map(|(number, round)| {
        let when = move || format!("round {number}");
        let evictions = round.evictions.iter().map(move |it| {
            let details = match &it.message {
                Some(message) => Cow::from(format!("{}. The scheduler says: {message}", it.reason)),
                None => Cow::from(&it.reason),
            };
            let (to, outcome) = (or_empty(&it.to), it.outcome.words());
            cells![when(), &it.pod, &it.original, &it.plugin, &it.node, to, outcome, details]
        });
        let refused = round.refused.iter().map(move |it| {
            let details = format!("{}: {}", it.cause.name(), it.message);
            cells![when(), &it.pod, &it.pod, &it.plugin, "", "", "refused", details]
        });
        evictions
            .chain(round.preempted.iter().map(move |it| preemption(&when(), it)))
            .chain(refused)
    });
    let replay = report.replay.iter().flat_map(|replay| scheduling("replay", replay));
    rounds.chain(scheduling("start", &report.start)).chain(replay)
}

fn data(report: &Report) -> Value {
    let mut texts = Texts::default();
    let events: Value = events(report).map(|event| texts.row(event)).collect();
    let differences = report.comparison.iter().flat_map(|comparison| &comparison.differences);
    let differences: Value = differences
        .map(|it| texts.row(cells![&it.pod, it.with.words(report), it.without.words(report)]))
        .collect();
    let findings = report.findings.iter().chain(&report.already_wrong);
    let findings: Value = findings
        .map(|finding| finding.pods.iter().map(|pod| texts.id(pod)).collect::<Value>())
        .collect();
    let figures = |it: Load| {
        json!([
            it.cpu_percent,
            it.memory_percent,
            it.pod_count,
            it.used_cpu_percent,
            it.used_memory_percent
        ])
    };
    let nodes = report.nodes.iter();
    let nodes: Value = nodes
        .map(|it| {
            json!([texts.id(&it.name), texts.id(&it.zone), figures(it.before), figures(it.after)])
        })
        .collect();
    let texts: Value = texts.0.iter().map(plain).collect();
    let parts = [
        ("texts", texts),
        ("events", events),
        ("differences", differences),
        ("findings", findings),
        ("nodes", nodes),
    ];
    parts.into_iter().collect()
}
