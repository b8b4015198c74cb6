//! What kube-scheduler has built in.

use crate::sandbox::Point::{self, *};

pub(crate) const DEFAULT_SCHEDULER: &str = "default-scheduler";
pub(crate) const DYNAMIC_RESOURCES: &str = "DynamicResources";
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

/// One of its plugins.
pub(crate) struct InTree {
    pub name: &'static str,
    pub weight: i32,
    /// Where kube-scheduler has it. A configuration may name any of these, even one that the
    /// bundled component has no need of.
    points: &'static [Point],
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
    in_tree(DYNAMIC_RESOURCES, 2, &[PreEnqueue, PreFilter, Filter, PostFilter, Reserve, PreBind]),
    in_tree("DefaultPreemption", 1, &[PreEnqueue, PostFilter]),
    in_tree("NodeResourcesBalancedAllocation", 1, &[PreScore, Score]),
    in_tree("ImageLocality", 1, &[Score]),
    in_tree("DefaultBinder", 1, &[Bind]),
];

/// From 1.35. Nothing here does their work, so a pod that needs them gets a note.
pub(crate) const NOT_BUNDLED: [InTree; 2] = [
    in_tree("GangScheduling", 1, &[PreEnqueue, Permit]),
    in_tree("NodeDeclaredFeatures", 1, FILTERS),
];

pub(crate) fn in_tree_plugins(minor: u32) -> impl Iterator<Item = &'static InTree> {
    DEFAULT_PROFILE.iter().chain(NOT_BUNDLED.iter().filter(move |_| minor >= 35))
}

pub(crate) fn find_in_tree(name: &str, minor: u32) -> Option<&'static InTree> {
    in_tree_plugins(minor).find(|plugin| plugin.name == name)
}

impl InTree {
    pub fn has(&self, point: Point, minor: u32) -> bool {
        self.points.contains(&point)
            || self.name == DYNAMIC_RESOURCES && point == Score && minor >= 35
    }

    /// kube-scheduler does not look at the args of the others.
    pub fn takes_args(&self) -> bool {
        matches!(
            self.name,
            RESOURCES_FIT
                | DYNAMIC_RESOURCES
                | "DefaultPreemption"
                | "InterPodAffinity"
                | "NodeAffinity"
                | "NodeResourcesBalancedAllocation"
                | "PodTopologySpread"
                | "VolumeBinding"
        )
    }
}
