//! What the roll-out limits must remember about earlier evictions.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::live::object::Object;

const HOUR_SECONDS: i64 = 3600;
/// Keeps the ledger far below the 256 KiB that an object's annotations may take.
const MOST_OWNERS: usize = 1000;
/// How far the API server's clock may be behind ours.
const SKEW_SECONDS: i64 = 10;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Ledger {
    /// The number of evictions in each minute since 1970.
    minutes: BTreeMap<i64, u32>,
    /// For the UID of each controller that lost a pod, the second at which that cycle began.
    owners: BTreeMap<String, i64>,
}

impl Ledger {
    pub fn from_note(note: &str) -> Self {
        if note.is_empty() {
            return Self::default();
        }
        serde_json::from_str(note).unwrap_or_else(|error| {
            tracing::warn!("the Lease's ledger cannot be read, so it starts empty: {error}");
            Self::default()
        })
    }

    pub fn to_note(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }

    /// Counts whole minutes, so an eviction stays in for between 60 and 61 of them.
    pub fn in_last_hour(&self, now: Timestamp) -> u64 {
        self.minutes.range(minute(now) - 60..).map(|(_, count)| u64::from(*count)).sum()
    }

    pub fn count_eviction(&mut self, now: Timestamp) {
        self.minutes = self.minutes.split_off(&(minute(now) - 60));
        let count = self.minutes.entry(minute(now)).or_default();
        *count = count.saturating_add(1);
    }

    pub fn expect_replacement(&mut self, owner: &str, cycle_start: Timestamp) {
        self.owners.insert(owner.to_owned(), cycle_start.as_second());
        if self.owners.len() > MOST_OWNERS {
            let oldest = self.owners.iter().min_by_key(|(_, second)| **second);
            let oldest = oldest.map(|(owner, _)| owner.clone()).unwrap_or_default();
            self.owners.remove(&oldest);
        }
    }

    /// The replacements that are still pending. Forgets an owner that has none after an hour.
    pub fn pending_replacements<'a>(
        &mut self,
        pods: impl Iterator<Item = &'a Object>,
        now: Timestamp,
    ) -> Vec<&'a Object> {
        let is_replacement = |pod: &Object| {
            let evicted = self.owners.get(pod.controller()?)?;
            Some(pod.metadata.creation_timestamp?.as_second() + SKEW_SECONDS >= *evicted)
        };
        let pending: Vec<_> =
            pods.filter(|pod| is_replacement(pod) == Some(true) && pod.is_pending()).collect();
        self.owners.retain(|owner, evicted| {
            *evicted > now.as_second() - HOUR_SECONDS
                || pending.iter().any(|pod| pod.controller() == Some(owner))
        });
        pending
    }
}

fn minute(time: Timestamp) -> i64 {
    time.as_second().div_euclid(60)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::live::kinds::POD;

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
        let ledger = Ledger::from_note(&ledger.to_note());
        let counts = [3659, 3660, 5460].map(|second| ledger.in_last_hour(at(second)));
        assert_eq!(counts, [3, 1, 0]);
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
