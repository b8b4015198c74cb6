//! The disruption controller. The cluster itself keeps each budget's count of healthy pods, so what
//! is left is to count again when the number that it expects may have changed.

use std::collections::BTreeSet;
use std::time::Duration;

use itertools::Itertools;

use crate::simulation::api::{Api, Timer};
use crate::simulation::controllers::ControllerKind;
use crate::simulation::log::{Cause, Change, Entry};

pub(super) struct Budgets {
    /// The namespaces in which a workload has been scaled.
    outdated: BTreeSet<String>,
    has_new_ones: bool,
}

impl Budgets {
    /// At its first moment a run sees the budgets as the dump has them.
    pub fn start(api: &mut Api) -> Self {
        if !api.cluster().lagging_budgets().is_empty() {
            api.timeline.set(Timer::Budgets, api.now().after(Duration::from_secs(1)), Cause::Dump);
        }
        Self { outdated: BTreeSet::new(), has_new_ones: false }
    }

    pub fn observe(&mut self, api: &Api, entry: &Entry) {
        match entry.change {
            Change::Wanted { workload, .. } if entry.cause != Cause::Dump => {
                self.outdated.insert(api.controllers[workload].namespace.to_string());
            }
            Change::Objects => self.has_new_ones = true,
            _ => {}
        }
    }

    /// Whether there was anything to do.
    pub fn act(&mut self, api: &Api) -> bool {
        let budgets = match self.outdated.pop_first() {
            Some(namespace) => api.cluster().budgets_in(&namespace),
            None if std::mem::take(&mut self.has_new_ones) => {
                api.cluster().budgets_without_status()
            }
            None => return false,
        };
        budgets.into_iter().for_each(|budget| recount(api, budget));
        true
    }

    pub fn catch_up(&self, api: &Api) {
        let lagging = api.cluster().lagging_budgets();
        lagging.into_iter().for_each(|budget| recount(api, budget));
    }
}

fn recount(api: &Api, budget: usize) {
    api.world.cluster_mut().recount_budget(budget, |_, pods| {
        let workloads = pods.iter().map(|pod| api.workload_of(*pod)).unique();
        let managed = workloads
            .map(|id| &api.controllers[id])
            .filter(|it| it.kind != ControllerKind::BarePod);
        managed.map(|workload| workload.kind.has_scale().then_some(workload.wanted)).sum()
    });
}
