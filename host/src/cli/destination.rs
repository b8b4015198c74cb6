//! Saves a snapshot whole or not at all.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use flate2::Compression;
use flate2::write::GzEncoder;
use tempfile::NamedTempFile;

use crate::live::Snapshot;
use crate::text::count;

fn unwritable(file: &Path) -> String {
    format!("cannot write {}", file.display())
}

/// For before the minutes that a large cluster takes.
pub(super) fn check(file: &Path) -> Result<()> {
    ensure!(!file.is_dir(), "{}: it is a folder", unwritable(file));
    Destination::of(file).and_then(|it| it.check()).with_context(|| unwritable(file))
}

pub(super) fn save(file: &Path, snapshot: &Snapshot) -> Result<()> {
    Destination::of(file).and_then(|it| it.save(snapshot)).with_context(|| unwritable(file))?;
    let [nodes, pods, others] = snapshot.counts();
    let (nodes, pods, others) =
        (count(nodes, "node"), count(pods, "pod"), count(others, "other object"));
    tracing::info!("wrote {nodes}, {pods} and {others} to {}", file.display());
    Ok(())
}

struct Destination {
    path: PathBuf,
    compressed: bool,
    /// A pipe or a device, which must be written to and not replaced.
    special: bool,
}

impl Destination {
    fn of(file: &Path) -> io::Result<Self> {
        let special = file.exists() && !file.is_file();
        // A link stays, and what it points at is replaced.
        let path = if file.is_file() { file.canonicalize()? } else { std::path::absolute(file)? };
        Ok(Self { path, compressed: file.extension().is_some_and(|end| end == "gz"), special })
    }

    fn draft(&self) -> io::Result<NamedTempFile> {
        NamedTempFile::new_in(self.path.parent().unwrap_or(&self.path))
    }

    fn check(&self) -> io::Result<()> {
        if self.special { Ok(()) } else { self.draft().map(drop) }
    }

    fn save(&self, snapshot: &Snapshot) -> io::Result<()> {
        if self.special {
            return self.fill(&File::create(&self.path)?, snapshot);
        }
        let draft = self.draft()?;
        self.fill(draft.as_file(), snapshot)?;
        draft.as_file().sync_all()?;
        draft.persist(&self.path)?;
        Ok(())
    }

    fn fill(&self, mut file: &File, snapshot: &Snapshot) -> io::Result<()> {
        let write = |out: &mut dyn Write| {
            let mut out = BufWriter::with_capacity(1 << 16, out);
            snapshot.write(&mut out).and_then(|()| out.flush())
        };
        if !self.compressed {
            return write(&mut file);
        }
        let mut encoder = GzEncoder::new(file, Compression::default());
        write(&mut encoder).and_then(|()| encoder.try_finish())
    }
}
