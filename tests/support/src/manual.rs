//! The manual's examples, and a folder in which they run as written.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use crate::{Run, Scratch, binary, guest, isolated, repository};

/// A fenced block of the README or of a page under `docs/`.
#[derive(Debug)]
pub struct Example {
    /// Such as `docs/trials.md`.
    pub page: String,
    pub language: String,
    pub text: String,
}

/// What a shell example needs beside the binary, which decides the tests that run it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Needs {
    /// `tests/cli` runs it.
    Nothing,
    /// `tests/live` runs it.
    Cluster,
    /// `tests/install` runs it.
    Toolchain,
    /// `.ci/run` runs its rules.
    Make,
}

impl Needs {
    pub fn of(script: &str) -> Self {
        let has = |commands: &[&str]| commands.iter().any(|command| script.contains(command));
        if script.lines().all(|line| line.starts_with("make ")) {
            Self::Make
        } else if has(&[
            "kubectl ",
            "helm ",
            "kubetrial snapshot",
            "kubetrial run",
            "kubetrial serve",
        ]) {
            Self::Cluster
        } else if has(&["cargo ", "python3 ", "kubetrial build"]) {
            Self::Toolchain
        } else {
            Self::Nothing
        }
    }
}

/// Every example, page by page.
pub fn examples() -> Vec<Example> {
    let docs = fs::read_dir(repository("docs")).expect("the manual");
    let mut pages: Vec<_> =
        docs.map(|page| format!("docs/{}", page.expect("a page").file_name().display())).collect();
    pages.retain(|page| page.ends_with(".md"));
    pages.sort();
    let mut examples = Vec::new();
    for page in ["README.md".to_owned()].into_iter().chain(pages) {
        let markdown = fs::read_to_string(repository(&page)).expect("a readable page");
        for block in markdown.split("\n```").skip(1).step_by(2) {
            let (language, text) = block.split_once('\n').expect("a block with lines");
            let (page, language) = (page.clone(), language.to_owned());
            examples.push(Example { page, language, text: format!("{text}\n") });
        }
    }
    examples
}

/// The shell examples that need this. There is at least one.
pub fn scripts(needs: Needs) -> Vec<Example> {
    let mut scripts = examples();
    scripts.retain(|example| example.language == "sh" && Needs::of(&example.text) == needs);
    assert!(!scripts.is_empty(), "no example needs {needs:?}");
    scripts
}

/// A reader's folder: a copy of `examples/`, and a file for each name that the manual makes up.
pub struct Workdir(pub Scratch);

impl Default for Workdir {
    fn default() -> Self {
        let workdir = Self(Scratch::default());
        workdir.copy(repository("examples"), "examples");
        workdir.copy(repository("host/templates/new/descheduler/cluster.yaml"), "cluster.json");
        workdir.copy(repository("examples/policies/tidy.yaml"), "policy.yaml");
        workdir.copy(repository("examples/policies/balance.yaml"), "other.yaml");
        workdir.copy(repository("examples/deployment.yaml"), "deployment.yaml");
        workdir.copy(repository("examples/plugins/cool-nodes/scheduler.yaml"), "scheduler.yaml");
        workdir.0.write("drain.yaml", "steps: [{wait: {for: 1m}}]");
        workdir.copy(guest("restarts"), "plugin.wasm");
        workdir.copy(guest("cool-nodes"), "cool_nodes.wasm");
        workdir
    }
}

impl Workdir {
    /// Puts a file or a folder on it.
    pub fn copy(&self, from: impl AsRef<Path>, name: &str) {
        let mut copy = Command::new("cp");
        copy.arg("-R").arg(from.as_ref()).arg(self.0.path(name));
        Run::from(copy.output().expect("cp starts")).exits(0);
    }

    /// A shell that runs a script here, with the binary on its path, and stops at a failure.
    pub fn shell(&self, script: &str) -> Command {
        let mut path = OsString::from(binary().with_file_name(""));
        path.extend([":".into(), env::var_os("PATH").unwrap_or_default()]);
        let mut shell = isolated("bash");
        shell.args(["-euxo", "pipefail", "-c", script]);
        shell.current_dir(self.0.path("")).env("PATH", path);
        shell
    }

    /// Runs a script that must succeed, and returns its standard output.
    #[track_caller]
    pub fn run(&self, script: &str) -> String {
        Run::from(self.shell(script).output().expect("bash starts")).exits(0).stdout
    }
}
