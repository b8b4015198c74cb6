//! The plugins that go by a pod's volumes.
//!
//! Where the dump does not cover a kind, they say so and hold no pod back for it.

mod binding;
mod limits;
mod objects;
mod restrictions;
mod zone;

pub use binding::VolumeBinding;
pub use limits::NodeVolumeLimits;
pub use restrictions::VolumeRestrictions;
pub use zone::VolumeZone;

use kubetrial_guest::prelude::*;

/// What PreFilter found for a pod, which Filter finds itself in a profile without PreFilter.
struct Found<T>(Option<(Pod, T)>);

impl<T> Default for Found<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T> Found<T> {
    fn anew(&mut self, pod: Pod, found: T) -> &mut T {
        &mut self.0.insert((pod, found)).1
    }

    fn of(&mut self, pod: Pod, find: impl FnOnce() -> Result<T>) -> Result<&mut T> {
        let known = self.0.take().filter(|(subject, _)| *subject == pod);
        Ok(self.anew(pod, known.map_or_else(find, |(_, found)| Ok(found))?))
    }
}
