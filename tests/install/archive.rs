//! What the release workflow makes of a binary: an archive, and krew's manifest for it.

use std::process::Command;

use serde_json::{Value, json};
use support::manual::Workdir;
use support::{assert_says, binary, repository};

use crate::run;

const VERSION: &str = env!("CARGO_PKG_VERSION");
const URL: &str = "https://example.com/kubetrial";

#[test]
fn the_manifest_names_an_archive_whose_binary_runs_as_a_kubectl_plugin() {
    let workdir = Workdir::default();
    let dist = workdir.0.path("dist");
    run(Command::new(repository("tools/archive")).arg(binary()).arg(&dist)).exits(0);
    let manifest = run(Command::new(repository("tools/krew-manifest")).args([URL, VERSION, &dist]));
    let manifest: Value = serde_saphyr::from_str(&manifest.exits(0).stdout).unwrap();
    assert_eq!(manifest["spec"]["version"], format!("v{VERSION}"));

    let [platform] = &manifest["spec"]["platforms"].as_array().unwrap()[..] else {
        panic!("{manifest:#}")
    };
    let arch = if cfg!(target_arch = "x86_64") { "amd64" } else { "arm64" };
    assert_eq!(platform["selector"]["matchLabels"], json!({"os": "linux", "arch": arch}));
    let [uri, digest, bin] = ["uri", "sha256", "bin"].map(|key| platform[key].as_str().unwrap());
    let file = uri.strip_prefix(&format!("{URL}/releases/download/v{VERSION}/")).unwrap();
    // As krew installs it.
    let printed = workdir.run(&format!(
        "echo '{digest}  dist/{file}' | sha256sum --check
        tar -xzf dist/{file} && ln -s {bin} kubectl-{name}
        ./kubectl-{name} plugin.wasm --cluster cluster.json
        cat LICENSE DEPENDENCIES",
        name = manifest["metadata"]["name"].as_str().unwrap(),
    ));
    for phrase in ["PASS", "Apache License", "\nwasmtime v", "\nkubetrial-guest v"] {
        assert_says(&printed, phrase);
    }
}
