//! Walks a tar or zip archive one entry at a time, with nothing unpacked to disk.

use std::cell::Cell;
use std::fmt::Display;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, ErrorKind, Read, Seek};
use std::path::Path;

use super::magic::{Format, ZIP_MAGIC};
use super::source::{decompressed, has_known_extension};
use super::{CUT_OFF_HELP, Source};
use crate::InputError;
use crate::text::{shorten, thousands};

const MAX_ENTRIES: usize = 1_000_000;
const MAX_EXPANDED_BYTES: u64 = 16 << 30;
/// A tar entry's long name and extended headers are held in memory.
const MAX_HEADER_BYTES: u64 = 1 << 20;
/// A zip archive has its index at the end, so one that comes through a pipe is held in memory.
const MAX_PIPED_ZIP_BYTES: u64 = 256 << 20;

type Result<T = ()> = std::result::Result<T, InputError>;

/// Hands each JSON and YAML file to `visit` with its path in the archive, decompressed.
pub(super) struct Walk<'a, V> {
    name: &'a str,
    visit: V,
    /// How far the archive may still expand.
    room: u64,
}

impl<'a, V: FnMut(&str, &mut dyn Read) -> Result> Walk<'a, V> {
    pub(super) fn new(name: &'a str, visit: V) -> Self {
        Self { name, visit, room: MAX_EXPANDED_BYTES }
    }

    /// `content` is what `source` holds, decompressed.
    pub(super) fn read(self, format: Format, source: &Source, content: impl Read) -> Result {
        match format {
            Format::Tar => self.tar(content),
            Format::Zip => match plain_zip(source) {
                Some(file) => self.zip(file),
                None => self.piped_zip(content),
            },
        }
    }

    fn tar(mut self, stream: impl Read) -> Result {
        let allowed = Cell::new(MAX_HEADER_BYTES);
        let mut archive = tar::Archive::new(Limited { stream, allowed: &allowed });
        for (index, entry) in archive.entries().map_err(|it| self.unreadable(it))?.enumerate() {
            self.check_entries(index + 1)?;
            let mut entry = entry.map_err(|it| self.unreadable(it))?;
            allowed.set(u64::MAX);
            let path = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
            self.entry(path, entry.size(), &mut entry)?;
            io::copy(&mut entry, &mut io::sink()).map_err(|it| self.unreadable(it))?;
            allowed.set(MAX_HEADER_BYTES);
        }
        // A whole archive ends in a second empty block, and gzip's checksum comes after that.
        let mut rest = archive.into_inner().stream.take(self.room);
        match io::copy(&mut rest, &mut io::sink()).map_err(|it| self.unreadable(it))? {
            0 => Err(self.unreadable(ErrorKind::UnexpectedEof.into())),
            _ => Ok(()),
        }
    }

    fn zip(mut self, file: impl Read + Seek) -> Result {
        let mut archive = zip::ZipArchive::new(file).map_err(|it| self.damaged(it))?;
        self.check_entries(archive.len())?;
        for index in 0..archive.len() {
            let listed = archive.by_index_data(index).map_err(|it| self.damaged(it))?;
            // Windows PowerShell parts folders with backslashes.
            let path = String::from_utf8_lossy(listed.name_raw()).replace('\\', "/");
            if is_read(&path) {
                let mut entry = archive.by_index(index).map_err(|it| self.damaged(it))?;
                self.entry(path, entry.size(), &mut entry)?;
            }
        }
        Ok(())
    }

    fn piped_zip(self, stream: impl Read) -> Result {
        let mut whole = Vec::new();
        let read = stream.take(MAX_PIPED_ZIP_BYTES + 1).read_to_end(&mut whole);
        if read.map_err(|it| self.unreadable(it))? as u64 > MAX_PIPED_ZIP_BYTES {
            let most = MAX_PIPED_ZIP_BYTES >> 20;
            let message = format!("a zip archive in a pipe or in gzip may have {most} MiB");
            return Err(InputError::new(self.name, message).help("save it as a plain .zip file"));
        }
        self.zip(Cursor::new(whole))
    }

    fn entry(&mut self, path: String, stated_bytes: u64, stored: impl Read) -> Result {
        let mut bytes = stated_bytes;
        if (1..self.room).contains(&bytes) && is_read(&path) {
            let mut content =
                decompressed(stored).map_err(|it| self.unreadable(it))?.take(self.room);
            (self.visit)(&shorten(path, 300), &mut content)?;
            bytes = bytes.max(self.room - content.limit());
        }
        self.room = self.room.saturating_sub(bytes);
        match self.room {
            0 => Err(self.past(format_args!("{} GiB", MAX_EXPANDED_BYTES >> 30))),
            _ => Ok(()),
        }
    }

    fn check_entries(&self, entries: usize) -> Result {
        match entries {
            ..=MAX_ENTRIES => Ok(()),
            _ => Err(self.past(format_args!("{} entries", thousands(MAX_ENTRIES)))),
        }
    }

    fn past(&self, limit: impl Display) -> InputError {
        InputError::new(self.name, format_args!("the archive holds more than {limit}"))
            .help("pack only the files that hold objects")
    }

    fn unreadable(&self, error: io::Error) -> InputError {
        match error.kind() {
            ErrorKind::UnexpectedEof => {
                InputError::new(self.name, "the archive ends early").help(CUT_OFF_HELP)
            }
            _ => self.damaged(error),
        }
    }

    fn damaged(&self, why: impl Display) -> InputError {
        InputError::new(self.name, shorten(format!("the archive cannot be read: {why}"), 400))
            .help("fetch it again, or unpack it and name the folder")
    }
}

/// The archive, if it is stored as it is in a file that can be read in any order.
fn plain_zip(source: &Source) -> Option<BufReader<File>> {
    let Source::Path(path) = source else { return None };
    let mut file = BufReader::new(path.is_file().then(|| File::open(path))?.ok()?);
    file.fill_buf().ok()?.starts_with(ZIP_MAGIC).then_some(file)
}

fn is_read(path: &str) -> bool {
    let is_hidden = |part: &str| part.starts_with('.') && !matches!(part, "." | "..");
    has_known_extension(Path::new(path)) && !path.split('/').any(is_hidden)
}

struct Limited<'a, R> {
    stream: R,
    allowed: &'a Cell<u64>,
}

impl<R: Read> Read for Limited<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.stream.read(buffer)?;
        let left = self.allowed.get().checked_sub(read as u64).ok_or_else(|| {
            io::Error::other(format!("an entry's headers pass {} MiB", MAX_HEADER_BYTES >> 20))
        })?;
        self.allowed.set(left);
        Ok(read)
    }
}
