//! The HTTP extender over TLS, with certificates that `openssl` makes for the test.

use std::path::Path;
use std::process::Command;

use base64::Engine;
use kubetrial::scheduler::extender::{Extender, HttpExtender};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use serde_json::{Value, json};

use crate::fixtures::{cluster, node, pod};
use crate::server::{Reply, Server};

/// Writes `NAME.crt` and `NAME.key`.
fn issue(folder: &Path, name: &str, options: &str) {
    let arguments = format!(
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN={name} \
         -keyout {name}.key -out {name}.crt {options}"
    );
    let output =
        Command::new("openssl").args(arguments.split_whitespace()).current_dir(folder).output();
    let output = output.expect("this test needs the openssl program");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

fn server_that_wants_a_client_certificate(folder: &Path) -> Server {
    let provider = support::tls_provider();
    let certificate = |name: &str| CertificateDer::from_pem_file(folder.join(name)).unwrap();
    let mut roots = rustls::RootCertStore::empty();
    roots.add(certificate("ca.crt")).unwrap();
    let clients = WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone())
        .build()
        .unwrap();
    let key = PrivateKeyDer::from_pem_file(folder.join("server.key")).unwrap();
    let config = rustls::ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .unwrap();
    let config = config
        .with_client_cert_verifier(clients)
        .with_single_cert(vec![certificate("server.crt")], key);
    Server::with_tls(Some(config.unwrap().into()), |_| {
        Reply::ok(json!({"Nodes": {"items": [node("node1", 1)]}}))
    })
}

#[test]
fn each_tls_setting_has_its_effect() {
    let folder = tempfile::tempdir().unwrap();
    let leaf = "-CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE";
    issue(folder.path(), "ca", "");
    issue(folder.path(), "stranger", "");
    issue(folder.path(), "server", &format!("{leaf} -addext subjectAltName=DNS:localhost"));
    issue(folder.path(), "client", leaf);
    let server = server_that_wants_a_client_certificate(folder.path());
    let cluster = cluster([node("node1", 1), pod("web", 1)]);
    let file = |name: &str| json!(folder.path().join(name));
    let data = |name: &str| {
        json!(
            base64::engine::general_purpose::STANDARD
                .encode(std::fs::read(folder.path().join(name)).unwrap())
        )
    };

    let ask = |enable_https: bool, changes: &Value| -> Result<Vec<String>, String> {
        let mut tls = json!({
            "caFile": file("ca.crt"), "certFile": file("client.crt"), "keyFile": file("client.key"),
            "serverName": "localhost",
        });
        tls.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        let entry = json!({
            "urlPrefix": server.url(),
            "filterVerb": "filter",
            "enableHTTPS": enable_https,
            "tlsConfig": tls,
        });
        let extender = HttpExtender::new(entry).map_err(|error| error.to_string())?;
        let filtered =
            extender.filter(cluster.pod("web").unwrap(), &[cluster.node("node1").unwrap()]);
        Ok(filtered.map_err(|error| error.to_string())?.passed)
    };

    let accepted = [
        (true, json!({})),
        (
            true,
            json!({
                "caFile": "missing",
                "caData": data("ca.crt"),
                "keyFile": "",
                "keyData": data("client.key"),
            }),
        ),
        (false, json!({"caFile": "", "serverName": "", "insecure": true})),
        (true, json!({"caFile": "", "serverName": ""})),
    ];
    for (enable_https, changes) in accepted {
        assert_eq!(ask(enable_https, &changes), Ok(vec!["node1".to_owned()]), "{changes}");
    }
    let refused = [
        (json!({"serverName": ""}), "certificate"),
        (json!({"caFile": file("stranger.crt")}), "certificate"),
        (json!({"caFile": ""}), "certificate"),
        (json!({"certFile": "", "keyFile": ""}), "the request failed"),
        (json!({"insecure": true}), "tlsConfig.insecure: this contradicts"),
        (json!({"caFile": file("missing")}), "tlsConfig.caFile: cannot read"),
        (json!({"caFile": file("ca.key")}), "tlsConfig.caFile: this is not a PEM certificate"),
        (json!({"caData": "!"}), "tlsConfig.caData: this is not base64"),
        (json!({"keyFile": file("stranger.key")}), "tlsConfig.keyFile: this key cannot be used"),
        (json!({"keyFile": ""}), "tlsConfig.certFile: a client certificate and its key"),
    ];
    for (changes, expected) in refused {
        let error = ask(false, &changes).unwrap_err();
        assert!(error.contains(expected), "{changes}: {error}");
    }
}
