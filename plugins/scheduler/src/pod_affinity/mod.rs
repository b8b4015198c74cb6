//! InterPodAffinity.

mod state;

use std::rc::Rc;

use kubetrial_guest::Topology;
use kubetrial_guest::prelude::*;

use crate::common::memo::Current;
use crate::common::{check, filter_as_batch, score_as_batch, skip_if};
use state::{AffinityState, Rule};

/// The key of a what-if's state.
const CHANGES: &str = "changes";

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
    /// What PreFilter found for the pod being scheduled. A what-if leaves this alone, and keeps
    /// its differences in the state.
    found: Option<(Pod, AffinityState)>,
    /// For a profile without PreFilter.
    current: Current<AffinityState>,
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
            found: None,
            current: Current::default(),
        })
    }
}

/// What a what-if has done to its node.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Changes {
    /// For each region, how many pods it has lost, less those that it has gained.
    losses: Vec<i64>,
    /// The anti-affinity that the added pods break.
    broken: Vec<Rule>,
}

impl Changes {
    fn read(handle: &Handle) -> Result<Self> {
        Ok(handle.read_state(CHANGES)?.map(Rc::unwrap_or_clone).unwrap_or_default())
    }
}

impl InterPodAffinity {
    fn state(&mut self, handle: &Handle, pod: Pod) -> &AffinityState {
        match &self.found {
            Some((subject, state)) if *subject == pod => state,
            _ => self.current.get(handle, pod, || AffinityState::of(handle, pod, self.hard_weight)),
        }
    }

    fn topology_scores(&mut self, handle: &Handle, pod: Pod) -> &[(Topology, Vec<i64>)] {
        let needs_own_preference = self.needs_own_preference;
        let state = self.state(handle, pod);
        if needs_own_preference && !state.has_own_preference { &[] } else { &state.topology_scores }
    }
}

impl PreFilter for InterPodAffinity {
    fn pre_filter(&mut self, handle: &Handle, pod: Pod) -> Result<PreFilterResult> {
        let (_, state) = self.found.insert((pod, AffinityState::of(handle, pod, self.hard_weight)));
        // A what-if may add a pod that the pod's own terms avoid, though none is placed now.
        skip_if(state.regions.is_empty() && pod.required_anti_affinity_terms() == 0)
    }
}

impl PreFilterExtensions for InterPodAffinity {
    fn add_pod(&mut self, handle: &Handle, pod: Pod, added: Pod, node: Node) -> Result<()> {
        self.add_pods(handle, pod, &[added], node).map(drop)
    }

    fn add_pods(&mut self, handle: &Handle, pod: Pod, added: &[Pod], node: Node) -> Result<Status> {
        let mut changes = Changes::read(handle)?;
        changes.losses.resize(self.state(handle, pod).regions.len(), 0);
        // The regions of its own affinity come first, and are the same whoever is placed.
        for (place, region) in AffinityState::among(handle, pod, added).regions.iter().enumerate() {
            match (region.rule, region.count_around(node).unwrap_or(0)) {
                (_, 0) => {}
                (Rule::Affinity, gain) => changes.losses[place] -= i64::from(gain),
                (rule, _) => changes.broken.push(rule),
            }
        }
        handle.write_state(CHANGES, &changes).map(|()| Status::SUCCESS)
    }

    fn remove_pod(&mut self, handle: &Handle, pod: Pod, removed: Pod, node: Node) -> Result<()> {
        self.remove_pods(handle, pod, &[removed], node).map(drop)
    }

    fn remove_pods(
        &mut self,
        handle: &Handle,
        pod: Pod,
        removed: &[Pod],
        node: Node,
    ) -> Result<Status> {
        let (regions, mut changes) = (&self.state(handle, pod).regions, Changes::read(handle)?);
        changes.losses.resize(regions.len(), 0);
        for (loss, region) in changes.losses.iter_mut().zip(regions) {
            *loss += i64::from(region.count_among(removed, node));
        }
        handle.write_state(CHANGES, &changes).map(|()| Status::SUCCESS)
    }
}

impl Filter for InterPodAffinity {
    filter_as_batch!();

    fn filter_nodes(&mut self, handle: &Handle, pod: Pod, nodes: &[Node]) -> Result<Statuses> {
        let (state, Changes { losses, broken }) = (self.state(handle, pod), Changes::read(handle)?);
        let loss = |place: usize| losses.get(place).copied().unwrap_or(0);
        // The first of a group of pods that want each other may go wherever the keys are.
        let is_first = state.wants_its_own_kind
            && (state.regions.iter().enumerate()).all(|(place, region)| {
                region.rule != Rule::Affinity || i64::from(region.total) == loss(place)
            });
        let mut statuses = Statuses::all(Status::SUCCESS, nodes.len());
        // Backwards, so that the first rule that fails has the last word.
        for rule in [Rule::ExistingAntiAffinity, Rule::AntiAffinity, Rule::Affinity] {
            if broken.contains(&rule) {
                statuses = Statuses::all(rule.status(), nodes.len());
            }
            for (place, region) in state.regions.iter().enumerate().filter(|it| it.1.rule == rule) {
                let (rejected, loss) = (statuses.intern(rule.status()), loss(place));
                let wants_pods = rule == Rule::Affinity;
                for (nth, &node) in nodes.iter().enumerate() {
                    let passes = match region.count_around(node).map(i64::from) {
                        None => !wants_pods,
                        Some(count) if wants_pods => count > loss || is_first,
                        Some(count) => count <= loss,
                    };
                    if !passes {
                        statuses.set_id(nth, rejected);
                    }
                }
            }
        }
        Ok(statuses)
    }
}

impl FilterNeeds for InterPodAffinity {
    fn needs(&mut self, handle: &Handle, pod: Pod) -> Result<Vec<Need>> {
        Ok(self.state(handle, pod).regions.iter().map(|region| region.need()).collect())
    }
}

impl PreScore for InterPodAffinity {
    fn pre_score(&mut self, handle: &Handle, pod: Pod, _: &[Node]) -> Result<Status> {
        skip_if(self.topology_scores(handle, pod).is_empty())
    }
}

impl Score for InterPodAffinity {
    score_as_batch!();

    fn score_nodes(&mut self, handle: &Handle, pod: Pod, nodes: &[Node]) -> Result<Vec<i64>> {
        let mut scores = vec![0; nodes.len()];
        for (topology, by_domain) in self.topology_scores(handle, pod) {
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

impl WatchNodes for InterPodAffinity {
    fn on_nodes(&mut self, _: &Handle, _: &[Node]) -> Result<()> {
        (self.found, self.current) = Default::default();
        Ok(())
    }
}
