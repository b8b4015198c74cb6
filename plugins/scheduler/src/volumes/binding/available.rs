//! The volumes that no claim has, by where they can be reached.

use std::collections::BTreeMap;
use std::rc::Rc;

use kubetrial_guest::ObjectName;
use kubetrial_guest::prelude::*;

use crate::volumes::objects::{Claim, Phase, VOLUME, Volume, list};

/// Volumes of one class and node affinity, from the smallest.
struct VolumeGroup {
    class: String,
    volumes: BTreeMap<(i64, String), Rc<Volume>>,
}

/// A volume whose `claimRef` names a claim, and the nodes that can reach it.
#[derive(Clone)]
struct PreBound(Rc<Volume>, Option<NodeSet>);

#[derive(Default)]
pub struct AvailableVolumes {
    /// None until they are needed, and then whether the dump covers them.
    are_known: Option<bool>,
    groups: Vec<VolumeGroup>,
    by_class_and_affinity: BTreeMap<String, usize>,
    /// By node, the groups that it can reach.
    by_node: Vec<Vec<usize>>,
    /// By name, each volume's group and size.
    places: BTreeMap<String, (usize, i64)>,
    /// By the volume's name.
    pre_bound: BTreeMap<String, PreBound>,
}

/// One claim's view of them, good until they change.
pub struct Search {
    claim: Rc<Claim>,
    /// It rules out all others.
    pre_bound: Option<PreBound>,
    /// By group, the smallest that suit the claim.
    suitable: BTreeMap<usize, Vec<Rc<Volume>>>,
}

impl AvailableVolumes {
    /// Says whether the dump covers volumes.
    pub fn read(&mut self, handle: &Handle) -> Result<bool> {
        if let Some(are_known) = self.are_known {
            return Ok(are_known);
        }
        let volumes = list(handle, VOLUME)?;
        let are_known = *self.are_known.insert(volumes.is_some());
        volumes.into_iter().flatten().try_for_each(|volume| self.add(handle, volume))?;
        Ok(are_known)
    }

    pub fn notice(&mut self, handle: &Handle, object: &ObjectName) -> Result<()> {
        if self.are_known.is_none() || !object.is_of_kind(VOLUME) {
            return Ok(());
        }
        self.pre_bound.remove(&object.name);
        if let Some((group, size)) = self.places.remove(&object.name) {
            self.groups[group].volumes.remove(&(size, object.name.clone()));
        }
        handle.find_object(VOLUME, "", &object.name)?.map_or(Ok(()), |it| self.add(handle, it))
    }

    fn add(&mut self, handle: &Handle, volume: Volume) -> Result<()> {
        let is_available = matches!(volume.status.phase, Phase::Available | Phase::Unstated);
        if !is_available || volume.metadata.deletion_timestamp.is_some() {
            return Ok(());
        }
        let (name, volume) = (volume.metadata.name.clone(), Rc::new(volume));
        if volume.spec.claim_ref.is_some() {
            self.pre_bound.insert(name, PreBound(Rc::clone(&volume), volume.reach(handle)?));
            return Ok(());
        }
        let key = format!("{} {:?}", volume.class(), volume.spec.node_affinity.required);
        let group = *self.by_class_and_affinity.entry(key).or_insert(self.groups.len());
        if group == self.groups.len() {
            self.groups
                .push(VolumeGroup { class: volume.class().into(), volumes: BTreeMap::new() });
            for node in volume.reach(handle)?.unwrap_or_else(|| handle.all_nodes()).iter() {
                self.by_node.resize_with(self.by_node.len().max(node.index() + 1), Vec::new);
                self.by_node[node.index()].push(group);
            }
        }
        self.places.insert(name.clone(), (group, volume.size()));
        self.groups[group].volumes.insert((volume.size(), name), volume);
        Ok(())
    }

    pub fn search(&self, namespace: &str, claim: &Rc<Claim>) -> Search {
        let is_for_claim = |PreBound(volume, _): &&PreBound| {
            let is_named = volume.spec.claim_ref.as_ref().is_some_and(|named| {
                (&*named.namespace, &named.name) == (namespace, &claim.metadata.name)
                    && (named.uid.is_empty() || named.uid == claim.metadata.uid)
            });
            is_named && volume.class() == claim.class() && volume.could_hold(claim)
        };
        let pre_bound = self.pre_bound.values().find(is_for_claim).cloned();
        Search { claim: Rc::clone(claim), pre_bound, suitable: BTreeMap::new() }
    }
}

impl Search {
    /// The smallest volume on a node that suits the claim, and that none of the pod's other claims
    /// has chosen.
    pub fn smallest_on(
        &mut self,
        available: &AvailableVolumes,
        node: Node,
        claim_count: usize,
        is_chosen: impl Fn(&Rc<Volume>) -> bool,
    ) -> Option<Rc<Volume>> {
        if let Some(PreBound(volume, reach)) = &self.pre_bound {
            return reach.as_ref().is_none_or(|it| it.contains(node)).then(|| Rc::clone(volume));
        }
        let smallest = |&place: &usize| {
            let VolumeGroup { class, volumes } = &available.groups[place];
            let large_enough = || volumes.range((self.claim.size().unwrap_or(0), String::new())..);
            let suitable = || large_enough().map(|it| it.1).filter(|it| it.suits(&self.claim));
            if class != self.claim.class() {
                None
            } else if volumes.len() <= FEW {
                suitable().find(|volume| !is_chosen(volume)).cloned()
            } else {
                let first_few = || suitable().take(claim_count).cloned().collect();
                let known = self.suitable.entry(place).or_insert_with(first_few);
                known.iter().find(|volume| !is_chosen(volume)).cloned()
            }
        };
        available.by_node.get(node.index())?.iter().filter_map(smallest).min_by_key(|it| it.size())
    }
}

/// Looking through so many is quicker than remembering the result for the group's other nodes.
const FEW: usize = 8;
