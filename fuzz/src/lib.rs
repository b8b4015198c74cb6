//! What the fuzz targets share.

use std::time::{Duration, SystemTime};

use serde_json::Value;

/// The clock of every run, so that an input does the same each time.
pub fn now() -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_secs(1_780_000_000)
}

/// Whether a key and its value pass the test, at any depth.
pub fn has_entry(value: &Value, test: &dyn Fn(&str, &Value) -> bool) -> bool {
    match value {
        Value::Object(map) => map.iter().any(|(key, it)| test(key, it) || has_entry(it, test)),
        Value::Array(elements) => elements.iter().any(|it| has_entry(it, test)),
        _ => false,
    }
}

/// An error is shown on a terminal, so the input must not be able to steer one through it.
pub fn shown<T>(outcome: Result<T, impl ToString>) -> Option<T> {
    let check = |error: String| {
        assert!(!error.contains(|it: char| it.is_control() && it != '\n'), "{error:?}");
    };
    outcome.map_err(|error| check(error.to_string())).ok()
}
