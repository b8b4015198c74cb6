//! `kubetrial test`.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use super::dump::OptionalDumpArgs;
use super::flags::OutputFlag;
use super::host::{HostArgs, Loaded, args_by_plugin};
use super::judging::{Setting, SettingArgs};
use super::subject::choose;
use super::{exit_status, output, terminal};
use crate::cases::{Case, Outcome, Plugins, Report, Rewrite};
use crate::scheduler::Config;
use crate::trial::Trial;
use crate::{Cluster, progress};

#[derive(clap::Args)]
#[command(after_help = "A case is a YAML file, whose paths are from its own folder:
  cluster: ../cluster.yaml
  plugin: ../plugin.wasm
  args: {maxRestarts: 10}
  expect:
    evictions: [shop/web-0]

--cluster, --policy, --config, --now, --seed and --seeds serve the cases that lack their own.

Examples:
  kubetrial test examples/cases
  kubetrial test examples/cases -o junit > cases.xml")]
pub(super) struct Args {
    /// Cases, and folders of them
    #[arg(value_name = "FILE_OR_FOLDER", required = true)]
    paths: Vec<PathBuf>,

    /// Write what happens into each case as what it expects
    #[arg(long)]
    update: bool,

    #[command(flatten)]
    output: OutputFlag<Format>,

    #[command(flatten)]
    dump: OptionalDumpArgs,

    #[command(flatten)]
    setting: SettingArgs,

    #[command(flatten)]
    host: HostArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Junit,
}

struct Session<'a> {
    args: &'a Args,
    setting: Setting,
    dump: Option<Cluster>,
    hosts: BTreeMap<Plugins, Loaded>,
}

pub(super) fn run(args: Args) -> Result<ExitCode> {
    let cases = Case::read_all(&args.paths)?;
    terminal::begin_progress();
    let setting = args.setting.read(&Default::default(), &Default::default())?;
    let mut session =
        Session { args: &args, setting, dump: args.dump.read()?, hosts: BTreeMap::new() };
    // No file changes until every case has run.
    let ran = cases.iter().map(|case| session.run(case)).collect::<Result<Vec<_>>>()?;
    let (outcomes, rewrites): (Vec<_>, Vec<_>) = ran.into_iter().unzip();
    rewrites.iter().flatten().try_for_each(Rewrite::save)?;
    let report = Report::of(outcomes);
    match args.output.format {
        Format::Text => output::Format::Text.print(&report)?,
        Format::Json => output::Format::Json.print(&report)?,
        Format::Junit => output::write(|out| report.write_junit(out))?,
    }
    Ok(exit_status(report.failed > 0))
}

impl Session<'_> {
    fn run(&mut self, case: &Case) -> Result<(Outcome, Option<Rewrite>)> {
        let (args, place) = (self.args, |key| case.document.get(key));
        let Loaded { host, components } = match self.hosts.entry(case.plugins.clone()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let loaded = args.host.load_beside(&case.plugins.components, &case.plugins.grants);
                new.insert(
                    loaded.map_err(|error| {
                        error.context(place("plugin").error("cannot be loaded"))
                    })?,
                )
            }
        };
        progress::step(format_args!("running {}", case.path.display()));
        let setting = Setting {
            policy: case.policy.clone().or_else(|| self.setting.policy.clone()),
            config: case.config.clone().or_else(|| self.setting.config.clone()),
            autoscaler: None,
            baseline: None,
        };
        let plugins = case.plugins.subject.as_ref().map(|subject| {
            choose(subject, &case.only, components, &setting)
                .map_err(|why| place("only").error(why))
        });
        let plugins = plugins.transpose()?.unwrap_or_default();
        let mut trial = setting.add_to(plugins.iter().fold(Trial::new(host), Trial::plugin));
        let has_own_args = setting.policy.is_some() || setting.config.is_some();
        if !has_own_args {
            // An error about a missing arg should point at the case.
            trial = plugins
                .iter()
                .fold(trial, |it, name| it.args_document(name, Ok(place("args").get(name))));
        }
        if !place("args").value().is_null() {
            let given = args_by_plugin(&place("args"), &plugins)?;
            trial =
                given.into_iter().fold(trial, |it, (name, args)| it.args_document(name, Ok(args)));
        }
        let default = Config::default();
        if plugins.is_empty() && !has_own_args && case.scenario.is_none() {
            trial = trial.config(&default);
        }
        trial = case.scenario.iter().fold(trial, Trial::scenario);
        trial = trial.seed(case.seed.unwrap_or(args.dump.seed.get()));
        trial = trial.seeds(case.seeds.or(args.dump.seeds.given.map(usize::from)).unwrap_or(1));

        let own = case.cluster()?;
        let none = || {
            case.document
                .error("the case has no cluster")
                .help("add `cluster:` with a path or a list of objects")
        };
        let cluster = own.as_ref().or(self.dump.as_ref()).ok_or_else(none)?;
        // All runs of one case have the same clock, also if it is the real one.
        let trial = trial
            .now(case.now.or(args.dump.now.given).unwrap_or_else(|| cluster.default_now()).into());
        Ok(if args.update {
            case.update(&trial, cluster)?
        } else {
            (case.check(&trial, cluster)?, None)
        })
    }
}
