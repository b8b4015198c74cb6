//! InterPodAffinity.

use kubetrial_guest::prelude::*;
use kubetrial_guest::values::TermKind;
use kubetrial_guest::{StatusId, TermPods, Topology};

use crate::common::memo::Current;
use crate::common::{check, filter_as_batch, score_as_batch, skip_if};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Args {
    /// What a running pod's required affinity for the pod adds to a score, from 0 to 100. 1 if
    /// left out.
    hard_pod_affinity_weight: Option<i64>,
    /// Score only pods that have preferred terms of their own.
    ignore_preferred_terms_of_existing_pods: bool,
}

pub struct InterPodAffinity {
    hard_weight: i64,
    needs_own_preference: bool,
    ties: Current<Ties>,
}

impl Plugin for InterPodAffinity {
    const DESCRIPTION: &str = "Places pods near or away from others, as the terms of either ask.";
    type Args = Args;

    fn new(args: Args, _: &Handle) -> Result<Self> {
        let hard_weight = args.hard_pod_affinity_weight.unwrap_or(1);
        check::in_range(&"hardPodAffinityWeight", hard_weight, 0, 100)?;
        Ok(Self {
            hard_weight,
            needs_own_preference: args.ignore_preferred_terms_of_existing_pods,
            ties: Current::default(),
        })
    }
}

/// Some of the domains of one topology key.
struct Region {
    topology: Topology,
    inside: Vec<bool>,
    is_empty: bool,
}

impl Region {
    fn around(handle: &Handle, key: &str, nodes: &[Node]) -> Self {
        let topology = handle.topology(key);
        let (mut inside, mut is_empty) = (vec![false; topology.len()], true);
        for &node in nodes {
            if let Some(domain) = topology.domain_of(node) {
                (inside[domain.index()], is_empty) = (true, false);
            }
        }
        Self { topology, inside, is_empty }
    }

    #[inline(always)]
    fn contains(&self, node: Node) -> bool {
        self.topology.domain_of(node).is_some_and(|domain| self.inside[domain.index()])
    }
}

/// How the pods that are placed bear on one pod.
#[derive(Default)]
struct Ties {
    /// A node must be in all of these,
    near: Vec<Region>,
    /// in none of these, by the pod's own terms,
    shunned: Vec<Region>,
    /// and in none of these, by the terms of others.
    barred: Vec<Region>,
    /// What each domain of a key adds to a raw score.
    pulls: Vec<(Topology, Vec<i64>)>,
    has_own_preference: bool,
}

impl Ties {
    fn of(handle: &Handle, pod: Pod, hard_weight: i64) -> Self {
        let own = if pod.pod_affinity_terms() > 0 { handle.affinity_targets(pod) } else { vec![] };
        let mut ties = Self { near: required_regions(handle, &own), ..Self::default() };
        for term in &own {
            match term.kind {
                TermKind::RequiredAffinity => {}
                TermKind::RequiredAntiAffinity => avoid(handle, term, &mut ties.shunned),
                _ => {
                    ties.has_own_preference = true;
                    ties.prefer(handle, term);
                }
            }
        }
        for term in &handle.affinity_holders(pod) {
            match term.kind {
                TermKind::RequiredAffinity if hard_weight == 0 => {}
                TermKind::RequiredAffinity => ties.pull(handle, term, hard_weight),
                TermKind::RequiredAntiAffinity => avoid(handle, term, &mut ties.barred),
                _ => ties.prefer(handle, term),
            }
        }
        ties
    }

    fn prefer(&mut self, handle: &Handle, term: &TermPods) {
        let sign = if term.kind == TermKind::PreferredAntiAffinity { -1 } else { 1 };
        self.pull(handle, term, sign * i64::from(term.weight));
    }

    fn pull(&mut self, handle: &Handle, term: &TermPods, weight: i64) {
        let topology = handle.topology(&term.topology_key);
        if !term.nodes.iter().any(|&node| topology.nodes().contains(node)) {
            return;
        }
        let known = self.pulls.iter().position(|(it, _)| it.key() == term.topology_key);
        let place = known.unwrap_or_else(|| {
            self.pulls.push((topology.clone(), vec![0; topology.len()]));
            self.pulls.len() - 1
        });
        let by_domain = &mut self.pulls[place].1;
        for &node in &term.nodes {
            if let Some(domain) = topology.domain_of(node) {
                by_domain[domain.index()] += weight;
            }
        }
    }
}

fn avoid(handle: &Handle, term: &TermPods, regions: &mut Vec<Region>) {
    if !term.nodes.is_empty() {
        regions.push(Region::around(handle, &term.topology_key, &term.nodes));
    }
}

/// Only a pod that matches all of the required affinity terms counts for any of them.
fn required_regions(handle: &Handle, own: &[TermPods]) -> Vec<Region> {
    let terms = || own.iter().filter(|term| term.kind == TermKind::RequiredAffinity);
    let Some(first) = terms().next() else { return Vec::new() };
    let mut placed: Vec<_> = first.pods.iter().zip(&first.nodes).collect();
    for term in terms().skip(1) {
        let mut matched = vec![false; handle.pod_count()];
        term.pods.iter().for_each(|pod| matched[pod.index()] = true);
        placed.retain(|(pod, _)| matched[pod.index()]);
    }
    let nodes: Vec<_> = placed.iter().map(|&(_, &node)| node).collect();
    let mut regions: Vec<_> =
        terms().map(|term| Region::around(handle, &term.topology_key, &nodes)).collect();
    // The first of a group of pods that want each other may go wherever the keys are.
    if regions.iter().all(|region| region.is_empty) && terms().all(|term| term.matches_subject) {
        regions.iter_mut().for_each(|region| region.inside.fill(true));
    }
    regions
}

impl InterPodAffinity {
    fn ties(&mut self, handle: &Handle, pod: Pod) -> &Ties {
        self.ties.get(handle, pod, || Ties::of(handle, pod, self.hard_weight))
    }

    fn pulls(&mut self, handle: &Handle, pod: Pod) -> &[(Topology, Vec<i64>)] {
        let needs_own_preference = self.needs_own_preference;
        let ties = self.ties(handle, pod);
        if needs_own_preference && !ties.has_own_preference { &[] } else { &ties.pulls }
    }
}

impl PreFilter for InterPodAffinity {
    fn pre_filter(&mut self, handle: &Handle, pod: Pod) -> Result<PreFilterResult> {
        let ties = self.ties(handle, pod);
        // A what-if may add a pod that the pod's own terms shun, though none is placed now.
        skip_if(
            ties.near.is_empty()
                && ties.barred.is_empty()
                && pod.required_anti_affinity_terms() == 0,
        )
    }
}

impl Filter for InterPodAffinity {
    filter_as_batch!();

    fn filter_nodes(&mut self, handle: &Handle, pod: Pod, nodes: &[Node]) -> Result<Statuses> {
        let ties = self.ties(handle, pod);
        let mut statuses = Statuses::with_capacity(nodes.len());
        let mut ids = vec![StatusId::SUCCESS; nodes.len()];
        let barred = "node(s) didn't satisfy existing pods anti-affinity rules";
        let shunned = "node(s) didn't match pod anti-affinity rules";
        let far = "node(s) didn't match pod affinity rules";
        // A later rule's status takes the place of an earlier one's.
        let rules = [
            (&ties.barred, true, Status::unschedulable(barred)),
            (&ties.shunned, true, Status::unschedulable(shunned)),
            (&ties.near, false, Status::unresolvable(far)),
        ];
        for (regions, fails_inside, status) in rules {
            for region in regions {
                let rejected = statuses.intern(status.clone());
                for (id, &node) in ids.iter_mut().zip(nodes) {
                    if region.contains(node) == fails_inside {
                        *id = rejected;
                    }
                }
            }
        }
        ids.into_iter().for_each(|id| statuses.push_id(id));
        Ok(statuses)
    }
}

impl PreScore for InterPodAffinity {
    fn pre_score(&mut self, handle: &Handle, pod: Pod, _: &[Node]) -> Result<Status> {
        skip_if(self.pulls(handle, pod).is_empty())
    }
}

impl Score for InterPodAffinity {
    score_as_batch!();

    fn score_nodes(&mut self, handle: &Handle, pod: Pod, nodes: &[Node]) -> Result<Vec<i64>> {
        let mut scores = vec![0; nodes.len()];
        for (topology, by_domain) in self.pulls(handle, pod) {
            for (score, &node) in scores.iter_mut().zip(nodes) {
                *score += topology.domain_of(node).map_or(0, |domain| by_domain[domain.index()]);
            }
        }
        let lowest = scores.iter().copied().min().unwrap_or(0);
        let range = (scores.iter().copied().max().unwrap_or(0) - lowest).max(1);
        for score in &mut scores {
            // Upstream divides first, so that 29 of 100 scores 28.
            *score = (MAX_SCORE as f64 * ((*score - lowest) as f64 / range as f64)) as i64;
        }
        Ok(scores)
    }
}
