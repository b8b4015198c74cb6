//! One run of the closed loop.

use std::cell::{Ref, RefCell};
use std::rc::Rc;

use rustc_hash::FxHashSet;

use super::Trial;
use super::controllers::{Controller, Workloads};
use super::history::{Departure, History, Stage};
use super::load::nodes_in_use;
use super::rescheduler::{Rescheduler, fits};
use super::setup::{Descheduling, Setup};
use crate::cluster::{Cluster, PodId, Time};
use crate::descheduler::{self, Descheduler, Guard, Policy};
use crate::sandbox::{FailureKind, World};
use crate::scheduler::{self, Config, Framework, Options};
use crate::text::count;
use crate::{Result, progress};

/// The most pods that a replay schedules. Of more, it takes workloads at even steps.
const REPLAYED_PODS: usize = 5000;

/// One round's cycle.
pub(super) struct Cycle {
    pub report: descheduler::Report,
    /// How many nodes were in use at the end of the round.
    pub nodes_in_use: usize,
}

pub(super) struct Simulation {
    rescheduler: Rc<RefCell<Rescheduler>>,
    pub world: Rc<World>,
    /// The dump's pending pods, each with its node or else the reason, after the start.
    pub start: Vec<super::Placement>,
    pub cycles: Vec<Cycle>,
    pub probe: Option<descheduler::Report>,
    pub is_replayed: bool,
}

impl Simulation {
    pub(super) fn run(trial: &Trial, setup: &Setup, dump: &Cluster, now: Time) -> Result<Self> {
        progress::step(format_args!("scheduling the pods that are pending"));
        let world = World::new(dump.clone(), now, trial.seed);
        let rescheduler = Rescheduler::new(trial.host, Rc::clone(&world), &setup.config)?;
        let start = scheduler::pending_pods(dump).into_iter().map(|pod| super::Placement {
            pod: dump.pod_key(pod),
            node: world.cluster().node_of(pod).map(|node| dump.node_record(node).name.clone()),
            message: rescheduler.history.waiting.get(&pod).map(|it| it.obstacle.clone()),
        });
        let mut this = Self {
            start: start.collect(),
            rescheduler: Rc::new(RefCell::new(rescheduler)),
            world,
            cycles: Vec::new(),
            probe: None,
            is_replayed: false,
        };
        match &setup.descheduling {
            Descheduling::Nothing => {}
            Descheduling::Rounds(policy) => this.run_rounds(trial, policy)?,
            Descheduling::Probe(policy) => {
                let descheduler = Descheduler::new(trial.host, policy).ignore_budgets();
                this.probe =
                    Some(descheduler.run_in(&World::new(dump.clone(), now, trial.seed))?);
            }
        }
        Ok(this)
    }

    pub(super) fn history(&self) -> Ref<'_, History> {
        Ref::map(self.rescheduler.borrow(), |it| &it.history)
    }

    pub(super) fn framework(&self) -> Ref<'_, Framework> {
        Ref::map(self.rescheduler.borrow(), |it| &it.framework)
    }

    /// The reports of the rounds or of the probe.
    pub(super) fn reports(&self) -> impl Iterator<Item = &descheduler::Report> + Clone {
        self.cycles.iter().map(|cycle| &cycle.report).chain(&self.probe)
    }

    /// The rounds' evictions, each with the number of its round.
    pub(super) fn evictions(&self) -> impl Iterator<Item = (usize, &descheduler::Eviction)> {
        let rounds = (1..).zip(&self.cycles);
        rounds.flat_map(|(round, cycle)| cycle.report.evictions.iter().map(move |it| (round, it)))
    }

    pub(super) fn has_converged(&self) -> bool {
        self.cycles.last().is_none_or(|cycle| cycle.report.evictions.is_empty())
    }

    fn run_rounds(&mut self, trial: &Trial, policy: &Policy) -> Result<()> {
        for round in 1..=trial.rounds {
            let report = self.run_round(trial, policy, round)?;
            // Each further round would wait for the same deadline, to no purpose.
            let has_hung = report.failures.iter().any(|it| it.kind == FailureKind::Timeout);
            self.cycles.push(Cycle { report, nodes_in_use: nodes_in_use(&self.world.cluster()) });
            if has_hung || self.has_converged() {
                break;
            }
            self.world.set_now(self.world.now().after(trial.interval));
        }
        Ok(())
    }

    fn run_round(
        &self,
        trial: &Trial,
        policy: &Policy,
        round: usize,
    ) -> Result<descheduler::Report> {
        self.rescheduler.borrow_mut().stage = Stage::Round(round);
        // Under the guard each replacement is placed at once, and the cycle must not see that.
        let frozen = World::new(self.world.cluster().clone(), self.world.now(), trial.seed);
        let guard = trial.guard.then(|| Rc::clone(&self.rescheduler) as Rc<dyn Guard>);
        let report = Descheduler::new(trial.host, policy).run_guarded_in(&frozen, guard)?;
        drop(frozen);
        if !report.evictions.is_empty() {
            let replacements = count(report.evictions.len(), "replacement");
            progress::step(format_args!("round {round}: scheduling {replacements}"));
            let mut rescheduler = self.rescheduler.borrow_mut();
            report.evictions.iter().for_each(|it| rescheduler.displace(it.id, Departure::Evicted));
            rescheduler.schedule_waiting();
            rescheduler.start_pods();
        }
        Ok(report)
    }

    /// Schedules the running pods anew, one workload at a time, as rolling restarts would.
    pub(super) fn replay(&mut self, dump: &Cluster, workloads: &Workloads) {
        progress::step(format_args!("scheduling the running pods anew"));
        let is_movable = |pod: &PodId| {
            dump.node_of(*pod).is_some()
                && Controller::of(dump.pod_record(*pod)) != Controller::PerNode
        };
        let movable = workloads.iter().map(|it| it.replicas.iter().copied().filter(is_movable));
        let movable: Vec<Vec<_>> =
            movable.map(Vec::from_iter).filter(|it| !it.is_empty()).collect();
        let step = movable.iter().map(Vec::len).sum::<usize>().div_ceil(REPLAYED_PODS).max(1);

        let mut rescheduler = self.rescheduler.borrow_mut();
        rescheduler.stage = Stage::Replay;
        let mut left = REPLAYED_PODS;
        for pods in movable.iter().step_by(step) {
            let taken = &pods[..pods.len().min(left)];
            left -= taken.len();
            taken.iter().for_each(|pod| rescheduler.displace(*pod, Departure::Replayed));
            rescheduler.schedule_untried();
            rescheduler.start_pods();
        }
        // Pods may have waited for one of a later workload.
        rescheduler.schedule_waiting();
        rescheduler.start_pods();
        self.is_replayed = true;
    }

    /// The originals of the waiting pods that a further node, like one that there is, would take.
    pub(super) fn short_of_room_alone(
        &self,
        trial: &Trial,
        config: &Config,
    ) -> Result<FxHashSet<PodId>> {
        let history = self.history();
        if !history.waiting.values().any(|waiting| waiting.lacks_room) {
            return Ok(FxHashSet::default());
        }
        let roomless = config.clone().without_plugin("NodeResourcesFit");
        let framework = Framework::new(trial.host, &self.world, &roomless, Options::default())?;
        let fits_empty_node = |pod: PodId| {
            let cluster = self.world.cluster();
            cluster.node_ids().any(|node| fits(&cluster, node, pod, |_| 0))
        };
        let short = history.waiting.iter().filter(|(pod, waiting)| {
            waiting.lacks_room
                && fits_empty_node(**pod)
                && matches!(framework.preview(**pod).outcome, scheduler::Outcome::Placed(_))
        });
        Ok(short.map(|(pod, _)| history.original_of(*pod)).collect())
    }
}
