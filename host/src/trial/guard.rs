//! Asks the scheduler before each eviction.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use super::controllers::{Controller, replacement_name};
use super::history::{Departure, Stage};
use super::rescheduler::Rescheduler;
use crate::cluster::{NodeId, PodId};
use crate::descheduler::{Descheduler, Guard};
use crate::sandbox::{Aim, Failure, World};
use crate::scheduler::{Config, Outcome};

impl<'a> Descheduler<'a> {
    /// Asks a scheduler with this configuration before each eviction, counting the room that
    /// earlier replacements took. An eviction is refused if the replacement would find no node
    /// without preempting, or would return to the same node when the aim is to move it.
    ///
    /// ```
    /// # use kubetrial::descheduler::{Descheduler, Policy};
    /// # let (host, policy) = (kubetrial::Host::new()?, Policy::default());
    /// let config = kubetrial::scheduler::Config::default();
    /// let descheduler = Descheduler::new(&host, &policy).guard(&config);
    /// # Ok::<(), kubetrial::Error>(())
    /// ```
    pub fn guard(self, config: &'a Config) -> Self {
        let host = self.host();
        self.guarded_by(Arc::new(move |world| {
            // The cycle's plugins must not see the replacements.
            let own = World::new(world.cluster().clone(), world.now(), world.seed());
            let mut rescheduler = Rescheduler::new(host, own, config)?;
            rescheduler.stage = Stage::Round(1);
            Ok(Rc::new(RefCell::new(rescheduler)))
        }))
    }
}

impl Guard for RefCell<Rescheduler> {
    fn check(&self, pod: PodId, aim: Aim) -> Result<(), String> {
        self.borrow().objection(pod, aim).map_or(Ok(()), Err)
    }

    fn evicted(&self, pod: PodId) {
        let mut rescheduler = self.borrow_mut();
        rescheduler.displace(pod, Departure::Evicted);
        rescheduler.schedule_untried();
    }

    fn failures(&self) -> Vec<Failure> {
        self.borrow().framework.failures()
    }
}

impl Rescheduler {
    fn objection(&self, pod: PodId, aim: Aim) -> Option<String> {
        let (controller, node) = {
            let cluster = self.world.cluster();
            // A pod that was pending may have preempted this one already.
            (Controller::of(cluster.pod_record(pod)), cluster.active_node_of(pod)?)
        };
        let outcome = match controller {
            Controller::Done | Controller::Bare => return None,
            Controller::PerNode => Outcome::Placed(node),
            Controller::Stateful => self.preview_again(pod, node),
            _ => self.preview_replacement(pod),
        };
        match outcome {
            Outcome::Placed(to) if to == node && aim == Aim::Move => {
                Some("its replacement would return to the same node".into())
            }
            Outcome::Placed(_) | Outcome::OtherScheduler => None,
            Outcome::Gated(why) | Outcome::Unschedulable(why) => {
                Some(format!("its replacement would stay pending: {}", why.message))
            }
            Outcome::Error(why) => Some(format!("its replacement could not be scheduled: {why}")),
        }
    }

    fn preview_replacement(&self, pod: PodId) -> Outcome {
        let draft = {
            let mut cluster = self.world.cluster_mut();
            let name = replacement_name(&cluster, pod);
            cluster.remove_pod(pod);
            cluster.add_replacement(pod, &name, self.world.now())
        };
        let outcome = self.framework.preview(draft).outcome;
        let mut cluster = self.world.cluster_mut();
        cluster.remove_pod(draft);
        cluster.restore_pod(pod);
        outcome
    }

    /// For a pod whose replacement has its name, which a draft would take from it.
    fn preview_again(&self, pod: PodId, node: NodeId) -> Outcome {
        self.world.cluster_mut().unbind(pod);
        let outcome = self.framework.preview(pod).outcome;
        self.world.cluster_mut().bind(pod, node);
        outcome
    }
}
