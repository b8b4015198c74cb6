//! Feeds the YAML parser, which takes characters and knows neither read errors nor size limits.

use std::cell::{Cell, RefCell};
use std::io::Read;
use std::rc::Rc;
use std::sync::Arc;

use super::list::{ITEM_BYTES, ItemFilter, Taken};
use crate::InputError;
use crate::input::source::read_failure;
use crate::input::{CUT_OFF_HELP, MAX_OBJECT_BYTES, error_on_line, not_text, too_large};

const CHUNK_BYTES: usize = 16 << 10;

/// What the characters and the reader of the parser's events tell each other.
#[derive(Default)]
pub(super) struct Feed {
    failure: RefCell<Option<InputError>>,
    bytes_since_event: Cell<usize>,
    has_ended: Cell<bool>,
    /// The line of the first no-break space, which text copied from a web page often has.
    pub no_break_space: Cell<Option<usize>>,
    pub taken: Taken,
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
    filter: ItemFilter,
    /// What has been read ahead. From `position` on, no chunk has had it.
    text: String,
    position: usize,
    /// The first bytes of a character that the last read split.
    undecoded: Vec<u8>,
    /// What comes after `text`, once that is known.
    end: Option<Result<(), InputError>>,
}

impl<R: Read> Characters<R> {
    pub(super) fn new(file: Arc<str>, line: usize, reader: R, feed: Rc<Feed>) -> Self {
        let (chunk, filter, text, position, undecoded, end) = Default::default();
        Self { file, reader, feed, line, chunk, filter, text, position, undecoded, end }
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
        if self.end.is_none() && self.text.len() - self.position < ITEM_BYTES {
            self.end = self.read_ahead();
        }
        let (start, mut chunk) = (self.position, Vec::new());
        while self.position < self.text.len().min(start + CHUNK_BYTES) {
            let rest = (&self.text[self.position..], self.line);
            let (bytes, breaks) = self.filter.pass(rest, CHUNK_BYTES, &self.feed.taken, &mut chunk);
            if self.feed.no_break_space.get().is_none() && rest.0[..bytes].contains('\u{a0}') {
                self.feed.no_break_space.set(Some(self.line));
            }
            self.position += bytes;
            self.line += breaks;
        }
        self.feed.bytes_since_event.update(|bytes| bytes + self.position - start);
        if self.feed.bytes_since_event.get() > MAX_OBJECT_BYTES {
            return Err(too_large(&self.file, self.line));
        }
        if self.position == self.text.len() {
            self.end.clone().transpose()?;
        }
        self.chunk = chunk.into_iter();
        Ok(())
    }

    fn read_ahead(&mut self) -> Option<Result<(), InputError>> {
        const WANTED: usize = 2 * ITEM_BYTES;
        self.text.drain(..std::mem::take(&mut self.position));
        let read = self.reader.by_ref().take(WANTED as u64).read_to_end(&mut self.undecoded);
        let valid = str::from_utf8(&self.undecoded).unwrap_or_else(|_| {
            self.undecoded.utf8_chunks().next().map_or("", |chunk| chunk.valid())
        });
        // The parser would take a NUL for the end of the file.
        let text = valid.split('\0').next().unwrap_or_default();
        self.text.push_str(text);
        self.undecoded.drain(..text.len());
        let line = || self.line + memchr::memchr_iter(b'\n', self.text.as_bytes()).count();
        let is_broken = self.undecoded.starts_with(b"\0")
            || str::from_utf8(&self.undecoded).is_err_and(|it| it.error_len().is_some());
        Some(match read {
            _ if is_broken => Err(not_text(&self.file, line())),
            Err(error) => Err(read_failure(&self.file, line(), error)),
            Ok(WANTED) => return None,
            Ok(_) if self.undecoded.is_empty() => Ok(()),
            Ok(_) => {
                let message = "the file ends in the middle of a character";
                Err(error_on_line(&self.file, line(), message).help(CUT_OFF_HELP))
            }
        })
    }
}

impl<R: Read> Iterator for Characters<R> {
    type Item = char;

    #[inline]
    fn next(&mut self) -> Option<char> {
        self.chunk.next().or_else(|| self.first_of_next_chunk())
    }
}
