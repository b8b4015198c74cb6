//! The flags that set up the host: plugins and their grants.

use std::path::Path;
use std::str::FromStr;

use anyhow::{Context, Result, bail};

use super::limits::LimitArgs;
use super::terminal;
use crate::input::Document;
use crate::sandbox::{Component, Grant};
use crate::{Host, oci, progress};

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Plugins and sandbox")]
pub(super) struct HostArgs {
    /// A component whose plugins a policy or configuration may name: a file, or
    /// oci://REGISTRY/REPOSITORY[:TAG][@sha256:DIGEST]. May be repeated
    #[arg(long = "plugin", value_name = "FILE")]
    pub plugins: Vec<String>,

    /// Give a grant (read:KIND, read:*, write:KIND or prometheus) to one component or to all. May be repeated
    #[arg(long = "allow", value_name = "[FILE=]GRANT")]
    grants: Vec<Allow>,

    #[command(flatten)]
    limits: LimitArgs,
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

    /// With more components, and more grants for all.
    pub(super) fn load_beside(&self, components: &[String], grants: &[Grant]) -> Result<Loaded> {
        let mut all = self.clone();
        all.plugins.extend(components.iter().filter(|it| !self.plugins.contains(it)).cloned());
        all.grants.extend(grants.iter().map(|grant| Allow { file: None, grant: grant.clone() }));
        all.load()
    }

    pub(super) fn grants(&self) -> Vec<Grant> {
        self.grants.iter().map(|it| it.grant.clone()).collect()
    }

    /// `check` sees each component's name and bytes before any of it is compiled or run.
    pub(super) fn load_with(&self, check: impl Fn(&str, &[u8]) -> Result<()>) -> Result<Loaded> {
        let mut host = self.limits.host()?;
        let components = self.plugins.iter().map(|name| {
            progress::step(format_args!("compiling {name}"));
            let bytes = read_component(&host, name)?;
            check(name, &bytes)?;
            Ok(host.load_bytes(name, &bytes)?)
        });
        let components = components.collect::<Result<Vec<_>>>()?;
        for name in host.replaced() {
            terminal::warn(format_args!("the bundled {name} gives way to the one that was loaded"));
        }
        self.limits.limit_plugins(&mut host)?;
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

/// Splits the value of `--args`: one plugin's args, or each one's under its name.
pub(super) fn args_by_plugin(
    args: &Document,
    plugins: &[String],
) -> Result<Vec<(String, Document)>> {
    let Some(entries) = args.value().as_object() else {
        bail!(args.error("expected keys and values in YAML, such as 'maxRestarts: 3'"));
    };
    match plugins {
        _ if !entries.is_empty() && entries.keys().all(|key| plugins.contains(key)) => {
            Ok(entries.keys().map(|name| (name.clone(), args.get(name))).collect())
        }
        [plugin] => Ok(vec![(plugin.clone(), args.clone())]),
        _ => bail!(args.error(format_args!(
            "there are several plugins ({}); put each one's args under its name",
            plugins.join(", ")
        ))),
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
