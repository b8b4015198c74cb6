//! A report as JUnit XML: a test for the verdict, and one for each finding and each part of the answer.

use std::io::{self, Write};

use askama::Template;
use itertools::Itertools;

use super::outline::{Check, Outline};
use crate::text::Plain;
use crate::trial::{Finding, Severity, Verdict};

#[derive(Template)]
#[template(path = "report/junit.xml")]
struct Suite<'a> {
    title: &'a str,
    checks: Vec<&'a Check>,
}

/// XML cannot hold control characters or these two, even as references.
fn plain(text: impl AsRef<str>) -> String {
    Plain(text.as_ref()).to_string().replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}

impl Suite<'_> {
    fn failures(&self) -> usize {
        self.checks.iter().filter(|check| check.verdict == Verdict::Fail).count()
    }
}

pub(crate) fn write(out: &mut impl Write, outline: &Outline) -> io::Result<()> {
    let tables = outline
        .tables
        .iter()
        .filter(|_| outline.verdict == Verdict::Fail && outline.checks.is_empty());
    let rows =
        tables.take(1).flat_map(|it| &it.rows).take(super::layout::ROWS).map(|row| row.join("  "));
    let details = [&outline.headline].into_iter().chain(&outline.story).cloned().chain(rows);
    let details =
        details.chain(outline.next_step.clone()).chain([outline.coverage.clone()]).collect();
    let whole = Check { name: "verdict".into(), verdict: outline.verdict, details };
    let of_finding = |it: &&Finding| Check {
        name: format!("{} {}", it.label(), it.kind),
        verdict: if it.counts() && it.severity == Severity::Fail {
            Verdict::Fail
        } else {
            Verdict::Warn
        },
        details: [&it.message]
            .into_iter()
            .chain(&it.causes)
            .chain([&it.next_step])
            .cloned()
            .collect(),
    };
    let findings = outline
        .findings
        .iter()
        .filter(|it| it.severity > Severity::Note)
        .map(of_finding)
        .collect_vec();
    let checks = [&whole].into_iter().chain(&outline.checks).chain(&findings).collect();
    write_suite(out, &outline.title, checks)
}

pub(super) fn write_suite(
    out: &mut impl Write,
    title: &str,
    checks: Vec<&Check>,
) -> io::Result<()> {
    Suite { title, checks }.write_into(out)
}
