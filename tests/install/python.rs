//! The WIT serves a plugin that owes nothing to the Rust SDK.

use std::process::Command;

use support::{Scratch, assert_says, repository, target_folder};

use crate::{deschedule, evicted, run};

/// The commands of docs/other-languages.md.
fn build(component: &str) {
    let (example, venv) = (repository("examples/python"), target_folder().join("python"));
    let tool = |name| {
        let mut command = Command::new(venv.join("bin").join(name));
        command.current_dir(&example);
        command
    };
    run(Command::new("python3").args(["-m", "venv"]).arg(&venv)).exits(0);
    run(tool("pip").args(["install", "--requirement", "requirements.txt"])).exits(0);
    let world = ["-d", "../../wit", "-d", "world.wit", "-w", "example:restarts/restarts"];
    run(tool("componentize-py").args(world).args(["componentize", "plugin", "-o", component]))
        .exits(0);
}

#[test]
fn the_python_example_evicts_and_checks_its_args() {
    let scratch = Scratch::default();
    let component = scratch.path("restarts.wasm");
    build(&component);
    let with = |args| run(&mut deschedule(&scratch, &component, "PythonRestarts", args));

    let report = with("{}").exits(0).json();
    assert_eq!(evicted(&report), ["shop/web-0"]);
    assert_eq!(report["evictions"][0]["reason"], "restarted 12 times");
    assert_eq!(evicted(&with("{maxRestarts: 1}").exits(0).json()), ["shop/web-0", "shop/web-1"]);
    assert_says(with("{maxRestarts: -1}").exits(2).stderr, "expected a whole number");
}
