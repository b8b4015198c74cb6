//! NodeResourcesBalancedAllocation.

use kubetrial_guest::prelude::*;

use super::last_results::LastResults;
use super::{Family, ResourceSpec, weighted};
use crate::common::{score_as_batch, skip_if};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Args {
    /// What to keep in balance; cpu and memory if left out. Every weight must be 1.
    resources: Vec<ResourceSpec>,
}

pub struct NodeResourcesBalancedAllocation {
    resources: Vec<(Resource, Family, i64)>,
    /// From 1.36 the score is what the pod does to the balance, and not the balance.
    scores_change: bool,
    last: LastResults,
}

impl Plugin for NodeResourcesBalancedAllocation {
    const DESCRIPTION: &str = "Prefers nodes whose resources would be taken in equal shares.";
    type Args = Args;

    fn new(Args { resources }: Args, handle: &Handle) -> Result<Self> {
        for (place, spec) in resources.iter().enumerate() {
            let repeated = resources[..place].iter().any(|earlier| earlier.name == spec.name);
            ensure!(!repeated, "resources[{place}].name: {:?} is listed twice", spec.name);
            ensure!(spec.weight() == 1, "resources[{place}].weight: must be 1");
        }
        let scores_change = handle.kubernetes_minor_version() >= 36;
        Ok(Self { resources: weighted(&resources), scores_change, last: LastResults::default() })
    }
}

impl NodeResourcesBalancedAllocation {
    fn asks_for_nothing(&self, pod: Pod) -> bool {
        self.resources.iter().all(|&(resource, ..)| pod.request(resource) == 0)
    }
}

impl PreScore for NodeResourcesBalancedAllocation {
    fn pre_score(&mut self, _: &Handle, pod: Pod, _: &[Node]) -> Result<Status> {
        skip_if(self.asks_for_nothing(pod))
    }
}

impl Score for NodeResourcesBalancedAllocation {
    score_as_batch!();

    fn score_nodes(&mut self, handle: &Handle, pod: Pod, nodes: &[Node]) -> Result<Vec<i64>> {
        if self.asks_for_nothing(pod) {
            return Ok(vec![0; nodes.len()]);
        }
        let requests = self.resources.iter().filter_map(|&(resource, family, _)| {
            Some((resource, pod.request(resource))).filter(|it| family.is_scored(it.1))
        });
        let requests: Vec<_> = requests.collect();
        let work_out = |nodes: &[Node]| scores(&requests, nodes, self.scores_change);
        Ok(self.last.get(handle, &requests, nodes, |_| true, work_out))
    }
}

impl WatchNodes for NodeResourcesBalancedAllocation {
    fn on_nodes(&mut self, _: &Handle, _: &[Node]) -> Result<()> {
        self.last = LastResults::default();
        Ok(())
    }
}

fn scores(requests: &[(Resource, i64)], nodes: &[Node], scores_change: bool) -> Vec<i64> {
    let columns = requests.iter().map(|&(resource, request)| {
        (request, NodeNumber::Held(resource).column(), NodeNumber::Allocatable(resource).column())
    });
    let columns: Vec<_> = columns.collect();
    let mut loads: Vec<_> = (columns.iter())
        .map(|(request, held, allocatable)| Load {
            request: *request,
            held: held.as_slice(),
            allocatable: allocatable.as_slice(),
        })
        .collect();
    let mut scores = balances(&loads, nodes);
    if scores_change {
        const HALF: i64 = MAX_SCORE / 2;
        loads.iter_mut().for_each(|load| load.request = 0);
        for (score, before) in scores.iter_mut().zip(balances(&loads, nodes)) {
            *score = HALF + (HALF + *score - before) / 2;
        }
    }
    scores
}

fn balances(loads: &[Load], nodes: &[Node]) -> Vec<i64> {
    let mut scores = vec![0; nodes.len()];
    if let [first, second] = loads[..] {
        for (score, &node) in scores.iter_mut().zip(nodes) {
            *score = match (first.share(node), second.share(node)) {
                (Some(first), Some(second)) => evenness(deviation(&[first, second])),
                _ => MAX_SCORE,
            };
        }
        return scores;
    }
    let mut shares = Vec::new();
    for (score, &node) in scores.iter_mut().zip(nodes) {
        shares.clear();
        shares.extend(loads.iter().filter_map(|load| load.share(node)));
        *score = evenness(deviation(&shares));
    }
    scores
}

#[derive(Clone, Copy)]
struct Load<'a> {
    request: i64,
    held: &'a [i64],
    allocatable: &'a [i64],
}

impl Load<'_> {
    /// How much of the resource would be taken, if the node has any.
    #[inline(always)]
    fn share(self, node: Node) -> Option<f64> {
        let allocatable = self.allocatable[node.index()];
        if allocatable <= 0 {
            return None;
        }
        let taken = self.held[node.index()].min(allocatable - self.request) + self.request;
        Some(taken as f64 / allocatable as f64)
    }
}

#[inline(always)]
fn evenness(deviation: f64) -> i64 {
    ((1.0 - deviation) * MAX_SCORE as f64) as i64
}

#[inline(always)]
fn deviation(shares: &[f64]) -> f64 {
    match shares {
        [] | [_] => 0.0,
        [first, second] => ((first - second) / 2.0).abs(),
        _ => {
            let count = shares.len() as f64;
            let mean = shares.iter().sum::<f64>() / count;
            (shares.iter().map(|share| (share - mean) * (share - mean)).sum::<f64>() / count).sqrt()
        }
    }
}
