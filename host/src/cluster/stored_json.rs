//! An object's JSON, which is most of a dump and which few runs read.
//!
//! Neighbours in a dump differ in a few fields, so together they compress to about a tenth.

use std::cell::RefCell;
use std::sync::Arc;

use bytes::Bytes;
use lz4_flex::block;

/// As far as LZ4 looks back. Reading one object means decompressing this much.
const BLOCK_BYTES: usize = 64 << 10;

#[derive(Clone, Debug)]
pub(crate) enum StoredJson {
    Plain(Bytes),
    Compressed {
        block: Arc<[u8]>,
        start: u32,
        end: u32,
    },
    /// Alone, with another object of its kind as the dictionary, so that each can be freed.
    #[cfg(feature = "cli")]
    Like {
        sample: Arc<[u8]>,
        compressed: Arc<[u8]>,
    },
}

thread_local! {
    /// The block that was last read, and its text. Objects are mostly read in the dump's order.
    static LAST_READ: RefCell<(Arc<[u8]>, Vec<u8>)> = RefCell::default();
}

impl StoredJson {
    pub(crate) fn read(&self) -> Bytes {
        match self {
            Self::Plain(json) => json.clone(),
            Self::Compressed { block, start, end } => LAST_READ.with_borrow_mut(|(last, text)| {
                if !Arc::ptr_eq(last, block) {
                    *text = block::decompress_size_prepended(block).expect("made by `compress`");
                    *last = Arc::clone(block);
                }
                Bytes::copy_from_slice(&text[*start as usize..*end as usize])
            }),
            #[cfg(feature = "cli")]
            Self::Like { sample, compressed } => {
                let text = block::decompress_size_prepended_with_dict(compressed, sample);
                text.expect("made by `like`").into()
            }
        }
    }

    /// The length of the text, which is what the parsed object's memory follows.
    #[cfg(feature = "cli")]
    pub(crate) fn size(&self) -> usize {
        match self {
            Self::Plain(json) => json.len(),
            Self::Compressed { start, end, .. } => (end - start) as usize,
            Self::Like { compressed, .. } => {
                block::uncompressed_size(compressed).expect("made by `like`").0
            }
        }
    }

    #[cfg(feature = "cli")]
    pub(crate) fn like(sample: &Arc<[u8]>, json: &[u8]) -> Self {
        let compressed = block::compress_prepend_size_with_dict(json, sample).into();
        Self::Like { sample: Arc::clone(sample), compressed }
    }

    /// Afterwards none of them keeps the text alive that it was a part of.
    pub(super) fn compress<'a>(all: impl Iterator<Item = &'a mut Self>) {
        let (mut all, mut text, mut members) = (all.peekable(), Vec::new(), Vec::new());
        while let Some(json) = all.next() {
            let start = text.len() as u32;
            text.extend_from_slice(&json.read());
            members.push((json, start, text.len() as u32));
            if text.len() >= BLOCK_BYTES || all.peek().is_none() {
                let block = Arc::<[u8]>::from(block::compress_prepend_size(&text));
                for (json, start, end) in members.drain(..) {
                    *json = Self::Compressed { block: Arc::clone(&block), start, end };
                }
                text.clear();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_text_comes_back_in_any_order() {
        let mut random = fastrand::Rng::with_seed(1);
        let lengths = [0, 1, 3000, 3000, BLOCK_BYTES, 5 * BLOCK_BYTES, 700].repeat(9);
        let texts = lengths.iter().map(|length| (0..*length).map(|_| random.u8(..4)).collect());
        let texts: Vec<Bytes> = texts.collect();
        let mut stored: Vec<_> = texts.iter().cloned().map(StoredJson::Plain).collect();
        StoredJson::compress(stored.iter_mut());
        assert!(texts.iter().all(|text| text.is_empty() || text.is_unique()));
        for place in (0..texts.len()).chain((0..200).map(|_| random.usize(..texts.len()))) {
            assert_eq!(stored[place].read(), texts[place]);
        }
    }
}
