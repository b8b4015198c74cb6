//! The one wasm engine of the process, its clock, and the threads that guests run on.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;
use std::{panic, thread};

use wasmtime::{Config, Engine, ProfilingStrategy, WasmBacktraceDetails};

use crate::{Error, Result};

/// How often a running guest is made to look at its deadline.
const TICK: Duration = Duration::from_millis(10);
/// For each instance. Instances nest a few deep, when one plugin's call runs another.
const GUEST_STACK_BYTES: usize = 1 << 20;
const THREAD_STACK_BYTES: usize = 32 * GUEST_STACK_BYTES;
const BACKTRACE_FRAMES: usize = 24;

static TICKS: AtomicU64 = AtomicU64::new(0);

/// A count that changes with every tick, and is cheaper to read than the time.
pub(super) fn ticks() -> u64 {
    TICKS.load(Ordering::Relaxed)
}

pub(super) fn engine() -> Result<&'static Engine> {
    static ENGINE: OnceLock<Result<Engine, String>> = OnceLock::new();
    let started = ENGINE.get_or_init(|| start().map_err(|error| format!("{error:#}")));
    started.as_ref().map_err(|why| Error::System(format!("cannot start the wasm engine: {why}")))
}

fn start() -> wasmtime::Result<Engine> {
    let mut config = Config::new();
    config
        .epoch_interruption(true)
        .concurrency_support(false)
        .max_wasm_stack(GUEST_STACK_BYTES)
        .wasm_backtrace_max_frames(BACKTRACE_FRAMES.try_into().ok())
        .wasm_backtrace_details(WasmBacktraceDetails::Disable)
        // A guest's results must not depend on the processor.
        .cranelift_nan_canonicalization(true)
        .relaxed_simd_deterministic(true);
    if std::env::var_os("KUBETRIAL_PERFMAP").is_some() {
        config.profiler(ProfilingStrategy::PerfMap);
    }
    let engine = Engine::new(&config)?;
    let ticking = engine.clone();
    thread::Builder::new().name("kubetrial-clock".into()).spawn(move || {
        loop {
            thread::sleep(TICK);
            TICKS.fetch_add(1, Ordering::Relaxed);
            ticking.increment_epoch();
        }
    })?;
    Ok(engine)
}

/// Runs work that calls guests on a thread whose stack has room for them, whatever the caller's
/// has. A panic resumes on the caller's thread.
pub(crate) fn on_guest_thread<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    thread::scope(|scope| {
        let guests = thread::Builder::new()
            .name("kubetrial-guests".into())
            .stack_size(THREAD_STACK_BYTES)
            .spawn_scoped(scope, work)
            .map_err(|error| Error::System(format!("cannot start a thread: {error}")))?;
        guests.join().unwrap_or_else(|panic| panic::resume_unwind(panic))
    })
}
