use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};
use support::assert_says;

use crate::input::split::read_items;

/// Each item's line, implied kind and JSON.
fn items(text: &str) -> Result<Vec<(usize, String, String)>, String> {
    let mut items = Vec::new();
    read_items("d".into(), Box::new(text.as_bytes()), &mut |batch| {
        for item in &batch.items {
            batch.fault_in_text(item).map_or(Ok(()), Err)?;
            let implied = item.implied.as_ref().map(|it| it.kind.clone()).unwrap_or_default();
            items.push((item.line, implied, String::from_utf8_lossy(&batch.json(item)).into()));
        }
        Ok(())
    })
    .map_err(|error| error.to_string())?;
    Ok(items)
}

#[track_caller]
fn check(text: &str, expected: &[(usize, &str, &str)]) {
    let items = items(text).unwrap();
    let items: Vec<_> = items.iter().map(|(line, kind, json)| (*line, &**kind, &**json)).collect();
    assert_eq!(items, expected);
}

#[test]
fn a_lists_kind_reaches_its_items_wherever_it_stands() {
    let expected = [(2, "Pod", r#"{"a":1}"#), (3, "", r#"{"kind":"Node"}"#)];
    let both = "\"items\": [\n{\"a\": 1},\n{\"kind\": \"Node\"}]";
    check(&format!(r#"{{"kind": "PodList", "apiVersion": "v1", {both}}}"#), &expected);
    check(&format!(r#"{{{both}, "kind": "PodList"}}"#), &expected);
    check("items:\n- a: 1\n- kind: Node\nkind: PodList", &expected);
    check("[{items: [\n{a: 1},\n{kind: Node}], kind: PodList}]", &expected);
}

#[test]
fn a_late_kind_reaches_items_of_earlier_batches() {
    let item = json!({"pad": "x".repeat(700_000)});
    let list = |kind| json!({"items": vec![&item; 5], "kind": kind});
    let text = json!({"items": [list("NodeList"), list("PodList")], "kind": "List"}).to_string();
    let kinds: Vec<_> = items(&text).unwrap().into_iter().map(|(_, kind, _)| kind).collect();
    assert_eq!(kinds, [["Node"; 5], ["Pod"; 5]].concat());
}

#[test]
fn a_custom_resource_keeps_a_field_called_items() {
    let cart = r#"{"items":[1,{"a":2}],"kind":"Cart","metadata":{}}"#;
    check(&format!(r#"{{"items":[{cart}],"kind":"List"}}"#), &[(1, "", cart)]);
}

#[test]
fn json_and_yaml_documents_follow_each_other() {
    let text =
        "Warning: v1 is old\n{\"a\":1}\u{feff}{\"a\":2}\n---\n# b\n---\n  a: 3\n---\n{\"a\": 4}";
    let expected = [(2, r#"{"a":1}"#), (2, r#"{"a":2}"#), (6, r#"{"a":3}"#), (8, r#"{"a":4}"#)];
    check(text, &expected.map(|(line, json)| (line, "", json)));
    check("\n  a: 1\n  b: 2", &[(2, "", r#"{"a":1,"b":2}"#)]);
}

#[test]
fn faults_are_named_with_their_line() {
    let faults = [
        ("{\"items\": [\n{\"a\": [1,\n", "line 3: the JSON ends in the middle"),
        ("{\"a\": {\n\"b\": \"c,\n\"d\": 1}}", "line 2: malformed JSON"),
        ("{\"a\": {\n\"b\": [1\n 2]}}", "line 3: malformed JSON: expected `,`"),
        (
            "{\"a\": {\n\"b\": [1,\n\"c\": 2,\n\"d\": 3}\n}\n\n",
            "line 3: malformed JSON: expected `,` or `]`",
        ),
        ("{\"a\": {\"b\": 1,\n}}", "line 2: malformed JSON: trailing comma"),
        ("{\"items\": [{},\n]}", "line 2: malformed JSON: trailing comma"),
        ("{\"a\": 1\n// b\n}", "line 2: malformed JSON: JSON has no comments"),
        ("{\"items\": [],\n\"items\": []}", "line 2: the key \"items\" appears twice"),
        ("apiVersion: v1\nitems:\n- kind: Pod\n", "line 3: the list that begins on line 1 lacks"),
        ("apiVersion: v1\nitems:\n", "lacks `kind: List`"),
        ("apiVersion: v1\nitems:\n- kind: Pod\nkind: Li", "cut off"),
        ("kind: List\nmetadata: {snapshotVersion: 2}\nitems: []", "a later kubetrial wrote"),
        ("kind: Pod\nkind: Node", "a line of `---`"),
        ("a:\n\tb: 1", "line 2: malformed YAML"),
        ("a: 1\nb: \0", "line 2: this is not UTF-8 text"),
        ("a: {{ .Values.a }}", "template"),
        ("a: &a [*a]", "inside its own anchor"),
        ("a: 1\nb:\u{a0}2\nc: 3", "no-break space"),
        ("```yaml\na: 1\n```", "line 1: this is a Markdown fence"),
        ("// note\n{\"a\": 1}", "line 1: JSON has no comments"),
        ("NAME   READY\nweb    1/1", "-o json"),
        ("Error from server (Forbidden): no", "an error that kubectl printed"),
    ];
    for (text, phrase) in faults {
        assert_says(items(text).unwrap_err(), phrase);
    }
}

#[test]
fn input_past_a_limit_is_refused() {
    for deep in [
        "[".repeat(9999),
        format!("{{\"a\":{}", "[".repeat(9999)),
        "- ".repeat(9999),
        "{a: ".repeat(9999),
    ] {
        assert_says(items(&deep).unwrap_err(), "nested more than 100 deep");
    }
    let mut laughs = format!("k0: &k0 {}\n", "ha".repeat(500));
    for level in 1..12 {
        laughs += &format!("k{level}: &k{level} [{}]\n", format!("*k{}, ", level - 1).repeat(40));
    }
    assert_says(items(&laughs).unwrap_err(), "aliases expand");
    assert_says(
        items(&json!({"a": "x".repeat(17 << 20)}).to_string()).unwrap_err(),
        "larger than 16 MiB",
    );
}

fn any_object() -> impl Strategy<Value = Value> {
    let text = r#"[a "\\{}\[\],:#\né]{0,90}"#;
    let leaf = prop_oneof![any::<i64>().prop_map(Value::from), text.prop_map(Value::from)];
    let value = leaf.prop_recursive(4, 30, 5, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..5).prop_map(Value::from),
            prop::collection::vec((text, inner), 0..5).prop_map(Value::from_iter),
        ]
    });
    prop::collection::vec((text, value), 0..4).prop_map(Value::from_iter)
}

proptest! {
    #![proptest_config(Config { cases: 128, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_layout_gives_the_compact_json(objects in prop::collection::vec(any_object(), 0..4)) {
        let compact: Vec<_> = objects.iter().map(Value::to_string).collect();
        let list = json!({"items": objects, "kind": "List"});
        let indented = format!("{list:#}");
        let windows = indented.replace('\n', " \t\r\n");
        for text in [list.to_string(), format!("---\n{indented}"), indented, windows] {
            let read: Vec<_> = items(&text).unwrap().into_iter().map(|(.., json)| json).collect();
            prop_assert_eq!(&read, &compact);
        }
    }

    #[test]
    fn json_with_a_byte_missing_is_refused_unless_it_is_still_json(object in any_object(), at: prop::sample::Index) {
        let mut text: Vec<_> = format!("{:#}", json!({"kind": "A", "spec": object})).chars().collect();
        text.remove(10 + at.index(text.len() - 10));
        let text = String::from_iter(text);
        prop_assert_eq!(items(&text).is_ok(), serde_json::from_str::<Value>(&text).is_ok(), "{}", text);
    }
}
