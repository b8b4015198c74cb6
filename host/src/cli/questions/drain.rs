//! `kubetrial drain`.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use clap::ArgGroup;

use super::JudgedArgs;
use crate::questions::drain::Drain;
use crate::trial::Nodes;

#[derive(clap::Args)]
#[command(group = ArgGroup::new("drained").args(["nodes", "selector"]).required(true).multiple(true))]
#[command(after_help = "Examples:
  kubetrial drain node-a1 --cluster examples/cluster.yaml
  kubetrial drain -l topology.kubernetes.io/zone=zone-a --surge 1 --cluster examples/cluster.yaml")]
pub(in crate::cli) struct Args {
    /// The nodes, in the order of their drains
    #[arg(value_name = "NODE")]
    nodes: Vec<String>,

    /// Drain the nodes that match, in the order of their names
    #[arg(short = 'l', long, value_name = "SELECTOR")]
    selector: Option<String>,

    /// Add a like node before each drain and remove the old one after it, with at most N more nodes at once
    #[arg(long, value_name = "N", default_value_t = 0, value_parser = clap::value_parser!(u16).range(..=10_000))]
    surge: u16,

    /// Drain this many nodes at once
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..=10_000))]
    parallel: u16,

    /// Put each node back in service after its drain, as an upgrade in place does
    #[arg(long, conflicts_with = "surge")]
    uncordon: bool,

    /// How long a node takes to come with --surge, or to come back with --uncordon
    #[arg(long, value_name = "TIME", default_value = "0s", value_parser = humantime::parse_duration)]
    node_startup: Duration,

    /// Cordon all of the nodes before the first drain, so that no pod moves twice
    #[arg(long)]
    cordon_first: bool,

    /// If the drain fails, try at most this many fixes [default: 4, and 0 above 50,000 pods]
    #[arg(long, value_name = "N")]
    fixes: Option<u8>,

    #[command(flatten)]
    judged: JudgedArgs,
}

pub(in crate::cli) fn run(args: Args) -> Result<ExitCode> {
    args.judged.question.answer(args.judged.extras(), |trial, cluster| {
        // kubectl writes them as node/NAME.
        let names = args.nodes.iter().map(|name| name.strip_prefix("node/").unwrap_or(name));
        let drain = args
            .selector
            .iter()
            .map(Nodes::matching)
            .fold(Drain::new(trial, Nodes::named(names)), Drain::and);
        let drain = drain
            .surge(args.surge.into())
            .parallel(args.parallel.into())
            .node_startup(args.node_startup);
        let drain = args.fixes.map(usize::from).into_iter().fold(drain, Drain::fixes);
        let drain = if args.uncordon { drain.uncordon() } else { drain };
        if args.cordon_first { drain.cordon_first() } else { drain }.run(cluster)
    })
}
