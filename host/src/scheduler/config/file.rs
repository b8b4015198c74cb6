//! A KubeSchedulerConfiguration as it is written, and the checks that need no plugin.

use std::collections::HashSet;

use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::defaults::{DEFAULT_SCHEDULER, POINTS};
use crate::input::Fault;
use crate::sandbox::Point;
use crate::scheduler::extender::{Settings, Verb};

pub(super) const API_VERSION: &str = "kubescheduler.config.k8s.io/v1";
pub(super) const KIND: &str = "KubeSchedulerConfiguration";

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct File {
    #[serde(deserialize_with = "entries")]
    pub profiles: Vec<Profile>,
    #[serde(deserialize_with = "entries")]
    pub extenders: Vec<Settings>,
    pub percentage_of_nodes_to_score: i32,
    parallelism: Option<i32>,
    pod_initial_backoff_seconds: Option<i64>,
    pod_max_backoff_seconds: Option<i64>,
    // Checked before the rest is read, or about running a server.
    #[serde(rename = "apiVersion")]
    _api_version: IgnoredAny,
    #[serde(rename = "kind")]
    _kind: IgnoredAny,
    #[serde(rename = "leaderElection")]
    _leader_election: IgnoredAny,
    #[serde(rename = "clientConnection")]
    _client_connection: IgnoredAny,
    #[serde(rename = "enableProfiling")]
    _enable_profiling: IgnoredAny,
    #[serde(rename = "enableContentionProfiling")]
    _enable_contention_profiling: IgnoredAny,
    #[serde(rename = "delayCacheUntilActive")]
    _delay_cache_until_active: IgnoredAny,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct Profile {
    scheduler_name: Option<String>,
    pub percentage_of_nodes_to_score: Option<i32>,
    pub plugins: Plugins,
    #[serde(deserialize_with = "entries")]
    pub plugin_config: Vec<PluginConfig>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct Plugins {
    pub multi_point: PluginSet,
    pre_enqueue: PluginSet,
    pub queue_sort: PluginSet,
    pre_filter: PluginSet,
    filter: PluginSet,
    post_filter: PluginSet,
    pre_score: PluginSet,
    pub score: PluginSet,
    reserve: PluginSet,
    permit: PluginSet,
    pre_bind: PluginSet,
    bind: PluginSet,
    post_bind: PluginSet,
    // From 1.36, for groups of pods.
    placement_generate: Option<PluginSet>,
    placement_score: Option<PluginSet>,
    pod_group_post_filter: Option<PluginSet>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct PluginSet {
    #[serde(deserialize_with = "entries")]
    pub enabled: Vec<Entry>,
    #[serde(deserialize_with = "entries")]
    pub disabled: Vec<Entry>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Entry {
    pub name: String,
    /// 0 stands for 1.
    pub weight: i32,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct PluginConfig {
    pub name: String,
    pub args: Value,
}

/// Go reads an entry that is null as an empty one.
fn entries<'de, D: Deserializer<'de>, T: Default + Deserialize<'de>>(
    list: D,
) -> Result<Vec<T>, D::Error> {
    Ok(Vec::<Option<T>>::deserialize(list)?.into_iter().map(Option::unwrap_or_default).collect())
}

impl Entry {
    pub fn new(name: &str, weight: i32) -> Self {
        Self { name: name.to_owned(), weight }
    }
}

impl PluginSet {
    pub fn disables(&self, name: &str) -> bool {
        self.disabled.iter().any(|entry| entry.name == name || entry.name == "*")
    }

    pub fn find(&self, name: &str) -> Option<&Entry> {
        self.enabled.iter().find(|entry| entry.name == name)
    }
}

impl Plugins {
    /// The set of each point, in the order of [`POINTS`].
    pub fn by_point(&self) -> [&PluginSet; 12] {
        [
            &self.pre_enqueue,
            &self.queue_sort,
            &self.pre_filter,
            &self.filter,
            &self.post_filter,
            &self.pre_score,
            &self.score,
            &self.reserve,
            &self.permit,
            &self.pre_bind,
            &self.bind,
            &self.post_bind,
        ]
    }

    /// The points for groups of pods that it has, each with its key and the version that brought it.
    pub fn for_groups(&self) -> impl Iterator<Item = (&'static str, u32, &PluginSet)> {
        let all = [
            ("placementGenerate", 36, &self.placement_generate),
            ("placementScore", 36, &self.placement_score),
            ("podGroupPostFilter", 37, &self.pod_group_post_filter),
        ];
        all.into_iter().filter_map(|(key, since, set)| Some((key, since, set.as_ref()?)))
    }

    pub fn at_mut(&mut self, point: Point) -> Option<&mut PluginSet> {
        Some(match point {
            Point::PreEnqueue => &mut self.pre_enqueue,
            Point::QueueSort => &mut self.queue_sort,
            Point::PreFilter | Point::PreFilterExtensions => &mut self.pre_filter,
            Point::Filter => &mut self.filter,
            Point::PostFilter => &mut self.post_filter,
            Point::PreScore => &mut self.pre_score,
            Point::Score => &mut self.score,
            Point::Reserve => &mut self.reserve,
            Point::Permit => &mut self.permit,
            Point::PreBind => &mut self.pre_bind,
            Point::Bind => &mut self.bind,
            Point::PostBind => &mut self.post_bind,
            _ => return None,
        })
    }

    pub fn disable(&mut self, name: &str) {
        for (point, _) in POINTS {
            self.at_mut(point)
                .into_iter()
                .for_each(|set| set.enabled.retain(|entry| entry.name != name));
        }
        self.multi_point.enabled.retain(|entry| entry.name != name);
        self.multi_point.disabled.push(Entry::new(name, 0));
    }

    pub fn enables(&self, name: &str) -> bool {
        self.by_point().into_iter().chain([&self.multi_point]).any(|set| set.find(name).is_some())
    }
}

impl Profile {
    pub fn name(&self) -> &str {
        self.scheduler_name.as_deref().unwrap_or(DEFAULT_SCHEDULER)
    }

    fn validate(&self, alone: bool) -> Result<(), Fault> {
        if self.name().is_empty() || (!alone && self.scheduler_name.is_none()) {
            return Err(Fault::new("schedulerName", "the profile needs a schedulerName")
                .help("only a profile that stands alone may leave it out"));
        }
        check_percentage(self.percentage_of_nodes_to_score.unwrap_or_default())?;
        match first_repeat(self.plugin_config.iter().map(|config| config.name.as_str())) {
            Some((index, name)) => Err(Fault::new(
                format_args!("pluginConfig[{index}].name"),
                format_args!("{name} has args twice"),
            )
            .help("merge the two entries")),
            None => Ok(()),
        }
    }
}

impl File {
    /// Decoding drops nulls, but what one means in args is for the plugin to say.
    pub fn take_args_as_written(&mut self, document: &Value) {
        for (index, profile) in self.profiles.iter_mut().enumerate() {
            let written = &document["profiles"][index]["pluginConfig"];
            for (index, config) in profile.plugin_config.iter_mut().enumerate() {
                config.args = written[index]["args"].clone();
            }
        }
    }

    pub fn validate(&self) -> Result<(), Fault> {
        check_percentage(self.percentage_of_nodes_to_score)?;
        if self.parallelism.is_some_and(|parallelism| parallelism <= 0) {
            return Err(Fault::new("parallelism", "this must be above 0"));
        }
        let initial_backoff = self.pod_initial_backoff_seconds.unwrap_or(1);
        if initial_backoff <= 0 {
            return Err(Fault::new("podInitialBackoffSeconds", "this must be above 0"));
        }
        if self.pod_max_backoff_seconds.unwrap_or(10) < initial_backoff {
            return Err(Fault::new(
                "podMaxBackoffSeconds",
                "this must be at least podInitialBackoffSeconds",
            ));
        }
        for (index, profile) in self.profiles.iter().enumerate() {
            profile
                .validate(self.profiles.len() == 1)
                .map_err(|fault| fault.in_profile(index, profile.name()))?;
        }
        if let Some((index, name)) = first_repeat(self.profiles.iter().map(Profile::name)) {
            return Err(Fault::new("schedulerName", "an earlier profile has the same name")
                .in_profile(index, name));
        }
        self.validate_extenders()
    }

    fn validate_extenders(&self) -> Result<(), Fault> {
        let mut managed = HashSet::new();
        let mut has_binder = false;
        for (index, extender) in self.extenders.iter().enumerate() {
            let inside = |fault: Fault| fault.in_extender(index);
            extender.validate().map_err(inside)?;
            if extender.path_of(Verb::Bind).is_some() && std::mem::replace(&mut has_binder, true) {
                return Err(inside(Fault::new("bindVerb", "only one extender may bind")));
            }
            if let Some(again) =
                extender.managed_resources.iter().find(|resource| !managed.insert(&resource.name))
            {
                return Err(inside(Fault::new(
                    "managedResources",
                    format_args!("{} is managed twice", again.name),
                )));
            }
        }
        Ok(())
    }
}

fn check_percentage(percentage: i32) -> Result<(), Fault> {
    if (0..=100).contains(&percentage) {
        return Ok(());
    }
    Err(Fault::new(
        "percentageOfNodesToScore",
        format_args!("{percentage} is not between 0 and 100"),
    )
    .help("0 chooses a share by the size of the cluster"))
}

/// The first name that was seen before, with its place.
pub(super) fn first_repeat<'a>(names: impl Iterator<Item = &'a str>) -> Option<(usize, &'a str)> {
    let mut seen = HashSet::new();
    names.enumerate().find(|(_, name)| !seen.insert(*name))
}
