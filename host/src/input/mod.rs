//! Turns files as people save them into JSON.
//!
//! A [`Source`] opens as UTF-8 text. YAML is rewritten on the fly as JSON with the same line
//! numbers, so one scanner serves both: [`DumpReader`] streams a dump through it, and [`Document`]
//! holds a small file whole.

#[cfg(feature = "archives")]
mod archive;
mod batch;
mod block;
mod document;
mod dump;
mod fault;
mod magic;
mod manifests;
mod member;
mod scanner;
mod source;
mod split;
#[cfg(test)]
mod tests;
mod wrapped;
mod yaml;

pub(crate) use batch::{Batch, Item, ObjectType, without_position};
pub(crate) use document::{Decoded, Document};
pub(crate) use dump::DumpReader;
pub(crate) use fault::Fault;
pub(crate) use member::Unread;
pub(crate) use source::Source;
#[cfg(feature = "cli")]
pub(crate) use split::read_items;
pub(crate) use wrapped::{Found, FoundBy};

use crate::InputError;
use crate::text::shorten;

/// What `snapshot` writes as `metadata.snapshotVersion`. Keys may be added within a version.
pub(crate) const SNAPSHOT_VERSION: u32 = 1;

/// The most that one object may take as compact JSON. An API server stores a tenth of this.
const MAX_OBJECT_BYTES: usize = 16 << 20;
/// The deepest nesting, which leaves room under serde_json's own limit of 128.
const MAX_DEPTH: usize = 100;

const CUT_OFF_HELP: &str =
    "the file seems to be cut off; save it again, and check that the command that writes it ends";

fn error_on_line(file: &str, line: usize, message: impl std::fmt::Display) -> InputError {
    InputError::new(file, message).at(format_args!("line {line}"))
}

fn too_large(file: &str, line: usize) -> InputError {
    error_on_line(
        file,
        line,
        format_args!("an object is larger than {} MiB", MAX_OBJECT_BYTES >> 20),
    )
    .help("no Kubernetes object is; look for a missing quote or bracket")
}

fn too_deep(file: &str, line: usize) -> InputError {
    error_on_line(file, line, format_args!("values are nested more than {MAX_DEPTH} deep"))
        .help("look for missing closing brackets")
}

fn not_text(file: &str, line: usize) -> InputError {
    error_on_line(file, line, "this is not UTF-8 text").help(
        "save it as UTF-8, or as UTF-16 with a byte order mark; of compressions, only gzip is read",
    )
}

fn repeated_key(file: &str, line: usize, key: String, at_top: bool) -> InputError {
    let help = if at_top && matches!(key.as_str(), "apiVersion" | "kind") {
        "put a line of `---` between documents"
    } else {
        "keep one of them, or check the indentation and the `-` before a list's items"
    };
    error_on_line(file, line, format_args!("the key \"{}\" appears twice", shorten(key, 100)))
        .help(help)
}
