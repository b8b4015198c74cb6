//! The flags that set up the host: plugins, grants and limits.

use std::collections::BTreeMap;
use std::path::Path;
use std::str::FromStr;

use anyhow::{Context, Result, anyhow, bail};
use bytesize::ByteSize;

use super::{oci, terminal};
use crate::sandbox::{Component, Grant, Limits};
use crate::text::nearest;
use crate::{Host, progress};

#[derive(clap::Args, Default)]
#[command(next_help_heading = "Plugins and sandbox")]
pub(super) struct HostArgs {
    /// A component whose plugins a policy or configuration may name: a file, or
    /// oci://REGISTRY/REPOSITORY[:TAG][@sha256:DIGEST]. May be repeated
    #[arg(long = "plugin", value_name = "FILE")]
    pub plugins: Vec<String>,

    /// Give a grant (read:KIND, read:* or prometheus) to one component or to all. May be repeated
    #[arg(long = "allow", value_name = "[FILE=]GRANT")]
    grants: Vec<Allow>,

    /// Change a sandbox limit for one plugin or for all, such as memory=512MiB or Mine:call-time=30s.
    /// The names are call-time, total-time, memory, transfer, log, eviction-requests, handles,
    /// component-size, component-functions and compile-time. May be repeated
    #[arg(long = "limit", value_name = "[PLUGIN:]NAME=VALUE")]
    limits: Vec<Limit>,
}

/// A host, with the components that were loaded into it in the order of their flags.
pub(super) struct Loaded {
    pub host: Host,
    pub components: Vec<Component>,
}

impl HostArgs {
    pub(super) fn load(&self) -> Result<Loaded> {
        self.load_with(|_, _| Ok(()))
    }

    /// `check` sees each component's name and bytes before any of it is compiled or run.
    pub(super) fn load_with(&self, check: impl Fn(&str, &[u8]) -> Result<()>) -> Result<Loaded> {
        let mut host = Host::new()?;
        let mut common = Limits::default();
        for limit in self.limits.iter().filter(|limit| limit.plugin.is_none()) {
            limit.apply(&mut common)?;
        }
        host.set_limits(common);

        let components = self.plugins.iter().map(|name| {
            progress::step(format_args!("compiling {name}"));
            let bytes = read_component(&host, name)?;
            check(name, &bytes)?;
            Ok(host.load_bytes(name, &bytes)?)
        });
        let components = components.collect::<Result<Vec<_>>>()?;
        self.limit_plugins(&mut host)?;
        for Allow { file, grant } in &self.grants {
            match file {
                Some(file) => {
                    host.allow_component(find_component(&components, file)?, grant.clone())
                }
                None => host.allow(grant.clone()),
            };
        }
        Ok(Loaded { host, components })
    }

    fn limit_plugins(&self, host: &mut Host) -> Result<()> {
        let mut by_plugin = BTreeMap::new();
        for limit in &self.limits {
            let Some(plugin) = &limit.plugin else { continue };
            if !host.names().any(|name| name == plugin) {
                let meant = nearest(plugin, host.names()).map(|it| format!("; did you mean {it}?"));
                bail!("--limit: there is no plugin named {plugin:?}{}", meant.unwrap_or_default());
            }
            limit.apply(by_plugin.entry(plugin).or_insert(host.limits()))?;
        }
        for (plugin, limits) in by_plugin {
            host.set_limits_of(plugin, limits);
        }
        Ok(())
    }
}

/// Warns of each component none of whose plugins the policy or configuration enables.
pub(super) fn warn_of_unused(components: &[Component], is_enabled: impl Fn(&str) -> bool) {
    for component in components {
        let names: Vec<_> = component.plugins().iter().map(|it| it.name.as_str()).collect();
        if !names.iter().any(|name| is_enabled(name)) {
            let (file, names) = (component.file(), names.join(", "));
            terminal::warn(format_args!("{file} is loaded, but nothing enables {names}"));
        }
    }
}

/// The bytes of a component that a file's path or an OCI reference names.
pub(super) fn read_component(host: &Host, name: &str) -> Result<Vec<u8>> {
    if !name.starts_with(oci::SCHEME) {
        return Ok(host.read(Path::new(name))?);
    }
    let folder =
        host.cache_folder().context("a pulled plugin needs a folder; set KUBETRIAL_CACHE_DIR")?;
    Ok(oci::pull(name, folder, host.limits().component_bytes)?)
}

/// By the name that it was loaded under, or by its last part if only one has that.
fn find_component<'a>(components: &'a [Component], file: &str) -> Result<&'a Component> {
    let mut by_ending = components.iter().filter(|it| Path::new(it.file()).ends_with(file));
    let only = by_ending.next().filter(|_| by_ending.next().is_none());
    let exact = components.iter().find(|it| it.file() == file);
    exact
        .or(only)
        .with_context(|| format!("--allow: {file} does not name one of the loaded components"))
}

#[derive(Clone)]
struct Allow {
    file: Option<String>,
    grant: Grant,
}

impl FromStr for Allow {
    type Err = crate::Error;

    fn from_str(text: &str) -> crate::Result<Self> {
        let (file, grant) =
            text.rsplit_once('=').map_or((None, text), |(file, grant)| (Some(file), grant));
        Ok(Self { file: file.map(Into::into), grant: grant.parse()? })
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
        limit.apply(&mut Limits::default())?;
        Ok(limit)
    }
}

impl Limit {
    fn apply(&self, limits: &mut Limits) -> Result<()> {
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
            "component-size" | "component-functions" | "compile-time" if plugin.is_some() => {
                bail!("{name} holds before a plugin has a name, so it cannot be set for one");
            }
            "component-size" => limits.component_bytes = bytes()?,
            "component-functions" => limits.component_functions = number()?,
            "compile-time" => limits.compile_time = time()?,
            _ => bail!("there is no limit named {name:?}; --help lists them"),
        }
        Ok(())
    }
}
