//! The descheduler framework, its plugins and its command.

mod plugins;
mod plugins_rig;
mod plugins_wording;
