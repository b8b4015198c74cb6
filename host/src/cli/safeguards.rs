//! The flags that hold the descheduler back, which are the same in a trial and on a live cluster.

use crate::descheduler::Safeguards;

const HEADING: &str = "Careful roll-out";

#[derive(clap::Args)]
pub(super) struct SafeguardArgs {
    /// Evict only in this namespace. May be repeated
    #[arg(short, long = "namespace", value_name = "NAME", value_delimiter = ',', help_heading = HEADING)]
    namespaces: Vec<String>,

    /// Evict at most this many pods in any hour
    #[arg(long, value_name = "N", help_heading = HEADING)]
    max_evictions_per_hour: Option<u32>,

    /// Evict nothing while a replacement from an earlier cycle is Pending
    #[arg(long, help_heading = HEADING)]
    pause_while_pending: bool,
}

impl SafeguardArgs {
    pub(super) fn safeguards(&self) -> Safeguards {
        Safeguards {
            namespaces: self.namespaces.clone(),
            evictions_per_hour: self.max_evictions_per_hour,
            pause_while_pending: self.pause_while_pending,
        }
    }
}
