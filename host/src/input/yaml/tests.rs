//! Holds the items that are read by lines equal to what the parser makes of them.

use std::io::Read;

use super::{YamlAsJson, item};

/// As kubectl writes it, with each kind of scalar that it does.
const ITEM: &str = r#"- apiVersion: v1
  kind: Pod
  metadata:
    annotations:
      applied: |
        {"a": 1}

         - b: c
      note: 'it''s folded: here
        and there'
      plain: a long text that
        goes on
    managedFields:
    - fieldsV1:
        f:spec:
          .: {}
          k:{"name":"main"}: {}
    name: "0123"
  spec:
    containers:
    - args:
      - --port=80
      - "é\n"
      - yes
      image: web:1.0
      ports: []
    empty:
    mode: 0644
    nested:
      - a: null
        b: 1e3
"#;

/// The JSON or the error, and how many bytes were read by lines.
fn read(yaml: &str) -> (Result<String, String>, usize) {
    let (mut reader, mut json) = (YamlAsJson::new("f".into(), 1, yaml.as_bytes()), String::new());
    let outcome = reader.read_to_string(&mut json).map(|_| json).map_err(|it| it.to_string());
    (outcome, reader.feed.taken.bytes.get())
}

/// The parser puts a block scalar in a list on the line of its text, and not on that of its dash.
fn with_lines_of_keys(json: &str) -> String {
    let lines = json.lines().enumerate();
    lines
        .map(|(number, line)| line.replace("\\\"", "'").replace("\":", &format!("\"{number}:")))
        .collect::<String>()
}

fn mutated(random: &mut fastrand::Rng) -> String {
    let pieces = "| |\n|\n  |\r|\t|-|- |:|: |#| #|'|\"|\\|&a |*a|!t |{|}|[|]|?|? |,|>|%|@|é|\u{85}|\0|\
        \u{feff}|<<|---|~|0|kind: x\n  ";
    let pieces: Vec<_> = pieces.split('|').chain(["|", "|+", "|2"]).collect();
    let mut text = ITEM.to_owned();
    for _ in 0..random.usize(1..4) {
        let start = text.floor_char_boundary(random.usize(2..text.len()));
        let end = text.floor_char_boundary(start + [0, 0, 1, 2, 9][random.usize(..5)]);
        text.replace_range(start..end, random.choice(&pieces).unwrap());
    }
    if random.u8(..8) == 0 { text.replace('\n', "\r\n") } else { text }
}

#[test]
fn an_item_is_read_as_the_parser_reads_it_or_is_left_alone() {
    let (mut random, mut taken) = (fastrand::Rng::with_seed(1), 0);
    for _ in 0..4000 {
        let text = mutated(&mut random) + "- last\n";
        // A NUL never gets this far.
        let Some(item) = item::as_json(&text).filter(|_| !text.contains('\0')) else { continue };
        let json = String::from_utf8(item.json).unwrap();
        let parsed = read(&text[..item.bytes]).0.expect(&text);
        assert_eq!(
            with_lines_of_keys(&format!("[{json}] ")),
            with_lines_of_keys(&parsed),
            "{text:?}"
        );
        taken += 1;
    }
    assert!(taken > 500, "{taken}");
}

/// After a lone carriage return, the parser gets all.
fn list(first_break: &str, odd: &str, line_break: &str) -> String {
    let many = ITEM.repeat(40);
    let rest = format!("items:\n{many}{odd}{many}kind: List\n").replace('\n', line_break);
    format!("shared: &s {{a: 1}}{first_break}{rest}")
}

#[test]
fn a_list_keeps_its_lines_its_anchors_and_its_faults() {
    let odd_items = [
        "",
        "- <<: *s\n  b: &b 2\n- *b\n",
        "- a: 1\n  a: 2\n",
        "- a: 1\n b: 2\n",
        "- a: 1\n\tb: 2\n",
        "- a: 1\n# b\n  c: 2\n",
        "- a: 1\r  b: 2\n",
        "- a: 'open\n- b: c\n- d: e'\n",
        "- a: {b: \"open\n- c: d\n- e: f\"}\n",
        "more:\n",
        "text: |\n  - a: 1\n---\nitems:\n",
    ];
    for odd in odd_items {
        for line_break in ["\n", "\r\n"] {
            let [(by_lines, taken), (parsed, _)] =
                ["\n", "\r"].map(|first| read(&list(first, odd, line_break)));
            assert_eq!(by_lines, parsed, "{odd:?}");
            assert!(taken > 5 * ITEM.len(), "{odd:?}");
        }
    }
    assert_eq!(read(&list("\r", "", "\n")).1, 0);
}

#[test]
fn what_only_looks_like_an_item_stays_text() {
    let lines = "- a: b\n".repeat(5000);
    let text = read(&format!("--- |\n{lines}")).0.unwrap();
    assert_eq!(serde_json::from_str::<String>(&text).unwrap(), lines);
    let text = read(&format!("items:\n{lines}- a: 'b\n{lines}  c'\n")).0.unwrap();
    assert_eq!(text.matches("- a: b").count(), 5000);
}
