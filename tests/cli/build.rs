//! What `kubetrial build` says when it cannot build. The install tests run real compilers.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use support::{Run, Scratch, assert_says, command};

/// Builds a project that has these files, with only these shell scripts on PATH.
fn refusal(files: &[&str], programs: &[(&str, &str)], args: &[&str]) -> String {
    let (project, bin) = (Scratch::default(), Scratch::default());
    files.iter().for_each(|file| drop(project.write(file, "")));
    for (name, script) in programs {
        let program = bin.write(name, format!("#!/bin/sh\n{script}\n"));
        fs::set_permissions(program, fs::Permissions::from_mode(0o755)).unwrap();
    }
    let mut build = command();
    build.arg("build").args(args).current_dir(project.path("")).env("PATH", bin.path(""));
    let run = Run::from(build.output().unwrap()).exits(2);
    assert_eq!(fs::read_dir(project.path("")).unwrap().count(), files.len(), "files were left");
    run.stderr
}

#[test]
fn it_says_what_to_install() {
    assert_says(refusal(&["go.mod"], &[], &[]), "install Go 1.24 or later");
    assert_says(refusal(&["Cargo.toml"], &[], &[]), "needs cargo, which is not on PATH");
    let old_go = ("go", r#"[ "$1" = env ] && echo go1.22.5"#);
    assert_says(refusal(&["go.mod"], &[old_go], &[]), "Go 1.22 is too old");
    let no_target = [("cargo", "exit 101"), ("rustc", "echo no/such/folder")];
    assert_says(refusal(&["Cargo.toml"], &no_target, &[]), "rustup target add wasm32-wasip2");
}

#[test]
fn a_fault_in_the_code_is_not_blamed_on_the_tools() {
    let go = ("go", r#"[ "$1" = env ] && echo go1.24rc1"#);
    assert_says(refusal(&["go.mod"], &[go], &[]), "did not compile");
    let rust = [("cargo", "echo a slip >&2; exit 101"), ("rustc", "echo .")];
    let said = refusal(&["Cargo.toml"], &rust, &[]);
    assert_says(&said, "a slip");
    assert_says(&said, "did not compile");
}

#[test]
fn a_wrong_folder_or_file_is_refused_before_any_compiler_runs() {
    assert_says(refusal(&[], &[], &[]), "no Cargo.toml or go.mod");
    assert_says(refusal(&["go.mod", "Cargo.toml"], &[], &[]), "has both");
    assert_says(refusal(&["go.mod"], &[], &["--out", "none/a.wasm"]), "cannot write none/a.wasm");
    assert_says(refusal(&["go.mod"], &[], &["--out", "."]), "not a plain file");
}
