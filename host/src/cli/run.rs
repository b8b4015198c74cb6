//! `kubetrial run`.

use std::fmt;
use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde::Serialize;

use super::config::GuardArgs;
use super::election::ElectionArgs;
use super::flags::{ListenFlag, PolicyFlag};
use super::live::{ServiceArgs, at_least, warn_of_gaps};
use super::output::OutputArgs;
use super::safeguards::SafeguardArgs;
use super::{exit_status, terminal};
use crate::Error;
use crate::descheduler::Report;
use crate::live::Election;
use crate::live::descheduling::{self, Mode, Settings};

/// Upstream's port.
const STATUS_ADDRESS: (Ipv4Addr, u16) = (Ipv4Addr::LOCALHOST, 10258);

#[derive(clap::Args)]
#[command(mut_arg("listen", |flag| flag.required(false).help("The address of /healthz, /readyz and /metrics [default: 127.0.0.1:10258 with an interval]")))]
#[command(after_help = "Examples:
  kubetrial run --policy policy.yaml
  kubetrial run --policy policy.yaml --evict --guard --namespace shop --max-evictions-per-hour 10
  kubetrial run --policy policy.yaml --evict --descheduling-interval 5m --leader-elect")]
pub(super) struct Args {
    #[command(flatten)]
    policy: PolicyFlag,

    /// Really evict. Without this, nothing in the cluster changes
    #[arg(long)]
    evict: bool,

    /// Repeat for ever, with this pause between cycles [default: one cycle]
    #[arg(long, value_name = "TIME", value_parser = at_least::<100>)]
    descheduling_interval: Option<Duration>,

    #[command(flatten)]
    guard: GuardArgs,

    #[command(flatten)]
    listen: Option<ListenFlag>,

    /// The PEM certificates to trust for the policy's Prometheus
    #[arg(long, value_name = "FILE")]
    prometheus_ca_file: Option<PathBuf>,

    #[command(flatten)]
    output: OutputArgs,

    #[command(flatten)]
    safeguards: SafeguardArgs,

    #[command(flatten)]
    election: ElectionArgs,

    #[command(flatten)]
    service: ServiceArgs,
}

/// A cycle's report, which says whether its evictions were real.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Cycle<'a> {
    dry_run: bool,
    #[serde(flatten)]
    report: &'a Report,
}

impl fmt::Display for Cycle<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.report)?;
        if self.dry_run && !self.report.evictions.is_empty() {
            writeln!(f, "\nThis was a dry run. Add --evict to evict them.")?;
        }
        Ok(())
    }
}

pub(super) fn run(args: Args) -> Result<ExitCode> {
    let settings = args.settings()?;
    let session = args.service.cluster.open()?;
    let once = settings.interval.is_none();
    let (mut failed, mut first) = (false, true);
    descheduling::run(session, settings, &mut |report| {
        if std::mem::take(&mut first) {
            report.warnings.iter().for_each(terminal::warn);
        }
        failed = !report.failures.is_empty();
        if !once && !failed && report.evictions.is_empty() && report.refused.is_empty() {
            return Ok(());
        }
        let printed = args.output.format.print(&Cycle { dry_run: !args.evict, report });
        printed.map_err(|error| Error::System(format!("{error:#}")))
    })?;
    Ok(exit_status(once && failed))
}

impl Args {
    fn settings(&self) -> Result<Settings> {
        let policy = self.policy.read()?;
        let guard = self.guard.read()?;
        if let Some(file) = &self.prometheus_ca_file {
            ensure!(file.is_file(), "--prometheus-ca-file: there is no file {}", file.display());
        }
        let loaded = self.service.load()?;
        warn_of_gaps(&loaded, |plugin| {
            policy.enables(plugin) || guard.as_ref().is_some_and(|config| config.uses(plugin))
        })?;
        let safeguards = self.safeguards.safeguards();
        let default = Election {
            namespace: None,
            name: "kubetrial".into(),
            duration: Duration::from_secs(30),
        };
        let election = (self.election.leader_elect || safeguards.need_ledger())
            .then(|| self.election.or(default));
        let address = self
            .listen
            .as_ref()
            .map(|it| it.address)
            .or(self.descheduling_interval.map(|_| STATUS_ADDRESS.into()));
        Ok(Settings {
            host: loaded.host,
            policy,
            guard,
            seed: self.service.seed.get(),
            mode: if self.evict { Mode::Evict } else { Mode::DryRun },
            safeguards,
            interval: self.descheduling_interval,
            stale_after: self.service.stale_after,
            election,
            listen: address.map(|address| self.service.listen(address)),
            prometheus_authority: self.prometheus_ca_file.clone(),
        })
    }
}
