//! `kubetrial push`.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use super::limits::LimitArgs;
use super::output;
use crate::{oci, progress};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  kubetrial push plugin.wasm oci://registry.example.com/team/plugin:v1")]
pub(super) struct Args {
    /// A component
    file: PathBuf,

    /// Where it goes: oci://REGISTRY/REPOSITORY[:TAG]
    reference: String,

    #[command(flatten)]
    limits: LimitArgs,
}

pub(super) fn run(args: Args) -> Result<ExitCode> {
    let (host, name) = (args.limits.host()?, args.file.display().to_string());
    progress::step(format_args!("compiling {name}"));
    let bytes = host.read(&args.file)?;
    let pinned = oci::push(&args.reference, &host.compile(&name, &bytes)?, bytes)?;
    output::write(|out| writeln!(out, "{pinned}"))?;
    Ok(ExitCode::SUCCESS)
}
