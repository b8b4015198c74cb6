//! Calls every function of the WIT. The plugin Contract serves every extension point, and panics at
//! an answer that is wrong for `tests/fixtures/contract.yaml`. Its log has the name of each export
//! that was called.

mod descheduling;
mod extensions;
mod fields;
mod queries;
mod scheduling;

use kubetrial_guest::prelude::*;

use extensions::claims::Binder;
use extensions::preemption::{Mimic, Reclaimer};
use extensions::speed::{Bystander, Plain};
use extensions::watching::{Observer, Watcher};
use extensions::writes::{Gatekeeper, Waker, Writer};

const NOTHING: Declarations = Declarations::new();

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
        { grants: ["read:Pod", "read:Node", "read:ConfigMap", "read:Service"] },
    Watcher: Filter + WatchPods + WatchNodes + WatchObjects { grants: ["read:Door.example.com"] },
    Binder: Reserve {
        grants: ["read:PersistentVolumeClaim", "bind-claims"],
        declares: NOTHING.only_for(PodsWith::Volumes),
    },
    Observer: Filter,
    Reclaimer: PostFilter { declares: NOTHING.ignores_priority() },
    Reclaimer: PostFilter { name: "UndeclaredReclaimer" },
    Mimic: Filter,
    Mimic: Filter + FilterNeeds { name: "NeedlessMimic" },
    Bystander: PreFilter,
    Bystander: PreFilter { name: "DeclaredBystander", declares: NOTHING.reads(&[]).queueing_hints(&[]) },
    Plain: Filter { grants: ["read:ConfigMap"] },
    Writer: Reserve + PostBind { grants: ["write:Pod", "write:Door.example.com", "write:Event"] },
    Gatekeeper: PreFilter + Permit {
        grants: ["read:Door.example.com"],
        declares: NOTHING.queueing_hints(&[]),
    },
    Waker: PreFilter + PostBind,
    Waker: PreFilter + PostBind { name: "WakerWithoutHints", declares: NOTHING.queueing_hints(&[]) },
    Waker: PreFilter + PostBind {
        name: "WakerHintingArrivals",
        declares: NOTHING.queueing_hints(&[QueueingHint::PodPlaced]),
    },
);
