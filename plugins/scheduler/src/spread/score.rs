//! The soft constraints.

use kubetrial_guest::Topology;
use kubetrial_guest::prelude::*;

use super::PodTopologySpread;
use super::constraint::{Constraint, HOSTNAME, Strictness};
use crate::common::{score_as_batch, skip_if};

impl PreScore for PodTopologySpread {
    fn pre_score(&mut self, handle: &Handle, pod: Pod, _: &[Node]) -> Result<Status> {
        skip_if(self.constraints(handle, pod, Strictness::Soft)?.is_none())
    }
}

impl Score for PodTopologySpread {
    score_as_batch!();

    fn score_nodes(&mut self, handle: &Handle, pod: Pod, nodes: &[Node]) -> Result<Vec<i64>> {
        let mut scores = vec![0; nodes.len()];
        let Some(constraints) = self.constraints(handle, pod, Strictness::Soft)? else {
            return Ok(scores);
        };
        let mut scored = nodes.to_vec();
        scored.retain(|&node| constraints.nodes.contains(node));
        let mut crowding = vec![0.0; scored.len()];
        for constraint in &constraints.list {
            let (domains, counts) = match constraint.topology.key() {
                HOSTNAME => (scored.len(), counts_by_node(handle, constraint, &scored)),
                _ => {
                    let eligible = constraint.eligible(handle, pod, &constraints.nodes);
                    let counts = counts_by_domain(handle, constraint, &eligible, &scored);
                    (distinct_domains(&constraint.topology, &scored), counts)
                }
            };
            let (weight, floor) = (((domains + 2) as f64).ln(), (constraint.max_skew - 1) as f64);
            for (crowding, count) in crowding.iter_mut().zip(counts) {
                if let Some(count) = count {
                    *crowding += f64::from(count) * weight + floor;
                }
            }
        }
        let raw: Vec<_> = crowding.iter().map(|crowding| (crowding + 0.5) as i64).collect();
        let lowest = raw.iter().copied().min().unwrap_or(0);
        let highest = raw.iter().copied().max().unwrap_or(0);
        let mut raw = raw.into_iter();
        for (score, &node) in scores.iter_mut().zip(nodes) {
            if constraints.nodes.contains(node) {
                *score = match raw.next() {
                    Some(raw) if raw > lowest => MAX_SCORE * (highest + lowest - raw) / highest,
                    _ => MAX_SCORE,
                };
            }
        }
        Ok(scores)
    }
}

/// For each node that has the key, the matching pods in its domain.
fn counts_by_domain(
    handle: &Handle,
    constraint: &Constraint,
    eligible: &NodeSet,
    nodes: &[Node],
) -> Vec<Option<u32>> {
    let by_domain = constraint.by_domain(&constraint.count(handle, eligible));
    let count = |node| constraint.topology.domain_of(node).map(|it| by_domain[it.index()]);
    nodes.iter().copied().map(count).collect()
}

/// Under the hostname key a node counts only its own pods, even if another has the same hostname.
fn counts_by_node(handle: &Handle, constraint: &Constraint, nodes: &[Node]) -> Vec<Option<u32>> {
    let topology = &constraint.topology;
    let mut counts = counts_by_domain(handle, constraint, topology.nodes(), nodes);
    for (count, &node) in counts.iter_mut().zip(nodes) {
        if *count > Some(0)
            && topology.domain_of(node).is_some_and(|it| topology.nodes_in(it).len() > 1)
        {
            let own = constraint.count(handle, &NodeSet::from_iter([node]));
            *count = Some(own.first().map_or(0, |&(_, count)| count));
        }
    }
    counts
}

/// Nodes without the key make one more domain.
fn distinct_domains(topology: &Topology, nodes: &[Node]) -> usize {
    let mut seen = vec![false; topology.len() + 1];
    let mut distinct = 0;
    for &node in nodes {
        let place = topology.domain_of(node).map_or(0, |domain| domain.index() + 1);
        distinct += usize::from(!std::mem::replace(&mut seen[place], true));
    }
    distinct
}
