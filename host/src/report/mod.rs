//! Renders the results of the earlier layers for people.

#[cfg(feature = "cli")]
pub(crate) mod component;
mod deschedule;
#[cfg(feature = "cli")]
pub(crate) mod html;
mod layout;
mod schedule;
mod trial;
