//! Where input comes from, and how it becomes UTF-8 text.

use std::borrow::Cow;
use std::cell::Cell;
use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Cursor, ErrorKind, Read};
use std::path::{Path, PathBuf};

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;
use serde::Serialize;

use super::{CUT_OFF_HELP, error_on_line};
use crate::InputError;

const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];
const EXTENSIONS: [&str; 5] = [".json", ".jsonl", ".ndjson", ".yaml", ".yml"];

/// Something to read JSON or YAML from.
#[derive(Clone, Debug)]
pub(crate) enum Source<'a> {
    /// A file or a folder.
    Path(PathBuf),
    Stdin,
    /// Text in memory, with the name that errors give it.
    Text {
        name: String,
        text: Cow<'a, str>,
    },
    /// A value that is written in place in another file.
    Part(super::Document),
}

impl<'a> Source<'a> {
    /// A file, a folder, or standard input for `-`.
    pub(crate) fn path(path: impl AsRef<Path>) -> Self {
        match path.as_ref() {
            path if path.as_os_str() == "-" => Self::Stdin,
            path => Self::Path(path.into()),
        }
    }

    pub(crate) fn text(name: impl Into<String>, text: impl Into<Cow<'a, str>>) -> Self {
        Self::Text { name: name.into(), text: text.into() }
    }

    /// A value that was given in code.
    pub(crate) fn serialized(name: &str, value: impl Serialize) -> Result<Self, InputError> {
        let json = serde_json::to_string(&value).map_err(|error| InputError::new(name, error))?;
        Ok(Self::text(name, json))
    }

    /// What messages call it.
    pub(crate) fn name(&self) -> String {
        match self {
            Self::Path(path) => path.display().to_string(),
            Self::Stdin => "standard input".into(),
            Self::Text { name, .. } => name.clone(),
            Self::Part(part) if part.path().is_empty() => part.file().into(),
            Self::Part(part) => {
                format!("{} ({}, from line {})", part.file(), part.path(), part.line())
            }
        }
    }

    /// The JSON and YAML files under a folder, in order of their names, or else the source itself.
    pub(crate) fn files(&self) -> Result<Vec<Source<'_>>, InputError> {
        match self {
            Self::Path(folder) if folder.is_dir() => {
                let mut files = Vec::new();
                find_files(folder, &mut HashSet::new(), &mut files)?;
                if files.is_empty() {
                    return Err(InputError::new(
                        self.name(),
                        "the folder has no JSON or YAML files",
                    )
                    .help(format_args!("names must end in {}", EXTENSIONS.join(", "))));
                }
                Ok(files.into_iter().map(Source::Path).collect())
            }
            Self::Text { name, text } => Ok(vec![Source::text(name, text.as_ref())]),
            other => Ok(vec![other.clone()]),
        }
    }

    /// Its size as stored, unless it is a pipe.
    pub(crate) fn bytes(&self) -> Option<u64> {
        match self {
            Self::Path(path) => {
                fs::metadata(path).ok().filter(|it| it.is_file()).map(|it| it.len())
            }
            Self::Stdin | Self::Part(_) => None,
            Self::Text { text, .. } => Some(text.len() as u64),
        }
    }

    /// Opens one file as UTF-8, adding to `bytes_read` as its stored bytes are read.
    pub(crate) fn open<'r>(
        &'r self,
        bytes_read: &'r Cell<u64>,
    ) -> Result<Box<dyn Read + 'r>, InputError> {
        Ok(Box::new(as_text(self.open_bytes(bytes_read)?)))
    }

    /// Likewise, but only decompressed.
    pub(super) fn open_bytes<'r>(
        &'r self,
        bytes_read: &'r Cell<u64>,
    ) -> Result<Box<dyn Read + 'r>, InputError> {
        let open = || {
            let inner: Box<dyn Read> = match self {
                Self::Path(path) => Box::new(File::open(path)?),
                Self::Stdin => Box::new(io::stdin()),
                Self::Text { text, .. } => Box::new(text.as_bytes()),
                Self::Part(part) => Box::new(io::Cursor::new(part.value().to_string())),
            };
            decompressed(Counted { inner, bytes_read })
        };
        open().map_err(|error| unreadable(&self.name(), &error))
    }
}

/// The first bytes of a stream, and all of it.
pub(super) fn peeked(mut stream: impl Read, length: u64) -> io::Result<(Vec<u8>, impl Read)> {
    let mut start = Vec::new();
    let read = stream.by_ref().take(length).read_to_end(&mut start)?;
    // A terminal would wait for a second end of input.
    let rest = stream.take(if (read as u64) < length { 0 } else { u64::MAX });
    Ok((start.clone(), Cursor::new(start).chain(rest)))
}

pub(super) fn decompressed<'r>(stored: impl Read + 'r) -> io::Result<Box<dyn Read + 'r>> {
    let (magic, stored) = peeked(stored, 2)?;
    Ok(if magic == GZIP_MAGIC { Box::new(MultiGzDecoder::new(stored)) } else { Box::new(stored) })
}

pub(super) fn as_text(bytes: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)
}

pub(super) fn has_known_extension(path: &Path) -> bool {
    let name = path.to_string_lossy().to_lowercase();
    EXTENSIONS.iter().any(|end| name.trim_end_matches(".gz").ends_with(end))
}

struct Counted<'r> {
    inner: Box<dyn Read + 'r>,
    bytes_read: &'r Cell<u64>,
}

impl Read for Counted<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            match self.inner.read(buffer) {
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                read => return read.inspect(|&n| self.bytes_read.update(|sum| sum + n as u64)),
            }
        }
    }
}

fn find_files(
    folder: &Path,
    seen: &mut HashSet<PathBuf>,
    files: &mut Vec<PathBuf>,
) -> Result<(), InputError> {
    let failed = |error| unreadable(&folder.display().to_string(), &error);
    if !seen.insert(folder.canonicalize().map_err(failed)?) {
        return Ok(());
    }
    let entries = fs::read_dir(folder).and_then(Iterator::collect::<io::Result<Vec<_>>>);
    let mut entries = entries.map_err(failed)?;
    entries.sort_by_cached_key(fs::DirEntry::file_name);
    for entry in entries {
        let path = entry.path();
        if entry.file_name().to_string_lossy().starts_with('.') {
            continue;
        }
        if path.is_dir() {
            find_files(&path, seen, files)?;
        } else if has_known_extension(&path) {
            files.push(path);
        }
    }
    Ok(())
}

fn unreadable(name: &str, error: &io::Error) -> InputError {
    match error.kind() {
        ErrorKind::NotFound => InputError::new(name, "there is no such file or folder"),
        _ => InputError::new(name, format_args!("cannot be read: {error}")),
    }
}

/// Explains a failure of an open file's reader, which had come as far as `line`.
pub(super) fn read_failure(name: &str, line: usize, error: io::Error) -> InputError {
    match error.downcast::<InputError>() {
        Ok(error) => error,
        Err(error) if error.kind() == ErrorKind::UnexpectedEof => {
            error_on_line(name, line, "the gzip data ends early").help(CUT_OFF_HELP)
        }
        Err(error) => unreadable(name, &error).at(format_args!("line {line}")),
    }
}
