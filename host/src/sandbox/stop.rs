//! Why an instance was stopped, from wasmtime's error.

use wasmtime::{Trap, WasmBacktrace};

use super::state::Context;
use super::{Failure, FailureKind, Limits, Point};
use crate::text::shorten;

const FRAME_BYTES: usize = 200;
const OUT_OF_BOUNDS: &str =
    "reached outside its memory, as Rust and C also do when they overflow their own stack";

impl Failure {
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
