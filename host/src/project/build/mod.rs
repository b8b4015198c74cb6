//! Turns a project in Rust or Go into a component that is known to load.

mod component;
mod go;
mod rust;

use std::path::Path;
use std::{fs, io, path};

use anyhow::{Context, Result, ensure};

use crate::sandbox::Component;
use crate::text::Plain;
use crate::{Host, InputError, progress};

/// Writes the component to `out` once the host has compiled it, and gives it with its size.
pub(crate) fn build(host: &Host, folder: &Path, out: &Path) -> Result<(Component, usize)> {
    let build = builder_of(folder)?;
    let name = out.strip_prefix(".").unwrap_or(out).display().to_string();
    let unwritable = || format!("cannot write {}", Plain(&name));
    ensure!(out.is_file() || !out.exists(), "{}: it is not a plain file", unwritable());

    // Tried before the compiler runs, so that a wrong --out costs no time.
    draft_folder(out).with_context(unwritable)?;
    let bytes = build(folder)?;
    progress::step(format_args!("compiling {name}"));
    let component = host.compile(&name, &bytes)?;
    replace(out, &bytes).with_context(unwritable)?;
    Ok((component, bytes.len()))
}

/// Gives the component's bytes for a project's folder.
type Builder = fn(&Path) -> Result<Vec<u8>>;

fn builder_of(folder: &Path) -> Result<Builder, InputError> {
    let refuse = |message| InputError::new(folder.display(), message);
    match ["Cargo.toml", "go.mod"].map(|manifest| folder.join(manifest).is_file()) {
        [true, false] => Ok(rust::build),
        [false, true] => Ok(go::build),
        [true, true] => Err(refuse("this has both a Cargo.toml and a go.mod")
            .help("give each project a folder of its own")),
        [false, false] => Err(refuse("there is no Cargo.toml or go.mod here")
            .help("name a plugin's folder, or make one with `kubetrial new NAME`")),
    }
}

fn draft_folder(file: &Path) -> io::Result<tempfile::TempDir> {
    let file = path::absolute(file)?;
    tempfile::tempdir_in(file.parent().unwrap_or(&file))
}

/// A temporary file would be private, and the component should not be.
fn replace(file: &Path, bytes: &[u8]) -> io::Result<()> {
    let folder = draft_folder(file)?;
    let draft = folder.path().join("draft");
    fs::write(&draft, bytes)?;
    fs::rename(draft, file)
}

/// The error for a compiler that did not start.
fn not_started(folder: &Path, program: &str, error: &io::Error, install: &str) -> InputError {
    let message = match error.kind() {
        io::ErrorKind::NotFound => format!("this project needs {program}, which is not on PATH"),
        _ => format!("cannot run {program}: {error}"),
    };
    InputError::new(folder.display(), message).help(install)
}

fn not_compiled(folder: &Path) -> InputError {
    InputError::new(folder.display(), "the project did not compile")
        .help("see the compiler's messages above")
}
