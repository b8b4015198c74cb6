use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};

use super::decode;
use crate::{LabelSelector, NoArgs};

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct Args {
    max_count: u32,
    ratio: f64,
    name: String,
    on: bool,
    mode: Option<Mode>,
    limits: BTreeMap<String, i32>,
    nested: Vec<Args>,
}

#[derive(Debug, PartialEq, Deserialize)]
enum Mode {
    Fast,
    Slow { by: u8 },
}

#[test]
fn reads_as_go_does() {
    let cases = [
        (r#"{"maxCount": null, "nested": null, "limits": {"cpu": null}}"#, Args::default()),
        (r#" { "maxCount" : 3.0 } "#, Args { max_count: 3, ..Args::default() }),
        (
            r#"{"maxCount": 1e3, "ratio": 2}"#,
            Args { max_count: 1000, ratio: 2.0, ..Args::default() },
        ),
        (r#"{"n\u0061me": "a\"\n"}"#, Args { name: "a\"\n".into(), ..Args::default() }),
        (r#"{"mode": "Fast"}"#, Args { mode: Some(Mode::Fast), ..Args::default() }),
        (
            r#"{"mode": {"Slow": {"by": 2}}}"#,
            Args { mode: Some(Mode::Slow { by: 2 }), ..Args::default() },
        ),
    ];
    for (text, expected) in cases {
        assert_eq!(decode::<Args>(text).unwrap(), expected, "{text}");
    }
}

#[test]
fn a_fault_names_its_path() {
    let cases = [
        (r#"{"on": "yes"}"#, r#"on: expected true or false, found "yes""#),
        (r#"{"maxCount": 1.5}"#, "maxCount: expected a whole number, found 1.5"),
        (r#"{"maxCount": -1}"#, "maxCount: invalid value: integer `-1`, expected u32"),
        (r#"{"nested": {}}"#, "nested: expected a list, found an object"),
        (r#"{"nested": [{}, {"limits": {"cpu": []}}]}"#, "nested[1].limits.cpu: expected a whole"),
        (
            r#"{"nested": [{"nmae": null}]}"#,
            "nested[0]: unknown field `nmae`, expected one of `max",
        ),
        (r#"{"mode": "fast"}"#, "mode: unknown variant `fast`, expected `Fast` or `Slow`"),
        (r#"{"mode": {"Slow": {}}}"#, "mode.Slow: missing field `by`"),
        (r#"{"name": "cut"#, "EOF while parsing"),
    ];
    for (text, expected) in cases {
        let fault = decode::<Args>(text).unwrap_err().to_string();
        assert!(fault.starts_with(expected), "{text} gave {fault}");
    }
}

#[test]
fn a_label_left_empty_still_narrows_a_selector_and_survives_as_state() {
    let selector: LabelSelector = decode(r#"{"matchLabels": {"app": null}}"#).unwrap();
    assert_eq!(selector.match_labels.get("app"), Some(""));
    let stored = postcard::to_allocvec(&selector).unwrap();
    assert_eq!(postcard::from_bytes::<LabelSelector>(&stored).unwrap(), selector);
}

#[test]
fn no_args_are_an_empty_object() {
    decode::<NoArgs>("{}").unwrap();
    let fault = decode::<NoArgs>(r#"{"a": 1}"#).unwrap_err();
    assert_eq!(fault.to_string(), "unknown field `a`, there are no fields");
}

#[test]
fn untyped_json_arrives_unchanged() {
    let value = json!({"a": [1, -2, 0.5, null, true, "x", u64::MAX], "b": {"c": null}});
    assert_eq!(decode::<Value>(&format!("{value:#}")).unwrap(), value);
}
