use serde::Deserialize;
use serde_json::json;
use support::assert_says;

use crate::input::{Document, Source};

#[derive(Debug, Default, Deserialize, PartialEq)]
#[serde(default)]
struct Policy {
    kind: String,
    limit: u32,
    profiles: Vec<Profile>,
}

#[derive(Debug, Deserialize, PartialEq)]
struct Profile {
    name: String,
}

fn policy(text: &str) -> Result<Document, String> {
    let found = Document::find(&Source::text("p", text), "Policy");
    found.map(|it| it.document).map_err(|error| error.to_string())
}

fn decode_error(text: &str) -> String {
    policy(text).unwrap().decode::<Policy>().err().unwrap().to_string()
}

#[test]
fn null_is_absent_and_unknown_keys_are_listed_with_their_lines() {
    let text =
        "# note\n\nkind: Policy\nlimit:\nprofiles:\n- name: a\n  nodeFit:\n    on: yes\nzed: 1\n";
    let decoded = policy(text).unwrap().decode::<Policy>().unwrap();
    assert_eq!(decoded.value.limit, 0);
    let ignored: Vec<_> = decoded.ignored.iter().map(|key| (key.path(), key.line())).collect();
    assert_eq!(ignored, [("profiles[0].nodeFit".into(), 7), ("zed".into(), 9)]);
    assert_eq!(decoded.ignored[0].value(), &json!({"on": true}));
}

#[test]
fn errors_have_the_line_and_the_key_path() {
    let yaml = "kind: Policy\nprofiles:\n- name: a\n- name:\n    - b\n";
    assert_says(decode_error(yaml), "p: line 4, profiles[1].name: invalid type: sequence");
    let json = "{\"kind\": \"Policy\",\n \"profiles\": [\n  {},\n  {}]}";
    assert_says(decode_error(json), "p: line 3, profiles[0]: missing field `name`");
    let absent = policy(yaml).unwrap().get("profiles").index(1).get("args").get("x");
    assert_eq!(absent.error("no").to_string(), "p: line 4, profiles[1].args.x: no");
}

#[test]
fn whole_numbers_are_integers_in_any_spelling() {
    for text in ["limit: 1e3", "limit: 1_000.0", r#"{"limit": 1.0e3}"#, "{limit: 0x3e8}"] {
        assert_eq!(policy(text).unwrap().decode::<Policy>().unwrap().value.limit, 1000, "{text}");
    }
}

#[test]
fn a_document_is_found_in_a_config_map_among_manifests() {
    let text = "kind: Role\n---\nkind: ConfigMap\ndata:\n  other: '{'\n  policy.yaml: |\n    kind: Policy\n    limit: x\n";
    assert_says(decode_error(text), "p: line 8, limit: invalid type");
    let map = json!({"kind": "ConfigMap", "data": {"a": "kind: Policy\nlimit: x"}});
    let list = json!({"kind": "List", "items": [map]}).to_string();
    assert_says(decode_error(&list), "p (items[0].data.a): line 2, limit: invalid type");
}

#[test]
fn exactly_one_document_must_be_of_the_kind() {
    assert_says(policy("# nothing\n---\n").unwrap_err(), "the file is empty");
    assert_says(policy("kind: Role").unwrap_err(), "no Policy here, only Role");
    assert_says(
        policy("kind: Policy\n---\nkind: Policy").unwrap_err(),
        "line 3: there is a second",
    );
}

#[test]
fn a_repeated_key_is_refused() {
    for text in ["limit: 1\nlimit: 2", "{\"limit\": 1,\n\"limit\": 2}"] {
        assert_says(policy(text).unwrap_err(), "line 2: the key \"limit\" appears twice");
    }
}

#[test]
fn merged_keys_give_way_to_own_and_earlier_ones() {
    let text = "a: &a\n  x: 1\n  z: 1\nb: &b {x: 2, w: 2}\nc:\n  z: 3\n  <<: [*a, *b]\nd:\n  <<:\n    v: 4\n    u: 4\n  u: 5\n";
    let document = Document::read_one(&Source::text("p", text)).unwrap();
    assert_eq!(document.value()["c"], json!({"x": 1, "z": 3, "w": 2}));
    assert_eq!(document.value()["d"], json!({"v": 4, "u": 5}));
    assert_eq!(document.get("d").get("u").line(), 12);
}
