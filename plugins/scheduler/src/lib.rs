//! The bundled scheduler plugins.
