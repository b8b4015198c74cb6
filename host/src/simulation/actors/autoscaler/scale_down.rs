//! Gives back the nodes that have long been little used, and whose pods could run elsewhere.

use std::time::Duration;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::{Context, is_expendable};
use crate::Result;
use crate::cluster::{NodeId, PodId, Time};
use crate::simulation::actors::drain::Drain;
use crate::simulation::api::Api;
use crate::simulation::log::{Cause, Change, Direction};
use crate::simulation::removal::Remover;
use crate::simulation::scenario::{AfterDrain, DrainOptions};

const MOST_EMPTY_AT_ONCE: usize = 10;
const RECHECK_AFTER: Duration = Duration::from_mins(5);
/// After so many scale-downs that had to be undone, a pool is left alone so that the run can end.
const MOST_REGRETS: usize = 3;

/// Why a node is not tried now.
#[derive(Clone, Copy)]
enum Unremovable {
    /// Its pods had nowhere to go at that time, when the log was so long.
    Unmovable(Time, usize),
    /// Its drain was blocked.
    ForGood,
}

pub(super) struct ScaleDown {
    unneeded_since: FxHashMap<NodeId, Time>,
    reprieves: FxHashMap<NodeId, Unremovable>,
    last_growth: Option<Time>,
    /// By pool.
    regrets: Vec<usize>,
    drain: Option<(NodeId, Drain)>,
}

struct Candidate {
    node: NodeId,
    pool: usize,
    pods: Vec<PodId>,
    utilization: f64,
}

impl ScaleDown {
    pub fn new(pools: usize) -> Self {
        let (unneeded_since, reprieves) = Default::default();
        Self { unneeded_since, reprieves, last_growth: None, regrets: vec![0; pools], drain: None }
    }

    pub fn notice_growth(&mut self, pool: usize, cause: Cause, now: Time) {
        self.last_growth = Some(now);
        self.regrets[pool] += usize::from(matches!(cause, Cause::ScaleDown(_)));
    }

    /// Goes on with the drain that is under way. Whether anything came of that.
    pub fn go_on(&mut self, api: &mut Api) -> bool {
        let Some((node, drain)) = &mut self.drain else { return false };
        if drain.advance(api) {
            return true;
        }
        if !drain.is_done() && !api.is_settled() {
            return false;
        }
        if api.cluster().has_node(*node) {
            self.reprieves.insert(*node, Unremovable::ForGood);
            api.uncordon(&[*node], Cause::ScaleDown(*node));
        }
        self.drain = None;
        true
    }

    /// Gives the time at which a node may be ripe though nothing happens.
    pub fn scan(
        &mut self,
        api: &mut Api,
        context: &mut Context,
        is_growing: bool,
    ) -> Result<Option<Time>> {
        let (settings, now) = (context.settings, api.now());
        let (candidates, mut spare) = self.candidates(api, context);
        let since = |node: &NodeId| self.unneeded_since.get(node).copied().unwrap_or(now);
        self.unneeded_since = candidates.iter().map(|it| (it.node, since(&it.node))).collect();
        if is_growing || self.drain.is_some() {
            return Ok(None);
        }
        let resumes = self.last_growth.map_or(now, |at| at.after(settings.delay_after_add));
        let ripe_at = |node: NodeId| {
            let rechecked = match self.reprieves.get(&node) {
                None => now,
                Some(&Unremovable::Unmovable(at, entries)) if api.log.len() > entries => {
                    at.after(RECHECK_AFTER)
                }
                Some(_) => return None,
            };
            Some(
                self.unneeded_since[&node]
                    .after(settings.unneeded_time)
                    .max(resumes)
                    .max(rechecked),
            )
        };
        let timed = candidates.into_iter().filter_map(|it| Some((ripe_at(it.node)?, it)));
        let (ripe, later): (Vec<_>, Vec<_>) = timed.partition(|(at, _)| *at <= now);
        let (empty, used): (Vec<_>, Vec<_>) =
            ripe.into_iter().map(|(_, it)| it).partition(|it| api.pods_to_move(it.node).is_empty());

        let take = |it: &Candidate| {
            spare[it.pool].checked_sub(1).map(|left| spare[it.pool] = left).is_some()
        };
        let gone = empty.into_iter().filter(take).take(MOST_EMPTY_AT_ONCE).collect_vec();
        for it in &gone {
            announce(api, context, it);
            api.remove_nodes(&[it.node], Cause::ScaleDown(it.node));
        }
        if gone.is_empty() && !used.is_empty() {
            self.drain_first_movable(api, context, &used)?;
        }
        Ok(later.into_iter().map(|(at, _)| at).min())
    }

    /// The least used first, and how many nodes each pool has above its least.
    fn candidates(&self, api: &Api, context: &Context) -> (Vec<Candidate>, Vec<usize>) {
        let (settings, members) = (context.settings, context.members(api));
        let sizes = members.iter().map(|nodes| nodes.iter().count());
        let spare =
            sizes.zip(&settings.pools).map(|(size, it)| size.saturating_sub(it.min)).collect_vec();
        let pools = members.iter().enumerate();
        let pools =
            pools.filter(|(pool, _)| spare[*pool] > 0 && self.regrets[*pool] < MOST_REGRETS);
        let nodes = pools.flat_map(|(pool, nodes)| nodes.iter().map(move |node| (pool, node)));
        let candidates = nodes.filter_map(|(pool, node)| {
            let utilization = api.cluster().utilization(node);
            let mut pods =
                (utilization < settings.utilization_threshold).then(|| api.pods_to_move(node))?;
            pods.retain(|pod| !is_expendable(api, *pod));
            let may_go = api.reason_to_stay(node, &pods, Remover::Autoscaler).is_none();
            may_go.then_some(Candidate { node, pool, pods, utilization })
        });
        (candidates.sorted_by(|a, b| a.utilization.total_cmp(&b.utilization)).collect(), spare)
    }

    fn drain_first_movable(
        &mut self,
        api: &mut Api,
        context: &mut Context,
        used: &[Candidate],
    ) -> Result<()> {
        let movable = context.what_if(api, |what_if| {
            used.iter().position(|it| {
                let others =
                    what_if.api.cluster().node_ids().filter(|node| *node != it.node).collect_vec();
                let place = |pod| what_if.framework.first_feasible(pod, &others);
                what_if.move_all((it.node, &it.pods), place).is_ok()
            })
        })?;
        let unremovable = Unremovable::Unmovable(api.now(), api.log.len());
        let unmovable = &used[..movable.unwrap_or(used.len())];
        self.reprieves.extend(unmovable.iter().map(|it| (it.node, unremovable)));
        if let Some(it) = movable.map(|place| &used[place]) {
            announce(api, context, it);
            let options = DrainOptions { then: AfterDrain::Remove, ..DrainOptions::default() };
            self.drain =
                Some((it.node, Drain::new(api, Cause::ScaleDown(it.node), vec![it.node], options)));
        }
        Ok(())
    }
}

fn announce(api: &mut Api, context: &Context, it: &Candidate) {
    let pool = context.settings.pools[it.pool].name.as_str().into();
    api.record(
        Change::Scaled { pool, direction: Direction::Down, nodes: 1 },
        Cause::ScaleDown(it.node),
    );
}
