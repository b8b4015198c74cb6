//! Timers in the order of their times, and of the seed where those are equal.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, Hash};

use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::cluster::Time;

/// Each timer is set at most once, and carries a note.
pub(super) struct Timeline<Timer, Note> {
    seed: u64,
    queue: BTreeMap<(Time, u64, Timer), Note>,
    times: FxHashMap<Timer, Time>,
}

impl<Timer: Copy + Ord + Hash, Note> Timeline<Timer, Note> {
    pub fn new(seed: u64) -> Self {
        Self { seed, queue: BTreeMap::new(), times: FxHashMap::default() }
    }

    /// The draw depends on the timer alone, so two runs that are compared break a tie the same way.
    fn key(&self, timer: Timer, at: Time) -> (Time, u64, Timer) {
        let draw = fastrand::Rng::with_seed(FxBuildHasher.hash_one((self.seed, timer))).u64(..);
        (at, draw, timer)
    }

    pub fn set(&mut self, timer: Timer, at: Time, note: Note) {
        self.cancel(timer);
        self.times.insert(timer, at);
        self.queue.insert(self.key(timer, at), note);
    }

    /// Leaves a timer alone that is set for an earlier time.
    pub fn set_by(&mut self, timer: Timer, at: Time, note: Note) {
        if self.times.get(&timer).is_none_or(|earlier| at < *earlier) {
            self.set(timer, at, note);
        }
    }

    pub fn cancel(&mut self, timer: Timer) {
        if let Some(at) = self.times.remove(&timer) {
            self.queue.remove(&self.key(timer, at));
        }
    }

    pub fn timers(&self) -> impl Iterator<Item = Timer> {
        self.queue.keys().map(|(_, _, timer)| *timer)
    }

    pub fn next_time(&self) -> Option<Time> {
        self.queue.first_key_value().map(|((at, ..), _)| *at)
    }

    /// The first timer whose time has come.
    pub fn pop(&mut self, now: Time) -> Option<(Timer, Note)> {
        let first = self.queue.first_entry().filter(|first| first.key().0 <= now)?;
        let ((.., timer), note) = first.remove_entry();
        self.times.remove(&timer);
        Some((timer, note))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn drained(mut timeline: Timeline<u8, ()>, now: i64) -> Vec<u8> {
        std::iter::from_fn(|| timeline.pop(Time(now))).map(|(timer, ())| timer).collect()
    }

    #[test]
    fn timers_fire_once_at_the_time_that_they_were_last_given() {
        let mut timeline = Timeline::new(0);
        [(1, 30), (2, 10), (3, 20), (4, 5), (5, 99)]
            .into_iter()
            .for_each(|(timer, at)| timeline.set(timer, Time(at), ()));
        timeline.set(2, Time(40), ());
        timeline.set_by(3, Time(50), ());
        timeline.cancel(4);
        assert_eq!(drained(timeline, 40), [3, 1, 2]);
    }

    #[test]
    fn the_seed_orders_a_tie_and_the_order_of_setting_does_not() {
        let order = |seed, timers: &mut dyn Iterator<Item = u8>| {
            let mut timeline = Timeline::new(seed);
            timers.for_each(|timer| timeline.set(timer, Time(0), ()));
            drained(timeline, 0)
        };
        assert_eq!(order(1, &mut (0..20)), order(1, &mut (0..20).rev()));
        assert_ne!(order(1, &mut (0..20)), order(2, &mut (0..20)));
    }
}
