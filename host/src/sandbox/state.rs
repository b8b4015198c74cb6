//! What the host keeps beside one instance, and its checks on all that the guest hands over.

use std::cell::{Ref, RefCell};
use std::hash::BuildHasher;
use std::rc::Rc;
use std::time::Instant;

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use wasmtime::Result;

use super::lookups::Lookup;
use super::meter::{Charge, MemoryMeter, Stopwatch};
use super::script::Scripted;
use super::usage::Account;
use super::wasi::Wasi;
use super::{Failure, FailureKind, Grant, Limits, LogLevel, Point, Services, Trust, World, engine};
use crate::cluster::{Cluster, NodeId, NodeSet, PodId, Selector, Targets, Time};
use crate::text::shorten;

const TEXT_BYTES: usize = 1000;
/// With the bound on lists of ids, this bounds the time of one query.
const SELECTOR_BYTES: usize = 16 << 10;
const CACHED_SELECTORS: usize = 1024;
/// A list of ids may repeat some, but not be out of all proportion to the cluster.
const SPARE_IDS: usize = 4096;

/// Cuts a plugin's reason or note to a length that a report can hold for every pod.
pub(super) fn bounded(text: String) -> String {
    shorten(text, TEXT_BYTES)
}

/// What all instances of one configured plugin share.
pub(super) struct Context {
    pub name: String,
    pub instance_id: String,
    pub world: Rc<World>,
    pub services: Services,
    pub trust: Trust,
    pub limits: Limits,
    pub grants: Vec<Grant>,
    pub account: RefCell<Account>,
    pub scripted: Option<Scripted>,
}

impl Context {
    pub(super) fn has(&self, wanted: &Grant) -> bool {
        self.grants.iter().any(|given| given.covers(wanted))
    }

    pub(super) fn log(&self, level: LogLevel, message: &str) {
        self.account.borrow_mut().log(&self.name, level, message, self.limits.log_bytes);
    }
}

pub(super) struct State {
    pub context: Rc<Context>,
    /// Where the current call is. None while the instance starts.
    pub point: Option<Point>,
    pub memory: MemoryMeter,
    pub wasi: Wasi,
    /// The pods that it has asked to evict.
    pub tried: FxHashSet<PodId>,
    /// For a fake, how far its copy of the chain goes.
    pub chain_revision: Option<usize>,
    pub targets: Targets,
    pub writes_in_call: usize,
    random: fastrand::Rng,
    stopwatch: Stopwatch,
    handle_calls: u64,
    checked_at_tick: u64,
    selectors: FxHashMap<String, Rc<Selector>>,
}

impl State {
    pub(super) fn new(context: Rc<Context>) -> Self {
        let seed = FxBuildHasher.hash_one((context.world.seed(), &context.instance_id));
        Self {
            point: None,
            memory: MemoryMeter::new(context.limits.memory_bytes),
            random: fastrand::Rng::with_seed(seed),
            wasi: Wasi::default(),
            tried: FxHashSet::default(),
            chain_revision: None,
            targets: Targets::default(),
            writes_in_call: 0,
            stopwatch: Stopwatch::start(),
            handle_calls: 0,
            checked_at_tick: 0,
            selectors: FxHashMap::default(),
            context,
        }
    }

    pub(super) fn begin_call(&mut self, point: Option<Point>) {
        (self.point, self.writes_in_call) = (point, 0);
        self.wasi.begin_call();
        self.stopwatch = Stopwatch::start();
    }

    pub(super) fn end_call(&mut self) {
        self.flush_output();
        let time = self.stopwatch.own_time();
        let mut account = self.context.account.borrow_mut();
        account.calls += 1;
        account.handle_calls += std::mem::take(&mut self.handle_calls);
        account.time += time;
        account.longest_call = account.longest_call.max(time);
        account.memory_bytes = account.memory_bytes.max(self.memory.peak());
    }

    pub(super) fn check_deadline(&self) -> Result<()> {
        self.stopwatch.check(&self.context.limits, self.context.account.borrow().time)
    }

    /// Every import starts with this. Epochs alone would miss a long run of calls with no loop.
    pub(super) fn enter(&mut self) -> Result<()> {
        self.handle_calls += 1;
        let tick = engine::ticks();
        if std::mem::replace(&mut self.checked_at_tick, tick) == tick {
            return Ok(());
        }
        self.check_deadline()
    }

    pub(super) fn count(&self, lookup: Lookup) {
        self.context.account.borrow_mut().lookups.count(lookup);
    }

    /// Does work whose time is not the guest's own.
    pub(super) fn apart<T>(&mut self, charge: Charge, work: impl FnOnce() -> T) -> T {
        let started = Instant::now();
        let result = work();
        // A trusted plugin does not hang the host on purpose, and a slow filter must not get it blamed.
        let charge = if self.context.trust == Trust::Trusted { Charge::Excused } else { charge };
        self.stopwatch.charge(charge, started.elapsed());
        result
    }

    pub(super) fn cluster(&self) -> Ref<'_, Cluster> {
        self.context.world.cluster()
    }

    /// In whole seconds, live as in a trial, so that the clock does not tell which this is.
    pub(super) fn now(&self) -> Time {
        self.context.account.borrow_mut().reads_clock = true;
        self.context.world.now().whole_second()
    }

    pub(super) fn random(&mut self) -> &mut fastrand::Rng {
        self.context.world.note_random_choice();
        &mut self.random
    }

    /// A random number whose user has to tell the world if it decides anything.
    pub(super) fn unnoted_random(&mut self) -> u64 {
        self.random.u64(..)
    }

    /// Records something that the plugin tried and was refused. The plugin goes on.
    pub(super) fn deny(&self, message: &str) {
        let denial = Failure::new(&self.context.name, self.point, FailureKind::Denied, message);
        self.context.account.borrow_mut().deny(denial);
    }

    pub(super) fn require(&self, wanted: &Grant) -> Result<(), String> {
        if self.context.has(wanted) {
            return Ok(());
        }
        let message = bounded(format!("lacks the grant {wanted}; give it with --allow {wanted}"));
        self.deny(&message);
        Err(message)
    }

    pub(super) fn pod(&self, id: u32) -> Result<PodId> {
        check_id("pod", id as usize, self.cluster().pod_count()).map(|()| PodId(id))
    }

    pub(super) fn node(&self, id: u32) -> Result<NodeId> {
        check_id("node", id as usize, self.cluster().node_count()).map(|()| NodeId(id))
    }

    pub(super) fn pods(&self, ids: Vec<u32>) -> Result<Vec<PodId>> {
        check_ids("pod", &ids, self.cluster().pod_count())?;
        Ok(ids.into_iter().map(PodId).collect())
    }

    pub(super) fn nodes(&self, ids: Vec<u32>) -> Result<Vec<NodeId>> {
        check_ids("node", &ids, self.cluster().node_count())?;
        Ok(ids.into_iter().map(NodeId).collect())
    }

    pub(super) fn node_set(&self, words: Vec<u64>) -> Result<NodeSet> {
        NodeSet::from_words(words, self.cluster().node_count()).map_err(|id| forged("node", id))
    }

    /// Distinct pods, each of which passes a test. `what` completes "a pod that is not".
    pub(super) fn pods_that(
        &self,
        ids: Vec<u32>,
        what: &str,
        test: impl Fn(&Cluster, PodId) -> bool,
    ) -> Result<Vec<PodId>> {
        let (pods, cluster) = (self.pods(ids)?, self.cluster());
        if let Some(pod) = pods.iter().find(|pod| !test(&cluster, **pod)) {
            let key = cluster.pod_key(*pod);
            return Err(FailureKind::Invalid.stop(format!("named {key}, which is not {what}")));
        }
        let mut sorted = pods.clone();
        sorted.sort_unstable();
        match sorted.windows(2).find(|pair| pair[0] == pair[1]) {
            Some(pair) => {
                Err(FailureKind::Invalid.stop(format!("named {} twice", cluster.pod_key(pair[0]))))
            }
            None => Ok(pods),
        }
    }

    pub(super) fn pods_of_node(&self, ids: Vec<u32>, node: NodeId) -> Result<Vec<PodId>> {
        self.pods_that(ids, "on that node", |cluster, pod| {
            cluster.node_of(pod) == Some(node) && !cluster.is_removed(pod)
        })
    }

    pub(super) fn selector(&mut self, text: String) -> Result<Rc<Selector>, String> {
        if let Some(known) = self.selectors.get(&text) {
            return Ok(Rc::clone(known));
        }
        if text.len() > SELECTOR_BYTES {
            return Err(format!("a label selector may have at most {SELECTOR_BYTES} bytes"));
        }
        let selector = Rc::new(text.parse::<Selector>().map_err(|error| error.to_string())?);
        // Only small ones are kept, since a parsed selector is many times the size of its text.
        if text.len() <= TEXT_BYTES {
            if self.selectors.len() == CACHED_SELECTORS {
                self.selectors.clear();
            }
            self.selectors.insert(text, Rc::clone(&selector));
        }
        Ok(selector)
    }
}

fn forged(noun: &str, id: usize) -> wasmtime::Error {
    FailureKind::Invalid.stop(format!("used the {noun} id {id}, which the host never gave out"))
}

fn check_id(noun: &str, id: usize, count: usize) -> Result<()> {
    if id < count { Ok(()) } else { Err(forged(noun, id)) }
}

fn check_ids(noun: &str, ids: &[u32], count: usize) -> Result<()> {
    if ids.len() > 2 * count + SPARE_IDS {
        let message = format!("passed a list of {} {noun}s, in a cluster of {count}", ids.len());
        return Err(FailureKind::Flood.stop(message));
    }
    ids.iter().max().map_or(Ok(()), |highest| check_id(noun, *highest as usize, count))
}

pub(super) fn pod_ids(pods: impl IntoIterator<Item = PodId>) -> Vec<u32> {
    pods.into_iter().map(|pod| pod.0).collect()
}
