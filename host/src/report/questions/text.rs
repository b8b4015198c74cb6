//! An answer as text, short enough for one screen.

use std::fmt::{self, Display, Formatter};

use itertools::Itertools;

use crate::questions::{compare, consolidate, drain, fit, outage, why};
use crate::report::layout::{self, aligned, heading, paragraph, rest};
use crate::report::outline::{Outline, Outlined, Table};
use crate::text::{Plain, count, shorten};
use crate::trial::Severity;

/// The lines that all tables share, unless each would then have fewer than the least.
const TABLE_LINES: usize = 20;
const LEAST_ROWS: usize = 3;
const FINDINGS: usize = 3;
const PROSE_BYTES: usize = 260;

macro_rules! display_outline {
    ($($question:ident),*) => {$(
        impl Display for $question::Report {
            fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
                write(f, &self.outline())
            }
        }
    )*};
}

display_outline!(compare, consolidate, drain, fit, outage, why);

fn write(f: &mut Formatter<'_>, outline: &Outline) -> fmt::Result {
    paragraph(f, &format!("{}  ", outline.verdict.name().to_uppercase()), &outline.headline)?;
    if !outline.story.is_empty() {
        paragraph(f, "      ", &outline.story.join(" "))?;
    }
    let (grave, notes): (Vec<&_>, Vec<&_>) =
        outline.findings.iter().copied().partition(|it| it.severity > Severity::Note);
    if !grave.is_empty() {
        writeln!(f)?;
    }
    for finding in grave.iter().take(FINDINGS) {
        paragraph(
            f,
            &format!("{}  ", finding.label()),
            &format!("{}: {}", finding.kind, finding.message),
        )?;
        finding
            .causes
            .iter()
            .take(1)
            .try_for_each(|it| paragraph(f, "      why   ", &shorten(it.clone(), PROSE_BYTES)))?;
    }
    rest(f, grave.len(), FINDINGS)?;
    let lines =
        TABLE_LINES.saturating_sub(2 * grave.len().min(FINDINGS)) / outline.tables.len().max(1);
    outline
        .tables
        .iter()
        .try_for_each(|it| table(f, it, (lines / (1 + it.prose)).max(LEAST_ROWS)))?;
    if outline.failures.iter().any(|failure| !failure.backtrace.is_empty()) {
        layout::failures(f, outline.failures)?;
    }
    writeln!(f)?;
    outline.next_step.iter().try_for_each(|step| paragraph(f, "next  ", step))?;
    let notes =
        (!notes.is_empty()).then(|| format!(" -o json has {} too.", count(notes.len(), "note")));
    paragraph(f, "", &(outline.coverage.clone() + &notes.unwrap_or_default()))
}

/// Sentences go under their row. A column that is empty all the way down is left out.
fn table(f: &mut Formatter<'_>, table: &Table, most: usize) -> fmt::Result {
    heading(f, Plain(&table.title))?;
    let (rows, columns) =
        (&table.rows[..most.min(table.rows.len())], table.headings.len() - table.prose);
    let used = (0..columns).filter(|at| rows.iter().any(|row| !row[*at].is_empty())).collect_vec();
    let headings = (used.len() > 1)
        .then(|| used.iter().map(|at| table.headings[*at].to_owned()).collect_vec());
    let cells = rows.iter().map(|row| used.iter().map(|at| row[*at].clone()).collect_vec());
    let mut lines = aligned(headings.clone().into_iter().chain(cells)).into_iter();
    lines.by_ref().take(headings.iter().len()).try_for_each(|line| writeln!(f, "{line}"))?;
    let width = table.headings[columns..].iter().map(|it| it.len()).max().unwrap_or_default();
    for (line, row) in lines.zip(rows) {
        writeln!(f, "{line}")?;
        for (label, text) in
            table.headings.iter().zip(row).skip(columns).filter(|(_, text)| !text.is_empty())
        {
            paragraph(f, &format!("    {label:width$}  "), &shorten(text.clone(), PROSE_BYTES))?;
        }
    }
    rest(f, table.rows.len(), most)
}
