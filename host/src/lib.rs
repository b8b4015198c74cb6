//! Runs Kubernetes descheduler and scheduler plugins as sandboxed WebAssembly components.

#![warn(missing_docs)]

#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
pub mod cluster;
pub mod descheduler;
mod error;
mod input;
#[cfg(feature = "cli")]
mod live;
mod progress;
mod report;
pub mod sandbox;
pub mod scheduler;
pub mod testing;
mod text;
pub mod trial;

pub use cluster::Cluster;
pub use error::{Error, InputError, Result};
pub use sandbox::{Host, Point};
