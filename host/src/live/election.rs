//! Has a service work whenever its process holds the Lease.

use std::sync::Arc;

use super::Session;
use super::api::ApiError;
use super::lease::{Lease, Term};
use crate::Result;

pub(super) trait Service {
    fn is_over(&self) -> bool;

    /// Whether a fault is more likely one of the set-up than one that will pass.
    fn gives_up_on(&self, error: &ApiError) -> bool;

    /// Works until the term ends. There is none without an election.
    fn term(&mut self, term: Option<&Term>) -> Result<()>;
}

/// The pod's name tells people who leads, and the rest tells a restarted container from the old.
pub(super) fn identity() -> String {
    let host = std::env::var("HOSTNAME").unwrap_or_else(|_| "kubetrial".to_owned());
    format!("{}_{:016x}", &host[..host.floor_char_boundary(100)], fastrand::u64(..))
}

impl Session {
    pub(super) fn lead(
        &self,
        lease: Option<&Arc<Lease>>,
        service: &mut impl Service,
    ) -> Result<()> {
        let Some(lease) = lease else { return service.term(None) };
        self.runtime.spawn(lease.clone().contend());
        let mut outcome = Ok(());
        while outcome.is_ok() && !self.stop.is_cancelled() && !service.is_over() {
            outcome = match self.until_stopped(lease.next_term(|error| service.gives_up_on(error)))
            {
                Some(Ok(term)) => service.term(Some(&term)),
                Some(Err(error)) => {
                    Err(self.failed(&format!("take the Lease {}", lease.key()), &error))
                }
                None => Ok(()),
            };
        }
        if let Err(error) = self.runtime.block_on(lease.release()) {
            tracing::warn!(
                "cannot free the Lease, so the next leader waits for it to run out: {error}"
            );
        }
        outcome
    }

    /// Waits for the work, or gives `None` on a signal or when another process is seen to lead.
    pub(super) fn during<T>(
        &self,
        term: Option<(&Arc<Lease>, &Term)>,
        work: impl Future<Output = T>,
    ) -> Option<T> {
        let deposed = async {
            match term {
                Some((lease, term)) => lease.end_of(term).await,
                None => std::future::pending().await,
            }
        };
        self.until_stopped(async {
            tokio::select! {
                biased;
                () = deposed => None,
                done = work => Some(done),
            }
        })?
    }
}
