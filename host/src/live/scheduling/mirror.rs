//! The cluster that plugins see, kept like the cache.
//!
//! Pods follow the watch change by change. Anything else is taken from the cache as it is by then,
//! so that an object never goes back to an earlier state.

use std::collections::HashSet;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use crossbeam_channel::{Receiver, TryRecvError};
use itertools::Itertools;

use super::Run;
use crate::cluster::object::Parsed;
use crate::cluster::{self, NodeId, PodId};
use crate::live::cache::{Cache, Change, PodChange};
use crate::live::kinds::{self, Kind};
use crate::live::object::Object;
use crate::sandbox::World;
use crate::scheduler::{Framework, Options};
use crate::text::{Plain, count};
use crate::{Error, Result};

/// A cluster never forgets what it has held, so a mirror is rebuilt once it has taken in this many bytes,
/// and half as many as it began with.
const GARBAGE_BYTES: usize = 16 << 20;
/// What a change costs beside its JSON.
const CHANGE_BYTES: usize = 1000;
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

/// An object, by its key in the cache.
pub(super) type Name = (Kind, String);

/// What changes to nodes and other objects can mean for a pod that waits.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Effect {
    Nothing,
    MayHelp,
    NodesChanged,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Rebuild {
    NotDue,
    Due,
    /// It cannot wait for a good moment any longer.
    Overdue,
}

pub(super) struct Mirror {
    pub world: Rc<World>,
    pub cache: Arc<Cache>,
    pub changes: Receiver<Change>,
    /// How often the cache had been listed when this was made.
    pub listings: u64,
    kinds: Vec<Kind>,
    /// Those that may differ from the cache's.
    outdated: HashSet<Name>,
    /// How many changes to objects the cluster had logged when this last looked.
    seen: usize,
    garbage_bytes: usize,
    allowed_bytes: usize,
    /// Measured use is read only when a cluster is made.
    has_old_samples: bool,
    /// When the plugins that have crashed are started again.
    restart_at: Option<Instant>,
    pause: Duration,
}

impl Mirror {
    /// None if the cache has gone stale again.
    pub fn of(cache: &Arc<Cache>, seed: u64) -> Result<Option<Self>> {
        let Ok((view, changes)) = cache.follow() else { return Ok(None) };
        let cluster = view.cluster().map_err(|error| Error::System(error.to_string()))?;
        let bytes: usize = view
            .kinds
            .iter()
            .flat_map(|(_, all)| all)
            .map(|it| it.json.size() + CHANGE_BYTES)
            .sum();
        Ok(Some(Self {
            seen: cluster.changed_objects().len(),
            world: World::new(cluster, SystemTime::now().into(), seed),
            cache: Arc::clone(cache),
            changes,
            listings: view.mark.listings,
            kinds: view.kinds.into_iter().map(|(kind, _)| kind).collect(),
            outdated: HashSet::new(),
            garbage_bytes: 0,
            allowed_bytes: GARBAGE_BYTES + bytes / 2,
            has_old_samples: false,
            restart_at: None,
            pause: FIRST_PAUSE,
        }))
    }

    /// A plugin that crashes is started again only by [`Self::plugins_are_up`].
    pub fn start_plugins(&self, run: &Run, options: Options) -> Result<Framework> {
        let (settings, options) = (run.settings, Options { restarts: 0, ..options });
        let framework = Framework::new(&settings.host, &self.world, &settings.config, options)?;
        if let Some(failure) = framework.runners().find_map(|runner| runner.fatal_failure()) {
            return Err(Error::Plugin(Box::new(failure)));
        }
        let cluster = self.world.cluster();
        let (nodes, pods) =
            (count(cluster.node_count(), "node"), count(cluster.pod_count(), "pod"));
        if run.has_worked {
            tracing::debug!("following {nodes} and {pods}");
        } else {
            framework.warnings().iter().for_each(|it| tracing::warn!("{}", Plain(it)));
            tracing::info!("following {nodes} and {pods}");
        }
        Ok(framework)
    }

    /// Starts crashed plugins again once their pause is over. It doubles until [`Self::plugins_work`].
    pub fn plugins_are_up(&mut self, run: &Run, framework: &Framework) -> bool {
        let crashes = framework.runners().filter_map(|runner| runner.fatal_failure()).collect_vec();
        match self.restart_at {
            _ if crashes.is_empty() => return true,
            Some(at) if at <= Instant::now() => {
                framework.runners().for_each(|runner| runner.revive());
                self.restart_at = None;
                return true;
            }
            Some(_) => {}
            None => {
                for failure in crashes {
                    tracing::warn!("{failure}; it is started again in {:?}", self.pause);
                    run.metrics.crashed(&failure.plugin);
                }
                self.restart_at = Some(Instant::now() + self.pause);
                self.pause = LONGEST_PAUSE.min(self.pause * 2);
            }
        }
        false
    }

    pub fn plugins_work(&mut self) {
        self.pause = FIRST_PAUSE;
    }

    pub fn rebuild_need(&self, framework: &Framework) -> Rebuild {
        let of_plugins = framework.runners().map(|runner| runner.share_of_totals_used());
        let share =
            of_plugins.fold(self.garbage_bytes as f64 / self.allowed_bytes as f64 / 2.0, f64::max);
        match share {
            0.8.. => Rebuild::Overdue,
            0.5.. => Rebuild::Due,
            _ if self.has_old_samples => Rebuild::Due,
            _ => Rebuild::NotDue,
        }
    }

    /// The changes to pods that have come. None if the cache is stale, or no longer tells of changes.
    pub fn receive(&mut self) -> Option<Vec<PodChange>> {
        let mut pods = Vec::new();
        for _ in 0..=self.changes.len() {
            match self.changes.try_recv() {
                Ok(Change::Pod(change)) => pods.push(change),
                Ok(Change::Other(kind, key)) => _ = self.outdated.insert((kind, key)),
                Ok(Change::Samples) => self.has_old_samples = true,
                Err(TryRecvError::Empty) => break,
                Err(TryRecvError::Disconnected) => return None,
            }
        }
        self.world.set_now(SystemTime::now().into());
        self.cache.check().is_ok().then_some(pods)
    }

    /// None for a kind that is not watched.
    pub fn name_of(&self, kind: &cluster::Kind, namespace: &str, name: &str) -> Option<Name> {
        let kind = self.kinds.iter().find(|it| kind.names(&it.in_cluster()))?;
        Some((
            kind.clone(),
            if namespace.is_empty() { name.into() } else { format!("{namespace}/{name}") },
        ))
    }

    /// Whether any node or other object may differ from the cache's, by its change or by a plugin's.
    pub fn is_outdated(&mut self) -> bool {
        let cluster = self.world.cluster();
        let changed = cluster.changed_objects()[self.seen..].iter();
        let changed =
            changed.filter_map(|it| self.name_of(&it.kind, &it.namespace, &it.name)).collect_vec();
        self.garbage_bytes += changed.len() * CHANGE_BYTES;
        self.outdated.extend(changed);
        self.seen = cluster.changed_objects().len();
        !self.outdated.is_empty()
    }

    /// Makes those like the cache's, but for the ones that hold a change which it has yet to show.
    pub fn update_objects(&mut self, is_assumed: impl Fn(&Name) -> bool) -> Effect {
        let (mut effect, mut nodes, mut gone) = (Effect::Nothing, Vec::new(), Vec::new());
        let world = Rc::clone(&self.world);
        let mut cluster = world.cluster_mut();
        for (kind, key) in self.outdated.extract_if(|it| !is_assumed(it)).collect_vec() {
            let (namespace, name) = key.split_once('/').unwrap_or(("", &key));
            let earlier = cluster.find_object(&kind.in_cluster(), namespace, name);
            let object = self.cache.find(&kind, &key);
            if earlier == object.as_ref().map(|it| it.json.read()) {
                continue;
            }
            let is_modified = earlier.is_some() && object.is_some();
            match object.and_then(|it| self.parse(&it)) {
                Some(Parsed::Node(node)) => nodes.push(*node),
                None if kind == kinds::NODE => gone.extend(cluster.find_node(name)),
                Some(Parsed::Other(other)) => cluster.add_other(*other),
                _ => _ = cluster.remove_other(&kind.in_cluster(), namespace, name),
            }
            // These change with nearly every pod, and only in what no plugin keeps or waits for.
            if is_modified
                && [kinds::BUDGET, kinds::REPLICA_SET, kinds::STATEFUL_SET].contains(&kind)
            {
                continue;
            }
            effect = Effect::MayHelp;
            if ![kinds::NODE, kinds::CLAIM, kinds::VOLUME, kinds::DEVICE_CLAIM].contains(&kind) {
                cluster.begin_generation();
            }
        }
        self.seen = cluster.changed_objects().len();
        if nodes.is_empty() && gone.is_empty() {
            return effect;
        }
        if !gone.is_empty() {
            cluster.remove_nodes(&gone);
        }
        let known = cluster.node_count();
        cluster.put_nodes(nodes);
        let has_new_nodes = cluster.node_count() > known;
        drop(cluster);
        if has_new_nodes {
            self.count_pods_on_new_nodes();
        }
        Effect::NodesChanged
    }

    /// A node may be heard of after its pods, or come again under its old name.
    fn count_pods_on_new_nodes(&mut self) {
        let mut cluster = self.world.cluster_mut();
        let is_gone = |node: NodeId| !cluster.has_node(node);
        let strays = cluster
            .pod_ids()
            .filter(|pod| cluster.is_elsewhere(*pod) || cluster.node_of(*pod).is_some_and(is_gone));
        for pod in strays.collect_vec() {
            if let Ok(Parsed::Pod(pod)) = Parsed::parse(cluster.pod_json(pod), None) {
                let draft = cluster.draft(*pod);
                if cluster.find_node(&draft.node_name).is_some() {
                    self.garbage_bytes += CHANGE_BYTES;
                    cluster.add_pod(draft);
                }
            }
        }
    }

    fn parse(&mut self, object: &Object) -> Option<Parsed> {
        self.garbage_bytes += object.json.size() + CHANGE_BYTES;
        object.parsed().inspect_err(|why| object.warn_of_omission(why)).ok()
    }

    pub fn find_pod(&self, key: &str) -> Option<PodId> {
        let (namespace, name) = key.split_once('/')?;
        self.world.cluster().find_pod(namespace, name)
    }

    /// Puts a pod in the place of the one that has its name, under a new id.
    pub fn set_pod(&mut self, key: &str, pod: Option<&Object>) -> Option<PodId> {
        if let Some(earlier) = self.find_pod(key) {
            self.world.cluster_mut().remove_pod(earlier);
        }
        let Parsed::Pod(pod) = self.parse(pod?)? else { return None };
        let mut cluster = self.world.cluster_mut();
        let draft = cluster.draft(*pod);
        Some(cluster.add_pod(draft))
    }
}
