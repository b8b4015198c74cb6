//! `kubetrial fit`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use super::JudgedArgs;
use crate::questions::fit::{Fit, Release};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  kubetrial fit examples/deployment.yaml --cluster examples/cluster.yaml
  cat examples/deployment.yaml | kubetrial fit - --namespace shop --cluster examples/cluster.yaml")]
pub(in crate::cli) struct Args {
    /// Rendered manifests: a file, a folder, or - for standard input
    #[arg(value_name = "FILE")]
    release: PathBuf,

    /// The namespace of the objects that name none
    #[arg(short, long, value_name = "NAME", default_value = "default")]
    namespace: String,

    #[command(flatten)]
    judged: JudgedArgs,
}

pub(in crate::cli) fn run(args: Args) -> Result<ExitCode> {
    let release = Release::from_path(&args.release)?.namespace(&args.namespace);
    args.judged
        .question
        .answer(args.judged.extras(), |trial, cluster| Fit::new(trial, &release).run(cluster))
}
