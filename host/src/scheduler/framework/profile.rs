//! One profile's running plugins.

use std::rc::Rc;

use super::Core;
use super::services::Desk;
use crate::Result;
use crate::sandbox::{Bundle, Point, Runner, Services, Setup};
use crate::scheduler::Config;
use crate::scheduler::config::ProfilePlan;

pub(super) struct Profile {
    pub index: usize,
    pub name: String,
    pub members: Vec<Member>,
    pub is_all_bundled: bool,
    plan: ProfilePlan,
}

/// A plugin in a profile.
pub(super) struct Member {
    /// Its place among the profile's members.
    pub index: usize,
    pub name: Rc<str>,
    pub weight: i64,
    pub runner: Runner,
}

impl Profile {
    pub fn start(
        core: &Rc<Core>,
        index: usize,
        plan: ProfilePlan,
        config: &Config,
        restarts: u32,
    ) -> Result<Self> {
        let members = plan.plugins.iter().enumerate().map(|(member, planned)| {
            let name: Rc<str> = planned.plugin.name().into();
            let desk =
                Desk { core: Rc::downgrade(core), profile: index, member, name: Rc::clone(&name) };
            let setup = Setup {
                world: Rc::clone(&core.world),
                services: Services::Scheduler(Rc::new(desk)),
                profile: plan.name.clone(),
                instance_id: format!("scheduler/{}/{name}", plan.name),
                args: planned.args.clone().into(),
                restarts,
            };
            let runner = Runner::start(&planned.plugin, setup)
                .map_err(|bad| config.locate_args(bad, index, planned))?;
            Ok(Member { index: member, name, weight: planned.weight.into(), runner })
        });
        let members = members.collect::<Result<_>>()?;
        let is_all_bundled = plan
            .plugins
            .iter()
            .all(|planned| Bundle::Scheduler.names().contains(&planned.plugin.name()));
        Ok(Self { index, name: plan.name.clone(), members, is_all_bundled, plan })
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
