//! Serves every extension point, calls every function of the WIT, and panics at an answer that is
//! wrong for `tests/fixtures/contract.yaml`. Its log has the name of each export that was called.

mod descheduling;
mod fields;
mod queries;
mod scheduling;

use kubetrial_guest::prelude::*;

/// Checks the host's side of the contract.
#[derive(Deserialize, JsonSchema)]
struct Contract;

fn called(handle: &Handle, export: &str) {
    handle.log(LogLevel::Debug, export);
}

fn pod(handle: &Handle, key: &str) -> Pod {
    let (namespace, name) = key.split_once('/').unwrap_or(("default", key));
    handle.find_pod(namespace, name).expect(key)
}

fn nodes(handle: &Handle) -> [Node; 3] {
    ["a", "b", "c"].map(|name| handle.find_node(name).expect(name))
}

kubetrial_guest::export!(
    Contract: Deschedule + Balance + EvictorFilter + PreEvictionFilter + PreEnqueue + QueueSort
        + PreFilter + PreFilterExtensions + Filter + PostFilter + PreScore + Score + Reserve
        + Permit + PreBind + Bind + PostBind
        { grants: ["read:Pod", "read:Node", "read:ConfigMap", "read:Service"] }
);
