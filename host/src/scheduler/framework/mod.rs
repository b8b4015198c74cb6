//! The scheduling framework, which lives on a guest thread for any number of calls.

mod attempt;
#[cfg(feature = "cli")]
mod audit;
mod binding;
mod choice;
mod confirmation;
mod equivalence;
mod extenders;
mod feasibility;
mod filter_cache;
mod gaps;
mod journal;
mod nodes;
mod nominations;
mod outcome;
mod post_filter;
mod preemption;
mod profile;
mod queries;
mod queue;
mod rejections;
mod search;
mod services;
mod turn;
mod unschedulable;
mod waiting;

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use self::attempt::Attempt;
#[cfg(feature = "cli")]
pub(crate) use self::audit::Rule;
use self::confirmation::Assumed;
#[cfg(feature = "cli")]
pub(crate) use self::confirmation::Pending;
use self::journal::Journal;
use self::nominations::Nominations;
pub(crate) use self::outcome::{Diagnosis, Gap, Outcome, Scheduled, VictimChoice};
use self::preemption::{FailedSearch, NodeSummaries};
use self::profile::{Member, Profile};
pub(crate) use self::queue::{Queue, Retries};
use self::rejections::Rejections;
pub(crate) use self::rejections::Tally;
use self::services::Requests;
use self::waiting::WaitingPods;
use super::Config;
use super::config::Plan;
use super::extender::Extender;
use crate::Result;
use crate::cluster::{Cluster, NodeId, PodId};
use crate::sandbox::{Failure, Host, Point, Runner, World};

/// The longest message that is kept for a pod.
const MESSAGE_BYTES: usize = 2000;

/// What becomes of the pods that are preempted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Victims {
    /// The framework removes them, for a run in which no time passes.
    LeaveAtOnce,
    /// The caller deletes them. While they terminate, a nomination holds their room.
    Terminate,
}

/// When a pod that has passed the Bind plugins counts as bound.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Bindings {
    AtOnce,
    /// The caller confirms or abandons each.
    Confirmed,
}

#[derive(Clone)]
pub(crate) struct Options {
    pub victims: Victims,
    pub bindings: Bindings,
    pub explain: bool,
    /// Asked after the configuration's.
    pub extenders: Vec<Arc<dyn Extender>>,
    /// How often a plugin that crashed is started again, so that one odd pod does not stop the
    /// rest.
    pub restarts: u32,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            victims: Victims::LeaveAtOnce,
            bindings: Bindings::AtOnce,
            explain: false,
            extenders: Vec::new(),
            restarts: 3,
        }
    }
}

/// The plugins of a configuration, started on a world.
pub(crate) struct Framework {
    core: Rc<Core>,
    unmodelled_plugins: Vec<String>,
    refusals: Vec<String>,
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
    ring: RefCell<Rc<[NodeId]>>,
    next_start: Cell<usize>,
    victims: Victims,
    bindings: Bindings,
    assumed: RefCell<FxHashMap<PodId, Assumed>>,
    nominations: RefCell<Nominations>,
    /// The attempt on whose behalf plugins are being called.
    attempt: RefCell<Attempt>,
    /// What PostFilter is being called for.
    rejections: RefCell<Option<Rc<Rejections>>>,
    summaries: RefCell<NodeSummaries>,
    /// That of the search for victims which the current PostFilter plugin has asked for.
    failed_search: RefCell<Option<Rc<FailedSearch>>>,
    /// Whether that search could take any pod of lower priority.
    takes_any_lower: Cell<bool>,
    /// How often that plugin has asked for a search or a what-if.
    questions: Cell<usize>,
    requests: RefCell<Requests>,
    waiting: RefCell<WaitingPods>,
    journal: RefCell<Journal>,
}

/// The pods that a scheduler would pick up, in the order of their arrival.
pub(crate) fn pending_pods(cluster: &Cluster) -> Vec<PodId> {
    let pending =
        |pod: &PodId| cluster.is_unscheduled(*pod) && !cluster.pod_record(*pod).is_terminating();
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
        let plan = config.plan_for(host, &world.cluster())?;
        Self::from_plan(plan, world, config, options)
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

    fn start(mut plan: Plan, world: &Rc<World>, config: &Config, options: Options) -> Result<Self> {
        let core = Rc::new(Core {
            world: Rc::clone(world),
            profiles: OnceCell::new(),
            extenders: [config.extenders()?, options.extenders].concat(),
            explain: options.explain,
            ring: RefCell::default(),
            next_start: Cell::new(0),
            victims: options.victims,
            bindings: options.bindings,
            assumed: RefCell::default(),
            nominations: RefCell::new(Nominations::of(&world.cluster())),
            attempt: RefCell::default(),
            rejections: RefCell::default(),
            summaries: RefCell::default(),
            failed_search: RefCell::default(),
            takes_any_lower: Cell::new(false),
            questions: Cell::new(0),
            requests: RefCell::default(),
            waiting: RefCell::default(),
            journal: RefCell::default(),
        });
        core.follow_nodes();
        let mut refusals = config.refusals(&mut plan);
        let profiles = plan.profiles.into_iter().enumerate();
        let profiles = profiles.map(|(index, plan)| {
            Profile::start(&core, index, plan, config, options.restarts, &mut refusals)
        });
        let profiles = profiles.collect::<Result<Vec<_>>>()?;
        core.profiles.get_or_init(|| profiles);
        plan.warnings.into_iter().for_each(|warning| core.warn(warning));
        for refusal in refusals.iter().chain(&config.missing_type()) {
            core.warn(format!("kube-scheduler would refuse this: {refusal}"));
        }
        let refusals = refusals.iter().map(ToString::to_string).collect();
        Ok(Self { core, unmodelled_plugins: plan.not_modelled, refusals })
    }

    /// Schedules unscheduled pods until each is placed or nothing more can be done. It binds them
    /// in the world, removes victims from it, and moves its clock past the Permit timeouts that run
    /// out.
    ///
    /// The results are in the order in which pods were first tried, with those never tried last.
    pub(crate) fn schedule(&self, pods: &[PodId]) -> Vec<Scheduled> {
        let mut queue = self.queue();
        pods.iter().for_each(|pod| queue.add(*pod));
        let mut results = queue.finish();
        results.iter_mut().for_each(|result| self.core.hand_out_notes_of(result));
        self.core.forget_notes();
        results
    }

    /// An empty queue, for a caller that has the clock. There can be only one at a time.
    pub(crate) fn queue(&self) -> Queue {
        Queue::new(&self.core)
    }

    /// Nodes have come, changed or gone.
    pub(crate) fn follow_nodes(&self) {
        self.core.follow_nodes();
    }

    pub(crate) fn has_profile_for(&self, pod: PodId) -> bool {
        self.core.profile_for(pod).is_some()
    }

    /// Where an unscheduled pod would go as things stand, or whom it would preempt. This runs
    /// PreFilter to Score, and changes nothing.
    pub(crate) fn preview(&self, pod: PodId) -> Scheduled {
        let (core, mut result) = (&self.core, Scheduled::untried(pod));
        if let Some(profile) = core.profile_for(pod) {
            result.outcome = match core.choose(profile, &mut result, core.nominated_node(pod)) {
                Ok(node) => Outcome::Placed(node),
                Err(choice::NoNode::FitError(rejections)) => {
                    let diagnosis = rejections.diagnose(core.node_count());
                    let answer = core.post_filter(profile, pod, rejections);
                    result.nominations.extend(answer.candidate.map(|it| outcome::Nomination {
                        node: it.node,
                        victims: it.victims,
                        choice: answer.choice,
                        message: diagnosis.message.clone(),
                    }));
                    Outcome::Unschedulable(diagnosis)
                }
                Err(choice::NoNode::Failed(stopped)) => stopped.into(),
            };
        }
        core.hand_out_notes_of(&mut result);
        result
    }

    /// Binds the claims of a pod that was put on a node without the scheduler.
    pub(crate) fn bind_claims(&self, pod: PodId, node: NodeId) {
        self.core.profile_for(pod).into_iter().for_each(|it| self.core.bind_claims(it, pod, node));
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

    /// Why kube-scheduler would not start with the configuration.
    pub(crate) fn refusals(&self) -> &[String] {
        &self.refusals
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

    fn is_about(&self, member: &Member, pod: PodId) -> bool {
        member.runner.declarations().is_about(self.world.cluster().pod_record(pod))
    }

    /// The plugins at a point that are about such a pod, in order.
    fn members_for<'a>(
        &'a self,
        pod: PodId,
        profile: &'a Profile,
        point: Point,
    ) -> impl DoubleEndedIterator<Item = &'a Member> {
        profile.at(point).filter(move |member| self.is_about(member, pod))
    }

    fn follow_nodes(&self) {
        self.ring.replace(nodes::across_zones(&self.world.cluster()).repeat(2).into());
        self.move_start(0);
    }

    /// Without those that have gone.
    fn node_count(&self) -> usize {
        self.ring.borrow().len() / 2
    }

    fn nominated_node(&self, pod: PodId) -> Option<NodeId> {
        self.nominations.borrow().node_of(pod).filter(|node| self.world.cluster().has_node(*node))
    }

    fn node_name(&self, node: NodeId) -> String {
        self.world.cluster().node_record(node).name.to_string()
    }

    fn move_start(&self, searched: usize) {
        self.next_start.set((self.next_start.get() + searched) % self.node_count().max(1));
    }
}
