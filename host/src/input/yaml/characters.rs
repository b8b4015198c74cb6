//! Feeds the YAML parser, which takes characters and knows neither read errors nor size limits.

use std::cell::{Cell, RefCell};
use std::io::Read;
use std::rc::Rc;
use std::sync::Arc;

use crate::InputError;
use crate::input::source::read_failure;
use crate::input::{CUT_OFF_HELP, MAX_OBJECT_BYTES, error_on_line, not_text, too_large};

const CHUNK_BYTES: u64 = 16 << 10;

/// What the characters and the reader of the parser's events tell each other.
#[derive(Default)]
pub(super) struct Feed {
    failure: RefCell<Option<InputError>>,
    bytes_since_event: Cell<usize>,
    has_ended: Cell<bool>,
    /// The line of the first no-break space, which text copied from a web page often has.
    pub no_break_space: Cell<Option<usize>>,
}

impl Feed {
    /// Fails if the characters ended early, so that the event cannot be trusted.
    pub(super) fn note_event(&self) -> Result<(), InputError> {
        self.bytes_since_event.set(0);
        if self.has_ended.get() { self.failure.take().map_or(Ok(()), Err) } else { Ok(()) }
    }

    pub(super) fn has_ended(&self) -> bool {
        self.has_ended.get()
    }
}

pub(super) struct Characters<R> {
    file: Arc<str>,
    reader: R,
    feed: Rc<Feed>,
    /// The line on which `chunk` ends.
    line: usize,
    chunk: std::vec::IntoIter<char>,
    /// The first bytes of a character that the last chunk split.
    undecoded: Vec<u8>,
}

impl<R: Read> Characters<R> {
    pub(super) fn new(file: Arc<str>, line: usize, reader: R, feed: Rc<Feed>) -> Self {
        Self { file, reader, feed, line, chunk: Vec::new().into_iter(), undecoded: Vec::new() }
    }

    #[cold]
    fn first_of_next_chunk(&mut self) -> Option<char> {
        if self.feed.has_ended() {
            return None;
        }
        if let Err(error) = self.read_chunk() {
            self.feed.failure.replace(Some(error));
        }
        let first = self.chunk.next();
        self.feed.has_ended.set(first.is_none());
        first
    }

    fn read_chunk(&mut self) -> Result<(), InputError> {
        let read = self.reader.by_ref().take(CHUNK_BYTES).read_to_end(&mut self.undecoded);
        let read = read.map_err(|error| read_failure(&self.file, self.line, error))?;
        self.feed.bytes_since_event.update(|bytes| bytes + read);
        if self.feed.bytes_since_event.get() > MAX_OBJECT_BYTES {
            return Err(too_large(&self.file, self.line));
        }
        let valid = self.undecoded.utf8_chunks().next().map_or("", |chunk| chunk.valid());
        // The parser would take a NUL for the end of the file.
        let text = valid.split('\0').next().unwrap_or_default();
        let breaks = |text: &str| memchr::memchr_iter(b'\n', text.as_bytes()).count();
        if let Some((before, _)) = text.split_once('\u{a0}') {
            self.feed.no_break_space.update(|first| first.or(Some(self.line + breaks(before))));
        }
        self.line += breaks(text);
        let rest = &self.undecoded[text.len()..];
        if rest.starts_with(b"\0") || str::from_utf8(rest).is_err_and(|it| it.error_len().is_some())
        {
            return Err(not_text(&self.file, self.line));
        }
        if text.is_empty() && !rest.is_empty() {
            let message = "the file ends in the middle of a character";
            return Err(error_on_line(&self.file, self.line, message).help(CUT_OFF_HELP));
        }
        self.chunk = if text.is_ascii() {
            text.bytes().map(char::from).collect::<Vec<_>>().into_iter()
        } else {
            text.chars().collect::<Vec<_>>().into_iter()
        };
        self.undecoded.drain(..text.len());
        Ok(())
    }
}

impl<R: Read> Iterator for Characters<R> {
    type Item = char;

    #[inline]
    fn next(&mut self) -> Option<char> {
        self.chunk.next().or_else(|| self.first_of_next_chunk())
    }
}
