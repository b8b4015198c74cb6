//! Compiled components, kept on disk between runs.
//!
//! An entry is native code that the host will run, so the cache is used only in a folder that
//! nobody else can write to. Trouble with the cache costs a compile and never fails a run.

use std::fs::{self, DirBuilder, Metadata};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;
use sha2::{Digest, Sha256};
use wasmtime::Engine;
use wasmtime::component::Component;

const EXTENSION: &str = "cwasm";
const CHECKSUM_BYTES: usize = 32;
/// An author's every rebuild adds an entry, so the oldest are dropped.
const ENTRIES: usize = 100;

/// Where kubetrial keeps what it can make or fetch again.
pub(super) fn default_folder() -> Option<PathBuf> {
    match std::env::var_os("KUBETRIAL_CACHE_DIR") {
        Some(folder) => (!folder.is_empty()).then(|| folder.into()),
        None => Some(etcetera::choose_base_strategy().ok()?.cache_dir().join("kubetrial")),
    }
}

pub(super) struct Entry {
    folder: PathBuf,
    name: String,
}

impl Entry {
    /// The entry for a component's digest under this engine, if the folder is safe to use.
    pub(super) fn open(cache: &Path, engine: &Engine, digest: &str) -> Option<Self> {
        let folder = cache.join("compiled");
        let mut builder = DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(&folder).ok()?;
        if !is_private(&fs::metadata(&folder).ok()?) {
            tracing::warn!("not using {}, since others can write to it", folder.display());
            return None;
        }
        let mut settings = DefaultHasher::new();
        engine.precompile_compatibility_hash().hash(&mut settings);
        let name = format!("{}-{:016x}.{EXTENSION}", digest.replace(':', "-"), settings.finish());
        Some(Self { folder, name })
    }

    /// Covers the name too, so that one entry cannot pass for another.
    fn checksum(&self, code: &[u8]) -> [u8; CHECKSUM_BYTES] {
        Sha256::new().chain_update(&self.name).chain_update(code).finalize().into()
    }

    pub(super) fn read(&self, engine: &Engine) -> Option<Component> {
        let mut file = fs::File::open(self.folder.join(&self.name)).ok()?;
        file.metadata().ok().filter(|metadata| metadata.is_file() && is_private(metadata))?;
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).ok()?;
        let (code, checksum) = bytes.split_last_chunk::<CHECKSUM_BYTES>()?;
        if self.checksum(code) != *checksum {
            return None;
        }
        #[expect(unsafe_code, reason = "wasmtime cannot check native code")]
        // SAFETY: the bytes are what `write` stored under this name, since only this user can write
        // the file and its checksum holds. A file that a user supplies as a plugin never gets here.
        unsafe { Component::deserialize(engine, code) }.ok()
    }

    pub(super) fn write(&self, component: &Component) {
        if let Err(error) = self.try_write(component).and_then(|()| self.prune()) {
            tracing::debug!("cannot write to {}: {error}", self.folder.display());
        }
    }

    fn try_write(&self, component: &Component) -> io::Result<()> {
        let code = component.serialize().map_err(|error| io::Error::other(error.to_string()))?;
        let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
        file.write_all(&code)?;
        file.write_all(&self.checksum(&code))?;
        file.persist(self.folder.join(&self.name))?;
        Ok(())
    }

    fn prune(&self) -> io::Result<()> {
        let mut entries: Vec<_> = fs::read_dir(&self.folder)?
            .flatten()
            .filter(|entry| entry.path().extension().is_some_and(|ending| ending == EXTENSION))
            .filter_map(|entry| Some((entry.metadata().ok()?.modified().ok()?, entry.path())))
            .collect();
        entries.sort();
        entries.iter().rev().skip(ENTRIES).try_for_each(|(_, path)| fs::remove_file(path))
    }
}

#[cfg(unix)]
fn is_private(metadata: &Metadata) -> bool {
    use std::os::unix::fs::MetadataExt;
    metadata.uid() == rustix::process::geteuid().as_raw() && metadata.mode() & 0o022 == 0
}

/// Elsewhere, a user's cache folder is private by default.
#[cfg(not(unix))]
fn is_private(_: &Metadata) -> bool {
    true
}
