//! The scheduler's report as text.

use std::fmt::{self, Display, Formatter};

use comfy_table::{CellAlignment, Table, presets};
use itertools::Itertools;

use super::layout::{ROWS, commonest_first, failures, heading, rest, table, traces};
use crate::cluster::VersionSource;
use crate::scheduler::{Explanation, Placement, PlacementStatus, Preemption, Report};
use crate::text::{Plain, count, some_of, thousands};

/// Up to this many placed pods get a line each. More are summed up by workload.
const PODS_IN_FULL: usize = 50;

const LEFT_OVER: [(PlacementStatus, &str); 6] = [
    (PlacementStatus::Unschedulable, "Unschedulable"),
    (PlacementStatus::Preempted, "Placed and then preempted"),
    (PlacementStatus::Refused, "Refused by admission"),
    (PlacementStatus::Gated, "Gated"),
    (PlacementStatus::OtherScheduler, "Left to another scheduler"),
    (PlacementStatus::Error, "Stopped by an error"),
];

impl Display for Report {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let all = &self.placements;
        headline(f, all)?;
        let placed = all.iter().filter(|placement| placement.node.is_some()).collect_vec();
        match placed.len() {
            0 => {}
            1..=PODS_IN_FULL => pod_table(f, &placed)?,
            _ => workload_table(f, &placed)?,
        }
        preemptions(f, all)?;
        for (status, title) in LEFT_OVER {
            let with_status = all.iter().filter(|placement| placement.status == status);
            pods_by_text(
                f,
                title,
                with_status.map(|placement| (&placement.message, &placement.pod)),
            )?;
        }
        for placement in all {
            placement.explanation.iter().try_for_each(|nodes| explain(f, placement, nodes))?;
        }
        let notes =
            all.iter().filter(|placement| placement.status != PlacementStatus::OtherScheduler);
        let notes = notes.flat_map(|it| it.not_modelled.iter().map(move |note| (note, &it.pod)));
        pods_by_text(f, "Not modelled", notes)?;
        if !self.not_modelled.is_empty() {
            heading(
                f,
                format_args!("Configured, but not modelled: {}", self.not_modelled.join(", ")),
            )?;
        }
        traces(f, &self.plugins)?;
        failures(f, &self.failures)?;
        let why = match self.kubernetes_version.source() {
            VersionSource::Default => "as the dump names no version",
            VersionSource::Kubelets => "going by the kubelets",
            VersionSource::Snapshot => "going by the snapshot",
            VersionSource::Given => "as asked",
        };
        heading(
            f,
            format_args!("These are the answers of Kubernetes {}, {why}.", self.kubernetes_version),
        )
    }
}

fn headline(f: &mut Formatter<'_>, placements: &[Placement]) -> fmt::Result {
    if placements.is_empty() {
        return writeln!(f, "There is no pending pod to schedule.");
    }
    let nodes = placements.iter().filter_map(|placement| placement.node.as_ref()).counts();
    write!(f, "Placed {} of {}", thousands(nodes.values().sum()), count(placements.len(), "pod"))?;
    if !nodes.is_empty() {
        write!(f, " on {}", count(nodes.len(), "node"))?;
    }
    let statuses = placements.iter().counts_by(|placement| placement.status);
    let mut separator = ";";
    for (status, title) in LEFT_OVER {
        if let Some(&pods) = statuses.get(&status) {
            write!(f, "{separator} {} {}", thousands(pods), title.to_lowercase())?;
            separator = ",";
        }
    }
    writeln!(f, ".")
}

fn pod_table(f: &mut Formatter<'_>, placed: &[&Placement]) -> fmt::Result {
    let rows = placed.iter().map(|placement| {
        let (feasible, evaluated) =
            (thousands(placement.feasible_nodes), thousands(placement.evaluated_nodes));
        let choice = match placement.preemption {
            Some(_) => "by preemption".to_owned(),
            None => format!("{feasible} of {evaluated}"),
        };
        [placement.pod.clone(), placement.node.clone().unwrap_or_default(), choice]
    });
    writeln!(f)?;
    table(f, [["POD", "NODE", "FEASIBLE"].map(String::from)].into_iter().chain(rows))
}

fn workload_table(f: &mut Formatter<'_>, placed: &[&Placement]) -> fmt::Result {
    let owners =
        placed.iter().map(|it| (it.owner.as_deref().unwrap_or("(no controller)"), &it.node));
    let by_owner = commonest_first(owners);
    let rows = by_owner.iter().take(ROWS).map(|(owner, nodes)| {
        let per_node = nodes.iter().counts();
        let most = per_node.values().copied().max().unwrap_or_default();
        [(*owner).to_owned(), thousands(nodes.len()), thousands(per_node.len()), thousands(most)]
    });
    writeln!(f)?;
    table(
        f,
        [["WORKLOAD", "PLACED", "NODES", "MOST ON A NODE"].map(String::from)]
            .into_iter()
            .chain(rows),
    )?;
    match by_owner.len() {
        ..=ROWS => writeln!(f, "  (-o json has the node of each pod)"),
        all => rest(f, all, ROWS),
    }
}

fn names(all: &[String]) -> String {
    some_of(all.iter().map(String::as_str))
}

fn preemptions(f: &mut Formatter<'_>, placements: &[Placement]) -> fmt::Result {
    let entries = placements.iter().flat_map(|placement| {
        let Placement { pod, message, preemption, further_preemptions, .. } = placement;
        let first = preemption.iter().map(|it| (it, message.as_str()));
        let further = further_preemptions.iter().map(|it| (it, "It still did not fit."));
        first.chain(further).map(move |(Preemption { node, victims }, why)| {
            let title = match victims.as_slice() {
                [] => format!("{pod} is nominated for {node}"),
                victims => format!("{pod} preempts {} on {node}", names(victims)),
            };
            (title, why)
        })
    });
    section(f, "Preemptions", entries.collect())
}

/// Pods under what is said of them.
fn pods_by_text<'a>(
    f: &mut Formatter<'_>,
    title: &str,
    items: impl Iterator<Item = (&'a String, &'a String)>,
) -> fmt::Result {
    let groups = commonest_first(items.map(|(text, pod)| (text.as_str(), pod.as_str())));
    section(
        f,
        title,
        groups.into_iter().map(|(text, pods)| (some_of(pods.into_iter()), text)).collect(),
    )
}

/// Each entry is a line with another indented under it.
fn section(f: &mut Formatter<'_>, title: &str, entries: Vec<(String, &str)>) -> fmt::Result {
    if !entries.is_empty() {
        heading(f, title)?;
    }
    for (subject, detail) in entries.iter().take(ROWS) {
        writeln!(f, "  {}\n      {}", Plain(subject), Plain(detail))?;
    }
    rest(f, entries.len(), ROWS)
}

fn explain(f: &mut Formatter<'_>, placement: &Placement, explanation: &Explanation) -> fmt::Result {
    let Explanation { feasible, rejected, .. } = explanation;
    if feasible.is_empty() && rejected.is_empty() {
        return Ok(());
    }
    let (passed, evaluated) =
        (thousands(feasible.len()), count(placement.evaluated_nodes, "evaluated node"));
    heading(f, format_args!("{}: {passed} of {evaluated} passed", Plain(&placement.pod)))?;
    match feasible.as_slice() {
        [] => {}
        [only] => writeln!(f, "  {} is the only one, so nothing was scored", Plain(&only.node))?,
        _ => score_table(f, placement.node.as_deref(), explanation)?,
    }
    if rejected.is_empty() {
        return Ok(());
    }
    if !feasible.is_empty() {
        writeln!(f)?;
    }
    let rows = rejected
        .iter()
        .take(ROWS)
        .map(|group| [group.plugin.clone(), group.reasons.join(", "), names(&group.nodes)]);
    table(f, [["REJECTED BY", "REASON", "NODES"].map(String::from)].into_iter().chain(rows))?;
    rest(f, rejected.len(), ROWS)
}

/// Nodes by plugins, with a star on the node that was chosen.
fn score_table(
    f: &mut Formatter<'_>,
    chosen: Option<&str>,
    explanation: &Explanation,
) -> fmt::Result {
    let mut scores = Table::new();
    let titles =
        ["  NODE", "TOTAL"].into_iter().chain(explanation.scorers.iter().map(String::as_str));
    scores.load_style(presets::NOTHING).add_row(titles.map(Plain).collect_vec());
    for scored in explanation.feasible.iter().take(ROWS) {
        let star = if chosen == Some(&scored.node) { '*' } else { ' ' };
        let numbers = [&scored.total].into_iter().chain(&scored.scores).map(i64::to_string);
        scores.add_row(
            [format!("{star} {}", Plain(&scored.node))].into_iter().chain(numbers).collect_vec(),
        );
    }
    scores
        .column_iter_mut()
        .skip(1)
        .for_each(|column| column.set_cell_alignment(CellAlignment::Right));
    scores.lines().try_for_each(|line| {
        writeln!(f, "{}", line.strip_prefix(' ').unwrap_or(&line).trim_end())
    })?;
    rest(f, explanation.feasible.len(), ROWS)
}
