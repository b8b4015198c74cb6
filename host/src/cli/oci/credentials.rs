//! The registry credentials that `docker login` saved.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::{env, fs};

use base64::prelude::{BASE64_STANDARD, Engine};
use oci_client::secrets::RegistryAuth;
use serde::Deserialize;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct DockerConfig {
    auths: BTreeMap<String, Login>,
    cred_helpers: BTreeMap<String, String>,
    creds_store: Option<String>,
}

#[derive(Deserialize)]
struct Login {
    auth: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct HelperAnswer {
    username: String,
    secret: String,
}

pub(super) fn for_registry(registry: &str) -> RegistryAuth {
    let server = if registry == "docker.io" { "https://index.docker.io/v1/" } else { registry };
    let config = read_config().unwrap_or_default();
    let helper = config.cred_helpers.get(server).or(config.creds_store.as_ref());
    let saved = || {
        let (_, login) = config.auths.iter().find(|(key, _)| host_of(key) == host_of(server))?;
        let pair = String::from_utf8(BASE64_STANDARD.decode(login.auth.as_ref()?).ok()?).ok()?;
        pair.split_once(':')
            .map(|(user, password)| RegistryAuth::Basic(user.into(), password.into()))
    };
    helper.and_then(|helper| ask(helper, server)).or_else(saved).unwrap_or(RegistryAuth::Anonymous)
}

fn read_config() -> Option<DockerConfig> {
    let folder = env::var_os("DOCKER_CONFIG").map(PathBuf::from);
    let path = folder.or_else(|| Some(env::home_dir()?.join(".docker")))?.join("config.json");
    // The parser's message may quote a secret.
    serde_json::from_slice(&fs::read(&path).ok()?)
        .inspect_err(|error| tracing::warn!("{}: line {}: malformed", path.display(), error.line()))
        .ok()
}

fn host_of(server: &str) -> Option<&str> {
    server.rsplit("://").next()?.split('/').next()
}

fn ask(helper: &str, server: &str) -> Option<RegistryAuth> {
    let mut child = Command::new(format!("docker-credential-{helper}"))
        .arg("get")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .ok()?;
    // A helper that does not read still has to be waited for.
    let _ = child.stdin.take()?.write_all(server.as_bytes());
    let answer: HelperAnswer =
        serde_json::from_slice(&child.wait_with_output().ok()?.stdout).ok()?;
    Some(RegistryAuth::Basic(answer.username, answer.secret))
}
