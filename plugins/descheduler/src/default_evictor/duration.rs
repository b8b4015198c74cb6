//! Durations as Go writes them.

use std::time::Duration;

const NANOSECONDS: [(&str, u128); 8] = [
    ("ns", 1),
    ("us", 1_000),
    ("µs", 1_000),
    ("μs", 1_000),
    ("ms", 1_000_000),
    ("s", 1_000_000_000),
    ("m", 60_000_000_000),
    ("h", 3_600_000_000_000),
];

/// Reads `90s`, `1.5h` or `1h30m`. A negative duration is no wait at all, and so is zero here.
pub fn parse(text: &str) -> Option<Duration> {
    let mut rest = text.strip_prefix(['+', '-']).unwrap_or(text);
    if rest == "0" {
        return Some(Duration::ZERO);
    }
    let is_numeric = |c: char| c.is_ascii_digit() || c == '.';
    let mut total: i64 = 0;
    loop {
        let (number, tail) = rest.split_at(rest.find(|c| !is_numeric(c))?);
        let (unit, tail) = tail.split_at(tail.find(is_numeric).unwrap_or(tail.len()));
        let &(_, size) = NANOSECONDS.iter().find(|(name, _)| *name == unit)?;
        total = total.checked_add(scale(number, size)?)?;
        rest = tail;
        if rest.is_empty() {
            let nanoseconds = if text.starts_with('-') { 0 } else { total.unsigned_abs() };
            return Some(Duration::from_nanos(nanoseconds));
        }
    }
}

/// A decimal number times a unit's size.
fn scale(number: &str, size: u128) -> Option<i64> {
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    if fraction.contains('.') {
        return None;
    }
    // Later digits are far below a nanosecond.
    let fraction = &fraction[..fraction.len().min(15)];
    let digits: u128 = [whole, fraction].concat().parse().ok()?;
    (digits.checked_mul(size)? / 10u128.pow(fraction.len() as u32)).try_into().ok()
}
