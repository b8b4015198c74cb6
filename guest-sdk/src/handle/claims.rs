//! Binding the claims of the pod being scheduled.

use serde::Serialize;

use super::writes::written;
use crate::bindings::claims;
use crate::{Handle, Result};

/// Binding the claims of the pod being scheduled, which needs the grant `bind-claims`. From Reserve
/// to PreBind the objects change at once, and the host changes them back if the pod is unreserved.
impl Handle {
    /// Binds an unbound PersistentVolumeClaim to a volume that no other claim has.
    pub fn bind_volume(&self, claim: &str, volume: &str) -> Result<()> {
        written(claims::bind_volume(claim, volume))
    }

    /// Has a volume made for an unbound PersistentVolumeClaim, where the pod's node is. `capacity`
    /// is the namespace and name of the CSIStorageCapacity that its size is taken from.
    pub fn provision_volume(&self, claim: &str, capacity: Option<(&str, &str)>) -> Result<()> {
        written(claims::provision_volume(claim, capacity))
    }

    /// Gives a ResourceClaim its `status.allocation`, and reserves it for the pod.
    pub fn allocate_claim(&self, claim: &str, allocation: &impl Serialize) -> Result<()> {
        written(claims::reserve_claim(claim, Some(&serde_json::to_string(allocation)?)))
    }

    /// Reserves a ResourceClaim that is allocated already.
    pub fn reserve_claim(&self, claim: &str) -> Result<()> {
        written(claims::reserve_claim(claim, None))
    }

    /// For PostFilter: takes the allocation from a ResourceClaim that no other pod has reserved.
    pub fn deallocate_claim(&self, claim: &str) -> Result<()> {
        written(claims::deallocate_claim(claim))
    }
}
