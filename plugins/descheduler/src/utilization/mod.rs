//! LowNodeUtilization and HighNodeUtilization: both sort nodes by how full they are, then move pods
//! from one kind to the other while that has room.

mod drain;
mod high;
mod low;
mod usage;

use std::collections::BTreeMap;

use kubetrial_guest::prelude::*;

pub use self::high::HighNodeUtilization;
pub use self::low::LowNodeUtilization;
use self::usage::Load;
use crate::common::scope::{Names, Scope};
use crate::common::words::count;

/// Percentages by resource name.
type Thresholds = BTreeMap<String, f64>;

/// A percentage for each tracked resource, in their order; none for one that is not listed.
type Limits = Vec<Option<f64>>;

fn validate(key: &str, thresholds: &Thresholds) -> Result<()> {
    ensure!(!thresholds.is_empty(), "{key}: give a percentage for at least one resource");
    for (name, percent) in thresholds {
        ensure!((0.0..=100.0).contains(percent), "{key}.{name}: must be from 0 to 100");
    }
    Ok(())
}

/// Cpu, memory and pods, and whatever else is listed.
fn tracked(thresholds: &Thresholds) -> Vec<Resource> {
    let basic = [Resource::CPU, Resource::MEMORY, Resource::PODS];
    let listed = thresholds.keys().map(|name| Resource::named(name));
    basic.into_iter().chain(listed.filter(|resource| !basic.contains(resource))).collect()
}

fn limits(resources: &[Resource], thresholds: &Thresholds) -> Limits {
    resources.iter().map(|resource| thresholds.get(resource.name()).copied()).collect()
}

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
