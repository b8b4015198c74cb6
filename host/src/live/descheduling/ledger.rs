//! What the roll-out limits must remember about earlier evictions.
//!
//! It is stored in the Lease and passes between releases, so its JSON is a contract, which
//! docs/live-descheduler.md describes.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::descheduler::Safeguards;
use crate::live::object::Object;

/// Keys may be added under this number. It changes only if an earlier release would miscount.
const VERSION: u64 = 1;
const HOUR_SECONDS: i64 = 3600;
/// These two keep the ledger far below the 256 KiB that an object's annotations may take.
const MOST_CONTROLLERS: usize = 1000;
const UID_BYTES: usize = 64;
/// How far the API server's clock may be behind ours.
const SKEW_SECONDS: i64 = 10;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Ledger {
    version: u64,
    /// How many there were in the minute that begins at each time.
    evictions: BTreeMap<Timestamp, u32>,
    /// For the UID of each controller that lost a pod, the time at which that cycle began.
    controllers: BTreeMap<String, Timestamp>,
    /// A later release's keys, which are passed on as they are.
    #[serde(flatten)]
    unknown: Map<String, Value>,
}

/// Why earlier evictions cannot be counted.
#[derive(Debug, thiserror::Error)]
pub(super) enum Unreadable {
    #[error("the ledger has version {0}, and this release reads only version {VERSION}")]
    Version(u64),
    #[error("the ledger is damaged: {0}")]
    Damaged(#[from] serde_json::Error),
}

impl Default for Ledger {
    fn default() -> Self {
        Self {
            version: VERSION,
            evictions: BTreeMap::new(),
            controllers: BTreeMap::new(),
            unknown: Map::new(),
        }
    }
}

impl Ledger {
    /// The note is empty until the first eviction.
    pub fn from_note(note: &str) -> Result<Self, Unreadable> {
        #[derive(Deserialize)]
        struct Head {
            version: u64,
        }

        if note.is_empty() {
            return Ok(Self::default());
        }
        match serde_json::from_str::<Head>(note)?.version {
            VERSION => Ok(serde_json::from_str(note)?),
            other => Err(Unreadable::Version(other)),
        }
    }

    pub fn to_note(&self) -> String {
        serde_json::to_string(self).expect("the keys are text")
    }

    pub fn in_last_hour(&self, now: Timestamp) -> u64 {
        let recent = self.evictions.iter().filter(|(minute, _)| still_counts(**minute, now));
        recent.map(|(_, count)| u64::from(*count)).sum()
    }

    pub fn count_eviction(&mut self, now: Timestamp) {
        self.evictions.retain(|minute, _| still_counts(*minute, now));
        let count = self.evictions.entry(round_down(now, 60)).or_default();
        *count = count.saturating_add(1);
    }

    pub fn expect_replacement(&mut self, controller: &str, cycle_start: Timestamp) {
        // A pod may claim any text as its owner's UID, but no real controller has a longer one.
        if controller.len() <= UID_BYTES {
            self.controllers.insert(controller.to_owned(), round_down(cycle_start, 1));
        }
        if self.controllers.len() > MOST_CONTROLLERS
            && let Some((oldest, _)) = self.controllers.iter().min_by_key(|(_, time)| **time)
        {
            self.controllers.remove(&oldest.clone());
        }
    }

    /// The replacements that are still pending. Forgets a controller that has none after an hour.
    pub fn pending_replacements<'a>(
        &mut self,
        pods: impl Iterator<Item = &'a Object>,
        now: Timestamp,
    ) -> Vec<&'a Object> {
        let is_replacement = |pod: &Object| {
            let evicted = self.controllers.get(pod.controller()?)?.as_second();
            Some(pod.metadata.creation_timestamp?.as_second() + SKEW_SECONDS >= evicted)
        };
        let pending: Vec<_> =
            pods.filter(|pod| is_replacement(pod) == Some(true) && pod.is_pending()).collect();
        self.controllers.retain(|controller, evicted| {
            evicted.as_second() > now.as_second() - HOUR_SECONDS
                || pending.iter().any(|pod| pod.controller() == Some(controller))
        });
        pending
    }
}

fn still_counts(minute: Timestamp, now: Timestamp) -> bool {
    Safeguards::still_counts(minute.as_second(), now.as_second())
}

fn round_down(time: Timestamp, seconds: i64) -> Timestamp {
    Timestamp::from_second(time.as_second().div_euclid(seconds) * seconds).unwrap_or(time)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::live::kinds::POD;

    /// Clusters hold such notes, so this text must never change, and every release must read it.
    const VERSION_1: &str = r#"{"version":1,"evictions":{"2027-01-15T08:00:00Z":2,"2027-01-15T08:30:00Z":1},"controllers":{"web":"2027-01-15T08:30:05Z"}}"#;

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(1_800_000_000 + second).unwrap()
    }

    fn pod(name: &str, owner: &str, created: i64, phase: &str) -> Object {
        let owners = json!([{"uid": owner, "controller": true}]);
        let metadata =
            json!({"name": name, "creationTimestamp": at(created), "ownerReferences": owners});
        let pod = json!({"metadata": metadata, "status": {"phase": phase}});
        Object::parse(&POD, &pod.to_string()).unwrap()
    }

    #[test]
    fn an_eviction_counts_for_at_least_an_hour_also_through_a_note() {
        let mut ledger = Ledger::default();
        [59, 59, 1800].into_iter().for_each(|second| ledger.count_eviction(at(second)));
        let ledger = Ledger::from_note(&ledger.to_note()).unwrap();
        let counts = [3659, 3660, 5460].map(|second| ledger.in_last_hour(at(second)));
        assert_eq!(counts, [3, 1, 0]);
    }

    #[test]
    fn version_1_is_read_whole_and_is_what_is_written() {
        let mut read = Ledger::from_note(VERSION_1).unwrap();
        assert_eq!(read.in_last_hour(at(1810)), 3);
        let pods = [pod("stuck", "web", 1806, "Pending")];
        assert_eq!(read.pending_replacements(pods.iter(), at(1810)).len(), 1);

        let mut made = Ledger::default();
        [1, 59, 1806].into_iter().for_each(|second| made.count_eviction(at(second)));
        made.expect_replacement("web", at(1805));
        made.expect_replacement(&"x".repeat(300_000), at(1805));
        assert_eq!(made.to_note(), VERSION_1);
    }

    #[test]
    fn the_manuals_example_is_a_ledger() {
        let mut examples = support::manual::examples().into_iter();
        let example =
            examples.find(|it| it.page == "docs/live-descheduler.md" && it.language == "json");
        let ledger = Ledger::from_note(&example.unwrap().text).unwrap();
        assert_eq!((ledger.in_last_hour(at(1810)), ledger.controllers.len()), (3, 1));
        assert!(ledger.unknown.is_empty());
    }

    #[test]
    fn a_later_releases_keys_are_passed_on() {
        let note = r#"{"version":1,"evictions":{},"controllers":{},"zones":{"a":[1]}}"#;
        assert_eq!(Ledger::from_note(note).unwrap().to_note(), note);
    }

    #[test]
    fn a_ledger_that_is_not_understood_is_never_taken_for_an_empty_one() {
        let later = Ledger::from_note(r#"{"version":2,"evictions":[]}"#);
        assert!(matches!(later, Err(Unreadable::Version(2))));
        let changed = [("evictions", "evicted"), (":2,", ":-2,"), ("08:00:00Z", "noon")]
            .map(|(from, to)| VERSION_1.replace(from, to));
        let cut = (1..VERSION_1.len()).map(|length| &VERSION_1[..length]);
        for note in cut.chain(["{}", "[1]", "null", " "]).chain(changed.iter().map(|it| &**it)) {
            assert!(matches!(Ledger::from_note(note), Err(Unreadable::Damaged(_))), "{note}");
        }
    }

    #[test]
    fn only_a_new_pending_pod_of_a_controller_that_lost_one_is_a_pending_replacement() {
        let mut ledger = Ledger::default();
        ledger.expect_replacement("web", at(100));
        let pods = [
            pod("older", "web", 0, "Pending"),
            pod("running", "web", 101, "Running"),
            pod("stranger", "db", 101, "Pending"),
            pod("stuck", "web", 101, "Pending"),
        ];
        let mut pending = |pods: &[Object], second| -> Vec<String> {
            let pending = ledger.pending_replacements(pods.iter(), at(second));
            pending.iter().map(|pod| pod.key.clone()).collect()
        };
        assert_eq!(pending(&pods, 9000), ["stuck"]);
        assert_eq!(pending(&pods, 9001), ["stuck"], "it is remembered for as long as it is stuck");
        assert!(pending(&pods[..3], 9002).is_empty());
        assert_eq!(ledger, Ledger::default());
    }
}
