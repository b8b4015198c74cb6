//! Collects the pods of a node that has been deleted.

use std::time::Duration;

use crate::cluster::NodeId;
use crate::simulation::api::{Api, Timer};
use crate::simulation::log::{Cause, Change, Entry, Removal};

/// The longest that it takes: 40 s of quarantine, and then the next pass, of one in 20 s.
const DELAY: Duration = Duration::from_mins(1);

pub(super) fn observe(api: &mut Api, entry: &Entry) {
    if let Change::Node(node, _) | Change::Bound { node, .. } = entry.change
        && !api.cluster().has_node(node)
        && !api.pods_on(node).is_empty()
    {
        api.timeline.set_by(Timer::Collect(node), api.now().after(DELAY), entry.cause);
    }
}

pub(super) fn collect(api: &mut Api, node: NodeId, cause: Cause) {
    for pod in api.pods_on(node) {
        api.delete_at_once(pod, Removal::Collected, cause);
    }
}
