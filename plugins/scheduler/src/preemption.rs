//! DefaultPreemption.

use kubetrial_guest::prelude::*;

use crate::common::check;

#[derive(Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Args {
    /// How many candidates to choose from, as a percentage of the nodes where preemption might
    /// help. 10 if left out.
    min_candidate_nodes_percentage: i32,
    /// The least number of candidates to choose from. 100 if left out.
    min_candidate_nodes_absolute: i32,
}

impl Default for Args {
    fn default() -> Self {
        Self { min_candidate_nodes_percentage: 10, min_candidate_nodes_absolute: 100 }
    }
}

pub struct DefaultPreemption(Preemption);

impl Plugin for DefaultPreemption {
    const DESCRIPTION: &str =
        "Makes room for a pod that fits nowhere, by removing pods of lower priority.";
    type Args = Args;

    fn new(args: Args, _: &Handle) -> Result<Self> {
        let percentage = args.min_candidate_nodes_percentage;
        let absolute = args.min_candidate_nodes_absolute;
        check::in_range(&"minCandidateNodesPercentage", percentage.into(), 0, 100)?;
        ensure!(absolute >= 0, "minCandidateNodesAbsolute: must be 0 or more");
        ensure!(
            percentage > 0 || absolute > 0,
            "minCandidateNodesPercentage: cannot be 0 when minCandidateNodesAbsolute is too"
        );
        Ok(Self(Preemption::default().min_candidate_nodes(percentage as u32, absolute as u32)))
    }
}

impl PostFilter for DefaultPreemption {
    fn post_filter(&mut self, handle: &Handle, _: Pod, _: &Statuses) -> Result<PostFilterResult> {
        Ok(handle.preempt(&self.0))
    }
}
