//! Every form of a dump gives the same cluster.

use itertools::Itertools;
use k8s_openapi::api::core::v1::Node;
use kubetrial::cluster::{Cluster, Misfit};
use serde_json::{Value, json};
use support::Scratch;

use crate::{SMALL, contents, gzip, load, recorded_dump, without_type};

fn typed_lists(items: &[Value]) -> Vec<Value> {
    let by_kind = items.iter().into_group_map_by(|item| item["kind"].as_str().unwrap());
    let lists = by_kind.into_iter().map(|(kind, items)| {
        let bare = items.iter().map(|item| without_type(Value::clone(item))).collect_vec();
        json!({"apiVersion": items[0]["apiVersion"], "items": bare, "kind": format!("{kind}List")})
    });
    lists.collect()
}

fn yaml(value: &Value) -> String {
    serde_saphyr::to_string(value).unwrap()
}

#[test]
fn every_wrapping_gives_the_same_objects() {
    let dump = recorded_dump();
    let items = dump["items"].as_array().unwrap();
    let typed = typed_lists(items);
    let of_kind = |kind| items.iter().filter(move |item| item["kind"] == kind).cloned();
    let key = |object: &Value| {
        ["namespace", "name"].map(|key| object["metadata"][key].as_str().map(String::from))
    };
    let expected =
        of_kind("Node").chain(of_kind("Pod")).map(without_type).sorted_by_key(key).collect_vec();
    assert!(expected.len() > 100);
    let forms = [
        ("compact", dump.to_string()),
        ("indented", format!("{dump:#}")),
        ("bare array", dump["items"].to_string()),
        ("a line each, backwards", items.iter().rev().join("\n")),
        ("typed lists in a row", typed.iter().join("")),
        ("typed lists in a list", json!({"items": typed, "kind": "List"}).to_string()),
        ("YAML", yaml(&dump)),
        ("YAML documents", items.iter().map(yaml).join("---\n# empty\n---\n")),
        ("YAML typed lists", typed.iter().map(yaml).join("...\n---\n")),
    ];
    for (form, text) in forms {
        assert!(contents(&load(text).unwrap()) == expected, "{form}");
    }
}

#[test]
fn every_encoding_gives_the_same_objects() {
    let expected = contents(&load(SMALL).unwrap());
    assert_eq!(expected[1]["metadata"]["annotations"]["owner"], "Zoë 🦀");
    let as_json = format!("{:#}", serde_saphyr::from_str::<Value>(SMALL).unwrap());
    for text in [SMALL, &as_json] {
        let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let utf16 =
            |bytes: fn(u16) -> [u8; 2]| windows.encode_utf16().flat_map(bytes).collect_vec();
        let (front, back) = text.as_bytes().split_at(100);
        let encodings = [
            ("UTF-8 with a mark", windows.clone().into_bytes()),
            ("UTF-16LE", utf16(u16::to_le_bytes)),
            ("UTF-16BE", utf16(u16::to_be_bytes)),
            ("UTF-16LE in gzip", gzip(utf16(u16::to_le_bytes))),
            ("two gzip members", [gzip(front), gzip(back)].concat()),
            ("carriage returns alone", text.replace('\n', "\r").into_bytes()),
            (
                "under a warning",
                format!("Warning: v1 Endpoints is deprecated\n{text}").into_bytes(),
            ),
        ];
        for (encoding, bytes) in encodings {
            assert_eq!(contents(&load(bytes).unwrap()), expected, "{encoding}");
        }
    }
}

#[test]
fn characters_survive_the_edges_of_buffers() {
    let long = "é🦀".repeat(30_000);
    let cluster = load(SMALL.replace("Zoë 🦀", &long)).unwrap();
    assert!(contents(&cluster)[1]["metadata"]["annotations"]["owner"] == long);
}

#[test]
fn bare_numbers_are_exact_quantities() {
    let misfit = |allocatable: &str, request: &str| {
        let text = SMALL.replace("cpu: \"2\"", &format!("memory: {allocatable}"));
        let cluster = load(text.replace("cpu: 500m", &format!("memory: {request}"))).unwrap();
        cluster.pod("shop/web").unwrap().misfit_on("a").unwrap()
    };
    let too_much = Some(Misfit::Insufficient("memory".into()));
    assert_eq!(misfit("9007199254740992", "9007199254740993"), too_much);
    assert_eq!(misfit("1_000", "1e3"), None);
    assert_eq!(misfit("1_000", "1.001e+3"), too_much);
}

#[test]
fn null_and_unknown_fields_and_kinds_are_passed_over() {
    let cluster = Cluster::from_yaml(
        "
- {kind: Widget, apiVersion: example.com/v1, metadata: {name: w}, spec: 7}
- {kind: Node, apiVersion: storage.example.com/v1, metadata: {name: disk}}
- {kind: Node, metadata: {name: a, labels: ~}, spec: , status: {later: [1]}}
- ~
- {kind: Pod, metadata: {name: web}, spec: {nodeName: a, tolerations: null}}
",
    );
    let cluster = cluster.unwrap();
    assert_eq!(cluster.nodes().join(" "), "a");
    assert_eq!(cluster.node("a").unwrap().pods().join(" "), "default/web");
}

fn node(name: &str, copy: &str) -> String {
    json!({"kind": "Node", "metadata": {"name": name, "labels": {"copy": copy}}}).to_string()
}

#[test]
fn a_folder_is_read_in_order_of_names_and_the_later_copy_stays() {
    let scratch = Scratch::default();
    scratch.write("dump/z/deep.YML", node("a", "later"));
    scratch.write("dump/a.json", node("a", "earlier"));
    scratch.write("dump/b.json.gz", gzip(node("b", "only")));
    scratch.write("dump/empty.yaml", "");
    scratch.write("dump/logs.txt", "not a dump");
    scratch.write("dump/.git/config.json", "not a dump");
    #[cfg(unix)]
    std::os::unix::fs::symlink(scratch.path("dump"), scratch.path("dump/z/loop")).unwrap();
    let cluster = Cluster::from_path(scratch.path("dump")).unwrap();
    assert_eq!(cluster.nodes().map(|node| node.label("copy").unwrap()).join(" "), "later only");
}

#[test]
fn the_later_copy_stays_when_threads_parse_the_dump() {
    let padding = "x".repeat(4000);
    let copies =
        (0..2000).map(|copy| node(&format!("n{}", copy % 10), &format!("{copy} {padding}")));
    let cluster = Cluster::from_yaml(&copies.collect::<String>()).unwrap();
    let kept = cluster.nodes().map(|node| node.label("copy").unwrap()[..4].parse().unwrap());
    assert_eq!(kept.collect::<Vec<u32>>(), (1990..2000).collect_vec());
}

#[test]
fn k8s_openapi_objects_go_in_and_come_out_as_they_are() {
    let mut node = Node::default();
    node.metadata.name = Some("a".into());
    let cluster = Cluster::from_objects([&node]).unwrap();
    assert_eq!(cluster.node("a").unwrap().object::<Node>().unwrap(), node);
}
