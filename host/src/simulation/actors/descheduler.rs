//! Runs the descheduler's cycle at its interval. Cycles that could only do nothing are skipped.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Duration;

use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::{ControlPlane, next_tick};
use crate::cluster::{PodId, Time};
use crate::descheduler::{Descheduler, Guard, NodeOrder, Policy, Report, Safeguards};
use crate::sandbox::{Aim, Cause as RefusalCause, FailureKind, Refusal, World};
use crate::scheduler::Config;
use crate::simulation::api::{Api, Timer};
use crate::simulation::log::Cause;
use crate::{Host, Result, progress};

/// How far ahead it looks for any eviction. Later restarts are what a limit on age is for.
pub(crate) const SOON: Duration = Duration::from_hours(1);
/// How far ahead it looks for an eviction that is meant to move a pod.
const LATER: Duration = Duration::from_hours(30 * 24);

/// The control plane answers so many of a cycle's evictions one by one, and the rest together, which
/// lets one failed search serve all replicas of a workload.
const SINGLE_EVICTIONS: u32 = 500;
const MOST_BLANK_CYCLES: usize = 1000;

/// How the descheduler is run.
#[derive(Clone, Copy)]
pub(crate) struct Descheduling<'a> {
    pub policy: &'a Policy,
    pub safeguards: &'a Safeguards,
    pub guard: Option<&'a Config>,
    pub rounds: usize,
    pub interval: Duration,
    /// It matters whether another seed could give another run.
    pub watches_for_chance: bool,
}

pub(crate) struct Cycle {
    pub at: Time,
    pub report: Report,
    /// How long the log was when it began.
    pub first_entry: usize,
    /// At the end of its round.
    pub nodes_in_use: usize,
}

pub(in crate::simulation) struct Cycles<'a> {
    host: &'a Host,
    settings: Descheduling<'a>,
    start: Time,
    done: Vec<Cycle>,
    /// Blank ones too.
    runs: usize,
    next: Option<Time>,
    /// Until when it is known that time alone brings no eviction.
    quiet_until: Option<Time>,
    /// A step began after the last round that it may run.
    pub is_outlived: bool,
}

impl<'a> Cycles<'a> {
    pub fn new(host: &'a Host, settings: Descheduling<'a>, start: Time) -> Self {
        let next = Some(start);
        Self {
            host,
            settings,
            start,
            done: Vec::new(),
            runs: 0,
            next,
            quiet_until: None,
            is_outlived: false,
        }
    }

    fn is_over(&self) -> bool {
        // Each further round would wait for the same deadline, to no purpose.
        let has_hung =
            |cycle: &Cycle| cycle.report.failures.iter().any(|it| it.kind == FailureKind::Timeout);
        let rounds = self.done.len() - usize::from(self.done.len() > 1 && self.is_last_blank());
        rounds >= self.settings.rounds
            || self.runs >= self.settings.rounds + MOST_BLANK_CYCLES
            || self.done.last().is_some_and(has_hung)
    }

    /// A cycle that has brought no news gives its place to the next.
    fn is_last_blank(&self) -> bool {
        let Some((Cycle { report, .. }, earlier)) = self.done.split_last() else { return false };
        let is_repeat = || {
            let before = earlier.last().into_iter().flat_map(|cycle| &cycle.report.refused);
            let known: FxHashSet<_> = before.map(|it| (it.id, it.cause)).collect();
            report.refused.iter().all(|it| known.contains(&(it.id, it.cause)))
        };
        report.evictions.is_empty() && report.failures.is_empty() && is_repeat()
    }

    pub fn notice_step(&mut self) {
        self.is_outlived |= self.is_over();
    }

    /// Runs the cycle if it is due, and otherwise sets the timer. Whether it ran.
    pub fn advance(&mut self, plane: &Rc<RefCell<ControlPlane>>) -> Result<bool> {
        let now = plane.borrow().api.now();
        if self.next.take_if(|at| *at <= now).is_some() {
            return self.run(plane).map(|()| true);
        }
        let api = &mut plane.borrow_mut().api;
        let Some(last) = self.done.last().filter(|_| !self.is_over()) else { return Ok(false) };
        let soonest = next_tick(self.start, self.settings.interval, now);
        if api.log.len() > last.first_entry {
            self.next = Some(self.next.map_or(soonest, |next| next.min(soonest)));
        } else if self.next.is_none()
            && self.quiet_until.is_none_or(|until| api.timeline.next_time() > Some(until))
        {
            let span = api.timeline.next_time().map_or(SOON, |at| at.since(now).max(SOON));
            self.quiet_until = Some(now.after(span));
            let freed =
                self.rate_frees_up(now).map(|at| next_tick(self.start, self.settings.interval, at));
            self.next =
                freed.into_iter().chain(self.woken_by_time(&api.world, &last.report, span)?).min();
        }
        self.next.into_iter().for_each(|at| api.timeline.set(Timer::Cycle, at, Cause::Dump));
        Ok(false)
    }

    pub fn finish(mut self, api: &Api) -> Vec<Cycle> {
        self.done.last_mut().into_iter().for_each(|last| last.nodes_in_use = api.nodes_in_use());
        self.done
    }

    fn descheduler(&self) -> Descheduler<'a> {
        Descheduler::new(self.host, self.settings.policy)
    }

    fn last_hour(&self, now: Time) -> impl Iterator<Item = &Cycle> {
        let counts =
            move |cycle: &&Cycle| Safeguards::still_counts(cycle.at.0 / 1000, now.0 / 1000);
        self.done.iter().filter(counts).filter(|cycle| !cycle.report.evictions.is_empty())
    }

    fn evictions_in_last_hour(&self, now: Time) -> u64 {
        self.last_hour(now).map(|cycle| cycle.report.evictions.len() as u64).sum()
    }

    /// The last moment at which the hour's earliest evictions count, if the ceiling is reached.
    fn rate_frees_up(&self, now: Time) -> Option<Time> {
        self.settings.safeguards.check_rate(|| self.evictions_in_last_hour(now)).err()?;
        let earliest = self
            .last_hour(now)
            .next()
            .filter(|_| self.done.last().is_some_and(|it| !it.report.refused.is_empty()))?;
        Some(Time(Safeguards::counts_until(earliest.at.0 / 1000) * 1000 - 1))
    }

    fn run(&mut self, plane: &Rc<RefCell<ControlPlane>>) -> Result<()> {
        if self.is_last_blank() {
            self.done.pop();
        }
        self.runs += 1;
        progress::step(format_args!("round {}", self.done.len() + 1));
        let mut borrowed = plane.borrow_mut();
        let api = &mut borrowed.api;
        api.timeline.cancel(Timer::Cycle);
        api.renew_allowance();
        self.done.last_mut().into_iter().for_each(|last| last.nodes_in_use = api.nodes_in_use());
        let mut descheduler = self.descheduler();
        if let Some(config) = self.settings.guard {
            api.write_quota_statuses();
            descheduler = descheduler.guard(config);
        }
        let (at, first_entry, safeguards) = (api.now(), api.log.len(), self.settings.safeguards);
        // Plugins see the cluster as it was when the cycle began, less what they have evicted.
        let view = api.world.fork(at);
        let is_undecided = self.settings.watches_for_chance && !view.has_chosen_at_random();
        let spare_view = is_undecided.then(|| view.fork(at));
        let grace = self.settings.policy.grace_period_seconds.and_then(|it| it.try_into().ok());
        let gate = Gate {
            plane: Rc::clone(plane),
            safeguards: safeguards.clone(),
            pause: safeguards.pause(&self.pending_replacements(api)),
            in_last_hour: self.evictions_in_last_hour(at),
            grace: grace.map(Duration::from_secs),
            cycle: self.done.len() as u32,
            evictions: Cell::new(0),
        };
        drop(borrowed);

        let report = descheduler.run_guarded_in(&view, Some(Rc::new(gate)))?;
        if let Some(view) =
            spare_view.filter(|it| !it.has_chosen_at_random() && report.failures.is_empty())
        {
            let backwards = self.descheduler().node_order(NodeOrder::Reversed);
            if !report.evictions.iter().map(|it| &it.node).all_equal()
                || backwards.run_in(&view)?.evicted() != report.evicted()
            {
                view.note_random_choice();
            }
        }
        self.done.push(Cycle { at, report, first_entry, nodes_in_use: 0 });
        self.quiet_until = None;
        Ok(())
    }

    fn pending_replacements(&self, api: &Api) -> Vec<String> {
        let evicted = self.done.iter().flat_map(|cycle| &cycle.report.evictions);
        let evicted = evicted.filter(|_| self.settings.safeguards.pause_while_pending);
        let controllers = evicted.map(|eviction| api.pod(eviction.id).controller).unique();
        let pods = controllers.flat_map(|id| &api.controllers[id].pods).filter(|pod| {
            api.pod(**pod).replaces.is_some()
                && api.is_active(**pod)
                && api.pod_record(**pod).status.phase == crate::cluster::Phase::Pending
        });
        pods.map(|pod| api.cluster().pod_key(*pod)).collect()
    }

    /// The first cycle that would evict from the cluster as it stands, only for being later.
    fn woken_by_time(&self, world: &World, quiet: &Report, span: Duration) -> Result<Option<Time>> {
        if !quiet.reads_clock || !quiet.failures.is_empty() {
            return Ok(None);
        }
        progress::step(format_args!("looking for evictions that time alone brings"));
        let interval = self.settings.interval.max(Duration::from_secs(1));
        let first = next_tick(self.start, self.settings.interval, world.now());
        let time = |ticks: u32| first.after(interval.saturating_mul(ticks - 1));
        let refused: Rc<FxHashSet<_>> = Rc::new(quiet.refused.iter().map(|it| it.id).collect());
        let evicts = |ticks: u32, only: Option<Aim>| -> Result<bool> {
            let (view, safeguards) = (world.fork(time(ticks)), self.settings.safeguards.clone());
            let filter = NewEvictionsOnly {
                view: Rc::clone(&view),
                safeguards,
                refused: Rc::clone(&refused),
                only,
            };
            let report = self.descheduler().run_guarded_in(&view, Some(Rc::new(filter)))?;
            Ok(!report.evictions.is_empty() || !report.failures.is_empty())
        };
        let ticks_in = |span: Duration| (span.div_duration_f64(interval).ceil() as u32).max(1);
        let (mut still_quiet, mut woken) = match (ticks_in(span), ticks_in(LATER)) {
            (soon, _) if evicts(soon, None)? => (0, soon),
            (soon, later) if later > soon && evicts(later, Some(Aim::Move))? => (soon, later),
            _ => return Ok(None),
        };
        while woken - still_quiet > 1 {
            let middle = still_quiet.midpoint(woken);
            *(if evicts(middle, None)? { &mut woken } else { &mut still_quiet }) = middle;
        }
        Ok(Some(time(woken)))
    }
}

/// Takes a cycle's evictions to the API, past the same safeguards as on a live cluster.
struct Gate {
    plane: Rc<RefCell<ControlPlane>>,
    safeguards: Safeguards,
    pause: Option<Refusal>,
    in_last_hour: u64,
    grace: Option<Duration>,
    cycle: u32,
    evictions: Cell<u32>,
}

impl Guard for Gate {
    fn check(&self, pod: PodId, _: Aim) -> Result<(), Refusal> {
        let api = &self.plane.borrow().api;
        let pod = api.identity(pod);
        self.safeguards.check_scope(&api.cluster().pod_key(pod))?;
        self.pause.clone().map_or(Ok(()), Err)?;
        self.safeguards.check_rate(|| self.in_last_hour + u64::from(self.evictions.get()))?;
        if api.is_gone(pod) || api.pod_record(pod).is_terminating() {
            return Err(Refusal::new(RefusalCause::Gone, "it has been deleted already"));
        }
        let objection = api.budget_objection(pod);
        objection.map_or(Ok(()), |it| Err(Refusal::new(RefusalCause::Budget, it.message)))
    }

    fn evicted(&self, pod: PodId) {
        let eviction = self.evictions.replace(self.evictions.get() + 1);
        let plane = &mut self.plane.borrow_mut();
        _ = plane.api.evict(pod, self.grace, Cause::Eviction { cycle: self.cycle, eviction });
        if eviction < SINGLE_EVICTIONS {
            plane.react_to_eviction();
        }
    }
}

/// Keeps from a look ahead the evictions that would be no news.
struct NewEvictionsOnly {
    view: Rc<World>,
    safeguards: Safeguards,
    refused: Rc<FxHashSet<PodId>>,
    only: Option<Aim>,
}

impl Guard for NewEvictionsOnly {
    fn check(&self, pod: PodId, aim: Aim) -> Result<(), Refusal> {
        self.safeguards.check_scope(&self.view.cluster().pod_key(pod))?;
        let is_news = !self.refused.contains(&pod)
            && self.only.is_none_or(|only| only == aim)
            && !self.view.cluster().pod_record(pod).is_terminating();
        is_news.then_some(()).ok_or_else(|| Refusal::new(RefusalCause::Guard, ""))
    }

    fn evicted(&self, _: PodId) {}
}
