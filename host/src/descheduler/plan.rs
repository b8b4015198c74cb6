//! A policy with its names looked up: which plugin runs where, with which args.

use itertools::Itertools;

use super::policy::{BUILT, Enabled, Name, Policy, Profile};
use super::policy_file::POINT_KEYS;
use crate::input::Document;
use crate::sandbox::{Bundle, Plugin};
use crate::text::nearest;
use crate::{Host, InputError, Point, Result};

const DEFAULT_EVICTOR: &str = "DefaultEvictor";

pub(super) struct Plan {
    pub profiles: Vec<PlannedProfile>,
    pub warnings: Vec<InputError>,
}

pub(super) struct PlannedProfile {
    pub name: String,
    /// Those that are configured but not enabled too, since their args must still be valid.
    pub plugins: Vec<PlannedPlugin>,
    /// Places in `plugins`, in the order in which they run.
    pub enabled: Vec<(Point, usize)>,
}

pub(super) struct PlannedPlugin {
    pub plugin: Plugin,
    pub args: Document,
}

impl Plan {
    pub(super) fn new(host: &Host, policy: &Policy) -> Result<Self> {
        let mut warnings = policy.warnings.clone();
        let profiles = policy.profiles.iter().map(|profile| {
            let mut planner = Planner { host, profile, plugins: Vec::new(), enabled: Vec::new() };
            planner.plan(&mut warnings)?;
            let Planner { plugins, enabled, .. } = planner;
            Ok(PlannedProfile { name: profile.name.clone(), plugins, enabled })
        });
        Ok(Self { profiles: profiles.collect::<Result<_>>()?, warnings })
    }
}

impl PlannedProfile {
    pub(super) fn enabled_at(&self, point: Point) -> impl Iterator<Item = (usize, &PlannedPlugin)> {
        let places = self.enabled.iter().filter(move |(at, _)| *at == point);
        places.map(|(_, place)| (*place, &self.plugins[*place]))
    }

    pub(super) fn is_enabled(&self, place: usize) -> bool {
        self.enabled.iter().any(|(_, enabled)| *enabled == place)
    }

    pub(super) fn is_enabled_once(&self, place: usize) -> bool {
        self.enabled.iter().filter(|(_, enabled)| *enabled == place).count() == 1
    }
}

struct Planner<'a> {
    host: &'a Host,
    profile: &'a Profile,
    plugins: Vec<PlannedPlugin>,
    enabled: Vec<(Point, usize)>,
}

fn points_of(plugin: &Plugin) -> impl Iterator<Item = (&'static str, Point)> {
    POINT_KEYS.into_iter().filter(|(_, point)| plugin.serves(*point))
}

impl Planner<'_> {
    fn plan(&mut self, warnings: &mut Vec<InputError>) -> Result<()> {
        let profile = self.profile;
        for config in &profile.configs {
            let plugin = self.look_up(&config.name)?;
            self.plugins.push(PlannedPlugin { plugin, args: config.args.clone()? });
        }
        profile.enabled.iter().try_for_each(|enabled| self.enable(enabled))?;
        if profile.adds_default_evictor {
            let evictor = self.place_of(&Name::built(DEFAULT_EVICTOR))?;
            for point in [Point::EvictorFilter, Point::PreEvictionFilter] {
                if !self.enabled.contains(&(point, evictor)) {
                    self.enabled.insert(0, (point, evictor));
                }
            }
        }
        for (place, config) in profile.configs.iter().enumerate() {
            let name = &config.name.text;
            if self.place_of(&config.name)? != place {
                let message = format!("{name} is configured twice, and the first entry is used");
                warnings.push(config.name.error(profile, message));
            } else if !self.enabled.iter().any(|(_, enabled)| *enabled == place) {
                let message = format!("{name} is configured but not enabled, so it does not run");
                let help = where_to_enable(&self.plugins[place].plugin);
                warnings.push(config.name.error(profile, message).help(help));
            }
        }
        Ok(())
    }

    fn enable(&mut self, Enabled { name, point }: &Enabled) -> Result<()> {
        let plugin = self.look_up(name)?;
        let points = match *point {
            None => points_of(&plugin).map(|(_, point)| point).collect(),
            Some(point) if point.is_descheduler() && plugin.serves(point) => vec![point],
            Some(point) => {
                let message = format!("{} is not a {point} plugin of the descheduler", name.text);
                return Err(name
                    .error(self.profile, message)
                    .help(where_to_enable(&plugin))
                    .into());
            }
        };
        let place = self.place_of(name)?;
        self.enabled.extend(points.into_iter().map(|point| (point, place)));
        Ok(())
    }

    /// As upstream, a file must configure each plugin that it enables, but for DefaultEvictor.
    fn place_of(&mut self, name: &Name) -> Result<usize> {
        let text = &name.text;
        if let Some(place) = self.plugins.iter().position(|planned| planned.plugin.name() == text) {
            return Ok(place);
        }
        if name.place.is_some() && text != DEFAULT_EVICTOR {
            let message = format!("{text} is enabled, but has no entry in `pluginConfig`");
            let help = format!("add `- name: {text}` there, even if it takes no args");
            return Err(name.error(self.profile, message).help(help).into());
        }
        let args = Document::serialized(BUILT, ())?;
        self.plugins.push(PlannedPlugin { plugin: self.look_up(name)?, args });
        Ok(self.plugins.len() - 1)
    }

    fn look_up(&self, name: &Name) -> Result<Plugin> {
        let text = &name.text;
        let error = match self.host.plugin(text)? {
            Some(plugin) if points_of(&plugin).next().is_some() => return Ok(plugin),
            Some(_) => (name.error(self.profile, format!("{text} is not a descheduler plugin")))
                .help("a scheduler plugin belongs in a KubeSchedulerConfiguration"),
            None => {
                let known = self
                    .host
                    .names()
                    .filter(|it| Bundle::of(it).is_none_or(|it| it == Bundle::Descheduler));
                let help = match nearest(text, known) {
                    Some(meant) => format!("did you mean {meant}?"),
                    None => "`kubetrial plugins` lists the bundled ones, and --plugin adds a file"
                        .into(),
                };
                name.error(self.profile, format!("there is no plugin named {text:?}")).help(help)
            }
        };
        Err(error.into())
    }
}

fn where_to_enable(plugin: &Plugin) -> String {
    let keys = points_of(plugin).map(|(key, _)| format!("`plugins.{key}.enabled`"));
    format!("list it under {}", keys.format(" or "))
}
