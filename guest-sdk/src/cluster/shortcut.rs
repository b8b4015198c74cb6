//! Reads that skip the cache's checks, for plugins that judge node after node.
//!
//! Such a plugin reads a few numbers of each node, and the same few of one pod over and over.
//! Here each is a comparison and a load at a fixed address.

use std::cell::{Cell, RefCell};

use super::slot::{Change, Slot};

/// Room for the plain fields and some sixteen resources. Later slots go through the cache.
const SLOTS: usize = 256;

/// A copy of a column of nodes, in memory that lasts as long as the instance.
pub(super) type Mirror = &'static [Cell<i64>];

thread_local! {
    /// The mirrors that are known to be right. Any other is empty.
    static OPEN: [Cell<Mirror>; SLOTS] = const { [const { Cell::new(&[] as Mirror) }; SLOTS] };
    /// Which of those must close when the cluster may have changed.
    static LIVE: RefCell<Vec<Slot>> = const { RefCell::new(Vec::new()) };
    /// For a fixed field, the [`tag`] of the pod that was last read, and its number.
    static LAST_POD: [Cell<(u64, i64)>; SLOTS] = const { [const { Cell::new((0, 0)) }; SLOTS] };
}

/// Copies a column into `room`, which is first replaced if the nodes have outgrown it.
pub(super) fn mirror(values: &[i64], room: &mut Mirror) -> Mirror {
    if room.len() < values.len() {
        let size = values.len().max(2 * room.len());
        *room = Cell::from_mut(vec![0; size].leak()).as_slice_of_cells();
    }
    room.iter().zip(values).for_each(|(cell, value)| cell.set(*value));
    &room[..values.len()]
}

#[inline(always)]
pub(super) fn of_node(slot: Slot, id: u32) -> Option<i64> {
    let mirror = OPEN.try_with(|open| Some(open.get(slot.index())?.get())).ok()??;
    Some(mirror.get(id as usize)?.get())
}

pub(super) fn open(slot: Slot, mirror: Mirror, change: Change) {
    if slot.index() < SLOTS {
        OPEN.with(|open| open[slot.index()].set(mirror));
        if change == Change::Live {
            LIVE.with_borrow_mut(|live| live.push(slot));
        }
    }
}

pub(super) fn close_live() {
    LIVE.with_borrow_mut(|live| {
        live.drain(..).for_each(|slot| OPEN.with(|open| open[slot.index()].set(&[])));
    });
}

pub(super) fn close_all() {
    OPEN.with(|open| open.iter().for_each(|mirror| mirror.set(&[])));
}

/// Never 0, which stands for no pod.
#[inline(always)]
fn tag(id: u32) -> u64 {
    u64::from(id) + 1
}

#[inline(always)]
pub(super) fn of_pod(slot: Slot, id: u32) -> Option<i64> {
    let (last, value) = LAST_POD.try_with(|last| Some(last.get(slot.index())?.get())).ok()??;
    (last == tag(id)).then_some(value)
}

pub(super) fn remember_pod(slot: Slot, id: u32, value: i64) {
    LAST_POD.with(|last| last.get(slot.index()).map(|last| last.set((tag(id), value))));
}
