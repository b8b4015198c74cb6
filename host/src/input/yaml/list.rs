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

/// What the reader of the parser's events and the [`ItemFilter`] tell each other.
#[derive(Default)]
pub(super) struct Taken {
    /// The line on which the parser last found a list's item to begin, as a mapping in block style.
    pub item_line: Cell<usize>,
    /// The bytes of all items so far.
    pub bytes: Cell<usize>,
    items: RefCell<VecDeque<(usize, Item)>>,
}

impl Taken {
    pub(super) fn at(&self, line: usize) -> Option<Item> {
        Some(self.items.borrow_mut().pop_front_if(|(own, _)| *own == line)?.1)
    }
}

#[derive(Default)]
pub(super) struct ItemFilter {
    /// The first lines of the items since the last text that was none. They might all lie in a
    /// quoted string, so none is taken until the parser has found one of them to begin.
    doubted: Vec<usize>,
    is_confirmed: bool,
    is_within_line: bool,
    /// The parser may count lines in another way.
    has_lost_count: bool,
}

impl ItemFilter {
    /// Passes on the first item or line of `text`, or `most` bytes of a long line. Gives the bytes
    /// and the line breaks that it has used.
    pub(super) fn pass(
        &mut self,
        (text, line): (&str, usize),
        most: usize,
        taken: &Taken,
        out: &mut Vec<char>,
    ) -> (usize, usize) {
        if !self.has_lost_count && !self.is_within_line && !text.starts_with([' ', '\r', '\n']) {
            self.is_confirmed |= self.doubted.binary_search(&taken.item_line.get()).is_ok();
            match item::as_json(text) {
                None => (self.doubted, self.is_confirmed) = (Vec::new(), false),
                Some(_) if !self.is_confirmed => self.doubted.push(line),
                Some(item) => {
                    let (bytes, lines) = (item.bytes, item.lines);
                    out.extend("- ~".chars().chain(repeat_n('\n', lines)));
                    taken.bytes.update(|sum| sum + bytes);
                    taken.items.borrow_mut().push_back((line, item));
                    return (bytes, lines);
                }
            }
        }
        let text = &text[..text.ceil_char_boundary(most)];
        let text = text.split_inclusive('\n').next().unwrap_or_default();
        self.has_lost_count |= breaks_line_without_feed(text.as_bytes());
        self.is_within_line = !text.ends_with('\n');
        out.extend(text.chars());
        (text.len(), usize::from(!self.is_within_line))
    }
}
