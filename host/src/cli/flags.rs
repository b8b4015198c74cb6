//! Single flags that several commands have. A command changes its default or help with `mut_arg`.
//!
//! The structs have no doc comments, which clap would take for the command's description.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use clap::ValueEnum;

use crate::InputError;
use crate::cluster::Time;
use crate::descheduler::Policy;
use crate::input::{Document, Source};
use crate::scheduler::Config;
use crate::trial::Scenario;

#[derive(clap::Args)]
pub(super) struct ClusterFlag {
    /// The dump: a file, a folder, or - for standard input, in JSON or YAML. May be repeated
    #[arg(id = "cluster", long, value_name = "PATH")]
    pub paths: Vec<PathBuf>,
}

#[derive(clap::Args)]
pub(super) struct NowFlag {
    /// The clock, such as 2026-01-31T09:00:00Z [default: a snapshot's own time, or else the real time]
    #[arg(id = "now", long, value_name = "RFC3339")]
    pub given: Option<Time>,
}

#[derive(clap::Args)]
pub(super) struct SeedFlag {
    /// Fixes every choice that upstream leaves to chance [default: 0]
    #[arg(id = "seed", long, value_name = "N")]
    pub given: Option<u64>,
}

impl SeedFlag {
    pub(super) fn get(&self) -> u64 {
        self.given.unwrap_or_default()
    }
}

#[derive(clap::Args)]
pub(super) struct SeedsFlag {
    /// Try this many seeds from --seed on, and show the worst [default: 20, fewer above 5,000 pods,
    /// and 1 with --seed]
    #[arg(id = "seeds", long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=10_000))]
    pub given: Option<u16>,
}

#[derive(clap::Args)]
pub(super) struct PolicyFlag {
    /// A descheduler/v1alpha2 DeschedulerPolicy, alone or in a ConfigMap or a chart's values
    #[arg(id = "policy", long, value_name = "FILE")]
    pub file: PathBuf,
}

impl PolicyFlag {
    pub(super) fn read(&self) -> crate::Result<Policy> {
        Policy::from_path(&self.file)
    }
}

#[derive(clap::Args)]
pub(super) struct SkipExtendersFlag {
    /// Do not call the configuration's extenders
    #[arg(long, requires = "config")]
    skip_extenders: bool,
}

impl SkipExtendersFlag {
    pub(super) fn read_config(&self, file: &Path) -> crate::Result<Config> {
        let config = Config::from_path(file)?;
        Ok(if self.skip_extenders { config.without_extenders() } else { config })
    }
}

#[derive(clap::Args)]
pub(super) struct ScenarioFlag {
    /// Steps to take, such as a drain, a zone's failure or a rollout
    #[arg(long, value_name = "FILE")]
    scenario: Option<PathBuf>,
}

impl ScenarioFlag {
    pub(super) fn read(&self) -> crate::Result<Option<Scenario>> {
        self.scenario.as_ref().map(Scenario::from_path).transpose()
    }
}

#[derive(clap::Args)]
pub(super) struct ArgsFlag {
    /// The plugin's args, such as 'maxRestarts: 3'. For several plugins, each one's under its name
    #[arg(long, value_name = "YAML")]
    args: Option<String>,
}

impl ArgsFlag {
    pub(super) fn read(&self) -> Result<Option<Document>, InputError> {
        self.args.as_deref().map(read_args).transpose()
    }
}

/// Reads a value of `--args`, so that a fault in it is blamed on the flag.
pub(super) fn read_args(yaml: &str) -> Result<Document, InputError> {
    Document::read_one(&Source::text("--args", yaml))
}

#[derive(clap::Args)]
pub(super) struct GuardFlag {
    /// Have the descheduler ask the scheduler first, and keep a pod whose replacement would stay
    /// pending, or would come back when the aim is to move it
    #[arg(id = "guard", long)]
    pub is_on: bool,
}

#[derive(clap::Args)]
pub(super) struct ListenFlag {
    /// The address of /healthz, /readyz and /metrics
    #[arg(id = "listen", long, value_name = "IP:PORT")]
    pub address: SocketAddr,
}

#[derive(clap::Args)]
pub(super) struct OutputFlag<F: ValueEnum + Send + Sync + 'static> {
    /// The form of the report
    #[arg(short = 'o', long = "output", value_name = "FORMAT", value_enum, default_value = "text")]
    pub format: F,
}
