//! Downloads from an OCI registry, and uploads to one.

use std::error::Error;
use std::time::Duration;

use futures::TryStreamExt;
use oci_client::client::{Config, ImageLayer};
use oci_client::errors::{DigestError, OciDistributionError, OciErrorCode};
use oci_client::manifest::{
    IMAGE_MANIFEST_MEDIA_TYPE, OCI_IMAGE_INDEX_MEDIA_TYPE, OCI_IMAGE_MEDIA_TYPE, OciImageManifest,
};
use oci_client::secrets::RegistryAuth;
use oci_client::{Client, Reference, RegistryOperation};

use super::store::Digest;
use super::{Failure, access};
use crate::network;
use crate::text::shorten;

const MANIFEST_TIMEOUT: Duration = access::READ_TIMEOUT;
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
        self.request(RegistryOperation::Pull, MANIFEST_TIMEOUT, async |client, auth| {
            Ok(client.pull_manifest_raw(&self.0, auth, &types).await?.0.into())
        })
    }

    pub(super) fn blob(&self, digest: &Digest, size: usize) -> Result<Vec<u8>, Failure> {
        self.request(RegistryOperation::Pull, BLOB_TIMEOUT, async |client, auth| {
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

    /// Gives the manifest's digest.
    pub(super) fn push(&self, layer: ImageLayer, config: Config) -> Result<Digest, Failure> {
        let mut manifest = OciImageManifest::build(std::slice::from_ref(&layer), &config, None);
        manifest.media_type = Some(OCI_IMAGE_MEDIA_TYPE.into());
        let json =
            serde_json::to_vec(&manifest).map_err(|error| Failure::Other(error.to_string()))?;
        self.request(RegistryOperation::Push, BLOB_TIMEOUT, async |client, auth| {
            client.store_auth_if_needed(self.0.resolve_registry(), auth).await;
            for blob in [layer.data, config.data] {
                client.push_blob(&self.0, blob.clone(), &Digest::of(&blob).to_string()).await?;
            }
            let media_type = http::HeaderValue::from_static(OCI_IMAGE_MEDIA_TYPE);
            client.push_manifest_raw(&self.0, json.clone(), media_type).await?;
            Ok(Digest::of(&json))
        })
    }

    fn request<T>(
        &self,
        operation: RegistryOperation,
        timeout: Duration,
        request: impl AsyncFnOnce(&Client, &RegistryAuth) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let exchange = async {
            let (client, auth) = access::open(&self.0, operation).await?;
            request(&client, &auth).await
        };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(|error| Failure::Other(error.to_string()))?;
        let answer = runtime.block_on(async { tokio::time::timeout(timeout, exchange).await });
        // A name lookup that hangs must not hold up the store's copy.
        runtime.shutdown_background();
        answer.map_err(|_| Failure::Unreachable(format!("no answer in {} s", timeout.as_secs())))?
    }
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        match network::root_cause(&error).downcast_ref() {
            Some(rustls::Error::InvalidCertificate(_)) => Self::Untrusted(root_cause(&error)),
            _ if error.is_builder() || error.is_decode() => Self::Other(root_cause(&error)),
            _ => Self::Unreachable(root_cause(&error)),
        }
    }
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
            Oci::ServerError { code: 401 | 403, .. }
            | Oci::UnauthorizedError { .. }
            | Oci::AuthenticationFailure(_) => Self::Denied,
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

fn root_cause(error: &(dyn Error + 'static)) -> String {
    shorten(network::root_cause(error).to_string(), 300)
}
