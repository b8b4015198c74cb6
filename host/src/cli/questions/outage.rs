//! `kubetrial outage`.

use std::process::ExitCode;

use anyhow::Result;

use super::JudgedArgs;
use crate::cluster::Selector;
use crate::questions::outage::{Each, Outage};
use crate::trial::Trial;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  kubetrial outage --cluster cluster.json --each node -o html > outage.html || echo it fails
  kubetrial outage --cluster cluster.json --each node --severity workload-down=warn")]
pub(in crate::cli) struct Args {
    /// What fails in each case: a zone, a node, or the nodes with one value of a label
    #[arg(long, value_name = "zone|node|LABEL", default_value = "zone")]
    each: String,

    /// Fail only nodes that match
    #[arg(short = 'l', long, value_name = "SELECTOR")]
    selector: Option<Selector>,

    #[command(flatten)]
    judged: JudgedArgs,
}

impl Args {
    fn outage<'a>(&self, trial: &Trial<'a>) -> Outage<'a> {
        let each = match self.each.as_str() {
            "zone" => Each::Zone,
            "node" => Each::Node,
            label => Each::Label(label.into()),
        };
        Outage::new(trial, each).among(self.selector.clone().unwrap_or_default())
    }
}

pub(in crate::cli) fn run(args: Args) -> Result<ExitCode> {
    args.judged.question.answer_cases(
        args.judged.extras(),
        |trial, cluster| Ok(args.outage(trial).cases(cluster)?.len()),
        |trial, cluster| args.outage(trial).run(cluster),
    )
}
