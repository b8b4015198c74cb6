//! Keeps the answers that a plain plugin asks for again with every pod and node.

use std::cell::RefCell;

use super::pod::pods;
use crate::bindings::cluster;
use crate::{Node, Pod};

/// A node's pods, with the revision at which they were listed.
type Listed = (i64, Vec<Pod>);

thread_local! {
    static PODS: RefCell<Vec<Option<Listed>>> = const { RefCell::new(Vec::new()) };
    static NAMES: RefCell<Vec<Option<String>>> = const { RefCell::new(Vec::new()) };
}

/// The node must be one that the host gave out, or the table would grow to any size.
fn place_of<T>(table: &mut Vec<Option<T>>, node: Node) -> &mut Option<T> {
    if table.len() <= node.index() {
        table.resize_with(node.index() + 1, || None);
    }
    &mut table[node.index()]
}

pub(super) fn pods_on(node: Node, revision: i64) -> Vec<Pod> {
    PODS.with_borrow_mut(|table| {
        let known = place_of(table, node);
        known.take_if(|(listed_at, _)| *listed_at != revision);
        known.get_or_insert_with(|| (revision, pods(cluster::pods_on(&[node.id()])))).1.clone()
    })
}

pub(super) fn name(node: Node) -> String {
    NAMES.with_borrow_mut(|table| {
        table.get(node.index()).cloned().flatten().unwrap_or_else(|| {
            let name = cluster::node_name(node.id());
            place_of(table, node).insert(name).clone()
        })
    })
}
