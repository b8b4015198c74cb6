//! A test case is read, with all that is written in it, or refused clearly.

#![no_main]

use kubetrial::parsers::{case, documents};
use kubetrial_fuzz::{has_entry, shown};
use serde_json::Value;

fn names_file(key: &str, value: &Value) -> bool {
    let is_path =
        value.is_string() || value.as_array().is_some_and(|it| it.iter().any(Value::is_string));
    is_path && ["cluster", "policy", "config", "scenario", "files"].contains(&key)
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    if !has_entry(&documents(text).unwrap_or_default().into(), &names_file) {
        shown(case(text));
    }
});
