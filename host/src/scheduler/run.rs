//! One run of the scheduler on a copy of a cluster.

use std::fmt;
use std::sync::Arc;
use std::time::{Instant, SystemTime};

use itertools::Itertools;
use serde_json::Value;

use super::extender::Extender;
use super::workload::{Refused, Submitted};
use super::{
    Config, Framework, Options, Outcome, Placement, PlacementStatus, Preemption, Report, Scheduled,
    Workloads, pending_pods,
};
use crate::Result;
use crate::admission::json::items;
use crate::claims::{self, TieBreak};
use crate::cluster::{Cluster, NodeId, PodId, Time};
use crate::sandbox::{Host, Runner, Timings, World, on_guest_thread};

/// Places pods as kube-scheduler would, on a copy of a cluster.
#[derive(Clone)]
#[must_use = "nothing happens until `run`"]
pub struct Scheduler<'a> {
    host: &'a Host,
    config: &'a Config,
    now: Option<SystemTime>,
    seed: u64,
    options: Options,
    workloads: Option<Workloads>,
}

impl<'a> Scheduler<'a> {
    /// A scheduler that takes the plugins of a configuration from a host.
    pub fn new(host: &'a Host, config: &'a Config) -> Self {
        Self { host, config, now: None, seed: 0, options: Options::default(), workloads: None }
    }

    /// Sets the time at which the run's clock starts. The default is a snapshot's own time, and for
    /// any other dump the present.
    pub fn now(self, now: SystemTime) -> Self {
        Self { now: Some(now), ..self }
    }

    /// Sets the seed, which settles ties and plugins' random numbers. The default is 0.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Gives each placement an [`Explanation`](super::Explanation). This never changes a decision.
    pub fn explain(mut self) -> Self {
        self.options.explain = true;
        self
    }

    /// Adds an extender, which is asked after the configuration's and those added earlier.
    pub fn extender(mut self, extender: impl Extender + 'static) -> Self {
        self.options.extenders.push(Arc::new(extender));
        self
    }

    /// Places these instead of the cluster's pending pods.
    pub fn workloads(self, workloads: Workloads) -> Self {
        Self { workloads: Some(workloads), ..self }
    }

    /// Schedules until every pod is placed or nothing more can be done.
    ///
    /// # Errors
    /// If the configuration or the workloads cannot be used. A plugin's failure is part of the
    /// report.
    pub fn run(&self, cluster: &Cluster) -> Result<Report> {
        on_guest_thread(|| self.run_here(cluster.clone()))
    }

    fn run_here(&self, mut cluster: Cluster) -> Result<Report> {
        let now = self.now.map_or_else(|| cluster.default_now(), Time::from);
        let Submitted { pods, refused, mut warnings, .. } = match &self.workloads {
            Some(workloads) => workloads.submit(&mut cluster, now)?,
            None => Submitted { pods: pending_pods(&cluster), ..Submitted::default() },
        };
        let mut tie_break = TieBreak::new(self.seed);
        for pod in &pods {
            let templates = claim_templates(&cluster, *pod);
            claims::make_for(&mut cluster, *pod, &templates, &mut tie_break);
        }
        let (started, kubernetes_version) = (Instant::now(), cluster.kubernetes_version());
        let plan = self.config.plan_for(self.host, &cluster)?;
        let compiled = Instant::now();
        let world = World::new(cluster, now, self.seed);
        let framework = Framework::from_plan(plan, &world, self.config, self.options.clone())?;
        let scheduled = framework.schedule(&pods);
        let placements = scheduled
            .into_iter()
            .map(|one| placement(one, &world.cluster(), self.options.explain))
            .chain(refused.into_iter().map(|one| refusal(one, self.options.explain)))
            .collect();
        warnings.extend(framework.warnings());
        Ok(Report {
            placements,
            kubernetes_version,
            failures: framework.failures(),
            warnings,
            not_modelled: framework.unmodelled_plugins().to_vec(),
            plugins: framework.runners().map(Runner::usage).collect(),
            timings: Timings {
                load_seconds: 0.0,
                compile_seconds: (compiled - started).as_secs_f64(),
                run_seconds: compiled.elapsed().as_secs_f64(),
            },
        })
    }
}

impl fmt::Debug for Scheduler<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scheduler")
            .field("config", self.config)
            .field("seed", &self.seed)
            .finish_non_exhaustive()
    }
}

/// Those of the pod's StatefulSet.
fn claim_templates(cluster: &Cluster, pod: PodId) -> Vec<Value> {
    let record = cluster.pod_record(pod);
    let owner = record.controller().filter(|owner| owner.kind == "StatefulSet");
    let set = owner.and_then(|owner| cluster.object(&owner.kind, &record.namespace, &owner.name));
    items(&set.unwrap_or_default()["spec"]["volumeClaimTemplates"]).cloned().collect()
}

fn placement(scheduled: Scheduled, cluster: &Cluster, explain: bool) -> Placement {
    let record = cluster.pod_record(scheduled.pod);
    let name_of = |node: NodeId| cluster.node_record(node).name.to_string();
    let misfit = scheduled.nominations.first().map(|first| first.message.clone());
    let (status, node, message) = match scheduled.outcome {
        Outcome::Placed(node) if cluster.is_removed(scheduled.pod) => (
            PlacementStatus::Preempted,
            None,
            format!("placed on {}, and preempted by a later pod", name_of(node)),
        ),
        Outcome::Placed(node) => {
            (PlacementStatus::Placed, Some(name_of(node)), misfit.unwrap_or_default())
        }
        Outcome::Gated(diagnosis) => (PlacementStatus::Gated, None, diagnosis.message),
        Outcome::Unschedulable(diagnosis) => {
            (PlacementStatus::Unschedulable, None, diagnosis.message)
        }
        Outcome::Error(message) => (PlacementStatus::Error, None, message),
        Outcome::OtherScheduler => {
            let message = format!("no profile is named \"{}\"", record.traits.scheduler_name);
            (PlacementStatus::OtherScheduler, None, message)
        }
    };
    let mut preemptions = scheduled.nominations.iter().map(|it| Preemption {
        node: name_of(it.node),
        victims: it.victims.iter().map(|victim| cluster.pod_key(*victim)).sorted().collect(),
    });
    Placement {
        pod: cluster.pod_key(scheduled.pod),
        owner: record
            .controller()
            .map(|owner| format!("{}/{}", record.namespace.as_str(), owner.name)),
        node,
        status,
        gated: status == PlacementStatus::Gated,
        attempts: scheduled.attempts,
        evaluated_nodes: scheduled.evaluated,
        feasible_nodes: scheduled.feasible,
        message,
        preemption: preemptions.next(),
        further_preemptions: preemptions.collect(),
        not_modelled: scheduled.not_modelled.iter().map(|gap| gap.text().into()).collect(),
        explanation: explain.then(|| scheduled.explanation.unwrap_or_default()),
    }
}

fn refusal(Refused { pod, owner, message }: Refused, explain: bool) -> Placement {
    Placement {
        pod,
        owner,
        node: None,
        status: PlacementStatus::Refused,
        gated: false,
        attempts: 0,
        evaluated_nodes: 0,
        feasible_nodes: 0,
        message,
        preemption: None,
        further_preemptions: Vec::new(),
        not_modelled: Vec::new(),
        explanation: explain.then(Default::default),
    }
}
