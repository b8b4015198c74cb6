//! Trials: the timeline, scenarios, the verdict, the comparison and the guard.

mod command;
mod comparison;
mod controllers;
mod doubt;
mod findings;
mod loops;
mod properties;
mod reported;
mod restraint;
mod rig;
mod scenarios;
