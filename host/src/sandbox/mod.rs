//! Loads plugins and runs them under limits and grants. No other module names wasmtime.

mod bindings;
mod bundled;
mod cache;
mod calls;
mod component;
mod engine;
mod failure;
mod grant;
mod host;
mod imports;
mod instance;
mod limits;
mod meter;
mod point;
mod runner;
mod services;
mod state;
mod status;
mod usage;
mod vet;
mod wasi;

pub(crate) use bundled::Bundle;
pub(crate) use calls::Verdicts;
pub use component::{Component, Descriptor};
pub(crate) use engine::on_guest_thread;
pub use failure::{Failure, FailureKind};
pub use grant::Grant;
pub use host::Host;
pub(crate) use host::{Plugin, Trust};
pub use limits::Limits;
pub use point::Point;
pub(crate) use runner::{BadArgs, Runner, Setup};
pub use services::{Aim, Cause, Refusal};
pub(crate) use services::{Evictor, FilterPoint, Scheduling, Services, World};
pub(crate) use status::{Candidate, Code, NodeStatuses, Status};
pub use usage::{LogLevel, LogLine, PluginTimings, PluginUsage, Timings};
