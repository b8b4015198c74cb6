//! A trial taken apart, for the checks that need less than all of it.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::rc::Rc;

use super::comparison::Ending;
use super::history::History;
use super::setup::Descheduling;
use super::{Common, Detail, Fate, Report, Trial};
use crate::cluster::{Cluster, Time};
use crate::descheduler::Policy;
use crate::sandbox::{World, on_guest_thread};
use crate::scheduler::Config;
use crate::{Host, Result};

pub(crate) struct Parts<'a> {
    pub host: &'a Host,
    /// Those on trial, which the policy and the configuration have.
    pub plugins: Vec<String>,
    pub policy: Option<Policy>,
    pub config: Config,
    pub now: Time,
    pub seed: u64,
    cluster: &'a Cluster,
}

impl Parts<'_> {
    pub(crate) fn world(&self) -> Rc<World> {
        World::new(self.cluster.clone(), self.now, self.seed)
    }

    /// Where a policy or a configuration is on trial, all of its plugins are.
    pub(crate) fn is_on_trial(&self, plugin: &str) -> bool {
        self.plugins.is_empty() || self.plugins.iter().any(|it| it == plugin)
    }
}

impl<'a> Trial<'a> {
    pub(crate) fn parts(&self, cluster: &'a Cluster) -> Result<Parts<'a>> {
        let with = self.setups()?.with;
        let policy = match with.descheduling {
            Descheduling::Nothing => None,
            Descheduling::Rounds(policy) | Descheduling::Probe(policy) => Some(policy),
        };
        let now = self.now.map_or_else(|| cluster.default_now(), Time::from);
        let (host, plugins) = (self.host, self.plugins.clone());
        Ok(Parts { host, plugins, policy, config: with.config, now, seed: self.seed, cluster })
    }

    /// Gives up soon on a cluster that does not settle, as one does whose pods preempt each other.
    pub(crate) fn impatient(self) -> Self {
        Self { spare_events: 100, ..self }
    }

    pub(crate) fn has_scenario(&self) -> bool {
        self.scenario.is_some()
    }

    /// The findings of each seed, with no run without the subject to excuse any. It is for a guest thread.
    pub(crate) fn run_alone(&self, cluster: &Cluster) -> Result<Vec<Report>> {
        let steps = self.steps()?;
        let common = Common::new(self.for_question("the case"), cluster)?;
        common.each_seed((&steps).into(), Detail::Findings, |played| {
            Ok(ControlFlow::Continue(played.report))
        })
    }

    /// The first seed's run, with how each pod of the dump or its last replacement ends.
    pub(crate) fn run_to_fates(&self, dump: &Cluster) -> Result<(Report, BTreeMap<String, Fate>)> {
        on_guest_thread(|| {
            let (steps, common) =
                (self.steps()?, Common::new(self.for_question("the case"), dump)?);
            let played = common.play_seed((&steps).into(), Detail::Whole, self.seed)?;
            let api = played.simulation.api();
            let cluster = api.cluster().clone();
            let history = History::new(dump, &cluster, &played.simulation, &api, &steps);
            let ending = Ending::new(&history, None);
            let fates = dump.pod_ids().map(|pod| (dump.pod_key(pod), ending.fate(pod))).collect();
            Ok((played.report, fates))
        })
    }
}
