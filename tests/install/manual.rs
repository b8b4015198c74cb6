//! The manual's examples that build a plugin, the one in Python among them.

use support::manual::{Example, Needs, Workdir, scripts};
use support::{Run, assert_says, copy_checkout, kubetrial, target_folder};

use crate::{deschedule, evicted, run};

const PYTHON: &str = "docs/other-languages.md";

/// Runs an example in a copy of the checkout, which it returns.
fn follow(example: &Example) -> Workdir {
    let workdir = Workdir::default();
    copy_checkout(workdir.0.path(""));
    let mut shell = workdir.shell(&example.text);
    shell.env_remove("CARGO_TARGET_DIR").env("CARGO_BUILD_BUILD_DIR", target_folder());
    Run::from(shell.output().unwrap()).exits(0);
    workdir
}

#[test]
fn the_plugins_in_rust_and_go_build_and_run() {
    scripts(Needs::Toolchain).iter().filter(|it| it.page != PYTHON).for_each(|it| drop(follow(it)));
}

#[test]
fn the_examples_in_the_help_of_build_succeed() {
    let help = kubetrial(["build", "--help"]).exits(0).stdout;
    let text = help.split_once("Examples:\n").unwrap().1.into();
    let Workdir(folder) = follow(&Example { page: "--help".into(), language: "sh".into(), text });
    kubetrial(["inspect", &folder.path("examples/go/restarts/plugin.wasm")]).exits(0);
}

/// The WIT serves a plugin that owes nothing to the Rust SDK.
#[test]
fn the_python_example_evicts_and_checks_its_args() {
    let Workdir(folder) =
        follow(scripts(Needs::Toolchain).iter().find(|it| it.page == PYTHON).unwrap());
    let component = folder.path("examples/python/restarts.wasm");
    let with = |args| run(&mut deschedule(&folder, &component, "PythonRestarts", args));

    let report = with("{maxRestarts: }").exits(0).json();
    assert_eq!(evicted(&report), ["shop/web-0"]);
    assert_eq!(report["evictions"][0]["reason"], "restarted 12 times");
    assert_eq!(evicted(&with("{maxRestarts: 1}").exits(0).json()), ["shop/web-0", "shop/web-1"]);
    assert_says(with("{maxRestarts: -1}").exits(2).stderr, "expected a whole number");
}
