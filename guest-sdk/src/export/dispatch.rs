//! The component's exports, each of which passes the call to the one plugin that was created.

use std::any::Any;
use std::cell::RefCell;
use std::marker::PhantomData;

use anyhow::anyhow;

use super::entry::Entry;
use super::table::Table;
use crate::bindings::verdicts::PodVerdicts;
use crate::bindings::{exports, statuses as wire};
use crate::cluster::cache;
use crate::cluster::node::nodes;
use crate::cluster::pod::{pod_ids, pods};
use crate::points::watch::tell_of_pods;
use crate::{
    Candidate, Code, Error, Handle, Node, ObjectName, Permission, Pod, Result, Status, Statuses,
    Topology, Verdicts,
};

pub trait Registry {
    fn entries() -> Vec<Entry>;
}

pub struct Exports<R>(PhantomData<R>);

impl<R: Registry> Exports<R> {
    pub fn entries() -> Vec<Entry> {
        R::entries()
    }
}

struct Instance {
    plugin: Box<dyn Any>,
    table: Table,
}

thread_local! {
    static INSTANCE: RefCell<Option<Instance>> = const { RefCell::new(None) };
}

/// Runs `$call` with the plugin seen as the trait of `$point`.
macro_rules! serve {
    ($point:ident, |$plugin:ident, $handle:ident| $call:expr) => {
        INSTANCE.with_borrow_mut(|instance| {
            let served = instance.as_mut().and_then(|it| it.table.$point?(&mut *it.plugin));
            let $plugin = served.ok_or_else(not_served)?;
            let $handle = &Handle::enter();
            $call
        })
    };
}

fn not_served() -> Error {
    anyhow!("the plugin does not serve this extension point")
}

fn message(error: Error) -> String {
    format!("{error:#}")
}

fn status(answer: Result<Status>) -> wire::Status {
    answer.unwrap_or_else(Status::from).into_wire()
}

/// For the points that have no way to answer with an error.
fn or_trap(answer: Result<()>) {
    answer.unwrap_or_else(|error| panic!("{error}"));
}

impl<R: Registry> exports::plugin::Guest for Exports<R> {
    fn describe() -> Vec<exports::plugin::Descriptor> {
        R::entries().iter().map(Entry::describe).collect()
    }

    fn create(name: String, args: String) -> Result<(), String> {
        let entry = R::entries().into_iter().find(|entry| entry.name == name);
        let entry = entry.ok_or_else(|| format!("the component has no plugin named {name}"))?;
        let plugin = (entry.build)(&args, &Handle::enter()).map_err(message)?;
        INSTANCE.set(Some(Instance { plugin, table: entry.table }));
        Ok(())
    }
}

impl<R: Registry> exports::declarations::Guest for Exports<R> {
    fn declare(name: String) -> String {
        R::entries().iter().find(|entry| entry.name == name).map_or("{}".into(), Entry::declare)
    }
}

impl<R> exports::events::Guest for Exports<R> {
    fn pods_changed(ids: Vec<u32>) -> Result<(), String> {
        serve!(watch_pods, |plugin, handle| tell_of_pods(plugin, handle, &pods(ids)))
            .map_err(message)
    }

    fn nodes_changed(ids: Vec<u32>) -> Result<(), String> {
        cache::forget_nodes();
        Topology::forget_all();
        serve!(watch_nodes, |plugin, handle| plugin.on_nodes(handle, &nodes(ids))).map_err(message)
    }

    fn objects_changed(objects: Vec<exports::events::ObjectName>) -> Result<(), String> {
        let mut names = objects.into_iter().map(|it| ObjectName {
            kind: it.kind,
            namespace: it.namespace,
            name: it.name,
        });
        serve!(watch_objects, |plugin, handle| names
            .try_for_each(|it| plugin.on_object(handle, &it)))
        .map_err(message)
    }
}

impl<R> exports::filter_needs::Guest for Exports<R> {
    fn needs(pod: u32) -> Result<Vec<wire::Need>, String> {
        serve!(filter_needs, |plugin, handle| plugin.needs(handle, Pod::from_id(pod)))
            .map(|needs| needs.into_iter().map(|need| need.0).collect())
            .map_err(message)
    }
}

impl<R> exports::deschedule::Guest for Exports<R> {
    fn deschedule(ids: Vec<u32>) -> Result<(), String> {
        serve!(deschedule, |plugin, handle| plugin.deschedule(handle, &nodes(ids))).map_err(message)
    }
}

impl<R> exports::balance::Guest for Exports<R> {
    fn balance(ids: Vec<u32>) -> Result<(), String> {
        serve!(balance, |plugin, handle| plugin.balance(handle, &nodes(ids))).map_err(message)
    }
}

impl<R> exports::evictor_filter::Guest for Exports<R> {
    fn filter(ids: Vec<u32>) -> Result<PodVerdicts, String> {
        serve!(evictor_filter, |plugin, handle| plugin.filter_pods(handle, &pods(ids)))
            .map(Verdicts::into_wire)
            .map_err(message)
    }
}

impl<R> exports::pre_eviction_filter::Guest for Exports<R> {
    fn pre_eviction_filter(ids: Vec<u32>) -> Result<PodVerdicts, String> {
        let pods = pods(ids);
        serve!(pre_eviction_filter, |plugin, handle| plugin.pre_eviction_filter_pods(handle, &pods))
            .map(Verdicts::into_wire)
            .map_err(message)
    }
}

impl<R> exports::pre_enqueue::Guest for Exports<R> {
    fn pre_enqueue(pod: u32) -> wire::Status {
        status(serve!(pre_enqueue, |plugin, handle| plugin.pre_enqueue(handle, Pod::from_id(pod))))
    }
}

impl<R> exports::queue_sort::Guest for Exports<R> {
    fn sort(ids: Vec<u32>) -> Result<Vec<u32>, String> {
        serve!(queue_sort, |plugin, handle| plugin.sort(handle, pods(ids)))
            .map(|sorted| pod_ids(&sorted))
            .map_err(message)
    }
}

impl<R> exports::pre_filter::Guest for Exports<R> {
    fn pre_filter(pod: u32) -> (wire::Status, Option<Vec<u64>>) {
        let result = serve!(pre_filter, |plugin, handle| plugin
            .pre_filter(handle, Pod::from_id(pod)))
        .unwrap_or_else(|error| Status::from(error).into());
        (result.status.into_wire(), result.nodes.map(|nodes| nodes.0))
    }
}

impl<R> exports::pre_filter_extensions::Guest for Exports<R> {
    fn add_pods(pod: u32, added: Vec<u32>, node: u32) -> wire::Status {
        let (pod, node) = ids(pod, node);
        status(serve!(pre_filter_extensions, |plugin, handle| {
            plugin.add_pods(handle, pod, &pods(added), node)
        }))
    }

    fn remove_pods(pod: u32, removed: Vec<u32>, node: u32) -> wire::Status {
        let (pod, node) = ids(pod, node);
        status(serve!(pre_filter_extensions, |plugin, handle| {
            plugin.remove_pods(handle, pod, &pods(removed), node)
        }))
    }
}

impl<R> exports::filter::Guest for Exports<R> {
    fn filter(pod: u32, ids: Vec<u32>) -> wire::NodeStatuses {
        let (pod, nodes) = (Pod::from_id(pod), nodes(ids));
        serve!(filter, |plugin, handle| plugin.filter_nodes(handle, pod, &nodes))
            .unwrap_or_else(|error| Statuses::all(error.into(), nodes.len()))
            .into_wire()
    }
}

impl<R> exports::post_filter::Guest for Exports<R> {
    fn post_filter(
        pod: u32,
        rejections: wire::NodeStatuses,
    ) -> (wire::Status, Option<wire::Candidate>) {
        let (pod, rejections) = (Pod::from_id(pod), Statuses::from_wire(rejections));
        let result =
            serve!(post_filter, |plugin, handle| plugin.post_filter(handle, pod, &rejections))
                .unwrap_or_else(|error| Status::from(error).into());
        (result.status.into_wire(), result.candidate.as_ref().map(Candidate::to_wire))
    }
}

impl<R> exports::pre_score::Guest for Exports<R> {
    fn pre_score(pod: u32, ids: Vec<u32>) -> wire::Status {
        let (pod, nodes) = (Pod::from_id(pod), nodes(ids));
        status(serve!(pre_score, |plugin, handle| plugin.pre_score(handle, pod, &nodes)))
    }
}

impl<R> exports::score::Guest for Exports<R> {
    fn score(pod: u32, ids: Vec<u32>) -> Result<Vec<i64>, String> {
        let (pod, nodes) = (Pod::from_id(pod), nodes(ids));
        serve!(score, |plugin, handle| {
            let mut scores = plugin.score_nodes(handle, pod, &nodes)?;
            plugin.normalize(handle, pod, &nodes, &mut scores)?;
            Ok(scores)
        })
        .map_err(message)
    }
}

impl<R> exports::reserve::Guest for Exports<R> {
    fn reserve(pod: u32, node: u32) -> wire::Status {
        let (pod, node) = ids(pod, node);
        status(serve!(reserve, |plugin, handle| plugin.reserve(handle, pod, node)))
    }

    fn unreserve(pod: u32, node: u32) {
        let (pod, node) = ids(pod, node);
        or_trap(serve!(reserve, |plugin, handle| {
            plugin.unreserve(handle, pod, node);
            Ok(())
        }));
    }
}

impl<R> exports::permit::Guest for Exports<R> {
    fn permit(pod: u32, node: u32) -> (wire::Status, u64) {
        let (pod, node) = ids(pod, node);
        let (status, millis) =
            match serve!(permit, |plugin, handle| plugin.permit(handle, pod, node)) {
                Ok(Permission::Allow) => (Status::SUCCESS, 0),
                Ok(Permission::Wait(timeout)) => (Status::new(Code::Wait), timeout.as_millis()),
                Ok(Permission::Reject(status)) => (status, 0),
                Err(error) => (Status::from(error), 0),
            };
        (status.into_wire(), millis.try_into().unwrap_or(u64::MAX))
    }
}

impl<R> exports::pre_bind::Guest for Exports<R> {
    fn pre_bind(pod: u32, node: u32) -> wire::Status {
        let (pod, node) = ids(pod, node);
        status(serve!(pre_bind, |plugin, handle| plugin.pre_bind(handle, pod, node)))
    }
}

impl<R> exports::bind::Guest for Exports<R> {
    fn bind(pod: u32, node: u32) -> wire::Status {
        let (pod, node) = ids(pod, node);
        status(serve!(bind, |plugin, handle| plugin.bind(handle, pod, node)))
    }
}

impl<R> exports::post_bind::Guest for Exports<R> {
    fn post_bind(pod: u32, node: u32) {
        let (pod, node) = ids(pod, node);
        or_trap(serve!(post_bind, |plugin, handle| {
            plugin.post_bind(handle, pod, node);
            Ok(())
        }));
    }
}

fn ids(pod: u32, node: u32) -> (Pod, Node) {
    (Pod::from_id(pod), Node::from_id(node))
}
