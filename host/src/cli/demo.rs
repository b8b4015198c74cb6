//! `kubetrial demo`.

use std::io::Write;
use std::process::ExitCode;
use std::time::Instant;

use anyhow::Result;
use rayon::prelude::*;

use super::answer::{Format, OutputArgs};
use super::flags::GuardFlag;
use super::{exit_status, output, terminal};
use crate::cluster::Time;
use crate::sandbox::Bundle;
use crate::trial::Trial;
use crate::{Cluster, Host, progress};

const SAMPLE: &str = include_str!("../../sample-cluster.yaml");
const PLUGIN: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/pack_tight.wasm"));
/// 2026-03-02T09:00:00Z, the moment that the sample shows.
const NOW: Time = Time(1_772_442_000_000);

const BEFORE: &str = "\
PackTight is an example plugin that drains the emptiest node, so that an autoscaler can remove it.
One dry run of it looks fine. Here is its trial on a sample cluster, as untrusted code in a sandbox.

";
const AFTER: &str = "
The scheduler prefers the emptiest node, so it is never drained. To see the guard end the loop:
  kubetrial demo --guard
To try your own plugin or policy:
  kubetrial snapshot --out cluster.json
  kubetrial trial plugin.wasm --cluster cluster.json
";

#[derive(clap::Args)]
#[command(after_help = "Examples:
  kubetrial demo
  kubetrial demo --guard
  kubetrial demo -o html > trial.html")]
pub(super) struct Args {
    #[command(flatten)]
    guard: GuardFlag,

    #[command(flatten)]
    output: OutputArgs,
}

/// The verdict is the point of the demo, so a `fail` is no failure of the command.
pub(super) fn run(args: Args) -> Result<ExitCode> {
    terminal::begin_progress();
    progress::step(format_args!("compiling plugins, which is needed only once"));
    let started = Instant::now();
    let (mut host, bundler) = (Host::new()?, Host::new()?);
    let (component, bundled) = rayon::join(
        || host.load_bytes("pack_tight.wasm", PLUGIN),
        || Bundle::IN_TREE.par_iter().try_for_each(|bundle| bundler.bundle(*bundle).map(drop)),
    );
    let (component, compile_seconds) = (bundled.and(component)?, started.elapsed().as_secs_f64());

    let trial = Trial::new(&host).component(&component).now(NOW.into());
    let trial = if args.guard.is_on { trial.guard() } else { trial };
    let mut report = trial.run(&Cluster::from_yaml(SAMPLE)?)?;
    report.timings.compile_seconds += compile_seconds;

    let say = |text: &str| match args.output.format {
        Format::Text => output::write(|out| out.write_all(text.as_bytes())),
        _ => Ok(()),
    };
    say(BEFORE)?;
    args.output.format.print(&report)?;
    say(if args.guard.is_on { "" } else { AFTER })?;
    Ok(exit_status(!report.failures.is_empty()))
}
