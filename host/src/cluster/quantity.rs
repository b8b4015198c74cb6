//! Kubernetes quantities, held exactly.

use std::fmt;
use std::ops::{Add, Sub};
use std::str::FromStr;

use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

const NANOS: i128 = 1_000_000_000;
/// Kubernetes caps a quantity at the largest int64.
const LARGEST: i128 = i64::MAX as i128 * NANOS;
const MAX_DIGITS: usize = 100;

/// An amount in billionths, to which Kubernetes rounds every quantity up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Quantity(i128);

impl Quantity {
    pub(crate) const fn from_milli(milli: i64) -> Self {
        Self(milli as i128 * (NANOS / 1000))
    }

    pub(super) const fn from_units(units: i64) -> Self {
        Self(units as i128 * NANOS)
    }

    /// In whole units, rounded up.
    pub(crate) fn units(self) -> i64 {
        self.rounded_up(NANOS)
    }

    /// In thousandths, rounded up.
    pub(crate) fn milli(self) -> i64 {
        self.rounded_up(NANOS / 1000)
    }

    #[inline]
    fn rounded_up(self, step: i128) -> i64 {
        // Up to some gigabytes, the processor can divide it by itself.
        if let Ok(nanos) = u64::try_from(self.0) {
            return nanos.div_ceil(step as u64) as i64;
        }
        i64::try_from((self.0 + step - 1) / step).unwrap_or(i64::MAX)
    }
}

// A quantity is below 2^93, so no sum that fits in memory overflows.
impl Add for Quantity {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0)
    }
}

impl Sub for Quantity {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0 - other.0)
    }
}

/// In the shortest of the usual spellings that is exact.
impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let steps = [("Gi", NANOS << 30), ("Mi", NANOS << 20), ("", NANOS), ("m", NANOS / 1000)];
        let exact = steps.into_iter().find(|(_, step)| self.0 % step == 0).unwrap_or(("n", 1));
        let (suffix, step) = if self.0 == 0 { ("", 1) } else { exact };
        write!(f, "{}{suffix}", self.0 / step)
    }
}

impl FromStr for Quantity {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let malformed = || format!("{text:?} is not a quantity, such as 250m, 1.5, 128Mi or 129e6");
        let trimmed = text.trim();
        let unsigned = trimmed.strip_prefix(['+', '-']).unwrap_or(trimmed);
        let number_end = unsigned.find(|c: char| !c.is_ascii_digit() && c != '.');
        let (number, suffix) = unsigned.split_at(number_end.unwrap_or(unsigned.len()));
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        if !(1..=MAX_DIGITS).contains(&(whole.len() + fraction.len())) || fraction.contains('.') {
            return Err(malformed());
        }
        let (tens, twos) = scale(suffix).ok_or_else(malformed)?;
        let digits = whole.bytes().chain(fraction.bytes()).map(|digit| digit - b'0');
        let nanos = scaled(digits, i64::from(tens) + 9 - fraction.len() as i64, twos);
        if trimmed.starts_with('-') && nanos != 0 {
            return Err(format!("{text:?} is negative, which no amount of a resource can be"));
        }
        Ok(Self(nanos))
    }
}

/// The powers of ten and of two that a suffix stands for.
fn scale(suffix: &str) -> Option<(i32, u32)> {
    const DECIMAL: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
    const BINARY: [&str; 6] = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
    if let Some(step) = DECIMAL.iter().position(|known| *known == suffix) {
        return Some((step as i32 * 3 - 9, 0));
    }
    if let Some(step) = BINARY.iter().position(|known| *known == suffix) {
        return Some((0, step as u32 * 10 + 10));
    }
    Some((suffix.strip_prefix(['e', 'E'])?.parse().ok()?, 0))
}

/// The digits times 10^tens times 2^twos, rounded up and capped.
fn scaled(digits: impl DoubleEndedIterator<Item = u8>, tens: i64, twos: u32) -> i128 {
    // Long multiplication from the last digit keeps any number of decimals exact.
    let mut digits = digits.rev();
    let (mut carry, mut place, mut total, mut inexact) = (0_u64, tens, 0_i128, false);
    while let Some(digit) = digits.next().or((carry > 0).then_some(0)) {
        carry += u64::from(digit) << twos;
        match (carry % 10, u32::try_from(place)) {
            (0, _) => {}
            (_, Err(_)) if place < 0 => inexact = true,
            (digit, Ok(place @ ..19)) => total += i128::from(digit * 10_u64.pow(place)),
            (digit, Ok(place @ ..30)) => total += i128::from(digit) * 10_i128.pow(place),
            _ => return LARGEST,
        }
        carry /= 10;
        place += 1;
    }
    (total + i128::from(inexact)).min(LARGEST)
}

// Read from the JSON text itself, since a bare number would lose digits as a float.
impl<'de> Deserialize<'de> for Quantity {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match <&RawValue>::deserialize(deserializer)?.get() {
            "null" => Ok(Self(0)),
            text if text.contains('\\') => {
                serde_json::from_str::<String>(text).map_err(D::Error::custom)?.parse()
            }
            text => text.trim_matches('"').parse(),
        }
        .map_err(D::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_is_exact() {
        for (text, nanos) in [
            ("1", NANOS),
            ("+1.", NANOS),
            (".5", NANOS / 2),
            ("250m", NANOS / 4),
            ("1500u", 1_500_000),
            ("0.1n", 1),
            ("1e-999999", 1),
            ("129e6", 129_000_000 * NANOS),
            ("1.29E+8", 129_000_000 * NANOS),
            ("750500k", 750_500_000 * NANOS),
            ("1E", 1_000_000_000_000_000_000 * NANOS),
            ("1.5Gi", 1_610_612_736 * NANOS),
            ("0.1Ki", 102_400_000_000),
            ("1.0000000000000000000001Ei", (1 << 60) * NANOS + 115_293),
            ("1288490188800m", 1_288_490_188_800_000_000),
            ("9007199254740993", 9_007_199_254_740_993 * NANOS),
            ("99Ei", LARGEST),
            ("1e999999", LARGEST),
            ("0e999999", 0),
            ("-0", 0),
        ] {
            assert_eq!(text.parse(), Ok(Quantity(nanos)), "{text}");
        }
    }

    #[test]
    fn what_kubernetes_refuses_is_refused() {
        for text in ["", ".", "Mi", "1K", "1 Gi", "1GB", "1mi", "1.2.3", "1,5", "1e", "1e1.5", "-1"]
        {
            assert!(text.parse::<Quantity>().is_err(), "{text}");
        }
    }

    #[test]
    fn amounts_round_up() {
        let quantity: Quantity = "1.0001".parse().unwrap();
        assert_eq!((quantity.milli(), quantity.units()), (1001, 2));
    }
}
