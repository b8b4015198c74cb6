//! What kube-scheduler would refuse at its start, though a run here can go on.

use itertools::Itertools;
use serde_json::Value;

use super::defaults::{RESOURCES_FIT, find_in_tree};
use super::file::{Entry, File, Profile};
use super::plan::{Planner, multi_point};
use super::shapes;
use crate::input::Fault;
use crate::sandbox::{Point, Trust};

const REMOVED_WITH_ARGS: [&str; 4] =
    ["AzureDiskLimits", "CinderLimits", "EBSLimits", "GCEPDLimits"];
/// A quota's name for the resource begins with `requests.`, and has to be a valid one too.
const LONGEST_RESOURCE_DOMAIN: usize = 244;

impl File {
    pub(super) fn refusals(&self, written: &Value) -> impl Iterator<Item = Fault> {
        let too_long = self.extenders.iter().position(|extender| {
            extender
                .managed_resources
                .iter()
                .any(|it| it.name.find('/') > Some(LONGEST_RESOURCE_DOMAIN))
        });
        let too_long = too_long
            .map(|at| Fault::new("managedResources", "a domain is too long").in_extender(at));
        shapes::check_file(written).err().into_iter().chain(too_long)
    }
}

impl Planner<'_> {
    pub(super) fn refusals(&self) -> Vec<Fault> {
        let checks = [
            self.check_weights_of_scorers(),
            self.check_points(),
            self.check_queue(),
            self.check_fit(),
        ];
        checks.into_iter().filter_map(Result::err).chain(self.faults_in_args()).collect()
    }

    pub(super) fn check_weights_of_scorers(&self) -> Result<(), Fault> {
        self.check_weights(|entry| match find_in_tree(&entry.name, self.minor) {
            Some(plugin) => plugin.has(Point::Score, self.minor),
            None => self.serves(&entry.name, Point::Score),
        })
    }

    /// kube-scheduler adds up the weights, and takes a running total below 0 for an overflow.
    pub(super) fn check_weights(&self, counts: impl Fn(&Entry) -> bool) -> Result<(), Fault> {
        let multi_point = multi_point(self.profile);
        let entries = self.profile.plugins.score.enabled.iter().chain(&multi_point);
        let mut total = 0;
        for (entry, _next) in
            entries.filter(|it| counts(it)).unique_by(|it| &it.name).tuple_windows()
        {
            total += if entry.weight == 0 { 1 } else { i64::from(entry.weight) };
            if total < 0 {
                let message = format!("the weight of {} takes the total below 0", entry.name);
                return Err(Fault::new("plugins", message).help("use weights of 1 or more"));
            }
        }
        Ok(())
    }

    /// A user's plugin may have the name of one of kube-scheduler's, and other points and args.
    pub(super) fn is_upstreams(&self, name: &str) -> bool {
        self.registry
            .enabled
            .get(name)
            .is_none_or(|plugin| plugin.trust == Trust::Trusted && !plugin.is_fake())
    }

    /// Some bundled plugins serve more points than upstream's. Only 1.34's are known for sure.
    fn check_points(&self) -> Result<(), Fault> {
        for (point, key, set) in self.sets().filter(|_| self.minor == 34) {
            let lacks = |entry: &Entry| {
                let plugin = find_in_tree(&entry.name, self.minor)
                    .filter(|_| self.is_upstreams(&entry.name));
                plugin.zip(point).is_some_and(|(plugin, point)| !plugin.has(point, self.minor))
            };
            if let Some((index, entry)) = set.enabled.iter().find_position(|entry| lacks(entry)) {
                let message = format!("kube-scheduler's {} is not a {key} plugin", entry.name);
                return Err(Fault::new(format_args!("plugins.{key}.enabled[{index}]"), message));
            }
        }
        Ok(())
    }

    fn check_queue(&self) -> Result<(), Fault> {
        let written = |profile: &Profile| {
            let args = profile.plugin_config.iter().find(|config| config.name == "PrioritySort");
            (profile.plugins.queue_sort.clone(), args.map(|it| it.args.clone()).unwrap_or_default())
        };
        match written(self.profile) == written(&self.file.profiles[0]) {
            true => Ok(()),
            false => Err(Fault::new(
                "plugins.queueSort",
                "this and its args must be written alike in all profiles",
            )),
        }
    }

    fn check_fit(&self) -> Result<(), Fault> {
        let mut managed =
            self.file.extenders.iter().flat_map(|extender| &extender.managed_resources);
        let has_args =
            self.is_named_or_default(RESOURCES_FIT) || self.args_index(RESOURCES_FIT).is_some();
        match !has_args && managed.any(|resource| resource.ignored_by_scheduler) {
            true => Err(Fault::new(
                "plugins",
                "an extender's ignoredByScheduler needs NodeResourcesFit",
            )),
            false => Ok(()),
        }
    }

    pub(super) fn is_named_or_default(&self, name: &str) -> bool {
        self.profile.plugins.enables(name) || !self.profile.plugins.multi_point.disables(name)
    }

    fn faults_in_args(&self) -> impl Iterator<Item = Fault> {
        self.profile.plugin_config.iter().enumerate().filter_map(|(index, config)| {
            let name = config.name.as_str();
            let fault = match find_in_tree(name, self.minor) {
                _ if !self.is_upstreams(name) => None,
                None if REMOVED_WITH_ARGS.contains(&name) => {
                    Some(Fault::new("name", format_args!("{name} has been removed")))
                }
                Some(plugin) if plugin.takes_args() => {
                    shapes::check_args(name, &config.args, self.minor)
                        .err()
                        .map(|it| it.within("args"))
                }
                _ => None,
            };
            Some(fault?.within(format_args!("pluginConfig[{index}]")))
        })
    }
}
