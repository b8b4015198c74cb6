//! What a plugin may use.

use std::time::Duration;

use serde::{Serialize, Serializer};

/// What a plugin may use. A cluster of 5,000 nodes and 150,000 pods fits under the defaults.
///
/// ```
/// let mut limits = kubetrial::sandbox::Limits::default();
/// limits.call_time = std::time::Duration::from_secs(1);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Limits {
    /// For one call into the plugin, its start included. Time in other plugins that it calls is
    /// charged to them, but for a plugin from a file may come to no more than four times this.
    #[serde(rename = "callSeconds", serialize_with = "seconds")]
    pub call_time: Duration,
    /// For all of its calls in one cycle or scheduling run.
    #[serde(rename = "totalSeconds", serialize_with = "seconds")]
    pub total_time: Duration,
    /// For one instance, summed over its memories, its tables and its scheduling state.
    pub memory_bytes: usize,
    /// For what it hands to the host in one call or answer.
    pub transfer_bytes: usize,
    /// For its log and standard output. The rest is counted and dropped.
    pub log_bytes: usize,
    /// How often it may ask for an eviction, whatever the answer.
    pub eviction_requests: usize,
    /// How many handles, such as WASI streams, an instance may hold at once.
    pub handles: usize,
    /// For the component's file.
    pub component_bytes: usize,
    /// For the functions in the component.
    pub component_functions: usize,
    /// For compiling the component.
    #[serde(rename = "compileSeconds", serialize_with = "seconds")]
    pub compile_time: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            call_time: Duration::from_secs(10),
            total_time: Duration::from_secs(300),
            memory_bytes: 256 << 20,
            transfer_bytes: 16 << 20,
            log_bytes: 64 << 10,
            eviction_requests: 1_000_000,
            handles: 1000,
            component_bytes: 64 << 20,
            component_functions: 200_000,
            compile_time: Duration::from_secs(120),
        }
    }
}

fn seconds<S: Serializer>(duration: &Duration, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_f64(duration.as_secs_f64())
}
