//! WASI with nothing behind it.
//!
//! Toolchains import WASI whole, so all of it links. The few functions that a language's runtime
//! needs get a harmless answer, and any other stops the plugin. No code here can reach the
//! operating system, so there is no configuration that could let a guest out.

use wasmtime::component::types::{ComponentInstance, ComponentItem};
use wasmtime::component::{
    ComponentNamedList, ComponentType, Lift, LinkerInstance, Lower, Resource, ResourceType,
};
use wasmtime::{Engine, Result};

use super::state::State;
use super::{FailureKind, LogLevel};

const STDOUT: u32 = 1;
const STDERR: u32 = 2;
const OTHER: u32 = 0;
const LINE_BYTES: usize = 4096;
const RANDOM_BYTES: u64 = 1 << 20;
/// How far the monotonic clock moves at each reading, and between calls. Go's collector is nearly
/// all that reads it in a Go guest, and stops working if it seems to take most of the time.
const READING_NANOS: u64 = 1000;
const CALL_NANOS: u64 = 1_000_000_000;

/// The one type of every WASI resource. None has any state but its number.
struct Inert;
type Handle = Resource<Inert>;

#[derive(ComponentType, Lower)]
#[component(variant)]
enum StreamError {
    #[component(name = "last-operation-failed")]
    #[expect(dead_code, reason = "the type must match WASI's, though no operation fails this way")]
    Failed(Handle),
    #[component(name = "closed")]
    Closed,
}

#[derive(ComponentType, Lower)]
#[component(record)]
struct Datetime {
    seconds: u64,
    nanoseconds: u32,
}

#[derive(Default)]
pub(super) struct Wasi {
    /// A runtime may look for folders as it starts, which is not an attempt to open a file.
    pub(super) started: bool,
    /// Virtual nanoseconds. Sleeping moves this on and takes no real time.
    monotonic: u64,
    /// The unfinished lines of standard output and standard error.
    lines: [Vec<u8>; 2],
    /// The end of standard error, kept even when the log is full, for a panic's message.
    last_words: Vec<u8>,
}

impl Wasi {
    pub(super) fn last_words(&self) -> String {
        String::from_utf8_lossy(&self.last_words).trim().into()
    }

    pub(super) fn begin_call(&mut self) {
        self.last_words.clear();
        self.monotonic = self.monotonic.saturating_add(CALL_NANOS);
    }
}

impl State {
    fn write(&mut self, stream: &Handle, bytes: &[u8]) {
        let is_error = stream.rep() == STDERR;
        if is_error {
            let words = &mut self.wasi.last_words;
            words.extend(&bytes[bytes.len().saturating_sub(LINE_BYTES)..]);
            words.drain(..words.len().saturating_sub(LINE_BYTES));
        }
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            let line = &mut self.wasi.lines[usize::from(is_error)];
            line.extend(piece);
            if line.ends_with(b"\n") || line.len() >= LINE_BYTES {
                self.flush_line(is_error);
            }
        }
    }

    fn flush_line(&mut self, is_error: bool) {
        let line = std::mem::take(&mut self.wasi.lines[usize::from(is_error)]);
        if !matches!(line.as_slice(), [] | [b'\n']) {
            let level = if is_error { LogLevel::Warn } else { LogLevel::Info };
            self.context.log(level, String::from_utf8_lossy(&line).trim_end_matches('\n'));
        }
    }

    pub(super) fn flush_output(&mut self) {
        self.flush_line(false);
        self.flush_line(true);
    }

    fn sleep_until(&mut self, instant: u64) -> Handle {
        self.wasi.monotonic = self.wasi.monotonic.max(instant);
        Handle::new_own(OTHER)
    }
}

/// Defines all that a component imports from one WASI interface, such as `wasi:io/poll@0.2.6`.
pub(super) fn link(
    linker: &mut LinkerInstance<'_, State>,
    engine: &Engine,
    import: &str,
    interface: &ComponentInstance,
) -> Result<()> {
    let unversioned = import.split_once('@').map_or(import, |(name, _)| name);
    for (name, item) in interface.exports(engine) {
        match item.ty {
            ComponentItem::Resource(_) => {
                linker.resource(name, ResourceType::host::<Inert>(), |_, _| Ok(()))?;
            }
            ComponentItem::ComponentFunc(_) => {
                Function { linker, name }.define(unversioned.trim_start_matches("wasi:"))?;
            }
            _ => {}
        }
    }
    Ok(())
}

struct Function<'a, 'l> {
    linker: &'a mut LinkerInstance<'l, State>,
    name: &'a str,
}

type StreamResult<T> = (Result<T, StreamError>,);

impl Function<'_, '_> {
    fn answer<P, R>(self, answer: fn(&mut State, P) -> R) -> Result<()>
    where
        P: ComponentNamedList + Lift + 'static,
        R: ComponentNamedList + Lower + 'static,
    {
        self.linker.func_wrap(self.name, move |mut store, params| {
            store.data_mut().enter()?;
            Ok(answer(store.data_mut(), params))
        })
    }

    fn stop(self, kind: FailureKind, message: String) -> Result<()> {
        self.linker.func_new(self.name, move |_, _, _, _| Err(kind.stop(message.clone())))
    }

    fn define(self, interface: &str) -> Result<()> {
        let name = self.name.rsplit('.').next().unwrap_or_default();
        match (interface, name) {
            ("cli/environment", "get-environment") => {
                self.answer(|_, ()| (Vec::<(String, String)>::new(),))
            }
            ("cli/environment", "get-arguments") => self.answer(|_, ()| (Vec::<String>::new(),)),
            ("cli/environment", "initial-cwd") => self.answer(|_, ()| (None::<String>,)),
            ("cli/exit", _) => self.stop(FailureKind::Trap, "exited".into()),
            ("cli/stdin", _) => self.answer(|_, ()| (Handle::new_own(OTHER),)),
            ("cli/stdout", _) => self.answer(|_, ()| (Handle::new_own(STDOUT),)),
            ("cli/stderr", _) => self.answer(|_, ()| (Handle::new_own(STDERR),)),
            ("cli/terminal-stdin" | "cli/terminal-stdout" | "cli/terminal-stderr", _) => {
                self.answer(|_, ()| (None::<Handle>,))
            }
            ("filesystem/preopens", _) => self.answer(|state, ()| {
                if state.wasi.started {
                    state.deny("tried to open a file, and plugins have no files");
                }
                (Vec::<(Handle, String)>::new(),)
            }),
            ("io/streams" | "io/poll", _) => self.define_io(name),
            ("clocks/monotonic-clock" | "clocks/wall-clock", _) => {
                self.define_clock(interface, name)
            }
            ("random/insecure-seed", _) => {
                self.answer(|state, ()| ((state.random().u64(..), state.random().u64(..)),))
            }
            (_, "get-random-u64" | "get-insecure-random-u64") => {
                self.answer(|state, ()| (state.random().u64(..),))
            }
            (_, "get-random-bytes" | "get-insecure-random-bytes") => {
                self.linker.func_wrap(self.name, |mut store, (length,): (u64,)| {
                    store.data_mut().enter()?;
                    if length > RANDOM_BYTES {
                        return Err(
                            FailureKind::Flood.stop(format!("asked for {length} random bytes"))
                        );
                    }
                    let mut bytes = vec![0; length as usize];
                    store.data_mut().random().fill(&mut bytes);
                    Ok((bytes,))
                })
            }
            _ => self.refuse(interface),
        }
    }

    fn define_io(self, name: &str) -> Result<()> {
        match name {
            "check-write" => {
                self.answer(|_, (_,): (Handle,)| -> StreamResult<u64> { (Ok(LINE_BYTES as u64),) })
            }
            "write" | "blocking-write-and-flush" => {
                self.answer(|state, (stream, bytes): (Handle, Vec<u8>)| -> StreamResult<()> {
                    state.write(&stream, &bytes);
                    (Ok(()),)
                })
            }
            "flush" | "blocking-flush" => {
                self.answer(|_, (_,): (Handle,)| -> StreamResult<()> { (Ok(()),) })
            }
            "read" | "blocking-read" => {
                self.answer(|_, _: (Handle, u64)| -> StreamResult<Vec<u8>> {
                    (Err(StreamError::Closed),)
                })
            }
            "subscribe" => self.answer(|_, (_,): (Handle,)| (Handle::new_own(OTHER),)),
            "ready" => self.answer(|_, (_,): (Handle,)| (true,)),
            "block" => self.answer(|_, (_,): (Handle,)| ()),
            "poll" => {
                self.answer(|_, (all,): (Vec<Handle>,)| (Vec::from_iter(0..all.len() as u32),))
            }
            _ => self.refuse("io"),
        }
    }

    fn define_clock(self, interface: &str, name: &str) -> Result<()> {
        const MILLI_NANOS: u32 = 1_000_000;
        match (interface == "clocks/wall-clock", name) {
            (true, "now") => self.answer(|state, ()| {
                let millis = u64::try_from(state.now().0).unwrap_or(0);
                (Datetime {
                    seconds: millis / 1000,
                    nanoseconds: (millis % 1000) as u32 * MILLI_NANOS,
                },)
            }),
            (true, "resolution") => {
                self.answer(|_, ()| (Datetime { seconds: 0, nanoseconds: MILLI_NANOS },))
            }
            // Each reading is a step on, so that a loop that waits for time to pass ends.
            (false, "now") => self.answer(|state, ()| {
                state.wasi.monotonic = state.wasi.monotonic.saturating_add(READING_NANOS);
                (state.wasi.monotonic,)
            }),
            (false, "resolution") => self.answer(|_, ()| (READING_NANOS,)),
            (false, "subscribe-instant") => {
                self.answer(|state, (at,): (u64,)| (state.sleep_until(at),))
            }
            (false, "subscribe-duration") => self.answer(|state, (nanos,): (u64,)| {
                (state.sleep_until(state.wasi.monotonic.saturating_add(nanos)),)
            }),
            _ => self.refuse(interface),
        }
    }

    fn refuse(self, interface: &str) -> Result<()> {
        let tried = match interface.split('/').next() {
            Some("sockets" | "http") => "tried to use the network, and plugins have none",
            Some("filesystem") => "tried to use a file, and plugins have no files",
            _ => "called a function that plugins do not have",
        };
        let message = format!("{tried} (wasi:{interface}, {})", self.name);
        self.stop(FailureKind::Denied, message)
    }
}
