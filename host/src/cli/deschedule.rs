//! `kubetrial deschedule`.

use std::process::ExitCode;

use anyhow::Result;

use super::config::GuardArgs;
use super::dump::DumpArgs;
use super::flags::PolicyFlag;
use super::host::HostArgs;
use super::output::OutputArgs;
use super::{exit_status, terminal};
use crate::descheduler::Descheduler;
use crate::sandbox::Bundle;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  kubetrial deschedule --cluster cluster.json --policy policy.yaml
  kubetrial deschedule --cluster cluster.json --policy policy.yaml --explain shop/web-0
  kubetrial deschedule --cluster cluster.json --policy policy.yaml --plugin plugin.wasm -o json")]
pub(super) struct Args {
    #[command(flatten)]
    dump: DumpArgs,

    #[command(flatten)]
    policy: PolicyFlag,

    /// Evict whatever disruption budgets say, as upstream's dry run does
    #[arg(long)]
    ignore_budgets: bool,

    #[command(flatten)]
    guard: GuardArgs,
    /// Show what each plugin and filter said about one pod
    #[arg(long, value_name = "NS/POD")]
    explain: Option<String>,

    #[command(flatten)]
    output: OutputArgs,

    #[command(flatten)]
    host: HostArgs,
}

pub(super) fn run(args: Args) -> Result<ExitCode> {
    let policy = args.policy.read()?;
    let guard = args.guard.read()?;
    let bundles: &[_] = if guard.is_some() { &Bundle::IN_TREE } else { &[Bundle::Descheduler] };
    let ready = args.dump.get_ready(&args.host, bundles)?;
    ready.warn_of_unused(|plugin| policy.enables(plugin) || guard.iter().any(|it| it.uses(plugin)));

    let mut descheduler = args
        .dump
        .now()
        .into_iter()
        .fold(Descheduler::new(&ready.host, &policy), Descheduler::now)
        .seed(args.dump.seed.get());
    if args.ignore_budgets {
        descheduler = descheduler.ignore_budgets();
    }
    if let Some(config) = &guard {
        descheduler = descheduler.guard(config);
    }
    if let Some(pod) = args.explain {
        descheduler = descheduler.explain(pod);
    }
    let mut report = descheduler.run(ready.cluster)?;
    ready.add_timings(&mut report.timings);
    report.warnings.iter().for_each(terminal::warn);
    args.output.format.print(&report)?;
    Ok(exit_status(!report.failures.is_empty()))
}
