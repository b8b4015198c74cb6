//! End-to-end tests: making a project, completions, the manual, the layers, and what a
//! release must keep.

mod build;
mod compatibility;
mod completions;
mod contract;
mod features;
mod layers;
mod links;
mod manual;
mod new;
mod surface;
