//! Downloads from an OCI registry.

use std::error::Error;
use std::time::Duration;

use futures::TryStreamExt;
use oci_client::client::{ClientConfig, ClientProtocol};
use oci_client::errors::{DigestError, OciDistributionError, OciErrorCode};
use oci_client::manifest::{
    IMAGE_MANIFEST_MEDIA_TYPE, OCI_IMAGE_INDEX_MEDIA_TYPE, OCI_IMAGE_MEDIA_TYPE,
};
use oci_client::secrets::RegistryAuth;
use oci_client::{Client, Reference};

use super::store::Digest;
use super::{Failure, credentials};
use crate::network;
use crate::text::shorten;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const MANIFEST_TIMEOUT: Duration = Duration::from_secs(20);
const BLOB_TIMEOUT: Duration = Duration::from_secs(600);

pub(super) struct Registry(Reference);

impl Registry {
    pub(super) fn new(reference: Reference) -> Self {
        Self(reference)
    }

    pub(super) fn reference(&self) -> &Reference {
        &self.0
    }

    pub(super) fn manifest(&self) -> Result<Vec<u8>, Failure> {
        // An index is accepted only so that it is not mistaken for a missing tag.
        let types = [OCI_IMAGE_MEDIA_TYPE, IMAGE_MANIFEST_MEDIA_TYPE, OCI_IMAGE_INDEX_MEDIA_TYPE];
        self.request(MANIFEST_TIMEOUT, async |client, auth| {
            Ok(client.pull_manifest_raw(&self.0, auth, &types).await?.0.into())
        })
    }

    pub(super) fn blob(&self, digest: &Digest, size: usize) -> Result<Vec<u8>, Failure> {
        self.request(BLOB_TIMEOUT, async |client, auth| {
            client.store_auth_if_needed(self.0.resolve_registry(), auth).await;
            // Given only the digest, the client does not visit the URLs that a manifest may list.
            let mut chunks =
                client.pull_blob_stream(&self.0, digest.to_string().as_str()).await?.stream;
            let mut blob = Vec::with_capacity(size);
            loop {
                match chunks.try_next().await {
                    Ok(Some(chunk)) if blob.len() + chunk.len() <= size => {
                        blob.extend_from_slice(&chunk)
                    }
                    Ok(None) => return Ok(blob),
                    Err(error) if blob.len() < size => {
                        return Err(Failure::Unreachable(root_cause(&error)));
                    }
                    _ => return Err(Failure::Mismatch(digest.clone())),
                }
            }
        })
    }

    fn request(
        &self,
        timeout: Duration,
        request: impl AsyncFnOnce(&Client, &RegistryAuth) -> Result<Vec<u8>, Failure>,
    ) -> Result<Vec<u8>, Failure> {
        let host = self.0.registry();
        let client = Client::try_from(ClientConfig {
            protocol: if is_loopback(host) { ClientProtocol::Http } else { ClientProtocol::Https },
            connect_timeout: Some(CONNECT_TIMEOUT),
            read_timeout: Some(MANIFEST_TIMEOUT),
            user_agent: concat!("kubetrial/", env!("CARGO_PKG_VERSION")),
            ..ClientConfig::default()
        })?;
        let auth = credentials::for_registry(host);
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(|error| Failure::Other(error.to_string()))?;
        let answer = runtime
            .block_on(async { tokio::time::timeout(timeout, request(&client, &auth)).await });
        // A name lookup that hangs must not hold up the store's copy.
        runtime.shutdown_background();
        answer.map_err(|_| Failure::Unreachable(format!("no answer in {} s", timeout.as_secs())))?
    }
}

fn is_loopback(registry: &str) -> bool {
    network::is_loopback(registry.rsplit_once(':').map_or(registry, |(host, _port)| host))
}

impl From<OciDistributionError> for Failure {
    fn from(error: OciDistributionError) -> Self {
        use OciDistributionError as Oci;
        match &error {
            Oci::RequestError(_) | Oci::ServerError { code: 500.., .. } => {
                Self::Unreachable(root_cause(&error))
            }
            Oci::DigestError(DigestError::VerificationError { expected, .. }) => {
                Digest::parse(expected).map_or(Self::NotWasm, Self::Mismatch)
            }
            Oci::UnauthorizedError { .. } | Oci::AuthenticationFailure(_) => Self::Denied,
            Oci::RegistryError { envelope, .. } => match envelope.errors.first().map(|it| &it.code)
            {
                Some(OciErrorCode::Denied | OciErrorCode::Unauthorized) => Self::Denied,
                Some(OciErrorCode::ManifestUnknown | OciErrorCode::NameUnknown) => Self::Missing,
                _ => Self::Other(root_cause(&error)),
            },
            _ => Self::Other(root_cause(&error)),
        }
    }
}

fn root_cause(mut error: &dyn Error) -> String {
    while let Some(source) = error.source() {
        error = source;
    }
    shorten(error.to_string(), 300)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_goes_without_tls() {
        assert!(["localhost", "localhost:5000", "127.0.0.1:5000"].into_iter().all(is_loopback));
        let others = ["localhost.example.com", "127.0.0.1.example.com:5000", "192.0.2.1:5000"];
        assert!(!others.into_iter().any(is_loopback));
    }
}
