//! Rewrites a stream of YAML as JSON in which every key and element keeps its line.

mod characters;
mod item;
mod list;
mod scalar;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashSet};
use std::io::{self, Read};
use std::rc::Rc;
use std::sync::Arc;

use granit_parser::{
    BufferedInput, ErrorKind, Event, Parser, ScalarStyle, ScanError, StructureStyle,
};
use rustc_hash::FxHashMap;
use serde_json::value::RawValue;

use self::characters::{Characters, Feed};
use self::item::Item;
use super::{MAX_DEPTH, MAX_OBJECT_BYTES, error_on_line, repeated_key, too_deep, too_large};
use crate::InputError;

/// Anchors and aliases may copy this many times the text read so far, and one object's worth.
const MAX_EXPANSION: usize = 20;

type Result<T = ()> = std::result::Result<T, InputError>;

pub(super) struct YamlAsJson<R: Read> {
    parser: Parser<'static, BufferedInput<Characters<R>>>,
    feed: Rc<Feed>,
    lines_before: usize,
    writer: Writer,
    /// How much of the writer's JSON has been read.
    taken: usize,
}

impl<R: Read> YamlAsJson<R> {
    pub(super) fn new(file: Arc<str>, first_line: usize, yaml: R) -> Self {
        let feed = Rc::new(Feed::default());
        let characters = Characters::new(file.clone(), first_line, yaml, feed.clone());
        let options = granit_parser::options! { emit_comments: false };
        Self {
            parser: Parser::new_from_iter_with_options(characters, options),
            feed,
            lines_before: first_line - 1,
            writer: Writer { file, line: first_line, ..Writer::default() },
            taken: 0,
        }
    }

    fn write_at_least(&mut self, bytes: usize) -> Result {
        while self.writer.json.len() < bytes || self.writer.recording > 0 {
            let event = self.parser.next_event();
            self.feed.note_event()?;
            match event {
                Some(Ok((event, span))) => {
                    let read = span.end.index() + self.feed.taken.bytes.get();
                    self.writer.allowance = MAX_OBJECT_BYTES + MAX_EXPANSION * read;
                    self.write(event, self.lines_before + span.start.line())?;
                }
                Some(Err(error)) => return Err(self.malformed(&error)),
                None => break,
            }
        }
        Ok(())
    }

    fn write(&mut self, event: Event, line: usize) -> Result {
        let (taken, open) = (&self.feed.taken, &self.writer.open);
        match event {
            Event::Scalar(ref null, ..)
                if null == "~"
                    && let Some(item) = taken.at(line) =>
            {
                return self.writer.item(&item, line);
            }
            Event::MappingStart(StructureStyle::Block, ..)
                if matches!(
                    open[..],
                    [Collection { mapping: None, .. }] | [_, Collection { mapping: None, .. }]
                ) =>
            {
                taken.item_line.set(line);
            }
            _ => {}
        }
        self.writer.event(event, line)
    }

    fn malformed(&self, error: &ScanError) -> InputError {
        let line = self.lines_before + error.marker().line();
        let help = match error.kind() {
            ErrorKind::RecursionLimitExceeded => return too_deep(&self.writer.file, line),
            ErrorKind::TabNotAllowed
            | ErrorKind::TabInBlockIndentation
            | ErrorKind::TabInIndentation
            | ErrorKind::TabInPlainScalar => "indent with spaces, not tabs",
            ErrorKind::UnknownAnchor => "put quotes around a value that starts with `*`",
            _ if self.feed.no_break_space.get().is_some_and(|at| at.abs_diff(line) <= 1) => {
                "there is a no-break space (U+00A0) here; type a plain space instead"
            }
            _ if self.feed.has_ended() => {
                "check the quotes and brackets, and that the file is not cut off"
            }
            _ => "check the indentation and the quotes on this line and the one before",
        };
        error_on_line(&self.writer.file, line, format_args!("malformed YAML: {}", error.info()))
            .help(help)
    }
}

impl<R: Read> Read for YamlAsJson<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.taken == self.writer.json.len() {
            self.writer.json.clear();
            self.taken = 0;
            self.write_at_least(buffer.len()).map_err(io::Error::other)?;
        }
        let read = (&self.writer.json[self.taken..]).read(buffer)?;
        self.taken += read;
        Ok(read)
    }
}

#[derive(Default)]
struct Writer {
    file: Arc<str>,
    json: Vec<u8>,
    line: usize,
    open: Vec<Collection>,
    anchors: FxHashMap<usize, Vec<u8>>,
    /// How many open values are needed again once they end, and so must stay in `json`.
    recording: usize,
    copied: usize,
    allowance: usize,
}

struct Collection {
    start: usize,
    /// Zero for none.
    anchor: usize,
    is_empty: bool,
    mapping: Option<Mapping>,
}

#[derive(Default)]
struct Mapping {
    keys: HashSet<String>,
    next: Next,
    /// What `<<` brought in. Keys that the mapping has itself win.
    merged: BTreeMap<String, Box<RawValue>>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Next {
    #[default]
    Key,
    Value,
    Merge,
}

impl Writer {
    fn event(&mut self, event: Event, line: usize) -> Result {
        if event.is_node() && self.next() == Some(Next::Key) {
            return self.key(event, line);
        }
        match event {
            Event::Scalar(text, style, anchor, tag) => {
                let start = self.begin_value(line);
                scalar::write(&mut self.json, &text, style, tag.as_deref());
                self.end_value(start, anchor)
            }
            Event::Alias(anchor) => {
                let start = self.begin_value(line);
                let value = self.anchors.get(&anchor);
                let value = value.ok_or_else(|| self.error("an alias is inside its own anchor"))?;
                self.json.extend_from_slice(value);
                self.count_copy(value.len())?;
                self.end_value(start, 0)
            }
            Event::SequenceStart(_, anchor, _) => self.begin_collection(line, anchor, None),
            Event::MappingStart(_, anchor, _) => {
                self.begin_collection(line, anchor, Some(Mapping::default()))
            }
            Event::SequenceEnd | Event::MappingEnd => self.end_collection(),
            Event::DocumentEnd => {
                self.anchors.clear();
                self.json.push(b' ');
                Ok(())
            }
            _ => Ok(()),
        }
    }

    fn item(&mut self, item: &Item, line: usize) -> Result {
        let start = self.begin_value(line);
        self.json.extend_from_slice(&item.json);
        self.line += item.json_breaks;
        self.end_value(start, 0)
    }

    fn mapping(&mut self) -> Option<&mut Mapping> {
        self.open.last_mut()?.mapping.as_mut()
    }

    fn next(&mut self) -> Option<Next> {
        self.mapping().map(|mapping| mapping.next)
    }

    fn key(&mut self, event: Event, line: usize) -> Result {
        let (key, next) = match event {
            Event::Scalar(key, ScalarStyle::Plain, ..) if key == "<<" => (key, Next::Merge),
            Event::Scalar(key, style, anchor, tag) => {
                if anchor != 0 {
                    scalar::write(
                        self.anchors.entry(anchor).or_default(),
                        &key,
                        style,
                        tag.as_deref(),
                    );
                }
                (key, Next::Value)
            }
            other => {
                let aliased = other.alias_id().and_then(|anchor| self.anchors.get(&anchor));
                let Some(key) =
                    aliased.and_then(|json| serde_json::from_slice::<String>(json).ok())
                else {
                    return Err(error_on_line(&self.file, line, "a key is not text")
                        .help("if `{{ }}` marks a template here, render it first"));
                };
                self.count_copy(key.len())?;
                (key.into(), Next::Value)
            }
        };
        if next == Next::Merge {
            self.recording += 1;
        } else {
            self.begin_entry(line);
            scalar::write_string(&mut self.json, &key);
            self.json.push(b':');
        }
        let Some(mapping) = self.mapping() else { return Ok(()) };
        mapping.next = next;
        match mapping.keys.replace(key.into_owned()) {
            Some(key) if next == Next::Value => {
                Err(repeated_key(&self.file, line, key, self.open.len() == 1))
            }
            _ => Ok(()),
        }
    }

    fn begin_entry(&mut self, line: usize) {
        if let Some(collection) = self.open.last_mut()
            && !std::mem::take(&mut collection.is_empty)
        {
            self.json.push(b',');
        }
        while self.line < line {
            self.json.push(b'\n');
            self.line += 1;
        }
    }

    fn begin_value(&mut self, line: usize) -> usize {
        if self.next().is_none() {
            self.begin_entry(line);
        }
        self.json.len()
    }

    fn end_value(&mut self, start: usize, anchor: usize) -> Result {
        if self.recording > 0 && self.json.len() > 2 * MAX_OBJECT_BYTES {
            return Err(too_large(&self.file, self.line));
        }
        if anchor != 0 {
            let value = self.copy_from(start)?;
            self.anchors.insert(anchor, value);
        }
        if self.next() == Some(Next::Merge) {
            self.merge(start)?;
        }
        if let Some(mapping) = self.mapping() {
            mapping.next = Next::Key;
        }
        Ok(())
    }

    /// Takes the value of `<<` back out of the JSON, to be added when the mapping ends.
    fn merge(&mut self, start: usize) -> Result {
        let value = self.copy_from(start)?;
        self.line -= self.json.len() - start - value.len();
        self.json.truncate(start);
        self.recording -= 1;
        let sources: Vec<BTreeMap<_, _>> = serde_json::from_slice(&value)
            .or_else(|_| serde_json::from_slice(&value).map(|only| vec![only]))
            .map_err(|_| self.error("`<<` takes a mapping or a list of mappings"))?;
        if let Some(mapping) = self.mapping() {
            mapping.merged.extend(sources.into_iter().rev().flatten());
        }
        Ok(())
    }

    fn begin_collection(&mut self, line: usize, anchor: usize, mapping: Option<Mapping>) -> Result {
        if self.open.len() >= MAX_DEPTH {
            return Err(too_deep(&self.file, line));
        }
        let start = self.begin_value(line);
        self.json.push(if mapping.is_some() { b'{' } else { b'[' });
        self.recording += usize::from(anchor != 0);
        self.open.push(Collection { start, anchor, is_empty: true, mapping });
        Ok(())
    }

    fn end_collection(&mut self) -> Result {
        if let Some(Mapping { keys, merged, .. }) = self.mapping()
            && !merged.is_empty()
        {
            merged.retain(|key, _| !keys.contains(key));
            for (key, value) in std::mem::take(merged) {
                self.begin_entry(self.line);
                scalar::write_string(&mut self.json, &key);
                self.json.push(b':');
                self.json.extend_from_slice(value.get().as_bytes());
            }
        }
        let Some(collection) = self.open.pop() else { return Ok(()) };
        self.json.push(if collection.mapping.is_some() { b'}' } else { b']' });
        self.recording -= usize::from(collection.anchor != 0);
        self.end_value(collection.start, collection.anchor)
    }

    /// The JSON from `start` on, on one line.
    fn copy_from(&mut self, start: usize) -> Result<Vec<u8>> {
        self.count_copy(self.json.len() - start)?;
        Ok(self.json[start..].iter().copied().filter(|&byte| byte != b'\n').collect())
    }

    fn count_copy(&mut self, bytes: usize) -> Result {
        self.copied += bytes;
        if self.copied <= self.allowance {
            return Ok(());
        }
        Err(self
            .error(format_args!("aliases expand the file more than {MAX_EXPANSION} times"))
            .help("write the repeated parts out"))
    }

    fn error(&self, message: impl std::fmt::Display) -> InputError {
        error_on_line(&self.file, self.line, message)
    }
}
