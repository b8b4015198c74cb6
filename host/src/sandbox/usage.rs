//! What a plugin was given, and what it used.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::Serialize;

use super::lookups::Lookups;
use super::writes::Writes;
use super::{Failure, Grant, Limits, Write};
use crate::text::{Plain, shorten};

/// The measured times of a run. They alone differ between two runs on the same input.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Timings {
    /// Reading the cluster. It is 0 when the caller supplied a [`Cluster`](crate::Cluster).
    pub load_seconds: f64,
    /// Compiling components, or fetching them from the cache.
    pub compile_seconds: f64,
    /// The run itself.
    pub run_seconds: f64,
}

/// One configured plugin's record of a run.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct PluginUsage {
    /// Its name.
    pub plugin: String,
    /// The profile that it ran in.
    pub profile: String,
    /// The file that it came from. None for a bundled plugin or a fake.
    pub file: Option<String>,
    /// Its component's digest, as `sha256:HEX`.
    pub digest: String,
    /// Its args, before its own defaults.
    pub args: serde_json::Value,
    /// The grants that it had.
    pub grants: Vec<Grant>,
    /// The limits that it had.
    pub limits: Limits,
    /// How often the host called it.
    pub calls: u64,
    /// How often it called the host.
    pub handle_calls: u64,
    /// The most memory that one instance of it held.
    pub memory_bytes: usize,
    /// Its log, with what it wrote to standard output and standard error.
    pub logs: Vec<LogLine>,
    /// How much of its log was over the budget.
    pub dropped_log_bytes: u64,
    /// The kinds that it tried to read and the dump lacks.
    pub missing_kinds: Vec<String>,
    /// What it changed in the simulated cluster: the last write to each place, up to 10,000.
    pub writes: Vec<Write>,
    /// How many more there were.
    pub dropped_writes: u64,
    /// How to make it faster, if it called the host far more often than it was called.
    pub advice: Option<String>,
    /// Its own time, without that of other plugins that it called.
    pub timings: PluginTimings,
    /// The fields with a key that it read, such as `label:rack`.
    #[serde(skip)]
    pub(crate) keyed_fields: BTreeSet<String>,
    /// Whether it asked the handle for random numbers. A runtime takes its own seed from WASI.
    #[serde(skip)]
    pub(crate) uses_randomness: bool,
}

/// A plugin's measured times.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct PluginTimings {
    /// All of its calls together.
    pub total_seconds: f64,
    /// The longest of them.
    pub longest_call_seconds: f64,
}

/// One line of a plugin's log.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct LogLine {
    /// How much it matters. Standard output is `Info`, and standard error is `Warn`.
    pub level: LogLevel,
    /// The plugin's own text.
    pub message: String,
}

/// How much a log line matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum LogLevel {
    /// Detail for the plugin's author.
    Debug,
    /// Ordinary progress.
    Info,
    /// Something that the operator should look at.
    Warn,
    /// Something that went wrong.
    Error,
}

/// The running account that all instances of one configured plugin share.
#[derive(Default)]
pub(super) struct Account {
    pub calls: u64,
    pub handle_calls: u64,
    pub eviction_requests: usize,
    pub memory_bytes: usize,
    pub time: Duration,
    pub longest_call: Duration,
    pub logs: Vec<LogLine>,
    log_bytes: usize,
    pub dropped_log_bytes: u64,
    pub denials: Vec<Failure>,
    pub missing_kinds: BTreeSet<String>,
    pub keyed_fields: BTreeSet<String>,
    pub uses_randomness: bool,
    pub reads_clock: bool,
    pub reads_custom_resources: bool,
    pub lookups: Lookups,
    pub writes: Writes,
}

impl Account {
    /// More than this many denials or missing kinds tell the operator nothing new.
    const KEPT: usize = 20;

    /// Each line costs its length and a line end.
    pub(super) fn log(&mut self, plugin: &str, level: LogLevel, message: &str, budget: usize) {
        let cost = message.len() + 1;
        if self.dropped_log_bytes > 0 || self.log_bytes + cost > budget {
            self.dropped_log_bytes += cost as u64;
            return;
        }
        self.log_bytes += cost;
        tracing::debug!("{plugin}: {}", Plain(message));
        self.logs.push(LogLine { level, message: message.into() });
    }

    pub(super) fn deny(&mut self, denial: Failure) {
        if self.denials.len() < Self::KEPT && !self.denials.contains(&denial) {
            self.denials.push(denial);
        }
    }

    pub(super) fn note_field(&mut self, field: &str) {
        let is_new = field.contains(':') && !self.keyed_fields.contains(field);
        if is_new && self.keyed_fields.len() < Self::KEPT {
            self.keyed_fields.insert(shorten(field.into(), 400));
        }
    }

    pub(super) fn miss(&mut self, kind: String) {
        if self.missing_kinds.len() < Self::KEPT {
            self.missing_kinds.insert(shorten(kind, 320));
        }
    }
}
