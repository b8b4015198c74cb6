//! One profile's running plugins.

use std::rc::Rc;

use super::Core;
use super::filter_cache::FilterCache;
use super::services::PluginServices;
use crate::cluster::PodFields;
use crate::sandbox::{Point, Runner, Services, Setup};
use crate::scheduler::Config;
use crate::scheduler::config::{Planned, ProfilePlan};
use crate::{InputError, Result};

pub(super) struct Profile {
    pub index: usize,
    pub name: String,
    pub members: Vec<Member>,
    /// Pods that agree in these fit nowhere together.
    pub fields: Option<PodFields>,
    plan: ProfilePlan,
}

/// A plugin in a profile.
pub(super) struct Member {
    /// Its place among the profile's members.
    pub index: usize,
    pub name: Rc<str>,
    pub weight: i64,
    pub runner: Runner,
    pub filter_cache: Option<FilterCache>,
}

impl Profile {
    /// Adds to `refusals` what is wrong with the args of plugins that do not run.
    pub fn start(
        core: &Rc<Core>,
        index: usize,
        plan: ProfilePlan,
        config: &Config,
        restarts: u32,
        refusals: &mut Vec<InputError>,
    ) -> Result<Self> {
        let start = |member: usize, planned: &Planned| {
            let name: Rc<str> = planned.plugin.name().into();
            let services = PluginServices {
                core: Rc::downgrade(core),
                profile: index,
                member,
                name: Rc::clone(&name),
            };
            let setup = Setup {
                world: Rc::clone(&core.world),
                services: Services::Scheduler(Rc::new(services)),
                profile: plan.name.clone(),
                instance_id: format!("scheduler-{index}-{name}"),
                args: planned.args.clone().into(),
                restarts,
            };
            let runner = Runner::start(&planned.plugin, setup)
                .map_err(|bad| config.locate_args(bad, index, planned))?;
            let (weight, filter_cache) = (planned.weight.into(), FilterCache::of(&runner));
            Ok(Member { index: member, name, weight, runner, filter_cache })
        };
        let members =
            plan.plugins.iter().enumerate().map(|(member, planned)| start(member, planned));
        let members = members.collect::<Result<_, InputError>>()?;
        refusals.extend(plan.idle.iter().filter_map(|planned| start(usize::MAX, planned).err()));
        let profile = Self { index, name: plan.name.clone(), members, fields: None, plan };
        Ok(Self { fields: profile.declared_fields(), ..profile })
    }

    pub fn member(&self, name: &str) -> Option<&Member> {
        self.members.iter().find(|member| &*member.name == name)
    }

    /// The plugins that run at a point, in order.
    pub fn at(&self, point: Point) -> impl DoubleEndedIterator<Item = &Member> {
        self.plan.at(point).iter().map(|&index| &self.members[index])
    }

    /// `percentageOfNodesToScore`.
    pub fn percentage(&self) -> usize {
        self.plan.percentage
    }
}
