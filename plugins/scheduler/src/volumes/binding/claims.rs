//! What a pod's claims ask of a node.

use std::rc::Rc;

use kubetrial_guest::Requirement;
use kubetrial_guest::prelude::*;
use kubetrial_guest::values::{NodeSelector, NodeSelectorTerm, Owner};
use kubetrial_guest::{ReadCause, ReadError};

use super::Supply;
use super::available::Search;
use crate::volumes::objects::{Phase, *};

const SELECTED_NODE: &str = "volume.kubernetes.io/selected-node";
const NO_VOLUME: &str = "a PersistentVolume that is not in the dump";
const NO_PROVISIONER: &str = "kubernetes.io/no-provisioner";

#[derive(Default)]
pub struct Claims {
    /// The nodes that can reach all of the bound ones. None for any.
    pub reach: Option<NodeSet>,
    /// From the smallest, which is the order in which they choose.
    pub unbound: Vec<Unbound>,
}

/// A claim that waits for its first pod.
pub struct Unbound {
    pub claim: Rc<Claim>,
    /// None if a volume is being made for it already.
    pub available: Option<Search>,
    /// The nodes for which a volume can be made.
    pub provisioned_on: NodeSet,
    /// Its size, if its driver reports how much it has left.
    pub tracked_size: Option<i64>,
}

/// Says why an object could not be had: it is malformed, or else as `missing` says.
fn note_gap(handle: &Handle, pod: Pod, error: Option<ReadError>, missing: &str) {
    match error.filter(|it| it.cause == ReadCause::Undecodable) {
        Some(error) => handle.not_modelled(pod, &format!("a malformed object: {error}")),
        None => handle.not_modelled(pod, missing),
    }
}

/// Those of the pod's claims that the dump has. The error says why no node will do.
fn read(handle: &Handle, pod: Pod) -> Result<Vec<Rc<Claim>>, String> {
    let (named, ephemeral, mut claims) = (pod.claims(), pod.ephemeral_claims(), Vec::new());
    for (place, name) in named.iter().chain(ephemeral.iter()).enumerate() {
        let is_ephemeral = place >= named.len();
        let is_stranger = |it: &Owner| it.controller && !it.uid.is_empty() && it.uid != pod.uid();
        match handle.object::<Claim>(CLAIM, &pod.namespace(), name) {
            Ok(Some(it))
                if is_ephemeral && it.metadata.owner_references.iter().any(is_stranger) =>
            {
                handle.not_modelled(pod, "an ephemeral volume whose claim belongs to another pod");
            }
            Ok(Some(claim)) if claim.status.phase == Phase::Lost => {
                let volume = &claim.spec.volume_name;
                return Err(format!(
                    "persistentvolumeclaim {name:?} bound to non-existent persistentvolume {volume:?}"
                ));
            }
            Ok(Some(claim)) if claim.metadata.deletion_timestamp.is_some() => {
                return Err(format!("persistentvolumeclaim {name:?} is being deleted"));
            }
            Ok(Some(claim)) if claims.iter().any(|other| Rc::ptr_eq(other, &claim)) => {}
            Ok(Some(claim)) => claims.push(claim),
            Ok(None) if !is_ephemeral && !handle.dump_lacks(CLAIM, &pod.namespace(), name) => {
                return Err(format!("persistentvolumeclaim {name:?} not found"));
            }
            other => note_gap(
                handle,
                pod,
                other.err(),
                "a PersistentVolumeClaim that is not in the dump",
            ),
        }
    }
    Ok(claims)
}

impl Claims {
    pub(super) fn of(
        handle: &Handle,
        pod: Pod,
        supply: &mut Supply,
    ) -> Result<Result<Self, Status>> {
        let (mut claims, all) = match read(handle, pod) {
            Ok(all) => (Self::default(), all),
            Err(reason) => return Ok(Err(Status::unresolvable(reason))),
        };
        for claim in all {
            if claim.is_bound() {
                claims.add_bound(handle, pod, &claim)?;
                continue;
            }
            let class = handle.object::<Class>(CLASS, "", claim.class());
            let Ok(class) = class else {
                let what =
                    "a PersistentVolumeClaim that is not bound, with no StorageClass in the dump";
                note_gap(handle, pod, class.err(), what);
                continue;
            };
            let waits = |class: &Rc<Class>| {
                class.volume_binding_mode == BindingMode::WaitForFirstConsumer
                    && claim.spec.volume_name.is_empty()
            };
            let knows_available = supply.available.read(handle)?;
            let Some(class) = class.filter(waits) else {
                if claim.status.phase == Phase::Unstated && !knows_available {
                    handle.not_modelled(pod, NO_VOLUME);
                    continue;
                }
                let reason = "pod has unbound immediate PersistentVolumeClaims";
                return Ok(Err(Status::unresolvable(reason)));
            };
            let unbound = Unbound::new(handle, pod, claim, &class, supply)?;
            if knows_available || !unbound.provisioned_on.is_empty() {
                claims.unbound.push(unbound);
            } else {
                handle.not_modelled(pod, NO_VOLUME);
            }
        }
        claims.unbound.sort_by_key(|it| it.claim.size());
        Ok(Ok(claims))
    }

    /// A claim whose volume has gone is Lost, so this one's is only missing from the dump.
    fn add_bound(&mut self, handle: &Handle, pod: Pod, claim: &Claim) -> Result<()> {
        match handle.object::<Volume>(VOLUME, "", &claim.spec.volume_name) {
            Ok(Some(volume)) => {
                if let Some(nodes) = volume.reach(handle)? {
                    *self.reach.get_or_insert_with(|| nodes.clone()) &= &nodes;
                }
            }
            other => note_gap(handle, pod, other.err(), NO_VOLUME),
        }
        Ok(())
    }
}

impl Unbound {
    fn new(
        handle: &Handle,
        pod: Pod,
        claim: Rc<Claim>,
        class: &Class,
        supply: &mut Supply,
    ) -> Result<Self> {
        let mut provisioned_on = topology_of(handle, class)?;
        let selected = claim.metadata.annotations.get(SELECTED_NODE);
        if let Some(name) = selected {
            provisioned_on &= &handle.find_node(name).into_iter().collect();
        }
        let driver = find_driver(handle, &class.provisioner);
        let mut tracked_size =
            claim.size().filter(|_| driver.is_some_and(|it| it.spec.storage_capacity));
        if tracked_size.is_some() && !supply.capacities.read(handle)? {
            handle.not_modelled(pod, "a CSIStorageCapacity that is not in the dump");
            tracked_size = None;
        }
        let available =
            selected.is_none().then(|| supply.available.search(&pod.namespace(), &claim));
        Ok(Self { claim, available, provisioned_on, tracked_size })
    }
}

/// The nodes for which a class can make volumes.
fn topology_of(handle: &Handle, class: &Class) -> Result<NodeSet> {
    if ["", NO_PROVISIONER].contains(&&*class.provisioner) {
        return Ok(NodeSet::new());
    }
    let mut allowed = NodeSelector::default();
    for TopologyTerm { match_label_expressions } in &class.allowed_topologies {
        let mut term = NodeSelectorTerm::default();
        for TopologyRequirement { key, values } in match_label_expressions {
            let values: Vec<_> = values.iter().map(String::as_str).collect();
            term.match_expressions.push(Requirement::new(key, "In", &values));
        }
        allowed.node_selector_terms.push(term);
    }
    match allowed.node_selector_terms[..] {
        [] => Ok(handle.all_nodes()),
        _ => handle.nodes_matching(&allowed),
    }
}
