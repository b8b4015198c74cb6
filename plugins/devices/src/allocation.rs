//! Writes a claim's `status.allocation`.

use kubetrial_guest::prelude::*;
use kubetrial_guest::values::NodeSelectorTerm;
use kubetrial_guest::{Quantity, Requirement};
use serde_json::{Value, json};

use crate::inventory::{Inventory, Reach};
use crate::requests::Requests;
use crate::search::Pick;

pub fn allocation(
    inventory: &Inventory,
    requests: &Requests,
    picks: &[&Pick],
    (pod, node): (Pod, Node),
) -> Value {
    let result = |pick: &&Pick| {
        let (device, wanted) = (&inventory.devices[pick.device], requests.alternative(pick.choice));
        let pool = &inventory.pools[device.pool];
        let mut result = json!({
            "request": wanted.name, "driver": pool.driver, "pool": pool.name, "device": device.spec.name,
        });
        if wanted.ask.admin_access {
            result["adminAccess"] = true.into();
        }
        if device.spec.allow_multiple_allocations {
            result["shareID"] = pod.uid().into();
            result["consumedCapacity"] =
                pick.share.iter().map(|it| (it.0, written(*it.1))).collect();
        }
        result
    };
    let mut allocation =
        json!({"devices": {"results": Value::from_iter(picks.iter().map(result))}});
    if let Some(term) = usable_from(inventory, picks, node) {
        allocation["nodeSelector"] = json!({"nodeSelectorTerms": [term]});
    }
    allocation
}

fn written(amount: Quantity) -> String {
    match amount.milli() {
        milli if milli % 1000 == 0 => (milli / 1000).to_string(),
        milli => format!("{milli}m"),
    }
}

/// None if all of the devices can be used from any node.
fn usable_from(inventory: &Inventory, picks: &[&Pick], node: Node) -> Option<NodeSelectorTerm> {
    let mut term = NodeSelectorTerm::default();
    for device in picks.iter().map(|pick| &inventory.devices[pick.device]) {
        match &device.reach {
            Reach::Everywhere if !device.spec.binds_to_node => {}
            // The API server lets a slice have only one term.
            Reach::Selected(selected) if !device.spec.binds_to_node => {
                for own in selected.0.node_selector_terms.iter().take(1).cloned() {
                    term.match_expressions.extend(own.match_expressions);
                    term.match_fields.extend(own.match_fields);
                }
            }
            _ => {
                term = NodeSelectorTerm::default();
                term.match_fields.push(Requirement::new("metadata.name", "In", &[&node.name()]));
                break;
            }
        }
    }
    (term != NodeSelectorTerm::default()).then_some(term)
}
