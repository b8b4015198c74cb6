//! The scheduler's framework, extenders and plugins, through real components.

mod config;
mod cycle;
mod fixtures;
mod http;
mod plugins;
mod server;
mod tls;
mod workloads;
