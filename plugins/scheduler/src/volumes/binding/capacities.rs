//! How much storage the provisioners have left, and where.

use std::collections::BTreeMap;
use std::rc::Rc;

use kubetrial_guest::prelude::*;
use kubetrial_guest::values::ObjectMeta;
use kubetrial_guest::{ObjectName, Quantity};

use crate::volumes::objects::{list, objects};

const KIND: &str = "CSIStorageCapacity";

objects! {
    pub struct Capacity {
        pub metadata: ObjectMeta,
        storage_class_name: String,
        node_topology: Option<LabelSelector>,
        capacity: Option<Quantity>,
        maximum_volume_size: Option<Quantity>,
    }
}

impl Capacity {
    pub fn total(&self) -> i64 {
        self.capacity.map_or(0, Quantity::rounded_up)
    }

    fn has_room_for(&self, size: i64) -> bool {
        self.maximum_volume_size.or(self.capacity).is_some_and(|most| most.rounded_up() >= size)
    }
}

#[derive(Default)]
pub struct Capacities {
    /// None until they are needed, and then whether the dump covers them.
    are_known: Option<bool>,
    all: Vec<Rc<Capacity>>,
    /// By namespace and name.
    places: BTreeMap<(String, String), usize>,
    by_node: Vec<Vec<usize>>,
}

impl Capacities {
    /// Says whether the dump covers capacities.
    pub fn read(&mut self, handle: &Handle) -> Result<bool> {
        if let Some(are_known) = self.are_known {
            return Ok(are_known);
        }
        let listed = list::<Capacity>(handle, KIND)?;
        let are_known = *self.are_known.insert(listed.is_some());
        for (place, capacity) in listed.into_iter().flatten().enumerate() {
            let selector = capacity.node_topology.as_ref().and_then(|it| Selector::new(it).ok());
            for node in selector.map(|it| it.nodes()).unwrap_or_default().iter() {
                self.by_node.resize_with(self.by_node.len().max(node.index() + 1), Vec::new);
                self.by_node[node.index()].push(place);
            }
            let ObjectMeta { namespace, name, .. } = &capacity.metadata;
            self.places.insert((namespace.clone(), name.clone()), place);
            self.all.push(Rc::new(capacity));
        }
        Ok(are_known)
    }

    pub fn notice(&mut self, handle: &Handle, object: &ObjectName) -> Result<()> {
        if self.are_known.is_none() || !object.is_of_kind(KIND) {
            return Ok(());
        }
        let ObjectName { namespace, name, .. } = object;
        let place = self.places.get(&(namespace.clone(), name.clone()));
        match (place, handle.find_object::<Capacity>(KIND, namespace, name)?) {
            (Some(&place), Some(new)) if new.node_topology == self.all[place].node_topology => {
                self.all[place] = Rc::new(new);
            }
            _ => *self = Self::default(),
        }
        Ok(())
    }

    pub fn with_room(&self, class: &str, size: i64, node: Node) -> Option<Rc<Capacity>> {
        let mut near = self.by_node.get(node.index())?.iter().map(|place| &self.all[*place]);
        near.find(|it| it.storage_class_name == class && it.has_room_for(size)).cloned()
    }
}
