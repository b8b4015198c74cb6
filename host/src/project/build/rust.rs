//! Builds a Rust project, for which cargo itself makes a component.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result};

use super::{not_compiled, not_started};
use crate::InputError;
use crate::testing::build::{CARGO_FLAGS, TARGET, built_component};

pub(super) fn build(folder: &Path) -> Result<Vec<u8>> {
    // Unlike `cargo build`, this takes one package and never a whole workspace.
    let output = Command::new("cargo")
        .arg("rustc")
        .args(CARGO_FLAGS)
        .current_dir(folder)
        .stderr(Stdio::inherit())
        .output()
        .map_err(|it| not_started(folder, "cargo", &it, "install Rust from https://rustup.rs"))?;
    if output.status.success() {
        let file = built_component(&folder.display().to_string(), &output.stdout)?;
        return fs::read(&file).with_context(|| format!("cannot read {}", file.display()));
    }
    if lacks_target(folder) {
        let message = format!("this project needs Rust's target {TARGET}, which is not installed");
        let help = format!("run `rustup target add {TARGET}`");
        return Err(InputError::new(folder.display(), message).help(help).into());
    }
    Err(not_compiled(folder).into())
}

/// Asked in the project's folder, which may choose a toolchain of its own.
fn lacks_target(folder: &Path) -> bool {
    let mut rustc = Command::new("rustc");
    rustc.args(["--print=target-libdir", "--target", TARGET]).current_dir(folder);
    rustc.output().is_ok_and(|it| {
        it.status.success() && !Path::new(String::from_utf8_lossy(&it.stdout).trim()).is_dir()
    })
}
