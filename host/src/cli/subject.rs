//! The flags that say which plugins are on trial.

use std::path::Path;

use anyhow::{Result, anyhow, bail};
use itertools::Itertools;

use super::flags::read_args;
use super::host::{HostArgs, args_by_plugin};
use super::judging::Setting;
use crate::input::Document;
use crate::sandbox::{Bundle, Component};
use crate::text::nearest;
use crate::trial::Trial;

#[derive(clap::Args)]
pub(super) struct SubjectArgs {
    /// The plugin on trial: a component's file, an oci:// reference, or the name of a bundled
    /// plugin. It is added to the policy or configuration, and compared with a run without it
    #[arg(value_name = "PLUGIN")]
    pub subject: Option<String>,

    /// Try only this one of the component's plugins. May be repeated
    #[arg(long, value_name = "NAME", requires = "subject")]
    only: Vec<String>,
}

/// Whether PLUGIN names a plugin that is bundled or comes with `--plugin`, and not a component.
fn is_plugin_name(subject: &str, host: &HostArgs) -> bool {
    let mut bundled = Bundle::ALL.into_iter().flat_map(Bundle::names).copied();
    let could_be_meant = !host.plugins.is_empty() || nearest(subject, &mut bundled).is_some();
    could_be_meant && !subject.contains(['/', '\\', '.']) && !Path::new(subject).is_file()
}

impl SubjectArgs {
    /// Has the host load PLUGIN, if that is a component.
    pub(super) fn add_to(&self, host: &mut HostArgs) {
        if let Some(file) = self.subject.as_ref().filter(|it| !is_plugin_name(it, host))
            && !host.plugins.contains(file)
        {
            host.plugins.push(file.clone());
        }
    }

    pub(super) fn plugins(
        &self,
        components: &[Component],
        setting: &Setting,
    ) -> Result<Vec<String>> {
        let Some(subject) = &self.subject else { return Ok(Vec::new()) };
        choose(subject, &self.only, components, setting).map_err(|why| anyhow!("--only: {why}"))
    }
}

/// Of a component's plugins, those of `only`, or else the enabled ones, or else all.
pub(super) fn choose(
    subject: &str,
    only: &[String],
    components: &[Component],
    setting: &Setting,
) -> Result<Vec<String>> {
    let all = match components.iter().find(|it| it.file() == subject) {
        Some(component) => component.plugins().iter().map(|it| it.name.clone()).collect(),
        None => vec![subject.to_owned()],
    };
    if let Some(stray) = only.iter().find(|name| !all.contains(name)) {
        bail!("{subject} has no plugin named {stray:?}, but {}", all.join(", "));
    }
    let enabled = all.iter().filter(|name| setting.enables(name)).cloned().collect();
    let choices = [only.iter().unique().cloned().collect(), enabled, all];
    Ok(choices.into_iter().find(|names: &Vec<_>| !names.is_empty()).unwrap_or_default())
}

/// Puts plugins on trial in a setting, with the value of `--args`.
pub(super) fn put_on_trial<'a>(
    mut trial: Trial<'a>,
    setting: &'a Setting,
    plugins: &[String],
    args: Option<&Document>,
) -> Result<Trial<'a>> {
    if setting.policy.is_none() && setting.config.is_none() {
        // An error about a missing arg should point at the flag, not at a made policy.
        let none = read_args("{}");
        trial = plugins.iter().fold(trial, |it, name| it.args_document(name, none.clone()));
    }
    for (name, args) in
        args.map(|all| args_by_plugin(all, plugins)).transpose()?.into_iter().flatten()
    {
        trial = trial.args_document(name, Ok(args));
    }
    Ok(setting.add_to(plugins.iter().fold(trial, Trial::plugin)))
}
