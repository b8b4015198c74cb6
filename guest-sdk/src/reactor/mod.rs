//! Plugins made of a chain of reactors, for testing hosts, profiles and other plugins.
//!
//! Each call from the host is an [`Action`]. The reactors of a [`Chain`] are tried in order, and
//! the first that handles the action decides. A type that implements [`React`] serves every
//! extension point that [`export!`](crate::export) lists for it.
//!
//! ```
//! use kubetrial_guest::prelude::*;
//! use kubetrial_guest::reactor::{Action, Chain, Point, React, Reaction, Reactor};
//!
//! struct Scripted(Chain);
//!
//! impl Plugin for Scripted {
//!     type Args = NoArgs;
//!
//!     fn new(_: NoArgs, _: &Handle) -> Result<Self> {
//!         let needs_nodes = Reactor::new(|action| match action.nodes() {
//!             [] => Reaction::fail("no nodes"),
//!             _ => Reaction::NotHandled,
//!         });
//!         let chain = Chain::new()
//!             .on(Point::Deschedule, needs_nodes)
//!             .on(Point::Deschedule, Reactor::evict_matching("app=web")?)
//!             .on_any(Reactor::fail("fell through"));
//!         Ok(Self(chain))
//!     }
//! }
//!
//! impl React for Scripted {
//!     fn react(&mut self, action: &Action<'_>) -> Reaction {
//!         self.0.react(action)
//!     }
//! }
//!
//! kubetrial_guest::export!(Scripted: Deschedule + Balance);
//! ```

mod action;
mod chain;
mod reaction;
mod serve;

pub use action::{Action, Point, Step};
pub use chain::{Chain, React, Reactor};
pub use reaction::Reaction;
