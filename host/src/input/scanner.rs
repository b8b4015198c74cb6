//! Copies JSON values from a stream without their white space.
//!
//! A JSON parser cannot do this job: it would hold a whole list, or parse each object on the one
//! thread that reads. This only matches quotes and brackets, 64 bytes at a time.

use std::io::{self, Cursor, Read};
use std::mem;
use std::ops::Range;
use std::sync::Arc;

use super::batch::{Lines, syntax_fault};
use super::block::{BLOCK, Block, Nesting, Progress, lowest};
use super::source::read_failure;
use super::yaml::YamlAsJson;
use super::{CUT_OFF_HELP, MAX_DEPTH, MAX_OBJECT_BYTES, error_on_line, too_deep, too_large};
use crate::InputError;

const BUFFER_BYTES: usize = 64 << 10;
/// How far ahead the start of a document is inspected.
const LOOKAHEAD: usize = 4 << 10;

pub(super) struct Scanner<'r> {
    pub file: Arc<str>,
    pub line: usize,
    /// What has been copied so far.
    pub json: Vec<u8>,
    pub lines: Lines,
    pub is_yaml: bool,
    reader: Box<dyn Read + 'r>,
    buffer: Vec<u8>,
    position: usize,
    end: usize,
    /// The blanks skipped since the last line break.
    indent: usize,
}

impl<'r> Scanner<'r> {
    pub(super) fn new(file: Arc<str>, reader: Box<dyn Read + 'r>) -> Self {
        Self {
            file,
            line: 1,
            json: Vec::new(),
            lines: Lines::default(),
            is_yaml: false,
            reader,
            buffer: vec![0; BUFFER_BYTES + BLOCK],
            position: 0,
            end: 0,
            indent: 0,
        }
    }

    /// Moves to the next value at the top of the file, and returns its first byte. From the first
    /// one that does not open like JSON, the rest of the file is read as YAML.
    pub(super) fn next_document(&mut self) -> Result<Option<u8>, InputError> {
        while self.peek()?.is_some() && !self.is_yaml {
            let ahead = self.ahead(LOOKAHEAD)?;
            if opens_like_json(ahead) {
                break;
            } else if let Some(end) = end_of_logs(ahead) {
                self.skip_past(&end)?;
            } else if let Some(length) = warning_length(ahead) {
                self.position += length;
                tracing::warn!("{}", self.error("skipped a warning that kubectl printed"));
            } else if let Some((message, help)) = stray_text(ahead) {
                return Err(self.error(message).help(help));
            } else {
                self.switch_to_yaml();
            }
        }
        self.peek()
    }

    fn skip_past(&mut self, end: &[u8]) -> Result<(), InputError> {
        let first_line = self.line;
        loop {
            let ahead = self.ahead(2 * LOOKAHEAD)?;
            let found = memchr::memmem::find(ahead, end);
            let length = match found {
                Some(at) => at + end.len(),
                // The end may lie across two reads.
                None if ahead.len() >= 2 * LOOKAHEAD => ahead.len() - end.len(),
                None => {
                    let message = "the logs that begin here have no end";
                    return Err(error_on_line(&self.file, first_line, message).help(CUT_OFF_HELP));
                }
            };
            let breaks = memchr::memchr_iter(b'\n', &ahead[..length]).count();
            self.break_lines(breaks);
            self.position += length;
            if found.is_some() {
                return Ok(());
            }
        }
    }

    fn switch_to_yaml(&mut self) {
        let indent = io::repeat(b' ').take(self.indent as u64);
        let unread = Cursor::new(self.buffer[self.position..self.end].to_vec());
        let rest = mem::replace(&mut self.reader, Box::new(io::empty()));
        let yaml = indent.chain(unread).chain(rest);
        self.reader = Box::new(YamlAsJson::new(self.file.clone(), self.line, yaml));
        self.position = self.end;
        self.is_yaml = true;
    }

    /// The unread bytes: at least `wanted`, unless the file ends first.
    #[inline(always)]
    fn ahead(&mut self, wanted: usize) -> Result<&[u8], InputError> {
        if self.end - self.position < wanted {
            self.refill(wanted)?;
        }
        Ok(&self.buffer[self.position..self.end])
    }

    #[cold]
    fn refill(&mut self, wanted: usize) -> Result<(), InputError> {
        self.buffer.copy_within(self.position..self.end, 0);
        self.end -= mem::take(&mut self.position);
        while self.end < wanted {
            match self.reader.read(&mut self.buffer[self.end..BUFFER_BYTES]) {
                Ok(0) => {
                    // A terminal would wait for a second end of input.
                    self.reader = Box::new(io::empty());
                    break;
                }
                Ok(read) => self.end += read,
                Err(error) => return Err(read_failure(&self.file, self.line, error)),
            }
        }
        Ok(())
    }

    /// Skips white space, and returns the next byte.
    pub(super) fn peek(&mut self) -> Result<Option<u8>, InputError> {
        loop {
            match self.ahead(1)?.first().copied() {
                Some(b'\n') => {
                    self.break_lines(1);
                    self.indent = 0;
                }
                Some(b' ' | b'\t' | b'\r') => self.indent += 1,
                next => return Ok(next),
            }
            self.position += 1;
        }
    }

    fn break_lines(&mut self, count: usize) {
        self.line += count;
        self.lines.begin(self.json.len(), self.line);
    }

    /// Copies the next byte if it is this one.
    pub(super) fn accept(&mut self, byte: u8) -> Result<bool, InputError> {
        let found = self.peek()? == Some(byte);
        if found {
            self.copy(1);
        }
        Ok(found)
    }

    /// At most a block. Copying all of one takes no call, and so is quicker than copying less.
    #[inline]
    fn copy(&mut self, length: usize) {
        self.json.extend_from_slice(&self.buffer[self.position..self.position + BLOCK]);
        self.json.truncate(self.json.len() - BLOCK + length);
        self.position += length;
    }

    /// Copies the next value, which lies `depth` deep in an object that began at `object_start`.
    pub(super) fn copy_value(
        &mut self,
        object_start: usize,
        depth: usize,
    ) -> Result<(), InputError> {
        let first = self.peek()?;
        let start = self.json.len();
        let limit = object_start + MAX_OBJECT_BYTES;
        let copied = match first {
            Some(b'"' | b'{' | b'[') => self.copy_enclosed(limit, depth),
            Some(b'-' | b'0'..=b'9' | b't' | b'f' | b'n') => self.copy_word(limit),
            _ => return Err(self.expected("a value")),
        };
        // A missing quote or bracket shows long after the place where it is missing.
        copied.map_err(|error| self.syntax_error(start..self.json.len()).unwrap_or(error))
    }

    fn copy_word(&mut self, limit: usize) -> Result<(), InputError> {
        while self.ahead(1)?.first().is_some_and(|&byte| is_word(byte)) {
            self.copy(1);
            if self.json.len() > limit {
                return Err(too_large(&self.file, self.line));
            }
        }
        Ok(())
    }

    fn copy_enclosed(&mut self, limit: usize, outer_depth: usize) -> Result<(), InputError> {
        let first_line = self.line;
        let mut nesting = Nesting::new(MAX_DEPTH.saturating_sub(outer_depth));
        loop {
            let available = self.ahead(BLOCK)?.len().min(BLOCK);
            if available == 0 {
                return Err(self.expected("the rest of a value"));
            }
            let block = Block::new(&self.buffer[self.position..self.position + BLOCK]);
            let (in_string, progress) = nesting.advance(&block, lowest(available));
            let length = match progress {
                Progress::Open => available,
                Progress::Closed { length } => length,
                Progress::TooDeep => return Err(too_deep(&self.file, self.line)),
            };
            if block.may_have_blanks() {
                self.copy_without_blanks(&block, in_string, length)?;
            } else {
                self.copy(length);
            }
            if self.json.len() > limit {
                return Err(too_large(&self.file, first_line));
            }
            if progress != Progress::Open {
                return Ok(());
            }
        }
    }

    fn copy_without_blanks(
        &mut self,
        block: &Block,
        in_string: u64,
        length: usize,
    ) -> Result<(), InputError> {
        let breaks = block.equal_to(b'\n') & lowest(length);
        let length = length.min((breaks & in_string).trailing_zeros() as usize);
        let blanks = breaks | block.equal_to(b' ') | block.equal_to(b'\r') | block.equal_to(b'\t');
        let blanks = blanks & !in_string & lowest(length);
        let mut done = 0;
        while done < length {
            let kept = ((blanks >> done).trailing_zeros() as usize).min(length - done);
            self.copy(kept);
            done += kept;
            if done == length {
                break;
            }
            let skipped = (blanks >> done).trailing_ones() as usize;
            self.position += skipped;
            let broken = ((breaks >> done) & lowest(skipped)).count_ones();
            if broken > 0 {
                self.break_lines(broken as usize);
            }
            done += skipped;
            if done < length {
                self.keep_words_apart()?;
            }
        }
        if breaks & in_string != 0 {
            return Err(self
                .error("malformed JSON: a string is still open at the end of the line")
                .help("look for a missing quote, or a long line that was wrapped"));
        }
        if blanks >> (length - 1) != 0 {
            self.peek()?;
            self.keep_words_apart()?;
        }
        Ok(())
    }

    /// Without the blank just skipped, `1 2` would pass for `12`.
    fn keep_words_apart(&mut self) -> Result<(), InputError> {
        let next = self.buffer[self.position..self.end].first();
        if next.is_some_and(|&byte| is_word(byte)) && self.json.last().is_some_and(|&b| is_word(b))
        {
            return Err(self.error("malformed JSON: expected `,` between values"));
        }
        Ok(())
    }

    /// The first fault in the syntax of a value that has been copied.
    pub(super) fn syntax_error(&self, value: Range<usize>) -> Option<InputError> {
        let (offset, message) = syntax_fault(&self.json[value.clone()])?;
        Some(error_on_line(&self.file, self.lines.at(value.start + offset), message))
    }

    /// Says that the byte just peeked at is not what JSON needs there.
    pub(super) fn expected(&self, what: &str) -> InputError {
        match self.buffer[self.position..self.end].first() {
            None => self.error("the JSON ends in the middle of a value").help(CUT_OFF_HELP),
            Some(b'/' | b'#') => self.error("malformed JSON: JSON has no comments"),
            Some(b']' | b'}') if self.json.ends_with(b",") => {
                self.error("malformed JSON: trailing comma")
            }
            Some(_) => self.error(format_args!("malformed JSON: expected {what}")),
        }
    }

    pub(super) fn error(&self, message: impl std::fmt::Display) -> InputError {
        error_on_line(&self.file, self.line, message)
    }
}

fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'+' | b'.')
}

/// Flow-style YAML opens with the same brackets, but leaves its first key bare.
fn opens_like_json(text: &[u8]) -> bool {
    let first = text.iter().find(|byte| !b"{[ \t\r\n".contains(byte));
    matches!(text.first(), Some(b'{' | b'[')) && matches!(first, None | Some(b'"' | b'}' | b']'))
}

/// The words that end a container's logs in `kubectl cluster-info dump`, if they begin here.
fn end_of_logs(text: &[u8]) -> Option<Vec<u8>> {
    let rest = text[..text.len().min(LOOKAHEAD)].strip_prefix(b"==== START ")?;
    let line = &rest[..memchr::memchr2(b'\r', b'\n', rest)?];
    Some([b"==== END ", line].concat())
}

/// The length of a line such as `Warning: ...` or `W0102 15:04:05.000 ...`, which `2>&1` lets in.
fn warning_length(text: &[u8]) -> Option<usize> {
    let is_warning = text.starts_with(b"Warning: ") || matches!(log_level(text), Some(b'I' | b'W'));
    memchr::memchr(b'\n', text).filter(|_| is_warning)
}

fn log_level(text: &[u8]) -> Option<u8> {
    let [level, date @ .., b' ', _, _, b':'] = text.first_chunk::<9>()? else { return None };
    date.iter().all(u8::is_ascii_digit).then_some(*level)
}

/// What is often saved in place of objects or above them, with the way out.
fn stray_text(text: &[u8]) -> Option<(&'static str, &'static str)> {
    let starts = |starts: &[&str]| starts.iter().any(|start| text.starts_with(start.as_bytes()));
    if starts(&["NAME  ", "NAMESPACE  ", "Name:   ", "No resources found"]) {
        Some(("this is kubectl's output for people to read", "use `kubectl get` with `-o json`"))
    } else if starts(&["Error from server", "Unable to connect", "The connection to the server"])
        || log_level(text) == Some(b'E')
    {
        Some(("this is an error that kubectl printed", "fix its cause, and save the file again"))
    } else if starts(&["```"]) {
        Some(("this is a Markdown fence", "remove the lines that start with ```"))
    } else if starts(&["//", "/*"]) {
        Some(("JSON has no comments, and YAML's start with #", "remove the comment"))
    } else {
        None
    }
}
