//! The guest's copy of the host's columns.
//!
//! A column is fetched when it is first read. After that it is only patched, and only if it can
//! have changed: the *epoch* moves on at each entry into the guest and after each import that
//! changes the cluster, and a live column is checked once an epoch.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::rc::Rc;

use serde::de::DeserializeOwned;

use super::shortcut::{self, Mirror};
use super::slot::{Amount, COMMON_RESOURCES, Change, Field, Plain, Slot, Subject};
use super::store::{ABSENT, Store};
use crate::bindings::cluster;
use crate::json;

struct Entry {
    /// The last epoch for which `values` is known to be right.
    fresh_until: u64,
    values: Store,
    /// Follows `values`, once a column of nodes has been read node by node.
    mirror: Option<Mirror>,
    mirror_room: Mirror,
    field: Field,
    key: &'static str,
    /// What to pass as `since`.
    since: u64,
    /// The cluster's revision when the column was last fetched.
    fetched_at: Option<u64>,
    /// Values by class, the absent one first.
    decoded: Vec<Option<Box<dyn Any>>>,
}

struct Cache {
    epoch: Cell<u64>,
    /// The cluster's revision, if it was asked for in this epoch.
    revision: Cell<Option<u64>>,
    entries: RefCell<Vec<Entry>>,
}

thread_local! {
    static CACHE: Cache = const {
        Cache { epoch: Cell::new(1), revision: Cell::new(None), entries: RefCell::new(Vec::new()) }
    };
}

/// Marks that the cluster may have changed.
pub(crate) fn invalidate() {
    CACHE.with(|cache| {
        cache.epoch.set(cache.epoch.get() + 1);
        cache.revision.set(None);
    });
    shortcut::close_live();
}

/// Moves on whenever the cluster may have changed.
pub(crate) fn epoch() -> u64 {
    CACHE.with(|cache| cache.epoch.get())
}

/// Drops all that is known of the nodes, which have changed.
pub(crate) fn forget_nodes() {
    shortcut::close_all();
    CACHE.with(|cache| {
        for entry in cache.entries_mut().iter_mut().filter(|it| it.field.subject == Subject::Nodes)
        {
            (entry.fresh_until, entry.since, entry.fetched_at, entry.mirror) = (0, 0, None, None);
            entry.decoded.clear();
        }
    });
}

/// One entry of any column, or [`ABSENT`].
#[inline(never)]
pub(crate) fn raw(slot: Slot, id: u32) -> i64 {
    let cached = CACHE.with(
        #[inline(always)]
        |cache| {
            let entries = cache.entries.borrow();
            let entry = entries.get(slot.index())?;
            let value = entry.values.get(id as usize)?;
            (entry.fresh_until >= cache.epoch.get()).then_some(value)
        },
    );
    match cached {
        Some(value) => value,
        None => fetch(slot, id),
    }
}

/// The same for a column of nodes, in a few instructions.
#[inline(always)]
pub(crate) fn raw_of_node(slot: Slot, id: u32) -> i64 {
    match shortcut::of_node(slot, id) {
        Some(value) => value,
        None => open_shortcut(slot, id),
    }
}

#[cold]
#[inline(never)]
fn open_shortcut(slot: Slot, id: u32) -> i64 {
    let value = raw(slot, id);
    with_entry(slot, |_, entry| {
        let Entry { mirror, mirror_room, values, .. } = entry;
        let mirror = *mirror.get_or_insert_with(|| shortcut::mirror(values.widen(), mirror_room));
        shortcut::open(slot, mirror, entry.field.change);
    });
    value
}

/// An amount that is fixed for a pod, which is quick to read again for the same pod.
#[inline(always)]
pub(crate) fn amount_of_pod(slot: Slot, id: u32) -> i64 {
    match shortcut::of_pod(slot, id) {
        Some(amount) => amount,
        None => read_amount(slot, id),
    }
}

#[inline(never)]
fn read_amount(slot: Slot, id: u32) -> i64 {
    let amount = present(raw(slot, id)).unwrap_or(0);
    shortcut::remember_pod(slot, id, amount);
    amount
}

#[inline(always)]
pub(crate) fn present(raw: i64) -> Option<i64> {
    (raw != ABSENT).then_some(raw)
}

#[cold]
#[inline(never)]
fn fetch(slot: Slot, id: u32) -> i64 {
    with_entry(slot, |cache, entry| {
        cache.refresh(entry);
        match entry.values.get(id as usize) {
            Some(value) => value,
            None => panic!("the cluster has nothing with the id {id}"),
        }
    })
}

/// A whole column as it is now.
pub(crate) fn snapshot(slot: Slot) -> Rc<Vec<i64>> {
    with_entry(slot, |cache, entry| {
        // Even a fixed column grows when pods are added.
        let is_short = || {
            entry.field.subject == Subject::Pods
                && entry.values.len() < cluster::pod_count() as usize
        };
        if entry.fresh_until < cache.epoch.get() || is_short() {
            cache.refresh(entry);
        }
        Rc::clone(entry.values.widen())
    })
}

/// The place of a class among a column's values: 0 for the absent one.
#[inline(always)]
pub(crate) fn class_index(raw: i64) -> u32 {
    if raw == ABSENT { 0 } else { raw as u32 + 1 }
}

/// A value, decoded as `Wire` once for its class and kept as `T`. An absent one is the default.
pub(crate) fn value<Wire, T>(slot: Slot, id: u32) -> T
where
    Wire: DeserializeOwned + Default,
    T: From<Wire> + Clone + 'static,
{
    let class = class_index(raw(slot, id)) as usize;
    let known = CACHE.with(|cache| {
        let entries = cache.entries.borrow();
        entries[slot.index()].decoded.get(class)?.as_ref()?.downcast_ref().cloned()
    });
    known.unwrap_or_else(|| {
        // Decoding may add entries to the cache, as a resource's name does.
        let wire = json::decode::<Option<Wire>>(&field_text(slot, id));
        let value = T::from(wire.unwrap_or_else(|f| undecodable(slot, &f)).unwrap_or_default());
        remember(slot, class, Box::new(value.clone()));
        value
    })
}

fn field_text(slot: Slot, id: u32) -> String {
    let text = with_entry(slot, |_, entry| match entry.field.subject {
        Subject::Pods => cluster::pod_field(id, &entry.name()),
        Subject::Nodes => cluster::node_field(id, &entry.name()),
    });
    text.unwrap_or_else(|message| panic!("{message}"))
}

fn undecodable(slot: Slot, fault: &json::Fault) -> ! {
    panic!("cannot read the field {}: {fault}", with_entry(slot, |_, entry| entry.name()))
}

fn remember(slot: Slot, class: usize, value: Box<dyn Any>) {
    with_entry(slot, |_, entry| {
        if entry.decoded.len() <= class {
            entry.decoded.resize_with(class + 1, || None);
        }
        entry.decoded[class] = Some(value);
    });
}

/// The first of the slots that `fields` have for a key, which are added on first use.
pub(crate) fn keyed(fields: &[Field], key: &str) -> Slot {
    CACHE.with(|cache| {
        let mut entries = cache.entries_mut();
        let keyed = &entries[Plain::ALL.len()..];
        let known = keyed.iter().rposition(|e| e.key == key && e.field.name == fields[0].name);
        let place = known.unwrap_or(keyed.len());
        if known.is_none() {
            // A key lives as long as the instance, and so can be handed out by `Copy` types.
            add(&mut entries, fields, String::from(key).leak());
        }
        Slot((Plain::ALL.len() + place) as u32)
    })
}

/// The key that a slot was made for.
pub(crate) fn key_of(slot: Slot) -> &'static str {
    with_entry(slot, |_, entry| entry.key)
}

fn with_entry<T>(slot: Slot, action: impl FnOnce(&Cache, &mut Entry) -> T) -> T {
    CACHE.with(|cache| action(cache, &mut cache.entries_mut()[slot.index()]))
}

fn add(entries: &mut Vec<Entry>, fields: &[Field], key: &'static str) {
    entries.extend(fields.iter().map(|&field| Entry {
        fresh_until: 0,
        values: Store::Bytes(Vec::new()),
        mirror: None,
        mirror_room: &[],
        field,
        key,
        since: 0,
        fetched_at: None,
        decoded: Vec::new(),
    }));
}

impl Cache {
    fn entries_mut(&self) -> std::cell::RefMut<'_, Vec<Entry>> {
        let mut entries = self.entries.borrow_mut();
        if entries.is_empty() {
            add(&mut entries, Plain::ALL, "");
            for resource in COMMON_RESOURCES {
                add(&mut entries, Amount::ALL, resource);
            }
        }
        entries
    }

    fn refresh(&self, entry: &mut Entry) {
        let revision = self.revision.get().unwrap_or_else(cluster::revision);
        self.revision.set(Some(revision));
        if entry.fetched_at != Some(revision) {
            entry.fetch(revision);
            entry.fetched_at = Some(revision);
        }
        entry.fresh_until = match entry.field.change {
            Change::Fixed => u64::MAX,
            Change::Live => self.epoch.get(),
        };
    }
}

impl Entry {
    fn name(&self) -> String {
        [self.field.name, self.key].concat()
    }

    fn fetch(&mut self, revision: u64) {
        if self.field.subject == Subject::Pods && self.since == 0 {
            let column = cluster::narrow_pod_column(&self.name());
            self.values = column.unwrap_or_else(|message| panic!("{message}")).into();
            self.since = revision;
            return;
        }
        let column = match self.field.subject {
            Subject::Pods => cluster::pod_column(&self.name(), self.since),
            Subject::Nodes => cluster::node_column(&self.name(), self.since),
        };
        let column = column.unwrap_or_else(|message| panic!("{message}"));
        self.since = column.revision;
        if let Some(mirror) = self.mirror {
            for (place, value) in column.values.iter().enumerate() {
                mirror[column.ids.as_ref().map_or(place, |ids| ids[place] as usize)].set(*value);
            }
        }
        let Some(ids) = column.ids else {
            self.values = Store::wide(column.values);
            return;
        };
        for (id, value) in ids.into_iter().zip(column.values) {
            self.values.set(id as usize, value);
        }
    }
}
