//! A thread with its own copy of the cluster and its own instance of each plugin.

use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use crossbeam_channel::Receiver;
use tokio_util::sync::CancellationToken;

use super::Settings;
use super::base::{Base, Bases};
use super::protocol::{Fault, Rejection, Request, Verb};
use super::routes::Job;
use crate::cluster::object::{ObjectError, Parsed};
use crate::cluster::{NodeId, PodId};
use crate::live::cache::Mark;
use crate::live::kinds;
use crate::live::object::Object;
use crate::sandbox::World;
use crate::scheduler::{Framework, Options};

/// A cluster never forgets a pod, so a worker's is replaced once it has taken in this many bytes of
/// them, and as many more for each pod that it began with as make replacing it worth the time.
const GARBAGE_BYTES: usize = 2 << 20;
const GARBAGE_BYTES_PER_POD: usize = 400;
/// What a pod costs beside its JSON.
const POD_BYTES: usize = 1000;

/// A cluster with running plugins.
pub(super) struct Worker {
    base: Arc<Base>,
    mark: Mark,
    world: Rc<World>,
    framework: Framework,
    garbage_bytes: usize,
    /// How much longer the plugins can run before one might pass its limit on total time.
    time_left: Duration,
}

/// Answers jobs until told to finish.
pub(super) fn work(
    settings: &Settings,
    bases: &Bases,
    jobs: &Receiver<Job>,
    finished: &CancellationToken,
) {
    let mut worker = None;
    while !finished.is_cancelled() {
        if let Ok(job) = jobs.recv_timeout(super::MAINTENANCE)
            && !job.reply.is_closed()
        {
            let answer = answer(settings, bases, &mut worker, job.verb, &job.body);
            drop(job.reply.send(answer));
        }
    }
}

fn answer(
    settings: &Settings,
    bases: &Bases,
    kept: &mut Option<Worker>,
    verb: Verb,
    body: &[u8],
) -> Result<Vec<u8>, Fault> {
    let request = Request::parse(body)?;
    let base = bases.for_request(&request)?;
    let mut worker = match kept
        .take()
        .filter(|worker| Arc::ptr_eq(&worker.base, &base) && !worker.is_worn())
    {
        Some(worker) => worker,
        None => Worker::start(settings, base).map_err(|error| Fault::Plugin(error.to_string()))?,
    };
    if !worker.catch_up(bases) {
        worker = Worker::start(settings, bases.renew()?)
            .map_err(|error| Fault::Plugin(error.to_string()))?;
    }
    let answer = worker.answer(bases, verb, &request);
    // After a failure the next request gets new instances.
    *kept = Some(worker).filter(|_| !matches!(answer, Err(Fault::Plugin(_))));
    answer
}

impl Worker {
    /// Fails if a plugin refuses its args.
    pub fn start(settings: &Settings, base: Arc<Base>) -> crate::Result<Self> {
        let world = World::new(base.cluster.clone(), SystemTime::now().into(), settings.seed);
        let options = Options { restarts: 0, ..Options::default() };
        let framework = Framework::for_queries(&settings.host, &world, &settings.config, options)?;
        if let Some(failure) = framework.runners().find_map(|runner| runner.fatal_failure()) {
            return Err(crate::Error::Plugin(Box::new(failure)));
        }
        let allowances = framework.runners().map(|runner| runner.plugin().limits.total_time / 2);
        let time_left = allowances.min().unwrap_or(Duration::MAX);
        Ok(Self { mark: base.mark, base, world, framework, garbage_bytes: 0, time_left })
    }

    fn is_worn(&self) -> bool {
        let allowed = GARBAGE_BYTES + self.base.cluster.pod_count() * GARBAGE_BYTES_PER_POD;
        self.garbage_bytes > allowed || self.time_left.is_zero()
    }

    /// False if the cache no longer knows what has changed.
    fn catch_up(&mut self, bases: &Bases) -> bool {
        let (is_new, changes) = (self.garbage_bytes == 0, bases.cache.pod_changes(&mut self.mark));
        for (key, pod) in changes.iter().flatten() {
            self.set_pod(key, pod.as_deref());
        }
        // These changes would only come again on the next copy.
        if is_new {
            self.garbage_bytes = 0;
        }
        changes.is_some()
    }

    fn set_pod(&mut self, key: &str, pod: Option<&Object>) {
        let earlier = self.world.cluster().pod(key).map(|pod| pod.id);
        if let Ok(earlier) = earlier {
            self.world.cluster_mut().remove_pod(earlier);
        }
        if let Some(pod) = pod
            && let Err(why) = self.add_pod(pod)
        {
            pod.warn_of_omission(&why);
        }
    }

    fn add_pod(&mut self, pod: &Object) -> Result<PodId, ObjectError> {
        self.garbage_bytes += pod.json.size() + POD_BYTES;
        match pod.parsed()? {
            Parsed::Pod(pod) => {
                let mut cluster = self.world.cluster_mut();
                let draft = cluster.draft(*pod);
                Ok(cluster.add_pod(draft))
            }
            _ => Err(ObjectError::Malformed("the Pod is not a pod".to_owned())),
        }
    }

    fn answer(&mut self, bases: &Bases, verb: Verb, request: &Request) -> Result<Vec<u8>, Fault> {
        let pod = self.add_pod(&request.pod).map_err(|why| Fault::Malformed(why.to_string()))?;
        self.world.cluster_mut().unbind(pod);
        self.world.set_now(SystemTime::now().into());
        let find = |name: &String| self.world.cluster().find_node(name);
        let nodes: Vec<_> = request.names.iter().map(find).collect();

        let started = Instant::now();
        let answer = match verb {
            Verb::Filter => self.filter(pod, &nodes).map(|verdicts| request.filtered(verdicts)),
            Verb::Prioritize => {
                let totals = self.score(pod, &nodes);
                totals.map(|totals| request.prioritized(totals, self.framework.max_total()))
            }
        };
        self.time_left = self.time_left.saturating_sub(started.elapsed());

        // The request's pod took the place of the cluster's pod of that name.
        let key = self.world.cluster().pod_key(pod);
        self.set_pod(&key, bases.cache.find(&kinds::POD, &key).as_deref());
        answer.map_err(Fault::Plugin)
    }

    fn filter(
        &self,
        pod: PodId,
        nodes: &[Option<NodeId>],
    ) -> Result<Vec<Option<Rejection>>, String> {
        let mut refusals = self.framework.filter_nodes(pod, &known(nodes))?.into_iter();
        let verdict = |node: &Option<NodeId>| match node {
            Some(_) => refusals.next()?.map(|refusal| Rejection {
                message: refusal.message,
                unresolvable: refusal.unresolvable,
            }),
            None => Some(Rejection {
                message: "node(s) were not known to kubetrial yet".to_owned(),
                unresolvable: true,
            }),
        };
        Ok(nodes.iter().map(verdict).collect())
    }

    fn score(&self, pod: PodId, nodes: &[Option<NodeId>]) -> Result<Vec<i64>, String> {
        let mut totals = self.framework.score_nodes(pod, &known(nodes))?.into_iter();
        Ok(nodes.iter().map(|node| node.and_then(|_| totals.next()).unwrap_or(0)).collect())
    }
}

fn known(nodes: &[Option<NodeId>]) -> Vec<NodeId> {
    nodes.iter().flatten().copied().collect()
}
