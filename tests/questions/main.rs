//! An operator's questions, the autoscaler, and reports for a pipeline.

mod autoscaler;
mod compare;
mod consolidate;
mod drain;
mod fit;
mod outage;
mod pipeline;
mod properties;
mod rig;
mod why;
