//! `kubetrial build`.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use bytesize::ByteSize;
use itertools::Itertools;

use super::limits::LimitArgs;
use super::output;
use crate::project::build::build;
use crate::text::Plain;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  kubetrial build examples/go/restarts
  kubetrial build examples/go/restarts --out restarts.wasm")]
pub(super) struct Args {
    /// The project: a folder with a Cargo.toml or a go.mod
    #[arg(default_value = ".")]
    folder: PathBuf,

    /// Write the component here [default: plugin.wasm in the project's folder]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,

    #[command(flatten)]
    limits: LimitArgs,
}

pub(super) fn run(args: Args) -> Result<ExitCode> {
    let out = args.out.unwrap_or_else(|| args.folder.join("plugin.wasm"));
    let (component, size) = build(&args.limits.host()?, &args.folder, &out)?;
    let plugins = component.plugins().iter().map(|plugin| &plugin.name).join(", ");
    let (name, size) = (Plain(component.file()), ByteSize(size as u64));
    output::write(|out| writeln!(out, "Built {name} ({size}) with {plugins}."))?;
    Ok(ExitCode::SUCCESS)
}
