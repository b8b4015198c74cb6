//! Keeps the recent samples of a kind of metrics, which can be listed but not watched.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::api::Api;
use super::cache::Cache;
use super::kinds::Kind;
use super::list::list;
use super::object::Object;

/// Over so long, load-watcher too takes its averages and deviations.
const WINDOW: Duration = Duration::from_mins(15);
const LONGEST_PAUSE: Duration = Duration::from_mins(1);
/// Bounds the memory, however short the pauses are.
const MOST_SAMPLES: usize = 30;

pub(super) async fn sample(api: Api, kind: Kind, cache: Arc<Cache>, store: usize) {
    let (mut window, mut has_warned) = (VecDeque::new(), false);
    loop {
        match list(&api, &kind, |json| Object::parse(&kind, json).map(Arc::new)).await {
            Ok(listing) => {
                has_warned = false;
                window.push_back((Instant::now(), listing.items));
            }
            Err(_) if std::mem::replace(&mut has_warned, true) => {}
            Err(error) => tracing::warn!("cannot list {kind}, so plugins may lack usage: {error}"),
        }
        window.drain(..window.len().saturating_sub(MOST_SAMPLES));
        window.retain(|(taken, _)| taken.elapsed() < WINDOW);
        cache.set_samples(store, window.iter().flat_map(|(_, samples)| samples).cloned());
        tokio::time::sleep(cache.stale_after.min(LONGEST_PAUSE)).await;
    }
}
