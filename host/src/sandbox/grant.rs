//! Permissions beyond what every plugin has.

use std::fmt;
use std::str::FromStr;

use serde::{Serialize, Serializer};

use crate::Error;
use crate::cluster::Kind;

/// A permission beyond what every plugin has.
///
/// | Written | Allows |
/// |---|---|
/// | `read:Pod`, `read:Widget.example.com` | reading whole objects of that kind |
/// | `read:*` | reading whole objects of every kind |
/// | `prometheus` | querying the policy's Prometheus |
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Grant(Right);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Right {
    Read(Kind),
    ReadAll,
    Prometheus,
}

impl Grant {
    pub(crate) const READ_ALL: Self = Self(Right::ReadAll);
    pub(crate) const PROMETHEUS: Self = Self(Right::Prometheus);

    pub(crate) fn read(kind: Kind) -> Self {
        Self(Right::Read(kind))
    }

    /// The one kind that it lets a plugin read, if it is such a grant.
    pub(crate) fn kind(&self) -> Option<&Kind> {
        match &self.0 {
            Right::Read(kind) => Some(kind),
            Right::ReadAll | Right::Prometheus => None,
        }
    }

    pub(crate) fn covers(&self, wanted: &Self) -> bool {
        match (&self.0, &wanted.0) {
            (Right::ReadAll, Right::Read(_)) => true,
            (Right::Read(given), Right::Read(wanted)) => given.names(wanted),
            (given, wanted) => given == wanted,
        }
    }
}

impl FromStr for Grant {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let is_kind = |kind: &str| {
            kind.len() <= 320
                && kind.starts_with(|c: char| c.is_ascii_uppercase())
                && kind.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '.' | '-'))
        };
        match (text, text.strip_prefix("read:")) {
            ("prometheus", _) => Ok(Self::PROMETHEUS),
            (_, Some("*")) => Ok(Self::READ_ALL),
            (_, Some(kind)) if is_kind(kind) => Ok(Self::read(kind.into())),
            _ => Err(Error::Invalid(format!(
                "{:?} is not a grant; write read:KIND (such as read:Pod or read:Widget.example.com), \
                 read:* or prometheus",
                crate::text::shorten(text.into(), 100)
            ))),
        }
    }
}

impl fmt::Display for Grant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Right::Read(kind) => write!(f, "read:{kind}"),
            Right::ReadAll => f.write_str("read:*"),
            Right::Prometheus => f.write_str("prometheus"),
        }
    }
}

impl Serialize for Grant {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
