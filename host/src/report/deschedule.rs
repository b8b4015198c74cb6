//! The descheduler's report as text.

use std::cmp::Reverse;
use std::fmt::{self, Display, Formatter};

use itertools::Itertools;

use super::layout::{self, ROWS, commonest_first, grouped, heading, rest, table};
use crate::descheduler::{Eviction, Explanation, Remark, Report};
use crate::text::{Plain, count, some_of, thousands};

/// Up to this many evictions get a line each. Of more, each plugin shows its first few.
const IN_FULL: usize = 100;
const SAMPLE: usize = 5;
/// The most reasons for refusals that are shown. Each takes two lines, and a guard's are long.
const REFUSALS: usize = 8;

impl Display for Report {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        headline(f, self)?;
        evictions(f, self)?;
        refusals(f, self)?;
        kept(f, self)?;
        notes(f, self)?;
        self.explanation.iter().try_for_each(|it| explanation(f, it))?;
        granted(f, self)?;
        layout::failures(f, &self.failures)?;
        layout::traces(f, &self.plugins)
    }
}

fn headline(f: &mut Formatter<'_>, report: &Report) -> fmt::Result {
    let (pods, nodes) = (count(report.pod_count, "pod"), count(report.node_count, "node"));
    if report.evictions.is_empty() {
        return writeln!(f, "No evictions, among {pods} on {nodes}.");
    }
    let sources = report.evictions.iter().map(|eviction| &eviction.node).unique().count();
    let evicted = thousands(report.evictions.len());
    writeln!(f, "Evicts {evicted} of {pods}, from {} of {nodes}.", thousands(sources))
}

fn evictions(f: &mut Formatter<'_>, report: &Report) -> fmt::Result {
    let shown = if report.evictions.len() <= IN_FULL { IN_FULL } else { SAMPLE };
    let several_profiles = !report.plugins.iter().map(|plugin| &plugin.profile).all_equal();
    let by_plugin = grouped(report.evictions.iter().map(|it| ((&it.plugin, &it.profile), it)));
    for ((plugin, profile), all) in by_plugin {
        let profile = several_profiles.then(|| format!(" in profile {}", Plain(profile)));
        heading(
            f,
            format_args!("{plugin}{}: {}", profile.unwrap_or_default(), count(all.len(), "pod")),
        )?;
        let row = |it: &&Eviction| [it.pod.clone(), format!("on {}", it.node), it.reason.clone()];
        table(f, all.iter().take(shown).map(row))?;
        rest(f, all.len(), shown)?;
    }
    if report.evictions.len() > IN_FULL {
        busiest(f, "namespace", report, |it| it.pod.split('/').next().unwrap_or_default())?;
        busiest(f, "node", report, |it| &it.node)?;
    }
    Ok(())
}

fn busiest(
    f: &mut Formatter<'_>,
    noun: &str,
    report: &Report,
    key: fn(&Eviction) -> &str,
) -> fmt::Result {
    let counts = report.evictions.iter().map(key).counts();
    heading(f, format_args!("Most evictions, of {}", count(counts.len(), noun)))?;
    let busiest = counts.into_iter().sorted_by_key(|(name, pods)| (Reverse(*pods), *name));
    table(f, busiest.take(SAMPLE).map(|(name, pods)| [name.into(), count(pods, "pod")]))
}

fn refusals(f: &mut Formatter<'_>, report: &Report) -> fmt::Result {
    if report.refused.is_empty() {
        return Ok(());
    }
    let by_cause = report.refused.iter().map(|it| it.cause.name()).counts().into_iter().sorted();
    let by_cause = by_cause.map(|(cause, refusals)| format!("{cause} {}", thousands(refusals)));
    heading(
        f,
        format_args!("Refused: {} ({})", thousands(report.refused.len()), by_cause.format(", ")),
    )?;
    let groups = commonest_first(report.refused.iter().map(|it| ((&it.plugin, &it.message), it)));
    for ((plugin, message), all) in groups.iter().take(REFUSALS) {
        writeln!(f, "  {plugin}: {}", Plain(message))?;
        writeln!(f, "    {}", Plain(&some_of(all.iter().map(|it| it.pod.as_str()))))?;
    }
    rest(f, report.refused.len(), groups.values().take(REFUSALS).map(Vec::len).sum())
}

fn kept(f: &mut Formatter<'_>, report: &Report) -> fmt::Result {
    if report.kept.is_empty() {
        return Ok(());
    }
    heading(f, "Kept by filters")?;
    let rows = report.kept.iter().take(ROWS);
    table(f, rows.map(|it| [count(it.pod_count, "pod"), it.plugin.clone(), it.reason.clone()]))?;
    rest(f, report.kept.len(), ROWS)
}

fn notes(f: &mut Formatter<'_>, report: &Report) -> fmt::Result {
    let Report { evictions, refused, kept, failures, notes, .. } = report;
    if !notes.is_empty() {
        heading(f, "Notes")?;
    } else if evictions.is_empty() && refused.is_empty() && kept.is_empty() && failures.is_empty() {
        writeln!(
            f,
            "No plugin picked a pod. To see what each makes of one, use --explain NAMESPACE/POD."
        )?;
    }
    notes.iter().try_for_each(|note| match &note.plugin {
        Some(plugin) => writeln!(f, "  {plugin}: {}", Plain(&note.message)),
        None => writeln!(f, "  {}", Plain(&note.message)),
    })
}

fn explanation(f: &mut Formatter<'_>, explanation: &Explanation) -> fmt::Result {
    let Explanation { pod, node, evicted, remarks } = explanation;
    let node = node.as_ref().map(|node| format!(" on {}", Plain(node))).unwrap_or_default();
    heading(
        f,
        format_args!("Why {}{node} {}", Plain(pod), if *evicted { "is evicted" } else { "stays" }),
    )?;
    let several_profiles = !remarks.iter().filter_map(|remark| remark.profile.as_ref()).all_equal();
    let rows = remarks.iter().flat_map(|Remark { plugin, profile, message, misfits }| {
        let source = profile.iter().filter(|_| several_profiles).chain(plugin).join("/");
        let misfits = misfits.iter().take(ROWS);
        let misfits = misfits.map(|it| {
            [String::new(), format!("  {}: {}", count(it.node_count, "node"), it.reason)]
        });
        [[source, message.clone()]].into_iter().chain(misfits)
    });
    table(f, rows)
}

fn granted(f: &mut Formatter<'_>, report: &Report) -> fmt::Result {
    let from_files = report.plugins.iter().filter(|it| it.file.is_some() && !it.grants.is_empty());
    let rows = from_files
        .map(|it| [it.plugin.clone(), it.grants.iter().join(", ")])
        .unique()
        .collect_vec();
    if rows.is_empty() {
        return Ok(());
    }
    heading(f, "Grants given")?;
    table(f, rows)
}
