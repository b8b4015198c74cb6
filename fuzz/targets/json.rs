//! The scanner takes what serde_json takes, and keeps every value.

#![no_main]

use kubetrial::parsers::split;
use kubetrial_fuzz::shown;
use serde_json::Value;

libfuzzer_sys::fuzz_target!(|value: &[u8]| {
    let text = [br#"{"kind": "A", "spec": ["#, value, b"]}"].concat();
    let mut items = Vec::new();
    let outcome =
        shown(split(&text[..], |json| items.push(serde_json::from_slice::<Value>(json).ok())));
    let ours = outcome.and(items.first().cloned().flatten());
    let first = serde_json::Deserializer::from_slice(&text).into_iter::<Value>().next();
    let may_be_deep = value.iter().filter(|byte| b"[{".contains(byte)).count() > 95;
    match first.and_then(Result::ok) {
        // The value closed the object early, and made it a list or something else.
        Some(theirs) if theirs.as_object().is_some_and(|it| it.len() > 2) => {}
        Some(_) if may_be_deep || value.windows(6).any(|it| it == b"\"kind\"") => {}
        Some(theirs) if serde_json::from_slice::<Value>(&text).is_ok() => {
            assert_eq!(ours, Some(theirs))
        }
        Some(theirs) => assert!(ours.is_none_or(|ours| ours == theirs)),
        None => assert!(ours.is_none_or(|ours| ours["kind"] != "A")),
    }
});
