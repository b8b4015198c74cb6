//! `kubetrial snapshot`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;

use super::live::ClusterArgs;
use super::{destination, output, terminal};
use crate::live::{Detail, Snapshot};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  kubetrial snapshot --out cluster.json.gz
  kubetrial snapshot --context staging --kind widgets.example.com --out cluster.json")]
pub(super) struct Args {
    /// The file to write, compressed if its name ends in .gz [default: standard output]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,

    /// Another kind to include, such as Widget or widgets.example.com. May be repeated
    #[arg(long = "kind", value_name = "KIND", value_delimiter = ',')]
    kinds: Vec<String>,

    /// Keep environment values, commands, arguments, managedFields and last-applied annotations
    #[arg(long)]
    no_scrub: bool,

    #[command(flatten)]
    cluster: ClusterArgs,
}

pub(super) fn run(args: Args) -> Result<ExitCode> {
    let file = args.out.filter(|file| file != Path::new("-"));
    file.as_deref().map(destination::check).transpose()?;

    let session = args.cluster.open()?;
    terminal::begin_progress();
    let detail = if args.no_scrub { Detail::Whole } else { Detail::Scrubbed };
    let snapshot = Snapshot::take(&session, &args.kinds, detail)?;
    match &file {
        Some(file) => destination::save(file, &snapshot)?,
        None => output::write(|out| snapshot.write(out))?,
    }
    Ok(ExitCode::SUCCESS)
}
