//! Evicts from source nodes while the destinations, taken together, have room.

use kubetrial_guest::prelude::*;

use super::Limits;
use super::usage::{Load, Source};
use crate::common::order::sort_least_important_first;
use crate::common::scope::{Scope, is_unfinished};
use crate::common::sweep::Sweep;
use crate::common::{remark_on, require};

/// How far a source node is drained.
#[derive(Clone, Copy, PartialEq)]
pub enum Until {
    WithinTargets,
    Empty,
}

pub struct Drain<'a> {
    pub handle: &'a Handle,
    pub source: &'a Source,
    pub resources: &'a [Resource],
    /// How full a destination may get.
    pub targets: &'a Limits,
    pub until: Until,
    pub per_node: Option<u64>,
    pub scope: &'a mut Scope,
    /// A further test of the plugin's own.
    pub picks: &'a dyn Fn(Pod) -> Result<bool>,
    pub reason: &'a dyn Fn(&Load) -> String,
}

/// What the destinations can still take.
struct Room {
    nodes: NodeSet,
    amounts: Vec<i64>,
    tolerated: ByClass<bool>,
    has_turned_a_pod_away: bool,
}

impl Room {
    fn exhausted(&self) -> Option<usize> {
        self.amounts.iter().position(|&amount| amount <= 0)
    }

    /// Upstream wants every taint of some destination tolerated, even PreferNoSchedule, by no fewer
    /// tolerations than there are taints.
    fn is_tolerated_by(&mut self, handle: &Handle, pod: Pod) -> bool {
        *self.tolerated.get_or_insert_with(pod.class(PodValue::Tolerations), || {
            let tolerations = pod.tolerations().len();
            let tolerated = handle.tolerated_nodes(pod, Effects::ALL) & &self.nodes;
            let is_tolerated = tolerated.iter().any(|node| node.taints().len() <= tolerations);
            self.has_turned_a_pod_away |= !is_tolerated;
            is_tolerated
        })
    }
}

impl Drain<'_> {
    /// Drains the sources in order.
    pub fn run(&mut self, sources: &[&Load], destinations: &[Load]) -> Result<()> {
        let spare = |place| {
            destinations.iter().fold(0i64, |sum, load| {
                sum.saturating_add(
                    load.ceiling(place, self.targets).saturating_sub(load.used[place]),
                )
            })
        };
        let mut room = Room {
            nodes: destinations.iter().map(|load| load.node).collect(),
            amounts: (0..self.resources.len()).map(spare).collect(),
            tolerated: ByClass::new(),
            has_turned_a_pod_away: false,
        };
        if let Some(place) = room.exhausted() {
            let resource = self.resources[place];
            self.handle.note(&format!("the destination nodes have no {resource} to spare"));
        }
        let mut sweep = Sweep::new(self.handle, Aim::Move);
        for load in sources {
            self.drain(load, &mut room, &mut sweep)?;
        }
        if room.has_turned_a_pod_away {
            self.handle.note(
                "pods were passed over that lack a toleration for each taint of a destination node",
            );
        }
        Ok(())
    }

    fn drain(&mut self, load: &Load, room: &mut Room, sweep: &mut Sweep) -> Result<()> {
        let handle = self.handle;
        let mut used = load.used.clone();
        let on_node = load.node.pods();
        if let Some(why) = self.reason_to_stop(load, &used, room, 0) {
            remark_on(handle, &on_node, || why);
            return Ok(());
        }
        let mut pods = Vec::new();
        for pod in on_node {
            if is_unfinished(handle, pod)
                && self.scope.requires(handle, pod)
                && require(
                    handle,
                    pod,
                    room.is_tolerated_by(handle, pod),
                    || "does not tolerate all taints of any destination node",
                )
                && sweep.has_room_for(pod)
                && (self.picks)(pod)?
            {
                pods.push(pod);
            }
        }
        let mut pods = handle.evictor().filtered(&pods);
        sort_least_important_first(&mut pods);
        let reason = (self.reason)(load);
        let mut evicted = 0;
        for (turn, &pod) in pods.iter().enumerate() {
            if let Some(why) = self.reason_to_stop(load, &used, room, evicted) {
                remark_on(handle, &pods[turn..], || why);
                break;
            }
            let shares: Option<Vec<i64>> =
                self.resources.iter().map(|&resource| self.source.share(pod, resource)).collect();
            let is_measured = shares.is_some() || matches!(self.source, Source::Prometheus(_));
            if require(handle, pod, is_measured, || "has no metrics")
                && sweep.has_room_for(pod)
                && handle.evictor().pre_eviction_filter(pod)
                && sweep.evict(pod, &reason)
            {
                evicted += 1;
                for (place, share) in shares.into_iter().flatten().enumerate() {
                    used[place] = used[place].saturating_sub(share);
                    room.amounts[place] = room.amounts[place].saturating_sub(share);
                }
            }
        }
        Ok(())
    }

    /// This is asked before each pod, so the last one may overshoot the room.
    fn reason_to_stop(
        &self,
        load: &Load,
        used: &[i64],
        room: &Room,
        evicted: u64,
    ) -> Option<String> {
        let is_within = |place: usize| used[place] <= load.ceiling(place, self.targets);
        if self.until == Until::WithinTargets && (0..used.len()).all(is_within) {
            return Some("its node was within targetThresholds before its turn".into());
        }
        if let Some(place) = room.exhausted() {
            let resource = self.resources[place];
            return Some(format!("the destination nodes had no {resource} left at its turn"));
        }
        match self.per_node {
            Some(limit) if evicted >= limit => {
                Some("evictionLimits.node was reached before its turn".into())
            }
            // What a pod adds to the query is unknown, so there is no telling when to stop.
            None if evicted > 0 && matches!(self.source, Source::Prometheus(_)) => {
                Some("only one pod a node is evicted by a Prometheus query".into())
            }
            _ => None,
        }
    }
}
