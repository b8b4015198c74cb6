//! Turns an extender's `tlsConfig` into a client's.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use base64::Engine;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;
use ureq::tls::{Certificate, ClientCert, PrivateKey, RootCerts, TlsConfig};

use super::Settings;
use crate::input::Fault;
use crate::network::tls_provider;

const LARGEST_PEM_BYTES: u64 = 4 << 20;

/// The PEM text of one setting, with the key that it came from.
struct Pem {
    key: String,
    text: Vec<u8>,
}

impl Pem {
    fn read(stem: &str, data: &str, file: &Path) -> Result<Option<Self>, Fault> {
        let (key, text) = if !data.is_empty() {
            let joined: String = data.split_whitespace().collect();
            let text = base64::engine::general_purpose::STANDARD.decode(joined);
            (
                format!("tlsConfig.{stem}Data"),
                text.map_err(|error| format!("this is not base64: {error}")),
            )
        } else if !file.as_os_str().is_empty() {
            let mut text = Vec::new();
            let read = File::open(file)
                .and_then(|file| file.take(LARGEST_PEM_BYTES).read_to_end(&mut text));
            let text = read
                .map(|_| text)
                .map_err(|error| format!("cannot read {}: {error}", file.display()));
            (format!("tlsConfig.{stem}File"), text)
        } else {
            return Ok(None);
        };
        match text {
            Ok(text) => Ok(Some(Self { key, text })),
            Err(message) => Err(Fault::new(key, message)),
        }
    }

    fn certificates(&self) -> Result<Vec<CertificateDer<'static>>, Fault> {
        let found: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(&self.text).collect();
        found
            .ok()
            .filter(|found| !found.is_empty())
            .ok_or_else(|| Fault::new(&self.key, "this is not a PEM certificate"))
    }
}

fn for_client(certificates: &[CertificateDer<'_>]) -> Vec<Certificate<'static>> {
    certificates.iter().map(|der| Certificate::from_der(der).to_owned()).collect()
}

/// The client panics on a key that it cannot use, so the pair is tried here first.
fn identity(certificate: &Pem, key: &Pem, provider: &CryptoProvider) -> Result<ClientCert, Fault> {
    let chain = certificate.certificates()?;
    let (Ok(der), Ok(private_key)) =
        (PrivateKeyDer::from_pem_slice(&key.text), PrivateKey::from_pem(&key.text))
    else {
        return Err(Fault::new(&key.key, "this is not a PEM private key"));
    };
    let identity = ClientCert::new_with_certs(&for_client(&chain), private_key);
    CertifiedKey::from_der(chain, der, provider).map_err(|error| {
        Fault::new(&key.key, format_args!("this key cannot be used with the certificate: {error}"))
    })?;
    Ok(identity)
}

pub(super) fn client_config(settings: &Settings) -> Result<TlsConfig, Fault> {
    let tls = &settings.tls_config;
    let provider = Arc::new(tls_provider());
    let authority = Pem::read("ca", &tls.ca_data, &tls.ca_file)?;
    if tls.insecure && authority.is_some() {
        return Err(Fault::new(
            "tlsConfig.insecure",
            "this contradicts the certificate authority beside it",
        )
        .help("remove one of the two"));
    }
    let unverified = tls.insecure || (settings.enable_https && authority.is_none());
    if unverified && !tls.insecure {
        tracing::warn!("enableHTTPS without a caFile leaves an extender's certificate unchecked");
    }
    let roots = match authority {
        Some(pem) => RootCerts::new_with_certs(&for_client(&pem.certificates()?)),
        None => RootCerts::WebPki,
    };
    let certificate = Pem::read("cert", &tls.cert_data, &tls.cert_file)?;
    let client_cert = match (certificate, Pem::read("key", &tls.key_data, &tls.key_file)?) {
        (Some(certificate), Some(key)) => Some(identity(&certificate, &key, &provider)?),
        (None, None) => None,
        (Some(alone), None) | (None, Some(alone)) => {
            return Err(Fault::new(
                alone.key,
                "a client certificate and its key must be given together",
            ));
        }
    };
    Ok(TlsConfig::builder()
        .unversioned_rustls_crypto_provider(provider)
        .root_certs(roots)
        .client_cert(client_cert)
        .disable_verification(unverified)
        .build())
}
