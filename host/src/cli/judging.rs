//! The flags that `trial` and the questions share.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::ValueEnum;

use super::config::ConfigArgs;
use super::dump::{DumpArgs, Ready};
use super::flags::{GuardFlag, PolicyFlag, SeedsFlag};
use crate::descheduler::Policy;
use crate::scheduler::Config;
use crate::text::count;
use crate::trial::{Autoscaler, Baseline, FindingKind, Severity, Trial};
use crate::{Cluster, Host};

const DEFAULT_SEEDS: usize = 20;
/// By default, all seeds together simulate no more pods than this, whatever the machine.
const PODS_OF_ALL_SEEDS: usize = 100_000;

/// How each run goes.
#[derive(clap::Args)]
pub(super) struct RunArgs {
    #[command(flatten)]
    pub dump: DumpArgs,

    #[command(flatten)]
    seeds: SeedsFlag,

    /// The most rounds of the descheduler to run
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = clap::value_parser!(u16).range(1..=1000))]
    rounds: u16,

    /// The time from one round to the next
    #[arg(long, value_name = "TIME", default_value = "5m", value_parser = humantime::parse_duration)]
    interval: Duration,

    #[command(flatten)]
    guard: GuardFlag,

    /// How long a pod takes to become ready, if neither its siblings nor its probes tell
    #[arg(long, value_name = "TIME", default_value = "10s", value_parser = humantime::parse_duration)]
    ready_after: Duration,
}

/// What else takes part in each run.
#[derive(clap::Args)]
#[command(mut_arg("policy", |flag| flag.required(false).help("A DeschedulerPolicy, whose cycle runs at its interval")))]
pub(super) struct SettingArgs {
    #[command(flatten)]
    pub policy: Option<PolicyFlag>,

    #[command(flatten)]
    pub config: ConfigArgs,
}

#[derive(clap::Args, Default)]
pub(super) struct AutoscalerArgs {
    /// The pools that an autoscaler grows and shrinks
    #[arg(long, value_name = "FILE")]
    autoscaler: Option<PathBuf>,
}

#[derive(clap::Args, Default)]
#[command(next_help_heading = "Verdict")]
pub(super) struct VerdictArgs {
    /// An earlier report in JSON. Only findings that it lacks can fail
    #[arg(long, value_name = "REPORT")]
    baseline: Option<PathBuf>,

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

/// What those flags' files hold.
pub(super) struct Setting {
    pub policy: Option<Policy>,
    pub config: Option<Config>,
    pub autoscaler: Option<Autoscaler>,
    pub baseline: Option<Baseline>,
}

impl RunArgs {
    /// For a question of so many cases.
    pub(super) fn seeds(&self, cluster: &Cluster, cases: usize) -> usize {
        let by_size =
            || (PODS_OF_ALL_SEEDS / (cluster.pod_count() * cases).max(1)).clamp(1, DEFAULT_SEEDS);
        self.seeds
            .given
            .map(usize::from)
            .or(self.dump.seed.given.map(|_| 1))
            .unwrap_or_else(by_size)
    }

    pub(super) fn fewer_seeds(&self, cluster: &Cluster, cases: usize) -> Option<String> {
        let seeds = self.seeds(cluster, cases);
        (self.seeds.given.is_none() && self.dump.seed.given.is_none() && seeds < DEFAULT_SEEDS).then(|| {
            let (seeds, pods) = (count(seeds, "seed"), count(cluster.pod_count(), "pod"));
            let cases = if cases > 1 { format!(" and {}", count(cases, "case")) } else { String::new() };
            format!("for a cluster of {pods}{cases}, the default is {seeds} and not {DEFAULT_SEEDS}; --seeds tries more")
        })
    }

    pub(super) fn trial<'a>(&self, host: &'a Host) -> Trial<'a> {
        let trial = Trial::new(host)
            .seed(self.dump.seed.get())
            .ready_after(self.ready_after)
            .rounds(self.rounds.into())
            .interval(self.interval);
        let trial = self.dump.now().into_iter().fold(trial, Trial::now);
        if self.guard.is_on { trial.guard() } else { trial }
    }
}

impl SettingArgs {
    pub(super) fn read(
        &self,
        autoscaler: &AutoscalerArgs,
        verdict: &VerdictArgs,
    ) -> Result<Setting> {
        let policy = self.policy.as_ref().map(PolicyFlag::read).transpose()?;
        Ok(Setting { policy, config: self.config.read()?, ..Setting::read(autoscaler, verdict)? })
    }
}

impl Setting {
    /// Without a policy or a configuration.
    pub(super) fn read(autoscaler: &AutoscalerArgs, verdict: &VerdictArgs) -> Result<Self> {
        Ok(Self {
            policy: None,
            config: None,
            autoscaler: autoscaler.autoscaler.as_ref().map(Autoscaler::from_path).transpose()?,
            baseline: verdict.baseline.as_ref().map(Baseline::from_path).transpose()?,
        })
    }

    pub(super) fn enables(&self, plugin: &str) -> bool {
        self.policy.iter().any(|it| it.enables(plugin))
            || self.config.iter().any(|it| it.enables(plugin))
    }

    /// `is_on_trial` tells of plugins that run though nothing enables them.
    pub(super) fn warn_of_unused(&self, ready: &Ready, is_on_trial: impl Fn(&str) -> bool) {
        let scheduler = self.config.clone().unwrap_or_default();
        ready
            .warn_of_unused(|name| self.enables(name) || scheduler.uses(name) || is_on_trial(name));
    }

    pub(super) fn add_to<'a>(&'a self, trial: Trial<'a>) -> Trial<'a> {
        let trial = self.policy.iter().fold(trial, Trial::policy);
        let trial = self.config.iter().fold(trial, Trial::config);
        let trial = self.autoscaler.iter().fold(trial, Trial::autoscaler);
        self.baseline.iter().fold(trial, Trial::baseline)
    }
}

impl VerdictArgs {
    pub(super) fn add_to<'a>(&self, mut trial: Trial<'a>) -> Trial<'a> {
        if self.autoscaled {
            trial = trial.autoscaled();
        }
        if self.fail_on == FailOn::Warn {
            trial = trial.fail_on(Severity::Warn);
        }
        trial = self.max_evicted.into_iter().fold(trial, Trial::max_evicted_percent);
        self.severities
            .iter()
            .fold(trial, |trial, (kind, severity)| trial.severity(*kind, *severity))
    }
}
