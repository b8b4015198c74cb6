//! The flag that changes the sandbox's limits.

use std::collections::BTreeMap;
use std::str::FromStr;

use anyhow::{Context, Result, anyhow, bail};
use bytesize::ByteSize;

use crate::Host;
use crate::sandbox::Limits;
use crate::sandbox::compiler::{Compiler, DEFAULT_COMPILE_BYTES};

#[derive(Clone, clap::Args)]
pub(super) struct LimitArgs {
    /// Change a sandbox limit for one plugin or for all, such as memory=512MiB or Mine:call-time=30s.
    /// The names are call-time, total-time, memory, transfer, log, eviction-requests, handles,
    /// component-size, component-functions, compile-time and compile-memory. May be repeated
    #[arg(long = "limit", value_name = "[PLUGIN:]NAME=VALUE")]
    limits: Vec<Limit>,
}

impl LimitArgs {
    /// A host with the limits that name no plugin.
    pub(super) fn host(&self) -> Result<Host> {
        let (mut host, mut common) = (Host::new()?, Settings::from(Limits::default()));
        for limit in self.limits.iter().filter(|limit| limit.plugin.is_none()) {
            limit.apply(&mut common)?;
        }
        let compiler = Compiler::Child { memory_bytes: common.compile_bytes };
        host.set_limits(common.limits).set_compiler(compiler);
        Ok(host)
    }

    /// Sets the others, once the host has all of its plugins.
    pub(super) fn limit_plugins(&self, host: &mut Host) -> Result<()> {
        let mut by_plugin = BTreeMap::new();
        for limit in &self.limits {
            let Some(plugin) = &limit.plugin else { continue };
            host.known_plugin(plugin).context("--limit")?;
            limit.apply(by_plugin.entry(plugin).or_insert(Settings::from(host.limits())))?;
        }
        for (plugin, Settings { limits, .. }) in by_plugin {
            host.set_limits_of(plugin, limits);
        }
        Ok(())
    }
}

/// All that the flag can change.
struct Settings {
    limits: Limits,
    compile_bytes: usize,
}

impl From<Limits> for Settings {
    fn from(limits: Limits) -> Self {
        Self { limits, compile_bytes: DEFAULT_COMPILE_BYTES }
    }
}

#[derive(Clone)]
struct Limit {
    plugin: Option<String>,
    name: String,
    value: String,
}

impl FromStr for Limit {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let (target, value) =
            text.split_once('=').context("write NAME=VALUE, such as memory=512MiB")?;
        let (plugin, name) =
            target.split_once(':').map_or((None, target), |(plugin, name)| (Some(plugin), name));
        let limit = Self { plugin: plugin.map(Into::into), name: name.into(), value: value.into() };
        limit.apply(&mut Limits::default().into())?;
        Ok(limit)
    }
}

impl Limit {
    fn apply(&self, Settings { limits, compile_bytes }: &mut Settings) -> Result<()> {
        let Self { plugin, name, value } = self;
        let time =
            || humantime::parse_duration(value).context("expected a time, such as 500ms or 2m");
        let number = || value.parse::<usize>().context("expected a whole number");
        let bytes = || {
            let size = value
                .parse::<ByteSize>()
                .map_err(|_| anyhow!("expected a size, such as 512MiB"))?;
            anyhow::Ok(usize::try_from(size.as_u64()).unwrap_or(usize::MAX))
        };
        match name.as_str() {
            "call-time" => limits.call_time = time()?,
            "total-time" => limits.total_time = time()?,
            "memory" => limits.memory_bytes = bytes()?,
            "transfer" => limits.transfer_bytes = bytes()?,
            "log" => limits.log_bytes = bytes()?,
            "eviction-requests" => limits.eviction_requests = number()?,
            "handles" => limits.handles = number()?,
            "component-size" | "component-functions" | "compile-time" | "compile-memory"
                if plugin.is_some() =>
            {
                bail!("{name} holds before a plugin has a name, so it cannot be set for one");
            }
            "component-size" => limits.component_bytes = bytes()?,
            "component-functions" => limits.component_functions = number()?,
            "compile-time" => limits.compile_time = time()?,
            "compile-memory" => *compile_bytes = bytes()?,
            _ => bail!("there is no limit named {name:?}; --help lists them"),
        }
        Ok(())
    }
}
