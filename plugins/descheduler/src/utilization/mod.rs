//! LowNodeUtilization and HighNodeUtilization: both sort nodes by how full they are, then move pods
//! from one kind to the other while that has room.

mod drain;
mod high;
mod low;
mod thresholds;
mod usage;

use kubetrial_guest::prelude::*;

pub use self::high::HighNodeUtilization;
pub use self::low::LowNodeUtilization;
use self::thresholds::Thresholds;
use self::usage::Load;
use crate::common::scope::{Names, Scope};
use crate::common::words::count;

/// A percentage for each tracked resource, in their order; none for one that is not listed.
type Limits = Vec<Option<f64>>;

fn evictable(namespaces: Names) -> Result<Scope> {
    ensure!(namespaces.include.is_empty(), "evictableNamespaces: only exclude can be set");
    Scope::new(namespaces, &LabelSelector::default())
}

/// Such as `cpu 20%, memory 35.5%`.
fn percentages(resources: &[Resource], limits: &[Option<f64>]) -> String {
    let part = |(resource, percent): (&Resource, &Option<f64>)| {
        Some(format!("{resource} {}", percentage((*percent)?)))
    };
    resources.iter().zip(limits).filter_map(part).collect::<Vec<_>>().join(", ")
}

fn percentage(percent: f64) -> String {
    match (percent * 10.0).round() as i64 {
        tenths if tenths % 10 == 0 => format!("{}%", tenths / 10),
        tenths => format!("{}.{}%", tenths / 10, tenths % 10),
    }
}

/// Why the underused nodes are not worth acting on, if they are not.
fn idle_objection(idle: usize, nodes: usize, least: i64, thresholds: &str) -> Option<String> {
    if idle == 0 {
        Some(format!("no node is underused (at or below {thresholds})"))
    } else if idle as i64 <= least {
        Some(format!("only {} underused, and numberOfNodes is {least}", count(idle, "node")))
    } else if idle == nodes {
        Some(format!("every node is underused (at or below {thresholds})"))
    } else {
        None
    }
}

/// Says something of the explained pod, if it is on one of these nodes.
fn remark_on_nodes(handle: &Handle, loads: &[Load], message: &dyn Fn(&Load) -> String) {
    if let Some(pod) = handle.explained_pod()
        && let Some(load) = loads.iter().find(|load| Some(load.node) == pod.node())
    {
        handle.remark(pod, || message(load));
    }
}

/// Says why nothing is evicted, of the cycle and of the explained pod.
fn give_up(handle: &Handle, sources: &[Load], why: &str) {
    handle.note(why);
    remark_on_nodes(handle, sources, &|_| why.into());
}
