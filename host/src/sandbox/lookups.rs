//! Notices a plugin that calls the host for each node or pod where it need not.

use crate::text::thousands;

/// A family of imports that is easily called too often.
#[derive(Clone, Copy)]
pub(super) enum Lookup {
    PodsOnNode,
    Name,
    Field,
    Object,
    Selection,
    Rule,
}

impl Lookup {
    const ALL: [Self; 6] =
        [Self::PodsOnNode, Self::Name, Self::Field, Self::Object, Self::Selection, Self::Rule];

    /// What is asked for, and the faster way.
    fn advice(self) -> (&'static str, &'static str) {
        match self {
            Self::PodsOnNode => (
                "the pods on a node",
                "`node.pods()` keeps its answer, and `handle.pods_on(nodes)` takes a whole batch",
            ),
            Self::Name => (
                "a name or UID",
                "compare `Pod` and `Node` themselves, and look a name up once with `find_pod`",
            ),
            Self::Field => (
                "a field",
                "accessors such as `node.label(key)` keep their answers, and `field` does not",
            ),
            Self::Object => (
                "a whole object",
                "`handle.object` and `handle.objects` keep what they decode until it changes",
            ),
            Self::Selection => (
                "pods by selector or owner",
                "select once in PreFilter or PreScore, or use `selector.matches_each(pods)`",
            ),
            Self::Rule => (
                "a placement rule",
                "`tolerated_nodes`, `affine_nodes` and `fits_any_node` answer for all nodes at \
                 once, and a `ByClass` keeps that for pods that are alike",
            ),
        }
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Lookups([u64; Lookup::ALL.len()]);

impl Lookups {
    /// A call into a plugin costs about as much as this many out of it.
    const PER_CALL: u64 = 20;
    /// Reading each node a few times is how a cache is filled.
    const PER_NODE: u64 = 4;
    const FEWEST: u64 = 1000;

    pub(super) fn count(&mut self, lookup: Lookup) {
        self.0[lookup as usize] += 1;
    }

    /// It goes by counts and not by times, so that one input gives one report.
    pub(super) fn advice(&self, calls: u64, nodes: usize) -> Option<String> {
        let (lookup, times) = Lookup::ALL.into_iter().zip(self.0).max_by_key(|it| it.1)?;
        let fair = (calls * Self::PER_CALL).max(nodes as u64 * Self::PER_NODE + Self::FEWEST);
        let (what, faster) = lookup.advice();
        let count = thousands(times as usize);
        (times > fair).then(|| format!("it asked the host for {what} {count} times; {faster}"))
    }
}
