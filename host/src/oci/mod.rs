//! Plugins by reference: `oci://REGISTRY/REPOSITORY[:TAG][@sha256:DIGEST]`.

mod access;
mod credentials;
mod registry;
mod store;

use std::path::Path;

use oci_client::Reference;
use oci_client::client::{Config, ImageLayer};
use oci_client::manifest::{OciDescriptor, OciImageManifest, WASM_LAYER_MEDIA_TYPE};

use self::registry::Registry;
use self::store::{Digest, Store};
use crate::InputError;
use crate::sandbox::Component;

pub(crate) const SCHEME: &str = "oci://";

/// The layer type of the Wasm OCI artifact layout, and the one that older tools push.
const LAYER_TYPES: [&str; 2] = ["application/wasm", WASM_LAYER_MEDIA_TYPE];
const CONFIG_TYPE: &str = "application/vnd.wasm.config.v0+json";

#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error("cannot reach the registry: {0}")]
    Unreachable(String),
    #[error("the registry's certificate is not trusted: {0}")]
    Untrusted(String),
    #[error("the registry refuses access")]
    Denied,
    #[error("the registry has no such plugin")]
    Missing,
    #[error("the registry sent content that does not match {0}")]
    Mismatch(Digest),
    #[error("this is not a wasm artifact with exactly one component")]
    NotWasm,
    #[error("{0}")]
    Other(String),
}

impl Failure {
    fn help(&self) -> Option<&'static str> {
        match self {
            Self::Unreachable(_) => Some("a plugin works offline once it has been pulled"),
            Self::Untrusted(_) => Some(
                "put its authority in ~/.docker/certs.d/REGISTRY/ca.crt, or name that in SSL_CERT_FILE",
            ),
            Self::Denied => Some("check the repository's name, or log in with `docker login`"),
            Self::Missing => Some("check the repository, the tag and the digest"),
            Self::NotWasm => Some("push the component with `kubetrial push`"),
            Self::Mismatch(_) | Self::Other(_) => None,
        }
    }

    fn of(self, name: &str) -> InputError {
        match self.help() {
            Some(help) => InputError::new(name, self).help(help),
            None => InputError::new(name, self),
        }
    }
}

/// The component that a reference names, from the store in `cache` or else from its registry.
pub(crate) fn pull(name: &str, cache: &Path, max_bytes: usize) -> Result<Vec<u8>, InputError> {
    crate::progress::step(format_args!("pulling {name}"));
    let (reference, pin) = parse(name).ok_or_else(|| invalid(name, "[@sha256:DIGEST]"))?;
    let pull =
        Pull { name, registry: Registry::new(reference), store: Store::new(cache), max_bytes };
    pull.component(pin).map_err(|failure| failure.of(name))
}

/// Pushes a component in the Wasm OCI artifact layout, and gives the reference with its digest.
pub(crate) fn push(
    name: &str,
    component: &Component,
    bytes: Vec<u8>,
) -> Result<String, InputError> {
    crate::progress::step(format_args!("pushing {name}"));
    let Some((reference, None)) = parse(name) else { return Err(invalid(name, "")) };
    let config = serde_json::json!({
        "created": jiff::Timestamp::now().strftime("%FT%TZ").to_string(),
        "architecture": "wasm",
        "os": "wasip2",
        "layerDigests": [component.digest()],
        "component": {"exports": component.exports(), "imports": component.imports()},
    });
    let layer = ImageLayer::new(bytes, LAYER_TYPES[0].into(), None);
    let config = Config::new(config.to_string(), CONFIG_TYPE.into(), None);
    let digest = Registry::new(reference).push(layer, config).map_err(|failure| match failure {
        Failure::Unreachable(_) => InputError::new(name, failure),
        failure => failure.of(name),
    })?;
    Ok(format!("{name}@{digest}"))
}

fn invalid(name: &str, ending: &str) -> InputError {
    InputError::new(name, "this is not a valid reference")
        .help(format_args!("write oci://REGISTRY/REPOSITORY[:TAG]{ending}, in lower case"))
}

fn parse(name: &str) -> Option<(Reference, Option<Digest>)> {
    let text = name.strip_prefix(SCHEME)?;
    let reference: Reference = text.parse().ok()?;
    let pin = reference.digest().map(Digest::parse).map_or(Some(None), |pin| pin.map(Some))?;
    // The parser would send a name without a registry to Docker Hub.
    let is_written = |registry: &str| text.starts_with(&format!("{registry}/"));
    (is_written(reference.registry()) || is_written(reference.resolve_registry()))
        .then_some((reference, pin))
}

struct Pull<'a> {
    name: &'a str,
    registry: Registry,
    store: Store,
    max_bytes: usize,
}

impl Pull<'_> {
    fn component(&self, pin: Option<Digest>) -> Result<Vec<u8>, Failure> {
        let manifest = match &pin {
            Some(pin) => self.content(pin, || self.registry.manifest())?,
            None => self.tagged_manifest()?,
        };
        let layer = wasm_layer(&manifest).ok_or(Failure::NotWasm)?;
        let digest = Digest::parse(&layer.digest).ok_or(Failure::NotWasm)?;
        let size = usize::try_from(layer.size).ok().filter(|&size| size <= self.max_bytes);
        let size = size.ok_or_else(|| {
            Failure::Other(format!(
                "the component has more than {} bytes, the limit component-size",
                self.max_bytes
            ))
        })?;
        let component = self.content(&digest, || self.registry.blob(&digest, size))?;
        // A tag moves only once all that it points to is stored.
        if pin.is_none() {
            self.store.put_tag(&self.registry.reference().whole(), &manifest);
            tracing::info!("{} is {}", self.name, Digest::of(&manifest));
        }
        Ok(component)
    }

    /// A tag may have moved, so the store stands in only when the registry cannot be asked.
    fn tagged_manifest(&self) -> Result<Vec<u8>, Failure> {
        self.registry.manifest().or_else(|failure| {
            let stored = self.store.tagged(&self.registry.reference().whole());
            let (Failure::Unreachable(_), Some(manifest)) = (&failure, stored) else {
                return Err(failure);
            };
            let warning = format!("{failure}; using the stored {}", Digest::of(&manifest));
            tracing::warn!("{}", InputError::new(self.name, warning));
            Ok(manifest)
        })
    }

    fn content(
        &self,
        digest: &Digest,
        download: impl FnOnce() -> Result<Vec<u8>, Failure>,
    ) -> Result<Vec<u8>, Failure> {
        if let Some(content) = self.store.get(digest) {
            return Ok(content);
        }
        let content = download()?;
        if Digest::of(&content) != *digest {
            return Err(Failure::Mismatch(digest.clone()));
        }
        self.store.put(digest, &content);
        Ok(content)
    }
}

fn wasm_layer(manifest: &[u8]) -> Option<OciDescriptor> {
    let layers = serde_json::from_slice::<OciImageManifest>(manifest).ok()?.layers.into_iter();
    let mut wasm = layers.filter(|layer| LAYER_TYPES.contains(&layer.media_type.as_str()));
    wasm.next().filter(|_| wasm.next().is_none())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reference_must_name_its_registry() {
        assert!(parse("oci://team/plugin:v1").is_none());
        assert!(parse("oci://plugin:v1").is_none());
        assert_eq!(
            parse("oci://registry.example/plugin").unwrap().0.registry(),
            "registry.example"
        );
    }
}
