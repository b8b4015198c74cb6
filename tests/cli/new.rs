//! What `kubetrial new` writes. The install tests build it.

use std::fs;

use support::{Run, Scratch, assert_says, command, repository};

fn new(scratch: &Scratch, args: &[&str]) -> Run {
    command().current_dir(scratch.path("")).arg("new").args(args).output().unwrap().into()
}

fn read(scratch: &Scratch, file: &str) -> String {
    fs::read_to_string(scratch.path(file)).unwrap()
}

fn entries(scratch: &Scratch) -> Vec<String> {
    let entries = fs::read_dir(scratch.path("")).unwrap();
    entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}

#[test]
fn a_project_is_named_after_its_folder_and_depends_on_this_checkout() {
    let scratch = Scratch::default();
    let run = new(&scratch, &["plugins/evict_old-pods"]).exits(0);
    let checkout = repository("").canonicalize().unwrap().display().to_string();
    assert_says(&run.stdout, &format!("by path, from {checkout};"));
    assert_says(&run.stdout, "kubetrial build\n  kubetrial test tests\n");
    let read = |file| read(&scratch, &format!("plugins/evict_old-pods/{file}"));
    assert_says(read("src/lib.rs"), "export!(EvictOldPods: Deschedule)");
    assert_says(read("Cargo.toml"), "name = \"evict_old-pods\"");
    assert_says(read("Cargo.toml"), &format!("path = \"{checkout}/guest-sdk\""));
    assert_says(read("Cargo.lock"), "name = \"wasmtime\"");
}

#[test]
fn a_git_url_stays_one_string() {
    let scratch = Scratch::default();
    new(&scratch, &["spare", "--kind", "scheduler", "--git", r#"file:///a "b"\c"#]).exits(0);
    assert_says(read(&scratch, "spare/Cargo.toml"), r#"{ git = "file:///a \"b\"\\c" }"#);
    assert_says(read(&scratch, "spare/src/lib.rs"), "export!(Spare: Filter + Score)");
    assert_eq!(entries(&scratch), ["spare"]);
}

#[test]
fn a_go_project_has_its_own_sdk() {
    let scratch = Scratch::default();
    new(&scratch, &["keep-room", "--lang", "go", "--kind", "scheduler"]).exits(0);
    assert_says(read(&scratch, "keep-room/main.go"), r#""KeepRoom""#);
    assert_says(read(&scratch, "keep-room/go.mod"), "kubetrial/guest => ./sdk");
    assert_says(read(&scratch, "keep-room/tests/reserve.yaml"), "plugin: ../plugin.wasm");
    for file in ["go.mod", "internal/abi/trap_wasm.s"] {
        let original = fs::read_to_string(repository("guest-sdk/go").join(file)).unwrap();
        assert_eq!(read(&scratch, &format!("keep-room/sdk/{file}")), original);
    }
}

#[test]
fn a_refusal_leaves_nothing_behind_and_overwrites_nothing() {
    let scratch = Scratch::default();
    scratch.write("mine/README.md", "my work");
    let refusals: [(&[&str], &str); 7] = [
        (&["mine"], "exists already"),
        (&["2fast"], "start with a letter"),
        (&["."], "cannot name a package"),
        (&["pod"], "the name Pod is taken"),
        (&["pod-life-time"], "the name PodLifeTime is taken"),
        (&["fine", "--path", "mine"], "crates are not in this folder"),
        (&["fine", "--lang", "go", "--git", "file:///a"], "--git and --path are for Rust"),
    ];
    for (args, phrase) in refusals {
        assert_says(new(&scratch, args).exits(2).stderr, phrase);
    }
    assert_eq!(entries(&scratch), ["mine"]);
    assert_eq!(read(&scratch, "mine/README.md"), "my work");
}
