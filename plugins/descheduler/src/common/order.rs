//! Orders. Upstream leaves ties to chance; here they keep the order in which they came.

use kubetrial_guest::AnnotationKey;
use kubetrial_guest::prelude::*;

use super::PREFER_NO_EVICTION;

/// Sorts from the lowest rank to the highest. Every caller shares one compiled sort.
pub fn sort_by_rank<T: Copy>(items: &mut [T], rank: impl FnMut(T) -> i64) {
    if items.len() < 2 {
        return;
    }
    let unsorted = items.to_vec();
    let mut ranked: Vec<_> = unsorted.iter().copied().map(rank).zip(0..).collect();
    sort_ranks(&mut ranked);
    for (item, (_, place)) in items.iter_mut().zip(ranked) {
        *item = unsorted[place];
    }
}

#[inline(never)]
fn sort_ranks(ranked: &mut [(i64, usize)]) {
    ranked.sort_unstable();
}

/// A pod's priority as a number from 0, below 2^33. A pod without one is below all others.
pub fn priority_rank(pod: Pod) -> i64 {
    pod.priority().map_or(0, |priority| i64::from(priority) - i64::from(i32::MIN) + 1)
}

/// Puts first the pods to evict first: by priority, then QoS, then those that do not ask to stay.
pub fn sort_least_important_first(pods: &mut [Pod]) {
    if pods.len() < 2 {
        return;
    }
    let asks_to_stay = AnnotationKey::from(PREFER_NO_EVICTION);
    sort_by_rank(pods, |pod| {
        priority_rank(pod) << 8
            | (pod.qos_class() as i64) << 1
            | i64::from(pod.has_annotation(asks_to_stay))
    });
}
