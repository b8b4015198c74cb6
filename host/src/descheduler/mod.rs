//! The descheduler framework.
