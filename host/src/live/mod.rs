//! The only module that talks to an API server.
//!
//! Requests run on a small Tokio runtime. Plugins never do: they run on plain threads, which block
//! on the runtime when they need the cluster.

mod api;
mod cache;
mod connections;
pub(crate) mod descheduling;
mod election;
mod end_state;
mod events;
pub(crate) mod extender;
mod http;
mod kinds;
mod kubeconfig;
mod lease;
mod list;
mod login;
mod object;
mod proxy;
mod rbac;
mod sampling;
pub(crate) mod scheduling;
mod session;
mod sharing;
mod snapshot;
mod watch;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub(crate) use self::http::{Listen, Tls};
pub(crate) use kubeconfig::Target;
pub(crate) use lease::Election;
pub(crate) use session::Session;
pub(crate) use snapshot::{Detail, Snapshot};

/// Nothing that this module guards is left half changed by a panic.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
