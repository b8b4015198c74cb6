//! A pool that grows for evicted pods, shrinks, and has to grow for such pods again.

use itertools::Itertools;

use super::{Harm, HarmFinder};
use crate::simulation::log::{Cause, Change, Direction};
use crate::text::count;
use crate::trial::FindingKind;

impl HarmFinder<'_> {
    pub(super) fn autoscaler_loops(&self) -> Vec<Harm> {
        // What a step or the dump asks for is no loop, however often it comes and goes.
        let turns =
            self.history.api.log.iter().filter_map(|entry| match (&entry.change, entry.cause) {
                (
                    Change::Scaled { pool, direction, .. },
                    Cause::Eviction { .. } | Cause::ScaleDown(_),
                ) => Some((&**pool, (*direction, entry.cause))),
                _ => None,
            });
        let pools = turns.into_group_map().into_iter().sorted_by_key(|(pool, _)| *pool);
        let harms = pools.filter_map(|(pool, turns)| {
            let turns = turns.into_iter().dedup_by(|a, b| a.0 == b.0);
            let growths = turns.filter(|(direction, _)| *direction == Direction::Up).collect_vec();
            let [_, .., (_, origin)] = growths[..] else { return None };
            let cause = format!(
                "the pool {pool} grew {} and shrank in between, at last for {}",
                count(growths.len(), "time"),
                self.history.origin(origin),
            );
            Some(self.of_owner(FindingKind::AutoscalerLoop, format!("pool {pool}"), origin, cause))
        });
        harms.collect()
    }
}
