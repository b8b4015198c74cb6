//! The policy and configuration that a trial runs, with its subject and without.

use itertools::Itertools;
use serde::Serialize;
use serde_json::json;

use super::{Subject, Trial};
use crate::descheduler::{Policy, Profile};
use crate::sandbox::{Bundle, Plugin};
use crate::scheduler::Config;
use crate::{Error, Point, Result};

const MADE_PROFILE: &str = "trial";
const FILTER_POINTS: [Point; 2] = [Point::EvictorFilter, Point::PreEvictionFilter];

/// What the descheduler does in a run.
#[derive(Clone)]
pub(super) enum Descheduling {
    Nothing,
    Rounds(Policy),
    /// Filters that come with nothing to evict for are asked about every pod, in one cycle that
    /// leaves the cluster as it is.
    Probe(Policy),
}

/// What one run is given.
pub(super) struct Setup {
    pub descheduling: Descheduling,
    pub config: Config,
}

pub(super) struct Setups {
    pub subject: Subject,
    pub with: Setup,
    /// None if it would do nothing at all.
    pub without: Option<Setup>,
    /// Whether the subject has a say in where pods go.
    pub tries_scheduler: bool,
}

impl Descheduling {
    fn map(&self, change: impl FnOnce(Policy) -> Policy) -> Self {
        match self {
            Self::Nothing => Self::Nothing,
            Self::Rounds(policy) => Self::Rounds(change(policy.clone())),
            Self::Probe(policy) => Self::Probe(change(policy.clone())),
        }
    }
}

fn serves_any(plugin: &Plugin, wanted: impl Fn(Point) -> bool) -> bool {
    plugin.descriptor.points.iter().copied().any(wanted)
}

impl Trial<'_> {
    pub(super) fn setups(&self) -> Result<Setups> {
        let mut setups = self.setups_of_subject()?;
        if let Some(name) = self.question {
            (setups.subject.name, setups.without, setups.tries_scheduler) =
                (name.into(), None, false);
            if matches!(setups.with.descheduling, Descheduling::Probe(_)) {
                setups.with.descheduling = Descheduling::Nothing;
            }
        }
        Ok(setups)
    }

    fn setups_of_subject(&self) -> Result<Setups> {
        if let Some(stray) = self.args.keys().find(|name| !self.plugins.contains(name)) {
            return Err(Error::Invalid(format!(
                "there are args for {stray}, which is not on trial"
            )));
        }
        let plugins: Vec<_> = self.plugins.iter().map(|name| self.look_up(name)).try_collect()?;
        if plugins.is_empty() {
            return self.setups_without_plugins();
        }
        let of_descheduler =
            plugins.iter().filter(|it| serves_any(it, Point::is_descheduler)).collect_vec();
        let of_scheduler =
            plugins.iter().filter(|it| serves_any(it, |at| !at.is_descheduler())).collect_vec();

        let descheduling = self.descheduling_for(&of_descheduler).map(|policy| {
            of_descheduler.iter().fold(policy, |all, it| self.add_to_policy(all, it))
        });
        let given = self.config.cloned().unwrap_or_default();
        let config = of_scheduler.iter().fold(given, |all, it| self.add_to_config(all, it));
        let made_policy = match &descheduling {
            Descheduling::Rounds(policy) if self.policy.is_none() => Some(self.as_yaml(policy)?),
            _ => None,
        };

        let is_alone = made_policy.is_some()
            && self.config.is_none()
            && of_scheduler.is_empty()
            && !self.has_own_events();
        let strip =
            |profile| self.plugins.iter().fold(profile, |it: Profile, name| it.without(name));
        let without = (!is_alone).then(|| Setup {
            descheduling: descheduling.map(|policy| policy.map_profiles(strip)),
            config: self.config_without(&of_scheduler),
        });
        let (name, plugins) = (self.plugins.join(", "), self.plugins.clone());
        Ok(Setups {
            subject: Subject { name, plugins, made_policy },
            with: Setup { descheduling, config },
            without,
            tries_scheduler: !of_scheduler.is_empty(),
        })
    }

    fn setups_without_plugins(&self) -> Result<Setups> {
        let config = self.config.cloned().unwrap_or_default();
        let (name, descheduling, without) = match (self.policy, self.config) {
            (None, _) if self.scenario.is_some() || self.question.is_some() => {
                ("the scenario", Descheduling::Nothing, None)
            }
            (Some(policy), _) if self.scenario.is_some() => {
                ("the scenario with the policy", Descheduling::Rounds(policy.clone()), None)
            }
            (Some(policy), _) => ("the policy", Descheduling::Rounds(policy.clone()), None),
            (None, Some(_)) => {
                let default =
                    Setup { descheduling: Descheduling::Nothing, config: Config::default() };
                ("the configuration", Descheduling::Nothing, Some(default))
            }
            (None, None) if self.autoscaler.is_some() => {
                ("the autoscaler", Descheduling::Nothing, None)
            }
            (None, None) => {
                let message =
                    "a trial needs a subject: a plugin, a policy or a configuration, or a scenario";
                return Err(Error::Invalid(message.into()));
            }
        };
        Ok(Setups {
            subject: Subject { name: name.into(), ..Subject::default() },
            with: Setup { descheduling, config },
            tries_scheduler: without.is_some(),
            without,
        })
    }

    fn look_up(&self, name: &str) -> Result<Plugin> {
        let plugin = self.host.known_plugin(name)?;
        if plugin.descriptor.points.is_empty() {
            let message = format!("{name} serves no extension point that this host knows");
            return Err(Error::Invalid(message));
        }
        Ok(plugin)
    }

    /// What these plugins are then added to.
    fn descheduling_for(&self, plugins: &[&Plugin]) -> Descheduling {
        let made = Profile::new(MADE_PROFILE);
        match self.policy {
            Some(policy) => Descheduling::Rounds(policy.clone()),
            None if plugins.is_empty() => Descheduling::Nothing,
            None if plugins.iter().any(|plugin| serves_any(plugin, Point::may_evict)) => {
                Descheduling::Rounds(made.into())
            }
            None => {
                let every_pod = json!({"states": ["Running", "Pending"]});
                Descheduling::Probe(
                    made.plugin("PodLifeTime").args("PodLifeTime", every_pod).into(),
                )
            }
        }
    }

    /// A strategy joins the first profile, since it would run again in each. A filter joins all.
    fn add_to_policy(&self, policy: Policy, plugin: &Plugin) -> Policy {
        let (name, is_enabled) = (plugin.name(), policy.enables(plugin.name()));
        let add = |profile: Profile, is_first: bool| {
            let filter_points = FILTER_POINTS.into_iter().filter(|point| plugin.serves(*point));
            let profile = match (is_enabled, is_first) {
                (true, _) => profile,
                (false, true) => profile.plugin(name),
                (false, false) => profile.at(name, filter_points),
            };
            match self.args.get(name) {
                Some(args) if Policy::from(profile.clone()).enables(name) => {
                    profile.args_document(name, args.clone())
                }
                _ => profile,
            }
        };
        let mut is_first = true;
        let policy = policy.map_profiles(|profile| add(profile, std::mem::take(&mut is_first)));
        if is_first { policy.profile(add(Profile::new(MADE_PROFILE), true)) } else { policy }
    }

    fn add_to_config(&self, config: Config, plugin: &Plugin) -> Config {
        let name = plugin.name();
        let config = if config.enables(name) { config } else { config.multi_point(name, 1) };
        match self.args.get(name) {
            Some(args) => config.args_document(name, args.clone()),
            None => config,
        }
    }

    /// A bundled plugin stays, with the args that it had before: without it, pods would land where
    /// no real scheduler puts them. The default plugin takes over a point that cannot be empty.
    fn config_without(&self, plugins: &[&Plugin]) -> Config {
        let added = plugins.iter().filter(|it| !Bundle::is_of_kube_scheduler(it.name()));
        let given = self.config.cloned().unwrap_or_default();
        let bare = added.fold(given, |config, plugin| config.without_plugin(plugin.name()));
        let sorted = bare.clone().queue_sort("PrioritySort");
        let fixed =
            [bare.clone().bind("DefaultBinder"), sorted.clone(), sorted.bind("DefaultBinder")];
        let is_complete = |config: &Config| {
            config.plan(self.host).is_ok_and(|plan| plan.check_complete().is_ok())
        };
        if is_complete(&bare) { bare } else { fixed.into_iter().find(is_complete).unwrap_or(bare) }
    }

    /// With the keys in the order that people write them in.
    fn as_yaml(&self, policy: &Policy) -> Result<String> {
        #[derive(Serialize, serde::Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct File {
            api_version: String,
            kind: String,
            profiles: Vec<FileProfile>,
        }
        #[derive(Serialize, serde::Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct FileProfile {
            name: String,
            plugin_config: Vec<FileConfig>,
            plugins: serde_json::Map<String, serde_json::Value>,
        }
        #[derive(Serialize, serde::Deserialize)]
        struct FileConfig {
            name: String,
            #[serde(default, skip_serializing_if = "serde_json::Map::is_empty")]
            args: serde_json::Map<String, serde_json::Value>,
        }
        let unwritable = |why: String| Error::System(format!("cannot write the policy: {why}"));
        let mut file: File = serde_json::from_value(policy.to_json(self.host)?)
            .map_err(|why| unwritable(why.to_string()))?;
        // Every profile has DefaultEvictor without saying so.
        for profile in &mut file.profiles {
            profile.plugin_config.retain(|it| it.name != "DefaultEvictor" || !it.args.is_empty());
            profile.plugins.retain(|_, set| set["enabled"] != json!(["DefaultEvictor"]));
        }
        serde_saphyr::to_string(&file).map_err(|why| unwritable(why.to_string()))
    }
}
