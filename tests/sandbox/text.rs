//! A plugin's text stays text.

use kubetrial::Point;
use serde_json::json;
use support::{Scratch, assert_says, kubetrial};

use crate::assembled::{Assembled, PLAIN};
use crate::{at, command, deschedule, host, run, schedule, with_text};

const HOSTILE: &str = "hi\u{1b}[2J\u{9b}\r\nforged line\u{202e}\u{7}";

#[track_caller]
fn assert_inert(shown: &str) {
    assert_says(shown, "forged line");
    let steers = |c: char| c != '\n' && (c.is_control() || c == '\u{202e}');
    assert!(!shown.contains(steers), "{shown:?}");
}

#[test]
fn reasons_notes_logs_errors_and_panics_cannot_steer_a_terminal() {
    let rejects = json!({"misdeed": "code", "amount": 1, "text": HOSTILE});
    let reports = [
        run(&host(), at(Point::EvictorFilter, rejects.clone()), 0).to_string(),
        schedule(&host(), &[Point::Filter], rejects).to_string(),
        schedule(&host(), &[Point::Score], with_text("speak", HOSTILE)).to_string(),
        deschedule(&host(), with_text("speak", HOSTILE)).to_string(),
        deschedule(&host(), with_text("panic", HOSTILE)).to_string(),
    ];
    for shown in reports {
        assert_inert(&shown);
        assert!(!shown.contains("\nforged line"), "{shown}");
    }
}

#[test]
fn the_command_line_escapes_them_in_text_json_and_logs() {
    let speak = |flags| command(with_text("speak", HOSTILE), flags).exits(1);
    let (text, json) = (speak(&["-vv", "--explain", "default/owned"]), speak(&["-o", "json"]));
    for shown in [&text.stdout, &text.stderr, &json.stdout] {
        assert_inert(shown);
        assert!(!shown.contains("\nforged line"), "{shown}");
    }
    assert_eq!(json.json()["failures"][0]["message"], HOSTILE);
}

#[test]
fn a_descriptor_cannot_steer_a_terminal() {
    let scratch = Scratch::default();
    let inspect =
        |plugin: Assembled| kubetrial(["inspect", &scratch.write("it.wasm", plugin.bytes())]);
    let schema =
        json!({"properties": {HOSTILE: {"type": HOSTILE, "description": HOSTILE}}}).to_string();
    assert_inert(
        &inspect(Assembled { version: HOSTILE, description: HOSTILE, schema: &schema, ..PLAIN })
            .exits(0)
            .stdout,
    );
    let refused = inspect(Assembled { name: HOSTILE, ..PLAIN }).exits(2).stderr;
    assert_inert(&refused);
    assert_says(refused, "cannot name a plugin");
}

#[test]
fn long_text_is_cut() {
    let report = deschedule(&host(), with_text("speak", &"é".repeat(50_000)));
    let kept = [&report.evictions[0].reason, &report.notes[0].message, &report.failures[0].message];
    assert_eq!(
        kept.map(|text| (text.len(), text.ends_with("é..."))),
        [(999, true), (999, true), (3999, true)]
    );
}
