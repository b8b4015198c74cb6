//! The only module that talks to an API server.

mod servable;

pub(crate) use servable::check_servable;
