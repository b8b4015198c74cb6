//! `kubetrial deschedule`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use super::dump::DumpArgs;
use super::host::HostArgs;
use super::output::OutputArgs;
use super::{exit_status, terminal};
use crate::descheduler::{Descheduler, Policy};
use crate::sandbox::Bundle;
use crate::scheduler::Config;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  kubetrial deschedule --cluster cluster.json --policy policy.yaml
  kubetrial deschedule --cluster cluster.json --policy policy.yaml --explain shop/web-0
  kubetrial deschedule --cluster cluster.json --policy policy.yaml --plugin mine.wasm -o json")]
pub(super) struct Args {
    #[command(flatten)]
    dump: DumpArgs,

    /// A descheduler/v1alpha2 DeschedulerPolicy, alone or in its ConfigMap
    #[arg(long, value_name = "FILE")]
    policy: PathBuf,

    /// Evict whatever disruption budgets say, as upstream's dry run does
    #[arg(long)]
    ignore_budgets: bool,

    /// Ask the scheduler first, and keep a pod whose replacement would stay pending, or would come
    /// back when the aim is to move it
    #[arg(long)]
    guard: bool,

    /// The guard's KubeSchedulerConfiguration [default: the default profile]
    #[arg(long, value_name = "FILE", requires = "guard")]
    config: Option<PathBuf>,

    /// Do not call the configuration's extenders
    #[arg(long, requires = "config")]
    skip_extenders: bool,

    /// Show what each plugin and filter said about one pod
    #[arg(long, value_name = "NS/POD")]
    explain: Option<String>,

    #[command(flatten)]
    output: OutputArgs,

    #[command(flatten)]
    host: HostArgs,
}

pub(super) fn run(args: Args) -> Result<ExitCode> {
    let policy = Policy::from_path(&args.policy)?;
    let mut config = args.config.map(Config::from_path).transpose()?.unwrap_or_default();
    if args.skip_extenders {
        config = config.without_extenders();
    }
    let bundles: &[_] = if args.guard { &Bundle::ALL } else { &[Bundle::Descheduler] };
    let ready = args.dump.get_ready(&args.host, bundles)?;
    ready.warn_of_unused(|plugin| policy.enables(plugin) || config.enables(plugin));

    let mut descheduler =
        Descheduler::new(&ready.host, &policy).now(args.dump.now()).seed(args.dump.seed);
    if args.ignore_budgets {
        descheduler = descheduler.ignore_budgets();
    }
    if args.guard {
        descheduler = descheduler.guard(&config);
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
