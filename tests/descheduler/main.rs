//! The descheduler framework, its plugins and its command.

mod budgets;
mod command;
mod framework;
mod helpers;
mod plugins;
mod plugins_rig;
mod plugins_wording;
mod policy;
