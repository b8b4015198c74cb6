//! `kubetrial serve`.

use std::num::NonZeroU16;
use std::process::ExitCode;
use std::str::FromStr;

use anyhow::{Context, Result, bail};
use bytesize::ByteSize;
use itertools::Itertools;

use super::flags::{ArgsFlag, ListenFlag, read_args};
use super::host::{Loaded, args_by_plugin};
use super::live::{ServiceArgs, warn_of_gaps};
use super::terminal;
use crate::live::extender::{self, Settings};
use crate::scheduler::Config;
use crate::scheduler::extender::check_servable;

#[derive(clap::Args)]
#[command(mut_arg("listen", |flag| flag.required(false).default_value("127.0.0.1:8888").help("The address of /filter, /prioritize, /healthz, /readyz and /metrics")))]
#[command(after_help = "Examples:
  kubetrial serve --plugin cool_nodes.wasm --args 'maxPercent: 70'
  kubetrial serve --plugin both.wasm --enable Racks=3 --enable Crowds --args 'Crowds: {most: 20}'

In kube-scheduler's configuration:
  extenders:
    - {urlPrefix: 'http://127.0.0.1:8888', filterVerb: filter, prioritizeVerb: prioritize,
       weight: 1, nodeCacheCapable: true}")]
pub(super) struct Args {
    /// A plugin to run, with the weight of its score. May be repeated [default: all of --plugin]
    #[arg(long, value_name = "NAME[=WEIGHT]", required_unless_present = "plugins")]
    enable: Vec<Enabled>,

    #[command(flatten)]
    args: ArgsFlag,

    #[command(flatten)]
    listen: ListenFlag,

    /// How many requests are worked on at once, each by its own instance of every plugin
    #[arg(long, value_name = "N", default_value_t = 2, value_parser = clap::value_parser!(u16).range(1..=256))]
    instances: u16,

    /// How many requests may be open at once
    #[arg(long, value_name = "N", default_value = "32")]
    max_requests: NonZeroU16,

    /// The longest request
    #[arg(long, value_name = "SIZE", default_value = "32MiB")]
    max_request_size: ByteSize,

    #[command(flatten)]
    service: ServiceArgs,
}

#[derive(Clone)]
struct Enabled {
    name: String,
    weight: NonZeroU16,
}

impl FromStr for Enabled {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let (name, weight) = text.split_once('=').unwrap_or((text, "1"));
        let weight = weight.parse().context("expected a weight from 1 to 65535")?;
        Ok(Self { name: name.into(), weight })
    }
}

pub(super) fn run(args: Args) -> Result<ExitCode> {
    let loaded = args.service.load()?;
    let config = args.config(&loaded)?;
    warn_of_gaps(&loaded, |plugin| config.enables(plugin))?;
    let settings = Settings {
        config,
        host: loaded.host,
        seed: args.service.seed.get(),
        listen: args.service.listen(args.listen.address),
        instances: args.instances,
        max_requests: args.max_requests,
        max_request_bytes: args.max_request_size.as_u64(),
        stale_after: args.service.stale_after,
    };
    if !args.listen.address.ip().is_loopback() {
        terminal::warn(format_args!(
            "anyone who can reach {} can ask about the cluster",
            args.listen.address
        ));
    }
    extender::serve(&args.service.cluster.open()?, &settings)?;
    Ok(ExitCode::SUCCESS)
}

impl Args {
    fn config(&self, Loaded { host, components }: &Loaded) -> Result<Config> {
        let mut enabled = self.enable.clone();
        if enabled.is_empty() {
            let all = components.iter().flat_map(|component| component.plugins());
            enabled
                .extend(all.map(|it| Enabled { name: it.name.clone(), weight: NonZeroU16::MIN }));
        }
        let names = enabled.iter().map(|it| it.name.clone()).collect_vec();
        if let Some(name) = names.iter().duplicates().next() {
            bail!("--enable names {name} twice");
        }

        let mut config = Config::empty();
        for Enabled { name, weight } in &enabled {
            let plugin = host.known_plugin(name).context("--enable")?;
            if let Err(why) = check_servable(&plugin.descriptor) {
                let help =
                    if names.len() > 1 { "\n  help: choose the others with --enable" } else { "" };
                bail!("{name} cannot be served: {why}{help}");
            }
            if let Some(grant) = plugin.grants.iter().find(|grant| grant.is_write()) {
                bail!(
                    "{name} cannot have {grant}: an extender writes nothing; leave that --allow out"
                );
            }
            // So that args that are missing are blamed on the flag too.
            config =
                config.multi_point(name, weight.get().into()).args_document(name, read_args("{}"));
        }
        if let Some(args) = self.args.read()? {
            for (name, args) in args_by_plugin(&args, &names)? {
                config = config.args_document(&name, Ok(args));
            }
        }
        Ok(config)
    }
}
