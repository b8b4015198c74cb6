//! The live commands against a real control plane. Run these with `make test-live`.
//!
//! Each test starts a control plane of its own on loopback, and they take turns.

mod burst;
mod chart;
mod deployment;
mod drain;
mod failover;
mod faults;
mod harness;
mod kubeconfig;
mod ledger;
mod manual;
mod replacements;
mod roll_out;
mod run;
mod scheduler;
mod serve;
mod shadow;
mod sharing;
mod snapshot;
mod usage;
