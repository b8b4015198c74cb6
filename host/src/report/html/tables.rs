//! The tables that a page has about any trial.

use std::cmp::Reverse;

use itertools::Itertools;

use crate::report::outline::{Outlined, Table};
use crate::report::trial::summary::{change, percent};
use crate::text::thousands;
use crate::trial::{Comparison, Event, Fate, Load, Report};

pub(super) fn of(report: &Report) -> Vec<Table> {
    let mut tables = report.outline().tables;
    tables.extend(report.comparison.iter().flat_map(|it| comparison(report, it)));
    tables.extend(evictions(report));
    tables.extend((report.zones.len() > 1).then(|| zones(report)));
    tables.push(writes(report));
    tables
}

fn evictions(report: &Report) -> [Table; 2] {
    let counted = |key: fn(&Event) -> Option<&str>| {
        let counts = report.evicted().filter_map(key).counts().into_iter();
        let commonest_first = counts.sorted_by_key(|(name, pods)| (Reverse(*pods), *name));
        commonest_first.map(|(name, pods)| [name.to_owned(), thousands(pods)])
    };
    let by_namespace = counted(|it| it.pod.as_ref()?.split('/').next());
    [
        Table::new(
            "by-namespace",
            "Evictions by namespace",
            &["namespace", "evictions"],
            by_namespace,
        ),
        Table::new(
            "by-plugin",
            "Evictions by plugin or step",
            &["by", "evictions"],
            counted(|it| it.by.as_deref()),
        ),
    ]
}

fn comparison(report: &Report, comparison: &Comparison) -> [Table; 3] {
    let totals = comparison.beside_each_other();
    let totals =
        totals.map(|(name, with, without)| [name.into(), thousands(with), thousands(without)]);
    let differences = comparison.differences.iter();
    let pods = differences
        .clone()
        .map(|it| [it.pod.clone(), it.with.words(report), it.without.words(report)]);
    let share = |fate: &'_ Fate, pods: isize| Some((fate.node.clone()?, pods));
    let shifts = differences.flat_map(|it| [share(&it.with, 1), share(&it.without, -1)]).flatten();
    let shifts = shifts.into_grouping_map().sum().into_iter().filter(|(_, pods)| *pods != 0);
    let shifts = shifts.sorted_by(|a, b| (b.1.abs(), &a.0).cmp(&(a.1.abs(), &b.0)));
    let shifts = shifts.map(|(node, pods)| [node, format!("{pods:+}")]);
    let title = format!("Compared with the same run {}", report.baseline());
    [
        Table::new("comparison", title, &["total", "with it", "without"], totals),
        Table::new("differences", "Differences, pod by pod", &["pod", "with it", "without"], pods),
        Table::new(
            "shifts",
            "Pods gained and lost, node by node",
            &["node", "pods with it"],
            shifts,
        ),
    ]
}

fn zones(report: &Report) -> Table {
    let rows = report.zones.iter().map(|zone| {
        let both = |show: fn(Load) -> String| change(show(zone.before), show(zone.after), "→");
        [
            if zone.name.is_empty() { "(none)".into() } else { zone.name.clone() },
            thousands(zone.node_count),
            both(|load| thousands(load.pod_count)),
            both(|load| percent(load.cpu_percent)),
            both(|load| percent(load.memory_percent)),
        ]
    });
    Table::new(
        "zones",
        "Spread over zones",
        &["zone", "nodes", "pods", "cpu requested", "memory requested"],
        rows,
    )
}

fn writes(report: &Report) -> Table {
    let rows = report.plugins.iter().flat_map(|usage| {
        usage.writes.iter().map(|it| {
            [
                usage.plugin.clone(),
                it.object.clone(),
                format!("{:?}", it.kind).to_lowercase(),
                it.content.clone(),
            ]
        })
    });
    Table::new("writes", "Written by plugins", &["plugin", "object", "what", "content"], rows)
}
