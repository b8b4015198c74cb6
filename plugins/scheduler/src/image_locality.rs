//! ImageLocality.

use kubetrial_guest::prelude::*;

use crate::common::memo::Memo;
use crate::common::score_as_batch;

const MIB: i64 = 1 << 20;
/// Up to this many bytes count for nothing.
const NEGLIGIBLE: i64 = 23 * MIB;
/// This many bytes for each container earn the top score.
const AMPLE: i64 = 1000 * MIB;

pub struct ImageLocality {
    by_containers: Memo<Images>,
}

struct Images {
    containers: i64,
    /// Where each image is, and the bytes that it counts for.
    pulled: Vec<(NodeSet, i64)>,
}

impl Plugin for ImageLocality {
    const DESCRIPTION: &str = "Prefers nodes that already have the pod's images.";
    type Args = NoArgs;

    fn new(_: NoArgs, _: &Handle) -> Result<Self> {
        Ok(Self { by_containers: Memo::default() })
    }
}

impl Images {
    fn of(handle: &Handle, pod: Pod) -> Self {
        let containers = pod.containers();
        let pulled = containers.iter().filter_map(|container| {
            let name = &container.image;
            let is_tagged = name.rfind(':') > name.rfind('/');
            let tag = if is_tagged { "" } else { ":latest" };
            let image = handle.find_image(&[name, tag].concat())?;
            // A rare image counts for less, or its few nodes would draw every such pod.
            let share = image.nodes.len() as f64 / handle.node_count() as f64;
            Some((image.nodes, (image.size_bytes as f64 * share) as i64))
        });
        Self { containers: containers.len() as i64, pulled: pulled.collect() }
    }
}

impl Score for ImageLocality {
    score_as_batch!();

    fn score_nodes(&mut self, handle: &Handle, pod: Pod, nodes: &[Node]) -> Result<Vec<i64>> {
        let images =
            self.by_containers.get(pod, &[PodValue::Containers], || Images::of(handle, pod));
        let mut scores = vec![0_i64; nodes.len()];
        if images.pulled.is_empty() {
            return Ok(scores);
        }
        for (holders, bytes) in &images.pulled {
            for (sum, &node) in scores.iter_mut().zip(nodes) {
                *sum = sum.saturating_add(bytes * i64::from(holders.contains(node)));
            }
        }
        let ample = AMPLE * images.containers;
        for score in &mut scores {
            let counted = (*score).max(NEGLIGIBLE).min(ample) - NEGLIGIBLE;
            *score = MAX_SCORE * counted / (ample - NEGLIGIBLE);
        }
        Ok(scores)
    }
}
