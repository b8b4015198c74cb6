//! A report in words and tables, from which its text, Markdown, JUnit and HTML forms are made.

use crate::questions::Summary;
use crate::sandbox::Failure;
use crate::text::thousands;
use crate::trial::{self, Finding, Verdict};

pub(crate) trait Outlined {
    fn outline(&self) -> Outline<'_>;
}

/// Its texts are as they came, and each form escapes them in its own way.
pub(crate) struct Outline<'a> {
    /// Such as `trial of PackTight`.
    pub(super) title: String,
    pub(super) verdict: Verdict,
    /// The answer in one sentence.
    pub(super) headline: String,
    pub(super) story: Vec<String>,
    /// None is empty.
    pub(super) tables: Vec<Table>,
    pub(super) findings: Vec<&'a Finding>,
    pub(super) next_step: Option<String>,
    /// What a pipeline lists as tests, beside the findings.
    pub(super) checks: Vec<Check>,
    pub(super) failures: &'a [Failure],
    /// The limits of the verdict.
    pub(super) coverage: String,
    /// The run that a page shows in full.
    pub(super) trial: Option<&'a trial::Report>,
}

pub(super) struct Table {
    pub id: &'static str,
    pub title: String,
    pub headings: &'static [&'static str],
    /// How many of the last columns hold sentences.
    pub prose: usize,
    pub rows: Vec<Vec<String>>,
}

pub(super) struct Check {
    pub name: String,
    pub verdict: Verdict,
    pub details: Vec<String>,
}

impl Table {
    pub fn new<const N: usize>(
        id: &'static str,
        title: impl Into<String>,
        headings: &'static [&'static str; N],
        rows: impl IntoIterator<Item = [String; N]>,
    ) -> Self {
        Self {
            id,
            title: title.into(),
            headings,
            prose: 0,
            rows: rows.into_iter().map(Vec::from).collect(),
        }
    }

    pub fn with_prose(self, prose: usize) -> Self {
        Self { prose, ..self }
    }
}

impl<'a> Outline<'a> {
    /// With all of the summary's findings.
    pub(super) fn of(title: &str, summary: &'a Summary, headline: String) -> Self {
        Self {
            title: title.into(),
            verdict: summary.verdict,
            headline,
            story: Vec::new(),
            tables: Vec::new(),
            findings: summary.findings.iter().collect(),
            next_step: None,
            checks: Vec::new(),
            failures: &summary.failures,
            coverage: summary.scope.coverage(summary.verdict, summary.kubernetes_version, false),
            trial: None,
        }
    }

    pub(super) fn with_tables(mut self, tables: impl IntoIterator<Item = Table>) -> Self {
        self.tables.extend(tables.into_iter().filter(|table| !table.rows.is_empty()));
        self
    }
}

impl Finding {
    /// Its severity, unless the baseline has it.
    pub(super) fn label(&self) -> &'static str {
        if self.known { "known" } else { self.severity.name() }
    }
}

/// For a cell, in which a 0 would only be noise.
pub(super) fn figure(number: usize) -> String {
    if number == 0 { String::new() } else { thousands(number) }
}
