//! How much of a device a request takes.

use kubetrial_guest::Quantity;

use crate::objects::{Amounts, Capacity, DeviceSpec, ValidRange, lookup};

impl Capacity {
    /// The least that its policy allows, of all that cover the request.
    fn consumed_by(&self, asked: Option<Quantity>) -> Option<Quantity> {
        let policy = &self.request_policy;
        let Some(asked) = asked else { return Some(policy.default.unwrap_or(self.value)) };
        if let Some(ValidRange { min, max, step }) = policy.valid_range {
            let (above, step) = ((asked.milli() - min.milli()).max(0), step.milli().max(1));
            let rounded = Quantity::from_milli(min.milli() + (above + step - 1) / step * step);
            return max.is_none_or(|max| rounded <= max).then_some(rounded);
        }
        match policy.valid_values[..] {
            [] => Some(asked),
            _ => policy.valid_values.iter().copied().filter(|valid| *valid >= asked).min(),
        }
    }
}

impl DeviceSpec {
    /// For each of its capacities, what a request would take. None if it can never have that.
    pub fn share_for(&self, driver: &str, requests: &Amounts) -> Option<Amounts> {
        let is_large_enough = |(name, asked): (&String, &Quantity)| {
            lookup(&self.capacity, driver, name).is_some_and(|capacity| capacity.value >= *asked)
        };
        let shared = self.capacity.iter().filter(|_| self.allow_multiple_allocations);
        let share = shared.map(|(name, capacity)| {
            Some((name.clone(), capacity.consumed_by(lookup(requests, driver, name).copied())?))
        });
        requests.iter().all(is_large_enough).then(|| share.collect())?
    }

    pub fn has_room_for<'a>(&self, shares: impl Iterator<Item = &'a Amounts> + Clone) -> bool {
        self.capacity.iter().all(|(name, capacity)| {
            let taken = shares.clone().filter_map(|share| share.get(name));
            taken.map(|amount| amount.milli()).sum::<i128>() <= capacity.value.milli()
        })
    }
}
