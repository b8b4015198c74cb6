//! Measured use. A dump may have several samples of a node, each with its own time.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::resources::PerResource;
use super::{Resource, Time};

/// The samples of one pod or node, by the time at which each was taken. There is at least one.
#[derive(Clone, Debug)]
pub(crate) struct Samples(BTreeMap<Option<Time>, Arc<PerResource<i64>>>);

impl Samples {
    pub(super) fn one(taken: Option<Time>, amounts: PerResource<i64>) -> Self {
        Self([(taken, Arc::new(amounts))].into())
    }

    /// Of two samples of one time, the other's stays.
    pub(super) fn add(&mut self, other: &Self) {
        self.0.extend(other.0.clone());
    }

    /// When the last was taken.
    pub(super) fn time(&self) -> Option<Time> {
        *self.0.last_key_value()?.0
    }

    pub(crate) fn last(&self) -> Option<&Arc<PerResource<i64>>> {
        self.0.values().next_back()
    }

    /// Those of a node that has nothing on it.
    pub(super) fn idle(&self) -> Option<Self> {
        Some(Self::one(self.time(), self.last()?.map(|_| 0)))
    }

    fn amounts(&self, resource: &Resource) -> Vec<f64> {
        self.0.values().filter_map(|sample| Some(*sample.get(resource)? as f64)).collect()
    }

    pub(super) fn average(&self, resource: &Resource) -> Option<i64> {
        let amounts = self.amounts(resource);
        (!amounts.is_empty()).then(|| mean(&amounts).round() as i64)
    }

    /// That of a whole population, as Prometheus' `stddev_over_time` has it.
    pub(super) fn deviation(&self, resource: &Resource) -> Option<i64> {
        let amounts = Some(self.amounts(resource)).filter(|amounts| amounts.len() > 1)?;
        let average = mean(&amounts);
        let squares: Vec<_> = amounts.iter().map(|amount| (amount - average).powi(2)).collect();
        Some(mean(&squares).sqrt().round() as i64)
    }
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}
