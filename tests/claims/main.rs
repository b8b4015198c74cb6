//! Volumes and devices, where the recorded cases do not reach.

mod devices;
mod malformed;
mod rig;
mod selectors;
mod timeline;
mod volumes;
