//! How a plugin failed.

use std::fmt;

use serde::{Serialize, Serializer};

use crate::point::Point;
use crate::text::{Plain, shorten};

const MESSAGE_BYTES: usize = 4000;

/// A plugin's failure. The run goes on without it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, thiserror::Error)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Failure {
    /// The plugin's name, or its file's if it failed before giving one.
    pub plugin: String,
    /// Where it failed. None, which JSON shows as `Start`, while it was being loaded or built.
    #[serde(serialize_with = "point_or_start")]
    pub point: Option<Point>,
    /// How it failed.
    pub kind: FailureKind,
    /// What happened. It may be the plugin's own text.
    pub message: String,
    /// The guest's functions at the moment that it was stopped, innermost first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub backtrace: Vec<String>,
}

/// How a plugin failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum FailureKind {
    /// It returned an error.
    Error,
    /// It panicked, trapped or exited.
    Trap,
    /// It passed a time limit.
    Timeout,
    /// It passed the memory limit.
    Memory,
    /// It recursed too deeply.
    Stack,
    /// It asked for too many evictions or handles, or passed the host too much at once.
    Flood,
    /// It tried something that the sandbox or its grants forbid.
    Denied,
    /// It broke the contract, as with a forged id or a score out of range.
    Invalid,
}

impl Failure {
    pub(crate) fn new(
        plugin: &str,
        point: impl Into<Option<Point>>,
        kind: FailureKind,
        message: impl Into<String>,
    ) -> Self {
        let message = shorten(message.into(), MESSAGE_BYTES);
        Self { plugin: plugin.into(), point: point.into(), kind, message, backtrace: Vec::new() }
    }
}

fn point_or_start<S: Serializer>(point: &Option<Point>, serializer: S) -> Result<S::Ok, S::Error> {
    match point {
        Some(point) => point.serialize(serializer),
        None => serializer.serialize_str("Start"),
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} failed ", Plain(&self.plugin))?;
        match self.point {
            Some(point) => write!(f, "at {point}")?,
            None => f.write_str("to start")?,
        }
        write!(f, ": {}", Plain(&self.message))
    }
}
