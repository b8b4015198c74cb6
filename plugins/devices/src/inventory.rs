//! The devices that drivers publish, and what claims hold of them.

use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

use kubetrial_guest::Quantity;
use kubetrial_guest::prelude::*;
use kubetrial_guest::values::{NodeSelector, Taint};
use serde::de::DeserializeOwned;

use crate::objects::*;

/// A place in [`Inventory::devices`].
pub type DeviceId = usize;

/// A device, and the share of it that a claim has unless that is all.
type Holding = (DeviceId, Option<Amounts>);

pub struct Pool {
    pub driver: String,
    pub name: String,
    /// All slices of its generation are there.
    pub is_complete: bool,
    pub counter_sets: Vec<Counters>,
    pub devices: Range<DeviceId>,
}

pub struct Device {
    pub pool: usize,
    pub spec: DeviceSpec,
    pub reach: Reach,
    /// What claims hold of it. None stands for all of it.
    pub held: Vec<Option<Amounts>>,
}

/// The nodes from which a device can be used.
#[derive(Clone)]
pub enum Reach {
    /// None if there is no such node.
    Local(Option<Node>),
    Selected(Rc<(NodeSelector, NodeSet)>),
    Everywhere,
}

#[derive(Default)]
pub struct Inventory {
    pub pools: Vec<Pool>,
    pub devices: Vec<Device>,
    /// By node, its own devices, and a count that grows whenever their use changes.
    local: Vec<(Vec<DeviceId>, u32)>,
    /// The same for the devices that several nodes can reach.
    common: (Vec<DeviceId>, u32),
    /// By a claim's namespace and name.
    holdings: BTreeMap<(String, String), Vec<Holding>>,
}

fn list<T: DeserializeOwned>(handle: &Handle, kind: &str) -> Result<Vec<T>> {
    Ok(handle.list_objects(kind, None, &Selector::default())?)
}

impl Reach {
    /// None if nothing is said.
    fn of(
        handle: &Handle,
        name: &str,
        selector: &Option<NodeSelector>,
        is_all: bool,
    ) -> Result<Option<Self>> {
        Ok(match selector {
            _ if !name.is_empty() => Some(Self::Local(handle.find_node(name))),
            Some(it) => Some(Self::Selected(Rc::new((it.clone(), handle.nodes_matching(it)?)))),
            None => is_all.then_some(Self::Everywhere),
        })
    }
}

impl TaintRuleSpec {
    fn taint_of(&self, driver: &str, pool: &str, device: &str) -> Option<Taint> {
        let chosen = self.device_selector.as_ref()?;
        let parts = [(&chosen.driver, driver), (&chosen.pool, pool), (&chosen.device, device)];
        let selects = parts.iter().all(|(named, own)| named.as_ref().is_none_or(|it| it == own));
        selects.then(|| self.taint.clone())
    }
}

impl Inventory {
    pub fn read(handle: &Handle) -> Result<Self> {
        let mut pools = BTreeMap::<_, Vec<SliceSpec>>::new();
        for Slice { spec } in list(handle, SLICE)? {
            pools.entry((spec.driver.clone(), spec.pool.name.clone())).or_default().push(spec);
        }
        // Few clusters have this kind at all.
        let rules = if handle.dump_lacks(TAINT_RULE, "", "") {
            Vec::new()
        } else {
            list(handle, TAINT_RULE)?
        };
        let local = vec![Default::default(); handle.node_count()];
        let mut inventory = Self { local, ..Self::default() };
        for ((driver, name), slices) in pools {
            inventory.add_pool(handle, driver, name, slices, &rules)?;
        }
        list(handle, CLAIM)?.into_iter().for_each(|claim| inventory.hold(claim));
        Ok(inventory)
    }

    fn add_pool(
        &mut self,
        handle: &Handle,
        driver: String,
        name: String,
        mut slices: Vec<SliceSpec>,
        rules: &[TaintRule],
    ) -> Result<()> {
        let newest = slices.iter().map(|slice| slice.pool.generation).max();
        slices.retain(|slice| Some(slice.pool.generation) == newest);
        let is_complete = slices.iter().all(|it| it.pool.resource_slice_count <= slices.len());
        if !is_complete && handle.kubernetes_minor_version() >= 35 {
            return Ok(());
        }
        let (first, mut counter_sets) = (self.devices.len(), Vec::new());
        for slice in slices {
            let usual = Reach::of(handle, &slice.node_name, &slice.node_selector, slice.all_nodes)?;
            counter_sets.extend(slice.shared_counters);
            for mut spec in slice.devices {
                let own = Reach::of(handle, &spec.node_name, &spec.node_selector, spec.all_nodes)?;
                let reach = usual.clone().or(own).unwrap_or(Reach::Local(None));
                let taints =
                    rules.iter().filter_map(|it| it.spec.taint_of(&driver, &name, &spec.name));
                spec.taints.extend(taints.collect::<Vec<_>>());
                let id = self.devices.len();
                self.shelf(&reach).into_iter().for_each(|(devices, _)| devices.push(id));
                self.devices.push(Device { pool: self.pools.len(), spec, reach, held: Vec::new() });
            }
        }
        let devices = first..self.devices.len();
        self.pools.push(Pool { driver, name, is_complete, counter_sets, devices });
        Ok(())
    }

    fn shelf(&mut self, reach: &Reach) -> Option<&mut (Vec<DeviceId>, u32)> {
        match reach {
            Reach::Local(node) => self.local.get_mut(node.as_ref()?.index()),
            Reach::Selected(_) | Reach::Everywhere => Some(&mut self.common),
        }
    }

    /// In the order in which they are tried.
    pub fn reachable_from(&self, node: Node) -> Vec<DeviceId> {
        let reaches = |id: &&DeviceId| match &self.devices[**id].reach {
            Reach::Selected(selected) => selected.1.contains(node),
            _ => true,
        };
        self.local[node.index()]
            .0
            .iter()
            .chain(self.common.0.iter().filter(reaches))
            .copied()
            .collect()
    }

    /// Changes whenever the devices that a node could be given do, and is never 0.
    #[inline]
    pub fn revision_of(&self, node: Node) -> u32 {
        1 + self.local[node.index()].1 + self.common.1
    }

    pub fn follow_claim(&mut self, handle: &Handle, namespace: &str, name: &str) -> Result<()> {
        for (id, share) in
            self.holdings.remove(&(namespace.into(), name.into())).unwrap_or_default()
        {
            let held = &mut self.devices[id].held;
            held.iter().position(|other| *other == share).map(|place| held.swap_remove(place));
            self.touch(id);
        }
        handle.find_object(CLAIM, namespace, name)?.into_iter().for_each(|claim| self.hold(claim));
        Ok(())
    }

    fn hold(&mut self, Claim { metadata, status, .. }: Claim) {
        let results = status.allocation.into_iter().flat_map(|it| it.devices.results);
        for result in results.filter(|result| !result.admin_access) {
            let Some(id) = self.find(&result) else { continue };
            let share = result.share_id.map(|_| result.consumed_capacity);
            self.devices[id].held.push(share.clone());
            self.touch(id);
            let claim = (metadata.namespace.clone(), metadata.name.clone());
            self.holdings.entry(claim).or_default().push((id, share));
        }
    }

    fn find(
        &self,
        AllocatedDevice { driver, pool, device, .. }: &AllocatedDevice,
    ) -> Option<DeviceId> {
        let place = self.pools.binary_search_by(|it| (&it.driver, &it.name).cmp(&(driver, pool)));
        self.pools[place.ok()?].devices.clone().find(|id| self.devices[*id].spec.name == *device)
    }

    /// Counters tie a pool's devices together, whichever nodes they are on.
    fn touch(&mut self, id: DeviceId) {
        let pool = &self.pools[self.devices[id].pool];
        for id in if pool.counter_sets.is_empty() { id..id + 1 } else { pool.devices.clone() } {
            let reach = self.devices[id].reach.clone();
            self.shelf(&reach).into_iter().for_each(|(_, revision)| *revision += 1);
        }
    }

    /// Whether the pool's counters allow a device beside those in use and those that `is_picked`.
    pub fn counters_allow(&self, id: DeviceId, is_picked: impl Fn(DeviceId) -> bool) -> bool {
        let (device, pool) = (&self.devices[id], &self.pools[self.devices[id].pool]);
        let amount = |sets: &[Counters], set: &str, counter: &str| {
            let found =
                sets.iter().find(|it| it.name == set).and_then(|it| it.counters.get(counter));
            found.map_or(Quantity::default(), |counter| counter.value).milli()
        };
        device.spec.consumes_counters.iter().all(|set| {
            set.counters.keys().all(|counter| {
                let in_use = pool.devices.clone().filter(|other| {
                    *other == id || !self.devices[*other].held.is_empty() || is_picked(*other)
                });
                let taken = in_use
                    .map(|it| amount(&self.devices[it].spec.consumes_counters, &set.name, counter));
                taken.sum::<i128>() <= amount(&pool.counter_sets, &set.name, counter)
            })
        })
    }
}
