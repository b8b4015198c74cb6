//! Admission webhooks for evictions.

use std::io::{self, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Plane, response, wait_until};

impl Plane {
    /// A webhook that denies the eviction of each pod in `shop` named `hook-CODE` with that code.
    /// For the code 0 it hangs up.
    pub fn add_webhook(&self) {
        let certificate = CertificateDer::from_pem_file(self.file("tls.crt")).unwrap();
        let key = PrivateKeyDer::from_pem_file(self.file("tls.key")).unwrap();
        let tls = ServerConfig::builder_with_provider(support::tls_provider());
        let tls = tls.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
        let tls = Arc::new(tls.with_single_cert(vec![certificate], key).unwrap());
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let client = json!({
            "url": format!("https://{}", listener.local_addr().unwrap()),
            "caBundle": BASE64_STANDARD.encode(std::fs::read(self.file("tls.crt")).unwrap()),
        });
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let _ =
                    review(StreamOwned::new(ServerConnection::new(tls.clone()).unwrap(), stream));
            }
        });

        let rule = json!({
            "apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods/eviction"],
        });
        let webhook = json!({
            "name": "hook.example.com", "clientConfig": client, "rules": [rule],
            "sideEffects": "None", "admissionReviewVersions": ["v1"],
        });
        self.create(
            "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations",
            json!({"metadata": {"name": "hook"}, "webhooks": [webhook]}),
        );
        let probe = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "hook-418"}});
        let path = "/api/v1/namespaces/shop/pods/hook-418/eviction";
        wait_until("the webhook", || self.request("POST", path, &probe).0 == 418);
    }
}

fn review(stream: StreamOwned<ServerConnection, TcpStream>) -> io::Result<()> {
    let mut stream = BufReader::new(stream);
    io::BufRead::lines(&mut stream).map_while(Result::ok).find(String::is_empty);
    let review = Value::deserialize(&mut serde_json::Deserializer::from_reader(&mut stream))?;
    let name = review["request"]["name"].as_str().unwrap_or_default();
    let code = name.strip_prefix("hook-").map(|code| code.parse::<u16>().unwrap());
    if code == Some(0) {
        return Ok(());
    }
    let verdict = json!({
        "uid": review["request"]["uid"], "allowed": code.is_none(), "status": {"code": code},
    });
    let answer =
        json!({"apiVersion": review["apiVersion"], "kind": review["kind"], "response": verdict});
    stream.get_mut().write_all(response(200, &answer.to_string()).as_bytes())
}
