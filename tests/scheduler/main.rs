//! The scheduler's framework, extenders and plugins, through real components.

mod binding;
mod command;
mod config;
mod cycle;
mod extenders;
mod fixtures;
mod http;
mod plugins;
mod points;
mod server;
mod tls;
mod versions;
mod workloads;
