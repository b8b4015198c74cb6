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
  kubetrial snapshot --anonymize --out shared.json.gz
  kubetrial snapshot --context staging --kind widgets.example.com --out cluster.json")]
pub(super) struct Args {
    /// The file to write, compressed if its name ends in .gz [default: standard output]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,

    /// Another kind to include, such as Widget or widgets.example.com. May be repeated
    #[arg(long = "kind", value_name = "KIND", value_delimiter = ',')]
    kinds: Vec<String>,

    /// Keep this field or annotation, though it is free text. A name that ends in * is a prefix.
    /// May be repeated
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    keep: Vec<String>,

    /// Keep everything, environment values and commands too
    #[arg(long)]
    no_scrub: bool,

    /// Replace names, labels and images, everywhere alike
    #[arg(long, conflicts_with_all = ["keep", "no_scrub"])]
    anonymize: bool,

    #[command(flatten)]
    cluster: ClusterArgs,
}

pub(super) fn run(args: Args) -> Result<ExitCode> {
    let file = args.out.filter(|file| file != Path::new("-"));
    file.as_deref().map(destination::check).transpose()?;

    let session = args.cluster.open()?;
    terminal::begin_progress();
    let detail = match (args.no_scrub, args.anonymize) {
        (true, _) => Detail::Whole,
        (_, true) => Detail::Anonymous,
        _ => Detail::Scrubbed { keep: args.keep },
    };
    let snapshot = Snapshot::take(&session, &args.kinds, detail)?;
    match &file {
        Some(file) => destination::save(file, &snapshot)?,
        None => output::write(|out| snapshot.write(out))?,
    }
    Ok(ExitCode::SUCCESS)
}
