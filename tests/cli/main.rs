//! End-to-end tests: making a project, completions, and plugins of released versions.

mod compatibility;
mod completions;
mod new;
