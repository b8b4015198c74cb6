//! The disruption controller. The cluster itself keeps each budget's count of healthy pods, so what
//! is left is to count again when the number that it expects may have changed.

use std::time::Duration;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::cluster::PodId;
use crate::simulation::api::{Api, Timer};
use crate::simulation::controllers::{ControllerId, ControllerKind};
use crate::simulation::log::{Cause, Change, Deletion, Entry};

pub(super) struct Budgets {
    /// The workloads that have been scaled, each with the budgets that have been counted since.
    scaled: FxHashMap<ControllerId, FxHashSet<usize>>,
    /// Pods of those, whose budgets may have yet to be counted.
    unseen: Vec<PodId>,
    has_new_ones: bool,
}

impl Budgets {
    /// At its first moment a run sees the budgets as the dump has them.
    pub fn start(api: &mut Api) -> Self {
        if !api.cluster().lagging_budgets().is_empty() {
            api.timeline.set(Timer::Budgets, api.now().after(Duration::from_secs(1)), Cause::Dump);
        }
        Self { scaled: FxHashMap::default(), unseen: Vec::new(), has_new_ones: false }
    }

    pub fn observe(&mut self, api: &Api, entry: &Entry) {
        match entry.change {
            Change::Wanted { workload, .. } if entry.cause != Cause::Dump => {
                self.scaled.insert(workload, FxHashSet::default());
                let members = api.controllers[workload].deployment.sets.iter().chain([&workload]);
                self.unseen.extend(members.flat_map(|it| &api.controllers[*it].pods));
            }
            Change::Created(pod) | Change::Deleted(Deletion { pod, .. })
                if self.scaled.contains_key(&api.workload_of(pod)) =>
            {
                self.unseen.push(pod);
            }
            Change::Objects => {
                // The budgets may have other numbers now.
                self.scaled.values_mut().for_each(FxHashSet::clear);
                self.has_new_ones = true;
            }
            _ => {}
        }
    }

    /// Whether there was anything to do.
    pub fn act(&mut self, api: &Api) -> bool {
        let mut budgets = Vec::new();
        for pod in self.unseen.drain(..) {
            let counted = self.scaled.entry(api.workload_of(pod)).or_default();
            let first = budgets.len();
            budgets.extend(api.cluster().budget_ids(pod).filter(|it| !counted.contains(it)));
            // A count sees a workload only through a pod that is there.
            if !api.is_gone(pod) {
                counted.extend(&budgets[first..]);
            }
        }
        if std::mem::take(&mut self.has_new_ones) {
            budgets.extend(api.cluster().budgets_without_status());
        }
        budgets.iter().unique().for_each(|budget| recount(api, *budget));
        !budgets.is_empty()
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
