//! A dump that cannot be trusted is refused, with the place and the way out.

use kubetrial::cluster::Cluster;
use serde_json::Value;
use support::{Scratch, assert_says};

use crate::{SMALL, contents, gzip, load, recorded_dump};

#[track_caller]
fn refused(content: impl AsRef<[u8]>, phrase: &str) {
    assert_says(load(content).unwrap_err(), phrase);
}

#[test]
fn a_dump_cut_anywhere_is_refused_or_complete() {
    let whole = contents(&load(SMALL).unwrap());
    let as_json = format!("{:#}", serde_saphyr::from_str::<Value>(SMALL).unwrap());
    for dump in [SMALL.as_bytes(), as_json.as_bytes(), &gzip(SMALL)] {
        for length in 0..dump.len() {
            match load(&dump[..length]) {
                Ok(cluster) => assert_eq!(contents(&cluster), whole, "cut at {length}"),
                Err(error) => assert_says(error, "dump.txt: "),
            }
        }
    }
    refused(&as_json[..300], "cut off");
    refused(&gzip(SMALL)[..100], "cut off");
    refused(SMALL.split("  spec:").next().unwrap(), "cut off");
}

#[test]
fn a_slip_deep_in_a_dump_is_found_on_its_line() {
    let dump = format!("{:#}", recorded_dump());
    let place = dump.rfind("\"restartCount\": ").unwrap();
    let line = dump[..place].lines().count();
    let (before, after) = dump.as_bytes().split_at(place);
    for slip in [&b"\""[..], b"]", b"{", b"@", b",", b"\"\xff\": 1,"] {
        refused([before, slip, after].concat(), &format!("dump.txt: line {line}: "));
    }
}

#[test]
fn a_bad_value_names_the_object_and_the_key() {
    refused(
        SMALL.replace("500m", "500MB"),
        "line 11: Pod shop/web: spec.containers[0].resources.requests.cpu",
    );
    refused(SMALL.replace("Zoë 🦀", "yes"), "metadata.annotations.owner");
    refused(SMALL.replace("Zoë 🦀", "yes"), "put it in quotes");
    refused(SMALL.replace("  kind: Pod\n", ""), "line 11: the object has no kind");
    refused(SMALL.replace("    name: a\n", ""), "line 3: Node: metadata.name is missing");
    refused(SMALL.replace("kind: Pod", "kind: pods"), "did you mean Pod?");
    refused(SMALL.replace("kind: Pod", "kind: Pod."), "a kind has only ASCII letters");
    refused("just some words", "line 1: invalid type: string");
}

#[test]
fn a_repeated_key_is_refused() {
    refused(SMALL.repeat(2), "line 27: the key \"apiVersion\" appears twice");
    refused(
        r#"{"kind": "Node", "metadata": {"name": "a", "name": "b"}}"#,
        "duplicate field `name`",
    );
    refused(r#"{"apiVersion": "v1", "kind": "Node", "kind": "Pod"}"#, "\"kind\" appears twice");
}

#[test]
fn an_api_servers_refusal_is_no_object() {
    let status = r#"{"kind": "Status", "status": "Failure", "message": "pods is forbidden"}"#;
    refused(format!("{SMALL}---\n{status}"), "pods is forbidden");
}

#[test]
fn a_dump_without_nodes_says_how_to_make_a_full_one() {
    for text in ["", "kind: Pod\nmetadata: {name: web}", r#"{"items": [], "kind": "List"}"#] {
        refused(text, "the dump has no nodes\n  help: make a full dump with: kubectl get nodes,");
    }
}

#[test]
fn a_path_with_nothing_to_read_is_named() {
    let scratch = Scratch::default();
    scratch.write("logs/a.txt", "");
    let error = |name| Cluster::from_path(scratch.path(name)).unwrap_err();
    assert_says(error("none.json"), "none.json: there is no such file");
    assert_says(error("logs"), "logs: the folder has no JSON or YAML files");
}

#[test]
fn the_first_of_several_faults_is_reported_when_threads_parse_the_dump() {
    let node = |number| {
        let labels = if number >= 700 { "7" } else { "{}" };
        let padding = "x".repeat(4000);
        format!(
            r#"{{"kind": "Node", "metadata": {{"name": "n{number}", "labels": {labels}}}, "x": "{padding}"}}"#
        )
    };
    let dump = (1..3000).map(node).collect::<Vec<_>>().join("\n") + "{\"cut";
    refused(dump, "line 700: Node n700: metadata.labels");
}
