//! What kube-scheduler 1.34 has built in.

use crate::sandbox::Point::{self, *};

pub(crate) const DEFAULT_SCHEDULER: &str = "default-scheduler";
pub(crate) const RESOURCES_FIT: &str = "NodeResourcesFit";

/// The points of a profile, in the order in which a pod meets them, with their keys under
/// `plugins`.
pub(crate) const POINTS: [(Point, &str); 12] = [
    (PreEnqueue, "preEnqueue"),
    (QueueSort, "queueSort"),
    (PreFilter, "preFilter"),
    (Filter, "filter"),
    (PostFilter, "postFilter"),
    (PreScore, "preScore"),
    (Score, "score"),
    (Reserve, "reserve"),
    (Permit, "permit"),
    (PreBind, "preBind"),
    (Bind, "bind"),
    (PostBind, "postBind"),
];

/// A plugin of the default profile.
pub(crate) struct InTree {
    pub name: &'static str,
    pub weight: i32,
    /// Where kube-scheduler has it. A configuration may name any of these, even one that the
    /// bundled component has no need of.
    pub points: &'static [Point],
}

const fn in_tree(name: &'static str, weight: i32, points: &'static [Point]) -> InTree {
    InTree { name, weight, points }
}

const FILTERS: &[Point] = &[PreFilter, Filter];
const FILTERS_AND_SCORES: &[Point] = &[PreFilter, Filter, PreScore, Score];

pub(crate) const DEFAULT_PROFILE: [InTree; 19] = [
    in_tree("SchedulingGates", 1, &[PreEnqueue]),
    in_tree("PrioritySort", 1, &[QueueSort]),
    in_tree("NodeUnschedulable", 1, &[Filter]),
    in_tree("NodeName", 1, &[Filter]),
    in_tree("TaintToleration", 3, &[Filter, PreScore, Score]),
    in_tree("NodeAffinity", 2, FILTERS_AND_SCORES),
    in_tree("NodePorts", 1, FILTERS),
    in_tree(RESOURCES_FIT, 1, FILTERS_AND_SCORES),
    in_tree("VolumeRestrictions", 1, FILTERS),
    in_tree("NodeVolumeLimits", 1, FILTERS),
    in_tree("VolumeBinding", 1, &[PreFilter, Filter, PreScore, Score, Reserve, PreBind]),
    in_tree("VolumeZone", 1, FILTERS),
    in_tree("PodTopologySpread", 2, FILTERS_AND_SCORES),
    in_tree("InterPodAffinity", 2, FILTERS_AND_SCORES),
    in_tree("DynamicResources", 1, &[PreEnqueue, PreFilter, Filter, PostFilter, Reserve, PreBind]),
    in_tree("DefaultPreemption", 1, &[PreEnqueue, PostFilter]),
    in_tree("NodeResourcesBalancedAllocation", 1, &[PreScore, Score]),
    in_tree("ImageLocality", 1, &[Score]),
    in_tree("DefaultBinder", 1, &[Bind]),
];

pub(crate) fn find_in_tree(name: &str) -> Option<&'static InTree> {
    DEFAULT_PROFILE.iter().find(|plugin| plugin.name == name)
}
