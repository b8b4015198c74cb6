//! `kubetrial trial`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use clap::{ArgGroup, ValueEnum};
use itertools::Itertools;

use super::config::ConfigArgs;
use super::dump::{DumpArgs, Ready};
use super::fences::FenceArgs;
use super::host::{HostArgs, args_by_plugin, read_args};
use super::trial_output::OutputArgs;
use super::{destination, exit_status, terminal};
use crate::descheduler::Policy;
use crate::live::Snapshot;
use crate::sandbox::Bundle;
use crate::text::{count, nearest};
use crate::trial::{Ending, FindingKind, Scenario, Severity, Trial, Verdict};
use crate::{Cluster, Error, Host, progress};

const DEFAULT_SEEDS: usize = 20;
/// By default, all seeds together simulate no more pods than this, whatever the machine.
const PODS_OF_ALL_SEEDS: usize = 100_000;

#[derive(clap::Args)]
#[command(group = ArgGroup::new("on_trial").args(["subject", "policy", "config", "scenario"]).required(true).multiple(true))]
#[command(after_help = "Examples:
  kubetrial trial plugin.wasm --cluster cluster.json
  kubetrial trial plugin.wasm --cluster cluster.json --args 'maxRestarts: 3' -o html > trial.html
  kubetrial trial plugin.wasm --cluster cluster.json --policy policy.yaml --fail-on warn
  kubetrial trial --cluster cluster.json --policy policy.yaml --guard
  kubetrial trial --cluster examples/cluster.yaml --scenario examples/scenarios/replace-node.yaml")]
pub(super) struct Args {
    /// The plugin on trial: a component's file, an oci:// reference, or the name of a bundled
    /// plugin. Without it, the scenario and the policy are on trial, or else the configuration
    #[arg(value_name = "PLUGIN")]
    subject: Option<String>,

    #[command(flatten)]
    dump: DumpArgs,

    /// A DeschedulerPolicy. PLUGIN is added to it, and the run is compared with one without PLUGIN
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,

    #[command(flatten)]
    config: ConfigArgs,

    /// Steps to take, such as a drain, a zone's failure or a rollout
    #[arg(long, value_name = "FILE")]
    scenario: Option<PathBuf>,

    /// PLUGIN's args, such as 'maxRestarts: 3'. For several plugins, each one's under its name
    #[arg(long, value_name = "YAML", requires = "subject")]
    args: Option<String>,

    /// Try only this one of the component's plugins. May be repeated
    #[arg(long, value_name = "NAME", requires = "subject")]
    only: Vec<String>,

    /// Try this many seeds from --seed on, and show the worst [default: 20, fewer above 5,000 pods,
    /// and 1 with --seed]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=10_000))]
    seeds: Option<u16>,

    /// The most rounds to run
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = clap::value_parser!(u16).range(1..=1000))]
    rounds: u16,

    /// The time from one round to the next
    #[arg(long, value_name = "TIME", default_value = "5m", value_parser = humantime::parse_duration)]
    interval: Duration,

    /// Ask the scheduler first, and keep a pod whose replacement would stay pending, or would come
    /// back when the aim is to move it
    #[arg(long)]
    guard: bool,

    /// How long a pod takes to become ready, if neither its siblings nor its probes tell
    #[arg(long, value_name = "TIME", default_value = "10s", value_parser = humantime::parse_duration)]
    ready_after: Duration,

    /// Save the cluster as the run leaves it, as a snapshot. Compressed if the name ends in .gz
    #[arg(long, value_name = "FILE")]
    write_cluster: Option<PathBuf>,

    #[command(flatten)]
    output: OutputArgs,

    #[command(flatten)]
    fences: FenceArgs,

    #[command(flatten)]
    verdict: VerdictArgs,

    #[command(flatten)]
    host: HostArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Verdict")]
struct VerdictArgs {
    /// The least severity that makes the verdict fail
    #[arg(long, value_name = "SEVERITY", value_enum, default_value_t)]
    fail_on: FailOn,

    /// Make a kind of finding a note, warn or fail, such as same-node=fail. May be repeated
    #[arg(long = "severity", value_name = "KIND=SEVERITY", value_parser = parse_severity)]
    severities: Vec<(FindingKind, Severity)>,

    /// The cluster grows on demand, so a pod that lacks nothing but room is only a warning
    #[arg(long)]
    autoscaled: bool,

    /// Warn when more than this share of the pods is evicted [default: 25, or 5 pods if that is more]
    #[arg(long = "max-evicted-percent", value_name = "N", value_parser = parse_percent)]
    max_evicted: Option<u8>,
}

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
enum FailOn {
    Warn,
    #[default]
    Fail,
}

fn parse_severity(text: &str) -> Result<(FindingKind, Severity)> {
    let (kind, severity) =
        text.split_once('=').context("write KIND=SEVERITY, such as same-node=fail")?;
    Ok((kind.parse()?, severity.parse()?))
}

fn parse_percent(text: &str) -> Result<u8> {
    let percent = text.strip_suffix('%').unwrap_or(text).parse().ok().filter(|it| *it <= 100);
    percent.context("expected a whole number from 0 to 100")
}

pub(super) fn run(mut args: Args) -> Result<ExitCode> {
    let policy = args.policy.as_ref().map(Policy::from_path).transpose()?;
    let config = args.config.read()?;
    let scenario = args.scenario.as_ref().map(Scenario::from_path).transpose()?;
    args.write_cluster.as_deref().map(destination::check).transpose()?;
    let plugin_args = args.args.as_deref().map(read_args).transpose()?;
    if let Some(file) = args.subject.as_ref().filter(|it| !is_plugin_name(it, &args.host))
        && !args.host.plugins.contains(file)
    {
        args.host.plugins.push(file.clone());
    }

    let report = match args.dump.get_ready(&args.host, &Bundle::IN_TREE) {
        Ok(ready) => {
            let is_enabled = |plugin: &str| {
                policy.iter().any(|it| it.enables(plugin))
                    || config.iter().any(|it| it.enables(plugin))
            };
            let plugins = args.plugins_on_trial(&ready, is_enabled)?;
            let scheduler = config.clone().unwrap_or_default();
            ready.warn_of_unused(|name| {
                is_enabled(name) || scheduler.uses(name) || plugins.iter().any(|it| it == name)
            });

            let mut trial = args.trial(&ready.host).seeds(args.seeds(ready.cluster));
            if policy.is_none() && config.is_none() {
                // An error about a missing arg should point at the flag, not at a made policy.
                let none = read_args("{}");
                trial = plugins.iter().fold(trial, |it, name| it.args_document(name, none.clone()));
            }
            trial = plugins.iter().fold(trial, Trial::plugin);
            if let Some(all) = &plugin_args {
                for (name, args) in args_by_plugin(all, &plugins)? {
                    trial = trial.args_document(name, Ok(args));
                }
            }
            trial = policy.iter().fold(trial, Trial::policy);
            trial = config.iter().fold(trial, Trial::config);
            trial = scenario.iter().fold(trial, Trial::scenario);
            let Ending { mut report, cluster: (cluster, now), .. } =
                trial.run_to_end(ready.cluster)?;
            if let Some(file) = &args.write_cluster {
                progress::step(format_args!("writing the cluster"));
                destination::save(file, &Snapshot::of(&cluster, now))?;
            }
            report
                .warnings
                .extend(args.fewer_seeds(ready.cluster).filter(|_| !report.seeds.is_certain));
            ready.add_timings(&mut report.timings);
            report
        }
        Err(error) => match error.downcast_ref() {
            Some(Error::Plugin(failure)) => {
                args.trial(&Host::new()?).failed_to_load((**failure).clone())
            }
            _ => return Err(error),
        },
    };
    report.warnings.iter().for_each(terminal::warn);
    args.output.format.print(&report)?;
    Ok(exit_status(report.verdict == Verdict::Fail || !report.failures.is_empty()))
}

/// Whether PLUGIN names a plugin that is bundled or comes with `--plugin`, and not a component.
fn is_plugin_name(subject: &str, host: &HostArgs) -> bool {
    let mut bundled = Bundle::ALL.into_iter().flat_map(Bundle::names).copied();
    let could_be_meant = !host.plugins.is_empty() || nearest(subject, &mut bundled).is_some();
    could_be_meant && !subject.contains(['/', '\\', '.']) && !Path::new(subject).is_file()
}

impl Args {
    fn seeds(&self, cluster: &Cluster) -> usize {
        let by_size = || (PODS_OF_ALL_SEEDS / cluster.pod_count().max(1)).clamp(1, DEFAULT_SEEDS);
        self.seeds.map(usize::from).or(self.dump.seed.map(|_| 1)).unwrap_or_else(by_size)
    }

    fn fewer_seeds(&self, cluster: &Cluster) -> Option<String> {
        let seeds = self.seeds(cluster);
        (self.seeds.is_none() && self.dump.seed.is_none() && seeds < DEFAULT_SEEDS).then(|| {
            let (seeds, pods) = (count(seeds, "seed"), count(cluster.pod_count(), "pod"));
            format!("for a cluster of {pods}, the default is {seeds} and not {DEFAULT_SEEDS}; --seeds tries more")
        })
    }

    fn trial<'a>(&self, host: &'a Host) -> Trial<'a> {
        let VerdictArgs { fail_on, severities, autoscaled, max_evicted } = &self.verdict;
        let mut trial = Trial::new(host)
            .seed(self.dump.seed())
            .ready_after(self.ready_after)
            .fences(self.fences.fences())
            .rounds(self.rounds.into())
            .interval(self.interval);
        trial = self.dump.now().into_iter().fold(trial, Trial::now);
        if self.guard {
            trial = trial.guard();
        }
        if *autoscaled {
            trial = trial.autoscaled();
        }
        if *fail_on == FailOn::Warn {
            trial = trial.fail_on(Severity::Warn);
        }
        trial = max_evicted.iter().copied().fold(trial, Trial::max_evicted_percent);
        severities.iter().fold(trial, |trial, (kind, severity)| trial.severity(*kind, *severity))
    }

    /// Of a component's plugins, those of `--only`, or else the enabled ones, or else all.
    fn plugins_on_trial(
        &self,
        ready: &Ready,
        is_enabled: impl Fn(&str) -> bool,
    ) -> Result<Vec<String>> {
        let Some(subject) = &self.subject else { return Ok(Vec::new()) };
        let all = match ready.components.iter().find(|it| it.file() == subject) {
            Some(component) => component.plugins().iter().map(|it| it.name.clone()).collect(),
            None => vec![subject.clone()],
        };
        if let Some(stray) = self.only.iter().find(|name| !all.contains(name)) {
            bail!("--only: {subject} has no plugin named {stray:?}, but {}", all.join(", "));
        }
        let enabled = all.iter().filter(|name| is_enabled(name)).cloned().collect();
        let choices = [self.only.iter().unique().cloned().collect(), enabled, all];
        Ok(choices.into_iter().find(|names: &Vec<_>| !names.is_empty()).unwrap_or_default())
    }
}
