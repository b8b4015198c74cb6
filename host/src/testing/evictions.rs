//! Evictions that fail, as they can on a real API server.

use std::sync::Arc;

use crate::cluster::PodRecord;
use crate::descheduler::{Backend, Descheduler, Eviction};
use crate::sandbox::{Cause, Refusal};

struct Failing<F>(F);

impl<F: Fn(&Eviction) -> Option<String> + Send + Sync> Backend for Failing<F> {
    fn evict(&self, eviction: &Eviction, _: &PodRecord) -> Result<(), Refusal> {
        self.0(eviction).map_or(Ok(()), |message| Err(Refusal::new(Cause::Error, message)))
    }
}

/// For tests.
impl Descheduler<'_> {
    /// Makes the evictions fail for which `fault` gives a message. It sees each one that filters,
    /// limits and budgets have let through. The pod stays, and the plugin is refused with
    /// [`Cause::Error`].
    pub fn fail_evictions(
        self,
        fault: impl Fn(&Eviction) -> Option<String> + Send + Sync + 'static,
    ) -> Self {
        self.backend(Arc::new(Failing(fault)))
    }
}
