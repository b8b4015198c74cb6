//! End-to-end tests: making a project, completions, and plugins of released versions.

mod completions;
mod new;
