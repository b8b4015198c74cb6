//! A token service for a real registry, which takes a password or an identity token.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::{Value, json};
use support::Scratch;

pub const IDENTITY_TOKEN: &str = "identity-of-tester";

/// Starts it, and gives the registry's `auth.token`. Tokens are signed with this certificate's key.
pub fn serve(login: &'static str, certificate: &str, key: &str) -> Value {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let realm = format!("http://{}/token", listener.local_addr().unwrap());
    let [pull, push] = [&["pull"][..], &["pull", "push"]].map(|it| token(it, certificate, key));
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let request = read(&stream);
            let is_known = request.contains(&format!("Basic {}", BASE64_STANDARD.encode(login)))
                || request.contains(&format!("refresh_token={IDENTITY_TOKEN}&"));
            let token = if request.contains("push") { &push } else { &pull };
            let (status, body) = match is_known {
                true => (200, json!({"token": token, "access_token": token}).to_string()),
                false => (401, "{}".to_owned()),
            };
            let length = body.len();
            let head = format!("Content-Length: {length}\r\nConnection: close");
            _ = write!(stream, "HTTP/1.1 {status} -\r\n{head}\r\n\r\n{body}");
        }
    });
    json!({"realm": realm, "service": "test", "issuer": "test", "rootcertbundle": certificate})
}

fn read(stream: &TcpStream) -> String {
    let mut reader = BufReader::new(stream);
    let lines = (&mut reader).lines().map_while(Result::ok);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut request = head.join("\n");
    reader.take(length.unwrap_or(0)).read_to_string(&mut request).unwrap();
    request
}

fn token(actions: &[&str], certificate: &str, key: &str) -> String {
    let pem = std::fs::read_to_string(certificate).unwrap();
    let der: String = pem.lines().filter(|line| !line.starts_with('-')).collect();
    let access = json!([{"type": "repository", "name": "team/plugin", "actions": actions}]);
    let claims =
        json!({"iss": "test", "aud": "test", "sub": "tester", "exp": u32::MAX, "access": access});
    let parts = [json!({"typ": "JWT", "alg": "RS256", "x5c": [der]}), claims];
    let signed = parts.map(|it| BASE64_URL_SAFE_NO_PAD.encode(it.to_string())).join(".");
    let (files, mut openssl) = (Scratch::default(), Command::new("openssl"));
    openssl.args(["dgst", "-sha256", "-sign", key, &files.write("token", &signed)]);
    format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(openssl.output().unwrap().stdout))
}
