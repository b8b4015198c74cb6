//! Builds a Go project. The stock toolchain makes a core module, which is then wrapped.

use std::path::Path;
use std::process::Command;
use std::{fs, io};

use anyhow::{Context, Result};

use super::{component, not_compiled, not_started};
use crate::InputError;

/// Go 1.24 brought `go:wasmexport`.
const OLDEST_MINOR: u32 = 24;

pub(super) fn build(folder: &Path) -> Result<Vec<u8>> {
    let install = format!("install Go 1.{OLDEST_MINOR} or later from https://go.dev/dl");
    let scratch = tempfile::tempdir().context("cannot make a temporary folder")?;
    let module = std::path::absolute(scratch.path().join("module.wasm"))?;
    let status = Command::new("go")
        .args(["build", "-buildmode=c-shared", "-trimpath", "-buildvcs=false"])
        // The SDK takes memory for the host's answers from the runtime's sbrk.
        .args(["-ldflags=-checklinkname=0", "-o"])
        .arg(&module)
        .envs([("GOOS", "wasip1"), ("GOARCH", "wasm"), ("CGO_ENABLED", "0")])
        .current_dir(folder)
        .stdout(io::stderr())
        .status()
        .map_err(|error| not_started(folder, "go", &error, &install))?;
    if !status.success() {
        let Some(minor) = installed_minor().filter(|minor| *minor < OLDEST_MINOR) else {
            return Err(not_compiled(folder).into());
        };
        let message = format!("Go 1.{minor} is too old for this project");
        return Err(InputError::new(folder.display(), message).help(install).into());
    }
    let module = fs::read(&module).context("cannot read what go has built")?;
    Ok(component::wrap(module).map_err(|error| {
        InputError::new(folder.display(), format_args!("this is not a plugin: {error:#}")).help(
            "import kubetrial/guest and call guest.Register in init; if it does, replace its SDK \
             with that of a project from `kubetrial new --lang go`",
        )
    })?)
}

/// 22 for `go1.22.5`. Asked only after a failure, since an old go may fetch a newer one itself.
fn installed_minor() -> Option<u32> {
    let mut go = Command::new("go");
    let output = go.args(["env", "GOVERSION"]).env("GOTOOLCHAIN", "local").output().ok()?;
    let version = String::from_utf8(output.stdout).ok()?;
    version.strip_prefix("go1.")?.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}
