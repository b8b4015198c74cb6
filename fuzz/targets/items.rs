//! The items of a YAML list read the same by lines as through the parser.

#![no_main]

use kubetrial::parsers::split;
use kubetrial_fuzz::shown;
use serde_json::Value;

/// After a lone carriage return, the parser gets all.
fn read(first_break: &str, text: &str) -> Option<Vec<Option<Value>>> {
    // Nothing is read by lines until the parser has seen the file's first chunk.
    let start = format!("- kind: {}\n", "A".repeat(1000)).repeat(17);
    let (list, mut items) = (format!("kind: List{first_break}items:\n{start}{text}"), Vec::new());
    shown(split(list.as_bytes(), |json| items.push(serde_json::from_slice(json).ok())))?;
    Some(items.split_off(17.min(items.len())))
}

libfuzzer_sys::fuzz_target!(|text: &str| assert_eq!(read("\n", text), read("\r", text)));
