//! `kubetrial compare`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail};
use itertools::Itertools;

use super::{Answer, AutoscalerArgs, HostArgs, OutputArgs, RunArgs, VerdictArgs};
use crate::cli::flags::{ScenarioFlag, SkipExtendersFlag, read_args};
use crate::cli::judging::Setting;
use crate::cli::safeguards::SafeguardArgs;
use crate::cli::subject::{SubjectArgs, put_on_trial};
use crate::descheduler::Policy;
use crate::input::Document;
use crate::questions::compare::Compare;
use crate::sandbox::Bundle;

#[derive(clap::Args)]
#[command(after_help = "The flag that repeats is what varies.

Examples:
  kubetrial compare --cluster cluster.json --policy policy.yaml --policy other.yaml
  kubetrial compare plugin.wasm --cluster cluster.json --args 'maxRestarts: 3' --args 'maxRestarts: 9'")]
pub(in crate::cli) struct Args {
    #[command(flatten)]
    subject: SubjectArgs,

    /// A DeschedulerPolicy
    #[arg(long = "policy", value_name = "FILE")]
    policies: Vec<PathBuf>,

    /// A KubeSchedulerConfiguration
    #[arg(id = "config", long, value_name = "FILE")]
    configs: Vec<PathBuf>,

    #[command(flatten)]
    extenders: SkipExtendersFlag,

    /// The args of PLUGIN or else of --plugin, or each plugin's under its name
    #[arg(long, value_name = "YAML")]
    args: Vec<String>,

    #[command(flatten)]
    scenario: ScenarioFlag,

    #[command(flatten)]
    run: RunArgs,

    #[command(flatten)]
    autoscaler: AutoscalerArgs,

    #[command(flatten)]
    output: OutputArgs,

    #[command(flatten)]
    safeguards: SafeguardArgs,

    #[command(flatten)]
    verdict: VerdictArgs,

    #[command(flatten)]
    host: HostArgs,
}

struct Variant {
    name: String,
    setting: Setting,
    args: Option<Document>,
}

/// A flag that is given once holds for every variant.
fn for_variant<T>(values: &[T], place: usize) -> Option<&T> {
    values.get(place).or(values.first())
}

impl Args {
    fn variants(&self) -> Result<Vec<Variant>> {
        let files =
            |all: &[PathBuf]| all.iter().map(|file| file.display().to_string()).collect_vec();
        let flags = [files(&self.policies), files(&self.configs), self.args.clone()];
        let Ok(names) = flags.into_iter().filter(|values| values.len() > 1).exactly_one() else {
            bail!("repeat exactly one of --policy, --config and --args; that is what varies");
        };
        let variants = names.into_iter().enumerate().map(|(place, name)| {
            let policy = for_variant(&self.policies, place).map(Policy::from_path).transpose()?;
            let config = for_variant(&self.configs, place);
            let config = config.map(|file| self.extenders.read_config(file)).transpose()?;
            let setting =
                Setting { policy, config, ..Setting::read(&self.autoscaler, &self.verdict)? };
            let args = for_variant(&self.args, place).map(|it| read_args(it)).transpose()?;
            Ok(Variant { name, setting, args })
        });
        variants.collect()
    }
}

impl Variant {
    /// Without PLUGIN, args are for the enabled plugins under whose names they stand.
    fn plugins_named_in_args(&self) -> Result<Vec<String>> {
        let Some(args) = &self.args else { return Ok(Vec::new()) };
        let names = args
            .value()
            .as_object()
            .into_iter()
            .flat_map(|entries| entries.keys())
            .cloned()
            .collect_vec();
        let is_plugin = |name: &String| {
            self.setting.enables(name)
                || Bundle::ALL.iter().any(|it| it.names().contains(&name.as_str()))
        };
        if names.is_empty() || !names.iter().all(is_plugin) {
            bail!(
                "--args: say whose they are, as in: kubetrial compare LowNodeUtilization --args ..."
            );
        }
        Ok(names)
    }
}

pub(in crate::cli) fn run(mut args: Args) -> Result<ExitCode> {
    let (variants, scenario) = (args.variants()?, args.scenario.read()?);
    if args.subject.subject.is_none() && !args.args.is_empty() && args.host.plugins.len() == 1 {
        args.subject.subject = args.host.plugins.pop();
    }
    args.subject.add_to(&mut args.host);
    let ready = args.run.dump.get_ready(&args.host, &Bundle::IN_TREE)?;
    let trial = args.run.trial(&ready.host).seeds(args.run.seeds(ready.cluster, 1));
    let trial = scenario
        .iter()
        .fold(args.verdict.add_to(trial.safeguards(args.safeguards.safeguards())), |it, steps| {
            it.scenario(steps)
        });
    let (mut compare, mut on_trial) = (Compare::new(), Vec::new());
    for variant in &variants {
        let plugins = match args.subject.subject {
            Some(_) => args.subject.plugins(&ready.components, &variant.setting)?,
            None => variant.plugins_named_in_args()?,
        };
        compare = compare.variant(
            &variant.name,
            put_on_trial(trial.clone(), &variant.setting, &plugins, variant.args.as_ref())?,
        );
        on_trial.extend(plugins);
    }
    let is_used = |name: &str| {
        on_trial.iter().any(|it| it == name) || variants.iter().any(|it| it.setting.enables(name))
    };
    variants[0].setting.warn_of_unused(&ready, is_used);
    let mut report = compare.run(ready.cluster)?;
    report.complete(&ready, args.run.fewer_seeds(ready.cluster, 1));
    args.output.format.conclude(&mut report)
}
