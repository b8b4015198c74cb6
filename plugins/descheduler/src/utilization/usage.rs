//! How full nodes are, and where that is read from.

use kubetrial_guest::prelude::*;

use super::{Limits, percentages};

/// The resource that stands for a Prometheus query, of which every node has 100.
pub const METRIC_RESOURCE: &str = "MetricResource";

pub enum Source {
    Requests,
    Metrics,
    /// With its query.
    Prometheus(String),
}

/// One node's use and capacity of each tracked resource.
pub struct Load {
    pub node: Node,
    pub used: Vec<i64>,
    capacity: Vec<Option<i64>>,
}

impl Source {
    pub fn loads(
        &self,
        handle: &Handle,
        nodes: &[Node],
        resources: &[Resource],
    ) -> Result<Vec<Load>> {
        let mut loads: Vec<Load> = (nodes.iter())
            .map(|&node| Load { node, used: Vec::new(), capacity: Vec::new() })
            .collect();
        let sampled = self.sampled(handle)?;
        for &resource in resources {
            let is_metric = resource.name() == METRIC_RESOURCE;
            let allocatable = NodeNumber::Allocatable(resource).column();
            for Load { node, used, capacity } in &mut loads {
                let node = *node;
                let amount = match self {
                    Self::Prometheus(_) => sampled.get(node.index()).copied().flatten(),
                    Self::Metrics if resource != Resource::PODS => node.usage(resource),
                    _ => Some(node.requested(resource)),
                };
                used.push(
                    amount.ok_or_else(|| anyhow!("node {node} has no metric for {resource}"))?,
                );
                capacity.push(match allocatable.get(node) {
                    _ if is_metric => Some(100),
                    None if lists_nothing_allocatable(node) => {
                        NodeNumber::Capacity(resource).column().get(node)
                    }
                    amount => amount,
                });
            }
        }
        Ok(loads)
    }

    /// The samples as whole percentages, by node id.
    fn sampled(&self, handle: &Handle) -> Result<Vec<Option<i64>>> {
        let mut percents = Vec::new();
        let Self::Prometheus(query) = self else { return Ok(percents) };
        for (node, value) in handle.query_prometheus(query)? {
            ensure!((0.0..=1.0).contains(&value), "the sample for node {node} is not from 0 to 1");
            percents.resize(percents.len().max(node.index() + 1), None);
            percents[node.index()] = Some((value * 100.0) as i64);
        }
        Ok(percents)
    }

    /// What evicting a pod frees of a resource, if that is known.
    pub fn share(&self, pod: Pod, resource: Resource) -> Option<i64> {
        match self {
            Self::Prometheus(_) => None,
            _ if resource == Resource::PODS => Some(1),
            Self::Metrics => pod.usage(resource),
            Self::Requests => Some(pod.request(resource)),
        }
    }
}

fn lists_nothing_allocatable(node: Node) -> bool {
    ![Resource::CPU, Resource::MEMORY, Resource::PODS, Resource::EPHEMERAL_STORAGE]
        .into_iter()
        .any(|resource| node.offers(resource))
}

impl Load {
    /// How full it is of the resource at this place, if it has that resource.
    pub fn percent(&self, place: usize) -> Option<f64> {
        let capacity = self.capacity[place]?;
        Some(if capacity > 0 { self.used[place] as f64 / capacity as f64 * 100.0 } else { 0.0 })
    }

    /// The place of the first resource that is above its limit.
    pub fn first_above(&self, limits: &Limits) -> Option<usize> {
        (0..limits.len()).find(|&place| {
            limits[place].is_some_and(|limit| self.percent(place).unwrap_or(0.0) > limit)
        })
    }

    /// How much of a resource it may hold under a limit; without one, all that it has.
    pub fn ceiling(&self, place: usize, limits: &Limits) -> i64 {
        let capacity = self.capacity[place].unwrap_or(0);
        limits[place].map_or(capacity, |percent| (percent * 0.01 * capacity as f64) as i64)
    }

    /// Upstream orders nodes by this sum of millicores, bytes and pods.
    pub fn bulk(&self) -> i64 {
        self.used.iter().fold(0, |sum, &amount| sum.saturating_add(amount))
    }

    /// How full it is of the resources that have a limit, in words.
    pub fn describe(&self, resources: &[Resource], limits: &Limits) -> String {
        let percent = |place: usize| limits[place].and(self.percent(place));
        let known = percentages(resources, &(0..limits.len()).map(percent).collect::<Vec<_>>());
        // Upstream counts a node that lacks a resource as using none of it.
        let lacking =
            (0..limits.len()).filter(|&place| limits[place].is_some() && percent(place).is_none());
        let lacking = lacking.map(|place| format!("no {}", resources[place]));
        let parts: Vec<_> =
            [known].into_iter().filter(|it| !it.is_empty()).chain(lacking).collect();
        parts.join(", ")
    }
}
