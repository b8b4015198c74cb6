//! The cluster that all workers start from. Each keeps its copy's pods up to date by itself, but a
//! change to anything else needs a new cluster, which is built once for all of them.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::protocol::{Fault, Request};
use crate::cluster::Cluster;
use crate::live::cache::{Cache, Mark, View};
use crate::live::object::Object;
use crate::live::{kinds, lock};

/// A build this quick is done while a request waits. A slower one is done in the background.
const QUICK: Duration = Duration::from_millis(100);
/// Background builds take at most one part in this many of a core's time.
const REST: u32 = 5;
/// A base is renewed well before the cache forgets the changes since.
const MOST_POD_CHANGES: u64 = 3000;

pub(super) struct Base {
    pub cluster: Cluster,
    pub mark: Mark,
    nodes: HashMap<String, Arc<Object>>,
    finished: Instant,
    took: Duration,
}

impl Base {
    fn build(view: &View) -> Result<Self, String> {
        let cluster = view.cluster().map_err(|error| error.to_string())?;
        let nodes = view
            .objects(&kinds::NODE)
            .iter()
            .map(|node| (node.key.clone(), node.clone()))
            .collect();
        Ok(Self {
            cluster,
            mark: view.mark,
            nodes,
            finished: Instant::now(),
            took: view.taken.elapsed(),
        })
    }

    fn is_outdated(&self, now: Mark) -> bool {
        (self.mark.listings, self.mark.other_changes) != (now.listings, now.other_changes)
            || now.pod_changes.saturating_sub(self.mark.pod_changes) > MOST_POD_CHANGES
    }

    fn agrees_on(&self, node: &Object) -> bool {
        self.nodes.get(&node.key).is_some_and(|ours| {
            ours.json.read() == node.json.read() || ours.fingerprint() == node.fingerprint()
        })
    }
}

pub(super) struct Bases {
    pub cache: Arc<Cache>,
    latest: Mutex<Arc<Base>>,
    building: Mutex<()>,
}

impl Bases {
    pub fn new(cache: Arc<Cache>) -> Result<Self, Fault> {
        let base = Base::build(&view(&cache)?).map_err(Fault::Stale)?;
        Ok(Self { cache, latest: Mutex::new(Arc::new(base)), building: Mutex::default() })
    }

    pub fn latest(&self) -> Arc<Base> {
        lock(&self.latest).clone()
    }

    /// To be called often, from a thread that answers no requests.
    pub fn maintain(&self) {
        let base = self.latest();
        if base.finished.elapsed() >= base.took * REST
            && let Err(fault) = self.renew()
        {
            tracing::debug!("{fault}");
        }
    }

    /// A base with every change so far.
    pub fn renew(&self) -> Result<Arc<Base>, Fault> {
        let _turn = lock(&self.building);
        if self.latest().is_outdated(self.now()?) {
            let base = Base::build(&view(&self.cache)?).map_err(Fault::Stale)?;
            *lock(&self.latest) = Arc::new(base);
        }
        Ok(self.latest())
    }

    /// A base that has the request's nodes: as they were sent, or by name if the cache has them.
    pub fn for_request(&self, request: &Request) -> Result<Arc<Base>, Fault> {
        let mut base = self.latest();
        let lacks = |name: &String| !base.nodes.contains_key(name);
        if base.is_outdated(self.now()?) && (base.took < QUICK || request.names.iter().any(lacks)) {
            base = self.renew()?;
        }
        if request.whole_nodes().all(|node| base.agrees_on(node)) {
            return Ok(base);
        }

        // kube-scheduler is ahead of us, or behind.
        let mut view = view(&self.cache)?;
        if let Some(nodes) = view.objects_mut(&kinds::NODE) {
            let all = nodes.drain(..).chain(request.whole_nodes().cloned());
            let by_name: HashMap<_, _> = all.map(|node| (node.key.clone(), node)).collect();
            nodes.extend(by_name.into_values());
        }
        Base::build(&view).map(Arc::new).map_err(Fault::Malformed)
    }

    fn now(&self) -> Result<Mark, Fault> {
        self.cache.check().map_err(|stale| Fault::Stale(stale.to_string()))
    }
}

fn view(cache: &Cache) -> Result<View, Fault> {
    cache.view().map_err(|stale| Fault::Stale(stale.to_string()))
}
