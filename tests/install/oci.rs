//! Plugins by reference, from a real registry on loopback.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use base64::prelude::{BASE64_STANDARD, Engine};
use itertools::Itertools;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use support::{Run, Scratch, assert_says, guest};

use crate::{deschedule, evicted, run, tokens};

const LOGIN: &str = "tester:open-sesame";
const HTPASSWD: &str = "tester:$2b$04$CU1/VyKUFjneXsx0Lx35yuklnV2NXp5MjfrNGtz8I6U1iDRZY7J0S";

struct Registry {
    process: Child,
    address: String,
    scratch: Scratch,
}

enum Access {
    Open,
    Password,
    /// Over HTTPS, with a certificate that nothing trusts.
    Tokens,
}

fn digest(content: &[u8]) -> String {
    format!("sha256:{:02x}", Sha256::digest(content).iter().format(""))
}

fn restarts() -> Vec<u8> {
    fs::read(guest("restarts")).unwrap()
}

impl Registry {
    fn start(access: Access) -> Self {
        let scratch = Scratch::default();
        let mut config = json!({
            "version": 0.1,
            "storage": {"filesystem": {"rootdirectory": scratch.path("storage")}},
            "http": {"addr": "127.0.0.1:0"},
        });
        match access {
            Access::Open => {}
            Access::Password => {
                let path = scratch.write("htpasswd", HTPASSWD);
                config["auth"] = json!({"htpasswd": {"realm": "test", "path": path}});
            }
            Access::Tokens => {
                let [certificate, key] = ["tls.crt", "tls.key"].map(|name| scratch.path(name));
                support::certificate(&certificate, &key);
                config["http"]["tls"] = json!({"certificate": certificate, "key": key});
                config["auth"] = json!({"token": tokens::serve(LOGIN, &certificate, &key)});
            }
        }
        let mut process = Command::new("docker-registry")
            .args(["serve", &scratch.write("registry.yaml", format!("{config:#}"))])
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()
            .expect("this test needs docker-registry; on Debian, install the package of that name");
        let mut log = BufReader::new(process.stderr.take().unwrap()).lines().map_while(Result::ok);
        let address = log.find_map(|line| {
            Some(line.split_once("listening on ")?.1.split(['"', ',']).next()?.into())
        });
        std::thread::spawn(|| log.for_each(drop));
        Self { process, address: address.expect("the registry listens"), scratch }
    }

    fn stop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }

    /// Pushes an artifact of one layer, and returns its digest.
    fn push(&self, tag: &str, layer_type: &str, layer: &[u8]) -> String {
        let agent = ureq::Agent::config_builder().proxy(None).build().new_agent();
        let login = format!("Basic {}", BASE64_STANDARD.encode(LOGIN));
        let base = format!("http://{}/v2/team/plugin", self.address);
        let upload = |media_type: &str, blob: &[u8]| {
            let start =
                agent.post(format!("{base}/blobs/uploads/")).header("authorization", &login);
            let started = start.send_empty().unwrap();
            let url = format!(
                "{}&digest={}",
                started.headers()["location"].to_str().unwrap(),
                digest(blob)
            );
            agent.put(url).header("authorization", &login).send(blob).unwrap();
            json!({"mediaType": media_type, "digest": digest(blob), "size": blob.len()})
        };
        let config =
            json!({"architecture": "wasm", "os": "wasip2", "layerDigests": [digest(layer)]});
        let media_type = "application/vnd.oci.image.manifest.v1+json";
        let manifest = json!({
            "schemaVersion": 2,
            "mediaType": media_type,
            "config": upload("application/vnd.wasm.config.v0+json", config.to_string().as_bytes()),
            "layers": [upload(layer_type, layer)],
        });
        let put = agent.put(format!("{base}/manifests/{tag}")).header("authorization", &login);
        put.content_type(media_type).send(manifest.to_string()).unwrap();
        digest(manifest.to_string().as_bytes())
    }

    /// Changes a byte of something that the registry holds, in a way that keeps JSON whole.
    fn tamper_with(&self, digest: &str) {
        let hex = &digest["sha256:".len()..];
        let path = self
            .scratch
            .path(&format!("storage/docker/registry/v2/blobs/sha256/{}/{hex}/data", &hex[..2]));
        let mut content = fs::read(&path).unwrap();
        *content.iter_mut().find(|byte| **byte == b'w').unwrap() = b'v';
        fs::write(path, content).unwrap();
    }

    /// A command that runs the plugin at `:TAG` or `@DIGEST`, with a store and logins of its own.
    fn command(&self, version: &str) -> Command {
        self.with_own_folders(deschedule(&self.scratch, &self.reference(version), "Restarts", "{}"))
    }

    fn reference(&self, version: &str) -> String {
        format!("oci://{}/team/plugin{version}", self.address)
    }

    /// Runs `kubetrial push`.
    fn publish(&self, file: &str, version: &str) -> Run {
        run(self.with_own_folders(support::command()).args([
            "push",
            file,
            &self.reference(version),
        ]))
    }

    fn with_own_folders(&self, mut command: Command) -> Command {
        command.env("KUBETRIAL_CACHE_DIR", self.scratch.path("cache"));
        command.env("DOCKER_CONFIG", self.scratch.path("docker")).env("NO_PROXY", "127.0.0.1");
        command
    }

    fn run(&self, version: &str) -> Run {
        run(&mut self.command(version))
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        self.stop();
    }
}

#[track_caller]
fn works(run: Run) -> Run {
    let run = run.exits(0);
    assert_eq!(evicted(&run.json()), ["shop/web-0"]);
    run
}

#[test]
fn what_was_pulled_once_works_offline() {
    let mut registry = Registry::start(Access::Open);
    let pin = registry.push("v1", "application/wasm", &restarts());
    assert_says(works(registry.run(":v1")).stderr, &pin);

    registry.stop();
    assert_says(works(registry.run(":v1")).stderr, &format!("using the stored {pin}"));
    assert!(!works(registry.run(&format!("@{pin}"))).stderr.contains("cannot reach"));
    assert_says(registry.run(":v2").exits(2).stderr, "cannot reach the registry");
}

#[test]
fn a_tag_follows_the_registry_and_a_pin_does_not() {
    let registry = Registry::start(Access::Open);
    let pin = registry.push("v1", "application/wasm", &restarts());
    registry.push("v1", "application/wasm", b"something else");
    works(registry.run(&format!(":v1@{pin}")));
    assert_says(registry.run(":v1").exits(2).stderr, "this is not WebAssembly");

    registry.push("v1", "application/vnd.wasm.content.layer.v1+wasm", &restarts());
    works(registry.run(":v1"));
    assert_says(
        registry.run(&format!(":v1@{}", digest(b"other"))).exits(2).stderr,
        "no such plugin",
    );
}

#[test]
fn content_that_differs_from_its_digest_is_refused() {
    let registry = Registry::start(Access::Open);
    let pin = registry.push("v1", "application/wasm", &restarts());
    for content in [&pin, &digest(&restarts())] {
        let registry = Registry::start(Access::Open);
        registry.push("v1", "application/wasm", &restarts());
        registry.tamper_with(content);
        let refusal = registry.run(&format!("@{pin}")).exits(2).stderr;
        assert_says(refusal, &format!("does not match {content}"));
    }

    works(registry.run(&format!("@{pin}")));
    let stored = format!("cache/oci/{}", digest(&restarts()).replace(':', "-"));
    fs::File::options()
        .write(true)
        .open(registry.scratch.path(&stored))
        .unwrap()
        .set_len(9)
        .unwrap();
    works(registry.run(&format!("@{pin}")));
}

#[test]
fn what_is_no_plugin_is_refused_before_it_is_downloaded() {
    let registry = Registry::start(Access::Open);
    registry.push("image", "application/vnd.oci.image.layer.v1.tar", b"files");
    registry.push("large", "application/wasm", &[0; 2000]);
    assert_says(registry.run(":image").exits(2).stderr, "not a wasm artifact");
    let large = run(registry.command(":large").args(["--limit", "component-size=1KB"]));
    assert_says(large.exits(2).stderr, "the component has more than 1000 bytes");
    assert_says(registry.run(":none").exits(2).stderr, "no such plugin");
    assert_says(registry.run("@sha256:abc").exits(2).stderr, "not a valid reference");
}

#[test]
fn a_private_registry_takes_dockers_login() {
    let registry = Registry::start(Access::Password);
    registry.push("v1", "application/wasm", &restarts());
    assert_says(registry.run(":v1").exits(2).stderr, "docker login");

    let logins = json!({"auths": {&registry.address: {"auth": BASE64_STANDARD.encode(LOGIN)}}});
    registry.scratch.write("docker/config.json", logins.to_string());
    works(registry.run(":v1"));

    // `sh get` runs the script named `get`, so a link to the shell serves as a helper.
    registry.scratch.write("docker/config.json", r#"{"credsStore": "test"}"#);
    registry.scratch.write("bin/get", r#"echo '{"Username": "tester", "Secret": "open-sesame"}'"#);
    std::os::unix::fs::symlink("/bin/sh", registry.scratch.path("bin/docker-credential-test"))
        .unwrap();
    let mut command = registry.command(":v1");
    works(run(command
        .current_dir(registry.scratch.path("bin"))
        .env("PATH", registry.scratch.path("bin"))));
}

#[test]
fn push_writes_the_wasm_artifact_layout() {
    let registry = Registry::start(Access::Open);
    let pinned = registry.publish(&guest("restarts"), ":v1").exits(0).stdout;
    let version = pinned.trim_end().strip_prefix(&registry.reference("")).unwrap();
    works(registry.run(version));

    let agent = ureq::Agent::config_builder().proxy(None).build().new_agent();
    let fetch = |path: String| -> (String, Value) {
        let request = agent.get(format!("http://{}/v2/team/plugin/{path}", registry.address));
        let mut answer =
            request.header("accept", "application/vnd.oci.image.manifest.v1+json").call().unwrap();
        let body = answer.body_mut().read_to_vec().unwrap();
        (digest(&body), serde_json::from_slice(&body).unwrap())
    };
    let (pin, manifest) = fetch("manifests/v1".into());
    assert_eq!(version, format!(":v1@{pin}"));
    assert_eq!(manifest["config"]["mediaType"], "application/vnd.wasm.config.v0+json");
    let layer = json!({"mediaType": "application/wasm", "digest": digest(&restarts()), "size": restarts().len()});
    assert_eq!(manifest["layers"], json!([layer]));
    let (_, config) = fetch(format!("blobs/{}", manifest["config"]["digest"].as_str().unwrap()));
    assert_eq!([&config["architecture"], &config["os"]], ["wasm", "wasip2"]);
    assert_eq!(config["layerDigests"], json!([layer["digest"]]));
    assert_says(&config["component"]["exports"], "kubetrial:plugin/");

    let other = registry.scratch.write("other.wasm", "something else");
    assert_says(registry.publish(&other, ":v1").exits(2).stderr, "this is not WebAssembly");
    works(registry.run(":v1"));
}

#[test]
fn a_registry_with_a_private_authority_and_a_token_service_is_pushed_to_and_pulled_from() {
    let registry = Registry::start(Access::Tokens);
    let (plugin, files) = (guest("restarts"), &registry.scratch);
    assert_says(registry.publish(&plugin, ":v1").exits(2).stderr, "certs.d");
    let authority = fs::read(files.path("tls.crt")).unwrap();
    let authority = files.write(&format!("docker/certs.d/{}/ca.crt", registry.address), authority);
    assert_says(registry.publish(&plugin, ":v1").exits(2).stderr, "docker login");

    let log_in = |login: Value| {
        files.write("docker/config.json", json!({"auths": {&registry.address: login}}).to_string())
    };
    log_in(json!({"identitytoken": "another"}));
    assert_says(registry.run(":v1").exits(2).stderr, "docker login");
    for (tag, login) in [
        (":v1", json!({"auth": BASE64_STANDARD.encode(LOGIN)})),
        (":v2", json!({"identitytoken": tokens::IDENTITY_TOKEN})),
    ] {
        log_in(login);
        registry.publish(&plugin, tag).exits(0);
        _ = fs::remove_dir_all(files.path("cache/oci"));
        works(registry.run(tag));
    }

    // The stored copy does not hide that the registry is no longer trusted.
    fs::remove_file(authority).unwrap();
    assert_says(registry.run(":v2").exits(2).stderr, "not trusted");
    works(run(registry.command(":v2").env("SSL_CERT_FILE", files.path("tls.crt"))));
}
