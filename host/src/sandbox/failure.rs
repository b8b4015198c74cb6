//! How a plugin failed.

use std::fmt;

use serde::{Serialize, Serializer};
use wasmtime::{Trap, WasmBacktrace};

use super::state::Context;
use super::{Limits, Point};
use crate::text::{Plain, shorten};

const MESSAGE_BYTES: usize = 4000;
const FRAME_BYTES: usize = 200;
const OUT_OF_BOUNDS: &str =
    "reached outside its memory, as Rust and C also do when they overflow their own stack";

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

    /// `last_words` is the end of what the guest wrote to standard error during the call.
    pub(super) fn stopped(
        Context { name: plugin, limits, .. }: &Context,
        point: Option<Point>,
        error: &wasmtime::Error,
        last_words: &str,
    ) -> Self {
        let (kind, message) = match (error.downcast_ref::<Stop>(), error.downcast_ref::<Trap>()) {
            (Some(stop), _) => (stop.kind, stop.message.clone()),
            (_, Some(Trap::StackOverflow)) => (FailureKind::Stack, "overflowed its stack".into()),
            (_, Some(Trap::UnreachableCodeReached)) if !last_words.is_empty() => {
                (FailureKind::Trap, panic_message(last_words))
            }
            (_, Some(Trap::MemoryOutOfBounds)) => (FailureKind::Trap, OUT_OF_BOUNDS.into()),
            _ => explain(error.root_cause().to_string(), limits),
        };
        let frames = error.downcast_ref::<WasmBacktrace>().map(WasmBacktrace::frames);
        let backtrace = frames.into_iter().flatten().map(|frame| match frame.func_name() {
            Some(name) => {
                let name = &name[..name.floor_char_boundary(10 * FRAME_BYTES)];
                shorten(format!("{:#}", rustc_demangle::demangle(name)), FRAME_BYTES)
            }
            None => format!("function {}", frame.func_index()),
        });
        Self { backtrace: backtrace.collect(), ..Self::new(plugin, point, kind, message) }
    }
}

/// Wasmtime has no public types for these two errors, so they are known by their words.
fn explain(error: String, limits: &Limits) -> (FailureKind, String) {
    let Limits { transfer_bytes, handles, .. } = limits;
    let flood = if error.ends_with("fuel allocated for hostcalls has been exhausted") {
        format!("handed the host more than {transfer_bytes} bytes at once (the limit transfer)")
    } else if error.ends_with("store handle limit exceeded") {
        format!("held more than {handles} handles (the limit handles)")
    } else {
        return (FailureKind::Trap, error);
    };
    (FailureKind::Flood, flood)
}

/// Leaves out what Rust prints around a panic's place and message.
fn panic_message(last_words: &str) -> String {
    let from_panic = last_words.rfind("panicked at ").map_or(last_words, |at| &last_words[at..]);
    let lines =
        from_panic.lines().filter(|line| !line.starts_with("note: run with `RUST_BACKTRACE"));
    lines.map(str::trim).collect::<Vec<_>>().join(" ")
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

/// The host's reason for ending an instance. It travels through the guest as a trap.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub(super) struct Stop {
    kind: FailureKind,
    message: String,
}

impl FailureKind {
    pub(super) fn stop(self, message: impl Into<String>) -> wasmtime::Error {
        wasmtime::Error::new(Stop { kind: self, message: message.into() })
    }
}
