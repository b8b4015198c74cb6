//! How one constraint's pods lie over its domains, and how many should leave each.
//!
//! Empty domains are only counted, so that a hostname constraint does not cost a step per node.

use kubetrial_guest::Domain;
use kubetrial_guest::prelude::*;

use super::constraint::Constraint;
use crate::common::home;
use crate::common::order::sort_by_rank;

/// A domain with its pods.
pub struct Group {
    pub domain: Domain,
    pub pods: Vec<Pod>,
}

pub struct Domains {
    /// The domains that have pods, smallest first. They count even without an eligible node.
    pub groups: Vec<Group>,
    /// How many domains have an eligible node and no pod.
    empty: usize,
    pods: usize,
}

impl Domains {
    pub fn new(constraint: &Constraint, pods: Vec<Pod>) -> Self {
        let Constraint { topology, eligible, .. } = constraint;
        let mut placed: Vec<(Domain, Pod)> = pods
            .into_iter()
            .filter_map(|pod| Some((topology.domain_of(home(pod))?, pod)))
            .collect();
        sort_by_rank(&mut placed, |(domain, _)| domain.index() as i64);
        let mut runs: Vec<_> = placed.chunk_by(|a, b| a.0 == b.0).collect();
        sort_by_rank(&mut runs, |run| run.len() as i64);
        let group = |run: &&[(Domain, Pod)]| Group {
            domain: run[0].0,
            pods: run.iter().map(|&(_, pod)| pod).collect(),
        };
        let groups: Vec<Group> = runs.iter().map(group).collect();

        let is_eligible = |domain: &Domain| {
            topology.nodes_in(*domain).iter().any(|&node| eligible.contains(node))
        };
        let eligible_domains = match topology.len() == topology.nodes().len() {
            true => eligible.len(),
            false => topology.domains().filter(is_eligible).count(),
        };
        let occupied = groups.iter().filter(|group| is_eligible(&group.domain)).count();
        Self { groups, empty: eligible_domains - occupied, pods: placed.len() }
    }

    pub fn fewest(&self) -> usize {
        self.groups.first().filter(|_| self.empty == 0).map_or(0, |group| group.pods.len())
    }

    pub fn skew(&self) -> i64 {
        (self.groups.last().map_or(0, |group| group.pods.len()) - self.fewest()) as i64
    }

    fn mean(&self) -> f64 {
        self.pods as f64 / (self.groups.len() + self.empty) as f64
    }

    pub fn nodes_below_mean(&self, constraint: &Constraint) -> NodeSet {
        let mut nodes = constraint.eligible.clone();
        for group in self.groups.iter().filter(|group| group.pods.len() as f64 >= self.mean()) {
            constraint.topology.nodes_in(group.domain).iter().for_each(|&node| nodes.remove(node));
        }
        nodes
    }

    /// How many pods should leave each group. Upstream sorts the domains once, then moves pods
    /// from the large end to the small end until the two meet.
    pub fn surplus(&self, max_skew: i64) -> Vec<usize> {
        // No more empty domains than there are pods can be given one.
        let empty = self.empty.min(self.pods + 1);
        let mut sizes = vec![0; empty];
        sizes.extend(self.groups.iter().map(|group| group.pods.len() as i64));
        let mut given = vec![0; sizes.len()];
        let mean = self.mean();
        let (mut small, mut large) = (0, sizes.len().saturating_sub(1));
        while small < large {
            if sizes[large] as f64 <= mean {
                large -= 1;
            }
            let excess = sizes[large] - sizes[small] - max_skew;
            let to_mean = (sizes[large] as f64 - mean).min(mean - sizes[small] as f64).ceil();
            let moved = (to_mean as i64).min((excess + 1) / 2);
            if moved <= 0 {
                small += 1;
                continue;
            }
            sizes[large] -= moved;
            sizes[small] += moved;
            given[large] += moved as usize;
        }
        given.split_off(empty)
    }
}
