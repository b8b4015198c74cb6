//! The parts of a control plane. Each follows the log and its own timers, and changes the cluster
//! through the API. None knows of another.

pub(super) mod autoscaler;
mod budgets;
pub(super) mod descheduler;
mod drain;
mod kubelet;
mod pod_gc;
mod scheduler;
pub(super) mod steps;
mod taint_eviction;
mod volumes;
pub(super) mod workloads;

use std::rc::Rc;
use std::time::Duration;

use self::budgets::Budgets;
use self::kubelet::Kubelet;
use self::scheduler::Scheduler;
use self::workloads::Workloads;
use super::api::{Api, Timer};
use super::controllers::Inventory;
use super::what_if::WhatIf;
use crate::cluster::Time;
use crate::sandbox::World;
use crate::scheduler::{Config, Framework, Retries};
use crate::{Host, Result};

/// A cluster with the actors that only ever react.
pub(crate) struct ControlPlane {
    pub api: Api,
    kubelet: Kubelet,
    workloads: Workloads,
    budgets: Budgets,
    scheduler: Scheduler,
    /// How much of the log the actors have seen.
    seen: usize,
}

impl ControlPlane {
    /// Nothing happens until [`Self::react`].
    pub(super) fn new(
        host: &Host,
        config: &Config,
        world: Rc<World>,
        inventory: Inventory,
        ready_after: Duration,
    ) -> Result<Self> {
        let mut api = Api::new(world, inventory);
        taint_eviction::start(&mut api);
        Ok(Self {
            kubelet: Kubelet::start(&mut api, ready_after),
            workloads: Workloads::start(&api),
            budgets: Budgets::start(&mut api),
            scheduler: Scheduler::start(&api, host, config)?,
            seen: 0,
            api,
        })
    }

    pub(crate) fn framework(&self) -> &Framework {
        &self.scheduler.framework
    }

    pub(super) fn what_if(&mut self) -> WhatIf<'_> {
        WhatIf { api: &mut self.api, framework: &self.scheduler.framework }
    }

    /// Does all that takes no time.
    pub(super) fn react(&mut self) {
        let Self { api, kubelet, workloads, budgets, scheduler, seen } = self;
        while !api.is_exhausted() {
            if let Some(entry) = api.log.get(*seen).cloned() {
                *seen += 1;
                kubelet.observe(api, &entry);
                taint_eviction::observe(api, &entry);
                pod_gc::observe(api, &entry);
                workloads.observe(api, &entry);
                budgets.observe(api, &entry);
                scheduler.observe(api, &entry);
            } else if !(workloads.act(api) || budgets.act(api) || scheduler.act(api)) {
                break;
            }
        }
    }

    /// Like [`Self::react`], after one of many evictions in a row.
    pub(super) fn react_to_eviction(&mut self) {
        self.scheduler.queue.retries = Retries::Later;
        self.react();
        self.scheduler.queue.retries = Retries::Now;
    }

    /// Fires every timer whose time has come. Steps, cycles and scans look at the clock themselves.
    pub(super) fn fire_timers(&mut self) {
        let (api, mut fired) = (&mut self.api, 0);
        while let Some((timer, cause)) = api.timeline.pop(api.now()) {
            fired += usize::from(timer.bears_on_order());
            match timer {
                Timer::Ready(pod) => kubelet::make_ready(api, pod, cause),
                Timer::Stop(pod) => api.remove(pod, cause),
                Timer::TaintEviction(pod) => taint_eviction::evict(api, pod, cause),
                Timer::Collect(node) => pod_gc::collect(api, node, cause),
                Timer::Sync(controller) => self.workloads.enqueue(controller),
                Timer::Budgets => self.budgets.catch_up(api),
                Timer::Scheduler => self.scheduler.notice_time(cause),
                Timer::Retry(_) | Timer::NodeStart(_) | Timer::Wait(_) | Timer::NextTimedStep => {}
                Timer::Cycle | Timer::ScaleUp | Timer::ScaleDown => {}
            }
        }
        if fired > 1 {
            api.world.note_random_choice();
        }
    }
}

/// The first time after `now` that is a whole number of periods from `start`.
fn next_tick(start: Time, period: Duration, now: Time) -> Time {
    let period = Time(0).after(period).0.max(1);
    Time(now.0.saturating_add(period - now.0.saturating_sub(start.0) % period))
}
