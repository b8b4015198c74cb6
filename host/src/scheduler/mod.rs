//! kube-scheduler's framework, with every plugin a sandboxed component.
//!
//! ```
//! use kubetrial::scheduler::{Config, Scheduler};
//! use kubetrial::{Cluster, Host};
//!
//! let cluster = Cluster::from_yaml(
//!     "
//! - {kind: Node, metadata: {name: small}, status: {allocatable: {cpu: 1, pods: 110}}}
//! - {kind: Node, metadata: {name: large}, status: {allocatable: {cpu: 8, pods: 110}}}
//! - {kind: Pod, metadata: {name: web}, spec: {containers: [{resources: {requests: {cpu: 2}}}]}}
//! ",
//! )?;
//! let report = Scheduler::new(&Host::new()?, &Config::default()).run(&cluster)?;
//! assert_eq!(report.node_of("default/web"), Some("large"));
//! # Ok::<(), kubetrial::Error>(())
//! ```

mod config;
pub mod extender;
mod framework;
mod report;
mod run;
mod workload;

pub use config::Config;
#[cfg(feature = "cli")]
pub(crate) use config::{ClientConnection, Operation};
#[cfg(feature = "cli")]
pub(crate) use framework::{Bindings, Pending, Rule};
pub(crate) use framework::{
    Diagnosis, Framework, Gap, Options, Outcome, Queue, Retries, Scheduled, Tally, VictimChoice,
    Victims, pending_pods,
};
pub use report::{
    Explanation, Placement, PlacementStatus, Preemption, RejectedNodes, Report, ScoredNode,
};
pub use run::Scheduler;
pub(crate) use workload::MOST_PODS;
pub use workload::Workloads;
