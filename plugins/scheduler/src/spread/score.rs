//! The soft constraints.

use kubetrial_guest::prelude::*;
use kubetrial_guest::{Domain, Topology};

use super::PodTopologySpread;
use super::constraint::{Constraint, HOSTNAME, Strictness};
use crate::common::{score_as_batch, skip_if};

impl PreScore for PodTopologySpread {
    fn pre_score(&mut self, handle: &Handle, pod: Pod, _: &[Node]) -> Result<Status> {
        skip_if(self.constraints(handle, pod, Strictness::Soft).is_none())
    }
}

impl Score for PodTopologySpread {
    score_as_batch!();

    fn score_nodes(&mut self, handle: &Handle, pod: Pod, nodes: &[Node]) -> Result<Vec<i64>> {
        let mut scores = vec![0; nodes.len()];
        let Some(constraints) = self.constraints(handle, pod, Strictness::Soft) else {
            return Ok(scores);
        };
        let mut scored = nodes.to_vec();
        scored.retain(|&node| constraints.nodes.contains(node));
        let mut crowding = vec![0.0; scored.len()];
        for constraint in &constraints.list {
            let (domains, counts) = match constraint.topology.key() {
                HOSTNAME => (scored.len(), counts_by_node(handle, constraint, &scored)),
                _ => {
                    let topology = &constraint.topology;
                    let eligible = constraint.eligible(handle, pod, &constraints.nodes);
                    let mut by_domain = constraint.by_domain(&constraint.count(handle, &eligible));
                    let blank = domain_of_unlabelled(topology, &constraints.nodes);
                    if let Some(blank) = blank {
                        let unlabelled = eligible - topology.nodes();
                        by_domain[blank.index()] += constraint.count_on(handle, &unlabelled);
                    }
                    let counts = counts_around(topology, &by_domain, &scored);
                    (distinct_domains(topology, blank, &scored), counts)
                }
            };
            let weight = ((domains + 2) as f64).ln();
            let floor = (constraint.max_skew - 1).max(0) as f64;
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
fn counts_around(topology: &Topology, by_domain: &[u32], nodes: &[Node]) -> Vec<Option<u32>> {
    let count = |node| topology.domain_of(node).map(|it| by_domain[it.index()]);
    nodes.iter().copied().map(count).collect()
}

/// Under the hostname key a node counts only its own pods, even if another has the same hostname.
fn counts_by_node(handle: &Handle, constraint: &Constraint, nodes: &[Node]) -> Vec<Option<u32>> {
    let topology = &constraint.topology;
    let by_domain = constraint.by_domain(&constraint.count(handle, topology.nodes()));
    let mut counts = counts_around(topology, &by_domain, nodes);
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

/// Nodes that take part without the key belong with those on which its value is empty.
fn domain_of_unlabelled(topology: &Topology, taking_part: &NodeSet) -> Option<Domain> {
    if taking_part.len() <= topology.nodes().len() {
        return None;
    }
    topology.domains().find(|&domain| topology.value(domain).is_empty())
}

/// Nodes without the key are in the `blank` domain, or else make one more.
fn distinct_domains(topology: &Topology, blank: Option<Domain>, nodes: &[Node]) -> usize {
    let mut seen = vec![false; topology.len() + 1];
    let mut distinct = 0;
    for &node in nodes {
        let place = topology.domain_of(node).or(blank).map_or(0, |domain| domain.index() + 1);
        distinct += usize::from(!std::mem::replace(&mut seen[place], true));
    }
    distinct
}
