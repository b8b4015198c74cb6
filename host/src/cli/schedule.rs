//! `kubetrial schedule`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use super::config::ConfigArgs;
use super::dump::DumpArgs;
use super::host::HostArgs;
use super::output::OutputArgs;
use super::{exit_status, terminal};
use crate::sandbox::Bundle;
use crate::scheduler::{Scheduler, Workloads};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  kubetrial schedule --cluster cluster.json
  kubetrial schedule --cluster cluster.json --pod deployment.yaml --explain
  kubetrial schedule --cluster cluster.json --config scheduler.yaml --plugin cool_nodes.wasm -o json")]
pub(super) struct Args {
    #[command(flatten)]
    dump: DumpArgs,

    #[command(flatten)]
    config: ConfigArgs,
    /// Place these instead of the dump's pending pods: Pods, or the replicas of Deployments,
    /// StatefulSets, ReplicaSets and Jobs
    #[arg(long, value_name = "FILE")]
    pod: Option<PathBuf>,

    /// Show each plugin's score or objection for each node
    #[arg(long)]
    explain: bool,

    #[command(flatten)]
    output: OutputArgs,

    #[command(flatten)]
    host: HostArgs,
}

pub(super) fn run(args: Args) -> Result<ExitCode> {
    let config = args.config.read()?.unwrap_or_default();
    let workloads = args.pod.map(Workloads::from_path).transpose()?;
    let ready = args.dump.get_ready(&args.host, &[Bundle::Scheduler])?;
    ready.warn_of_unused(|plugin| config.uses(plugin));

    let mut scheduler = args
        .dump
        .now()
        .into_iter()
        .fold(Scheduler::new(&ready.host, &config), Scheduler::now)
        .seed(args.dump.seed.get());
    if args.explain {
        scheduler = scheduler.explain();
    }
    if let Some(workloads) = workloads {
        scheduler = scheduler.workloads(workloads);
    }
    let mut report = scheduler.run(ready.cluster)?;
    ready.add_timings(&mut report.timings);
    report.warnings.iter().for_each(terminal::warn);
    args.output.format.print(&report)?;
    Ok(exit_status(!report.failures.is_empty()))
}
