//! Builds the bundled guests with a nested cargo, and leaves them in `OUT_DIR` to be embedded.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, fs};

const TARGET: &str = "wasm32-wasip2";
/// One to a line. The scripts in `tools` read it too.
const PACKAGES: &str = include_str!("guests.txt");
const SOURCES: &[&str] =
    &["Cargo.toml", "wit", "guest-sdk", "plugins", "examples/plugins/pack-tight"];

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> ExitCode {
    match embed() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}

fn embed() -> Result<()> {
    let host = PathBuf::from(env::var("CARGO_MANIFEST_DIR")?);
    let out = PathBuf::from(env::var("OUT_DIR")?);
    // A packaged crate carries the components in place of their sources.
    let packaged = host.join("components");
    let built = if packaged.is_dir() {
        println!("cargo::rerun-if-changed=components");
        packaged
    } else {
        build(&host.join(".."), &out)?
    };
    for package in PACKAGES.lines() {
        let file = format!("{}.wasm", package.replace('-', "_"));
        let component = fs::read(built.join(&file))?;
        // An untouched file spares the host a rebuild.
        if fs::read(out.join(&file)).ok().as_ref() != Some(&component) {
            fs::write(out.join(&file), component)?;
        }
    }
    Ok(())
}

fn build(workspace: &Path, out: &Path) -> Result<PathBuf> {
    for source in SOURCES {
        println!("cargo::rerun-if-changed={}", workspace.join(source).display());
    }
    require_target()?;
    // OUT_DIR is TARGET/PROFILE/build/PACKAGE/out. One folder beside the profiles serves them all.
    let target = out.ancestors().nth(4).unwrap_or(out).join(folder_name(workspace)?);
    let status = Command::new(env::var("CARGO")?)
        .args(["build", "--profile=guest", "--target", TARGET])
        .args(PACKAGES.lines().flat_map(|package| ["--package", package]))
        .current_dir(workspace)
        .env("CARGO_TARGET_DIR", &target)
        .env("CARGO_BUILD_BUILD_DIR", &target)
        .env("CARGO_ENCODED_RUSTFLAGS", without_home()?)
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .status()?;
    if !status.success() {
        return Err("the bundled plugins did not build".into());
    }
    Ok(target.join(TARGET).join("guest"))
}

/// The paths in panic messages would otherwise name the builder's home folder.
/// `tools/build-guest` has the same flag.
fn without_home() -> Result<String> {
    let home = env::var_os("CARGO_HOME").map(PathBuf::from);
    let home = home.or_else(|| Some(env::home_dir()?.join(".cargo"))).ok_or("set CARGO_HOME")?;
    Ok(format!("--remap-path-prefix={}=cargo", home.display()))
}

/// Cargo takes the files of its own git checkouts never to change. In one folder, the guests of
/// an earlier commit would pass for those of a later one.
fn folder_name(workspace: &Path) -> Result<String> {
    if !workspace.join(".cargo-ok").exists() {
        return Ok("guests".into());
    }
    let checkout = workspace.canonicalize()?;
    Ok(format!("guests-{}", checkout.file_name().unwrap_or_default().display()))
}

fn require_target() -> Result<()> {
    let rustc = Command::new(env::var("RUSTC")?)
        .args(["--print=target-libdir", "--target", TARGET])
        .output()?;
    if Path::new(String::from_utf8(rustc.stdout)?.trim()).is_dir() {
        return Ok(());
    }
    Err(format!("kubetrial builds its plugins for {TARGET}. Run: rustup target add {TARGET}")
        .into())
}
