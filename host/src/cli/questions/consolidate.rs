//! `kubetrial consolidate`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use super::{Extras, HostArgs, QuestionArgs};
use crate::questions::consolidate::{Consolidate, Prices};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  kubetrial consolidate --cluster examples/cluster.yaml
  kubetrial consolidate --cluster examples/cluster.yaml --prices examples/prices.yaml")]
pub(in crate::cli) struct Args {
    /// The price per hour of each value of node.kubernetes.io/instance-type, as a map
    #[arg(long, value_name = "FILE")]
    prices: Option<PathBuf>,

    #[command(flatten)]
    question: QuestionArgs,

    #[command(flatten)]
    host: HostArgs,
}

pub(in crate::cli) fn run(Args { prices, question, host }: Args) -> Result<ExitCode> {
    let prices = prices.map(Prices::from_path).transpose()?;
    let extras =
        Extras { autoscaler: &Default::default(), verdict: &Default::default(), host: &host };
    question.answer(extras, |trial, cluster| {
        prices.iter().fold(Consolidate::new(trial), Consolidate::prices).run(cluster)
    })
}
