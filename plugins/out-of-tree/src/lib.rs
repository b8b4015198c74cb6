//! Well-known scheduler plugins from outside kube-scheduler, under their own names and args.

mod capacity;
mod coscheduling;
mod gpu;
mod load;

use kubetrial_guest::prelude::*;

use capacity::CapacityScheduling;
use coscheduling::Coscheduling;
use gpu::{FgdScore, OpenGpuShare};
use load::{LoadVariationRiskBalancing, TargetLoadPacking};

const WAITS_FOR_DEPARTURES: Declarations =
    Declarations::new().queueing_hints(&[QueueingHint::PodLeft]);

kubetrial_guest::export!(
    Coscheduling: QueueSort
        + PreFilter
        + PostFilter
        + Reserve
        + Permit
        + WatchPods
        + WatchNodes
        + WatchObjects {
        grants: ["read:PodGroup.scheduling.x-k8s.io"],
        declares: WAITS_FOR_DEPARTURES,
    },
    CapacityScheduling: PreFilter + PostFilter + Reserve + WatchPods {
        grants: ["read:ElasticQuota.scheduling.x-k8s.io"],
        declares: WAITS_FOR_DEPARTURES.ignores_priority(),
    },
    TargetLoadPacking: Score + WatchPods { grants: ["read:NodeMetrics"] },
    LoadVariationRiskBalancing: Score { grants: ["read:NodeMetrics"] },
    OpenGpuShare: Filter + Reserve + WatchPods + WatchNodes + WatchObjects {
        name: "Open-Gpu-Share",
        grants: ["write:Pod"],
        declares: Declarations::new()
            .reads(&[PodField::Annotations])
            .queueing_hints(&[QueueingHint::PodLeftNode])
            .never_holds_back(),
    },
    FgdScore: Score + WatchPods { name: "FGDScore" },
);

/// Says that a kind's absence from the dump leaves a pod's fate open, and goes on without it.
fn or_missing<T: Default>(
    handle: &Handle,
    pod: Pod,
    kind: &str,
    read: Result<T, kubetrial_guest::ReadError>,
) -> Result<T> {
    match read {
        Err(error) if error.cause == kubetrial_guest::ReadCause::NotInDump => {
            handle.not_modelled(pod, &format!("a {kind} that is not in the dump"));
            Ok(T::default())
        }
        read => Ok(read?),
    }
}
