//! Does runs side by side.

use std::cell::Cell;
use std::num::NonZero;
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{panic, thread};

use itertools::Itertools;

use crate::Result;
use crate::sandbox::on_guest_thread;

thread_local! {
    /// Work that is itself one of many finds the other cores busy.
    static IS_ONE_OF_MANY: Cell<bool> = const { Cell::new(false) };
}

/// Works on each place below `count`, from a guest thread. The answers are in order, and end with
/// the first that breaks off, so the number of cores makes no difference.
pub(crate) fn side_by_side_until<T: Send>(
    count: usize,
    work: impl Fn(usize) -> Result<ControlFlow<T, T>> + Sync,
) -> Result<Vec<T>> {
    let cores = if IS_ONE_OF_MANY.get() {
        1
    } else {
        thread::available_parallelism().map_or(1, NonZero::get)
    };
    let (next, helpers) = (AtomicUsize::new(0), cores.min(count).saturating_sub(1));
    let take_turns = || {
        let was_one_of_many = IS_ONE_OF_MANY.replace(IS_ONE_OF_MANY.get() || helpers > 0);
        let places = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        let answers = places.take_while(|place| *place < count).map(|place| {
            let answer = work(place);
            if !matches!(answer, Ok(ControlFlow::Continue(_))) {
                next.store(count, Ordering::Relaxed);
            }
            (place, answer)
        });
        let answers = answers.collect_vec();
        IS_ONE_OF_MANY.set(was_one_of_many);
        answers
    };
    let answers = thread::scope(|scope| {
        // A helper that cannot be started leaves its turns to the others.
        let help = || on_guest_thread(|| Ok(take_turns())).unwrap_or_default();
        let start = |_| thread::Builder::new().spawn_scoped(scope, help).ok();
        let helpers = (0..helpers).filter_map(start).collect_vec();
        let own = take_turns();
        let joined =
            helpers.into_iter().map(|it| it.join().unwrap_or_else(|it| panic::resume_unwind(it)));
        joined.flatten().chain(own).sorted_by_key(|(place, _)| *place)
    });
    let wanted = answers
        .map(|(_, it)| it)
        .take_while_inclusive(|it| matches!(it, Ok(ControlFlow::Continue(_))));
    wanted.map_ok(|(ControlFlow::Continue(it) | ControlFlow::Break(it))| it).collect()
}

/// Like [`side_by_side_until`], for all of some items.
pub(crate) fn side_by_side<I: Sync, T: Send>(
    items: &[I],
    work: impl Fn(usize, &I) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    side_by_side_until(items.len(), |place| work(place, &items[place]).map(ControlFlow::Continue))
}
