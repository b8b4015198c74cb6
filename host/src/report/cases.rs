//! How cases went, as text and as JUnit.

use std::fmt::{self, Formatter};
use std::io::{self, Write};

use itertools::Itertools;

use super::layout::{self, ROWS, paragraph};
use super::outline::Check;
use crate::cases::{Mismatch, Outcome, Report, Status};
use crate::text::Plain;
use crate::trial::Verdict;

impl fmt::Display for Report {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for case in &self.cases {
            let label = match case.status {
                Status::Passed => "ok     ",
                Status::Failed => "FAIL   ",
                Status::Updated => "updated",
            };
            writeln!(f, "{label}  {}", Plain(&case.title()))?;
            let details = case.to_string();
            details
                .lines()
                .try_for_each(|line| writeln!(f, "{}", format!("         {line}").trim_end()))?;
        }
        let others =
            [(self.failed, "failed"), (self.updated, "updated")].into_iter().filter(|it| it.0 > 0);
        let counts = [(self.passed, "passed")].into_iter().chain(others);
        writeln!(f, "\n{}", counts.map(|(number, word)| format!("{number} {word}")).join(", "))
    }
}

impl Outcome {
    fn title(&self) -> String {
        [&self.file].into_iter().chain(&self.description).join(": ")
    }
}

impl Mismatch {
    fn title(&self) -> String {
        [self.key.name()].into_iter().chain(self.pod.as_deref()).join(" of ")
    }
}

/// What went wrong, which for a case that passed is nothing.
impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for it in self.mismatches.iter().take(ROWS) {
            writeln!(f, "{}", Plain(&it.title()))?;
            paragraph(f, "  expected  ", &it.expected)?;
            paragraph(f, "  actual    ", &it.actual)?;
            it.reasons.iter().take(ROWS).try_for_each(|why| paragraph(f, "  why       ", why))?;
        }
        layout::rest(f, self.mismatches.len(), ROWS)?;
        layout::failures(f, &self.failures)?;
        layout::logs(f, &self.plugins)
    }
}

impl Report {
    /// A test for each case.
    pub(crate) fn write_junit(&self, out: &mut impl Write) -> io::Result<()> {
        let check = |case: &Outcome| {
            let mismatch = case.mismatches.first().map(|it| {
                format!("{}: expected {}, actual {}", it.title(), it.expected, it.actual)
            });
            let summary = mismatch.or_else(|| case.failures.first().map(ToString::to_string));
            Check {
                name: case.title(),
                verdict: if case.status == Status::Failed { Verdict::Fail } else { Verdict::Pass },
                details: summary
                    .into_iter()
                    .chain(case.to_string().lines().map(String::from))
                    .collect(),
            }
        };
        super::junit::write_suite(
            out,
            "test",
            self.cases.iter().map(check).collect_vec().iter().collect(),
        )
    }
}
