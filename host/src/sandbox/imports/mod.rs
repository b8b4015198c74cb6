//! The handle: one module for each imported interface, each a thin layer over plain Rust.

mod claims;
mod cluster;
mod evictor;
mod host;
mod matching;
mod objects;
mod scheduling;
mod script;
mod writes;

use wasmtime::Engine;
use wasmtime::component::types::ComponentItem;
use wasmtime::component::{Component, HasSelf, Linker};

use super::bindings::{EveryPoint, testing, wit};
use super::state::State;
use super::{Trust, wasi};

// These interfaces hold only types.
impl wit::types::Host for State {}
impl wit::verdicts::Host for State {}
impl wit::statuses::Host for State {}

/// The handle, and as much of WASI as this component imports. Only a bundled component can
/// import the testing package.
pub(super) fn linker(
    engine: &Engine,
    component: &Component,
    trust: Trust,
) -> wasmtime::Result<Linker<State>> {
    let mut linker = Linker::new(engine);
    EveryPoint::add_to_linker::<_, HasSelf<State>>(&mut linker, |state| state)?;
    if trust == Trust::Trusted {
        testing::Fake::add_to_linker::<_, HasSelf<State>>(&mut linker, |state| state)?;
    }
    for (name, import) in component.component_type().imports(engine) {
        if let (true, ComponentItem::ComponentInstance(interface)) =
            (name.starts_with("wasi:"), import.ty)
        {
            wasi::link(&mut linker.instance(name)?, engine, name, &interface)?;
        }
    }
    Ok(linker)
}
