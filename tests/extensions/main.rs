//! What third-party scheduler plugins can declare, watch and write, and the bundled ones from
//! outside kube-scheduler.

mod capacity;
mod coscheduling;
mod declarations;
mod events;
mod gpu;
mod load;
mod rig;
mod traps;
mod writes;
