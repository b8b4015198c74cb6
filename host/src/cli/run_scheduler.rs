//! `kubetrial run-scheduler`.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, ensure};

use super::config::ConfigArgs;
use super::election::ElectionArgs;
use super::flags::ListenFlag;
use super::live::{ServiceArgs, warn_of_gaps};
use super::output::OutputArgs;
use super::terminal;
use crate::Error;
use crate::live::Election;
use crate::live::scheduling::{self, Mode, Settings};
use crate::scheduler::{Config, Operation};

const DEFAULT_PROFILE: &str = "default-scheduler";
const SHORTEST_LEASE: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
#[command(mut_arg("listen", |flag| flag.required(false).default_value("127.0.0.1:10259")))]
#[command(after_help = "Examples:
  kubetrial run-scheduler --config scheduler.yaml --plugin cool_nodes.wasm
  kubetrial run-scheduler --config scheduler.yaml --plugin cool_nodes.wasm --bind")]
pub(super) struct Args {
    #[command(flatten)]
    config: ConfigArgs,

    /// Schedule the pods that name the configuration's profiles. Without this, nothing in the
    /// cluster changes
    #[arg(long, requires = "config")]
    bind: bool,

    #[command(flatten)]
    listen: ListenFlag,

    #[command(flatten)]
    output: OutputArgs,

    #[command(flatten)]
    election: ElectionArgs,

    #[command(flatten)]
    service: ServiceArgs,
}

pub(super) fn run(args: Args) -> Result<ExitCode> {
    let config = args.config.read()?.unwrap_or_default();
    let operation = config.operation()?;
    let mode =
        if args.bind { Mode::Bind(args.election(&config, &operation)?) } else { Mode::Shadow };
    let loaded = args.service.load()?;
    warn_of_gaps(&loaded, |plugin| config.uses(plugin))?;
    let session = args.service.cluster.open_or(operation.client_connection.kubeconfig())?;
    let settings = Settings {
        host: loaded.host,
        config: config.expecting_devices(),
        mode,
        connection: operation.client_connection,
        seed: args.service.seed.get(),
        stale_after: args.service.stale_after,
        listen: args.service.listen(args.listen.address),
    };
    let format = args.output.format;
    scheduling::run(&session, &settings, &|comparison| {
        format.print(comparison).map_err(|error| Error::System(format!("{error:#}")))
    })?;
    Ok(ExitCode::SUCCESS)
}

impl Args {
    /// Also refuses what cannot bind safely.
    fn election(&self, config: &Config, operation: &Operation) -> Result<Option<Election>> {
        ensure!(
            !config.has_binding_extender(),
            "--bind: an extender has a bindVerb, but kubetrial binds every pod itself\n  \
             help: remove the bindVerb, or give --skip-extenders"
        );
        let written = &operation.leader_election;
        let given = |text: &Option<String>| text.clone().filter(|it| !it.is_empty());
        let duration =
            written.lease_duration.as_deref().and_then(|it| humantime::parse_duration(it).ok());
        let election = self.election.or(Election {
            namespace: given(&written.resource_namespace),
            name: given(&written.resource_name).unwrap_or_else(|| "kubetrial-scheduler".into()),
            duration: duration.map_or(Duration::from_secs(15), |it| it.max(SHORTEST_LEASE)),
        });
        let election = Some(election)
            .filter(|_| self.election.leader_elect || written.leader_elect != Some(false));
        let has_its_lease = election.as_ref().is_some_and(|it| it.name == "kube-scheduler");
        match config.profile_names().any(|name| name == DEFAULT_PROFILE) {
            true if !has_its_lease => terminal::warn(format_args!(
                "a profile is named {DEFAULT_PROFILE}, so a kube-scheduler that runs too would place the same pods"
            )),
            is_default => ensure!(
                is_default || !has_its_lease,
                "--bind: taking the Lease kube-scheduler would stop the cluster's own scheduler\n  \
                 help: give leaderElection.resourceName another name"
            ),
        }
        Ok(election)
    }
}
