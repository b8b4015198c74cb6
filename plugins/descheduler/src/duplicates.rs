//! RemoveDuplicates.

use kubetrial_guest::prelude::*;
use kubetrial_guest::values::Role;

use crate::common::order::sort_by_rank;
use crate::common::scope::{Names, Scope, is_unfinished};
use crate::common::sweep::Sweep;
use crate::common::words::count;
use crate::common::{Numbering, PodSet, by_node, has_owner_of_kind, home, remark_on, require};

const ALONE: &str = "has no evictable duplicate on its node";

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Args {
    namespaces: Names,
    exclude_owner_kinds: Vec<String>,
}

pub struct RemoveDuplicates {
    scope: Scope,
    excluded_kinds: Vec<String>,
}

impl Plugin for RemoveDuplicates {
    const DESCRIPTION: &str = "Evicts an owner's pods from nodes that have more than their share.";
    type Args = Args;

    fn new(args: Args, _: &Handle) -> Result<Self> {
        let scope = Scope::new(args.namespaces, &LabelSelector::default())?;
        Ok(Self { scope, excluded_kinds: args.exclude_owner_kinds })
    }
}

/// The pods, node by node, whose owner has one kind and name.
struct Family {
    owner: String,
    pods: Vec<Pod>,
}

impl Balance for RemoveDuplicates {
    fn balance(&mut self, handle: &Handle, nodes: &[Node]) -> Result<()> {
        let mut families = self.families(handle, nodes);
        // Only pods that both filters pass are counted, but they need to be asked only where a
        // node has two of a family.
        families.retain(|family| is_crowded(handle, &family.pods));
        let asked: Vec<Pod> = families.iter().flat_map(|family| &family.pods).copied().collect();
        let allowed = PodSet::of(&handle.evictor().allowed(&asked));

        let selected = NodeSet::from(nodes);
        let mut sweep = Sweep::new(handle, Aim::Move);
        for Family { owner, mut pods } in families {
            pods.retain(|&pod| allowed.contains(pod));
            if is_crowded(handle, &pods) {
                for alike in split_by_namespace_and_images(pods) {
                    thin_out(handle, &mut sweep, &owner, &alike, &selected);
                }
            }
        }
        Ok(())
    }
}

impl RemoveDuplicates {
    fn families(&mut self, handle: &Handle, nodes: &[Node]) -> Vec<Family> {
        let mut families: Vec<Family> = Vec::new();
        let mut numbering = Numbering::default();
        let mut memberships = ByClass::<Vec<usize>>::new();
        self.scope.pick(handle, nodes, &mut |pod| {
            let places = memberships.get_or_insert_with(pod.class(PodValue::Owners), || {
                if has_owner_of_kind(pod, &self.excluded_kinds) {
                    return Vec::new();
                }
                let place_of = |owner: String| {
                    let place = numbering.number(owner.clone());
                    if place == families.len() {
                        families.push(Family { owner, pods: Vec::new() });
                    }
                    place
                };
                owner_names(pod).into_iter().map(place_of).collect()
            });
            let counts = require(handle, pod, !places.is_empty(), || match pod.owner_count() {
                0 => "has no owner",
                _ => "excludeOwnerKinds leaves it out",
            }) && is_unfinished(handle, pod);
            if counts {
                places.iter().for_each(|&place| families[place].pods.push(pod));
            }
            counts
        });
        for family in &mut families {
            sort_by_rank(&mut family.pods, |pod| home(pod).id().into());
        }
        families
    }
}

fn owner_names(pod: Pod) -> Vec<String> {
    let mut names = Vec::new();
    for name in pod.owners().iter().map(|owner| [&owner.kind, " ", &owner.name].concat()) {
        // Owners of different groups may share both.
        if !names.contains(&name) {
            names.push(name);
        }
    }
    names
}

/// Whether a node has two of these pods.
fn is_crowded(handle: &Handle, pods: &[Pod]) -> bool {
    let is_crowded = by_node(pods).any(|pods| pods.len() > 1);
    if !is_crowded {
        remark_on(handle, pods, || ALONE);
    }
    is_crowded
}

fn split_by_namespace_and_images(pods: Vec<Pod>) -> Vec<Vec<Pod>> {
    let classes = |pod: Pod| (pod.class(PodValue::Namespace), pod.class(PodValue::Containers));
    if pods.iter().all(|&pod| classes(pod) == classes(pods[0])) {
        return vec![pods];
    }
    let mut numbering = Numbering::default();
    let mut groups: Vec<Vec<Pod>> = Vec::new();
    for pod in pods {
        let containers = pod.containers();
        let main = containers.iter().filter(|container| container.role == Role::Main);
        let mut images: Vec<usize> = main.map(|c| numbering.number(c.image.clone())).collect();
        sort_by_rank(&mut images, |image| image as i64);
        let place = numbering.number(format!("{} {images:?}", pod.namespace()));
        groups.resize_with(groups.len().max(place + 1), Vec::new);
        groups[place].push(pod);
    }
    groups.retain(|pods| !pods.is_empty());
    groups
}

/// Leaves each node its share of pods that are alike.
fn thin_out(handle: &Handle, sweep: &mut Sweep, owner: &str, pods: &[Pod], selected: &NodeSet) {
    let mut crowds = Vec::new();
    for on_node in by_node(pods) {
        match duplicates(on_node) {
            extra if extra.is_empty() => remark_on(handle, on_node, || ALONE),
            extra => crowds.push((on_node, extra)),
        }
    }
    let feasible = feasible_nodes(handle, crowds.iter().flat_map(|(_, extra)| extra), selected);
    for (on_node, extra) in &crowds {
        if feasible < 2 {
            remark_on(handle, on_node, || "has duplicates, but under two nodes to run on");
            continue;
        }
        let share = pods.len().div_ceil(feasible);
        let surplus = extra.get(share - 1..).unwrap_or_default();
        let tally = || {
            let here = count(on_node.len(), "pod");
            format!("its node has {here} of {owner}, and an even spread allows {share}")
        };
        if handle.explained_pod().is_some_and(|pod| !surplus.contains(&pod)) {
            remark_on(handle, on_node, || format!("{}; it is one that stays", tally()));
        }
        for &pod in surplus {
            // A pod with several owners comes up once for each.
            if pod.owner_count() == 1 || !pod.is_removed() {
                sweep.evict(pod, &tally());
            }
        }
    }
}

/// Those of a node's pods that come after one with all the same owners.
fn duplicates(on_node: &[Pod]) -> Vec<Pod> {
    let same_owners = |a: Pod, b: Pod| {
        a.owner_count() == b.owner_count()
            && (a.owner_count() == 1 || {
                let theirs = owner_names(b);
                owner_names(a).iter().all(|name| theirs.contains(name))
            })
    };
    let repeats = |&place: &usize| on_node[..place].iter().any(|&a| same_owners(a, on_node[place]));
    (1..on_node.len()).filter(repeats).map(|place| on_node[place]).collect()
}

/// How many nodes the pods could use by taints and node affinity. A pod with one choice adds none.
fn feasible_nodes<'a>(
    handle: &Handle,
    pods: impl Iterator<Item = &'a Pod>,
    selected: &NodeSet,
) -> usize {
    let mut seen = Vec::new();
    let mut feasible = NodeSet::new();
    for &pod in pods {
        let rules = (pod.class(PodValue::Tolerations), pod.class(PodValue::NodeAffinity));
        if !seen.contains(&rules) {
            seen.push(rules);
            let tolerated = handle.tolerated_nodes(pod, Effects::HARD);
            let nodes = handle.affine_nodes(pod) & &tolerated & selected;
            if nodes.len() > 1 {
                feasible |= &nodes;
            }
        }
    }
    feasible.len()
}
