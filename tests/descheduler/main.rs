//! The descheduler framework, its plugins and its command.

mod plugins;
