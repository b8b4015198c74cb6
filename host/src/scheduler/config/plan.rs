//! Works out which plugins run at each point of each profile, and in what order.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde_json::{Map, Value};

use super::defaults::{
    DEFAULT_PROFILE, DYNAMIC_RESOURCES, POINTS, RESOURCES_FIT, find_in_tree, in_tree_plugins,
};
use super::file::{Entry, File, PluginConfig, PluginSet, Profile, first_repeat};
use crate::input::Fault;
use crate::sandbox::{Host, Plugin, Point};
use crate::text::nearest;

/// The host's plugins. Looking one up may compile it, so only those that are enabled are.
pub(super) struct Registry<'a> {
    names: Vec<&'a str>,
    pub enabled: BTreeMap<String, Plugin>,
}

/// Whether a run may meet ResourceClaims. If not, the bundled DynamicResources is left out of the
/// default profile, and so is not compiled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Devices {
    Expected,
    Unexpected,
}

impl<'a> Registry<'a> {
    pub fn new(
        host: &'a Host,
        file: &File,
        added: &[Entry],
        devices: Devices,
    ) -> crate::Result<Self> {
        let has_own = host.replaced().contains(DYNAMIC_RESOURCES);
        let is_needed = |entry: &Entry| {
            entry.name != DYNAMIC_RESOURCES || devices == Devices::Expected || has_own
        };
        let entries = file.profiles.iter().flat_map(|profile| {
            let at_points =
                profile.plugins.by_point().into_iter().flat_map(|set| set.enabled.clone());
            let configured = profile.plugin_config.iter().map(|config| Entry::new(&config.name, 0));
            let checked = configured.filter(|entry| find_in_tree(&entry.name, 0).is_some());
            multi_point(profile).into_iter().chain(at_points).chain(checked).filter(is_needed)
        });
        let mut enabled = BTreeMap::new();
        for name in entries.chain(added.iter().cloned()).map(|entry| entry.name).unique() {
            enabled.extend(host.plugin(&name)?.map(|plugin| (name, plugin)));
        }
        Ok(Self { names: host.names().collect(), enabled })
    }
}

/// A configuration with its defaults merged in and its names checked.
#[derive(Debug, Default)]
pub(crate) struct Plan {
    pub profiles: Vec<ProfilePlan>,
    pub warnings: Vec<String>,
    /// Plugins of kube-scheduler's that the configuration enables by name and that do nothing here.
    pub not_modelled: Vec<String>,
    /// What kube-scheduler would refuse.
    pub(super) refusals: Vec<Fault>,
}

#[derive(Debug)]
pub(crate) struct ProfilePlan {
    pub name: String,
    /// `percentageOfNodesToScore`, where 0 is adaptive.
    pub percentage: usize,
    pub plugins: Vec<Planned>,
    /// Those that do not run, and whose args kube-scheduler checks all the same.
    pub idle: Vec<Planned>,
    /// For each of [`POINTS`], places in `plugins`.
    order: [Vec<usize>; 12],
}

#[derive(Debug)]
pub(crate) struct Planned {
    pub plugin: Plugin,
    pub weight: i32,
    pub args: Map<String, Value>,
    /// Its place in `pluginConfig`.
    pub(super) args_index: Option<usize>,
}

impl ProfilePlan {
    /// The places in `plugins` of those that run at a point, in order.
    pub fn at(&self, point: Point) -> &[usize] {
        POINTS.iter().position(|(known, _)| *known == point).map_or(&[], |index| &self.order[index])
    }

    pub(super) fn names_at(&self, point: Point) -> impl Iterator<Item = &str> {
        self.at(point).iter().map(|&index| self.plugins[index].plugin.name())
    }
}

impl Plan {
    /// `added` are plugins that run at all of their points in each profile that does not name them.
    pub(super) fn new(
        file: &File,
        added: &[Entry],
        registry: &Registry<'_>,
        minor: u32,
    ) -> Result<Self, Fault> {
        let mut plan = Self::default();
        for (index, profile) in file.profiles.iter().enumerate() {
            let planner = Planner { file, profile, registry, minor };
            planner.check(added).map_err(|fault| fault.in_profile(index, profile.name()))?;
            let planned = planner.plan(added);
            plan.warnings.extend(planner.partly_enabled(&planned));
            plan.profiles.push(planned);
            plan.warnings.extend(planner.idle_names());
            plan.warnings.extend(planner.unread_args());
            plan.refusals.extend(
                planner.refusals().into_iter().map(|it| it.in_profile(index, profile.name())),
            );
            let for_groups = profile.plugins.for_groups().flat_map(|(.., set)| &set.enabled);
            plan.not_modelled.extend(for_groups.map(|entry| entry.name.clone()));
            let unmodelled = in_tree_plugins(minor)
                .map(|it| it.name)
                .filter(|name| !registry.names.contains(name));
            let named =
                |name: &&str| profile.plugins.enables(name) || planner.args_index(name).is_some();
            plan.not_modelled.extend(unmodelled.filter(named).map(str::to_owned));
        }
        plan.not_modelled = plan.not_modelled.into_iter().unique().collect();
        Ok(plan)
    }

    /// Checks what is needed to run a queue and bind pods.
    pub fn check_complete(&self) -> Result<(), Fault> {
        let sorter = |profile: &'_ ProfilePlan| {
            let plugin = &profile.plugins[*profile.at(Point::QueueSort).first()?];
            Some((plugin.plugin.name().to_owned(), plugin.args.clone()))
        };
        for (index, profile) in self.profiles.iter().enumerate() {
            let at_sort = |message: &str| Fault::new("plugins.queueSort", message);
            let fault = match profile.at(Point::QueueSort).len() {
                0 => at_sort("exactly one QueueSort plugin is required, and there is none")
                    .help("enable PrioritySort"),
                2.. => at_sort("exactly one QueueSort plugin is required").help(format_args!(
                    "disable all but one of {}",
                    profile.names_at(Point::QueueSort).join(" and ")
                )),
                1 if sorter(profile) != sorter(&self.profiles[0]) => at_sort(
                    "all profiles share one queue, so they need the same QueueSort plugin and args",
                ),
                1 if profile.at(Point::Bind).is_empty() => {
                    Fault::new("plugins.bind", "at least one Bind plugin is required")
                        .help("enable DefaultBinder")
                }
                1 => continue,
            };
            return Err(fault.in_profile(index, &profile.name));
        }
        Ok(())
    }
}

/// The default plugins that are left, in their places, and then the profile's others.
pub(super) fn multi_point(profile: &Profile) -> Vec<Entry> {
    let custom = &profile.plugins.multi_point;
    let defaults =
        DEFAULT_PROFILE.iter().filter(|plugin| !custom.disables(plugin.name)).map(|plugin| {
            custom
                .find(plugin.name)
                .cloned()
                .unwrap_or_else(|| Entry::new(plugin.name, plugin.weight))
        });
    defaults.chain(custom.enabled.iter().cloned()).unique_by(|entry| entry.name.clone()).collect()
}

pub(super) struct Planner<'a> {
    pub file: &'a File,
    pub profile: &'a Profile,
    pub registry: &'a Registry<'a>,
    /// Of Kubernetes' version.
    pub minor: u32,
}

impl<'a> Planner<'a> {
    pub fn sets(
        &self,
    ) -> impl Iterator<Item = (Option<Point>, &'static str, &'a PluginSet)> + use<'a> {
        let plugins = &self.profile.plugins;
        let by_point = POINTS
            .into_iter()
            .zip(plugins.by_point())
            .map(|((point, key), set)| (Some(point), key, set));
        by_point.chain([(None, "multiPoint", &plugins.multi_point)])
    }

    pub fn serves(&self, name: &str, point: Point) -> bool {
        self.registry.enabled.get(name).is_some_and(|plugin| plugin.serves(point))
    }

    /// The keys under `plugins` at which a plugin may be enabled.
    fn keys_for(&self, name: &str) -> Vec<&'static str> {
        let upstream = find_in_tree(name, self.minor);
        let offered = POINTS.iter().filter(|(point, _)| {
            upstream.is_some_and(|it| it.has(*point, self.minor)) || self.serves(name, *point)
        });
        offered.map(|(_, key)| *key).collect()
    }

    fn known_names(&self) -> impl Iterator<Item = &'a str> {
        self.registry
            .names
            .iter()
            .copied()
            .chain(in_tree_plugins(self.minor).map(|plugin| plugin.name))
    }

    fn suggestion(&self, name: &str) -> Option<&'a str> {
        nearest(name, self.known_names())
    }

    fn check(&self, added: &[Entry]) -> Result<(), Fault> {
        for (point, key, set) in self.sets() {
            let path = |index: usize| format!("plugins.{key}.enabled[{index}].name");
            for (index, entry) in set.enabled.iter().enumerate() {
                self.check_name(&entry.name, point.map(|_| key), &path(index))?;
            }
            let names = set.enabled.iter().map(|entry| entry.name.as_str());
            if let Some((index, name)) =
                first_repeat(names).filter(|it| point.is_some() || !self.is_overridden(it.1))
            {
                return Err(Fault::new(path(index), format_args!("{name} is enabled twice here")));
            }
        }
        if let Some((key, since, _)) =
            self.profile.plugins.for_groups().find(|it| it.1 > self.minor)
        {
            let message = format!("Kubernetes 1.{} has no such point", self.minor);
            let help = format!("it came with 1.{since}; see --kubernetes-version");
            return Err(Fault::new(format_args!("plugins.{key}"), message).help(help));
        }
        self.check_form_of_args()?;
        // Only the weights of Score plugins count, and earlier releases went by those of all.
        if self.check_weights_of_scorers().is_err() {
            self.check_weights(|_| true)?;
        }
        added.iter().try_for_each(|entry| self.check_name(&entry.name, None, "plugins.multiPoint"))
    }

    /// Whether `multiPoint` has no say at any of the plugin's points.
    fn is_overridden(&self, name: &str) -> bool {
        let (keys, mut sets) = (self.keys_for(name), self.sets());
        sets.all(|(_, key, set)| {
            !keys.contains(&key) || set.disables(name) || set.find(name).is_some()
        })
    }

    /// kube-scheduler does not look at the args of a plugin of its own that takes none.
    fn reads_args(&self, name: &str) -> bool {
        let upstream = find_in_tree(name, self.minor).filter(|_| self.is_upstreams(name));
        upstream.map_or(self.registry.enabled.contains_key(name), |plugin| plugin.takes_args())
    }

    fn check_form_of_args(&self) -> Result<(), Fault> {
        let is_bad = |it: &PluginConfig| {
            self.reads_args(&it.name) && !it.args.is_object() && !it.args.is_null()
        };
        match self.profile.plugin_config.iter().position(is_bad) {
            Some(index) => Err(Fault::new(
                format_args!("pluginConfig[{index}].args"),
                "args must be an object of keys and values",
            )),
            None => Ok(()),
        }
    }

    fn unread_args(&self) -> impl Iterator<Item = String> {
        let is_unread = |it: &&PluginConfig| {
            let says_something = it.args.as_object().map_or(!it.args.is_null(), |args| {
                args.keys().any(|key| key != "apiVersion" && key != "kind")
            });
            says_something
                && find_in_tree(&it.name, self.minor).is_some()
                && !self.reads_args(&it.name)
        };
        let unread = self.profile.plugin_config.iter().filter(is_unread);
        unread.map(|it| {
            format!(
                "profile \"{}\": {} takes no args, so they have no effect",
                self.profile.name(),
                it.name
            )
        })
    }

    fn check_name(&self, name: &str, key: Option<&str>, path: &str) -> Result<(), Fault> {
        let keys = self.keys_for(name);
        if keys.is_empty() && self.registry.enabled.contains_key(name) {
            return Err(Fault::new(path, format_args!("{name} has no scheduler extension point"))
                .help("a descheduler plugin belongs in a policy"));
        }
        if keys.is_empty() {
            let fault = Fault::new(path, format_args!("there is no plugin named \"{name}\""));
            return Err(match self.suggestion(name) {
                Some(near) => fault.help(format_args!("did you mean {near}?")),
                None => {
                    fault.help("add its component with --plugin FILE, or see `kubetrial plugins`")
                }
            });
        }
        match key {
            Some(key) if !keys.contains(&key) => {
                Err(Fault::new(path, format_args!("{name} is not a {key} plugin"))
                    .help(format_args!("enable it under multiPoint, or under {}", keys.join(", "))))
            }
            _ => Ok(()),
        }
    }

    /// kube-scheduler passes over an unknown name that is disabled or given args, so a typo there
    /// is no error.
    fn idle_names(&self) -> Vec<String> {
        let disabled = self
            .sets()
            .flat_map(|(_, _, set)| &set.disabled)
            .map(|entry| (&entry.name, "disabling"));
        let configured =
            self.profile.plugin_config.iter().map(|config| (&config.name, "giving args to"));
        let unknown = disabled
            .chain(configured)
            .filter(|(name, _)| *name != "*" && !self.known_names().contains(name.as_str()));
        let describe = |(name, act): (&String, &str)| {
            let hint = self
                .suggestion(name)
                .map(|near| format!("; did you mean {near}?"))
                .unwrap_or_default();
            format!(
                "profile \"{}\": {act} the unknown plugin \"{name}\" has no effect{hint}",
                self.profile.name()
            )
        };
        unknown.unique().map(describe).collect()
    }

    /// Most plugins need all of their points, and fail or quietly do nothing without one.
    /// kube-scheduler's own are made to be taken apart, and what is disabled by name is meant.
    fn partly_enabled(&self, plan: &ProfilePlan) -> Vec<String> {
        let plugins = plan.plugins.iter().map(|planned| &planned.plugin);
        let plugins = plugins.filter(|plugin| !plugin.is_fake()).map(|plugin| plugin.name());
        let warn = |name: &str| {
            let left_out = self.sets().filter_map(|(point, key, set)| {
                let point = point.filter(|point| self.serves(name, *point))?;
                let is_meant = set.disabled.iter().any(|entry| entry.name == name);
                (!is_meant && !plan.names_at(point).contains(name)).then_some(key)
            });
            let left_out = Some(left_out.collect_vec()).filter(|keys| !keys.is_empty())?;
            Some(format!(
                "profile \"{}\": {name} also serves {}, where it is not enabled; enable it there or \
                 under multiPoint, or disable it there by name if that is meant",
                plan.name,
                left_out.join(", "),
            ))
        };
        plugins.filter(|name| find_in_tree(name, self.minor).is_none()).filter_map(warn).collect()
    }

    /// First those that are enabled both at the point and through `multiPoint`, then the rest of
    /// `multiPoint`, then those enabled at the point alone.
    fn order_at(
        &self,
        point: Point,
        set: &PluginSet,
        multi_point: &[Entry],
        added: &[&Entry],
    ) -> Vec<Entry> {
        let inherited = multi_point.iter().filter(|entry| !set.disables(&entry.name)).collect_vec();
        let overriding = set
            .enabled
            .iter()
            .filter(|entry| inherited.iter().any(|other| other.name == entry.name));
        let configured =
            overriding.chain(inherited.iter().copied()).chain(&set.enabled).collect_vec();
        let added =
            added.iter().copied().filter(|entry| self.serves(&entry.name, point)).collect_vec();
        let all = match point {
            Point::QueueSort if !added.is_empty() => added,
            // The first to succeed ends these two, so an added plugin would never run behind the
            // default.
            Point::PostFilter | Point::Bind => [added, configured].concat(),
            _ => [configured, added].concat(),
        };
        all.into_iter()
            .filter(|entry| self.serves(&entry.name, point))
            .unique_by(|entry| &entry.name)
            .cloned()
            .collect()
    }

    fn plan(&self, added: &[Entry]) -> ProfilePlan {
        let multi_point = multi_point(self.profile);
        let added =
            added.iter().filter(|entry| !self.profile.plugins.enables(&entry.name)).collect_vec();
        let mut plugins: Vec<Planned> = Vec::new();
        let mut order: [Vec<usize>; 12] = Default::default();
        for (((point, _), set), places) in
            POINTS.into_iter().zip(self.profile.plugins.by_point()).zip(&mut order)
        {
            for entry in self.order_at(point, set, &multi_point, &added) {
                let place = plugins
                    .iter()
                    .position(|planned| planned.plugin.name() == entry.name)
                    .unwrap_or_else(|| {
                        plugins.push(self.planned(&entry.name));
                        plugins.len() - 1
                    });
                if point == Point::Score && entry.weight != 0 {
                    plugins[place].weight = entry.weight;
                }
                places.push(place);
            }
        }
        let percentage = self
            .profile
            .percentage_of_nodes_to_score
            .unwrap_or(self.file.percentage_of_nodes_to_score);
        let is_checked = |name: &&str| {
            find_in_tree(name, self.minor).is_some()
                && self.registry.enabled.contains_key(*name)
                && plugins.iter().all(|planned| planned.plugin.name() != *name)
                && (*name != RESOURCES_FIT || self.is_named_or_default(name))
        };
        let configured = self.profile.plugin_config.iter().map(|config| config.name.as_str());
        ProfilePlan {
            idle: configured.filter(is_checked).map(|name| self.planned(name)).collect(),
            name: self.profile.name().to_owned(),
            percentage: percentage.unsigned_abs() as usize,
            plugins,
            order,
        }
    }

    pub fn args_index(&self, name: &str) -> Option<usize> {
        self.profile.plugin_config.iter().position(|config| config.name == name)
    }

    fn planned(&self, name: &str) -> Planned {
        let args_index = self.args_index(name);
        let mut written = args_index
            .map(|index| self.profile.plugin_config[index].args.clone())
            .unwrap_or_default();
        if find_in_tree(name, self.minor).is_some() && self.is_upstreams(name) {
            // Its only args are timeouts, and nothing here takes time.
            match self.reads_args(name) && name != DYNAMIC_RESOURCES {
                true => fill_null_entries(&mut written, ""),
                false => written = Value::Null,
            }
        }
        let mut args = written.as_object().cloned().unwrap_or_default();
        if name == RESOURCES_FIT {
            let managed =
                self.file.extenders.iter().flat_map(|extender| &extender.managed_resources);
            let ignored = managed
                .filter(|resource| resource.ignored_by_scheduler)
                .map(|resource| &*resource.name);
            // As in kube-scheduler, the extenders' list replaces the profile's own.
            let ignored = ignored.collect_vec();
            if !ignored.is_empty() {
                args.insert("ignoredResources".to_owned(), ignored.into());
            }
        }
        Planned { plugin: self.registry.enabled[name].clone(), weight: 1, args, args_index }
    }
}

/// Go reads an entry of a list that is null as an empty one. `key` is what the value stands under.
fn fill_null_entries(value: &mut Value, key: &str) {
    match value {
        Value::Array(entries) => {
            for entry in entries {
                if entry.is_null() {
                    *entry = if key == "values" { "".into() } else { Map::new().into() };
                }
                fill_null_entries(entry, key);
            }
        }
        Value::Object(members) => {
            members.iter_mut().for_each(|(key, it)| fill_null_entries(it, key))
        }
        _ => {}
    }
}
