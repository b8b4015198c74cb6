//! The hard constraints.

use std::rc::Rc;

use kubetrial_guest::Topology;
use kubetrial_guest::prelude::*;

use super::PodTopologySpread;
use super::constraint::{Constraint, Constraints, Strictness};
use crate::common::{filter_as_batch, skip_if};

const TOO_SKEWED: &str = "node(s) didn't match pod topology spread constraints";
const UNLABELLED: &str =
    "node(s) didn't match pod topology spread constraints (missing required label)";

/// The key of a what-if's state: for each constraint, how many pods its node has gained.
const GAINS: &str = "gains";

/// How matching pods are spread now, under each hard constraint.
pub struct Skews {
    constraints: Rc<Constraints>,
    tallies: Vec<Tally>,
}

struct Tally {
    eligible: NodeSet,
    by_domain: Vec<u32>,
    /// The two smallest counts among the eligible domains. None with fewer than `minDomains`.
    smallest: Option<[u32; 2]>,
}

impl Tally {
    fn new(handle: &Handle, constraint: &Constraint, eligible: NodeSet) -> Self {
        let counts = constraint.count(handle, &eligible);
        let domains = domains_with_any(&constraint.topology, &eligible);
        let empty_domains = std::iter::repeat_n(0, (domains - counts.len()).min(2));
        let mut smallest = [u32::MAX; 2];
        for count in counts.iter().map(|&(_, count)| count).chain(empty_domains) {
            smallest = [smallest[0].min(count), smallest[1].min(smallest[0].max(count))];
        }
        Self {
            eligible,
            by_domain: constraint.by_domain(&counts),
            smallest: (domains >= constraint.min_domains).then_some(smallest),
        }
    }

    /// How far a domain of this count is above the emptiest of the others.
    #[inline(always)]
    fn lead(&self, count: u32) -> i64 {
        let emptiest =
            self.smallest.map_or(0, |[least, next]| if count == least { next } else { least });
        i64::from(count) - i64::from(emptiest)
    }
}

/// How many domains have one of these nodes, all of which have the key.
fn domains_with_any(topology: &Topology, nodes: &NodeSet) -> usize {
    if topology.len() == topology.nodes().len() {
        return nodes.len();
    }
    let has_any = |domain| topology.nodes_in(domain).iter().any(|&node| nodes.contains(node));
    topology.domains().filter(|&domain| has_any(domain)).count()
}

impl Skews {
    fn new(handle: &Handle, pod: Pod, constraints: Rc<Constraints>) -> Self {
        let tally = |constraint: &Constraint| {
            Tally::new(handle, constraint, constraint.eligible(handle, pod, &constraints.nodes))
        };
        Self { tallies: constraints.list.iter().map(tally).collect(), constraints }
    }

    fn judge(&self, nodes: &[Node], gains: &[i64]) -> Statuses {
        let mut statuses = Statuses::all(Status::SUCCESS, nodes.len());
        let too_skewed = statuses.intern(Status::unschedulable(TOO_SKEWED));
        let unlabelled = statuses.intern(Status::unresolvable(UNLABELLED));
        // Backwards, so that the first constraint that fails has the last word.
        for (place, constraint) in self.constraints.list.iter().enumerate().rev() {
            let (tally, gain) = (&self.tallies[place], gains.get(place).copied().unwrap_or(0));
            let allowed = constraint.allowed_lead() - gain;
            for (nth, &node) in nodes.iter().enumerate() {
                match constraint.topology.domain_of(node) {
                    None => statuses.set_id(nth, unlabelled),
                    Some(domain) if tally.lead(tally.by_domain[domain.index()]) > allowed => {
                        statuses.set_id(nth, too_skewed);
                    }
                    Some(_) => {}
                }
            }
        }
        statuses
    }

    fn needs(&self, handle: &Handle) -> Vec<Need> {
        let need = |(constraint, tally): (&Constraint, &Tally)| {
            let excess =
                tally.by_domain.iter().map(|&it| tally.lead(it) - constraint.allowed_lead());
            let pods = constraint.matching(handle);
            Need::per_domain(TOO_SKEWED, &constraint.topology, excess.collect(), &pods)
        };
        self.constraints.list.iter().zip(&self.tallies).map(need).collect()
    }
}

fn read_gains(handle: &Handle) -> Result<Rc<Vec<i64>>> {
    Ok(handle.read_state(GAINS)?.unwrap_or_default())
}

impl PodTopologySpread {
    fn counted_for(&self, pod: Pod) -> Option<&Skews> {
        self.counted.as_ref().filter(|(counted, _)| *counted == pod).map(|(_, skews)| skews)
    }

    /// None for a pod without hard constraints.
    fn skews(&mut self, handle: &Handle, pod: Pod) -> Option<&Skews> {
        if self.counted_for(pod).is_some() {
            return self.counted_for(pod);
        }
        let constraints = self.constraints(handle, pod, Strictness::Hard);
        constraints.map(|it| self.recounted.get(handle, pod, || Skews::new(handle, pod, it)))
    }

    /// Like upstream, this goes by the selector alone, so that taking away a terminating pod
    /// lowers a count that it was never part of.
    fn shift(&self, handle: &Handle, pod: Pod, pods: &[Pod], node: Node, sign: i64) -> Result<()> {
        let Some(skews) = self.counted_for(pod) else { return Ok(()) };
        let mut gains = Rc::unwrap_or_clone(read_gains(handle)?);
        gains.resize(skews.tallies.len(), 0);
        for (place, constraint) in skews.constraints.list.iter().enumerate() {
            if skews.tallies[place].eligible.contains(node) {
                gains[place] += sign * constraint.matches_among(pods) as i64;
            }
        }
        handle.write_state(GAINS, &gains)
    }
}

impl PreFilter for PodTopologySpread {
    fn pre_filter(&mut self, handle: &Handle, pod: Pod) -> Result<PreFilterResult> {
        let constraints = self.constraints(handle, pod, Strictness::Hard);
        self.counted = constraints.map(|constraints| (pod, Skews::new(handle, pod, constraints)));
        skip_if(self.counted.is_none())
    }
}

impl PreFilterExtensions for PodTopologySpread {
    fn add_pod(&mut self, handle: &Handle, pod: Pod, added: Pod, node: Node) -> Result<()> {
        self.shift(handle, pod, &[added], node, 1)
    }

    fn add_pods(&mut self, handle: &Handle, pod: Pod, added: &[Pod], node: Node) -> Result<Status> {
        self.shift(handle, pod, added, node, 1).map(|()| Status::SUCCESS)
    }

    fn remove_pod(&mut self, handle: &Handle, pod: Pod, removed: Pod, node: Node) -> Result<()> {
        self.shift(handle, pod, &[removed], node, -1)
    }

    fn remove_pods(
        &mut self,
        handle: &Handle,
        pod: Pod,
        removed: &[Pod],
        node: Node,
    ) -> Result<Status> {
        self.shift(handle, pod, removed, node, -1).map(|()| Status::SUCCESS)
    }
}

impl Filter for PodTopologySpread {
    filter_as_batch!();

    fn filter_nodes(&mut self, handle: &Handle, pod: Pod, nodes: &[Node]) -> Result<Statuses> {
        Ok(match self.skews(handle, pod) {
            Some(skews) => skews.judge(nodes, &read_gains(handle)?),
            None => Statuses::all(Status::SUCCESS, nodes.len()),
        })
    }
}

impl FilterNeeds for PodTopologySpread {
    fn needs(&mut self, handle: &Handle, pod: Pod) -> Result<Vec<Need>> {
        Ok(self.skews(handle, pod).map(|skews| skews.needs(handle)).unwrap_or_default())
    }
}
