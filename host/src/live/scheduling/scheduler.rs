//! Schedules the pods that name a profile, on a mirror that follows the cluster.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Select, Sender};
use tokio::task::JoinHandle;

use super::binding::Binding;
use super::claims::{self, changed_by};
use super::client::{Client, Fault};
use super::metrics::AttemptResult;
use super::mirror::{Effect, Mirror, Name, Rebuild};
use super::pods::Outline;
use super::requests::{self, Notice, Reason, Subject};
use super::{Run, TICK};
use crate::Result;
use crate::cluster::PodId;
use crate::live::events::{Event, PodRef};
use crate::live::kinds;
use crate::live::lease::Term;
use crate::live::object::Object;
use crate::sandbox::Outgoing;
use crate::scheduler::{
    Bindings, Framework, Options, Outcome, Queue, Scheduled, Victims, pending_pods,
};
use crate::text::Plain;

/// No pod is tried while so many tasks wait to be sent, so that no choice grows old.
const MOST_OPEN_TASKS: usize = 128;
const PODS_PER_LOOK: usize = 16;
/// Changes to objects wake the pods that wait at most so often.
const CHORES: Duration = Duration::from_secs(1);
/// As in kube-scheduler, every pod is tried again after so long.
const FLUSH: Duration = Duration::from_mins(5);
/// A pod's back-off after an error doubles up to this, since it may be what crashes a plugin.
const LONGEST_BACK_OFF: Duration = Duration::from_mins(2);

/// A pod of ours that the API server has not bound.
pub(super) struct Pending {
    pub id: PodId,
    pub since: Instant,
    pub attempts: u32,
    errors: u32,
    /// Its back-off ends then.
    retry_at: Option<Instant>,
    told: Option<Notice>,
    pub binding: Option<Binding>,
}

/// Requests that are sent one after another.
pub(super) struct Task {
    pub purpose: Purpose,
    /// The mirror keeps its own state of these until the task has ended.
    pub assumed: Vec<Name>,
    /// It may wait for a provisioner, and so does not hold other pods up.
    pub is_slow: bool,
}

type Ended = (Task, Result<(), Fault>);

pub(super) enum Purpose {
    Bind(PodId),
    Preempt {
        pod: PodId,
        victims: Vec<String>,
    },
    Tell(PodId),
    /// With the object's key.
    Write(String),
}

pub(super) struct Scheduler<'a> {
    pub run: &'a Run<'a>,
    pub mirror: Mirror,
    pub queue: Queue,
    pub framework: Framework,
    pub client: Arc<Client>,
    pub pending: HashMap<String, Pending>,
    /// What plugins do not model, which is logged once.
    pub gaps: HashSet<String>,
    retries: BTreeSet<(Instant, String)>,
    ends: (Sender<Ended>, Receiver<Ended>),
    /// The latest task about each object, for which the next one waits.
    latest: HashMap<Name, JoinHandle<()>>,
    assumed: HashMap<Name, usize>,
    open_tasks: usize,
    slow_tasks: usize,
    /// A write may have happened that the cache does not show.
    is_in_doubt: bool,
    is_wake_due: bool,
    next_chores: Instant,
    next_flush: Instant,
}

impl<'a> Scheduler<'a> {
    pub fn start(run: &'a Run<'a>, mirror: Mirror, term: Option<&Term>) -> Result<Self> {
        let options = Options {
            victims: Victims::Terminate,
            bindings: Bindings::Confirmed,
            ..Options::default()
        };
        mirror.world.open_outbox();
        let (framework, now) = (mirror.start_plugins(run, options)?, Instant::now());
        let mut scheduler = Self {
            run,
            client: Arc::new(Client::new(run, &mirror, term)),
            mirror,
            queue: framework.queue(),
            framework,
            pending: HashMap::new(),
            gaps: HashSet::new(),
            retries: BTreeSet::new(),
            ends: crossbeam_channel::unbounded(),
            latest: HashMap::new(),
            assumed: HashMap::new(),
            open_tasks: 0,
            slow_tasks: 0,
            is_in_doubt: false,
            is_wake_due: false,
            next_chores: now,
            next_flush: now + FLUSH,
        };
        let pods = pending_pods(&scheduler.mirror.world.cluster());
        pods.into_iter().for_each(|pod| scheduler.enqueue(pod, None));
        Ok(scheduler)
    }

    /// Returns when nothing more may be sent, or when the mirror has to be made anew.
    pub fn run(mut self) {
        while !self.client.is_over()
            && !self.is_in_doubt
            && let Some(pods) = self.mirror.receive()
        {
            self.update_objects();
            pods.into_iter().for_each(|(key, pod)| self.notice_pod(&key, pod));
            while let Ok((task, outcome)) = self.ends.1.try_recv() {
                self.end(task, outcome);
            }
            self.keep_time();
            let is_slow = self.slow_tasks > 0 || self.framework.has_waiting_pods();
            let winds_down = match self.mirror.rebuild_need(&self.framework) {
                Rebuild::Overdue if is_slow => break,
                rebuild_need => rebuild_need > Rebuild::NotDue && !is_slow,
            };
            if winds_down && self.open_tasks == 0 && !self.has_unconfirmed_pods() {
                break;
            }
            let has_more = !winds_down && (0..PODS_PER_LOOK).all(|_| self.try_next_pod());
            self.carry_out_writes();
            if !has_more {
                let mut news = Select::new();
                news.recv(&self.mirror.changes);
                news.recv(&self.ends.1);
                _ = news.ready_timeout(TICK);
            }
        }
        self.finish();
    }

    /// What the next mirror is made from has to show all that this one has done.
    fn finish(mut self) {
        self.client.closed.cancel();
        let is_unconfirmed = self.has_unconfirmed_pods() || self.open_tasks + self.slow_tasks > 0;
        drop(self.ends.0);
        self.is_in_doubt |=
            self.ends.1.iter().filter(|(_, it)| matches!(it, Err(Fault::Unknown(_)))).count() > 0;
        if self.is_in_doubt || is_unconfirmed {
            self.mirror.cache.distrust();
        }
    }

    fn has_unconfirmed_pods(&self) -> bool {
        self.pending.values().any(|it| it.binding.is_some())
    }

    /// The objects whose state in the mirror is ahead of the cache's.
    pub fn assumed_objects(&self) -> HashSet<Name> {
        let (cluster, mut names) =
            (self.mirror.world.cluster(), HashSet::from_iter(self.assumed.keys().cloned()));
        self.framework
            .each_assumed_claim(|pod, undo| names.extend(changed_by(&cluster, pod, undo)));
        names
    }

    fn update_objects(&mut self) {
        self.carry_out_writes();
        if !self.mirror.is_outdated() {
            return;
        }
        let assumed = self.assumed_objects();
        let effect = self.mirror.update_objects(|name| assumed.contains(name));
        if effect == Effect::NodesChanged {
            self.framework.follow_nodes();
        }
        self.is_wake_due |= effect > Effect::Nothing;
    }

    fn keep_time(&mut self) {
        let now = Instant::now();
        while self.retries.first().is_some_and(|(at, _)| *at <= now)
            && let Some((at, key)) = self.retries.pop_first()
        {
            if let Some(pod) = self.pending.get_mut(&key).filter(|it| it.retry_at == Some(at)) {
                pod.retry_at = None;
                self.queue.add(pod.id);
            }
        }
        if now < self.next_chores {
            return;
        }
        self.next_chores = now + CHORES;
        self.queue.notice_time();
        if std::mem::take(&mut self.is_wake_due) || now >= self.next_flush {
            self.next_flush = now + FLUSH;
            self.queue.notice_change();
        }
        self.latest.retain(|_, task| !task.is_finished());
        self.run.metrics.queues(self.queue.pending(), self.retries.len());
        for denial in self.framework.runners().flat_map(|runner| runner.denials()) {
            if self.gaps.insert(denial.to_string()) {
                tracing::warn!("{denial}");
            }
        }
    }

    /// Takes in a pod that is not being bound, or whose binding has ended.
    pub fn set_pod(&mut self, key: &str, object: Option<&Object>) {
        let (world, earlier) = (self.mirror.world.clone(), self.mirror.find_pod(key));
        let is_like = earlier.zip(object).is_some_and(|(earlier, object)| {
            Outline::of(&world.cluster().pod_record(earlier).manifest.read())
                .is_like(&Outline::of(&object.json.read()))
        });
        // Our own word on a pod is no reason to try it again.
        if is_like && self.pending.contains_key(key) {
            return;
        }
        let was_pending = self.pending.remove(key).inspect(|it| self.queue.remove(it.id));
        let had_room = earlier.filter(|pod| world.cluster().active_node_of(*pod).is_some());
        let pod = self.mirror.set_pod(key, object);
        if !is_like {
            had_room.into_iter().for_each(|pod| self.queue.notice_departure(pod));
            let has_room = pod.filter(|pod| world.cluster().active_node_of(*pod).is_some());
            has_room.into_iter().for_each(|pod| self.queue.notice_arrival(pod));
        }
        pod.into_iter().for_each(|pod| self.enqueue(pod, was_pending.as_ref()));
    }

    /// A change to a pod does not end its back-off.
    fn enqueue(&mut self, id: PodId, earlier: Option<&Pending>) {
        let cluster = self.mirror.world.cluster();
        let record = cluster.pod_record(id);
        if !cluster.is_unscheduled(id)
            || record.is_terminating()
            || !self.framework.has_profile_for(id)
        {
            return;
        }
        let new = Pending {
            id,
            since: Instant::now(),
            attempts: 0,
            errors: 0,
            retry_at: None,
            told: None,
            binding: None,
        };
        let pending = match earlier.filter(|it| cluster.pod_record(it.id).uid == record.uid) {
            Some(&Pending { since, attempts, errors, retry_at, .. }) => {
                Pending { since, attempts, errors, retry_at, ..new }
            }
            None => new,
        };
        if pending.retry_at.is_none() {
            self.queue.add(id);
        }
        self.pending.insert(cluster.pod_key(id), pending);
    }

    /// None if the pod has since been bound, changed or deleted.
    pub fn pending_mut(&mut self, pod: PodId) -> Option<&mut Pending> {
        self.pending.get_mut(&self.mirror.world.cluster().pod_key(pod)).filter(|it| it.id == pod)
    }

    pub fn subject(&self, pod: PodId) -> Subject {
        let cluster = self.mirror.world.cluster();
        let record = cluster.pod_record(pod);
        let pod = PodRef {
            namespace: record.namespace.to_string(),
            name: record.name.to_string(),
            uid: record.uid.to_string(),
        };
        Subject { pod, profile: record.traits.scheduler_name.to_string() }
    }

    /// Whether one was tried.
    fn try_next_pod(&mut self) -> bool {
        if self.open_tasks >= MOST_OPEN_TASKS
            || self.client.time_to_act().is_none()
            || !self.mirror.plugins_are_up(self.run, &self.framework)
        {
            return false;
        }
        let started = Instant::now();
        let Some(Scheduled { pod, outcome, nominations, not_modelled, .. }) =
            self.queue.next_outcome()
        else {
            return false;
        };
        if !matches!(outcome, Outcome::Gated(_)) {
            self.run.metrics.algorithm_seconds.observe(started.elapsed().as_secs_f64());
            self.pending_mut(pod).into_iter().for_each(|it| it.attempts += 1);
        }
        nominations.into_iter().for_each(|it| self.preempt(pod, it.node, &it.victims));
        self.carry_out_writes();
        match outcome {
            Outcome::Placed(node) => {
                self.mirror.plugins_work();
                self.bind(pod, node, &not_modelled, started);
            }
            Outcome::Unschedulable(why) => {
                self.run.metrics.attempt(
                    &self.subject(pod).profile,
                    AttemptResult::Unschedulable,
                    started.elapsed(),
                );
                self.tell(pod, Reason::Unschedulable, why.message);
            }
            Outcome::Error(why) => self.fail(pod, why, started),
            // The API server has told a gated pod.
            Outcome::Gated(_) | Outcome::OtherScheduler => {}
        }
        true
    }

    /// Tells the pod, and tries it again later.
    pub fn fail(&mut self, pod: PodId, why: String, started: Instant) {
        let Subject { pod: reference, profile } = self.subject(pod);
        tracing::warn!("cannot schedule {}: {}", Plain(&reference.key()), Plain(&why));
        self.run.metrics.attempt(&profile, AttemptResult::Error, started.elapsed());
        self.back_off(pod);
        self.tell(pod, Reason::SchedulerError, why);
    }

    pub fn back_off(&mut self, pod: PodId) {
        let Some(pending) = self.pending_mut(pod) else { return };
        let at =
            Instant::now() + Duration::from_secs(1 << pending.errors.min(16)).min(LONGEST_BACK_OFF);
        (pending.errors, pending.retry_at) = (pending.errors + 1, Some(at));
        self.queue.remove(pod);
        self.retries.insert((at, self.mirror.world.cluster().pod_key(pod)));
    }

    fn tell(&mut self, pod: PodId, reason: Reason, message: String) {
        let node = self.framework.nominated_node(pod);
        let nominated_node =
            node.map(|it| self.mirror.world.cluster().node_record(it).name.to_string());
        let notice = Notice { reason, message, nominated_node };
        if self
            .pending_mut(pod)
            .is_none_or(|it| it.told.replace(notice.clone()).as_ref() == Some(&notice))
        {
            return;
        }
        let (client, subject) = (Arc::clone(&self.client), self.subject(pod));
        self.spawn_for(pod, Purpose::Tell(pod), async move {
            requests::tell(&client, &subject, &notice).await
        });
    }

    /// Sends what plugins have written.
    fn carry_out_writes(&mut self) {
        for write in self.mirror.world.take_outbox() {
            let client = Arc::clone(&self.client);
            match write {
                Outgoing::Event { pod, kind, reason, message } => {
                    let Subject { pod, profile } = self.subject(pod);
                    client.announce(
                        &pod,
                        Event {
                            kind,
                            reason: &reason,
                            action: "Scheduling",
                            note: &message,
                            controller: &profile,
                        },
                    );
                }
                Outgoing::Status { kind, namespace, name, status } => {
                    let Some(name) = self.mirror.name_of(&kind, &namespace, &name) else {
                        continue;
                    };
                    let task = Task {
                        purpose: Purpose::Write(name.1.clone()),
                        assumed: vec![name.clone()],
                        is_slow: false,
                    };
                    self.spawn(name.clone(), task, async move {
                        requests::set_status(&client, &name, status).await
                    });
                }
                // The devices count as taken until the watch shows that they are free.
                Outgoing::Deallocation { pod, claim } => {
                    let reference = self.subject(pod).pod;
                    let name = (kinds::DEVICE_CLAIM, format!("{}/{claim}", reference.namespace));
                    let purpose = Purpose::Write(name.1.clone());
                    self.spawn_for(pod, purpose, async move {
                        claims::deallocate(&client, &name, &reference).await
                    });
                    self.update_objects();
                }
            }
        }
    }

    pub fn spawn_for(
        &mut self,
        pod: PodId,
        purpose: Purpose,
        work: impl Future<Output = Result<(), Fault>> + Send + 'static,
    ) {
        let name = (kinds::POD, self.mirror.world.cluster().pod_key(pod));
        self.spawn(name, Task { purpose, assumed: Vec::new(), is_slow: false }, work);
    }

    /// Runs it after the earlier tasks about the same object.
    pub fn spawn(
        &mut self,
        about: Name,
        task: Task,
        work: impl Future<Output = Result<(), Fault>> + Send + 'static,
    ) {
        *(if task.is_slow { &mut self.slow_tasks } else { &mut self.open_tasks }) += 1;
        task.assumed.iter().for_each(|name| *self.assumed.entry(name.clone()).or_default() += 1);
        let (earlier, ends) = (self.latest.remove(&about), self.ends.0.clone());
        let running = self.run.session.runtime.spawn(async move {
            if let Some(earlier) = earlier {
                _ = earlier.await;
            }
            _ = ends.send((task, work.await));
        });
        self.latest.insert(about, running);
    }

    fn end(&mut self, task: Task, outcome: Result<(), Fault>) {
        *(if task.is_slow { &mut self.slow_tasks } else { &mut self.open_tasks }) -= 1;
        for name in task.assumed {
            if let Some(tasks @ 2..) = self.assumed.remove(&name) {
                self.assumed.insert(name, tasks - 1);
            }
        }
        match (task.purpose, outcome) {
            // Until the cluster has been listed again, the pod keeps its place.
            (Purpose::Bind(pod), Err(Fault::Unknown(why))) => {
                let key = self.mirror.world.cluster().pod_key(pod);
                if !std::mem::replace(&mut self.is_in_doubt, true) {
                    tracing::warn!(
                        "listing again, since {} may or may not be bound: {why}",
                        Plain(&key)
                    );
                }
            }
            (Purpose::Bind(pod), outcome) => self.end_binding(pod, outcome),
            (Purpose::Preempt { pod, victims }, Err(fault)) => {
                self.undo_preemption(pod, &victims, &fault)
            }
            (Purpose::Tell(pod), Err(fault)) => {
                self.pending_mut(pod).into_iter().for_each(|it| it.told = None);
                if fault.code() == Some(403) {
                    tracing::warn!("cannot set a pod's status: {fault}");
                }
            }
            (Purpose::Write(key), Err(fault)) => {
                tracing::warn!("cannot write {} for a plugin: {fault}", Plain(&key))
            }
            (_, Ok(())) => {}
        }
    }
}
