//! The pieces that text reports are made of.

use std::cmp::Reverse;
use std::fmt::{self, Display, Formatter};
use std::hash::Hash;

use comfy_table::{Table, presets};
use indexmap::IndexMap;
use itertools::Itertools;
use textwrap::{Options, WordSeparator, WordSplitter, WrapAlgorithm};

use crate::sandbox::{Failure, PluginUsage, Write};
use crate::text::{Plain, count, shorten, thousands};

/// The most rows that a table or list shows of something that can grow with the cluster.
pub(super) const ROWS: usize = 20;
pub(super) const CELL_BYTES: usize = 160;
const WIDTH: usize = 100;
const FRAMES: usize = 8;

/// Values by their keys, with the keys in the order of their first value.
pub(super) fn grouped<K: Hash + Eq, T>(pairs: impl Iterator<Item = (K, T)>) -> IndexMap<K, Vec<T>> {
    let mut groups = IndexMap::<K, Vec<T>>::new();
    pairs.for_each(|(key, value)| groups.entry(key).or_default().push(value));
    groups
}

/// The same, with the largest group first.
pub(super) fn commonest_first<K: Hash + Eq, T>(
    pairs: impl Iterator<Item = (K, T)>,
) -> IndexMap<K, Vec<T>> {
    let mut groups = grouped(pairs);
    groups.sort_by_key(|_, values| Reverse(values.len()));
    groups
}

/// Writes rows in aligned columns, indented by two. Cells are shown as plain text.
pub(super) fn table<const N: usize>(
    f: &mut Formatter<'_>,
    rows: impl IntoIterator<Item = [String; N]>,
) -> fmt::Result {
    aligned(rows.into_iter().map(Vec::from)).iter().try_for_each(|line| writeln!(f, "{line}"))
}

/// The lines of such a table.
pub(super) fn aligned(rows: impl Iterator<Item = Vec<String>>) -> Vec<String> {
    let mut table = Table::new();
    table.load_style(presets::NOTHING);
    table.add_rows(rows.map(|row| row.iter().map(|cell| Plain(cell).to_string()).collect_vec()));
    table.lines().map(|line| format!(" {}", line.trim_end())).collect()
}

/// Writes text after a label, with further lines indented as far.
pub(super) fn paragraph(f: &mut Formatter<'_>, label: &str, text: &str) -> fmt::Result {
    let indent = " ".repeat(label.len());
    let layout = Options::new(WIDTH).initial_indent(label).subsequent_indent(&indent);
    // A pod's name stays whole, so that it can be searched for and copied. The rest is spelled out
    // because another crate's choice of features would change the defaults.
    let layout =
        layout.word_separator(WordSeparator::AsciiSpace).wrap_algorithm(WrapAlgorithm::FirstFit);
    let layout = layout.break_words(false).word_splitter(WordSplitter::NoHyphenation);
    writeln!(f, "{}", textwrap::fill(&Plain(text).to_string(), layout))
}

/// Starts a part of a report, after an empty line.
pub(super) fn heading(f: &mut Formatter<'_>, title: impl Display) -> fmt::Result {
    writeln!(f, "\n{title}")
}

/// Says how many of `all` things were left out after `shown`.
pub(super) fn rest(f: &mut Formatter<'_>, all: usize, shown: usize) -> fmt::Result {
    match all.saturating_sub(shown) {
        0 => Ok(()),
        more => writeln!(f, "  ... and {} more (-o json has them all)", thousands(more)),
    }
}

/// Each failure with the innermost frames of its backtrace that are not the panic's own.
pub(super) fn failures(f: &mut Formatter<'_>, failures: &[Failure]) -> fmt::Result {
    if failures.is_empty() {
        return Ok(());
    }
    heading(f, "Failures")?;
    for failure in failures {
        writeln!(f, "  {failure}")?;
        let frames = failure.backtrace.iter().skip_while(|frame| is_panic_machinery(frame));
        frames
            .dedup()
            .take(FRAMES)
            .try_for_each(|frame| writeln!(f, "      in {}", Plain(frame)))?;
    }
    Ok(())
}

fn is_panic_machinery(frame: &str) -> bool {
    ["abort", "std::", "core::", "__rustc::", "__rust_"]
        .iter()
        .any(|start| frame.starts_with(start))
}

/// What plugins wrote, which of them are slow, and the end of each one's log.
pub(super) fn traces(f: &mut Formatter<'_>, plugins: &[PluginUsage]) -> fmt::Result {
    plugins.iter().try_for_each(|plugin| writes(f, plugin))?;
    // An operator can do nothing about a bundled one.
    for plugin in plugins.iter().filter(|it| it.file.is_some()) {
        if let Some(advice) = &plugin.advice {
            heading(f, format_args!("{} could be faster", Plain(&plugin.plugin)))?;
            writeln!(f, "  {advice}")?;
        }
    }
    logs(f, plugins)
}

fn writes(f: &mut Formatter<'_>, plugin: &PluginUsage) -> fmt::Result {
    if plugin.writes.is_empty() {
        return Ok(());
    }
    heading(f, format_args!("Written by {}", Plain(&plugin.plugin)))?;
    let rows = plugin.writes.iter().take(ROWS).map(|Write { kind, object, content }| {
        [object.clone(), format!("{kind:?}").to_lowercase(), shorten(content.clone(), CELL_BYTES)]
    });
    table(f, rows)?;
    rest(f, plugin.writes.len(), ROWS)?;
    match plugin.dropped_writes as usize {
        0 => Ok(()),
        dropped => writeln!(f, "  ... and {} that no report holds", count(dropped, "write")),
    }
}

pub(super) fn logs(f: &mut Formatter<'_>, plugins: &[PluginUsage]) -> fmt::Result {
    for plugin in plugins.iter().filter(|it| !it.logs.is_empty() || it.dropped_log_bytes > 0) {
        heading(f, format_args!("Log of {}", Plain(&plugin.plugin)))?;
        let earlier = plugin.logs.len().saturating_sub(ROWS);
        if earlier > 0 {
            writeln!(f, "  ... after {} (-o json has them all)", count(earlier, "line"))?;
        }
        plugin.logs[earlier..]
            .iter()
            .try_for_each(|line| writeln!(f, "  {}", Plain(&line.message)))?;
        if plugin.dropped_log_bytes > 0 {
            let dropped = usize::try_from(plugin.dropped_log_bytes).unwrap_or(usize::MAX);
            writeln!(f, "  ... and {} over the limit, dropped", count(dropped, "byte"))?;
        }
    }
    Ok(())
}
