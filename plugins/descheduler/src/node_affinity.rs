//! RemovePodsViolatingNodeAffinity.

use kubetrial_guest::prelude::*;

use crate::common::scope::{Names, Scope, is_unfinished};
use crate::common::sweep::Sweep;
use crate::common::{by_node, home, require};

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Args {
    namespaces: Names,
    label_selector: LabelSelector,
    /// Any of requiredDuringSchedulingIgnoredDuringExecution and
    /// preferredDuringSchedulingIgnoredDuringExecution. Required.
    node_affinity_type: Vec<String>,
}

pub struct RemovePodsViolatingNodeAffinity {
    scope: Scope,
    types: Vec<String>,
}

impl Plugin for RemovePodsViolatingNodeAffinity {
    const DESCRIPTION: &str = "Evicts pods whose node affinity points to another node.";
    type Args = Args;

    fn new(args: Args, _: &Handle) -> Result<Self> {
        ensure!(
            !args.node_affinity_type.is_empty(),
            "nodeAffinityType: must list {REQUIRED}, {PREFERRED} or both"
        );
        let scope = Scope::new(args.namespaces, &args.label_selector)?;
        Ok(Self { scope, types: args.node_affinity_type })
    }
}

impl Deschedule for RemovePodsViolatingNodeAffinity {
    fn deschedule(&mut self, handle: &Handle, nodes: &[Node]) -> Result<()> {
        let mut run = Run {
            handle,
            scope: &mut self.scope,
            nodes,
            selected: nodes.into(),
            sweep: Sweep::new(handle, Aim::Move),
        };
        for affinity_type in &self.types {
            match affinity_type.as_str() {
                REQUIRED => run.required(),
                PREFERRED => run.preferred(),
                // Upstream runs such a policy, so it is not refused.
                other => handle.note(&format!(
                    "nodeAffinityType {other} is ignored: it is neither {REQUIRED} nor {PREFERRED}"
                )),
            }
        }
        Ok(())
    }
}

struct Run<'a> {
    handle: &'a Handle,
    scope: &'a mut Scope,
    nodes: &'a [Node],
    selected: NodeSet,
    sweep: Sweep<'a>,
}

impl Run<'_> {
    fn required(&mut self) {
        let handle = self.handle;
        let mut affine = ByClass::new();
        let pods = self.scope.pick(handle, self.nodes, &mut |pod| {
            let class = pod.class(PodValue::NodeAffinity);
            let is_at_home =
                affine.get_or_insert_with(class, || handle.affine_nodes(pod)).contains(home(pod));
            let has_affinity = || pod.node_affinity().required.is_some();
            require(handle, pod, !is_at_home && has_affinity(), || match has_affinity() {
                true => "its node meets its required node affinity",
                false => "has no required node affinity",
            }) && is_unfinished(handle, pod)
        });
        self.evict_fitting(&pods, &mut |_| {
            "its node does not meet its required node affinity or nodeSelector".into()
        });
    }

    fn preferred(&mut self) {
        let (handle, selected) = (self.handle, self.selected.clone());
        let mut known = ByClass::new();
        let mut scores = |pod: Pod| {
            let class = pod.class(PodValue::NodeAffinity);
            let weights = known.get_or_insert_with(class, || Weights::of(handle, pod, &selected));
            (weights.at(home(pod)), weights.best)
        };
        let pods = self.scope.pick(handle, self.nodes, &mut |pod| {
            let (here, best) = scores(pod);
            require(handle, pod, here < best, || match pod.node_affinity().preferred.is_empty() {
                true => "has no preferred node affinity",
                false => "no node meets its preferred node affinity better than its own",
            }) && is_unfinished(handle, pod)
        });
        self.evict_fitting(&pods, &mut |pod| {
            let (here, best) = scores(pod);
            format!("its preferred node affinity scores its node {here} and another {best}")
        });
    }

    /// Upstream wants some node to fit whatever `nodeFit` says, though it may be the pod's own.
    fn evict_fitting(&mut self, pods: &[Pod], reason: &mut dyn FnMut(Pod) -> String) {
        for mut pods in by_node(pods).map(<[Pod]>::to_vec) {
            pods.retain(|&pod| {
                let fits = self.handle.fits_any_node(pod, &self.selected);
                require(self.handle, pod, fits, || format!("{}, but it fits no node", reason(pod)))
            });
            self.sweep.evict_allowed(&pods, reason);
        }
    }
}

/// What a pod's preferred terms make of the selected nodes.
struct Weights {
    terms: Vec<(i64, NodeSet)>,
    best: i64,
}

impl Weights {
    fn of(handle: &Handle, pod: Pod, selected: &NodeSet) -> Self {
        let mut terms = Vec::new();
        for term in &pod.node_affinity().preferred {
            // As upstream, a term that cannot be read adds nothing.
            let nodes =
                handle.nodes_matching(&vec![term.preference.clone()].into()).unwrap_or_default();
            terms.push((i64::from(term.weight), nodes));
        }
        // Each term splits the nodes into those that gain and those that do not.
        let mut parts = vec![(0, selected.clone())];
        for (weight, matching) in &terms {
            for (sum, nodes) in std::mem::take(&mut parts) {
                parts.push((sum + weight, &nodes & matching));
                parts.push((sum, nodes - matching));
            }
            parts.retain(|(_, nodes)| !nodes.is_empty());
        }
        Self { terms, best: parts.iter().map(|&(sum, _)| sum).fold(0, i64::max) }
    }

    fn at(&self, node: Node) -> i64 {
        self.terms.iter().filter(|(_, nodes)| nodes.contains(node)).map(|(weight, _)| weight).sum()
    }
}
