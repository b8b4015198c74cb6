//! One of the files of a folder or an archive. Such a file may be malformed, or about anything.

use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use memchr::memmem;
use serde::de::IgnoredAny;

use crate::InputError;

/// Without these objects a harmful change could pass.
const DECISIVE_KINDS: [&str; 3] = ["Pod", "Node", "PodDisruptionBudget"];
/// Their fields, for items that name no kind.
const DECISIVE_FIELDS: [&str; 3] = ["nodeName", "allocatable", "disruptionsAllowed"];
const DECISIVE_NAMES: [&str; 4] = ["pod", "node", "budget", "pdb"];

pub(crate) struct Member {
    /// What messages call it.
    name: Arc<str>,
    /// From the folder or the archive's root.
    path: String,
    /// All of it, unless it is long or cannot be read to its end.
    text: Option<Bytes>,
    is_decisive: OnceLock<bool>,
}

/// A member of which some or all was left out.
pub(crate) struct Unread {
    pub fault: InputError,
    /// Whether it could have held pods, nodes or budgets.
    pub is_decisive: bool,
}

impl Member {
    pub(super) fn new(name: Arc<str>, path: &str, text: Option<Bytes>) -> Self {
        Self { name, path: path.into(), text, is_decisive: OnceLock::new() }
    }

    pub(crate) fn unread(&self, fault: InputError) -> Unread {
        let judge = || self.is_named_decisive() || self.text.as_deref().is_none_or(may_decide);
        Unread { fault, is_decisive: *self.is_decisive.get_or_init(judge) }
    }

    /// A support bundle has such a file in place of a list that it could not collect.
    pub(crate) fn failed_collection(&self) -> Option<Unread> {
        (self.path.ends_with("-errors.json") && self.is_named_decisive()).then(|| Unread {
            fault: InputError::new(&self.name, "this lists errors in collecting the dump"),
            is_decisive: true,
        })
    }

    fn is_named_decisive(&self) -> bool {
        let path = self.path.to_lowercase();
        DECISIVE_NAMES.iter().any(|word| path.contains(word))
    }
}

/// Only a whole text that names other kinds, and none of these, is known to be without them.
fn may_decide(text: &[u8]) -> bool {
    let has = |word: &str| memmem::find(text, word.as_bytes()).is_some();
    let kinds: Vec<_> = named_kinds(text).collect();
    let is_decisive = |kind: &&str| DECISIVE_KINDS.contains(&kind.trim_end_matches("List"));
    let mut values = serde_json::Deserializer::from_slice(text).into_iter::<IgnoredAny>();
    let is_cut_json = values.find_map(Result::err).is_some_and(|error| error.is_eof());
    // kubectl writes a list's kind last.
    let is_cut_list = has("\nitems:") && !kinds.iter().any(|kind| kind.ends_with("List"));
    kinds.is_empty()
        || kinds.iter().any(is_decisive)
        || DECISIVE_FIELDS.into_iter().any(has)
        || is_cut_json
        || is_cut_list
}

/// The word after each `kind:`, in JSON or YAML that cannot be parsed.
fn named_kinds(text: &[u8]) -> impl Iterator<Item = &str> {
    memmem::find_iter(text, "kind").filter_map(move |at| {
        let rest = &text[at + "kind".len()..];
        let (between, rest) = rest.split_at(rest.iter().position(|it| !b"\"': ".contains(it))?);
        let word = rest.iter().take(64).take_while(|it| it.is_ascii_alphanumeric()).count();
        str::from_utf8(&rest[..word]).ok().filter(|_| word > 0 && between.contains(&b':'))
    })
}
