//! Orders nodes for the pods that a new node would take.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::{Context, is_expendable};
use crate::Result;
use crate::cluster::{Draft, NodeId, NodeSet, PodId, PodRecord, Resource, Time};
use crate::scheduler::Outcome;
use crate::simulation::api::{Api, Timer};
use crate::simulation::log::{Cause, Change, Direction};
use crate::simulation::what_if::WhatIf;

/// One sort of node that a pool can add.
struct Template {
    pool: usize,
    like: NodeId,
    /// The pods that each such node runs.
    daemons: Vec<PodRecord>,
    /// What it has left beside those.
    free: BTreeMap<Resource, i64>,
    /// How many the pool has or has ordered.
    count: usize,
}

#[derive(Clone, Copy)]
struct Order {
    template: usize,
    cause: Cause,
}

pub(super) struct ScaleUp {
    templates: Vec<Template>,
    /// The nodes that are starting, with the time at which each is ready.
    starting: Vec<(Time, Order)>,
}

/// The pods that the scheduler has found no node for, and that are worth one.
pub(super) fn waiting_pods(api: &Api) -> impl Iterator<Item = PodId> {
    let cluster = api.cluster();
    (0..cluster.pod_count() as u32).map(PodId).filter(move |pod| {
        cluster.is_unscheduled(*pod)
            && cluster.pod_record(*pod).is_active()
            && cluster.pod_record(*pod).traits.gates.is_empty()
            && !is_expendable(api, *pod)
            && !api.controllers[api.pod(*pod).controller].kind.is_per_node()
    })
}

impl Template {
    fn new(api: &Api, pool: usize, like: NodeId, count: usize) -> Self {
        let daemons = api.daemons_on(like).into_iter().map(|pod| api.pod_record(pod).clone());
        Self { pool, like, daemons: daemons.collect(), free: api.room_when_empty(like), count }
    }

    /// The share of its cpu, and then of its memory, that the pod would leave idle. None if the pod
    /// is too large.
    fn waste(&self, pod: &PodRecord) -> Option<[i64; 2]> {
        let free = |resource: &Resource| self.free.get(resource).copied().unwrap_or_default();
        let idle = |resource: &Resource| free(resource) - pod.demand(resource).held;
        // Another resource may be the business of a plugin, and not of the node's status.
        let shares = [Resource::Cpu, Resource::Memory].map(|it| {
            Some(idle(&it)).filter(|idle| *idle >= 0).map(|idle| idle / (free(&it) / 100).max(1))
        });
        Some([shares[0]?, shares[1]?])
    }

    fn add_to(&self, api: &mut Api) -> Option<NodeId> {
        let node = api.add_nodes_like(self.like, 1, Cause::Dump).pop()?;
        let cluster = &mut *api.world.cluster_mut();
        let node_name = cluster.node_record(node).name.clone();
        for daemon in &self.daemons {
            let name = format!("{}-{node_name}", daemon.name);
            let record = cluster.copy_of(daemon.clone(), &name, api.now());
            cluster.add_pod(Draft { record, node_name: node_name.clone() });
        }
        Some(node)
    }
}

impl ScaleUp {
    /// A pool has a template for each zone and instance type among its nodes.
    pub fn new(api: &Api, members: &[NodeSet]) -> Self {
        let cluster = api.cluster();
        let sort_of = |node: &NodeId| {
            let labels = &cluster.node_record(*node).labels;
            ["topology.kubernetes.io/zone", "node.kubernetes.io/instance-type"]
                .map(|it| labels.get(it))
        };
        let templates = members.iter().enumerate().flat_map(|(pool, nodes)| {
            let sorts = nodes.iter().into_group_map_by(sort_of).into_values().sorted();
            sorts.map(move |nodes| {
                let like = nodes.iter().find(|node| api.is_node_up(**node)).unwrap_or(&nodes[0]);
                Template::new(api, pool, *like, nodes.len())
            })
        });
        Self { templates: templates.collect(), starting: Vec::new() }
    }

    pub fn is_under_way(&self) -> bool {
        !self.starting.is_empty()
    }

    /// Whether any node was due.
    pub fn start_nodes(&mut self, api: &mut Api) -> bool {
        let due = self.starting.extract_if(.., |(at, _)| *at <= api.now()).collect_vec();
        for orders in due.chunk_by(|a, b| a.1.template == b.1.template) {
            let Order { template, cause } = orders[0].1;
            api.add_nodes_like(self.templates[template].like, orders.len(), cause);
        }
        if let Some((at, order)) = self.starting.iter().min_by_key(|(at, _)| *at) {
            api.timeline.set(Timer::NodeStart(Cause::Dump), *at, order.cause);
        }
        !due.is_empty()
    }

    /// Gives the pools that grow, each with what began that.
    pub fn scan(&mut self, api: &mut Api, context: &mut Context) -> Result<Vec<(usize, Cause)>> {
        let pools = &context.settings.pools;
        let sizes = context.members(api).into_iter().map(|nodes| nodes.iter().count());
        let mut room =
            pools.iter().zip(sizes).map(|(it, size)| it.max.saturating_sub(size)).collect_vec();
        for (_, order) in &self.starting {
            let pool = self.templates[order.template].pool;
            room[pool] = room[pool].saturating_sub(1);
        }
        let mut pods = waiting_pods(api).collect_vec();
        pods.retain(|pod| !self.choices(&api.pod_record(*pod), &room).is_empty());
        pods.sort_by_cached_key(|pod| {
            Reverse((
                api.cluster().priority_of(*pod),
                api.pod_record(*pod).demand(&Resource::Cpu).held,
            ))
        });
        if pods.is_empty() {
            return Ok(Vec::new());
        }
        let orders = context.what_if(api, |what_if| self.plan(what_if, &pods, room))?;
        let by_pool = orders.into_iter().into_group_map_by(|it| self.templates[it.template].pool);
        let grown = by_pool.into_iter().sorted_by_key(|(pool, _)| *pool).map(|(pool, orders)| {
            let cause = orders.iter().fold(Cause::Dump, |cause, order| cause.or(order.cause));
            let (name, nodes) = (pools[pool].name.as_str().into(), orders.len());
            api.record(Change::Scaled { pool: name, direction: Direction::Up, nodes }, cause);
            let ready_at = api.now().after(pools[pool].startup_delay);
            self.starting.extend(orders.into_iter().map(|order| (ready_at, order)));
            (pool, cause)
        });
        Ok(grown.collect())
    }

    /// The templates that are large enough, the least wasteful first, and then the rarest.
    fn choices(&self, pod: &PodRecord, room: &[usize]) -> Vec<usize> {
        let open = self.templates.iter().enumerate().filter(|(_, it)| room[it.pool] > 0);
        let ranked = open.filter_map(|(place, it)| Some((it.waste(pod)?, it.count, place)));
        ranked.sorted().map(|(.., place)| place).collect()
    }

    /// Puts each pod on the first node that takes it, and adds a node where there is none.
    fn plan(&mut self, what_if: &mut WhatIf, pods: &[PodId], mut room: Vec<usize>) -> Vec<Order> {
        let WhatIf { api, framework } = what_if;
        api.remove_victims();
        self.starting.iter().for_each(|(_, order)| _ = self.templates[order.template].add_to(api));
        let mut nodes = api.cluster().node_ids().collect_vec();
        let (mut orders, mut of_no_use) = (Vec::new(), FxHashSet::default());
        for &pod in pods.iter().filter(|pod| framework.has_profile_for(**pod)) {
            let first_among = |nodes: &[NodeId]| match framework.first_feasible(pod, nodes).outcome
            {
                Outcome::Placed(node) => Some(node),
                _ => None,
            };
            let (record, cause) = (api.pod_record(pod).clone(), api.pod(pod).cause);
            // The claims of a StatefulSet's pods differ, and so do their classes.
            let class = |template| (record.equivalence_class(), template);
            let choices = self.choices(&record, &room);
            let on_new_node = || {
                choices.into_iter().find_map(|place| {
                    let template = &mut self.templates[place];
                    let is_untried = !of_no_use.contains(&class(place));
                    let node = is_untried.then(|| template.add_to(api))??;
                    if first_among(&[node]).is_none() {
                        of_no_use.insert(class(place));
                        api.remove_nodes(&[node], cause);
                        return None;
                    }
                    (template.count, room[template.pool]) =
                        (template.count + 1, room[template.pool] - 1);
                    orders.push(Order { template: place, cause });
                    Some(node)
                })
            };
            let known = first_among(&nodes);
            let Some(node) = known.or_else(on_new_node) else { continue };
            nodes.splice(0..0, known.is_none().then_some(node));
            api.world.cluster_mut().bind(pod, node);
        }
        orders
    }
}
