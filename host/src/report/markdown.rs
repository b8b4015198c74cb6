//! A report as Markdown, short enough for a pull request's comment.

use std::fmt::{self, Display, Formatter, Write};

use itertools::Itertools;

use super::outline::{Outline, Table};
use crate::text::{Plain, shorten, some_of, thousands};
use crate::trial::Finding;

/// With these, no report comes near the 65,536 characters that GitHub takes.
const ROWS: usize = 20;
const TEXT_BYTES: usize = 400;
const PART_BYTES: usize = 14_000;

pub(crate) struct Markdown<'a>(pub &'a Outline<'a>);

/// Text that can become no markup, link or mention.
struct Text<'a>(&'a str);

impl Display for Text<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let text = Plain(&shorten(self.0.trim().into(), TEXT_BYTES)).to_string();
        let is_of_word = |it: &char| it.is_alphanumeric() || "@#:/.-_=?%+".contains(*it);
        for (is_word, run) in &text.chars().chunk_by(is_of_word) {
            let run: String = run.collect();
            // Forges look for these after the escapes are gone, but not in code.
            let is_linked = run.contains(['@', '#'])
                || run.contains("://")
                || run.to_lowercase().contains("www.");
            if is_word && (is_linked || run.matches(':').count() > 1) {
                write!(f, "`{run}`")?;
                continue;
            }
            run.chars().try_for_each(|character| match character {
                '<' => f.write_str("&lt;"),
                '>' => f.write_str("&gt;"),
                '&' => f.write_str("&amp;"),
                '`' => f.write_str("&#96;"),
                '|' => f.write_str("&#124;"),
                '\\' => f.write_str("&#92;"),
                '*' | '_' | '[' | ']' | '~' | '!' | '$' | '{' | '}' => write!(f, "\\{character}"),
                other => f.write_char(other),
            })?;
        }
        Ok(())
    }
}

impl Display for Markdown<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Outline { verdict, headline, story, findings, tables, next_step, coverage, .. } =
            self.0;
        // No text stands first in a line, where it could begin a list or a heading.
        writeln!(f, "### {}: {}", verdict.name().to_uppercase(), Text(headline))?;
        if !story.is_empty() {
            writeln!(f, "\n**Run:** {}", story.iter().map(|it| Text(it)).format(" "))?;
        }
        if !findings.is_empty() {
            writeln!(f, "\n#### Findings\n")?;
            some(f, findings.iter().map(|it| finding(it)), usize::MAX)?;
        }
        tables.iter().try_for_each(|it| table(f, it))?;
        next_step.iter().try_for_each(|step| writeln!(f, "\n**Next:** {}", Text(step)))?;
        writeln!(f, "\n**Scope:** {}", Text(coverage))
    }
}

/// Writes items until there are too many, or too much.
fn some(
    f: &mut Formatter<'_>,
    items: impl ExactSizeIterator<Item = String>,
    most: usize,
) -> fmt::Result {
    let (mut left, mut bytes) = (items.len(), 0);
    for item in items.take(most) {
        bytes += item.len();
        if bytes > PART_BYTES {
            break;
        }
        f.write_str(&item)?;
        left -= 1;
    }
    if left == 0 {
        Ok(())
    } else {
        writeln!(f, "\n... and {} more; `-o json` has them all.", thousands(left))
    }
}

fn finding(it: &Finding) -> String {
    let pods = (it.pods.len() > 1).then(|| ("Pods", some_of(it.pods.iter().map(String::as_str))));
    let causes = it.causes.iter().map(|cause| ("Why", cause.clone()));
    let details = pods
        .into_iter()
        .chain(causes)
        .chain([("Next", it.next_step.clone())])
        .filter(|_| it.counts());
    let details = details.map(|(label, text)| format!("  - {label}: {}\n", Text(&text))).join("");
    format!("- **{}** `{}`: {}\n{details}", it.label(), it.kind, Text(&it.message))
}

fn table(f: &mut Formatter<'_>, Table { title, headings, rows, .. }: &Table) -> fmt::Result {
    writeln!(
        f,
        "\n#### {}\n\n| {} |\n|{}",
        Text(title),
        headings.join(" | "),
        "---|".repeat(headings.len())
    )?;
    some(
        f,
        rows.iter().map(|row| format!("| {} |\n", row.iter().map(|cell| Text(cell)).format(" | "))),
        ROWS,
    )
}
