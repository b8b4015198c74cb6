//! `kubetrial build`: turns a project in Rust or Go into a component that is known to load.

mod component;
mod go;
mod rust;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{fs, path};

use anyhow::{Context, Result, ensure};
use bytesize::ByteSize;
use itertools::Itertools;

use super::limits::LimitArgs;
use super::output;
use crate::text::Plain;
use crate::{InputError, progress};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  kubetrial build examples/go/restarts
  kubetrial build examples/go/restarts --out restarts.wasm")]
pub(super) struct Args {
    /// The project: a folder with a Cargo.toml or a go.mod
    #[arg(default_value = ".")]
    folder: PathBuf,

    /// Write the component here [default: plugin.wasm in the project's folder]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,

    #[command(flatten)]
    limits: LimitArgs,
}

pub(super) fn run(args: Args) -> Result<ExitCode> {
    let build = builder_of(&args.folder)?;
    let out = args.out.unwrap_or_else(|| args.folder.join("plugin.wasm"));
    let name = out.strip_prefix(".").unwrap_or(&out).display().to_string();
    let unwritable = || format!("cannot write {}", Plain(&name));
    ensure!(out.is_file() || !out.exists(), "{}: it is not a plain file", unwritable());
    let host = args.limits.host()?;

    // Tried before the compiler runs, so that a wrong --out costs no time.
    draft_folder(&out).with_context(unwritable)?;
    let bytes = build(&args.folder)?;
    progress::step(format_args!("compiling {name}"));
    let component = host.compile(&name, &bytes)?;
    replace(&out, &bytes).with_context(unwritable)?;

    let plugins = component.plugins().iter().map(|plugin| &plugin.name).join(", ");
    let size = ByteSize(bytes.len() as u64);
    output::write(|out| writeln!(out, "Built {} ({size}) with {plugins}.", Plain(&name)))?;
    Ok(ExitCode::SUCCESS)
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
