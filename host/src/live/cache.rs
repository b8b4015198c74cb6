//! A copy of some kinds of the cluster's objects, which knows whether it can be trusted.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender};
use rayon::prelude::*;
use tokio::sync::watch;
use tokio::task::JoinSet;

use super::api::ApiError;
use super::kinds::{self, Kind};
use super::lock;
use super::object::Object;
use super::sampling::sample;
use super::session::Session;
use super::watch::follow;
use crate::cluster::object::ObjectError;
use crate::cluster::{Builder, Cluster};

/// A reader that is more pod changes behind than this starts again from a whole view.
const JOURNAL_LENGTH: usize = 10_000;
/// So does a follower that is so many changes behind.
const MOST_UNREAD: usize = 200_000;
/// How often the log repeats why the cache is stale.
const REMINDER: Duration = Duration::from_secs(30);

/// Why the cache must not be acted on.
#[derive(Clone, Debug, thiserror::Error)]
pub(super) enum Stale {
    #[error("{0} has not been listed yet")]
    Listing(Kind),
    #[error("cannot follow {0}: {1}")]
    Broken(Kind, ApiError),
    #[error("the watch of {0} has fallen behind")]
    Behind(Kind),
}

pub(super) enum Health {
    Listing,
    /// Every change up to this moment has arrived.
    CompleteAt(Instant),
    Broken(ApiError),
}

struct Store {
    kind: Kind,
    health: Health,
    /// Whether it is one of metrics, which have been asked for at least once.
    has_samples: bool,
    objects: BTreeMap<String, Arc<Object>>,
}

/// A moment in the cache's history.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Mark {
    /// Grows whenever a kind is listed anew.
    pub listings: u64,
    /// Grows with each change to anything but a pod.
    pub other_changes: u64,
    pub pod_changes: u64,
}

struct State {
    stores: Vec<Store>,
    mark: Mark,
    /// The keys of the pods that changed last, oldest first.
    journal: VecDeque<String>,
    follower: Option<Sender<Change>>,
}

/// What a follower is told.
pub(super) enum Change {
    Pod(PodChange),
    /// With the object's key.
    Other(Kind, String),
    Samples,
}

impl State {
    fn tell(&mut self, change: impl FnOnce() -> Change) {
        self.follower =
            self.follower.take().filter(|it| it.len() < MOST_UNREAD && it.send(change()).is_ok());
    }

    fn find(&self, kind: &Kind, key: &str) -> Option<Arc<Object>> {
        self.stores.iter().find(|store| store.kind == *kind)?.objects.get(key).cloned()
    }
}

/// All objects at one moment.
pub(super) struct View {
    pub kinds: Vec<(Kind, Vec<Arc<Object>>)>,
    pub mark: Mark,
    pub taken: Instant,
}

impl View {
    pub fn objects(&self, kind: &Kind) -> &[Arc<Object>] {
        self.kinds.iter().find(|(known, _)| known == kind).map_or(&[], |(_, objects)| objects)
    }

    pub fn objects_mut(&mut self, kind: &Kind) -> Option<&mut Vec<Arc<Object>>> {
        self.kinds.iter_mut().find(|(known, _)| known == kind).map(|(_, objects)| objects)
    }

    /// The cluster that plugins see. It shares the objects' bytes with the cache.
    ///
    /// The API server takes pods that are past our limits. Such a pod is left out, or whoever may
    /// create one could stop all work.
    pub fn cluster(&self) -> Result<Cluster, ObjectError> {
        let mut builder = Builder::default();
        for (kind, objects) in &self.kinds {
            builder.note_listed(kind.in_cluster());
            // In batches, because a parsed pod is far larger than what the builder keeps of it.
            for batch in objects.chunks(4096) {
                let parsed = batch.par_iter().map(|object| object.parsed());
                for (object, parsed) in batch.iter().zip(parsed.collect::<Vec<_>>()) {
                    match parsed {
                        Err(why) if *kind == kinds::POD => object.warn_of_omission(&why),
                        parsed => builder.add(parsed?),
                    }
                }
            }
        }
        Ok(builder.finish())
    }
}

/// A pod's key with what it is now, or `None` if it has gone.
pub(super) type PodChange = (String, Option<Arc<Object>>);

pub(super) struct Cache {
    state: Mutex<State>,
    pub stale_after: Duration,
    health_changed: watch::Sender<()>,
    /// Tells the watches to list again.
    pub distrusted: watch::Sender<()>,
}

/// The tasks that fill a cache. They end when this is dropped.
pub(super) struct Watches {
    pub cache: Arc<Cache>,
    _tasks: JoinSet<()>,
}

impl Watches {
    pub fn start(session: &Session, kinds: &[Kind], stale_after: Duration) -> Self {
        let cache = Arc::new(Cache::new(kinds, stale_after));
        let mut tasks = JoinSet::new();
        for (store, kind) in kinds.iter().enumerate() {
            let (api, kind, cache) = (session.api.clone(), kind.clone(), cache.clone());
            match kind.can_be_watched() {
                true => tasks.spawn_on(follow(api, kind, cache, store), session.runtime.handle()),
                false => tasks.spawn_on(sample(api, kind, cache, store), session.runtime.handle()),
            };
        }
        Self { cache, _tasks: tasks }
    }
}

impl Cache {
    fn new(kinds: &[Kind], stale_after: Duration) -> Self {
        let store = |kind: &Kind| Store {
            kind: kind.clone(),
            health: Health::Listing,
            has_samples: false,
            objects: BTreeMap::new(),
        };
        let stores = kinds.iter().map(store).collect();
        Self {
            state: Mutex::new(State {
                stores,
                mark: Mark::default(),
                journal: VecDeque::new(),
                follower: None,
            }),
            stale_after,
            health_changed: watch::Sender::new(()),
            distrusted: watch::Sender::new(()),
        }
    }

    /// The present moment, if the cache can be trusted.
    pub fn check(&self) -> Result<Mark, Stale> {
        self.judge(&lock(&self.state))
    }

    fn judge(&self, state: &State) -> Result<Mark, Stale> {
        let mut verdict = Ok(state.mark);
        for Store { kind, health, has_samples, .. } in &state.stores {
            match health {
                // Plugins can do without metrics, and old samples are dropped.
                _ if *has_samples => {}
                Health::Broken(error) => return Err(Stale::Broken(kind.clone(), error.clone())),
                Health::Listing => verdict = Err(Stale::Listing(kind.clone())),
                Health::CompleteAt(moment) if moment.elapsed() > self.stale_after => {
                    verdict = Err(Stale::Behind(kind.clone()));
                }
                Health::CompleteAt(_) => {}
            }
        }
        verdict
    }

    /// Waits until the cache can be trusted, or has a fault for which `give_up` is true.
    pub async fn synced(
        &self,
        give_up: impl Fn(&ApiError) -> bool,
    ) -> Result<(), (Kind, ApiError)> {
        let (mut changed, mut told) = (self.health_changed.subscribe(), None::<Instant>);
        loop {
            match self.check() {
                Ok(_) => return Ok(()),
                Err(Stale::Broken(kind, error)) if give_up(&error) => return Err((kind, error)),
                Err(Stale::Listing(_)) => {}
                Err(_) if told.is_some_and(|told| told.elapsed() < REMINDER) => {}
                Err(stale) => {
                    tracing::warn!("waiting for the cache: {stale}");
                    told = Some(Instant::now());
                }
            }
            let _ = changed.changed().await;
        }
    }

    pub fn view(&self) -> Result<View, Stale> {
        self.view_of(&lock(&self.state))
    }

    /// A view, and each change after it in order. They end when a kind is listed again.
    pub fn follow(&self) -> Result<(View, Receiver<Change>), Stale> {
        let (mut state, (sender, changes)) = (lock(&self.state), crossbeam_channel::unbounded());
        state.follower = Some(sender);
        Ok((self.view_of(&state)?, changes))
    }

    fn view_of(&self, state: &State) -> Result<View, Stale> {
        let mark = self.judge(state)?;
        let copy = |store: &Store| (store.kind.clone(), store.objects.values().cloned().collect());
        let known = state.stores.iter().filter(|it| !it.has_samples || !it.objects.is_empty());
        Ok(View { kinds: known.map(copy).collect(), mark, taken: Instant::now() })
    }

    pub fn find(&self, kind: &Kind, key: &str) -> Option<Arc<Object>> {
        lock(&self.state).find(kind, key)
    }

    /// The pods that changed since a mark, which is moved on past them. `None` if that is no longer known.
    pub fn pod_changes(&self, since: &mut Mark) -> Option<Vec<PodChange>> {
        let state = lock(&self.state);
        if since.listings != state.mark.listings {
            return None;
        }
        let count = usize::try_from(state.mark.pod_changes - since.pod_changes).ok()?;
        let keys: BTreeSet<_> =
            state.journal.range(state.journal.len().checked_sub(count)?..).collect();
        since.pod_changes = state.mark.pod_changes;
        Some(keys.into_iter().map(|key| (key.clone(), state.find(&kinds::POD, key))).collect())
    }

    /// Makes the cache stale until everything has been listed again.
    pub fn distrust(&self) {
        let mut state = lock(&self.state);
        state.stores.iter_mut().for_each(|store| store.health = Health::Listing);
        self.distrusted.send_replace(());
    }

    /// Takes word from a store's watch, unless the cache was distrusted since that last looked.
    pub fn report(&self, store: usize, health: Health, distrusted: &watch::Receiver<()>) {
        let mut state = lock(&self.state);
        if !distrusted.has_changed().unwrap_or(true) {
            state.stores[store].health = health;
            self.health_changed.send_replace(());
        }
    }

    pub fn replace(&self, store: usize, objects: Vec<Object>) {
        let objects = objects.into_iter().map(|object| (object.key.clone(), Arc::new(object)));
        let objects = objects.collect();
        let mut state = lock(&self.state);
        state.stores[store].objects = objects;
        state.mark.listings += 1;
        state.follower = None;
    }

    /// Replaces the samples of a kind of metrics, of which an object may have many.
    pub fn set_samples(&self, store: usize, samples: impl Iterator<Item = Arc<Object>>) {
        let numbered = samples.enumerate().map(|(number, sample)| (number.to_string(), sample));
        let (objects, mut state) = (numbered.collect(), lock(&self.state));
        (state.stores[store].objects, state.stores[store].has_samples) = (objects, true);
        state.mark.other_changes += 1;
        state.tell(|| Change::Samples);
        self.health_changed.send_replace(());
    }

    /// Stores an object under its key, or with `None` removes it.
    pub fn update(&self, store: usize, key: String, object: Option<Arc<Object>>) {
        let mut state = lock(&self.state);
        let Store { kind, objects, .. } = &mut state.stores[store];
        let before = match &object {
            Some(object) => objects.insert(key.clone(), object.clone()),
            None => objects.remove(&key),
        };
        if *kind == kinds::POD {
            if state.journal.len() == JOURNAL_LENGTH {
                state.journal.pop_front();
            }
            state.tell(|| Change::Pod((key.clone(), object)));
            state.journal.push_back(key);
            state.mark.pod_changes += 1;
        } else if before.map(|old| old.fingerprint()) != object.map(|new| new.fingerprint()) {
            let kind = kind.clone();
            state.tell(|| Change::Other(kind, key));
            state.mark.other_changes += 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pod(name: &str) -> Arc<Object> {
        let json = format!(r#"{{"metadata": {{"namespace": "n", "name": "{name}"}}}}"#);
        Arc::new(Object::parse(&kinds::POD, &json).unwrap())
    }

    #[test]
    fn it_is_trusted_only_while_every_kind_was_lately_complete() {
        let cache = Cache::new(&[kinds::POD, kinds::NODE], Duration::from_secs(5));
        let distrusted = cache.distrusted.subscribe();
        let complete = |ago| Health::CompleteAt(Instant::now() - Duration::from_secs(ago));
        cache.report(0, complete(0), &distrusted);
        assert!(matches!(cache.check(), Err(Stale::Listing(kind)) if kind == kinds::NODE));
        cache.report(1, complete(6), &distrusted);
        assert!(matches!(cache.view(), Err(Stale::Behind(_))));
        cache.report(1, complete(0), &distrusted);
        assert!(cache.check().is_ok());

        cache.distrust();
        (0..2).for_each(|store| cache.report(store, complete(0), &distrusted));
        assert!(cache.check().is_err(), "word from before the distrust must not count");
    }

    #[test]
    fn a_reader_gets_each_changed_pod_once_or_is_told_to_start_again() {
        let cache = Cache::new(&[kinds::POD], Duration::MAX);
        let mut mark = Mark::default();
        cache.update(0, "n/a".into(), Some(pod("a")));
        cache.update(0, "n/b".into(), Some(pod("b")));
        cache.update(0, "n/a".into(), None);
        let changes = cache.pod_changes(&mut mark).unwrap();
        let changes: Vec<_> = changes.iter().map(|(key, pod)| (&**key, pod.is_some())).collect();
        assert_eq!(changes, [("n/a", false), ("n/b", true)]);
        assert!(cache.pod_changes(&mut mark).unwrap().is_empty());

        (0..=JOURNAL_LENGTH).for_each(|_| cache.update(0, "n/a".into(), None));
        assert!(cache.pod_changes(&mut mark).is_none());
    }
}
