//! Makes a snapshot safe to share.

mod anonymize;
mod fields;
mod scrub;

pub(super) use anonymize::anonymize;
pub(super) use scrub::{Dropped, Scrubber};
