//! An embedder builds only what the manual says.

use std::process::Command;

use support::{Run, repository};

const OF_THE_BINARY: [&str; 7] = ["tokio", "kube", "hyper", "clap", "url", "tar", "zip"];
const OF_HTTP: [&str; 3] = ["ureq", "rustls", "ring"];

/// The crates that the library needs with no feature.
fn crates(rustflags: &str) -> Vec<String> {
    let mut tree = Command::new(env!("CARGO"));
    tree.args(["tree", "--locked", "--package=kubetrial", "--no-default-features"]);
    tree.args(["--edges=normal,build", "--prefix=none"]).current_dir(repository(""));
    let tree = Run::from(tree.env("RUSTFLAGS", rustflags).output().unwrap()).exits(0).stdout;
    tree.lines().map(|line| line.split(' ').next().unwrap().into()).collect()
}

#[test]
fn the_library_leaves_out_the_binarys_crates_and_on_request_http() {
    let (library, lighter) = (crates(""), crates("--cfg kubetrial_no_http"));
    let has = |crates: &[String], name| crates.iter().any(|it| it == name);
    for name in OF_THE_BINARY {
        assert!(!has(&library, name), "the library needs {name}");
    }
    for name in OF_HTTP {
        assert!(has(&library, name) && !has(&lighter, name), "{name}");
    }
}
