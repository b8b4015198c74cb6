//! Holds an instance to its time and memory.

use std::time::{Duration, Instant};

use wasmtime::ResourceLimiter;

use super::{FailureKind, Limits};

/// How many times its own deadline a call may spend waiting for other plugins.
const NESTED_FACTOR: u32 = 4;

/// Whose time it is while the host works for a guest.
#[derive(Clone, Copy)]
pub(super) enum Charge {
    /// Another plugin's. There is a bound on it, or a guest could hang the host through others.
    Nested,
    /// Nobody's: work that the guest cannot repeat at will.
    Excused,
}

/// The time of one call.
pub(super) struct Stopwatch {
    started: Instant,
    nested: Duration,
    excused: Duration,
}

impl Stopwatch {
    pub(super) fn start() -> Self {
        Self { started: Instant::now(), nested: Duration::ZERO, excused: Duration::ZERO }
    }

    pub(super) fn charge(&mut self, charge: Charge, time: Duration) {
        match charge {
            Charge::Nested => self.nested += time,
            Charge::Excused => self.excused += time,
        }
    }

    pub(super) fn own_time(&self) -> Duration {
        self.started.elapsed().saturating_sub(self.nested + self.excused)
    }

    /// `earlier` is the time of the plugin's finished calls.
    pub(super) fn check(&self, limits: &Limits, earlier: Duration) -> wasmtime::Result<()> {
        let Limits { call_time, total_time, .. } = *limits;
        let own = self.own_time();
        let message = if own > call_time {
            format!("ran past its deadline of {call_time:?} for one call (the limit call-time)")
        } else if earlier + own > total_time {
            format!("ran for more than {total_time:?} in all (the limit total-time)")
        } else if self.nested > call_time.saturating_mul(NESTED_FACTOR) {
            format!(
                "kept other plugins busy for more than {NESTED_FACTOR} times its deadline of \
                 {call_time:?} (the limit call-time)"
            )
        } else {
            return Ok(());
        };
        Err(FailureKind::Timeout.stop(message))
    }
}

/// The memory of one instance.
pub(super) struct MemoryMeter {
    limit: usize,
    linear: usize,
    state: usize,
    peak: usize,
}

impl MemoryMeter {
    pub(super) fn new(limit: usize) -> Self {
        Self { limit, linear: 0, state: 0, peak: 0 }
    }

    pub(super) fn peak(&self) -> usize {
        self.peak
    }

    /// Counts the scheduling state that the host now holds for the plugin.
    pub(super) fn hold_state(&mut self, bytes: usize) -> wasmtime::Result<()> {
        self.state = bytes;
        self.grow(0)
    }

    fn grow(&mut self, bytes: usize) -> wasmtime::Result<()> {
        let total = self.linear.saturating_add(self.state).saturating_add(bytes);
        if total > self.limit {
            let limit = self.limit;
            return Err(FailureKind::Memory.stop(format!(
                "asked for {total} bytes of memory, and may have {limit} (the limit memory)"
            )));
        }
        self.linear += bytes;
        self.peak = self.peak.max(total);
        Ok(())
    }

    fn grow_within(
        &mut self,
        [current, desired]: [usize; 2],
        maximum: Option<usize>,
        unit: usize,
    ) -> wasmtime::Result<bool> {
        if maximum.is_some_and(|maximum| desired > maximum) {
            return Ok(false);
        }
        self.grow(desired.saturating_sub(current).saturating_mul(unit)).map(|()| true)
    }
}

impl ResourceLimiter for MemoryMeter {
    fn memory_growing(
        &mut self,
        from: usize,
        to: usize,
        most: Option<usize>,
    ) -> wasmtime::Result<bool> {
        self.grow_within([from, to], most, 1)
    }

    fn table_growing(
        &mut self,
        from: usize,
        to: usize,
        most: Option<usize>,
    ) -> wasmtime::Result<bool> {
        self.grow_within([from, to], most, size_of::<usize>())
    }

    // Even an empty memory reserves gigabytes of address space, so their number is bounded too.
    fn memories(&self) -> usize {
        16
    }

    fn tables(&self) -> usize {
        64
    }

    fn instances(&self) -> usize {
        256
    }
}
