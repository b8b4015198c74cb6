//! A selector in either form is refused clearly, or can be joined with another.

#![no_main]

use kubetrial::cluster::Selector;
use kubetrial_fuzz::shown;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Some(selector) = shown(text.parse::<Selector>()) else { return };
    assert_eq!(format!(" {text}\n").parse::<Selector>().unwrap(), selector);
    if !text.trim().is_empty() && !text.trim().starts_with('{') {
        assert_ne!(format!("{text},app=web").parse::<Selector>().unwrap(), selector);
    }
});
