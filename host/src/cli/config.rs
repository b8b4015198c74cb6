//! The flags that configure the scheduler.

use std::path::PathBuf;

use super::flags::{GuardFlag, SkipExtendersFlag};
use crate::scheduler::Config;

#[derive(clap::Args)]
pub(super) struct ConfigArgs {
    /// The scheduler's KubeSchedulerConfiguration, alone or in its ConfigMap [default: the default
    /// profile]
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    #[command(flatten)]
    extenders: SkipExtendersFlag,
}

impl ConfigArgs {
    /// None without `--config`.
    pub(super) fn read(&self) -> crate::Result<Option<Config>> {
        self.config.as_ref().map(|file| self.extenders.read_config(file)).transpose()
    }
}

// For the commands whose only scheduler is the guard's.
#[derive(clap::Args)]
#[command(mut_arg("config", |flag| flag.requires("guard")))]
pub(super) struct GuardArgs {
    #[command(flatten)]
    guard: GuardFlag,
    #[command(flatten)]
    config: ConfigArgs,
}

impl GuardArgs {
    /// The configuration of the guard, if there is to be one.
    pub(super) fn read(&self) -> crate::Result<Option<Config>> {
        Ok(self.guard.is_on.then_some(self.config.read()?.unwrap_or_default()))
    }
}
