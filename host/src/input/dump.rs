//! Reads the files of a dump: each on its own, or as a member of a folder or an archive.

use std::cell::Cell;
use std::io::{Cursor, Read};
use std::sync::Arc;

use bytes::Bytes;

use super::magic::{Format, MAGIC_BYTES};
use super::member::{Member, Unread};
use super::source::{as_text, peeked, read_failure};
use super::split::read_items;
use super::{Batch, Source};
use crate::InputError;

/// A longer member that is malformed is taken to have held anything.
const KEPT_BYTES: u64 = 16 << 20;

type Result<T = ()> = std::result::Result<T, InputError>;

pub(crate) struct DumpReader<'a> {
    /// It grows as files are read.
    pub bytes_read: &'a Cell<u64>,
    pub deliver: &'a mut dyn FnMut(Batch) -> Result,
    pub unread: Vec<Unread>,
    /// A kubectl that fails leaves an empty file behind.
    pub warns_of_empty: bool,
}

impl DumpReader<'_> {
    /// Reads `file`, which is the `given` source or lies in it.
    pub(crate) fn read(&mut self, given: &Source, file: &Source) -> Result {
        let name = file.name();
        let content = file.open_bytes(self.bytes_read)?;
        if let (Source::Path(folder), Source::Path(path)) = (given, file)
            && let Ok(path) = path.strip_prefix(folder)
            && !path.as_os_str().is_empty()
        {
            return self.member(&name, &path.to_string_lossy(), content);
        }
        let (start, content) =
            peeked(content, MAGIC_BYTES).map_err(|it| read_failure(&name, 1, it))?;
        let Some(format) = Format::of(&start) else {
            return self.items(name.into(), Box::new(as_text(content)), None)?;
        };
        self.archive(format, file, content)
    }

    #[cfg(feature = "archives")]
    fn archive(&mut self, format: Format, file: &Source, content: impl Read) -> Result {
        let name = file.name();
        let visit = |path: &str, content: &mut dyn Read| {
            self.member(&format!("{name} ({path})"), path, content)
        };
        super::archive::Walk::new(&name, visit).read(format, file, content)
    }

    #[cfg(not(feature = "archives"))]
    fn archive(&mut self, _: Format, file: &Source, _: impl Read) -> Result {
        Err(InputError::new(file.name(), "this build of kubetrial reads no archives")
            .help("turn on its feature `archives`, or unpack it and name the folder"))
    }

    fn member(&mut self, name: &str, path: &str, content: impl Read) -> Result {
        let (mut rest, mut kept) = (as_text(content), Vec::new());
        let read = rest.by_ref().take(KEPT_BYTES).read_to_end(&mut kept);
        let kept = Bytes::from(kept);
        let is_whole = read.as_ref().is_ok_and(|length| (*length as u64) < KEPT_BYTES);
        let member = Arc::new(Member::new(name.into(), path, is_whole.then(|| kept.clone())));
        let outcome = match read {
            Ok(_) => {
                let text = Box::new(Cursor::new(kept).chain(rest));
                self.items(name.into(), text, Some(&member))?
            }
            Err(error) => Err(read_failure(name, 1, error)),
        };
        self.unread.extend(outcome.err().map(|fault| member.unread(fault)));
        Ok(())
    }

    /// The outer error is the receiver's, and the inner one a fault in this text.
    fn items(
        &mut self,
        name: Arc<str>,
        text: Box<dyn Read + '_>,
        member: Option<&Arc<Member>>,
    ) -> Result<Result> {
        let (mut is_empty, mut is_refused) = (true, false);
        let outcome = read_items(name.clone(), text, &mut |batch| {
            is_empty &= batch.items.is_empty() && batch.lists.is_empty();
            (self.deliver)(Batch { member: member.cloned(), ..batch })
                .inspect_err(|_| is_refused = true)
        });
        if outcome.is_ok() && is_empty && self.warns_of_empty {
            tracing::warn!("{}", InputError::new(name, "the file holds no objects"));
        }
        if is_refused { outcome.map(Ok) } else { Ok(outcome) }
    }
}
