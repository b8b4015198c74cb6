use std::str::FromStr;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::bindings::cluster;
use crate::{Error, Result};

/// A quantity such as `500m` or `2Gi` that is of no particular resource, to a thousandth.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Quantity(i128);

impl Quantity {
    /// So many thousandths.
    pub const fn from_milli(milli: i128) -> Self {
        Self(milli)
    }

    /// In thousandths.
    pub const fn milli(self) -> i128 {
        self.0
    }

    /// In whole units.
    pub fn rounded_up(self) -> i64 {
        self.0.saturating_add(999).div_euclid(1000).clamp(i64::MIN.into(), i64::MAX.into()) as i64
    }
}

impl FromStr for Quantity {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        /// Beyond this, thousandths would overflow the host's amounts.
        const LARGE: u64 = 1 << 50;
        let whole = cluster::amount_of("memory", text).map_err(Error::msg)?;
        Ok(Self(match whole.unsigned_abs() {
            LARGE.. => i128::from(whole) * 1000,
            _ => cluster::amount_of("cpu", text).map_err(Error::msg)?.into(),
        }))
    }
}

impl<'de> Deserialize<'de> for Quantity {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Value::deserialize(deserializer)? {
            Value::String(text) => text.parse(),
            number => number.to_string().parse(),
        }
        .map_err(D::Error::custom)
    }
}
