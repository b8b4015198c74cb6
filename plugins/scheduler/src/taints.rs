//! TaintToleration.

use kubetrial_guest::prelude::*;

use crate::common::memo::Memo;
use crate::common::{filter_as_batch, only, scale_to_highest, score_as_batch, skip_if};

pub struct TaintToleration {
    by_tolerations: Memo<Tolerated>,
}

/// The nodes on which one list of tolerations covers every taint.
struct Tolerated {
    hard: NodeSet,
    hard_everywhere: bool,
    soft: NodeSet,
    soft_everywhere: bool,
}

impl Plugin for TaintToleration {
    const DESCRIPTION: &str = "Keeps pods off nodes whose taints they do not tolerate, and \
        prefers nodes with fewer PreferNoSchedule taints.";
    type Args = NoArgs;

    fn new(_: NoArgs, _: &Handle) -> Result<Self> {
        Ok(Self { by_tolerations: Memo::default() })
    }
}

impl TaintToleration {
    fn tolerated(&mut self, handle: &Handle, pod: Pod) -> &Tolerated {
        self.by_tolerations.get(pod, &[PodValue::Tolerations], || {
            let hard = handle.tolerated_nodes(pod, Effects::HARD);
            let soft = handle.tolerated_nodes(pod, Effects::PREFER_NO_SCHEDULE);
            let all = handle.node_count();
            Tolerated {
                hard_everywhere: hard.len() == all,
                soft_everywhere: soft.len() == all,
                hard,
                soft,
            }
        })
    }
}

impl PreFilter for TaintToleration {
    fn pre_filter(&mut self, handle: &Handle, pod: Pod) -> Result<PreFilterResult> {
        skip_if(self.tolerated(handle, pod).hard_everywhere)
    }
}

impl Filter for TaintToleration {
    filter_as_batch!();

    fn filter_nodes(&mut self, handle: &Handle, pod: Pod, nodes: &[Node]) -> Result<Statuses> {
        Ok(only(&self.tolerated(handle, pod).hard, nodes, "node(s) had untolerated taint(s)"))
    }
}

impl Score for TaintToleration {
    score_as_batch!();

    fn score_nodes(&mut self, handle: &Handle, pod: Pod, nodes: &[Node]) -> Result<Vec<i64>> {
        let tolerated = self.tolerated(handle, pod);
        if tolerated.soft_everywhere {
            return Ok(vec![MAX_SCORE; nodes.len()]);
        }
        let mut by_taints = ByClass::new();
        let mut scores = vec![0; nodes.len()];
        for (count, &node) in scores.iter_mut().zip(nodes) {
            if !tolerated.soft.contains(node) {
                *count = *by_taints.get_or_insert_with(node.class(NodeValue::Taints), || {
                    let taints = handle.untolerated_taints(pod, node);
                    taints.iter().filter(|it| it.effect == Effect::PreferNoSchedule).count() as i64
                });
            }
        }
        scale_to_highest(&mut scores);
        scores.iter_mut().for_each(|score| *score = MAX_SCORE - *score);
        Ok(scores)
    }
}

impl WatchNodes for TaintToleration {
    fn on_nodes(&mut self, _: &Handle, _: &[Node]) -> Result<()> {
        self.by_tolerations = Memo::default();
        Ok(())
    }
}
