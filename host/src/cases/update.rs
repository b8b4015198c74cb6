//! Writes a case's expectations into its file, and leaves the rest as it was typed.

use std::io::{Read, Write};
use std::path::PathBuf;

use itertools::Itertools;
use serde::Serialize;
use serde_json::{Value, json};

use super::Case;
use super::expected::{Key, Results};
use crate::InputError;
use crate::input::{Document, Source};
use crate::simulation::fields::Result;

pub(crate) struct Rewrite {
    path: PathBuf,
    text: String,
}

#[derive(Serialize)]
struct Block<'a> {
    expect: &'a Results,
}

impl Rewrite {
    pub(super) fn of(case: &Case, results: &Results) -> Result<Self> {
        let (document, file) = (&case.document, Source::Path(case.path.clone()));
        let fault = |why: &dyn std::fmt::Display| {
            InputError::new(file.name(), format_args!("cannot update it: {why}"))
        };
        let mut old = String::new();
        file.open(&Default::default())?.read_to_string(&mut old).map_err(|why| fault(&why))?;
        let mut whole = document.value().clone();
        whole["expect"] = json!(results);
        let text = match case.path.extension().and_then(|it| it.to_str()) {
            Some("json") => format!("{whole:#}\n"),
            Some("gz") => return Err(fault(&"it is compressed").help("unpack it first")),
            _ => spliced(
                &old,
                document,
                &serde_saphyr::to_string(&Block { expect: results }).map_err(|why| fault(&why))?,
            ),
        };
        let text = if old.contains("\r\n") {
            text.lines().map(|line| format!("{line}\r\n")).join("")
        } else {
            text
        };

        let again = Document::read_one(&Source::text(file.name(), &*text))
            .ok()
            .filter(|it| *it.value() == whole);
        let again = again.ok_or_else(|| {
            fault(&"`expect` is not a block of its own").help(
                "put each key of the case on a line of its own, with no anchor under `expect`",
            )
        })?;
        let written = Results::read(&again.get("expect"))?;
        if let Some(key) = Key::ALL.into_iter().find(|key| results.has(*key) && !written.has(*key))
        {
            let help =
                "it needs a pending pod, and for scores a Score plugin and two nodes that pass";
            return Err(document
                .get("expect")
                .get(key.name())
                .error("the run gives nothing to write here")
                .help(help));
        }
        Ok(Self { path: case.path.clone(), text })
    }

    /// The file changes whole or not at all, and keeps its permissions.
    pub(crate) fn save(&self) -> Result<()> {
        let write = || -> std::io::Result<()> {
            let path = self.path.canonicalize()?;
            let mut draft = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
            draft.write_all(self.text.as_bytes())?;
            draft.as_file().set_permissions(path.metadata()?.permissions())?;
            draft.persist(&path)?;
            Ok(())
        };
        write().map_err(|why| {
            InputError::new(self.path.display(), format_args!("cannot write it: {why}"))
        })
    }
}

/// Puts a block in the place of `expect`, or after the last key. Comments before the next key stay.
fn spliced(text: &str, document: &Document, block: &str) -> String {
    let lines = text.lines().collect_vec();
    let keys = document.value().as_object().into_iter().flat_map(serde_json::Map::keys);
    let start = document.value().get("expect").map(|_: &Value| document.get("expect").line() - 1);
    let later = keys
        .map(|key| document.get(key).line() - 1)
        .filter(|line| start.is_some_and(|it| *line > it));
    let next = later.min().unwrap_or(lines.len()).min(lines.len());
    let is_between = |line: &&str| {
        line.trim().is_empty() || line.starts_with('#') || matches!(line.trim_end(), "..." | "---")
    };
    let end = next - lines[..next].iter().rev().take_while(|line| is_between(line)).count();
    let (before, after) = (&lines[..start.unwrap_or(end).min(end)], &lines[end..]);
    before
        .iter()
        .copied()
        .chain(block.lines())
        .chain(after.iter().copied())
        .map(|line| format!("{line}\n"))
        .join("")
}
