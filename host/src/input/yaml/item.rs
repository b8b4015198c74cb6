//! Rewrites one item of a List as JSON, if it is in the block style that kubectl writes.
//!
//! This goes by lines, many times faster than the parser. It reports no fault: whatever it is not
//! sure of, it leaves to the parser, one scalar or the whole item.

use granit_parser::{Event, Parser, ScalarStyle};
use smallvec::SmallVec;

use super::scalar;
use crate::input::MAX_DEPTH;

/// YAML has a limit of about twice this.
const KEY_BYTES: usize = 500;

pub(super) struct Item {
    /// With a line break for each of the item's, up to its last key or element.
    pub json: Vec<u8>,
    pub json_breaks: usize,
    pub bytes: usize,
    pub lines: usize,
}

/// `text` begins with the item's `- `, and has to reach into the line after its last.
pub(super) fn as_json(text: &str) -> Option<Item> {
    text.strip_prefix("- ")?;
    let json = Vec::with_capacity(text.len().min(8 << 10));
    let mut reader = Reader { text, line: Line::at(text, 0, 0)?, json, breaks: 0 };
    reader.element(0)?;
    let Reader { line: next, json, breaks, .. } = reader;
    let has_ended = next.indent == 0
        && (next.is_element() || next.rest.starts_with(|it: char| it.is_ascii_alphabetic()));
    has_ended.then_some(Item { json, json_breaks: breaks, bytes: next.start, lines: next.number })
}

#[derive(Clone, Copy)]
struct Line<'a> {
    number: usize,
    start: usize,
    next_start: usize,
    /// The column of `rest`.
    indent: usize,
    rest: &'a str,
}

impl<'a> Line<'a> {
    fn at(text: &'a str, start: usize, number: usize) -> Option<Self> {
        let end = start + memchr::memchr(b'\n', &text.as_bytes()[start..])?;
        let whole = &text[start..end];
        let whole = whole.strip_suffix('\r').unwrap_or(whole);
        let indent = whole.bytes().take_while(|byte| *byte == b' ').count();
        Some(Self { number, start, next_start: end + 1, indent, rest: &whole[indent..] })
    }

    fn is_element(&self) -> bool {
        self.rest.starts_with("- ")
    }

    fn may_continue_value_at(&self, indent: usize) -> bool {
        self.indent > indent || self.rest.is_empty()
    }

    /// A key, and what follows its colon.
    fn entry(&self) -> Option<(&'a str, &'a str)> {
        let (key, value) = self.rest.split_at(plain_length(self.rest)?);
        let value = value.strip_prefix(':')?;
        (key.len() <= KEY_BYTES).then_some((key, value))
    }
}

/// How far text without quotes goes: to a key's colon, or to the end. None unless it is all simple.
fn plain_length(text: &str) -> Option<usize> {
    let bytes = text.as_bytes();
    bytes.first().filter(|first| first.is_ascii_alphanumeric() || b"/._".contains(first))?;
    for (at, byte) in bytes.iter().enumerate() {
        let next = || bytes.get(at + 1);
        match byte {
            b':' if matches!(next(), None | Some(b' ')) => return Some(at),
            b' ' if matches!(next(), None | Some(b'#' | b':')) => return None,
            b' '..=b'~' => {}
            _ => return None,
        }
    }
    Some(bytes.len())
}

/// Whether it is in double quotes, and means the same in JSON.
fn is_simply_quoted(text: &str) -> bool {
    let inner = text.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    let is_simple = |byte| matches!(byte, b' '..=b'~') && byte != b'"' && byte != b'\\';
    inner.is_some_and(|inner| inner.bytes().all(is_simple))
}

struct Reader<'a> {
    text: &'a str,
    /// What has not been read of the current line.
    line: Line<'a>,
    json: Vec<u8>,
    breaks: usize,
}

impl Reader<'_> {
    fn advance(&mut self) -> Option<()> {
        self.line = Line::at(self.text, self.line.next_start, self.line.number + 1)?;
        Some(())
    }

    fn keep_line(&mut self) {
        while self.breaks < self.line.number {
            self.json.push(b'\n');
            self.breaks += 1;
        }
    }

    fn element(&mut self, depth: usize) -> Option<()> {
        let Line { indent, rest, .. } = self.line;
        self.keep_line();
        (self.line.indent, self.line.rest) = (indent + 2, rest.strip_prefix("- ")?);
        match self.line.entry() {
            Some(_) => self.mapping(depth + 1),
            None => self.scalar(indent, &rest[1..]),
        }
    }

    fn sequence(&mut self, depth: usize) -> Option<()> {
        let (indent, mut mark) = (self.line.indent, b'[');
        while self.line.indent == indent && self.line.is_element() {
            self.json.push(std::mem::replace(&mut mark, b','));
            self.element(depth)?;
        }
        self.json.push(b']');
        (self.line.indent <= indent).then_some(())
    }

    fn mapping(&mut self, depth: usize) -> Option<()> {
        let (indent, mut keys) = (self.line.indent, SmallVec::<[&str; 16]>::new());
        while self.line.indent == indent && depth < MAX_DEPTH / 2 {
            let (key, value) = self.line.entry()?;
            self.json.push(if keys.is_empty() { b'{' } else { b',' });
            self.keep_line();
            scalar::write_string(&mut self.json, key);
            self.json.push(b':');
            keys.push(key);
            if !value.is_empty() {
                self.scalar(indent, value)?;
                continue;
            }
            self.advance()?;
            if self.line.indent >= indent && self.line.is_element() {
                self.sequence(depth + 1)?;
            } else if self.line.indent > indent {
                self.mapping(depth + 1)?;
            } else {
                self.json.extend_from_slice(b"null");
            }
        }
        self.json.push(b'}');
        keys.sort_unstable();
        (self.line.indent < indent && keys.is_sorted_by(|a, b| a < b)).then_some(())
    }

    /// `written` is what follows the colon or dash of an entry at `indent`, with its blank.
    fn scalar(&mut self, indent: usize, written: &str) -> Option<()> {
        let text = &written[1..];
        self.advance()?;
        if self.line.may_continue_value_at(indent) {
            self.parsed_scalar(indent, written)?;
        } else if plain_length(text) == Some(text.len()) {
            scalar::write(&mut self.json, text, ScalarStyle::Plain, None);
        } else if is_simply_quoted(text) || matches!(text, "{}" | "[]") {
            self.json.extend_from_slice(text.as_bytes());
        } else {
            self.parsed_scalar(indent, written)?;
        }
        Some(())
    }

    fn parsed_scalar(&mut self, indent: usize, written: &str) -> Option<()> {
        let further = self.line.start;
        while self.line.may_continue_value_at(indent) {
            self.advance()?;
        }
        let yaml = format!("{:indent$}-{written}\n{}", "", &self.text[further..self.line.start]);
        if breaks_line_without_feed(yaml.as_bytes()) || written.ends_with('\r') {
            return None;
        }
        let events = Parser::new_from_str(&yaml).map(|it| Some(it.ok()?.0));
        match &events.collect::<Option<Vec<_>>>()?[..] {
            [_, _, Event::SequenceStart(..), Event::Scalar(text, style, 0, None), _, _, _] => {
                scalar::write(&mut self.json, text, *style, None);
                Some(())
            }
            _ => None,
        }
    }
}

/// The parser counts a lone carriage return as a line break.
pub(super) fn breaks_line_without_feed(text: &[u8]) -> bool {
    memchr::memchr_iter(b'\r', text).any(|at| text.get(at + 1) != Some(&b'\n'))
}
