//! The flags of leader election.

use std::time::Duration;

use super::live::at_least;
use crate::live::Election;

#[derive(clap::Args)]
#[command(next_help_heading = "Leader election")]
pub(super) struct ElectionArgs {
    /// Change the cluster only while holding a Lease. For run, --max-evictions-per-hour and
    /// --pause-while-pending imply it, since the Lease keeps their count. For run-scheduler it is on
    /// unless the configuration turns it off
    #[arg(long)]
    pub leader_elect: bool,

    /// The Lease's name [default: kubetrial for run, kubetrial-scheduler for run-scheduler]
    #[arg(long, value_name = "NAME")]
    leader_elect_resource_name: Option<String>,

    /// The Lease's namespace [default: the pod's, or the context's]
    #[arg(long, value_name = "NAME")]
    leader_elect_resource_namespace: Option<String>,

    /// How long the others wait for a silent leader [default: 30s for run, 15s for run-scheduler]
    #[arg(long, value_name = "TIME", value_parser = at_least::<2000>)]
    leader_elect_lease_duration: Option<Duration>,
}

impl ElectionArgs {
    pub(super) fn or(&self, default: Election) -> Election {
        Election {
            namespace: self.leader_elect_resource_namespace.clone().or(default.namespace),
            name: self.leader_elect_resource_name.clone().unwrap_or(default.name),
            duration: self.leader_elect_lease_duration.unwrap_or(default.duration),
        }
    }
}
