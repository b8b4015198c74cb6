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
    nodes: usize,
    minor_version: u32,
}

struct Images {
    containers: i64,
    /// Where each image is, and the bytes that it counts for.
    pulled: Vec<(NodeSet, i64)>,
}

impl Plugin for ImageLocality {
    const DESCRIPTION: &str = "Prefers nodes that already have the pod's images.";
    type Args = NoArgs;

    fn new(_: NoArgs, handle: &Handle) -> Result<Self> {
        Ok(Self {
            by_containers: Memo::default(),
            nodes: present_nodes(handle),
            minor_version: handle.kubernetes_minor_version(),
        })
    }
}

fn present_nodes(handle: &Handle) -> usize {
    handle.nodes().filter(|node| !node.is_removed()).count()
}

impl Images {
    fn of(handle: &Handle, pod: Pod, volumes: &[String], nodes: usize) -> Self {
        let containers = pod.containers();
        let names = containers.iter().map(|container| &container.image).chain(volumes);
        let pulled = names.filter_map(|name| {
            let is_tagged = name.rfind(':') > name.rfind('/');
            let tag = if is_tagged { "" } else { ":latest" };
            let image = handle.find_image(&[name, tag].concat())?;
            // A rare image counts for less, or its few nodes would draw every such pod.
            let share = image.nodes.len() as f64 / nodes as f64;
            Some((image.nodes, (image.size_bytes as f64 * share) as i64))
        });
        Self { containers: containers.len() as i64, pulled: pulled.collect() }
    }
}

impl Score for ImageLocality {
    score_as_batch!();

    fn score_nodes(&mut self, handle: &Handle, pod: Pod, nodes: &[Node]) -> Result<Vec<i64>> {
        // Image volumes count from 1.36, and raise the bytes that earn the top score from 1.37.
        let volumes = if self.minor_version >= 36 { pod.image_volumes() } else { [].into() };
        let more = if self.minor_version >= 37 { volumes.len() as i64 } else { 0 };
        let of_pod = || Images::of(handle, pod, &volumes, self.nodes);
        let images = match volumes.is_empty() {
            true => self.by_containers.get(pod, &[PodValue::Containers], of_pod),
            false => &mut of_pod(),
        };
        let mut scores = vec![0_i64; nodes.len()];
        if images.pulled.is_empty() {
            return Ok(scores);
        }
        for (holders, bytes) in &images.pulled {
            for (sum, &node) in scores.iter_mut().zip(nodes) {
                *sum = sum.saturating_add(bytes * i64::from(holders.contains(node)));
            }
        }
        let ample = AMPLE * (images.containers + more);
        for score in &mut scores {
            let counted = (*score).max(NEGLIGIBLE).min(ample) - NEGLIGIBLE;
            *score = MAX_SCORE * counted / (ample - NEGLIGIBLE);
        }
        Ok(scores)
    }
}

impl WatchNodes for ImageLocality {
    fn on_nodes(&mut self, handle: &Handle, _: &[Node]) -> Result<()> {
        (self.by_containers, self.nodes) = (Memo::default(), present_nodes(handle));
        Ok(())
    }
}
