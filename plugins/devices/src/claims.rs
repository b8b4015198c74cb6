//! A pod's ResourceClaims as they stand.

use kubetrial_guest::prelude::*;
use kubetrial_guest::values::PodResourceClaim;
use kubetrial_guest::{ReadCause, ReadError};

use crate::objects::*;

const MOST_CONSUMERS: usize = 256;

#[derive(Default)]
pub struct Claims {
    /// Each with what it asks for.
    pub unallocated: Vec<(String, DeviceClaim)>,
    pub allocated: Vec<Allocated>,
}

pub struct Allocated {
    pub name: String,
    /// None for all.
    pub nodes: Option<NodeSet>,
    pub has_other_users: bool,
    /// Whether Filter has turned a node down for it.
    pub was_in_the_way: bool,
}

/// None if the dump does not cover the kind.
fn has(handle: &Handle, kind: &str, namespace: &str, name: &str) -> Result<Option<bool>> {
    match handle.object::<Any>(kind, namespace, name) {
        Err(ReadError { cause: ReadCause::NotInDump, .. }) => Ok(None),
        found => Ok(Some(found?.is_some())),
    }
}

impl DeviceClaim {
    /// An earlier or later version of the API has other ways of asking.
    fn is_understood(&self) -> bool {
        self.requests.iter().all(|request| {
            let mut asks = request.exactly.iter().chain(&request.first_available).peekable();
            asks.peek().is_some() && asks.all(|ask| ask.allocation_mode != AllocationMode::Unknown)
        })
    }
}

impl Claims {
    /// The inner error is for a pod that no node will do for.
    pub fn of(handle: &Handle, pod: Pod) -> Result<Result<Self, Status>> {
        let (mut claims, namespace, entries) =
            (Self::default(), pod.namespace(), pod.resource_claims());
        for (place, entry) in entries.iter().enumerate() {
            if entries[..place].iter().any(|earlier| earlier.name == entry.name) {
                continue;
            }
            let objection = match handle.find_object::<Claim>(CLAIM, &namespace, &entry.name) {
                Ok(Some(claim)) => claims.add(handle, pod, claim)?,
                Ok(None) | Err(ReadError { cause: ReadCause::NotInDump, .. }) => {
                    missing(handle, pod, entry)?
                }
                Err(error) => return Err(error.into()),
            };
            if let Some(why) = objection {
                return Ok(Err(Status::unresolvable(why)));
            }
        }
        Ok(Ok(claims))
    }

    fn add(&mut self, handle: &Handle, pod: Pod, claim: Claim) -> Result<Option<String>> {
        let (Claim { metadata, spec, status }, uid) = (claim, pod.uid());
        let (name, others) =
            (metadata.name, status.reserved_for.iter().filter(|it| it.uid != uid).count());
        if metadata.deletion_timestamp.is_some() {
            return Ok(Some(format!("resourceclaim {name:?} is being deleted")));
        }
        if others >= MOST_CONSUMERS {
            return Ok(Some("resourceclaim in use".into()));
        }
        if let Some(Allocation { node_selector, .. }) = status.allocation {
            let nodes = node_selector.map(|it| handle.nodes_matching(&it)).transpose()?;
            self.allocated.push(Allocated {
                name,
                nodes,
                has_other_users: others > 0,
                was_in_the_way: false,
            });
            return Ok(None);
        }
        for kind in [CLASS, SLICE] {
            if has(handle, kind, "", "")?.is_none() {
                handle.not_modelled(pod, &format!("a {kind} that is not in the dump"));
                return Ok(None);
            }
        }
        if !spec.devices.is_understood() {
            handle.not_modelled(pod, "a ResourceClaim that is not of resource.k8s.io/v1");
            return Ok(None);
        }
        if handle.dump_lacks_any(CLAIM) {
            handle.not_modelled(pod, "the devices of other pods, whose claims are not in the dump");
        }
        self.unallocated.push((name, spec.devices));
        Ok(None)
    }
}

/// Why the pod has to wait, unless it is only the dump that lacks something.
fn missing(handle: &Handle, pod: Pod, entry: &PodResourceClaim) -> Result<Option<String>> {
    let (namespace, name) = (pod.namespace(), &entry.name);
    let kind = match &entry.template {
        None if handle.dump_lacks(CLAIM, &namespace, name) => CLAIM,
        None => return Ok(Some(format!("could not find ResourceClaim \"{namespace}/{name}\""))),
        Some(template) => match has(handle, TEMPLATE, &namespace, template)? {
            None => TEMPLATE,
            Some(true) => CLAIM,
            Some(false) => {
                return Ok(Some(format!("resource claim template {template:?} does not exist")));
            }
        },
    };
    handle.not_modelled(pod, &format!("a {kind} that is not in the dump"));
    Ok(None)
}
