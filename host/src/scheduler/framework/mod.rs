//! The scheduling framework, which lives on a guest thread for any number of calls.

mod attempt;
mod binding;
mod choice;
mod extenders;
mod journal;
mod likeness;
mod nodes;
mod outcome;
mod preemption;
mod profile;
mod queries;
mod queue;
mod rejections;
mod search;
mod services;
mod waiting;

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use self::attempt::Attempt;
use self::journal::Journal;
pub(crate) use self::outcome::{Outcome, Scheduled};
use self::profile::Profile;
use self::waiting::WaitingRoom;
use super::Config;
use super::config::Plan;
use super::extender::Extender;
use crate::Result;
use crate::cluster::{Cluster, NodeId, PodId};
use crate::sandbox::{Failure, Host, Runner, World};

/// The longest message that is kept for a pod.
const MESSAGE_BYTES: usize = 2000;

#[derive(Clone)]
pub(crate) struct Options {
    pub explain: bool,
    /// Asked after the configuration's.
    pub extenders: Vec<Arc<dyn Extender>>,
    /// How often a plugin that crashed is started again, so that one odd pod does not stop the
    /// rest.
    pub restarts: u32,
}

impl Default for Options {
    fn default() -> Self {
        Self { explain: false, extenders: Vec::new(), restarts: 3 }
    }
}

/// The plugins of a configuration, started on a world.
pub(crate) struct Framework {
    core: Rc<Core>,
    unmodelled_plugins: Vec<String>,
}

/// What the framework shares with its plugins' calls back into it. No cell is borrowed across a
/// call to a plugin.
struct Core {
    world: Rc<World>,
    /// Set once the plugins have started, since each of them points back here.
    profiles: OnceCell<Vec<Profile>>,
    extenders: Vec<Arc<dyn Extender>>,
    explain: bool,
    /// All nodes in the order of a search, twice over, so that a search from any start is one
    /// slice.
    ring: Vec<NodeId>,
    next_start: Cell<usize>,
    nominations: FxHashMap<PodId, NodeId>,
    /// The attempt on whose behalf plugins are being called.
    attempt: RefCell<Attempt>,
    waiting: RefCell<WaitingRoom>,
    journal: RefCell<Journal>,
}

/// The pods that a scheduler would pick up, in the order of their arrival.
pub(crate) fn pending_pods(cluster: &Cluster) -> Vec<PodId> {
    let pending =
        |pod: &PodId| cluster.is_unscheduled(*pod) && !cluster.pod_record(*pod).terminating;
    let mut pods: Vec<_> = cluster.pod_ids().filter(pending).collect();
    pods.sort_by_key(|pod| cluster.pod_record(*pod).created);
    pods
}

impl Framework {
    pub(crate) fn new(
        host: &Host,
        world: &Rc<World>,
        config: &Config,
        options: Options,
    ) -> Result<Self> {
        Self::from_plan(config.plan(host)?, world, config, options)
    }

    pub(super) fn from_plan(
        plan: Plan,
        world: &Rc<World>,
        config: &Config,
        options: Options,
    ) -> Result<Self> {
        plan.check_complete().map_err(|fault| config.locate(fault))?;
        Self::start(plan, world, config, options)
    }

    fn start(plan: Plan, world: &Rc<World>, config: &Config, options: Options) -> Result<Self> {
        let core = Rc::new(Core {
            world: Rc::clone(world),
            profiles: OnceCell::new(),
            extenders: [config.extenders()?, options.extenders].concat(),
            explain: options.explain,
            ring: nodes::across_zones(&world.cluster()).repeat(2),
            next_start: Cell::new(0),
            nominations: preemption::nominations(&world.cluster()),
            attempt: RefCell::default(),
            waiting: RefCell::default(),
            journal: RefCell::default(),
        });
        let profiles = plan.profiles.into_iter().enumerate();
        let profiles = profiles
            .map(|(index, plan)| Profile::start(&core, index, plan, config, options.restarts));
        let profiles = profiles.collect::<Result<Vec<_>>>()?;
        core.profiles.get_or_init(|| profiles);
        plan.warnings.into_iter().for_each(|warning| core.warn(warning));
        Ok(Self { core, unmodelled_plugins: plan.not_modelled })
    }

    /// Schedules unscheduled pods until each is placed or nothing more can be done. It binds them
    /// in the world, removes victims from it, and moves its clock past the Permit timeouts that run
    /// out.
    ///
    /// The results are in the order in which pods were first tried, with those never tried last.
    pub(crate) fn schedule(&self, pods: &[PodId]) -> Vec<Scheduled> {
        let mut results = queue::run(&self.core, pods);
        self.core.hand_out_notes(&mut results);
        results
    }

    /// Where an unscheduled pod would go as things stand. This runs PreFilter to Score and changes
    /// nothing.
    pub(crate) fn preview(&self, pod: PodId) -> Scheduled {
        let mut result = Scheduled::untried(pod);
        if let Some(profile) = self.core.profile_for(pod) {
            result.outcome = match self.core.choose(
                profile,
                &mut result,
                self.core.nominations.get(&pod).copied(),
            ) {
                Ok(node) => Outcome::Placed(node),
                Err(choice::NoNode::Misfit(rejections)) => {
                    Outcome::Unschedulable(rejections.diagnose(self.core.node_count()))
                }
                Err(choice::NoNode::Failed(stopped)) => stopped.into(),
            };
        }
        self.core.hand_out_notes(std::slice::from_mut(&mut result));
        result
    }

    /// All so far, without repeats.
    pub(crate) fn failures(&self) -> Vec<Failure> {
        let silent = self
            .runners()
            .flat_map(|runner| runner.fatal_failure().into_iter().chain(runner.denials()));
        self.core.journal.borrow().failures_with(silent)
    }

    /// All so far, without repeats.
    pub(crate) fn warnings(&self) -> Vec<String> {
        self.core.journal.borrow().warnings()
    }

    /// Plugins of kube-scheduler's that the configuration names, and that do nothing here.
    pub(crate) fn unmodelled_plugins(&self) -> &[String] {
        &self.unmodelled_plugins
    }

    pub(crate) fn runners(&self) -> impl Iterator<Item = &Runner> {
        self.core
            .profiles()
            .iter()
            .flat_map(|profile| &profile.members)
            .map(|member| &member.runner)
    }
}

impl Core {
    fn profiles(&self) -> &[Profile] {
        self.profiles.get().map_or(&[], Vec::as_slice)
    }

    fn profile_for(&self, pod: PodId) -> Option<&Profile> {
        let cluster = self.world.cluster();
        let wanted = &cluster.pod_record(pod).traits.scheduler_name;
        self.profiles().iter().find(|profile| profile.name == *wanted)
    }

    fn node_count(&self) -> usize {
        self.ring.len() / 2
    }

    fn node_name(&self, node: NodeId) -> String {
        self.world.cluster().node_record(node).name.to_string()
    }

    fn move_start(&self, searched: usize) {
        self.next_start.set((self.next_start.get() + searched) % self.node_count().max(1));
    }
}
