//! A node autoscaler in the manner of cluster-autoscaler. Scans that could find nothing new are
//! skipped.

mod scale_down;
mod scale_up;

use std::time::Duration;

use itertools::Itertools;

use self::scale_down::ScaleDown;
use self::scale_up::ScaleUp;
use super::next_tick;
use crate::cluster::{NodeSet, PodId, Time};
use crate::sandbox::Failure;
use crate::scheduler::Config;
use crate::simulation::api::{Api, Timer};
use crate::simulation::log::{Cause, Change, Entry};
use crate::simulation::pools::Autoscaler;
use crate::simulation::what_if::WhatIf;
use crate::{Host, Result};

const SCAN_INTERVAL: Duration = Duration::from_secs(10);
/// A pod of lower priority gets no node added, and keeps none.
const EXPENDABLE_BELOW: i32 = -10;

/// What both directions go by.
struct Context<'a> {
    settings: &'a Autoscaler,
    scheduler: (&'a Host, &'a Config),
    failures: Vec<Failure>,
}

pub(in crate::simulation) struct Scaling<'a> {
    context: Context<'a>,
    up: ScaleUp,
    down: ScaleDown,
    start: Time,
    next_scan: Option<Time>,
    /// How much of the log it has seen.
    seen: usize,
    /// Since the last scan, a pod has been turned down or the nodes have changed.
    may_need_nodes: bool,
}

impl Context<'_> {
    fn members(&self, api: &Api) -> Vec<NodeSet> {
        self.settings.pools.iter().map(|pool| api.cluster().select_nodes(&pool.selector)).collect()
    }

    fn what_if<T>(&mut self, api: &Api, ask: impl FnOnce(&mut WhatIf) -> T) -> Result<T> {
        api.what_if(self.scheduler, &mut self.failures, ask)
    }

    fn check_pools(&self, api: &Api) -> Result<()> {
        let (cluster, members) = (api.cluster(), self.members(api));
        let pools = self.settings.pools.iter().zip(&members);
        if let Some((pool, _)) = pools.clone().find(|(_, nodes)| nodes.iter().next().is_none()) {
            let error =
                pool.written.get("selector").error("no node matches, so none can be copied");
            return Err(error.help(cluster.hint_for(&pool.selector)).into());
        }
        for ((first, nodes), (second, others)) in pools.tuple_combinations() {
            if let Some(node) = nodes.iter().find(|node| others.contains(*node)) {
                let (node, pool) = (&cluster.node_record(node).name, &first.name);
                let error = second.written.error(format_args!("{node} is in the pool {pool} too"));
                return Err(error.help("give each pool nodes of its own").into());
            }
        }
        Ok(())
    }
}

fn is_expendable(api: &Api, pod: PodId) -> bool {
    api.cluster().priority_of(pod) < EXPENDABLE_BELOW
}

impl<'a> Scaling<'a> {
    pub fn new(
        settings: &'a Autoscaler,
        scheduler: (&'a Host, &'a Config),
        api: &Api,
    ) -> Result<Self> {
        let context = Context { settings, scheduler, failures: Vec::new() };
        context.check_pools(api)?;
        Ok(Self {
            up: ScaleUp::new(api, &context.members(api)),
            down: ScaleDown::new(settings.pools.len()),
            context,
            start: api.now(),
            next_scan: Some(api.now()),
            seen: 0,
            may_need_nodes: false,
        })
    }

    /// Whether it did anything.
    pub fn advance(&mut self, api: &mut Api) -> Result<bool> {
        if self.up.start_nodes(api) || self.down.go_on(api) {
            return Ok(true);
        }
        let (news, now) = (&api.log[self.seen..], api.now());
        let bears_on_growth =
            |it: &Entry| matches!(it.change, Change::Unschedulable { .. } | Change::Node(..));
        self.may_need_nodes |= news.iter().any(bears_on_growth);
        let next_tick = |after| next_tick(self.start, SCAN_INTERVAL, after);
        let soon = (!news.is_empty()).then(|| next_tick(now));
        (self.next_scan, self.seen) = (self.next_scan.into_iter().chain(soon).min(), api.log.len());
        if self.next_scan.take_if(|at| *at <= now).is_some() {
            if std::mem::take(&mut self.may_need_nodes) {
                for (pool, cause) in self.up.scan(api, &mut self.context)? {
                    self.down.notice_growth(pool, cause, now);
                }
            }
            let ripe = self.down.scan(api, &mut self.context, self.up.is_under_way())?;
            self.next_scan = ripe.map(|at| next_tick(Time(at.0 - 1).max(now)));
            return Ok(true);
        }
        // A step has to wait for a node that may come, but not for one that may go.
        let is_awaited = self.may_need_nodes && scale_up::waiting_pods(api).next().is_some();
        let (timer, other) = match is_awaited {
            true => (Timer::ScaleUp, Timer::ScaleDown),
            false => (Timer::ScaleDown, Timer::ScaleUp),
        };
        api.timeline.cancel(other);
        match self.next_scan {
            Some(at) => api.timeline.set(timer, at, Cause::Dump),
            None => api.timeline.cancel(timer),
        }
        Ok(false)
    }

    /// How plugins failed while it asked them.
    pub fn finish(self) -> Vec<Failure> {
        let failures = self.context.failures.into_iter();
        failures.unique_by(|it| (it.plugin.clone(), it.point, it.message.clone())).collect()
    }
}
