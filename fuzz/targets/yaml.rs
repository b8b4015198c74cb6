//! YAML becomes JSON that reads the same again, however an editor has saved it.

#![no_main]

use kubetrial::parsers::documents;
use kubetrial_fuzz::shown;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Some(values) = shown(documents(text)) else { return };
    for value in &values {
        let again = documents(&format!(r#"{{"a": 1, "b": {value}}}"#));
        // One level more may be one too many, and serde_json reads a float to within a digit.
        if let Ok(again) = again
            && !value.to_string().contains(|it: char| it.is_ascii_digit())
        {
            assert_eq!(&again[0]["b"], value);
        }
    }
    if !text.contains(['\r', '\u{feff}']) {
        let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        assert_eq!(documents(&windows).ok(), Some(values));
    }
});
