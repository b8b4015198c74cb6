//! The flags that configure the scheduler.

use std::path::PathBuf;

use crate::scheduler::Config;

#[derive(clap::Args)]
pub(super) struct ConfigArgs {
    /// The scheduler's KubeSchedulerConfiguration, alone or in its ConfigMap [default: the default
    /// profile]
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Do not call the configuration's extenders
    #[arg(long, requires = "config")]
    skip_extenders: bool,
}

impl ConfigArgs {
    /// None without `--config`.
    pub(super) fn read(&self) -> crate::Result<Option<Config>> {
        let config = self.config.as_ref().map(Config::from_path).transpose()?;
        Ok(if self.skip_extenders { config.map(Config::without_extenders) } else { config })
    }
}

// For the commands whose only scheduler is the guard's.
#[derive(clap::Args)]
#[command(mut_arg("config", |flag| flag.requires("guard")))]
pub(super) struct GuardArgs {
    /// Ask the scheduler first, and keep a pod whose replacement would stay pending, or would come
    /// back when the aim is to move it
    #[arg(long)]
    guard: bool,
    #[command(flatten)]
    config: ConfigArgs,
}

impl GuardArgs {
    /// The configuration of the guard, if there is to be one.
    pub(super) fn read(&self) -> crate::Result<Option<Config>> {
        Ok(self.guard.then_some(self.config.read()?.unwrap_or_default()))
    }
}
