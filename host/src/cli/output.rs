//! Standard output, which holds the report and nothing else.

use std::fmt::Display;
use std::io::{self, BufWriter, ErrorKind, Write};

use anyhow::{Context, Result};
use clap::ValueEnum;
use serde::Serialize;
use serde_json::ser::{Formatter, PrettyFormatter};

use super::flags::OutputFlag;
use super::terminal;
use crate::text::steers_terminal;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(super) enum Format {
    Text,
    Json,
}

pub(super) type OutputArgs = OutputFlag<Format>;

impl Format {
    pub(super) fn print(self, report: &(impl Display + Serialize)) -> Result<()> {
        match self {
            Self::Text => write(|out| write!(out, "{report}")),
            Self::Json => write(|out| {
                let formatter = PlainJson(PrettyFormatter::new());
                report
                    .serialize(&mut serde_json::Serializer::with_formatter(&mut *out, formatter))?;
                writeln!(out)
            }),
        }
    }
}

/// A reader that stops early, as `head` does, is no error.
pub(super) fn write(
    content: impl FnOnce(&mut BufWriter<io::StdoutLock>) -> io::Result<()>,
) -> Result<()> {
    terminal::end_progress();
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    match content(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        other => other.context("cannot write to standard output"),
    }
}

/// Indented JSON that also escapes what JSON allows in a string and a terminal would obey.
struct PlainJson(PrettyFormatter<'static>);

macro_rules! delegate {
    ($($method:ident($($first:ident)?),)*) => {$(
        fn $method<W: ?Sized + Write>(&mut self, out: &mut W $(, $first: bool)?) -> io::Result<()> {
            self.0.$method(out $(, $first)?)
        }
    )*};
}

impl Formatter for PlainJson {
    delegate! {
        begin_array(),
        end_array(),
        begin_array_value(first),
        end_array_value(),
        begin_object(),
        end_object(),
        begin_object_key(first),
        begin_object_value(),
        end_object_value(),
    }

    fn write_string_fragment<W: ?Sized + Write>(
        &mut self,
        out: &mut W,
        text: &str,
    ) -> io::Result<()> {
        for piece in text.split_inclusive(steers_terminal) {
            let mut rest = piece.chars();
            match rest.next_back().filter(|last| steers_terminal(*last)) {
                Some(last) => write!(out, "{}\\u{:04x}", rest.as_str(), u32::from(last))?,
                None => out.write_all(piece.as_bytes())?,
            }
        }
        Ok(())
    }
}
