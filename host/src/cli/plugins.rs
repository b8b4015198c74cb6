//! `kubetrial plugins`.

use std::process::ExitCode;

use anyhow::Result;
use itertools::Itertools;

use super::output::OutputArgs;
use crate::report::component::{PluginList, PluginReport};
use crate::sandbox::{Bundle, Component};
use crate::{Host, progress};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  kubetrial plugins
  kubetrial plugins PodLifeTime")]
pub(super) struct Args {
    /// Show this plugin's points and args
    name: Option<String>,

    #[command(flatten)]
    output: OutputArgs,
}

pub(super) fn run(Args { name, output }: Args) -> Result<ExitCode> {
    let host = Host::new()?;
    progress::step(format_args!("compiling the bundled plugins"));
    if let Some(name) = name {
        let plugin = host.known_plugin(&name)?;
        output.format.print(&PluginReport::new(&plugin.descriptor))?;
    } else {
        let bundles: Vec<_> = Bundle::ALL.into_iter().map(|it| host.bundle(it)).try_collect()?;
        let plugins = bundles.iter().flat_map(Component::plugins).sorted_by_key(|it| &it.name);
        output.format.print(&PluginList { plugins: plugins.map(PluginReport::new).collect() })?;
    }
    Ok(ExitCode::SUCCESS)
}
