//! `kubetrial why`.

use std::process::ExitCode;

use anyhow::Result;

use super::{AutoscalerArgs, Extras, HostArgs, QuestionArgs};
use crate::questions::why::Why;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  kubetrial why --cluster examples/cluster.yaml --cluster examples/pending.yaml
  kubetrial why shop/render-0 --cluster examples/cluster.yaml --cluster examples/pending.yaml")]
pub(in crate::cli) struct Args {
    /// The pod [default: all that have no node]
    #[arg(value_name = "NAMESPACE/POD")]
    pod: Option<String>,

    #[command(flatten)]
    question: QuestionArgs,

    #[command(flatten)]
    autoscaler: AutoscalerArgs,

    #[command(flatten)]
    host: HostArgs,
}

pub(in crate::cli) fn run(Args { pod, question, autoscaler, host }: Args) -> Result<ExitCode> {
    let extras = Extras { autoscaler: &autoscaler, verdict: &Default::default(), host: &host };
    question.answer(extras, |trial, cluster| {
        pod.into_iter().fold(Why::new(trial), Why::pod).run(cluster)
    })
}
