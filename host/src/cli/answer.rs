//! Prints the report of a trial or a question, which has more forms than the others.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use anstyle::AnsiColor;
use anyhow::Result;
use clap::ValueEnum;
use serde::Serialize;

use super::dump::Ready;
use super::flags::OutputFlag;
use super::{exit_status, output, terminal};
use crate::questions::{compare, consolidate, drain, fit, outage, why};
use crate::report::markdown::Markdown;
use crate::report::outline::Outlined;
use crate::report::{html, junit};
use crate::sandbox::{Failure, Timings};
use crate::trial::{self, Seeds, Verdict};

/// The parts that every such report has.
pub(super) struct Parts<'a> {
    verdict: Verdict,
    seeds: Seeds,
    failures: &'a [Failure],
    warnings: &'a mut Vec<String>,
    timings: &'a mut Timings,
}

pub(super) trait Answer: Display + Serialize + Outlined {
    fn parts(&mut self) -> Parts<'_>;

    /// Adds what only the command knows.
    fn complete(&mut self, ready: &Ready, of_fewer_seeds: Option<String>) {
        let Parts { seeds, warnings, timings, .. } = self.parts();
        warnings.extend(of_fewer_seeds.filter(|_| !seeds.is_certain));
        ready.add_timings(timings);
    }
}

macro_rules! answers {
    ($($module:ident $(.$field:ident)?),*) => {$(
        impl Answer for $module::Report {
            fn parts(&mut self) -> Parts<'_> {
                let it = &mut (*self)$(.$field)?;
                let (verdict, seeds, failures) = (it.verdict, it.seeds, &it.failures);
                Parts { verdict, seeds, failures, warnings: &mut it.warnings, timings: &mut it.timings }
            }
        }
    )*};
}

answers!(
    trial,
    drain.trial,
    outage.summary,
    fit.summary,
    why.summary,
    consolidate.summary,
    compare.summary
);

pub(super) type OutputArgs = OutputFlag<Format>;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(super) enum Format {
    Text,
    Json,
    Html,
    Markdown,
    Junit,
}

impl Format {
    /// Prints the warnings and the report, and gives the exit status.
    pub(super) fn conclude(self, report: &mut impl Answer) -> Result<ExitCode> {
        let Parts { verdict, failures, warnings, .. } = report.parts();
        let status = exit_status(verdict == Verdict::Fail || !failures.is_empty());
        warnings.iter().for_each(terminal::warn);
        self.print(report).map(|()| status)
    }

    pub(super) fn print(self, report: &impl Answer) -> Result<()> {
        let has_colour = || {
            io::stdout().is_terminal()
                && anstream::AutoStream::choice(&io::stdout()) != anstream::ColorChoice::Never
        };
        match self {
            Self::Text if has_colour() => output::write(|out| in_colour(out, &report.to_string())),
            Self::Text => output::Format::Text.print(report),
            Self::Json => output::Format::Json.print(report),
            Self::Html => output::write(|out| html::write(out, &report.outline())),
            Self::Markdown => output::write(|out| write!(out, "{}", Markdown(&report.outline()))),
            Self::Junit => output::write(|out| junit::write(out, &report.outline())),
        }
    }
}

/// Only the verdict, the findings and the next step start a line with these words.
fn in_colour(out: &mut impl Write, text: &str) -> io::Result<()> {
    text.lines().try_for_each(|line| {
        let (label, rest) = line.split_once("  ").unwrap_or_default();
        let colour = match label {
            "FAIL" | "fail" => AnsiColor::Red,
            "WARN" | "warn" => AnsiColor::Yellow,
            "PASS" => AnsiColor::Green,
            "note" | "known" | "next" => AnsiColor::Cyan,
            _ => return writeln!(out, "{line}"),
        };
        let style = colour.on_default().bold();
        writeln!(out, "{style}{label}{style:#}  {rest}")
    })
}
