//! The bundled descheduler plugins.
