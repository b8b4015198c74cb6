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
/// | `write:Pod` | annotating the pod that a scheduler plugin places |
/// | `write:Widget.example.com` | setting the status of a custom resource of that kind |
/// | `write:Event` | recording events |
/// | `bind-claims` | binding the volume and resource claims of the pod that it places |
/// | `prometheus` | querying the policy's Prometheus |
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Grant(Right);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Right {
    Read(Kind),
    ReadAll,
    Prometheus,
    Write(Kind),
    BindClaims,
}

impl Grant {
    pub(crate) const READ_ALL: Self = Self(Right::ReadAll);
    pub(crate) const BIND_CLAIMS: Self = Self(Right::BindClaims);
    pub(crate) const PROMETHEUS: Self = Self(Right::Prometheus);

    pub(crate) fn read(kind: Kind) -> Self {
        Self(Right::Read(kind))
    }

    /// The one kind that it lets a plugin read, if it is such a grant.
    pub(crate) fn kind(&self) -> Option<&Kind> {
        match &self.0 {
            Right::Read(kind) => Some(kind),
            Right::ReadAll | Right::Prometheus | Right::Write(_) | Right::BindClaims => None,
        }
    }

    pub(crate) fn is_read(&self) -> bool {
        matches!(self.0, Right::Read(_) | Right::ReadAll)
    }

    pub(crate) fn is_write(&self) -> bool {
        matches!(self.0, Right::Write(_))
    }

    pub(crate) fn covers(&self, wanted: &Self) -> bool {
        match (&self.0, &wanted.0) {
            (Right::ReadAll, Right::Read(_)) => true,
            (Right::Read(given), Right::Read(wanted))
            | (Right::Write(given), Right::Write(wanted)) => given.names(wanted),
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
        match (text, text.split_once(':')) {
            ("prometheus", _) => Ok(Self::PROMETHEUS),
            ("bind-claims", _) => Ok(Self::BIND_CLAIMS),
            ("read:*", _) => Ok(Self::READ_ALL),
            (_, Some(("read", kind))) if is_kind(kind) => Ok(Self::read(kind.into())),
            (_, Some(("write", kind))) if is_kind(kind) => Ok(Self(Right::Write(kind.into()))),
            _ => Err(Error::Invalid(format!(
                "{:?} is not a grant; write read:KIND (such as read:Pod or read:Widget.example.com), \
                 read:*, write:KIND, bind-claims or prometheus",
                crate::text::shorten(text.into(), 100)
            ))),
        }
    }
}

impl fmt::Display for Grant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Right::Read(kind) => write!(f, "read:{kind}"),
            Right::Write(kind) => write!(f, "write:{kind}"),
            Right::ReadAll => f.write_str("read:*"),
            Right::BindClaims => f.write_str("bind-claims"),
            Right::Prometheus => f.write_str("prometheus"),
        }
    }
}

impl Serialize for Grant {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
