//! Compact JSON that remembers which line each part came from.

use std::fmt::Display;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use serde::de::IgnoredAny;

use super::member::Member;
use super::{error_on_line, not_text};
use crate::InputError;
use crate::text::shorten;

/// Objects that follow each other in one file, and share one allocation.
pub(crate) struct Batch {
    pub file: Arc<str>,
    pub items: Vec<Item>,
    /// The lists that ended in this part of the file.
    pub lists: Vec<List>,
    /// The file, if it is one of a folder's or an archive's.
    pub member: Option<Arc<Member>>,
    pub(super) json: Bytes,
    pub(super) lines: Lines,
}

/// One value in a batch. Its brackets match, but its syntax is for its parser to check.
pub(crate) struct Item {
    pub line: usize,
    /// The type that its list gives it, if it names none itself.
    pub implied: Option<Arc<ObjectType>>,
    pub(super) range: Range<usize>,
    pub(super) has_kind: bool,
}

impl Item {
    pub(crate) fn bytes(&self) -> usize {
        self.range.len()
    }
}

/// An object's `apiVersion`, which may be empty, and `kind`.
#[derive(Debug, PartialEq)]
pub(crate) struct ObjectType {
    pub api_version: String,
    pub kind: String,
}

/// What a list says about itself.
#[derive(Default)]
pub(crate) struct List {
    pub line: usize,
    /// Pod for a PodList, and none for a plain List.
    pub of: Option<Arc<ObjectType>>,
    /// Kinds of which it holds every object, written as `Kind` or `Kind.group`.
    pub listed_kinds: Vec<String>,
    /// Whether it is one page of a longer list.
    pub continues: bool,
    /// For a snapshot, when it was taken.
    pub taken: Option<String>,
    /// For a snapshot, the version of its API server.
    pub kubernetes_version: Option<String>,
    /// For a snapshot, how many pods it left out because they could not be read.
    pub omitted_pods: f64,
}

impl Batch {
    /// An item's JSON, which keeps the whole batch's text alive.
    pub(crate) fn json(&self, item: &Item) -> Bytes {
        self.json.slice(item.range.clone())
    }

    /// An error about an item, on its first line.
    pub(crate) fn error(&self, item: &Item, message: impl Display) -> InputError {
        error_on_line(&self.file, item.line, message)
    }

    /// The first fault in an item's syntax or encoding, on the very line.
    pub(crate) fn fault_in_text(&self, item: &Item) -> Option<InputError> {
        let json = &self.json[item.range.clone()];
        if let Err(error) = str::from_utf8(json) {
            return Some(not_text(&self.file, self.line_of(item, error.valid_up_to())));
        }
        let (offset, message) = syntax_fault(json)?;
        Some(error_on_line(&self.file, self.line_of(item, offset), message))
    }

    fn line_of(&self, item: &Item, offset: usize) -> usize {
        self.lines.at(item.range.start + offset).max(item.line)
    }
}

/// Where the lines of the file begin in its compact JSON.
#[derive(Default)]
pub(super) struct Lines(Vec<(usize, usize)>);

impl Lines {
    pub(super) fn begin(&mut self, offset: usize, line: usize) {
        match self.0.last_mut() {
            Some(last) if last.0 == offset => last.1 = line,
            _ => self.0.push((offset, line)),
        }
    }

    pub(super) fn at(&self, offset: usize) -> usize {
        let begun = &self.0[..self.0.partition_point(|&(start, _)| start <= offset)];
        begun.last().map_or(1, |&(_, line)| line)
    }
}

/// The offset and the cause of the first fault in JSON, other than an early end.
pub(super) fn syntax_fault(json: &[u8]) -> Option<(usize, String)> {
    let error = serde_json::from_slice::<IgnoredAny>(json).err().filter(|error| !error.is_eof())?;
    let offset = error.column().saturating_sub(1);
    let cause = match json.get(offset.saturating_sub(1)..=offset) {
        Some(b",]" | b",}") => "trailing comma".into(),
        Some([_, b'/' | b'#']) => "JSON has no comments".into(),
        _ => without_position(&error),
    };
    Some((offset, format!("malformed JSON: {cause}")))
}

/// A parser's message without its line and column, which are those of the compact text.
pub(crate) fn without_position(error: &serde_json::Error) -> String {
    let message = error.to_string();
    let position = format!(" at line {} column {}", error.line(), error.column());
    shorten(message.strip_suffix(&position).unwrap_or(&message).into(), 400)
}
