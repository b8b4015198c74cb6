//! Keeps what was pulled under its digest, so that a damaged file is noticed and pulled again.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::{fmt, fs};

use tempfile::NamedTempFile;

use crate::sandbox::Component;

/// A SHA-256 digest, as `sha256:HEX`.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Digest(String);

impl Digest {
    pub(super) fn of(content: &[u8]) -> Self {
        Self(Component::digest_of(content))
    }

    pub(super) fn parse(text: &str) -> Option<Self> {
        let digits = text.strip_prefix("sha256:")?;
        let is_hex = digits.bytes().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f'));
        (is_hex && digits.len() == 64).then(|| Self(text.into()))
    }

    fn file_name(&self) -> String {
        self.0.replace(':', "-")
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

pub(super) struct Store(PathBuf);

impl Store {
    pub(super) fn new(cache: &Path) -> Self {
        Self(cache.join("oci"))
    }

    pub(super) fn get(&self, digest: &Digest) -> Option<Vec<u8>> {
        self.read(&digest.file_name()).filter(|content| Digest::of(content) == *digest)
    }

    pub(super) fn put(&self, digest: &Digest, content: &[u8]) {
        self.write(&digest.file_name(), content);
    }

    /// The manifest that a reference named when it was last pulled.
    pub(super) fn tagged(&self, reference: &str) -> Option<Vec<u8>> {
        self.get(&Digest::parse(str::from_utf8(&self.read(&tag_file(reference))?).ok()?)?)
    }

    pub(super) fn put_tag(&self, reference: &str, manifest: &[u8]) {
        let digest = Digest::of(manifest);
        self.put(&digest, manifest);
        self.write(&tag_file(reference), digest.0.as_bytes());
    }

    fn read(&self, name: &str) -> Option<Vec<u8>> {
        fs::read(self.0.join(name)).ok()
    }

    /// A store that cannot be written, as in a read-only container, costs only the use offline.
    fn write(&self, name: &str, content: &[u8]) {
        let folder = &self.0;
        let write = || -> io::Result<()> {
            fs::create_dir_all(folder)?;
            let mut file = NamedTempFile::new_in(folder)?;
            file.write_all(content)?;
            file.persist(folder.join(name))?;
            Ok(())
        };
        if let Err(error) = write() {
            tracing::warn!("cannot keep a pulled plugin in {}: {error}", folder.display());
        }
    }
}

fn tag_file(reference: &str) -> String {
    format!("tag-{}", Digest::of(reference.as_bytes()).file_name())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// People copy the store to machines that are offline, so its layout must last.
    #[test]
    fn a_store_of_the_first_release_opens() {
        let manifest = "44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a";
        let reference = "67d3fb4ebee14a39fc2dfbe34cfcdaa71556ed8a3eb4bdb8b28dd5ea1bf44ce4";
        let cache = support::Scratch::default();
        cache.write(&format!("oci/sha256-{manifest}"), "{}");
        cache.write(&format!("oci/tag-sha256-{reference}"), format!("sha256:{manifest}"));

        let store = Store::new(Path::new(&cache.path("")));
        let parsed: oci_client::Reference = "registry.example/plugin:v1".parse().unwrap();
        assert_eq!(store.tagged(&parsed.whole()).unwrap(), b"{}");
    }
}
