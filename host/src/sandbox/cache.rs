//! Compiled components, kept on disk between runs.
//!
//! An entry is native code that the host will run, so the cache is used only in a folder that
//! nobody else can write to. Trouble with the cache costs a compile and never fails a run.

use std::fs::{self, DirBuilder, File};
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
    private: PrivateFolder,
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
        let Some(private) = PrivateFolder::open(&folder) else {
            tracing::warn!(
                "not using {}, since others can write to it or it is a link",
                folder.display()
            );
            return None;
        };
        let mut settings = DefaultHasher::new();
        engine.precompile_compatibility_hash().hash(&mut settings);
        let name = format!("{}-{:016x}.{EXTENSION}", digest.replace(':', "-"), settings.finish());
        Some(Self { folder, private, name })
    }

    /// Covers the name too, so that one entry cannot pass for another.
    fn checksum(&self, code: &[u8]) -> [u8; CHECKSUM_BYTES] {
        Sha256::new().chain_update(&self.name).chain_update(code).finalize().into()
    }

    pub(super) fn read(&self, engine: &Engine) -> Option<Component> {
        let mut file = self.private.file(&self.name)?;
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

/// A folder that only this user can write to. It is held open and no link is followed, so whoever
/// can write to its parent cannot swap in a file that they had this user save.
#[cfg(unix)]
struct PrivateFolder(File);

#[cfg(unix)]
impl PrivateFolder {
    fn open(path: &Path) -> Option<Self> {
        Self::private(rustix::fs::CWD, path, fs::Metadata::is_dir).map(Self)
    }

    fn file(&self, name: &str) -> Option<File> {
        Self::private(&self.0, Path::new(name), fs::Metadata::is_file)
    }

    fn private(
        within: impl std::os::fd::AsFd,
        path: &Path,
        is_kind: fn(&fs::Metadata) -> bool,
    ) -> Option<File> {
        use std::os::unix::fs::MetadataExt;

        use rustix::fs::{Mode, OFlags};
        // Without NONBLOCK, opening a named pipe would wait for ever.
        let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let opened = File::from(rustix::fs::openat(within, path, flags, Mode::empty()).ok()?);
        let metadata = opened.metadata().ok().filter(is_kind)?;
        let is_ours = metadata.uid() == rustix::process::geteuid().as_raw();
        (is_ours && metadata.mode() & 0o022 == 0).then_some(opened)
    }
}

/// Elsewhere, a user's cache folder is private by default.
#[cfg(not(unix))]
struct PrivateFolder(PathBuf);

#[cfg(not(unix))]
impl PrivateFolder {
    fn open(path: &Path) -> Option<Self> {
        Some(Self(path.into()))
    }

    fn file(&self, name: &str) -> Option<File> {
        File::open(self.0.join(name)).ok()
    }
}
