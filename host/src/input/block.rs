//! Finds where a JSON value ends, with bit masks in place of a branch for each byte.

use std::mem;

use wide::u8x64;

pub(super) const BLOCK: usize = 64;

/// A mask of the lowest `count` bits.
pub(super) fn lowest(count: usize) -> u64 {
    if count >= BLOCK { u64::MAX } else { (1 << count) - 1 }
}

/// 64 bytes, whose tests give a mask with one bit for each.
pub(super) struct Block(u8x64);

impl Block {
    #[inline]
    pub(super) fn new(bytes: &[u8]) -> Self {
        Self(u8x64::from_array(bytes.as_chunks().0[0]))
    }

    #[inline]
    pub(super) fn equal_to(&self, byte: u8) -> u64 {
        self.0.simd_eq(u8x64::splat(byte)).to_bitmask()
    }

    /// `[` and `{` differ in one bit, as do `]` and `}`.
    #[inline]
    fn bracket_like(&self, brace: u8) -> u64 {
        Self(self.0 | u8x64::splat(0x20)).equal_to(brace)
    }

    #[inline]
    pub(super) fn may_have_blanks(&self) -> bool {
        self.0.min(u8x64::splat(b' ')).simd_eq(self.0).to_bitmask() != 0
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
        let quotes = block.equal_to(b'"') & !self.escaped(block.equal_to(b'\\')) & valid;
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
