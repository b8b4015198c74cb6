//! Builds a plugin from inside its own tests.

use std::collections::BTreeMap;
use std::env;
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Mutex, PoisonError};

use serde::Deserialize;

use crate::sandbox::{Component, Host};
use crate::{Error, Result};

pub(crate) const TARGET: &str = "wasm32-wasip2";
pub(crate) const CARGO_FLAGS: [&str; 5] =
    ["--release", "--lib", "--target", TARGET, "--message-format=json-render-diagnostics"];

impl Host {
    /// Builds the package whose test is running for `wasm32-wasip2`, and loads it as
    /// [`Self::load`] does.
    ///
    /// This runs `cargo build --release` once for all tests of a process, so the tests run the very
    /// file that would be shipped.
    ///
    /// # Errors
    /// If the test was not started by cargo, with the compiler's messages if the build fails, and as
    /// for [`Self::load`].
    pub fn load_own_plugin(&mut self) -> Result<Component> {
        self.load_package(&from_cargo("CARGO_PKG_NAME")?)
    }

    /// Like [`Self::load_own_plugin`], for another package of the test's workspace.
    ///
    /// # Errors
    /// As for [`Self::load_own_plugin`].
    pub fn load_package(&mut self, package: &str) -> Result<Component> {
        self.load(component_path(package)?)
    }
}

/// One line of cargo's JSON output.
#[derive(Deserialize)]
struct Artifact {
    filenames: Vec<PathBuf>,
}

fn component_path(package: &str) -> Result<PathBuf> {
    // Tests run side by side, and one build serves them all.
    static BUILT: Mutex<BTreeMap<String, PathBuf>> = Mutex::new(BTreeMap::new());
    let mut built = BUILT.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(path) = built.get(package) {
        return Ok(path.clone());
    }
    let path = build(package)?;
    built.insert(package.into(), path.clone());
    Ok(path)
}

fn build(package: &str) -> Result<PathBuf> {
    let output = Command::new(from_cargo("CARGO")?)
        .args(["build", "--quiet", "--package", package])
        .args(CARGO_FLAGS)
        .current_dir(from_cargo("CARGO_MANIFEST_DIR")?)
        // Flags for the tests, such as those for coverage, do not suit wasm.
        .env_remove("CARGO_ENCODED_RUSTFLAGS")
        .env_remove("RUSTFLAGS")
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .output()
        .map_err(|error| Error::System(format!("cannot run cargo: {error}")))?;
    if !output.status.success() {
        // For a missing target, rustc's own message has the command that adds it.
        let messages = String::from_utf8_lossy(&output.stderr);
        return Err(Error::System(format!("{package} did not build for {TARGET}:\n{messages}")));
    }
    built_component(package, &output.stdout)
}

/// Finds the component in what cargo printed with [`CARGO_FLAGS`].
pub(crate) fn built_component(package: &str, stdout: &[u8]) -> Result<PathBuf> {
    // The package itself is built last.
    let mut lines = stdout.rsplit(|&byte| byte == b'\n');
    let last = lines.find_map(|line| serde_json::from_slice::<Artifact>(line).ok());
    let mut files = last.into_iter().flat_map(|artifact| artifact.filenames);
    files.find(|file| file.extension().is_some_and(|it| it == "wasm")).ok_or_else(|| {
        Error::Invalid(format!(
            "{package} needs `crate-type = [\"cdylib\"]` under [lib] in its Cargo.toml"
        ))
    })
}

fn from_cargo(variable: &str) -> Result<String> {
    env::var(variable)
        .map_err(|_| Error::System(format!("{variable} is not set; run this test through cargo")))
}
