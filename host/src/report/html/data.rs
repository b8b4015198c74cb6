//! What grows with the cluster, as data for the page's script.

use std::borrow::Cow;

use indexmap::IndexSet;
use serde_json::{Value, json};

use super::plain;
use crate::report::outline::Table;
use crate::report::trial::course::span;
use crate::trial::{Displaced, Finding, Load, Preemption, Report, Scheduling};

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
    let displaced = report.displaced.iter().map(displacement);
    rounds.chain(displaced).chain(scheduling("start", &report.start)).chain(replay)
}

fn displacement(it: &Displaced) -> Event<'_> {
    let details = match &it.preempted_by {
        Some(preemptor) => {
            Cow::from(format!("{preemptor} took its room. {}", or_empty(&it.message)))
        }
        None => Cow::from(or_empty(&it.message)),
    };
    let (from, to) = (or_empty(&it.node), or_empty(&it.to));
    cells![
        format!("at {}", span(it.seconds)),
        &it.pod,
        &it.original,
        &it.by,
        from,
        to,
        it.outcome.words(),
        details
    ]
}

/// `tables` are those too long to stand in the page, and `findings` are in the page's order.
pub(super) fn of(report: Option<&Report>, tables: &[&Table], findings: &[&Finding]) -> Value {
    let mut texts = Texts::default();
    let mut data = report.map_or_else(|| json!({}), |report| of_trial(report, &mut texts));
    let mut ids =
        |all: &'_ [String]| all.iter().map(|text| texts.id(text.clone())).collect::<Value>();
    data["findings"] = findings.iter().map(|finding| ids(&finding.pods)).collect();
    let tables = tables.iter().map(|Table { id, title, headings, rows, .. }| {
        let mut table = json!({"id": id, "label": plain(title.split(',').next().unwrap_or_default()), "headings": headings});
        table["rows"] = rows.iter().map(|row| ids(row)).collect();
        table
    });
    data["tables"] = tables.collect();
    data["texts"] = texts.0.iter().map(plain).collect();
    data
}

fn of_trial<'a>(report: &'a Report, texts: &mut Texts<'a>) -> Value {
    let figures = |it: Load| {
        json!([
            it.cpu_percent,
            it.memory_percent,
            it.pod_count,
            it.used_cpu_percent,
            it.used_memory_percent
        ])
    };
    let mut data = json!({"seconds": report.scope.seconds});
    data["events"] = events(report).map(|event| texts.row(event)).collect();
    let nodes = report.nodes.iter();
    let nodes = nodes.map(|it| {
        json!([texts.id(&it.name), texts.id(&it.zone), figures(it.before), figures(it.after)])
    });
    data["nodes"] = nodes.collect();
    let changed = report.touched_workloads().filter(|row| !row.ready_over_time.is_empty());
    let changed = changed.map(|it| {
        json!([texts.id(&it.workload), it.wanted, it.ready_at_start, it.ready_over_time])
    });
    data["replicas"] = changed.collect();
    let steps = report
        .steps
        .iter()
        .zip(1..)
        .map(|(it, number)| (it.start_seconds, format!("{number}"), it.step.clone()));
    let rounds = report.rounds.iter().zip(1..).filter(|(round, _)| !round.evictions.is_empty());
    let rounds =
        rounds.map(|(it, number)| (it.seconds, format!("r{number}"), format!("round {number}")));
    data["marks"] =
        steps.chain(rounds).map(|(at, label, title)| json!([at, label, texts.id(title)])).collect();
    data
}
