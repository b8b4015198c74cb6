//! Works out which plugins run at each point of each profile, and in what order.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde_json::{Map, Value};

use super::defaults::{DEFAULT_PROFILE, POINTS, RESOURCES_FIT, find_in_tree};
use super::file::{Entry, File, PluginSet, Profile, first_repeat};
use crate::input::Fault;
use crate::sandbox::{Host, Plugin, Point};
use crate::text::nearest;

/// The host's plugins. Looking one up may compile it, so only those that are enabled are.
pub(super) struct Catalogue<'a> {
    names: Vec<&'a str>,
    enabled: BTreeMap<String, Plugin>,
}

impl<'a> Catalogue<'a> {
    pub fn new(host: &'a Host, file: &File, added: &[Entry]) -> crate::Result<Self> {
        let entries = file.profiles.iter().flat_map(|profile| {
            let at_points =
                profile.plugins.by_point().into_iter().flat_map(|set| set.enabled.clone());
            multi_point(profile).into_iter().chain(at_points)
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
}

#[derive(Debug)]
pub(crate) struct ProfilePlan {
    pub name: String,
    /// `percentageOfNodesToScore`, where 0 is adaptive.
    pub percentage: usize,
    pub plugins: Vec<Planned>,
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
        catalogue: &Catalogue<'_>,
    ) -> Result<Self, Fault> {
        let mut plan = Self::default();
        for (index, profile) in file.profiles.iter().enumerate() {
            let planner = Planner { file, profile, catalogue };
            planner.check(added).map_err(|fault| fault.in_profile(index, profile.name()))?;
            let planned = planner.plan(added);
            plan.warnings.extend(planner.partly_enabled(&planned));
            plan.profiles.push(planned);
            plan.warnings.extend(planner.idle_names());
            let unmodelled = DEFAULT_PROFILE
                .iter()
                .map(|plugin| plugin.name)
                .filter(|name| !catalogue.names.contains(name));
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
fn multi_point(profile: &Profile) -> Vec<Entry> {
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

struct Planner<'a> {
    file: &'a File,
    profile: &'a Profile,
    catalogue: &'a Catalogue<'a>,
}

impl<'a> Planner<'a> {
    fn sets(&self) -> impl Iterator<Item = (Option<Point>, &'static str, &'a PluginSet)> + use<'a> {
        let plugins = &self.profile.plugins;
        let by_point = POINTS
            .into_iter()
            .zip(plugins.by_point())
            .map(|((point, key), set)| (Some(point), key, set));
        by_point.chain([(None, "multiPoint", &plugins.multi_point)])
    }

    fn serves(&self, name: &str, point: Point) -> bool {
        self.catalogue.enabled.get(name).is_some_and(|plugin| plugin.serves(point))
    }

    /// The keys under `plugins` at which a plugin may be enabled.
    fn keys_for(&self, name: &str) -> Vec<&'static str> {
        let upstream = find_in_tree(name).map_or(&[][..], |plugin| plugin.points);
        let offered = POINTS
            .iter()
            .filter(|(point, _)| upstream.contains(point) || self.serves(name, *point));
        offered.map(|(_, key)| *key).collect()
    }

    fn known_names(&self) -> impl Iterator<Item = &'a str> {
        self.catalogue.names.iter().copied().chain(DEFAULT_PROFILE.iter().map(|plugin| plugin.name))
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
            if let Some((index, name)) =
                first_repeat(set.enabled.iter().map(|entry| entry.name.as_str()))
            {
                return Err(Fault::new(path(index), format_args!("{name} is enabled twice here")));
            }
        }
        self.check_weights()?;
        added.iter().try_for_each(|entry| self.check_name(&entry.name, None, "plugins.multiPoint"))
    }

    /// kube-scheduler adds up the weights, and takes a running total below 0 for an overflow.
    fn check_weights(&self) -> Result<(), Fault> {
        let multi_point = multi_point(self.profile);
        let entries = self.profile.plugins.score.enabled.iter().chain(&multi_point);
        let mut total = 0;
        for (entry, _next) in entries.unique_by(|entry| &entry.name).tuple_windows() {
            total += if entry.weight == 0 { 1 } else { i64::from(entry.weight) };
            if total < 0 {
                let message = format!("the weight of {} takes the total below 0", entry.name);
                return Err(Fault::new("plugins", message).help("use weights of 1 or more"));
            }
        }
        Ok(())
    }

    fn check_name(&self, name: &str, key: Option<&str>, path: &str) -> Result<(), Fault> {
        let keys = self.keys_for(name);
        if keys.is_empty() && self.catalogue.enabled.contains_key(name) {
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
        plugins.filter(|name| find_in_tree(name).is_none()).filter_map(warn).collect()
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
        ProfilePlan {
            name: self.profile.name().to_owned(),
            percentage: percentage.unsigned_abs() as usize,
            plugins,
            order,
        }
    }

    fn args_index(&self, name: &str) -> Option<usize> {
        self.profile.plugin_config.iter().position(|config| config.name == name)
    }

    fn planned(&self, name: &str) -> Planned {
        let args_index = self.args_index(name);
        let mut args = args_index
            .map(|index| self.profile.plugin_config[index].args.clone())
            .unwrap_or_default();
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
        Planned { plugin: self.catalogue.enabled[name].clone(), weight: 1, args, args_index }
    }
}
