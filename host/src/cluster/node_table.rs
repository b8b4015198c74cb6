//! What is kept of a node beside its JSON, and the fields through which plugins read that.

use std::mem::take;
use std::sync::Arc;

use bytes::Bytes;

use super::fields::to_json;
use super::node::NodeManifest;
use super::resources::PerResource;
use super::table::table;
use super::usage::Samples;
use super::{Labels, NodeId, Taint, Time, manifest};

table! {
    NodeRecord, UnsharedNode, NodeInterners, NodeId;
    read(node: NodeManifest, json);
    shared {
        taints: Vec<Taint> = take(&mut node.spec.taints), {
            "taints" => value(|node| to_json(&*node.taints)),
        }
    }
    own {
        uid: String = node.take_uid(), {}
        name: String = take(&mut node.metadata.name), {}
        labels: Labels = take(&mut node.metadata.labels), {
            "labels" => value(|node| to_json(&node.labels)),
        }
        annotations: Labels = take(&mut node.metadata.annotations).without_last_applied(), {
            "annotations" => value(|node| to_json(&node.annotations)),
        }
        allocatable: PerResource<i64> = node.allocatable().amounts(), {
            "allocatable:" => amount(|node, resource| node.allocatable.get(resource).copied()),
        }
        capacity: PerResource<i64> = node.status.capacity.amounts(), {
            "capacity:" => amount(|node, resource| node.capacity.get(resource).copied()),
        }
        created: Option<Time> = node.metadata.creation_timestamp, {
            "created" => number(|node| Some(node.created?.0)),
        }
        unschedulable: bool = node.spec.unschedulable, {
            "unschedulable" => flag(|node| node.unschedulable),
        }
        /// It has no Ready condition that is not True.
        ready: bool = node.is_ready(), {
            "ready" => flag(|node| node.ready),
        }
        /// As measured when the dump was taken.
        usage: Option<Arc<Samples>> = None, {
            "usage-deviation:" => amount(|node, resource| node.usage.as_ref()?.deviation(resource)),
            "usage-time" => number(|node| Some(node.usage.as_ref()?.time()?.0)),
        }
        json: Bytes = json, {
            "conditions" => value(|node| to_json(manifest::conditions(&node.json))),
        }
    }
}
