//! Write Kubernetes descheduler and scheduler plugins for kubetrial.
//!
//! A plugin is a type that implements one trait for each extension point that it serves, in a
//! `cdylib` crate that is built for `wasm32-wasip2`.
//!
//! ```
//! use kubetrial_guest::prelude::*;
//!
//! /// Evicts pods that restart too often.
//! #[derive(Deserialize, JsonSchema)]
//! #[serde(rename_all = "camelCase", deny_unknown_fields)]
//! struct Restarts {
//!     max_restarts: u32,
//! }
//!
//! impl Deschedule for Restarts {
//!     fn deschedule(&mut self, handle: &Handle, nodes: &[Node]) -> Result<()> {
//!         for pod in handle.pods_on(nodes) {
//!             if pod.restarts() > self.max_restarts && handle.evictor().allows(pod) {
//!                 handle.evictor().evict(pod, Aim::Restart, "restarts too often");
//!             }
//!         }
//!         Ok(())
//!     }
//! }
//!
//! kubetrial_guest::export!(Restarts: Deschedule);
//! ```
//!
//! Start from [`export!`], [`Plugin`], [`Handle`], [`Pod`] and [`Node`]. The crate also builds
//! natively, for editors and lints, but whatever asks the host panics outside the sandbox.

#![warn(missing_docs)]

mod bindings;
mod cluster;
mod declarations;
mod export;
mod handle;
mod json;
mod plugin;
mod points;
pub mod reactor;

pub use anyhow::{Error, Result};
pub use schemars;

pub use cluster::column::{ByClass, Class, Column, NodeNumber, NodeValue, PodNumber, PodValue};
pub use cluster::labels::{LabelSelector, Labels, Requirement};
pub use cluster::node::Node;
pub use cluster::node_set::NodeSet;
pub use cluster::pod::{AnnotationKey, Pod};
pub use cluster::quantity::Quantity;
pub use cluster::resource::Resource;
pub use cluster::resource_list::ResourceList;
pub use cluster::selector::Selector;
pub use cluster::topology::{Domain, Topology};
pub use cluster::values;
pub use declarations::{Declarations, PodField, PodsWith, QueueingHint};
pub use handle::evictor::{Aim, Cause, Eviction, Evictor, Refusal};
pub use handle::matching::{AffinitySummary, Effects, FitRule, Misfit, TermCounts, TermPods};
pub use handle::objects::{ReadCause, ReadError};
pub use handle::writes::EventType;
pub use handle::{Budget, Handle, Image, LogLevel};
pub use plugin::{NoArgs, Plugin};
pub use points::descheduler::{Balance, Deschedule, EvictorFilter, PreEvictionFilter};
pub use points::outcomes::{Candidate, Permission, PostFilterResult, PreFilterResult};
pub use points::preemption::{FilterNeeds, Need, Preemption};
pub use points::scheduler::{
    Bind, Filter, MAX_SCORE, Permit, PostBind, PostFilter, PreBind, PreEnqueue, PreFilter,
    PreFilterExtensions, PreScore, QueueSort, Reserve, Score,
};
pub use points::status::{Code, Status, StatusId, Statuses};
pub use points::verdict::{Verdict, Verdicts};
pub use points::watch::{ObjectName, PodEvent, WatchNodes, WatchObjects, WatchPods};

/// What nearly every plugin needs.
pub mod prelude {
    pub use anyhow::{Context as _, anyhow, bail, ensure};
    pub use schemars::{self, JsonSchema};
    pub use serde::{Deserialize, Serialize};

    pub use crate::values::{Effect, Phase, QosClass};
    pub use crate::{
        Aim, Balance, Bind, ByClass, Candidate, Cause, Code, Declarations, Deschedule, Effects,
        Eviction, Evictor, EvictorFilter, Filter, FilterNeeds, Handle, LabelSelector, LogLevel,
        MAX_SCORE, Need, NoArgs, Node, NodeNumber, NodeSet, NodeValue, Permission, Permit, Plugin,
        Pod, PodEvent, PodField, PodNumber, PodValue, PodsWith, PostBind, PostFilter,
        PostFilterResult, PreBind, PreEnqueue, PreEvictionFilter, PreFilter, PreFilterExtensions,
        PreFilterResult, PreScore, Preemption, QueueSort, QueueingHint, Reserve, Resource, Result,
        Score, Selector, Status, Statuses, Verdict, Verdicts, WatchNodes, WatchObjects, WatchPods,
    };
}

/// What [`export!`] expands to. No part of it is stable.
#[doc(hidden)]
pub mod __private {
    pub use crate::bindings::generated as bindings;
    pub use crate::export::dispatch::{Exports, Registry};
    pub use crate::export::entry::{Entry, FromOwnArgs, Probe};
    pub use crate::export::table::points;
}

/// Compiles the manual's examples.
#[cfg(doctest)]
#[doc = include_str!("../../docs/writing-a-plugin.md")]
struct Manual;

#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
struct Readme;
