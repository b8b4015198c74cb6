//! Runs one cycle of a DeschedulerPolicy on a cluster, and says which pods it evicts and why.
//!
//! ```
//! use kubetrial::descheduler::{Descheduler, Policy};
//! use kubetrial::{Cluster, Host};
//!
//! let cluster = Cluster::from_yaml(
//!     "
//! - {kind: Node, metadata: {name: a}, spec: {taints: [{key: drain, effect: NoSchedule}]}}
//! - {kind: Node, metadata: {name: b}}
//! - kind: Pod
//!   metadata: {name: web-0, ownerReferences: [{kind: StatefulSet, name: web}]}
//!   spec: {nodeName: a}
//! ",
//! )?;
//! let policy = Policy::from_yaml(
//!     "
//! apiVersion: descheduler/v1alpha2
//! kind: DeschedulerPolicy
//! profiles:
//!   - name: main
//!     pluginConfig: [{name: RemovePodsViolatingNodeTaints}]
//!     plugins: {deschedule: {enabled: [RemovePodsViolatingNodeTaints]}}
//! ",
//! )?;
//! let report = Descheduler::new(&Host::new()?, &policy).run(&cluster)?;
//! assert_eq!(report.evicted(), ["default/web-0"]);
//! # Ok::<(), kubetrial::Error>(())
//! ```

mod cycle;
mod evictor;
mod explain;
mod plan;
mod policy;
mod policy_file;
mod report;
mod safeguards;

use std::fmt;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Instant, SystemTime};

pub(crate) use evictor::{Backend, Guard};
#[cfg(feature = "cli")]
pub(crate) use policy::Prometheus;
pub use policy::{Policy, Profile};
pub use report::{Eviction, Explanation, Kept, MisfitCount, Note, Refused, Remark, Report};
pub(crate) use safeguards::Safeguards;

use crate::cluster::Time;
pub use crate::sandbox::services::{Aim, Cause};
use crate::sandbox::{World, on_guest_thread};
use crate::{Cluster, Host, Result};

/// Makes the guard of a cycle, from the world as it stands before any eviction.
pub(crate) type GuardMaker<'a> = Arc<dyn Fn(&World) -> Result<Rc<dyn Guard>> + Send + Sync + 'a>;

/// Upstream visits nodes in no fixed order. Two opposite ones show whether that matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum NodeOrder {
    BySeed,
    Reversed,
}

/// A dry run of the descheduler. The cluster that it is given never changes.
#[derive(Clone)]
#[must_use = "nothing happens until `run`"]
pub struct Descheduler<'a> {
    host: &'a Host,
    policy: &'a Policy,
    now: Option<Time>,
    seed: u64,
    node_order: NodeOrder,
    holds_budgets: bool,
    explain: Option<String>,
    guard: Option<GuardMaker<'a>>,
    backend: Option<Arc<dyn Backend>>,
}

impl<'a> Descheduler<'a> {
    /// A run of this policy, with the plugins that this host has.
    pub fn new(host: &'a Host, policy: &'a Policy) -> Self {
        Self {
            host,
            policy,
            now: None,
            seed: 0,
            node_order: NodeOrder::BySeed,
            holds_budgets: true,
            explain: None,
            guard: None,
            backend: None,
        }
    }

    /// Sets the clock that pods' ages are measured by. The default is a snapshot's own time, and
    /// for any other dump the real time.
    pub fn now(self, now: SystemTime) -> Self {
        Self { now: Some(now.into()), ..self }
    }

    /// Fixes the order of nodes and plugins' random numbers. With 0, the default, nodes come in
    /// the order of their names.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Evicts whatever disruption budgets say, as upstream's dry run does.
    pub fn ignore_budgets(self) -> Self {
        Self { holds_budgets: false, ..self }
    }

    /// Records what each plugin and filter says about the pod `namespace/name`.
    pub fn explain(self, pod: impl Into<String>) -> Self {
        Self { explain: Some(pod.into()), ..self }
    }

    pub(crate) fn host(&self) -> &'a Host {
        self.host
    }

    pub(crate) fn node_order(self, node_order: NodeOrder) -> Self {
        Self { node_order, ..self }
    }

    pub(crate) fn guarded_by(self, guard: GuardMaker<'a>) -> Self {
        Self { guard: Some(guard), ..self }
    }

    pub(crate) fn backend(self, backend: Arc<dyn Backend>) -> Self {
        Self { backend: Some(backend), ..self }
    }

    /// Runs one cycle. A plugin's failure is part of the report.
    ///
    /// # Errors
    /// If the policy names a plugin that the host lacks, if a plugin refuses its args, or if the
    /// pod to explain is not in the cluster.
    pub fn run(&self, cluster: &Cluster) -> Result<Report> {
        let now = self.now.unwrap_or_else(|| cluster.default_now());
        on_guest_thread(|| self.run_in(&World::new(cluster.clone(), now, self.seed)))
    }

    /// Runs one cycle on the current guest thread, by the world's clock and seed. Evicted pods
    /// leave the world.
    pub(crate) fn run_in(&self, world: &Rc<World>) -> Result<Report> {
        self.run_guarded_in(world, None)
    }

    /// Like [`Self::run_in`], with one more guard after its own.
    pub(crate) fn run_guarded_in(
        &self,
        world: &Rc<World>,
        last: Option<Rc<dyn Guard>>,
    ) -> Result<Report> {
        let own = self.guard.as_ref().map(|make| make(world)).transpose()?;
        let started = Instant::now();
        let plan = plan::Plan::new(self.host, self.policy)?;
        let compiled = Instant::now();
        let mut report = cycle::run(self, &plan, world, own.into_iter().chain(last).collect())?;
        report.timings.compile_seconds = (compiled - started).as_secs_f64();
        report.timings.run_seconds = compiled.elapsed().as_secs_f64();
        Ok(report)
    }
}

impl fmt::Debug for Descheduler<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Descheduler")
            .field("policy", self.policy)
            .field("seed", &self.seed)
            .finish_non_exhaustive()
    }
}
