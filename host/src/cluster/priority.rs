//! Priorities from class names and thresholds.

use super::Cluster;
use crate::{Error, Result};

/// The priority from which pods are critical to the system, and the highest threshold there is.
pub const SYSTEM_CRITICAL_PRIORITY: i32 = 2_000_000_000;

/// A priority given as a number, as the name of a PriorityClass, as both or as neither.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PriorityThreshold {
    value: Option<i32>,
    class: String,
}

impl PriorityThreshold {
    /// Sets the number, which wins over a class.
    #[must_use]
    pub fn value(self, value: i32) -> Self {
        Self { value: Some(value), ..self }
    }

    /// Sets the name of the class.
    #[must_use]
    pub fn class(self, name: impl Into<String>) -> Self {
        Self { class: name.into(), ..self }
    }
}

impl Cluster {
    /// The value of a PriorityClass. The empty name gives [`SYSTEM_CRITICAL_PRIORITY`].
    ///
    /// # Errors
    /// If the cluster has no such class.
    pub fn priority_of_class(&self, name: &str) -> Result<i32> {
        if name.is_empty() {
            return Ok(SYSTEM_CRITICAL_PRIORITY);
        }
        let unknown = || Error::NotFound { kind: "PriorityClass", name: name.into() };
        self.others.priority_of(name).ok_or_else(unknown)
    }

    /// The priority that a threshold stands for. An empty one gives [`SYSTEM_CRITICAL_PRIORITY`].
    ///
    /// # Errors
    /// If its class is unknown, or the priority is above [`SYSTEM_CRITICAL_PRIORITY`].
    pub fn priority_of_threshold(&self, threshold: &PriorityThreshold) -> Result<i32> {
        match threshold.value.map_or_else(|| self.priority_of_class(&threshold.class), Ok)? {
            priority @ ..=SYSTEM_CRITICAL_PRIORITY => Ok(priority),
            priority => Err(Error::Invalid(format!(
                "a priority threshold cannot be above {SYSTEM_CRITICAL_PRIORITY}, and this is {priority}"
            ))),
        }
    }
}
