//! kube-scheduler's DynamicResources. It is a component of its own because CEL takes long to
//! compile, and most clusters have no use for it.

mod allocation;
mod capacity;
mod claims;
mod inventory;
mod objects;
mod plugin;
mod requests;
mod search;
mod selectors;

use kubetrial_guest::{Declarations, PodField, PodsWith, QueueingHint};

use plugin::DynamicResources;

kubetrial_guest::export!(
    DynamicResources: PreFilter + Filter + PostFilter + PreScore + Score + Reserve + WatchObjects {
        grants: [
            "read:DeviceClass",
            "read:DeviceTaintRule",
            "read:ResourceClaim",
            "read:ResourceClaimTemplate",
            "read:ResourceSlice",
            "bind-claims",
        ],
        declares: Declarations::new()
            .reads(&[PodField::Namespace, PodField::Claims])
            .queueing_hints(&[QueueingHint::PodLeft])
            .only_for(PodsWith::ResourceClaims)
            .ignores_other_pods()
            .never_holds_back(),
    },
);
