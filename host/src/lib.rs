//! Runs Kubernetes descheduler and scheduler plugins as sandboxed WebAssembly components.
//!
//! ```
//! use kubetrial::descheduler::{Descheduler, Profile};
//! use kubetrial::testing::{FakePlugin, Reactor, cluster, node, pod};
//! use kubetrial::{Host, Point};
//!
//! let cluster = cluster()
//!     .with_all([node("a"), node("b")])
//!     .with(pod("shop/web-0").on("a").label("app", "web"))
//!     .build()?;
//! let evicts_web = Reactor::evict_matching("app=web")?;
//! let fake = FakePlugin::deschedule("fake").on(Point::Deschedule, evicts_web);
//! let policy = Profile::new("main").plugin(&fake).into();
//!
//! let report = Descheduler::new(&Host::with_fakes([fake])?, &policy).run(&cluster)?;
//! assert_eq!(report.evicted(), ["shop/web-0"], "{report}");
//! # Ok::<(), kubetrial::Error>(())
//! ```
//!
//! A [`Host`] holds plugins, and a [`Cluster`] a dump. [`descheduler`], [`scheduler`] and [`trial`]
//! run the one on the other, [`questions`] asks what an operator would, and [`testing`] has fakes
//! and builders. A plugin's failure is part of a run's report; an [`Error`] means that the run
//! could not take place.
//!
//! The default feature `cli` builds the command, with its Kubernetes client and async runtime.
//! Turn it off to embed the library. Its part `archives` reads dumps in tar and zip files.
//! `--cfg kubetrial_no_http` in `RUSTFLAGS` also leaves out the HTTP client for extenders, and TLS.

#![warn(missing_docs)]
// Some internals serve only the command. The default build still finds code that nothing uses.
#![cfg_attr(not(feature = "cli"), allow(dead_code))]

#[cfg(all(feature = "cli", kubetrial_no_http))]
compile_error!("`--cfg kubetrial_no_http` needs `default-features = false`");

mod admission;
#[cfg(feature = "cli")]
mod cases;
mod claims;
#[cfg(feature = "cli")]
// Public only for the binary, and no part of the library's interface.
#[doc(hidden)]
pub mod cli;
pub mod cluster;
pub mod descheduler;
mod error;
mod failure;
#[cfg(feature = "cli")]
mod fuzz;
mod input;
#[cfg(feature = "cli")]
mod live;
#[cfg(not(kubetrial_no_http))]
mod network;
#[cfg(feature = "cli")]
mod oci;
#[cfg(feature = "cli")]
// Likewise, for the fuzz targets and the benchmark.
#[doc(hidden)]
pub mod parsers;
mod point;
mod progress;
#[cfg(feature = "cli")]
mod project;
pub mod questions;
mod report;
pub mod sandbox;
pub mod scheduler;
mod simulation;
pub mod testing;
mod text;
pub mod trial;

pub use cluster::Cluster;
pub use error::{Error, InputError, Result};
pub use sandbox::{Host, Point};

/// Runs the examples in the manual.
#[cfg(doctest)]
mod manual {
    #[doc = include_str!("../../docs/descheduling.md")]
    struct Descheduling;
    #[doc = include_str!("../../docs/dumps.md")]
    struct Dumps;
    #[doc = include_str!("../../docs/sandbox.md")]
    struct Sandbox;
    #[doc = include_str!("../../docs/scheduling.md")]
    struct Scheduling;
    #[doc = include_str!("../../docs/testing-with-fakes.md")]
    struct TestingWithFakes;
    #[doc = include_str!("../../docs/trials.md")]
    struct Trials;
    #[doc = include_str!("../../docs/scenarios.md")]
    struct Scenarios;
    #[doc = include_str!("../../docs/questions.md")]
    struct Questions;
}
