//! Takes the items that need no parser out of the text on its way there.
//!
//! Each leaves a null in its place, on as many lines. The parser's event for that null fetches the
//! item's JSON, so all else in the file is read as if nothing had happened.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::iter::repeat_n;

use super::item::{self, Item, breaks_line_without_feed};

/// How much text has to be at hand. A longer item may be left to the parser.
pub(super) const ITEM_BYTES: usize = 256 << 10;

/// What the reader of the parser's events and the [`Sieve`] tell each other.
#[derive(Default)]
pub(super) struct Taken {
    /// The line on which a block sequence last began at the top of a document, or one level down.
    pub sequence_line: Cell<Option<usize>>,
    /// The bytes of all items so far.
    pub bytes: Cell<usize>,
    items: RefCell<VecDeque<(usize, Item)>>,
}

impl Taken {
    /// The next item with its line, if it begins no later than this one.
    pub(super) fn up_to(&self, line: usize) -> Option<(usize, Item)> {
        self.items.borrow_mut().pop_front_if(|(own, _)| *own <= line)
    }
}

#[derive(Default)]
pub(super) struct Sieve {
    /// Since this line, each that is not indented has begun with `- `.
    dashes_since: Option<usize>,
    is_within_line: bool,
    /// The parser may count lines in another way.
    has_lost_count: bool,
}

impl Sieve {
    /// Passes on the first item or line of `text`, or `most` bytes of a long line. Gives the bytes
    /// and the line breaks that it has used.
    pub(super) fn pass(
        &mut self,
        (text, line): (&str, usize),
        most: usize,
        taken: &Taken,
        out: &mut Vec<char>,
    ) -> (usize, usize) {
        let is_at_margin = !self.is_within_line && !text.starts_with([' ', '\r', '\n']);
        if is_at_margin && !text.starts_with("- ") {
            self.dashes_since = None;
        } else if is_at_margin
            && Some(*self.dashes_since.get_or_insert(line)) == taken.sequence_line.get()
            && !self.has_lost_count
            && let Some(item) = item::as_json(text)
        {
            let (bytes, lines) = (item.bytes, item.lines);
            out.extend("- ~".chars().chain(repeat_n('\n', lines)));
            taken.bytes.update(|sum| sum + bytes);
            taken.items.borrow_mut().push_back((line, item));
            return (bytes, lines);
        }
        let text = &text[..text.ceil_char_boundary(most)];
        let text = text.split_inclusive('\n').next().unwrap_or_default();
        self.has_lost_count |= breaks_line_without_feed(text.as_bytes());
        self.is_within_line = !text.ends_with('\n');
        out.extend(text.chars());
        (text.len(), usize::from(!self.is_within_line))
    }
}
