//! Compiles a component within limits of time and memory.
//!
//! A compile cannot be interrupted, and only a process can be ended. So the binary compiles in a
//! child, which is itself, started with [`CHILD_FLAG`].

use std::io::{self, Read, Write};
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{env, thread};

use serde::{Deserialize, Serialize};
use wasmtime::Engine;
use wasmtime::component::Component;

use super::engine;
use crate::text::shorten;
use crate::{Error, InputError, Result};

pub(crate) const CHILD_FLAG: &str = "--compile-component";
pub(crate) const DEFAULT_COMPILE_BYTES: usize = 1 << 30;
/// How often the limits are looked at.
const TICK: Duration = Duration::from_millis(2);
/// Each works on a function of its own, so more would make the memory depend on the machine.
const MAX_THREADS: usize = 8;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Compiler {
    /// A late compile is left to finish on threads of its own.
    InProcess,
    Child {
        memory_bytes: usize,
    },
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Bounds {
    time: Duration,
    /// For all that the process has resident.
    memory_bytes: Option<usize>,
}

/// Why there is no code.
#[derive(Serialize, Deserialize)]
enum Refusal {
    Invalid(String),
    Time,
    Memory(usize),
    Crash,
    System(String),
}

impl Compiler {
    pub(super) fn compile(self, file: &str, bytes: &[u8], time: Duration) -> Result<Component> {
        let engine = engine::engine()?;
        let compiled = match self {
            Self::InProcess => {
                let bytes = bytes.to_vec();
                within(Bounds { time, memory_bytes: None }, move || {
                    Component::from_binary(engine, &bytes)
                })
            }
            Self::Child { memory_bytes } => {
                in_child(engine, bytes, Bounds { time, memory_bytes: Some(memory_bytes) })
            }
        };
        compiled.map_err(|refusal| refusal.into_error(file, time))
    }
}

impl Refusal {
    fn into_error(self, file: &str, time: Duration) -> Error {
        let error = match self {
            Self::Invalid(why) => InputError::new(file, format_args!("it does not compile: {why}"))
                .help("build it again for wasm32-wasip2, without threads, exceptions or GC"),
            Self::Time => InputError::new(file, format_args!("it did not compile within {time:?}"))
                .help("build it with --release, or raise the limit compile-time"),
            Self::Memory(most) => {
                let message = format!("compiling it takes more than {} MiB of memory", most >> 20);
                InputError::new(file, message).help(
                    "build it with --release, split its largest functions, or raise the limit compile-memory",
                )
            }
            Self::Crash => InputError::new(file, "it crashed the compiler"),
            Self::System(why) => return Error::System(format!("cannot start the compiler: {why}")),
        };
        error.into()
    }

    fn system(why: impl ToString) -> Self {
        Self::System(why.to_string())
    }
}

fn within<T: Send + 'static>(
    bounds: Bounds,
    work: impl FnOnce() -> wasmtime::Result<T> + Send + 'static,
) -> Result<T, Refusal> {
    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS))
        .stack_size(8 << 20)
        // Dropping the sender reports the panic. The default would end the process.
        .panic_handler(drop)
        .build()
        .map_err(Refusal::system)?;
    let ((sender, receiver), started) = (mpsc::channel(), Instant::now());
    pool.spawn(move || _ = sender.send(work()));
    let resident = || memory_stats::memory_stats().map_or(0, |it| it.physical_mem);
    loop {
        let outcome = receiver.recv_timeout(TICK);
        if let Some(most) = bounds.memory_bytes.filter(|most| resident() > *most) {
            return Err(Refusal::Memory(most));
        }
        match outcome {
            Ok(Err(why)) => return Err(Refusal::Invalid(shorten(format!("{why:#}"), 1000))),
            Err(RecvTimeoutError::Disconnected) => return Err(Refusal::Crash),
            _ if started.elapsed() >= bounds.time => return Err(Refusal::Time),
            Ok(Ok(done)) => return Ok(done),
            Err(RecvTimeoutError::Timeout) => {}
        }
    }
}

/// The child keeps to the bounds itself, so that it also ends if this process is killed.
fn in_child(engine: &Engine, bytes: &[u8], bounds: Bounds) -> Result<Component, Refusal> {
    let run = || {
        let mut child = Command::new(env::current_exe()?)
            .args([CHILD_FLAG, &serde_json::to_string(&bounds)?])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()?;
        // If it dies while it reads, its status says so.
        _ = child.stdin.take().map(|mut input| input.write_all(bytes));
        child.wait_with_output()
    };
    let output = run().map_err(Refusal::system)?;
    if !output.status.success() {
        return Err(serde_json::from_slice(&output.stdout).unwrap_or(Refusal::Crash));
    }
    #[expect(unsafe_code, reason = "wasmtime cannot check native code")]
    // SAFETY: the bytes are all that this same program wrote to a private pipe in `run_as_child`,
    // which succeeds only after writing what `precompile_component` gave it.
    unsafe { Component::deserialize(engine, &output.stdout) }.map_err(Refusal::system)
}

/// Reads a component, and writes its code or the refusal. Says which.
pub(crate) fn run_as_child(
    bounds: &str,
    mut input: impl Read,
    mut output: impl Write,
) -> io::Result<bool> {
    let (bounds, mut bytes) = (serde_json::from_str(bounds)?, Vec::new());
    input.read_to_end(&mut bytes)?;
    let compiled = engine::engine()
        .map_err(Refusal::system)
        .and_then(|engine| within(bounds, move || engine.precompile_component(&bytes)));
    match &compiled {
        Ok(code) => output.write_all(code)?,
        Err(refusal) => serde_json::to_writer(&mut output, refusal)?,
    }
    output.flush().map(|()| compiled.is_ok())
}
