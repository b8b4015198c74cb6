//! Finds where a JSON value ends, with bit masks in place of a branch for each byte.

use std::mem;

pub(super) const BLOCK: usize = 64;

/// A mask of the lowest `count` bits.
pub(super) fn lowest(count: usize) -> u64 {
    if count >= BLOCK { u64::MAX } else { (1 << count) - 1 }
}

/// 64 bytes, whose tests give a mask with one bit for each.
pub(super) struct Block([u64; 8]);

impl Block {
    const ONES: u64 = u64::from_ne_bytes([1; 8]);
    const LOW_BITS: u64 = Self::ONES * 0x7f;

    #[inline]
    pub(super) fn new(bytes: &[u8]) -> Self {
        let words = bytes.as_chunks().0;
        Self(std::array::from_fn(|index| u64::from_le_bytes(words[index])))
    }

    #[inline]
    pub(super) fn equal_to(&self, byte: u8) -> u64 {
        self.matching(0, byte)
    }

    /// `[` and `{` differ in one bit, as do `]` and `}`.
    #[inline]
    fn bracket_like(&self, brace: u8) -> u64 {
        self.matching(0x20, brace)
    }

    /// Cheaper than a mask, as is [`Self::may_have_blanks`].
    #[inline]
    fn contains(&self, byte: u8) -> bool {
        self.any_below(byte, 1)
    }

    #[inline]
    pub(super) fn may_have_blanks(&self) -> bool {
        self.any_below(0, b' ' + 1)
    }

    #[inline]
    fn any_below(&self, flip: u8, bound: u8) -> bool {
        let mut borrows = 0;
        for word in self.0 {
            let word = word ^ (Self::ONES * u64::from(flip));
            borrows |= word.wrapping_sub(Self::ONES * u64::from(bound)) & !word;
        }
        borrows & !Self::LOW_BITS != 0
    }

    /// The bytes that equal `wanted` once the bits of `set` are set.
    #[inline]
    fn matching(&self, set: u8, wanted: u8) -> u64 {
        let mut mask = 0;
        for word in self.0 {
            let word = (word | (Self::ONES * u64::from(set))) ^ (Self::ONES * u64::from(wanted));
            let high_bits = !(((word & Self::LOW_BITS) + Self::LOW_BITS) | word | Self::LOW_BITS);
            // The product gathers the eight high bits in its top byte.
            mask = (mask >> 8) | (high_bits.wrapping_mul(0x0002_0408_1020_4081) & (0xff << 56));
        }
        mask
    }
}

/// What is open at the end of a block.
#[derive(Default)]
pub(super) struct Nesting {
    depth: usize,
    room: usize,
    in_string: bool,
    after_backslash: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Progress {
    Open,
    Closed { length: usize },
    TooDeep,
}

impl Nesting {
    /// For a string, or a value with at most `room` levels of brackets.
    pub(super) fn new(room: usize) -> Self {
        Self { room, ..Self::default() }
    }

    /// Takes in the `valid` bytes of a block, and returns those of them that lie in strings.
    #[inline]
    pub(super) fn advance(&mut self, block: &Block, valid: u64) -> (u64, Progress) {
        let backslashes = if block.contains(b'\\') { block.equal_to(b'\\') } else { 0 };
        let quotes = block.equal_to(b'"') & !self.escaped(backslashes) & valid;
        let mut in_string = quotes ^ u64::from(self.in_string);
        for shift in [1, 2, 4, 8, 16, 32] {
            in_string ^= in_string << shift;
        }
        let is_bare_string = self.depth == 0 && (self.in_string || quotes & 1 == 1);
        self.in_string = in_string >> 63 == 1;
        if is_bare_string {
            return match quotes & !in_string {
                0 => (in_string, Progress::Open),
                end => (in_string, Progress::Closed { length: end.trailing_zeros() as usize + 1 }),
            };
        }
        let opening = block.bracket_like(b'{') & !in_string & valid;
        let closing = block.bracket_like(b'}') & !in_string & valid;
        let (opened, closed) = (opening.count_ones() as usize, closing.count_ones() as usize);
        if closed < self.depth && self.depth + opened <= self.room {
            self.depth = self.depth + opened - closed;
            return (in_string, Progress::Open);
        }
        let mut brackets = opening | closing;
        while brackets != 0 {
            let index = brackets.trailing_zeros() as usize;
            self.depth = self.depth + 2 * ((opening >> index) & 1) as usize - 1;
            if self.depth == 0 {
                return (in_string, Progress::Closed { length: index + 1 });
            }
            if self.depth > self.room {
                return (in_string, Progress::TooDeep);
            }
            brackets &= brackets - 1;
        }
        (in_string, Progress::Open)
    }

    #[inline]
    fn escaped(&mut self, mut backslashes: u64) -> u64 {
        let mut escaped = u64::from(mem::take(&mut self.after_backslash));
        backslashes &= !escaped;
        while backslashes != 0 {
            let backslash = backslashes & backslashes.wrapping_neg();
            self.after_backslash = backslash >> 63 == 1;
            escaped |= backslash << 1;
            backslashes &= !(backslash | (backslash << 1));
        }
        escaped
    }
}
