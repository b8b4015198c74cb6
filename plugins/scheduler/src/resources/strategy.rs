//! NodeResourcesFit's score.

use kubetrial_guest::prelude::*;

use super::{Family, ResourceSpec, weighted};
use crate::common::check;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Args {
    #[serde(rename = "type")]
    kind: Kind,
    /// What is scored, with weights from 1 to 100; cpu and memory if left out.
    #[serde(default)]
    resources: Vec<ResourceSpec>,
    requested_to_capacity_ratio: Option<Ratio>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
enum Kind {
    #[default]
    LeastAllocated,
    MostAllocated,
    RequestedToCapacityRatio,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Ratio {
    /// The corners of a line, by rising utilization.
    shape: Vec<Corner>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Corner {
    /// From 0 to 100.
    pub utilization: i64,
    /// From 0 to 10.
    pub score: i64,
}

const SHAPE_KEY: &str = "scoringStrategy.requestedToCapacityRatio.shape";
const MAX_CORNER_SCORE: i64 = 10;

pub struct Strategy {
    kind: Kind,
    resources: Vec<(Resource, Family, i64)>,
    /// For RequestedToCapacityRatio, the score at each whole percentage.
    curve: Vec<u32>,
}

impl Strategy {
    pub fn new(args: Args) -> Result<Self> {
        for (place, spec) in args.resources.iter().enumerate() {
            let key = format!("scoringStrategy.resources[{place}].weight");
            check::in_range(&key, spec.weight(), 1, 100)?;
        }
        let curve = match args.requested_to_capacity_ratio {
            None if args.kind != Kind::RequestedToCapacityRatio => Vec::new(),
            ratio => curve(SHAPE_KEY, &ratio.unwrap_or_default().shape)?,
        };
        Ok(Self { kind: args.kind, resources: weighted(&args.resources), curve })
    }

    /// All that the scores go by of a pod.
    pub fn requests(&self, pod: Pod) -> Vec<(Resource, i64)> {
        self.resources.iter().map(|&(resource, ..)| (resource, pod.scored(resource))).collect()
    }

    pub fn scores(&self, requests: &[(Resource, i64)], nodes: &[Node]) -> Vec<i64> {
        // For each node, its weighted scores and their weights.
        let mut sums = vec![(0_u32, 0_u32); nodes.len()];
        for (&(resource, family, weight), &(_, request)) in self.resources.iter().zip(requests) {
            let weight = weight as u32;
            if !family.is_scored(request) {
                continue;
            }
            let allocatable = NodeNumber::Allocatable(resource).column();
            let used = NodeNumber::Scored(resource).column();
            let (allocatable, used) = (allocatable.as_slice(), used.as_slice());
            for ((total, weights), node) in sums.iter_mut().zip(nodes) {
                let allocatable = allocatable[node.index()];
                if allocatable <= 0 {
                    continue;
                }
                let taken = used[node.index()].saturating_add(request).min(allocatable).max(0);
                let score = match self.kind {
                    Kind::LeastAllocated => percent(allocatable - taken, allocatable),
                    Kind::MostAllocated => percent(taken, allocatable),
                    Kind::RequestedToCapacityRatio => {
                        match self.curve[percent(taken, allocatable) as usize] {
                            0 => continue,
                            score => score,
                        }
                    }
                };
                *total += score * weight;
                *weights += weight;
            }
        }
        let rounds = u32::from(self.kind == Kind::RequestedToCapacityRatio);
        let mut scores = vec![0; nodes.len()];
        for (score, &(total, weights)) in scores.iter_mut().zip(&sums) {
            *score = ((total + rounds * weights / 2) / weights.max(1)).into();
        }
        scores
    }
}

/// `part * 100 / whole`, for a part from 0 to the whole.
#[inline(always)]
fn percent(part: i64, whole: i64) -> u32 {
    if whole < i64::MAX / 100 {
        (part as u64 * 100 / whole as u64) as u32
    } else {
        (part as u128 * 100 / whole as u128) as u32
    }
}

fn check_shape(key: &str, shape: &[Corner]) -> Result<()> {
    for (place, corner) in shape.iter().enumerate() {
        check::in_range(&format!("{key}[{place}].utilization"), corner.utilization, 0, 100)?;
        check::in_range(&format!("{key}[{place}].score"), corner.score, 0, MAX_CORNER_SCORE)?;
        ensure!(
            place == 0 || shape[place - 1].utilization < corner.utilization,
            "{key}[{place}].utilization: must be above that of the point before"
        );
    }
    Ok(())
}

/// The score at each percentage from 0 to 100.
pub fn curve(key: &str, shape: &[Corner]) -> Result<Vec<u32>> {
    ensure!(!shape.is_empty(), "{key}: must have at least one point");
    check_shape(key, shape)?;
    let height = |corner: &Corner| corner.score * (MAX_SCORE / MAX_CORNER_SCORE);
    let at = |percent: i64| match shape.iter().position(|corner| percent <= corner.utilization) {
        None => height(&shape[shape.len() - 1]),
        Some(0) => height(&shape[0]),
        Some(next) => {
            let (from, to) = (&shape[next - 1], &shape[next]);
            let rise = (height(to) - height(from)) * (percent - from.utilization);
            height(from) + rise / (to.utilization - from.utilization)
        }
    };
    Ok((0..=100).map(|percent| at(percent) as u32).collect())
}
