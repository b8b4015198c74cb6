//! `kubetrial trial`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::ArgGroup;

use super::answer::{Answer, OutputArgs};
use super::destination;
use super::flags::{ArgsFlag, ScenarioFlag};
use super::host::HostArgs;
use super::judging::{AutoscalerArgs, RunArgs, SettingArgs, VerdictArgs};
use super::safeguards::SafeguardArgs;
use super::subject::{SubjectArgs, put_on_trial};
use crate::live::Snapshot;
use crate::sandbox::Bundle;
use crate::trial::{Played, Trial};
use crate::{Error, Host, progress};

#[derive(clap::Args)]
#[command(mut_arg("args", |flag| flag.requires("subject")))]
#[command(group = ArgGroup::new("on_trial").args(["subject", "policy", "config", "scenario", "autoscaler"]).required(true).multiple(true))]
#[command(after_help = "Examples:
  kubetrial trial plugin.wasm --cluster cluster.json
  kubetrial trial plugin.wasm --cluster cluster.json --args 'maxRestarts: 3' -o html > trial.html
  kubetrial trial plugin.wasm --cluster cluster.json --policy policy.yaml --fail-on warn
  kubetrial trial --cluster cluster.json --policy policy.yaml --guard
  kubetrial trial --cluster examples/cluster.yaml --scenario examples/scenarios/replace-node.yaml")]
pub(super) struct Args {
    #[command(flatten)]
    subject: SubjectArgs,

    #[command(flatten)]
    run: RunArgs,

    #[command(flatten)]
    setting: SettingArgs,

    #[command(flatten)]
    scenario: ScenarioFlag,

    #[command(flatten)]
    args: ArgsFlag,

    #[command(flatten)]
    autoscaler: AutoscalerArgs,

    /// Save the cluster as the run leaves it, as a snapshot. Compressed if the name ends in .gz
    #[arg(long, value_name = "FILE")]
    write_cluster: Option<PathBuf>,

    #[command(flatten)]
    output: OutputArgs,

    #[command(flatten)]
    safeguards: SafeguardArgs,

    #[command(flatten)]
    verdict: VerdictArgs,

    #[command(flatten)]
    host: HostArgs,
}

pub(super) fn run(mut args: Args) -> Result<ExitCode> {
    let setting = args.setting.read(&args.autoscaler, &args.verdict)?;
    let scenario = args.scenario.read()?;
    args.write_cluster.as_deref().map(destination::check).transpose()?;
    let plugin_args = args.args.read()?;
    args.subject.add_to(&mut args.host);

    let mut report = match args.run.dump.get_ready(&args.host, &Bundle::IN_TREE) {
        Ok(ready) => {
            let plugins = args.subject.plugins(&ready.components, &setting)?;
            setting.warn_of_unused(&ready, |name| plugins.iter().any(|it| it == name));
            let trial = args.trial(&ready.host).seeds(args.run.seeds(ready.cluster, 1));
            let trial = put_on_trial(trial, &setting, &plugins, plugin_args.as_ref())?;
            let trial = scenario.iter().fold(trial, Trial::scenario);
            let end_state = |played: &mut Played| {
                args.write_cluster.as_ref().map(|it| (it, played.end_state()))
            };
            let (mut report, end) = trial.run_reading(ready.cluster, end_state)?;
            if let Some((file, (cluster, now))) = end {
                progress::step(format_args!("writing the cluster"));
                destination::save(file, &Snapshot::of(&cluster, now))?;
            }
            report.complete(&ready, args.run.fewer_seeds(ready.cluster, 1));
            report
        }
        Err(error) => match error.downcast_ref() {
            Some(Error::Plugin(failure)) => {
                args.trial(&Host::new()?).failed_to_load((**failure).clone())
            }
            _ => return Err(error),
        },
    };
    args.output.format.conclude(&mut report)
}

impl Args {
    fn trial<'a>(&self, host: &'a Host) -> Trial<'a> {
        self.verdict.add_to(self.run.trial(host).safeguards(self.safeguards.safeguards()))
    }
}
