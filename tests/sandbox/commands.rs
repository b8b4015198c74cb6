//! `inspect`, `plugins`, and the flags for limits and grants.

use serde_json::json;
use support::{Scratch, assert_says, kubetrial};

use crate::assembled::{Assembled, PLAIN, with_module};
use crate::{amount, command, guest_file, misdeed, with_text};

#[test]
fn inspect_shows_a_component_without_a_cluster() {
    let file = guest_file();
    let report = kubetrial(["inspect", &file, "-o", "json"]).exits(0).json();
    let ran = command(misdeed("none"), &["-o", "json"]).exits(0).json();
    assert_eq!(report["digest"], ran["plugins"][0]["digest"]);
    assert_eq!(report["sizeBytes"], std::fs::metadata(&file).unwrap().len());
    let plugin = &report["plugins"][0];
    assert_eq!((&plugin["name"], &plugin["servable"]), (&json!("Misbehaving"), &json!(false)));
    assert_eq!(plugin["grants"], json!(["read:Node", "prometheus", "write:Pod"]));
    assert_eq!(
        (&plugin["points"][1], &plugin["interfaces"][1]),
        (&json!("Filter"), &json!("evictor-filter"))
    );
    assert!(
        report["imports"].as_array().unwrap().contains(&json!("kubetrial:plugin/evictor@1.1.0"))
    );

    let text = kubetrial(["inspect", &file]).exits(0).stdout;
    for phrase in [
        report["digest"].as_str().unwrap(),
        "3 plugins",
        "Descheduler points  Deschedule, Filter\n",
        "Wanted grants       read:Node, prometheus, write:Pod\n",
        "cannot be served: it needs QueueSort, PostFilter",
        "wasi:sockets",
        "Files and the network are refused",
    ] {
        assert_says(&text, phrase);
    }
}

#[test]
fn inspect_lists_args_by_their_paths() {
    let schema = json!({
        "required": ["age"],
        "properties": {
            "age": {"type": "integer", "description": "In seconds,\nfrom creation.\n\nMore."},
            "mode": {"enum": ["Fast", "Safe", null], "default": "Safe"},
            "rules": {"items": {"type": "object", "properties": {"key": {"type": ["string", "null"]}}}},
        },
    });
    let scratch = Scratch::default();
    let file = scratch.write("it.wasm", Assembled { schema: &schema.to_string(), ..PLAIN }.bytes());
    assert_says(
        kubetrial(["inspect", &file]).exits(0).stdout,
        r#"
    age          integer, required            In seconds, from creation.
    mode         Fast | Safe, default "Safe"
    rules        list of object
    rules[].key  string
"#,
    );
}

#[test]
fn inspect_blames_a_component_that_fails_as_it_starts() {
    let scratch = Scratch::default();
    let file = scratch.write("spins.wasm", with_module("(func $spin (loop br 0)) (start $spin)"));
    let error = kubetrial(["inspect", &file, "--limit", "call-time=50ms"]).exits(1).stderr;
    assert_says(error, "spins.wasm failed to start: ran past its deadline of 50ms");
}

#[test]
fn plugins_lists_the_bundled_ones_and_shows_one() {
    let listed = kubetrial(["plugins", "-o", "json"]).exits(0).json();
    let (listed, text) =
        (listed["plugins"].as_array().unwrap(), kubetrial(["plugins"]).exits(0).stdout);
    assert_eq!(listed.len(), 36);
    for plugin in listed {
        assert_says(&text, &format!("\n  {} ", plugin["name"].as_str().unwrap()));
        assert_ne!(plugin["description"], "", "{plugin}");
    }
    assert_says(kubetrial(["plugins", "PodLifeTime"]).exits(0).stdout, "maxPodLifeTimeSeconds");
    assert_says(kubetrial(["plugins", "podlifetime"]).exits(2).stderr, "did you mean PodLifeTime?");
}

#[test]
fn each_limit_is_set_by_the_name_that_its_message_uses() {
    let passed = [
        ("call-time=1s", misdeed("loop"), 1),
        ("total-time=1s", misdeed("loop"), 1),
        ("memory=8MiB", amount("hoard", 8), 1),
        ("transfer=10kB", amount("transfer", 10_001), 1),
        ("eviction-requests=3", amount("evict-again", 4), 1),
        ("handles=0", amount("print", 1), 1),
        ("component-size=1KiB", misdeed("none"), 2),
        ("component-functions=5", misdeed("none"), 2),
    ];
    for (limit, args, status) in passed {
        let run = command(args, &["--limit", limit]).exits(status);
        assert_says(
            run.stdout + &run.stderr,
            &format!("the limit {}", limit.split('=').next().unwrap()),
        );
    }
    assert_says(
        command(amount("log", 3), &["--limit", "log=10B"]).exits(0).stdout,
        "20 bytes over the limit",
    );
}

#[test]
fn a_limit_for_one_plugin_wins_and_leaves_the_others_alone() {
    let flags = [
        "--limit",
        "Misbehaving:memory=32MiB",
        "--limit",
        "memory=8MiB",
        "--limit=compile-time=5m",
        "-ojson",
    ];
    let report = command(amount("hoard", 16), &flags).exits(0).json();
    let limit = |plugin: usize, name| report["plugins"][plugin]["limits"][name].clone();
    assert_eq!([limit(0, "memoryBytes"), limit(1, "memoryBytes")], [32 << 20, 8 << 20]);
    assert_eq!(limit(0, "compileSeconds"), 300.0);
}

#[test]
fn a_grant_is_given_to_one_file_or_to_all() {
    let read = |flags| command(with_text("read-kind", "Pod"), flags);
    assert_says(read(&[]).exits(1).stdout, "--allow read:Pod");
    assert_says(read(&["--allow", "read:Pod"]).exits(0).stdout, "read 1");
    assert_says(read(&["--allow", "misbehaving_guest.wasm=read:Pod"]).exits(0).stdout, "read 1");

    let scratch = Scratch::default();
    let other = scratch.write("other.wasm", PLAIN.bytes());
    read(&["--plugin", &other, "--allow", "other.wasm=read:Pod"]).exits(1);
}

#[test]
fn a_malformed_limit_or_grant_is_bad_usage() {
    for (flag, phrase) in [
        ("--limit=memory", "write NAME=VALUE"),
        ("--limit=memory=lots", "expected a size"),
        ("--limit=call-time=5", "expected a time"),
        ("--limit=speed=1", "there is no limit named \"speed\""),
        ("--limit=Misbehavin:memory=1GiB", "did you mean Misbehaving?"),
        ("--limit=Misbehaving:compile-time=1s", "cannot be set for one"),
        ("--allow=delete:Pod", "is not a grant"),
        ("--allow=other.wasm=read:Pod", "does not name one of the loaded components"),
    ] {
        assert_says(command(misdeed("none"), &[flag]).exits(2).stderr, phrase);
    }
}
