//! The host and DefaultEvictor read Go's durations alike, and a scenario takes any time calmly.

#![no_main]

use kubetrial::parsers::go_duration;
use kubetrial::trial::Scenario;
use kubetrial_fuzz::shown;
use serde_json::json;

#[path = "../../plugins/descheduler/src/default_evictor/duration.rs"]
mod in_guest;

libfuzzer_sys::fuzz_target!(|text: &str| {
    match (go_duration(text), in_guest::parse(text)) {
        (Some(host), Some(guest)) => {
            // The guest drops what is below a nanosecond in each part, as Go does.
            let tolerance = 1e-9 * text.len() as f64 + host.abs() * 1e-12;
            assert!((host.max(0.0) - guest.as_secs_f64()).abs() <= tolerance);
        }
        (None, None) => {}
        // A float cannot tell the last nanoseconds before the limit of 292 years apart.
        (host, guest) => assert!(host.or(guest.map(|it| it.as_secs_f64())).unwrap().abs() > 9.2e9),
    }
    shown(Scenario::from_yaml(&json!({"steps": [{"at": text, "wait": text}]}).to_string()));
});
