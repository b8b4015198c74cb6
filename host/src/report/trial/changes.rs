//! The part of a trial's text report that shows what changed.

use std::fmt::{self, Formatter};

use itertools::Itertools;

use super::course::{STEP_HEADINGS, WORKLOAD_HEADINGS};
use super::summary::{OUTCOMES, change, percent};
use crate::report::layout::{ROWS, heading, rest, table};
use crate::text::{Plain, count, shorten, thousands};
use crate::trial::{Eviction, Load, NodeLoad, Report, Round, WorkloadRow};

/// How many rows stand for a list that is too long to show.
const SAMPLE: usize = 10;
const BAR: usize = 20;

pub(super) fn all(f: &mut Formatter<'_>, report: &Report) -> fmt::Result {
    listing(f, "Steps", STEP_HEADINGS, report.step_rows())?;
    if let Some(first) = report.rounds.iter().position(|round| !round.evictions.is_empty()) {
        rounds(f, &report.rounds)?;
        first_round(f, first + 1, &report.rounds[first].evictions)?;
    }
    listing(
        f,
        "Workloads that were touched",
        WORKLOAD_HEADINGS,
        report.touched_workloads().map(WorkloadRow::cells),
    )?;
    comparison(f, report)?;
    nodes(f, &report.nodes)?;
    zones(f, report)
}

/// A column that is empty all the way down is left out.
fn listing<const N: usize>(
    f: &mut Formatter<'_>,
    title: &str,
    headings: [&str; N],
    rows: impl ExactSizeIterator<Item = [String; N]>,
) -> fmt::Result {
    let all = rows.len();
    if all == 0 {
        return Ok(());
    }
    heading(f, title)?;
    let rows = rows.take(shown(all)).collect_vec();
    let is_used = |column: usize| rows.iter().any(|row| !row[column].is_empty());
    let headings =
        std::array::from_fn(|at| if is_used(at) { headings[at].into() } else { String::new() });
    table(f, [headings].into_iter().chain(rows))?;
    rest(f, all, shown(all))
}

fn shown(all: usize) -> usize {
    if all <= ROWS { all } else { SAMPLE }
}

/// Rounds in a row that have the same figures share a line.
fn rounds(f: &mut Formatter<'_>, rounds: &[Round]) -> fmt::Result {
    let titles = ["evicted"].into_iter().chain(OUTCOMES.map(|outcome| outcome.words()));
    let titles = titles.chain(["preempted", "refused"]).collect_vec();
    let figures = |round: &Round| {
        let (evicted, others) =
            ([round.evictions.len()], [round.preempted.len(), round.refused.len()]);
        [&evicted[..], &round.outcomes(), &others].concat()
    };
    let figures = rounds.iter().map(figures).collect_vec();
    let columns =
        (0..titles.len()).filter(|at| figures.iter().any(|row| row[*at] > 0)).collect_vec();

    heading(f, "Rounds")?;
    let mut line = |round: &str, cell: &dyn Fn(usize) -> String| {
        write!(f, "  {round:<9}")?;
        columns.iter().try_for_each(|at| write!(f, "{:>11}", cell(*at)))?;
        writeln!(f)
    };
    line("round", &|at| titles[at].into())?;
    let mut next = 1;
    for (times, row) in figures.iter().dedup_with_count() {
        let label =
            if times == 1 { next.to_string() } else { format!("{next}-{}", next + times - 1) };
        line(&if times == 1 { label } else { format!("{label} each") }, &|at| thousands(row[at]))?;
        next += times;
    }
    Ok(())
}

fn first_round(f: &mut Formatter<'_>, number: usize, evictions: &[Eviction]) -> fmt::Result {
    heading(f, format_args!("Evictions of round {number}"))?;
    let row = |it: &Eviction| {
        let to = it.to.as_deref().unwrap_or(it.outcome.words());
        let why = format!("{}: {}", it.plugin, shorten(it.reason.clone(), 100));
        [it.pod.clone(), format!("{} -> {to}", it.node), why]
    };
    // A sample has a few of every plugin.
    let plugins = evictions.iter().map(|it| &it.plugin).unique().collect_vec();
    let each = if evictions.len() <= ROWS { ROWS } else { SAMPLE.div_ceil(plugins.len()) };
    let of_plugin = |plugin| evictions.iter().filter(move |it| it.plugin == plugin).take(each);
    let rows = plugins.iter().flat_map(|plugin| of_plugin(plugin.as_str())).map(row).collect_vec();
    let shown = rows.len();
    table(f, rows)?;
    rest(f, evictions.len(), shown)
}

fn comparison(f: &mut Formatter<'_>, report: &Report) -> fmt::Result {
    let Some(comparison) = &report.comparison else { return Ok(()) };
    let differences = &comparison.differences;
    let differ = if differences.len() == 1 { "differs" } else { "differ" };
    let (baseline, pods) = (report.baseline(), count(differences.len(), "pod"));
    heading(f, format_args!("Compared with the same run {}: {pods} {differ}", Plain(&baseline)))?;
    let totals = comparison.beside_each_other();
    let totals =
        totals.map(|(name, with, without)| [name.into(), thousands(with), thousands(without)]);
    let shown = shown(differences.len());
    let pods = (differences.iter().take(shown))
        .map(|it| [it.pod.clone(), it.with.words(report), it.without.words(report)]);
    table(f, [["", "with it", "without"].map(String::from)].into_iter().chain(totals).chain(pods))?;
    rest(f, differences.len(), shown)
}

/// What stayed, and then what came or went.
fn bar(before: f64, after: f64) -> String {
    let cells = |percent: f64| ((percent / 100.0 * BAR as f64).round() as usize).min(BAR);
    let (before, after) = (cells(before), cells(after));
    let moved = if after > before { "+" } else { "-" }.repeat(before.abs_diff(after));
    format!("[{:BAR$}]", "#".repeat(before.min(after)) + &moved)
}

fn load_row(name: &str, detail: String, before: Load, after: Load) -> [String; 6] {
    let percents = |of: fn(Load) -> f64| change(percent(of(before)), percent(of(after)), "->");
    [
        name.into(),
        detail,
        bar(before.cpu_percent, after.cpu_percent),
        percents(|load| load.cpu_percent),
        percents(|load| load.memory_percent),
        change(thousands(before.pod_count), thousands(after.pod_count), "->"),
    ]
}

fn load_headings(name: &str, detail: &str) -> [[String; 6]; 1] {
    [[name, detail, "cpu requested", "cpu", "memory", "pods"].map(String::from)]
}

fn nodes(f: &mut Formatter<'_>, nodes: &[NodeLoad]) -> fmt::Result {
    let mut changed = nodes.iter().filter(|node| node.before != node.after).collect_vec();
    if nodes.is_empty() || (changed.is_empty() && nodes.len() > ROWS) {
        return Ok(());
    }
    let shift = |node: &NodeLoad| {
        let (before, after) = (node.before, node.after);
        (after.cpu_percent - before.cpu_percent).abs()
            + (after.memory_percent - before.memory_percent).abs()
    };
    let listed = if nodes.len() <= ROWS {
        heading(
            f,
            if changed.is_empty() { "Nodes, as full as before" } else { "Nodes, before and after" },
        )?;
        nodes.iter().sorted_by_key(|node| &node.zone).collect()
    } else {
        heading(
            f,
            format_args!("Nodes that changed most, of {} that did", thousands(changed.len())),
        )?;
        changed.sort_by(|a, b| shift(b).total_cmp(&shift(a)));
        changed[..shown(changed.len())].to_vec()
    };
    let rows = listed.iter().map(|it| load_row(&it.name, it.zone.clone(), it.before, it.after));
    let has_zones = listed.iter().any(|node| !node.zone.is_empty());
    table(f, load_headings("node", if has_zones { "zone" } else { "" }).into_iter().chain(rows))
}

fn zones(f: &mut Formatter<'_>, report: &Report) -> fmt::Result {
    if report.zones.len() < 2 || report.nodes.iter().all(|node| node.before == node.after) {
        return Ok(());
    }
    heading(f, "Zones, before and after")?;
    let rows = report.zones.iter().take(ROWS).map(|zone| {
        let name = if zone.name.is_empty() { "(none)" } else { &zone.name };
        load_row(name, thousands(zone.node_count), zone.before, zone.after)
    });
    table(f, load_headings("zone", "nodes").into_iter().chain(rows))?;
    rest(f, report.zones.len(), ROWS)
}
