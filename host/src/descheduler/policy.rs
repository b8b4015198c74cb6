//! A DeschedulerPolicy, read from a file or built in code.

use std::path::Path;

use serde::Serialize;
use serde_json::{Value, json};

use super::plan::Plan;
use super::policy_file::{self, API_VERSION, KIND, POINT_KEYS};
use crate::cluster::Selector;
use crate::input::{Document, Source};
use crate::{Host, InputError, Point, Result};

/// What errors call a policy that was built in code.
pub(super) const BUILT: &str = "the policy";

/// Upstream's `descheduler/v1alpha2` DeschedulerPolicy. The default one has no profiles.
///
/// ```
/// use kubetrial::descheduler::{Policy, Profile};
///
/// let old_pods = serde_json::json!({"maxPodLifeTimeSeconds": 86400});
/// let policy = Policy::default()
///     .profile(Profile::new("main").plugin("PodLifeTime").args("PodLifeTime", old_pods))
///     .max_evictions_per_node(2);
/// ```
#[derive(Clone, Debug, Default)]
pub struct Policy {
    pub(super) profiles: Vec<Profile>,
    pub(super) node_selector: Option<(String, Selector)>,
    pub(super) limits: EvictionLimits,
    pub(super) kubernetes_metrics: bool,
    pub(crate) prometheus: Option<Prometheus>,
    pub(crate) grace_period_seconds: Option<i64>,
    /// Whether a live run makes an Event for an eviction that fails.
    pub(crate) reports_failed_evictions: bool,
    pub(super) warnings: Vec<InputError>,
}

/// All profiles share these. A limit of 0 allows no eviction.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct EvictionLimits {
    pub per_node: Option<usize>,
    pub per_namespace: Option<usize>,
    pub total: Option<usize>,
}

/// The policy's Prometheus.
#[derive(Clone, Debug)]
pub(crate) struct Prometheus {
    pub url: String,
    /// The namespace and name of the Secret that holds its token.
    pub token_secret: Option<(String, String)>,
}

/// Plugins that work together, each at the points where it is enabled.
///
/// As upstream, DefaultEvictor is first at both filter points unless it is enabled elsewhere there.
#[derive(Clone, Debug)]
pub struct Profile {
    pub(super) name: String,
    pub(super) configs: Vec<PluginConfig>,
    pub(super) enabled: Vec<Enabled>,
    pub(super) adds_default_evictor: bool,
}

#[derive(Clone, Debug)]
pub(super) struct PluginConfig {
    pub name: Name,
    /// An error here is from serializing args in code, and waits for the run.
    pub args: Result<Document, InputError>,
}

#[derive(Clone, Debug)]
pub(super) struct Enabled {
    pub name: Name,
    /// None for every descheduler point that the plugin serves.
    pub point: Option<Point>,
}

/// A plugin's name, with its place if it is in a file.
#[derive(Clone, Debug)]
pub(super) struct Name {
    pub text: String,
    pub place: Option<Document>,
}

impl Name {
    pub(super) fn built(text: &str) -> Self {
        Self { text: text.into(), place: None }
    }

    pub(super) fn error(&self, profile: &Profile, message: String) -> InputError {
        let error = match &self.place {
            Some(place) => {
                InputError::new(place.file(), message).at(format_args!("line {}", place.line()))
            }
            None => InputError::new(BUILT, message),
        };
        error.at(format_args!("profile {:?}", profile.name))
    }
}

impl Policy {
    /// Reads a policy in YAML or JSON: alone, among other manifests, or inside one, such as
    /// its ConfigMap or a chart's values.
    ///
    /// # Errors
    /// If the file is unreadable or malformed. Plugins and their args are checked by a run.
    pub fn from_path(path: impl AsRef<Path>) -> Result<Self> {
        Ok(policy_file::read(&Source::path(path))?)
    }

    /// Like [`Self::from_path`], for text.
    ///
    /// # Errors
    /// If the text is malformed.
    pub fn from_yaml(text: &str) -> Result<Self> {
        Ok(policy_file::read(&Source::text(BUILT, text))?)
    }

    pub(crate) fn read(source: &Source) -> Result<Self, InputError> {
        policy_file::read(source)
    }

    /// Adds a profile after the others.
    #[must_use]
    pub fn profile(mut self, profile: Profile) -> Self {
        self.profiles.push(profile);
        self
    }

    /// Sets `maxNoOfPodsToEvictPerNode`.
    #[must_use]
    pub fn max_evictions_per_node(mut self, limit: usize) -> Self {
        self.limits.per_node = Some(limit);
        self
    }

    /// Sets `maxNoOfPodsToEvictPerNamespace`.
    #[must_use]
    pub fn max_evictions_per_namespace(mut self, limit: usize) -> Self {
        self.limits.per_namespace = Some(limit);
        self
    }

    /// Sets `maxNoOfPodsToEvictTotal`.
    #[must_use]
    pub fn max_evictions_total(mut self, limit: usize) -> Self {
        self.limits.total = Some(limit);
        self
    }

    /// The names of the plugins that would run at a point, in order, profile after profile.
    ///
    /// # Errors
    /// If the policy names a plugin that the host lacks, or enables one at a point that it lacks.
    pub fn enabled(&self, host: &Host, point: Point) -> Result<Vec<String>> {
        let plan = Plan::new(host, self)?;
        let plugins = plan.profiles.iter().flat_map(|profile| profile.enabled_at(point));
        Ok(plugins.map(|(_, planned)| planned.plugin.name().into()).collect())
    }

    /// Whether any profile enables the plugin.
    pub(crate) fn enables(&self, plugin: &str) -> bool {
        self.profiles.iter().flat_map(|profile| &profile.enabled).any(|it| it.name.text == plugin)
    }

    /// Each profile changed in the same way, as for adding a plugin or leaving one out.
    pub(crate) fn map_profiles(mut self, change: impl FnMut(Profile) -> Profile) -> Self {
        self.profiles = self.profiles.into_iter().map(change).collect();
        self
    }

    /// The policy's profiles, node selector and limits in the form of a file.
    pub(crate) fn to_json(&self, host: &Host) -> Result<Value> {
        let profiles = Plan::new(host, self)?.profiles.into_iter().map(|profile| {
            let configs = profile.plugins.iter().map(|planned| match planned.args.value() {
                Value::Null => json!({"name": planned.plugin.name()}),
                args => json!({"name": planned.plugin.name(), "args": args}),
            });
            let points = POINT_KEYS.iter().filter_map(|(key, point)| {
                let names: Vec<_> =
                    profile.enabled_at(*point).map(|(_, it)| it.plugin.name()).collect();
                (!names.is_empty()).then(|| (*key, json!({"enabled": names})))
            });
            json!({
                "name": profile.name,
                "pluginConfig": Value::from_iter(configs),
                "plugins": Value::from_iter(points),
            })
        });
        let entries = [
            ("apiVersion", json!(API_VERSION)),
            ("kind", json!(KIND)),
            ("nodeSelector", json!(self.node_selector.as_ref().map(|(text, _)| text))),
            ("maxNoOfPodsToEvictPerNode", json!(self.limits.per_node)),
            ("maxNoOfPodsToEvictPerNamespace", json!(self.limits.per_namespace)),
            ("maxNoOfPodsToEvictTotal", json!(self.limits.total)),
            ("profiles", profiles.collect()),
        ];
        Ok(entries.into_iter().filter(|(_, value)| !value.is_null()).collect())
    }

    /// The sources of measured use that the policy names.
    pub(crate) fn metrics_providers(&self) -> Vec<String> {
        let kubernetes = self.kubernetes_metrics.then_some("KubernetesMetrics");
        let prometheus = self.prometheus.as_ref().map(|_| "Prometheus");
        kubernetes.into_iter().chain(prometheus).map(String::from).collect()
    }
}

impl Profile {
    /// A profile with DefaultEvictor alone.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            configs: Vec::new(),
            enabled: Vec::new(),
            adds_default_evictor: true,
        }
    }

    /// Enables a plugin at every descheduler point that it serves, after those enabled so far.
    #[must_use]
    pub fn plugin(mut self, plugin: impl AsRef<str>) -> Self {
        self.enabled.push(Enabled { name: Name::built(plugin.as_ref()), point: None });
        self
    }

    /// Enables a plugin at each of these points, after those enabled so far.
    #[must_use]
    pub fn at(mut self, plugin: impl AsRef<str>, points: impl IntoIterator<Item = Point>) -> Self {
        let at = |point| Enabled { name: Name::built(plugin.as_ref()), point: Some(point) };
        self.enabled.extend(points.into_iter().map(at));
        self
    }

    /// Sets a plugin's args, which are otherwise empty.
    #[must_use]
    pub fn args(self, plugin: impl AsRef<str>, args: impl Serialize) -> Self {
        self.args_document(plugin.as_ref(), Document::serialized(BUILT, args))
    }

    /// Leaves DefaultEvictor out, which a file cannot, so that a test's own filters decide alone.
    #[must_use]
    pub fn without_default_evictor(self) -> Self {
        Self { adds_default_evictor: false, ..self }
    }

    /// Like [`Self::args`], for args whose file and lines errors should name.
    pub(crate) fn args_document(mut self, name: &str, args: Result<Document, InputError>) -> Self {
        self.configs.retain(|config| config.name.text != name);
        self.configs.push(PluginConfig { name: Name::built(name), args });
        self
    }

    /// The profile with no mention of a plugin.
    pub(crate) fn without(mut self, plugin: &str) -> Self {
        self.configs.retain(|config| config.name.text != plugin);
        self.enabled.retain(|enabled| enabled.name.text != plugin);
        self
    }
}

impl From<Profile> for Policy {
    fn from(profile: Profile) -> Self {
        Self::default().profile(profile)
    }
}
