//! The forms of a trial's report, which has HTML and colour beside those of the other reports.

use std::io::{self, IsTerminal, Write};

use anstyle::AnsiColor;
use anyhow::Result;
use clap::ValueEnum;

use super::output;
use crate::report::html;
use crate::trial::Report;

#[derive(clap::Args)]
pub(super) struct OutputArgs {
    /// The form of the report
    #[arg(short = 'o', long = "output", value_name = "FORMAT", value_enum, default_value_t)]
    pub format: Format,
}

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
pub(super) enum Format {
    #[default]
    Text,
    Json,
    Html,
}

impl Format {
    pub(super) fn print(self, report: &Report) -> Result<()> {
        let has_colour = || {
            io::stdout().is_terminal()
                && anstream::AutoStream::choice(&io::stdout()) != anstream::ColorChoice::Never
        };
        match self {
            Self::Text if has_colour() => output::write(|out| in_colour(out, &report.to_string())),
            Self::Text => output::Format::Text.print(report),
            Self::Json => output::Format::Json.print(report),
            Self::Html => output::write(|out| html::write(out, report)),
        }
    }
}

/// Only the verdict and the severities start a line with these words.
fn in_colour(out: &mut impl Write, text: &str) -> io::Result<()> {
    text.lines().try_for_each(|line| {
        let (label, rest) = line.split_once("  ").unwrap_or_default();
        let colour = match label {
            "FAIL" | "fail" => AnsiColor::Red,
            "WARN" | "warn" => AnsiColor::Yellow,
            "PASS" => AnsiColor::Green,
            "note" => AnsiColor::Cyan,
            _ => return writeln!(out, "{line}"),
        };
        let style = colour.on_default().bold();
        writeln!(out, "{style}{label}{style:#}  {rest}")
    })
}
