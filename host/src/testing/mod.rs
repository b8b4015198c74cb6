//! Fakes and builders for tests.

mod action;
pub(crate) mod build;
mod closure;
mod evictions;
mod fake;
mod handle;
mod log;
mod objects;
mod reaction;
mod reactor;

pub use action::{Action, Step};
pub use fake::FakePlugin;
pub use handle::{Eviction, Evictor, Handle};
pub use log::LoggedAction;
pub use objects::{ClusterBuilder, NodeBuilder, PodBuilder, cluster, node, pod};
pub use reaction::Reaction;
pub use reactor::Reactor;

pub use crate::sandbox::services::Refusal;
