//! What the end-to-end tests share: the binary, scratch files and the guests.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

pub mod manual;

pub use {proptest, wat};

/// A path given from the top of the repository.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

/// Copies the repository's tracked files into a folder, as they are now, committed or not.
pub fn copy_checkout(folder: impl AsRef<OsStr>) {
    let script = r#"git ls-files -z | tar --null --files-from - --create | tar --extract -C "$1""#;
    let mut shell = Command::new("bash");
    shell.args(["-eo", "pipefail", "-c", script, "bash"]).arg(folder).current_dir(repository(""));
    Run::from(shell.output().expect("bash starts")).exits(0);
}

/// The binary under test.
pub fn binary() -> PathBuf {
    std::env::var_os("CARGO_BIN_EXE_kubetrial").expect("run this test through cargo").into()
}

/// Cargo's target folder.
pub fn target_folder() -> PathBuf {
    binary().ancestors().nth(2).expect("the binary is in TARGET/PROFILE").into()
}

/// A command for the binary that touches neither the user's cache nor the user's cluster.
pub fn command() -> Command {
    isolated(binary())
}

fn isolated(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command
        .current_dir(repository(""))
        .env("KUBETRIAL_CACHE_DIR", target_folder().join("test-cache"))
        .env("KUBECONFIG", target_folder().join("no-kubeconfig"))
        .env_remove("KUBERNETES_SERVICE_HOST");
    command
}

/// The cryptography that the binary has, for a test's own clients and servers.
#[expect(deprecated, reason = "it is the provider that the binary has")]
pub fn tls_provider() -> Arc<rustls::crypto::CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

/// Writes a certificate for 127.0.0.1 that is its own authority, and its RSA key.
pub fn certificate(file: &str, key: &str) {
    let request = "req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=test \
                   -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE";
    let mut openssl = Command::new("openssl");
    openssl.args(request.split(' ')).args(["-out", file, "-keyout", key]);
    Run::from(openssl.output().expect("openssl starts")).exits(0);
}

/// Runs the binary to its end, from the top of the repository.
pub fn kubetrial<A: AsRef<OsStr>>(args: impl IntoIterator<Item = A>) -> Run {
    command().args(args).output().expect("the binary starts").into()
}

/// What a finished process left.
#[derive(Debug)]
pub struct Run {
    /// None if a signal ended it.
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Run {
    fn from(output: Output) -> Self {
        Self {
            status: output.status.code(),
            stdout: String::from_utf8_lossy(&output.stdout).into(),
            stderr: String::from_utf8_lossy(&output.stderr).into(),
        }
    }
}

impl Run {
    /// Asserts the exit status, showing the output if it differs.
    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "{}\n{}", self.stdout, self.stderr);
        self
    }

    /// Standard output as JSON.
    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        match serde_json::from_str(&self.stdout) {
            Ok(report) => report,
            Err(error) => panic!("{error}:\n{}\n{}", self.stdout, self.stderr),
        }
    }
}

/// Asserts that a text contains a phrase, showing the text if it does not.
#[track_caller]
pub fn assert_says(text: impl ToString, phrase: &str) {
    let text = text.to_string();
    assert!(text.contains(phrase), "expected {phrase:?} in:\n{text}");
}

/// A folder that is removed at the end of the test.
pub struct Scratch(tempfile::TempDir);

impl Default for Scratch {
    fn default() -> Self {
        Self(tempfile::tempdir().expect("a temporary folder"))
    }
}

impl Scratch {
    /// The path that a file of this name would have.
    pub fn path(&self, name: &str) -> String {
        self.0.path().join(name).to_str().expect("a UTF-8 path").into()
    }

    /// Writes a file and returns its path.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        let path = self.path(name);
        std::fs::create_dir_all(Path::new(&path).parent().expect("a folder")).expect("a folder");
        std::fs::write(&path, content).expect("a writable file");
        path
    }
}

/// Builds a guest package of this workspace from source, and returns the component's path.
pub fn guest(package: &str) -> String {
    static BUILT: LazyLock<Mutex<HashMap<String, String>>> = LazyLock::new(Mutex::default);
    let mut built = BUILT.lock().unwrap_or_else(PoisonError::into_inner);
    built.entry(package.into()).or_insert_with(|| build_guest(package)).clone()
}

fn build_guest(package: &str) -> String {
    let mut build = Command::new(repository("tools/build-guest"));
    build.arg(package).env("CARGO", env!("CARGO")).env("CARGO_TARGET_DIR", target_folder());
    Run::from(build.output().expect("the script starts")).exits(0).stdout.trim_end().into()
}
