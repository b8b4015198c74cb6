//! Asks before each eviction what would become of the replacement, on a control plane of its own.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use super::READY_AFTER;
use super::actors::ControlPlane;
use super::actors::workloads::stateful_set;
use super::controllers::{ControllerKind, Inventory};
use super::log::{Cause, Removal};
use crate::claims;
use crate::cluster::{Draft, NodeId, PodId};
use crate::descheduler::{Descheduler, Guard};
use crate::sandbox::{self, Aim, Failure, Refusal};
use crate::scheduler::{Config, Outcome, Scheduled};

impl<'a> Descheduler<'a> {
    /// Asks admission and a scheduler with this configuration before each eviction, counting the
    /// room that earlier replacements and terminating pods take. An eviction is refused if the
    /// replacement would not be admitted, would preempt or find no node, or would return to the same
    /// node when the aim is to move it.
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
            let (own, inventory) = (world.fork(world.now()), Inventory::of(&world.cluster()));
            let mut plane = ControlPlane::new(host, config, own, inventory, READY_AFTER)?;
            plane.react();
            Ok(Rc::new(Lookahead { plane: RefCell::new(plane), later: Cell::new(None) }))
        }))
    }
}

struct Lookahead {
    plane: RefCell<ControlPlane>,
    /// The last pod's replacement, if that gets its node only once the pod has gone.
    later: Cell<Option<(Draft, NodeId)>>,
}

/// The state of the evicted pod while its replacement is scheduled.
#[derive(Clone, Copy, PartialEq)]
enum OldPod {
    Terminating,
    Gone,
}

impl Guard for Lookahead {
    fn check(&self, pod: PodId, aim: Aim) -> Result<(), Refusal> {
        self.later.take();
        self.objection(pod, aim).map_err(|why| Refusal::new(sandbox::Cause::Guard, why))
    }

    fn evicted(&self, pod: PodId) {
        let plane = &mut self.plane.borrow_mut();
        plane.api.delete(pod, Removal::Evicted, Cause::Eviction { cycle: 0, eviction: 0 });
        if let Some((draft, node)) =
            self.later.take().filter(|it| Some(it.1) != plane.api.pod(pod).node)
        {
            let next = plane.api.hold_room(draft, node);
            if !plane.api.pod_record(next).claims.is_empty() {
                plane.framework().bind_claims(next, node);
            }
        }
        plane.react_to_eviction();
    }

    fn failures(&self) -> Vec<Failure> {
        self.plane.borrow().framework().failures()
    }
}

impl Lookahead {
    fn objection(&self, pod: PodId, aim: Aim) -> Result<(), String> {
        let plane = &mut self.plane.borrow_mut();
        let (api, tracked) = (&plane.api, *plane.api.pod(pod));
        let controller = &api.controllers[tracked.controller];
        // A pod that was pending may have preempted this one already.
        let Some(from) = tracked.node.filter(|_| api.is_active(pod)) else { return Ok(()) };
        let comes_at_once = match controller.kind {
            ControllerKind::BarePod => return Ok(()),
            ControllerKind::DaemonSet if !controller.daemon_set.nodes.contains(from) => {
                return Err("its DaemonSet would not make it again".into());
            }
            ControllerKind::StatefulSet | ControllerKind::DaemonSet | ControllerKind::StaticPod => {
                false
            }
            ControllerKind::Job => false,
            _ => api.pod_record(pod).traits.termination_grace_seconds > 0,
        };
        let early = comes_at_once.then(|| plane.preview(pod, OldPod::Terminating).ok()).flatten();
        let victims = early.iter().flat_map(|(_, it)| &it.nominations).flat_map(|it| &it.victims);
        if let Some(victim) =
            victims.copied().find(|it| plane.api.cluster().pod_record(*it).is_active())
        {
            let victim = plane.api.cluster().pod_key(victim);
            return Err(format!("its replacement would preempt {victim}"));
        }
        let outcome = match early.map(|(_, scheduled)| scheduled.outcome) {
            Some(outcome) if !matches!(outcome, Outcome::Unschedulable(_)) => outcome,
            _ => {
                let (draft, Scheduled { outcome, .. }) = plane.preview(pod, OldPod::Gone)?;
                if let Outcome::Placed(node) = outcome {
                    self.later.set(Some((draft, node)));
                }
                outcome
            }
        };
        match outcome {
            Outcome::Placed(to) if to == from && aim == Aim::Move => {
                Err("its replacement would return to the same node".into())
            }
            Outcome::Placed(_) | Outcome::OtherScheduler => Ok(()),
            Outcome::Gated(why) | Outcome::Unschedulable(why) => {
                Err(format!("its replacement would stay pending: {}", why.message))
            }
            Outcome::Error(why) => Err(format!("its replacement could not be scheduled: {why}")),
        }
    }
}

impl ControlPlane {
    /// Makes a pod's replacement, asks where it would go, and takes it away again.
    fn preview(&mut self, pod: PodId, old: OldPod) -> Result<(Draft, Scheduled), String> {
        let api = &mut self.api;
        let (id, record) = (api.pod(pod).controller, api.pod_record(pod).clone());
        let template = match api.controllers[id].kind {
            ControllerKind::StatefulSet => {
                stateful_set::template_for(&api.controllers[id], &record.name)
            }
            _ => api.controllers[id].template,
        };
        let freed = (old == OldPod::Gone).then_some(&record);
        freed.into_iter().for_each(|record| api.admission.release(record));
        let admitted = api.admit(id, template, &api.identity_of(pod), Some(pod));
        freed.into_iter().for_each(|record| api.admission.charge(record));
        let (draft, _) =
            admitted.map_err(|why| format!("its replacement would not be admitted: {why}"))?;

        let (world, now) = (Rc::clone(&api.world), api.now());
        let mut cluster = world.cluster_mut();
        let objects = cluster.checkpoint();
        cluster.remove_pod(pod);
        let terminating = (old == OldPod::Terminating).then(|| cluster.add_terminating(pod, now));
        if old == OldPod::Gone {
            claims::release(&mut cluster, pod);
        }
        let new = cluster.add_pod(draft.clone());
        let named = cluster.node_of(new);
        drop(cluster);
        api.make_claims(new, id);
        let scheduled = match named {
            Some(node) => Scheduled::placed(new, node),
            None => self.framework().preview(new),
        };
        let mut cluster = world.cluster_mut();
        terminating.into_iter().chain([new]).for_each(|it| cluster.remove_pod(it));
        cluster.reinstate_pod(pod);
        cluster.roll_back(objects);
        Ok((draft, scheduled))
    }
}
