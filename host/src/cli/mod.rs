//! The command line: the only module that prints.

mod answer;
mod build;
mod completions;
mod config;
mod demo;
mod deschedule;
mod destination;
mod dump;
mod election;
mod flags;
mod fuzz;
mod host;
mod inspect;
mod judging;
mod limits;
mod live;
mod new;
mod output;
mod plugins;
mod push;
mod questions;
mod run;
mod run_scheduler;
mod safeguards;
mod schedule;
mod serve;
mod snapshot;
mod subject;
mod terminal;
mod test;
mod trial;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use clap::{ArgAction, CommandFactory, Parser, Subcommand};

use self::questions::{compare, consolidate, drain, fit, outage, why};
use crate::sandbox::compiler;
use crate::{Error, network};

/// A plugin failed, or a trial's verdict is `fail`.
const FAILED: u8 = 1;
/// The usage or the input is bad. Clap exits with the same.
const BAD_INPUT: u8 = 2;

/// Try Kubernetes descheduler and scheduler plugins in a sandbox, on a dump or a live cluster
#[derive(Parser)]
#[command(name = "kubetrial", version, max_term_width = 100)]
#[command(after_help = "Examples:
  kubetrial demo
  kubetrial snapshot --out cluster.json
  kubetrial trial plugin.wasm --cluster cluster.json
  kubetrial drain --selector pool=general --surge 1 --cluster cluster.json
  kubetrial deschedule --cluster cluster.json --policy policy.yaml --explain shop/web-0

Exit status: 0 when it ran; 1 when a plugin failed or the verdict is fail; 2 for bad usage
or input.")]
struct Cli {
    #[command(subcommand)]
    command: Command,

    /// Log more to standard error, plugins' own logs included
    #[arg(short, long, global = true, action = ArgAction::Count, display_order = 100)]
    verbose: u8,
}

#[derive(Subcommand)]
enum Command {
    /// Judge a plugin or a policy on a dump: evict, reschedule, repeat
    Trial(trial::Args),
    /// Can these nodes be drained? What blocks, who is down, and how long it takes
    Drain(drain::Args),
    /// Does the cluster survive the loss of a zone, or of any one node?
    Outage(outage::Args),
    /// Will this release fit, and how many replicas would?
    Fit(fit::Args),
    /// Why is a pod pending, and what is the least change that places it?
    Why(why::Args),
    /// Which nodes can go, and what does that save?
    Consolidate(consolidate::Args),
    /// Which policy, configuration or args is best?
    Compare(compare::Args),
    /// Show which pods a descheduler policy evicts from a dump, and why
    Deschedule(deschedule::Args),
    /// Show where kube-scheduler places pending pods on a dump, and why
    Schedule(schedule::Args),
    /// Put an example plugin on trial on a sample cluster
    Demo(demo::Args),
    /// Show a component's digest, plugins, args, wanted grants and imports
    Inspect(inspect::Args),
    /// List the bundled plugins
    Plugins(plugins::Args),
    /// Make a plugin project, with a passing test
    New(new::Args),
    /// Build a plugin project in Rust or Go into plugin.wasm
    Build(build::Args),
    /// Run cases: files that each say what a plugin or a policy should do on a cluster
    Test(test::Args),
    /// Look for a plugin's faults on generated clusters, and write a small case for each
    Fuzz(fuzz::Args),
    /// Put a component in an OCI registry, and print its pinned reference
    Push(push::Args),
    /// Write a dump of a live cluster
    Snapshot(snapshot::Args),
    /// Run a descheduler policy on a live cluster; a dry run without --evict
    Run(run::Args),
    /// Run a second scheduler on a live cluster; a shadow of the first without --bind
    RunScheduler(run_scheduler::Args),
    /// Serve scheduler plugins to an unmodified kube-scheduler, as its extender
    Serve(serve::Args),
    /// Print a completion script for a shell
    Completions(completions::Args),
}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    let arguments = arguments();
    if let [_, flag, bounds] = &arguments[..]
        && flag == compiler::CHILD_FLAG
    {
        let compiled =
            compiler::run_as_child(&bounds.to_string_lossy(), io::stdin(), io::stdout().lock());
        return exit_status(!compiled.unwrap_or(false));
    }
    let Cli { command, verbose } = Cli::parse_from(arguments);
    terminal::start_logging(verbose);
    // Without a default, libraries guess one from the features of the build. This is the first.
    _ = network::tls_provider().install_default();
    let outcome = match command {
        Command::Trial(args) => trial::run(args),
        Command::Drain(args) => drain::run(args),
        Command::Outage(args) => outage::run(args),
        Command::Fit(args) => fit::run(args),
        Command::Why(args) => why::run(args),
        Command::Consolidate(args) => consolidate::run(args),
        Command::Compare(args) => compare::run(args),
        Command::Deschedule(args) => deschedule::run(args),
        Command::Schedule(args) => schedule::run(args),
        Command::Demo(args) => demo::run(args),
        Command::Inspect(args) => inspect::run(args),
        Command::Plugins(args) => plugins::run(args),
        Command::New(args) => new::run(args),
        Command::Build(args) => build::run(args),
        Command::Snapshot(args) => snapshot::run(args),
        Command::Run(args) => run::run(args),
        Command::RunScheduler(args) => run_scheduler::run(args),
        Command::Test(args) => test::run(args),
        Command::Fuzz(args) => fuzz::run(args),
        Command::Push(args) => push::run(args),
        Command::Serve(args) => serve::run(args),
        Command::Completions(args) => {
            output::write(|out| out.write_all(&completions::script(&args, Cli::command())))
                .map(|()| ExitCode::SUCCESS)
        }
    };
    terminal::end_progress();
    outcome.unwrap_or_else(|error| {
        terminal::error(&error);
        let blames_plugin = matches!(error.downcast_ref(), Some(Error::Plugin(_)));
        ExitCode::from(if blames_plugin { FAILED } else { BAD_INPUT })
    })
}

/// Under the name `kubectl-trial`, the command `trial` may be left out: `kubectl trial x.wasm`.
fn arguments() -> Vec<OsString> {
    let mut arguments: Vec<_> = std::env::args_os().collect();
    let program = arguments.first().and_then(|path| Path::new(path).file_stem());
    if program.is_some_and(|name| name == "kubectl-trial") {
        arguments[0] = "kubectl trial".into();
        let is_global = |word: &str| word == "--verbose" || word.trim_end_matches('v') == "-";
        let mut words = arguments[1..].iter().map(|word| word.to_string_lossy());
        let names_command = words.find(|word| !is_global(word)).is_none_or(|word| {
            Command::has_subcommand(&word)
                || matches!(
                    &*word,
                    "help" | "-h" | "--help" | "-V" | "--version" | compiler::CHILD_FLAG
                )
        });
        if !names_command {
            arguments.insert(1, "trial".into());
        }
    }
    arguments
}

/// The exit status of a run that took place.
fn exit_status(failed: bool) -> ExitCode {
    ExitCode::from(if failed { FAILED } else { 0 })
}
