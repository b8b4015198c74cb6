//! RemovePodsViolatingNodeAffinity.

use kubetrial_guest::prelude::*;

use crate::common::scope::{Names, Scope};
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
        let selected = NodeSet::from(nodes);
        let mut sweep = Sweep::new(handle, Aim::Move);
        for affinity_type in &self.types {
            let pods = self.scope.unfinished_pods(handle, nodes);
            match affinity_type.as_str() {
                REQUIRED => required(handle, &mut sweep, pods, &selected),
                PREFERRED => preferred(handle, &mut sweep, pods, &selected)?,
                // Upstream runs such a policy, so it is not refused.
                other => handle.note(&format!(
                    "nodeAffinityType {other} is ignored: it is neither {REQUIRED} nor {PREFERRED}"
                )),
            }
        }
        Ok(())
    }
}

fn required(handle: &Handle, sweep: &mut Sweep, mut pods: Vec<Pod>, selected: &NodeSet) {
    let mut affine = ByClass::new();
    pods.retain(|&pod| {
        let class = pod.class(PodValue::NodeAffinity);
        let is_at_home =
            affine.get_or_insert_with(class, || handle.affine_nodes(pod)).contains(home(pod));
        let has_affinity = || pod.node_affinity().required.is_some();
        require(handle, pod, !is_at_home && has_affinity(), || match has_affinity() {
            true => "its node meets its required node affinity",
            false => "has no required node affinity",
        })
    });
    evict_fitting(handle, sweep, &pods, selected, &mut |_| {
        "its node does not meet its required node affinity or nodeSelector".into()
    });
}

fn preferred(
    handle: &Handle,
    sweep: &mut Sweep,
    mut pods: Vec<Pod>,
    selected: &NodeSet,
) -> Result<()> {
    let mut known = ByClass::new();
    for &pod in &pods {
        let class = pod.class(PodValue::NodeAffinity);
        if known.get(class).is_none() {
            let weights = Weights::of(handle, pod, selected)?;
            known.get_or_insert_with(class, || weights);
        }
    }
    let scores = |pod: Pod| {
        let weights = known.get(pod.class(PodValue::NodeAffinity));
        weights.map_or((0, 0), |weights| (weights.at(home(pod)), weights.best))
    };
    pods.retain(|&pod| {
        let (here, best) = scores(pod);
        require(handle, pod, here < best, || match pod.node_affinity().preferred.is_empty() {
            true => "has no preferred node affinity",
            false => "no node meets its preferred node affinity better than its own",
        })
    });
    evict_fitting(handle, sweep, &pods, selected, &mut |pod| {
        let (here, best) = scores(pod);
        format!("its preferred node affinity scores its node {here} and another {best}")
    });
    Ok(())
}

/// Upstream wants some node to fit whatever `nodeFit` says, though it may be the pod's own.
fn evict_fitting(
    handle: &Handle,
    sweep: &mut Sweep,
    pods: &[Pod],
    selected: &NodeSet,
    reason: &mut dyn FnMut(Pod) -> String,
) {
    for mut pods in by_node(pods).map(<[Pod]>::to_vec) {
        pods.retain(|&pod| {
            require(handle, pod, handle.fits_any_node(pod, selected), || {
                format!("{}, but it fits no node", reason(pod))
            })
        });
        sweep.evict_allowed(&pods, reason);
    }
}

/// What a pod's preferred terms make of the selected nodes.
struct Weights {
    terms: Vec<(i64, NodeSet)>,
    best: i64,
}

impl Weights {
    fn of(handle: &Handle, pod: Pod, selected: &NodeSet) -> Result<Self> {
        let mut terms = Vec::new();
        for term in &pod.node_affinity().preferred {
            let nodes = handle.nodes_matching(&vec![term.preference.clone()].into())?;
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
        Ok(Self { terms, best: parts.iter().map(|&(sum, _)| sum).fold(0, i64::max) })
    }

    fn at(&self, node: Node) -> i64 {
        self.terms.iter().filter(|(_, nodes)| nodes.contains(node)).map(|(weight, _)| weight).sum()
    }
}
