//! A cluster on a virtual clock. Actors change it through one API, which logs each change and what
//! began it. Nothing here judges.

mod actors;
mod api;
pub(crate) mod controllers;
pub(crate) mod fields;
mod guard;
mod headroom;
pub(crate) mod log;
mod pools;
mod removal;
mod replay;
mod scenario;
mod timeline;
mod what_if;

use std::cell::{Ref, RefCell};
use std::rc::Rc;
use std::time::Duration;

use self::actors::ControlPlane;
use self::actors::autoscaler::Scaling;
use self::actors::descheduler::Cycles;
pub(crate) use self::actors::descheduler::{Cycle, Descheduling, SOON};
use self::actors::steps::Steps;
pub(crate) use self::actors::steps::{Blockage, StepEnd};
pub(crate) use self::api::{Api, SPARE_EVENTS, merge};
use self::controllers::Inventory;
pub use self::pools::Autoscaler;
pub(crate) use self::removal::Remover;
pub(crate) use self::scenario::{AfterDrain, DrainOptions, OnBlocked, Step, check_size};
pub use self::scenario::{Nodes, Scenario};
pub(crate) use self::what_if::WhatIf;
use crate::cluster::{Cluster, Time};
use crate::sandbox::{Failure, World};
use crate::scheduler::{Config, Framework};
use crate::{Host, Result};

/// How long a pod takes to become ready, if nothing else tells.
pub(crate) const READY_AFTER: Duration = Duration::from_secs(10);
/// The most virtual time, beside what the rounds take.
const LONGEST_RUN: Duration = Duration::from_hours(365 * 24);

pub(crate) struct Settings<'a> {
    pub host: &'a Host,
    pub config: &'a Config,
    pub descheduling: Option<Descheduling<'a>>,
    pub autoscaler: Option<&'a Autoscaler>,
    pub steps: &'a [Step],
    pub now: Time,
    pub seed: u64,
    pub ready_after: Duration,
    pub spare_events: usize,
}

/// What ended a run, or a part of it, before all was quiet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Bound {
    Events,
    Time,
    /// The scenario went on without the descheduler.
    Rounds,
}

/// A run that has ended.
pub(crate) struct Simulation {
    plane: Rc<RefCell<ControlPlane>>,
    pub start: Time,
    horizon: Time,
    pub cycles: Vec<Cycle>,
    pub steps: Vec<StepEnd>,
    pub bound: Option<Bound>,
    /// How plugins failed while the autoscaler asked them.
    pub scaling_failures: Vec<Failure>,
    /// How long the log was when a replay began.
    pub replayed_from: Option<usize>,
}

impl Simulation {
    pub(crate) fn run(settings: &Settings, dump: &Cluster, inventory: Inventory) -> Result<Self> {
        let Settings { host, config, descheduling, now: start, .. } = *settings;
        let world = World::new(dump.clone(), start, settings.seed);
        let for_devices = settings
            .steps
            .iter()
            .any(Step::brings_devices)
            .then(|| config.clone().expecting_devices());
        let config = for_devices.as_ref().unwrap_or(config);
        let mut plane = ControlPlane::new(host, config, world, inventory, settings.ready_after)?;
        plane.api.set_spare_events(settings.spare_events);
        let scaling = settings.autoscaler.map(|it| Scaling::new(it, (host, config), &plane.api));
        let mut scaling = scaling.transpose()?;
        let plane = Rc::new(RefCell::new(plane));
        let rounds = descheduling.map(|it| it.interval.saturating_mul(it.rounds as u32));
        let horizon = start.after(LONGEST_RUN).after(rounds.unwrap_or_default());
        let mut steps = Steps::new(settings.steps, start);
        let mut cycles = descheduling.map(|it| Cycles::new(host, it, start));

        let bound = loop {
            let mut borrowed = plane.borrow_mut();
            borrowed.react();
            let api = &mut borrowed.api;
            if api.is_exhausted() {
                break Some(Bound::Events);
            }
            if steps.begin_next(api)? {
                api.renew_allowance();
                cycles.iter_mut().for_each(Cycles::notice_step);
                continue;
            }
            if scaling.as_mut().map_or(Ok(false), |it| it.advance(api))? || steps.advance(api) {
                continue;
            }
            drop(borrowed);
            if cycles.as_mut().map_or(Ok(false), |cycles| cycles.advance(&plane))? {
                continue;
            }
            if let Err(bound) = plane.borrow_mut().pass_time(horizon) {
                break bound;
            }
        };
        let is_outlived = cycles.as_ref().is_some_and(|cycles| cycles.is_outlived);
        let cycles = cycles.map(|it| it.finish(&plane.borrow().api)).unwrap_or_default();
        let steps = steps.finish(plane.borrow().api.now());
        let bound = bound.or(is_outlived.then_some(Bound::Rounds));
        let scaling_failures = scaling.map(Scaling::finish).unwrap_or_default();
        Ok(Self {
            plane,
            start,
            horizon,
            cycles,
            steps,
            bound,
            scaling_failures,
            replayed_from: None,
        })
    }

    /// Whether it went on until the cluster had settled.
    pub(crate) fn is_complete(&self) -> bool {
        matches!(self.bound, None | Some(Bound::Rounds))
    }

    pub(crate) fn api(&self) -> Ref<'_, Api> {
        Ref::map(self.plane.borrow(), |plane| &plane.api)
    }

    pub(crate) fn framework(&self) -> Ref<'_, Framework> {
        Ref::map(self.plane.borrow(), ControlPlane::framework)
    }

    /// The cluster as it stands, with each quota's status up to date, and the time.
    pub(crate) fn end_state(&self) -> (Cluster, Time) {
        let api = &mut self.plane.borrow_mut().api;
        api.write_quota_statuses();
        (api.cluster().clone(), api.now())
    }
}

impl ControlPlane {
    /// Moves the clock to the next timer. The error says whether a bound kept it from that.
    fn pass_time(&mut self, horizon: Time) -> Result<(), Option<Bound>> {
        match self.api.timeline.next_time() {
            None => Err(None),
            Some(next) if next > horizon => Err(Some(Bound::Time)),
            Some(next) => {
                self.api.world.set_now(next.max(self.api.now()));
                self.fire_timers();
                Ok(())
            }
        }
    }
}
