//! Renders the results of the earlier layers for people.

#[cfg(feature = "cli")]
mod cases;
#[cfg(feature = "cli")]
pub(crate) mod component;
mod deschedule;
#[cfg(feature = "cli")]
mod fuzz;
#[cfg(feature = "cli")]
pub(crate) mod html;
#[cfg(feature = "cli")]
pub(crate) mod junit;
mod layout;
#[cfg(feature = "cli")]
pub(crate) mod markdown;
pub(crate) mod outline;
mod questions;
mod schedule;
mod trial;

use std::fmt;

use crate::questions::{compare, consolidate, drain, fit, outage, why};

/// A failed assertion on a report should show what a person would want to read.
macro_rules! debug_as_display {
    ($($report:ty),*) => {$(
        impl fmt::Debug for $report {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(self, f)
            }
        }
    )*};
}

debug_as_display!(crate::descheduler::Report, crate::scheduler::Report, crate::trial::Report);
debug_as_display!(compare::Report, consolidate::Report, drain::Report, fit::Report);
debug_as_display!(outage::Report, why::Report);
