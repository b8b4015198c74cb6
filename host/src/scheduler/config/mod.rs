//! KubeSchedulerConfiguration v1, from a file or built in code.

mod defaults;
mod file;
#[cfg(feature = "cli")]
mod operation;
mod plan;
mod refusals;
mod shapes;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use itertools::Itertools;
use serde::Serialize;
use serde_json::Value;

pub(crate) use self::defaults::RESOURCES_FIT;
use self::file::{API_VERSION, Entry, File, KIND, PluginConfig, Profile};
#[cfg(feature = "cli")]
pub(crate) use self::operation::{ClientConnection, Operation};
use self::plan::{Devices, Registry};
pub(crate) use self::plan::{Plan, Planned, ProfilePlan};
use super::extender::{self, Extender};
use crate::claims::has_device_claims;
use crate::input::Fault;
use crate::input::{Document, Found, Source};
use crate::sandbox::{BadArgs, Host, Point};
use crate::text::Misspelling;
use crate::{Cluster, Error, InputError, Result};

const IN_CODE: &str = "the scheduler's configuration";

/// Which plugins and extenders a scheduler runs: a `kubescheduler.config.k8s.io/v1`
/// KubeSchedulerConfiguration.
///
/// The default is kube-scheduler's default profile. The methods that add plugins take the names
/// under which a [`Host`] has them, and change every profile. Names and args are checked when a run
/// starts.
///
/// ```
/// use kubetrial::scheduler::Config;
/// use serde_json::json;
///
/// let config = Config::empty()
///     .queue_sort("PrioritySort")
///     .filter("NodeResourcesFit")
///     .score("NodeResourcesFit", 20)
///     .bind("DefaultBinder")
///     .args("NodeResourcesFit", json!({"scoringStrategy": {"type": "MostAllocated"}}));
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Config {
    file: File,
    /// Plugins that run at all of their points.
    added: Vec<Entry>,
    /// Where args that are not the file's came from. An error here waits for the run.
    given_args: BTreeMap<String, Result<Document, InputError>>,
    skips_extenders: bool,
    devices: Devices,
    /// A plugin that was registered at a point of the descheduler, which fails the run.
    misplaced: Option<(String, Point)>,
    document: Option<Document>,
    /// About where the document was found.
    warnings: Vec<InputError>,
}

impl Default for Config {
    fn default() -> Self {
        Self::new(File::default(), None)
    }
}

impl Config {
    /// Reads a JSON or YAML file. The configuration may stand among other manifests, or at any
    /// depth inside one, as in a ConfigMap.
    ///
    /// # Errors
    /// If it cannot be read, or kube-scheduler would refuse it whatever plugins it had.
    pub fn from_path(path: impl AsRef<Path>) -> Result<Self> {
        Ok(Self::read(&Source::path(path))?)
    }

    /// Reads JSON or YAML.
    ///
    /// # Errors
    /// As for [`Self::from_path`].
    pub fn from_yaml(text: &str) -> Result<Self> {
        Ok(Self::read(&Source::text(IN_CODE, text))?)
    }

    /// One profile, `default-scheduler`, with no plugins. To run, it needs exactly one QueueSort
    /// plugin and at least one Bind plugin.
    pub fn empty() -> Self {
        Self::default().without_plugin("*")
    }

    fn new(mut file: File, document: Option<Document>) -> Self {
        if file.profiles.is_empty() {
            file.profiles.push(Profile::default());
        }
        Self {
            file,
            added: Vec::new(),
            given_args: BTreeMap::new(),
            skips_extenders: false,
            devices: Devices::Unexpected,
            misplaced: None,
            document,
            warnings: Vec::new(),
        }
    }

    pub(crate) fn read(source: &Source<'_>) -> Result<Self, InputError> {
        let Found { document, warnings, .. } = Document::find(source, KIND)?;
        let version = document.get("apiVersion");
        if !version.value().is_null() && version.value() != API_VERSION {
            let error = version
                .error(format_args!("{} is not a version that can be read", version.value()));
            return Err(error.help(format_args!("use {API_VERSION}")));
        }
        let mut file: File = document.decode().map_err(with_nearest_key)?.value;
        file.take_args_as_written(document.value());
        file.validate().map_err(|fault| fault.in_document(&document))?;
        Ok(Self { warnings, ..Self::new(file, Some(document)) })
    }

    /// Runs a plugin as QueueSort.
    pub fn queue_sort(self, plugin: impl AsRef<str>) -> Self {
        self.at(plugin, [Point::QueueSort])
    }

    /// Runs a plugin as Filter.
    pub fn filter(self, plugin: impl AsRef<str>) -> Self {
        self.at(plugin, [Point::Filter])
    }

    /// Runs a plugin as PreScore.
    pub fn pre_score(self, plugin: impl AsRef<str>) -> Self {
        self.at(plugin, [Point::PreScore])
    }

    /// Runs a plugin as Score, with a weight.
    pub fn score(self, plugin: impl AsRef<str>, weight: i32) -> Self {
        self.enable(plugin.as_ref(), Point::Score, Some(weight))
    }

    /// Runs a plugin as Bind.
    pub fn bind(self, plugin: impl AsRef<str>) -> Self {
        self.at(plugin, [Point::Bind])
    }

    /// Runs a plugin at each of these points, as if it were listed last under their `enabled`. At
    /// Score its weight is 1. AddPod and RemovePod come with PreFilter.
    pub fn at(self, plugin: impl AsRef<str>, points: impl IntoIterator<Item = Point>) -> Self {
        points.into_iter().fold(self, |config, point| config.enable(plugin.as_ref(), point, None))
    }

    /// Runs a plugin at every point that it has, in each profile that does not enable it already.
    ///
    /// So that it has a say, it takes the place of the QueueSort plugin and runs first at
    /// PostFilter and Bind. Elsewhere it runs last.
    pub fn multi_point(mut self, plugin: impl AsRef<str>, weight: i32) -> Self {
        self.added.retain(|entry| entry.name != plugin.as_ref());
        self.added.push(Entry::new(plugin.as_ref(), weight));
        self
    }

    /// Sets a plugin's args.
    pub fn args(self, plugin: impl AsRef<str>, args: impl Serialize) -> Self {
        self.args_document(plugin.as_ref(), Document::serialized(IN_CODE, args))
    }

    /// Like [`Self::args`], for args whose source and lines errors should name.
    pub(crate) fn args_document(mut self, name: &str, args: Result<Document, InputError>) -> Self {
        let given = args.and_then(|document| match document.value().clone() {
            Value::Object(args) => Ok((document, args)),
            Value::Null => Ok((document, serde_json::Map::new())),
            _ => Err(document
                .error(format_args!("the args of {name} must be an object of keys and values"))),
        });
        if let Ok((_, args)) = &given {
            for configs in self.file.profiles.iter_mut().map(|it| &mut it.plugin_config) {
                match configs.iter_mut().find(|config| config.name == name) {
                    Some(config) => config.args = args.clone().into(),
                    None => {
                        configs.push(PluginConfig { name: name.into(), args: args.clone().into() })
                    }
                }
            }
        }
        self.given_args.insert(name.into(), given.map(|(document, _)| document));
        self
    }

    /// Takes a plugin out of every point, be it a default one or not.
    pub fn without_plugin(mut self, plugin: impl AsRef<str>) -> Self {
        let name = plugin.as_ref();
        self.added.retain(|entry| entry.name != name);
        self.file.profiles.iter_mut().for_each(|profile| profile.plugins.disable(name));
        self
    }

    /// Leaves out the `extenders`, as when they cannot be reached from here. The resources that
    /// they have the scheduler ignore are still ignored.
    pub fn without_extenders(mut self) -> Self {
        self.skips_extenders = true;
        self
    }

    /// Sets `percentageOfNodesToScore`. 0 chooses a share by the size of the cluster, and more than
    /// 100 is 100.
    pub fn percentage_of_nodes_to_score(mut self, percentage: u8) -> Self {
        for profile in &mut self.file.profiles {
            profile.percentage_of_nodes_to_score = Some(percentage.min(100).into());
        }
        self
    }

    /// The names of the plugins that would run at a point, in order, profile after profile. The
    /// bundled DynamicResources joins them only on a cluster that has ResourceClaims.
    ///
    /// # Errors
    /// If it names a plugin that the host lacks, or enables one at a point that it lacks.
    pub fn enabled(&self, host: &Host, point: Point) -> Result<Vec<String>> {
        let plan = self.plan(host)?;
        Ok(plan
            .profiles
            .iter()
            .flat_map(|profile| profile.names_at(point))
            .map(String::from)
            .collect())
    }

    /// Whether some profile enables the plugin by name.
    pub(crate) fn enables(&self, plugin: &str) -> bool {
        self.added.iter().any(|entry| entry.name == plugin)
            || self.file.profiles.iter().any(|profile| profile.plugins.enables(plugin))
    }

    /// Whether some profile has the plugin, by name or by default.
    #[cfg(feature = "cli")]
    pub(crate) fn uses(&self, plugin: &str) -> bool {
        let keeps = |profile: &Profile| !profile.plugins.multi_point.disables(plugin);
        let is_default = defaults::DEFAULT_PROFILE.iter().any(|it| it.name == plugin);
        self.enables(plugin) || is_default && self.file.profiles.iter().any(keeps)
    }

    fn enable(mut self, name: &str, point: Point, weight: Option<i32>) -> Self {
        for profile in &mut self.file.profiles {
            let Some(set) = profile.plugins.at_mut(point) else {
                self.misplaced = Some((name.to_owned(), point));
                continue;
            };
            match set.enabled.iter_mut().find(|entry| entry.name == name) {
                Some(entry) => entry.weight = weight.unwrap_or(entry.weight),
                None => set.enabled.push(Entry::new(name, weight.unwrap_or(1))),
            }
        }
        self
    }

    /// For a run to which ResourceClaims will come, though its cluster may have none.
    pub(crate) fn expecting_devices(self) -> Self {
        Self { devices: Devices::Expected, ..self }
    }

    /// For a cluster of which nothing is known, which may be of the latest version.
    pub(crate) fn plan(&self, host: &Host) -> Result<Plan> {
        self.plan_with(host, u32::MAX, self.devices)
    }

    pub(crate) fn plan_for(&self, host: &Host, cluster: &Cluster) -> Result<Plan> {
        let devices = if has_device_claims(cluster) { Devices::Expected } else { self.devices };
        self.plan_with(host, cluster.kubernetes_version().minor(), devices)
    }

    /// What kube-scheduler would refuse in the file. It never sees a configuration built in code.
    pub(crate) fn refusals(&self, plan: &mut Plan) -> Vec<InputError> {
        let Some(document) = &self.document else { return Vec::new() };
        let faults = self.file.refusals(document.value()).chain(std::mem::take(&mut plan.refusals));
        faults.map(|fault| fault.in_document(document)).collect()
    }

    /// A file without these is likely to be an excerpt, so it is no finding.
    pub(crate) fn missing_type(&self) -> Option<InputError> {
        let document = self.document.as_ref()?;
        let key = ["apiVersion", "kind"].into_iter().find(|key| document.value()[key].is_null())?;
        Some(document.error(format_args!("`{key}` is missing")))
    }

    fn plan_with(&self, host: &Host, minor: u32, devices: Devices) -> Result<Plan> {
        if let Some((name, point)) = &self.misplaced {
            return Err(Error::Invalid(format!(
                "{name} is registered at {point:?}, a point of the descheduler"
            )));
        }
        if let Some(Err(error)) = self.given_args.values().find(|args| args.is_err()) {
            return Err(error.clone().into());
        }
        let registry = Registry::new(host, &self.file, &self.added, devices)?;
        let mut plan = Plan::new(&self.file, &self.added, &registry, minor)
            .map_err(|fault| self.locate(fault))?;
        plan.warnings.extend(self.warnings.iter().map(ToString::to_string));
        Ok(plan)
    }

    /// As in kube-scheduler, the ignorable ones are asked last.
    pub(crate) fn extenders(&self) -> Result<Vec<Arc<dyn Extender>>, InputError> {
        let wanted = self
            .file
            .extenders
            .iter()
            .enumerate()
            .filter(|(_, settings)| !self.skips_extenders && !settings.is_placeholder());
        let built =
            wanted.sorted_by_key(|(_, settings)| settings.ignorable).map(|(index, settings)| {
                extender::connect(settings).map_err(|fault| self.locate(fault.in_extender(index)))
            });
        built.collect()
    }

    pub(crate) fn locate(&self, fault: Fault) -> InputError {
        match &self.document {
            Some(document) => fault.in_document(document),
            None => fault.in_file(IN_CODE),
        }
    }

    pub(crate) fn locate_args(
        &self,
        refusal: BadArgs,
        profile_index: usize,
        planned: &Planned,
    ) -> InputError {
        let (profile, plugin) = (self.file.profiles[profile_index].name(), planned.plugin.name());
        if let Some(Ok(args)) = self.given_args.get(plugin) {
            return refusal.into_error(args, profile, plugin);
        }
        let Some(document) = &self.document else {
            return InputError::new(IN_CODE, refusal.0)
                .at(format_args!("profile {profile:?}, args of {plugin}"));
        };
        let configs = document.get("profiles").index(profile_index).get("pluginConfig");
        let args =
            planned.args_index.map(|index| configs.index(index).get("args")).unwrap_or(configs);
        refusal.into_error(&args, profile, plugin)
    }
}

fn with_nearest_key(error: InputError) -> InputError {
    match Misspelling::in_message(&error.to_string()).and_then(|it| it.meant) {
        Some(meant) => error.help(format_args!("did you mean `{meant}`?")),
        None => error,
    }
}
