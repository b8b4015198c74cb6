//! The way in to the parsers that no public function reaches alone, for `fuzz/` and the benchmark.

use std::io::Read;
use std::path::Path;

use serde_json::Value;

use crate::InputError;
use crate::cases::Case;
use crate::cluster::Quantity;
use crate::input::{Document, Source, read_items};

pub use crate::live::extender::answer_as_if_all_pass;

/// Hands over the compact JSON of each object in a dump. Only its brackets have been checked.
pub fn split(text: impl Read, mut visit: impl FnMut(&[u8])) -> Result<(), InputError> {
    read_items("dump".into(), Box::new(text), &mut |batch| {
        batch.items.iter().for_each(|item| visit(&batch.json(item)));
        Ok(())
    })
}

/// The documents of a small file.
pub fn documents(text: &str) -> Result<Vec<Value>, InputError> {
    let documents = Document::read_all(&Source::text("file", text))?;
    Ok(documents.iter().map(|it| it.value().clone()).collect())
}

/// A quantity in the spelling that reports give it.
pub fn quantity(text: &str) -> Option<String> {
    Some(text.parse::<Quantity>().ok()?.to_string())
}

/// The seconds of a duration in a scheduler's configuration.
pub fn go_duration(text: &str) -> Option<f64> {
    crate::scheduler::extender::go_duration(text)
}

/// Reads a test case and its cluster.
pub fn case(text: &str) -> crate::Result<()> {
    let file = Document::read_one(&Source::text("case", text))?;
    Case::from_document(Path::new("case").into(), file)?.cluster().map(drop)
}

/// Whether a body passes for the reply of filter, in either mode, prioritize, preempt and bind.
pub fn extender_reply(body: &[u8]) -> [bool; 5] {
    crate::scheduler::extender::read_as_each_reply(body)
}
