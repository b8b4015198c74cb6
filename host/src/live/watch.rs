//! Keeps one kind of the cache up to date.
//!
//! A silent watch may be idle or dead. So each watch is short, and the server's ending it on time is
//! the proof that nothing was missed. After any fault the kind is stale until it is listed again,
//! because a resumed watch does not say when it has caught up. kube's `watcher` hides both the
//! end of a watch and its resumption, so it cannot tell how fresh its objects are.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use futures::AsyncBufReadExt;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::sync::watch::Receiver;
use tokio::time::{sleep, timeout};

use super::api::{Api, ApiError, escape};
use super::cache::{Cache, Health};
use super::kinds::{self, Kind};
use super::list::list;
use super::object::Object;

const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(15);

#[derive(Deserialize)]
struct Event<'a> {
    r#type: &'a str,
    #[serde(borrow)]
    object: &'a RawValue,
}

struct Follower {
    api: Api,
    kind: Kind,
    cache: Arc<Cache>,
    store: usize,
    distrusted: Receiver<()>,
    pause: Duration,
    sample: OnceLock<Arc<[u8]>>,
}

/// Never returns.
pub(super) async fn follow(api: Api, kind: Kind, cache: Arc<Cache>, store: usize) {
    let mut interrupt = cache.distrusted.subscribe();
    let distrusted = interrupt.clone();
    let (pause, sample) = (FIRST_PAUSE, OnceLock::new());
    let mut follower = Follower { api, kind, cache, store, distrusted, pause, sample };
    loop {
        follower.distrusted = interrupt.clone();
        let error = tokio::select! {
            Err(error) = follower.list_and_watch() => error,
            _ = interrupt.changed() => continue,
        };
        tracing::debug!("cannot follow {}: {error}", follower.kind);
        // 410 only says that the server no longer has the changes since our version.
        let expired = error.code() == Some(410);
        follower.report(if expired { Health::Listing } else { Health::Broken(error) });
        sleep(follower.pause.mul_f64(0.5 + fastrand::f64() / 2.0)).await;
        follower.pause = LONGEST_PAUSE.min(follower.pause * 2);
    }
}

impl Follower {
    async fn list_and_watch(&mut self) -> Result<Infallible, ApiError> {
        let listed = Instant::now();
        let listing = list(&self.api, &self.kind, |json| self.read(json)).await?;
        self.cache.replace(self.store, listing.items);

        let mut version = listing.version;
        let (mut unreported, mut attempts) = (Some(listed), 0);
        let length = Duration::from_secs((self.cache.stale_after.as_secs() / 3).clamp(1, 300));
        loop {
            let started = Instant::now();
            let limit = length + Duration::from_secs(2).max(length);
            let watch = self.watch(&mut version, length, &mut unreported);
            let ended = timeout(limit, watch).await.map_err(|_| ApiError::timed_out(limit))?;
            if let Err(error) = ended {
                // A server that is too busy for a watch is not helped by a list.
                attempts += 1;
                sleep(error.retry_after(attempts).ok_or(error)?).await;
                continue;
            }
            attempts = 0;
            if started.elapsed() >= length.mul_f64(0.95) {
                self.report(Health::CompleteAt(Instant::now().min(started + length)));
                self.pause = FIRST_PAUSE;
            } else {
                // The server is going down, or dropped us for being slow. That proves nothing.
                sleep(FIRST_PAUSE).await;
            }
        }
    }

    /// Applies events until the server ends the watch.
    async fn watch(
        &self,
        version: &mut String,
        length: Duration,
        listed: &mut Option<Instant>,
    ) -> Result<(), ApiError> {
        let path = format!(
            "{}?watch=true&allowWatchBookmarks=true&timeoutSeconds={}&resourceVersion={}",
            self.kind.path(),
            length.as_secs(),
            escape(version),
        );
        let mut events = pin!(self.api.stream(&path).await?);
        // A list counts only now, since RBAC may allow it and forbid the watch.
        if let Some(listed) = listed.take() {
            self.report(Health::CompleteAt(listed));
        }
        let mut line = Vec::new();
        let cut = |error| ApiError::Unanswered(format!("the watch was cut: {error}"));
        while events.read_until(b'\n', &mut line).await.map_err(cut)? > 0 {
            let event: Event = serde_json::from_slice(&line)?;
            if event.r#type == "ERROR" {
                return Err(ApiError::Refused(serde_json::from_str(event.object.get())?));
            }
            let object = self.read(event.object.get())?;
            version.clone_from(&object.metadata.resource_version);
            match event.r#type {
                "BOOKMARK" => {}
                "DELETED" => self.cache.update(self.store, object.key, None),
                _ => self.cache.update(self.store, object.key.clone(), Some(Arc::new(object))),
            }
            line.clear();
        }
        Ok(())
    }

    fn read(&self, json: &str) -> serde_json::Result<Object> {
        let object = Object::parse(&self.kind, json)?;
        Ok(if self.kind == kinds::NODE { object } else { object.compressed(&self.sample) })
    }

    fn report(&self, health: Health) {
        self.cache.report(self.store, health, &self.distrusted);
    }
}
