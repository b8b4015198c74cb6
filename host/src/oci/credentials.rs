//! What Docker keeps for a registry: the login, and private certificate authorities.

use std::path::PathBuf;
use std::{env, fs};

use docker_credential::{CredentialRetrievalError as Error, DockerCredential};

use super::Failure;

pub(super) fn login_for(registry: &str) -> Option<DockerCredential> {
    let server = if registry == "docker.io" { "https://index.docker.io/v1/" } else { registry };
    match docker_credential::get_credential(server) {
        Ok(login) => return Some(login),
        // A helper fails for a registry that it does not know, and its output may hold a secret.
        Err(
            Error::HelperFailure { .. } | Error::NoCredentialConfigured | Error::ConfigNotFound,
        ) => {}
        Err(_) if !folder().is_some_and(|it| it.join("config.json").exists()) => {}
        Err(error) => tracing::warn!("going on without Docker's login for {registry}: {error}"),
    }
    None
}

fn folder() -> Option<PathBuf> {
    let given = env::var_os("DOCKER_CONFIG").map(PathBuf::from);
    given.or_else(|| Some(env::home_dir()?.join(".docker")))
}

/// Each as PEM.
pub(super) fn authorities_for(registry: &str) -> Result<Vec<Vec<u8>>, Failure> {
    let folders = folder().into_iter().chain(["/etc/docker".into()]);
    let entries = folders.filter_map(|it| fs::read_dir(it.join("certs.d").join(registry)).ok());
    let files = entries.flatten().flatten().map(|entry| entry.path());
    let read = |file: PathBuf| {
        fs::read(&file).map_err(|error| Failure::Other(format!("{}: {error}", file.display())))
    };
    files.filter(|file| file.extension().is_some_and(|it| it == "crt")).map(read).collect()
}
