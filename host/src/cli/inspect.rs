//! `kubetrial inspect`.

use std::process::ExitCode;

use anyhow::Result;

use super::host::read_component;
use super::limits::LimitArgs;
use super::output::OutputArgs;
use crate::progress;
use crate::report::component::ComponentReport;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  kubetrial inspect plugin.wasm
  kubetrial inspect plugin.wasm -o json")]
pub(super) struct Args {
    /// A component: a file, or oci://REGISTRY/REPOSITORY[:TAG][@sha256:DIGEST]
    plugin: String,

    #[command(flatten)]
    output: OutputArgs,

    #[command(flatten)]
    limits: LimitArgs,
}

pub(super) fn run(args: Args) -> Result<ExitCode> {
    let host = args.limits.host()?;
    progress::step(format_args!("compiling {}", args.plugin));
    let bytes = read_component(&host, &args.plugin)?;
    let component = host.compile(&args.plugin, &bytes)?;
    args.output.format.print(&ComponentReport::new(&component, bytes.len()))?;
    Ok(ExitCode::SUCCESS)
}
