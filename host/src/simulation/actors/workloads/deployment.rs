//! Sizes a Deployment's ReplicaSets. Each look at it makes one change, after which the sets act and
//! it is looked at again.

use itertools::Itertools;

use super::{active_pods, want};
use crate::cluster::Share;
use crate::simulation::api::Api;
use crate::simulation::controllers::ControllerId;
use crate::simulation::controllers::spec::{Spec, StrategyKind};

const DEFAULT_LEEWAY: Share = Share::Percent(25);

/// How far a rollout may stray from the number of replicas.
struct RolloutBounds {
    surge: usize,
    unavailable: usize,
}

impl RolloutBounds {
    fn of(spec: &Spec, replicas: usize) -> Self {
        if spec.strategy.kind == StrategyKind::Recreate || replicas == 0 {
            return Self { surge: 0, unavailable: 0 };
        }
        let (rolling, all) = (&spec.strategy.rolling_update, replicas as i64);
        let surge = rolling.max_surge.unwrap_or(DEFAULT_LEEWAY).of(all) as usize;
        let unavailable = rolling.max_unavailable.unwrap_or(DEFAULT_LEEWAY).of_rounded_down(all);
        // With neither, nothing could ever move.
        Self { surge, unavailable: (unavailable as usize).clamp(usize::from(surge == 0), replicas) }
    }
}

struct Rollout<'a> {
    api: &'a mut Api,
    id: ControllerId,
    replicas: usize,
    bounds: RolloutBounds,
}

pub(super) fn sync(api: &mut Api, id: ControllerId) {
    let deployment = &api.controllers[id];
    if deployment.deployment.is_passive {
        let sizes = deployment.deployment.sets.iter().map(|set| api.controllers[*set].replicas);
        return want(
            api,
            id,
            deployment.spec.replicas.map_or(sizes.sum(), |_| deployment.replicas),
        );
    }
    let (replicas, spec) = (deployment.replicas, deployment.spec.clone());
    want(api, id, replicas);
    let mut rollout = Rollout { api, id, replicas, bounds: RolloutBounds::of(&spec, replicas) };
    if rollout.follow_scale(&spec) || spec.paused {
        return;
    }
    match spec.strategy.kind {
        StrategyKind::Recreate => rollout.recreate(),
        StrategyKind::RollingUpdate | StrategyKind::OnDelete => rollout.roll(),
    }
}

impl Rollout<'_> {
    fn size(&self, set: ControllerId) -> usize {
        self.api.controllers[set].replicas
    }

    fn sets(&self) -> Vec<ControllerId> {
        self.api.controllers.members_of(self.id)
    }

    fn total(&self) -> usize {
        self.sets().into_iter().map(|set| self.size(set)).sum()
    }

    /// The oldest first.
    fn old_sets(&self) -> Vec<ControllerId> {
        let newest = self.api.controllers[self.id].deployment.newest;
        self.sets().into_iter().filter(|set| Some(*set) != newest).collect()
    }

    fn newest(&mut self) -> Option<ControllerId> {
        self.api.controllers[self.id]
            .deployment
            .newest
            .or_else(|| self.api.make_replica_set(self.id))
    }

    /// Whether that is a change.
    fn resize(&mut self, set: ControllerId, replicas: usize) -> bool {
        let is_other = self.size(set) != replicas;
        if is_other {
            self.api.scale(set, replicas, self.api.controllers[self.id].cause);
        }
        is_other
    }

    fn available(&mut self, set: ControllerId) -> usize {
        let pods = active_pods(self.api, set);
        pods.into_iter().filter(|pod| self.api.is_available(*pod)).count().min(self.size(set))
    }

    /// Shares a new number of replicas among the sets that have any, in proportion.
    fn follow_scale(&mut self, spec: &Spec) -> bool {
        let state = &mut self.api.controllers[self.id].deployment;
        let earlier = std::mem::replace(&mut state.sized_for, self.replicas);
        if earlier == self.replicas {
            return false;
        }
        let (sets, newest) = (self.sets(), self.api.controllers[self.id].deployment.newest);
        let in_use = sets.iter().copied().filter(|set| self.size(*set) > 0).collect_vec();
        if in_use.len() < 2 {
            let set =
                in_use.first().copied().or(newest).or(sets.last().copied().filter(|_| spec.paused));
            return set.is_some_and(|set| self.resize(set, self.replicas));
        }
        let before = (earlier + RolloutBounds::of(spec, earlier).surge).max(1);
        let after = self.replicas + self.bounds.surge;
        let largest_first =
            in_use.into_iter().rev().sorted_by_key(|set| std::cmp::Reverse(self.size(*set)));
        let mut sizes = largest_first
            .map(|set| (set, (self.size(set) * after + before / 2) / before))
            .collect_vec();
        sizes[0].1 = after.saturating_sub(sizes[1..].iter().map(|(_, size)| size).sum());
        sizes.into_iter().filter(|(set, size)| self.resize(*set, *size)).count() > 0
    }

    fn recreate(&mut self) {
        let old = self.old_sets();
        old.iter().for_each(|set| _ = self.resize(*set, 0));
        let mut pods = old.iter().flat_map(|set| &self.api.controllers[*set].pods);
        if pods.all(|pod| self.api.pod_record(*pod).is_finished())
            && let Some(newest) = self.newest()
        {
            self.resize(newest, self.replicas);
        }
    }

    fn roll(&mut self) {
        let Some(newest) = self.newest() else { return };
        let room = (self.replicas + self.bounds.surge).saturating_sub(self.total());
        if self.resize(newest, (self.size(newest) + room).min(self.replicas)) {
            return;
        }
        let old = self.old_sets().into_iter().filter(|set| self.size(*set) > 0).collect_vec();
        if old.is_empty() {
            return;
        }
        // New pods that are not available yet give no leave to take old ones away.
        let (floor, new_available) =
            (self.replicas - self.bounds.unavailable, self.available(newest));
        let mut leave = (self.total() - self.size(newest) + new_available).saturating_sub(floor);
        let old = old.into_iter().map(|set| (set, self.available(set))).collect_vec();
        let all_available =
            new_available + old.iter().map(|(_, available)| available).sum::<usize>();
        let mut spare = all_available.saturating_sub(floor);
        for (set, available) in old {
            let unhealthy = (self.size(set) - available).min(leave);
            let healthy = (self.size(set) - unhealthy).min(spare);
            (leave, spare) = (leave - unhealthy, spare - healthy);
            self.resize(set, self.size(set) - unhealthy - healthy);
        }
    }
}
