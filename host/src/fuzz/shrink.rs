//! Takes from a case whatever its fault can do without.

use std::collections::HashSet;
use std::iter;

use itertools::Itertools;
use serde_json::Value;

use super::Draft;
use crate::admission::json::{items, text};

/// Once its runs have had so many objects in all, the case stays as it is by then.
const MOST_OBJECTS: usize = 12_000;
/// More nodes or pods than this are not tried one by one.
const FEW: usize = 8;
/// The maps of a pod or a node whose entries may go. Deeper cuts would leave invalid objects.
const PRUNED: [&str; 7] = [
    "/metadata",
    "/metadata/labels",
    "/metadata/annotations",
    "/spec",
    "/spec/affinity",
    "/spec/containers/0",
    "/status",
];
const KEPT: [&str; 7] =
    ["name", "namespace", "containers", "image", "allocatable", "nodeName", "schedulerName"];

struct Shrinker<F> {
    draft: Draft,
    has_fault: F,
    objects_run: usize,
}

pub(super) fn shrink(draft: Draft, has_fault: impl Fn(&Draft) -> bool) -> Draft {
    let mut shrinker = Shrinker { draft, has_fault, objects_run: 0 };
    loop {
        let size = |draft: &Draft| draft.objects.len() + draft.steps.len();
        let before = size(&shrinker.draft);
        shrinker.remove_runs(
            |draft| (0..draft.steps.len()).collect(),
            |draft, gone| remove(&mut draft.steps, gone),
        );
        shrinker.remove_objects(|kind| kind == "Node");
        shrinker.remove_objects(|kind| kind == "Pod");
        shrinker.merge_nodes();
        shrinker.remove_objects(|kind| kind != "Node" && kind != "Pod");
        // A field that has gone, such as a selector, may free a node.
        if size(&shrinker.draft) == before && !shrinker.prune_fields() {
            return shrinker.draft;
        }
    }
}

fn remove<T>(list: &mut Vec<T>, places: &[usize]) {
    let mut place = 0..;
    list.retain(|_| place.next().is_some_and(|it| places.binary_search(&it).is_err()));
}

fn name(object: &Value) -> &str {
    text(&object["metadata"]["name"])
}

impl Draft {
    fn places_of(&self, is_wanted: impl Fn(&str) -> bool) -> Vec<usize> {
        self.objects.iter().positions(|object| is_wanted(text(&object["kind"]))).collect()
    }

    /// A node's pods go with it, and so does a step that names only what has gone.
    fn remove_objects(&mut self, places: &[usize]) {
        let gone = places.iter().map(|place| &self.objects[*place]);
        let nodes: HashSet<_> =
            gone.filter(|it| it["kind"] == "Node").map(|it| name(it).to_owned()).collect();
        remove(&mut self.objects, places);
        self.objects.retain(|object| !nodes.contains(text(&object["spec"]["nodeName"])));
        let key = |it: &Value| format!("{}/{}", text(&it["metadata"]["namespace"]), name(it));
        let left: HashSet<_> = self
            .of_kind("Node")
            .map(|it| name(it).to_owned())
            .chain(self.of_kind("Pod").map(key))
            .collect();
        self.steps.retain(|step| {
            let bodies = step.as_object().into_iter().flat_map(|it| it.values());
            let mut named = bodies
                .flat_map(|it| items(&it["nodes"]).chain(items(&it["pods"])).chain(it.get("like")));
            named.all(|it| left.contains(text(it)))
        });
    }
}

impl<F: Fn(&Draft) -> bool> Shrinker<F> {
    /// Says whether the change was kept.
    fn attempt(&mut self, change: impl FnOnce(&mut Draft)) -> bool {
        if self.objects_run >= MOST_OBJECTS {
            return false;
        }
        let mut changed = self.draft.clone();
        change(&mut changed);
        self.objects_run += changed.objects.len();
        (self.has_fault)(&changed).then(|| self.draft = changed).is_some()
    }

    /// Tries without all of some things, then without each half, each quarter, and so on.
    fn remove_runs(
        &mut self,
        places: impl Fn(&Draft) -> Vec<usize>,
        remove: impl Fn(&mut Draft, &[usize]),
    ) {
        let mut length = places(&self.draft).len();
        while length > 0 {
            let mut start = 0;
            loop {
                let all = places(&self.draft);
                let Some(run) =
                    all.get(start..all.len().min(start + length)).filter(|it| !it.is_empty())
                else {
                    break;
                };
                if !self.attempt(|draft| remove(draft, run)) {
                    start += length;
                }
            }
            length /= 2;
        }
    }

    fn remove_objects(&mut self, is_wanted: impl Fn(&str) -> bool) {
        self.remove_runs(|draft| draft.places_of(&is_wanted), Draft::remove_objects);
    }

    /// Tries without a node whose pods are needed, by moving those to another.
    fn merge_nodes(&mut self) {
        let names = self.draft.of_kind("Node").map(|it| name(it).to_owned()).collect_vec();
        if names.len() > FEW {
            return;
        }
        for (from, to) in names.iter().cartesian_product(&names).filter(|(from, to)| from != to) {
            let place_of = |node: &str| {
                self.draft.objects.iter().position(|it| it["kind"] == "Node" && name(it) == node)
            };
            let (Some(place), Some(_)) = (place_of(from), place_of(to)) else { continue };
            self.attempt(|draft| {
                let homes =
                    draft.objects.iter_mut().filter_map(|it| it.pointer_mut("/spec/nodeName"));
                homes.filter(|it| *it == from).for_each(|it| *it = to.as_str().into());
                draft.remove_objects(&[place]);
            });
        }
    }

    /// Tries without each field in all nodes or all pods, and then in each one. Says whether any went.
    fn prune_fields(&mut self) -> bool {
        let mut has_pruned = false;
        for (kind, pointer) in ["Node", "Pod"].into_iter().cartesian_product(PRUNED) {
            let all = self.draft.places_of(|it| it == kind);
            let singles = all.chunks(1).filter(|_| (2..=FEW).contains(&all.len()));
            for places in iter::once(&all[..]).chain(singles) {
                let parts = places
                    .iter()
                    .filter_map(|place| self.draft.objects[*place].pointer(pointer)?.as_object());
                let keys = parts.flat_map(|part| part.keys().cloned()).unique();
                let keys = keys.filter(|key| {
                    pointer.starts_with("/metadata/") || !KEPT.contains(&key.as_str())
                });
                for key in keys.collect_vec() {
                    has_pruned |= self.attempt(|draft| {
                        for place in places {
                            let part = draft.objects[*place].pointer_mut(pointer);
                            part.and_then(Value::as_object_mut).map(|it| it.remove(&key));
                        }
                    });
                }
            }
        }
        has_pruned
    }
}
