//! Takes the lists in a file apart as they stream by.

use std::io::Read;
use std::mem;
use std::ops::Range;
use std::sync::Arc;

use serde::Deserialize;
use smallvec::SmallVec;

use super::batch::{Batch, Item, Lines, List, ObjectType, without_position};
use super::scanner::Scanner;
use super::{CUT_OFF_HELP, MAX_DEPTH, SNAPSHOT_VERSION, error_on_line, repeated_key, too_deep};
use crate::InputError;

const BATCH_BYTES: usize = 2 << 20;

/// The scheduler simulator exports one object with these arrays, whose items name no kind.
const EXPORTED: [(&str, &str); 7] = [
    ("\"pods\"", "Pod"),
    ("\"nodes\"", "Node"),
    ("\"pvs\"", "PersistentVolume"),
    ("\"pvcs\"", "PersistentVolumeClaim"),
    ("\"storageClasses\"", "StorageClass"),
    ("\"priorityClasses\"", "PriorityClass"),
    ("\"namespaces\"", "Namespace"),
];

type Result<T = ()> = std::result::Result<T, InputError>;

/// Hands over the objects of one file in order, however they are wrapped in lists and arrays.
pub(crate) fn read_items(
    name: Arc<str>,
    text: Box<dyn Read + '_>,
    deliver: &mut dyn FnMut(Batch) -> Result,
) -> Result {
    let scanner = Scanner::new(name, text);
    let mut splitter = Splitter {
        scanner,
        deliver,
        items: Vec::new(),
        lists: Vec::new(),
        held: Vec::new(),
        batches: 0,
        open_lists: 0,
        awaiting_kind: 0,
    };
    // A stray bracket ends an object early, and only what follows it looks wrong to the splitter.
    splitter.documents().map_err(|error| splitter.fault_in_items().unwrap_or(error))
}

struct Splitter<'a> {
    scanner: Scanner<'a>,
    deliver: &'a mut dyn FnMut(Batch) -> Result,
    items: Vec<Item>,
    lists: Vec<List>,
    /// Batches with items that wait for their list to end, since its kind may come last.
    held: Vec<Batch>,
    batches: usize,
    open_lists: usize,
    awaiting_kind: usize,
}

/// What is known of an object that may turn out to be a list.
#[derive(Default)]
struct Head {
    /// The keys and values, other than `items`, that have not been looked at yet.
    unread: SmallVec<[(Range<usize>, Range<usize>); 8]>,
    api_version: Option<String>,
    kind: Option<String>,
    metadata: Option<ListMetadata>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct ListMetadata {
    listed_kinds: Option<Vec<String>>,
    snapshot_version: Option<f64>,
    creation_timestamp: Option<String>,
    kubernetes_version: Option<String>,
    omitted_pods: Option<f64>,
    r#continue: Option<String>,
}

impl Head {
    fn may_be_list(&self) -> bool {
        self.kind.as_ref().is_none_or(|kind| kind.ends_with("List"))
    }

    fn item_type(&self) -> Option<Arc<ObjectType>> {
        let kind = self.kind.as_ref()?.strip_suffix("List").filter(|kind| !kind.is_empty())?;
        let api_version = self.api_version.clone().unwrap_or_default();
        Some(Arc::new(ObjectType { api_version, kind: kind.into() }))
    }
}

/// How far the splitter had come when an object began.
struct Mark {
    line: usize,
    offset: usize,
    batches: usize,
    items: usize,
    lists: usize,
    awaiting_kind: usize,
}

impl Splitter<'_> {
    fn documents(&mut self) -> Result {
        while self.scanner.next_document()?.is_some() {
            self.element(0, None)?;
            self.end_batch_if_full()?;
        }
        self.end_batch()
    }

    fn fault_in_items(&self) -> Option<InputError> {
        self.items.iter().find_map(|item| self.scanner.syntax_error(item.range.clone()))
    }

    fn element(&mut self, depth: usize, implied: Option<&Arc<ObjectType>>) -> Result {
        let first = self.scanner.peek()?;
        if depth >= MAX_DEPTH {
            return Err(too_deep(&self.scanner.file, self.scanner.line));
        }
        let mark = Mark {
            line: self.scanner.line,
            offset: self.scanner.json.len(),
            batches: self.batches,
            items: self.items.len(),
            lists: self.lists.len(),
            awaiting_kind: self.awaiting_kind,
        };
        match first {
            Some(b'{') => self.object(&mark, depth, implied),
            Some(b'[') => self.array(depth, implied),
            _ => {
                self.scanner.copy_value(mark.offset, depth)?;
                if &self.scanner.json[mark.offset..] != b"null" {
                    self.push_item(&mark, true, None);
                }
                Ok(())
            }
        }
    }

    fn array(&mut self, depth: usize, implied: Option<&Arc<ObjectType>>) -> Result {
        self.scanner.accept(b'[')?;
        if self.scanner.accept(b']')? {
            return Ok(());
        }
        loop {
            self.element(depth + 1, implied)?;
            self.end_batch_if_full()?;
            if !self.another(b']')? {
                return Ok(());
            }
        }
    }

    /// Passes a comma, or the closing bracket.
    fn another(&mut self, closing: u8) -> Result<bool> {
        if self.scanner.accept(b',')? {
            Ok(true)
        } else if self.scanner.accept(closing)? {
            Ok(false)
        } else {
            Err(self.scanner.expected(&format!("`,` or `{}`", char::from(closing))))
        }
    }

    fn object(&mut self, mark: &Mark, depth: usize, implied: Option<&Arc<ObjectType>>) -> Result {
        let mut head = Head::default();
        let mut start = mark.offset;
        let (mut has_kind_key, mut has_kind, mut has_items) = (false, false, false);
        let (mut may_be_export, mut is_export) = (depth == 0, false);
        self.scanner.accept(b'{')?;
        let mut more = !self.scanner.accept(b'}')?;
        while more {
            let key =
                self.key(start).map_err(|error| self.fault_in_head(&head).unwrap_or(error))?;
            let first = self.scanner.peek()?;
            let name = &self.scanner.json[key.clone()];
            let is_kind = name == b"\"kind\"";
            let exported = EXPORTED.iter().find(|it| may_be_export && it.0.as_bytes() == name);
            may_be_export &= is_export || exported.is_some() || name == b"\"schedulerConfig\"";
            let is_items = name == b"\"items\"" && matches!(first, Some(b'[' | b'n'));
            if is_kind && mem::replace(&mut has_kind_key, true) || is_items && has_items {
                let key = if is_kind { "kind" } else { "items" };
                return Err(repeated_key(&self.scanner.file, self.scanner.line, key.into(), false));
            }
            if is_items {
                has_items = true;
                self.read_head(&mut head)?;
            }
            if let (Some((_, kind)), Some(b'[')) = (exported, first) {
                is_export = true;
                self.read_head(&mut head)?;
                self.exported_array(kind)?;
                start = self.scanner.json.len();
            } else if is_items && first == Some(b'[') && head.may_be_list() {
                self.open_lists += 1;
                self.array(
                    depth + 1,
                    head.item_type().filter(|_| head.api_version.is_some()).as_ref(),
                )?;
                self.open_lists -= 1;
                start = self.scanner.json.len();
            } else {
                let value = self.scanner.json.len();
                self.scanner.copy_value(start, depth + 1)?;
                has_kind |= is_kind && !matches!(&self.scanner.json[value..], b"null" | b"\"\"");
                head.unread.push((key, value..self.scanner.json.len()));
            }
            more =
                self.another(b'}').map_err(|error| self.fault_in_head(&head).unwrap_or(error))?;
        }
        if is_export && !has_items {
            self.read_head(&mut head)?;
            // A custom resource may begin with a field of such a name.
            if !has_kind || mark.batches != self.batches {
                return Ok(());
            }
            self.take_back(mark);
        } else if has_items {
            self.read_head(&mut head)?;
            // A custom resource may have a field called `items`. It has metadata, which a List that
            // is cut off inside its kind has not, and it is smaller than a batch.
            if head.may_be_list() || head.metadata.is_none() || mark.batches != self.batches {
                return self.end_list(mark, head);
            }
            self.take_back(mark);
        }
        self.push_item(mark, has_kind, implied);
        Ok(())
    }

    fn exported_array(&mut self, kind: &str) -> Result {
        let of = Arc::new(ObjectType { api_version: String::new(), kind: kind.into() });
        let line = self.scanner.line;
        self.array(1, Some(&of))?;
        self.lists.push(List { line, of: Some(of), ..List::default() });
        Ok(())
    }

    /// Forgets the items since a mark, which were only a part of one object.
    fn take_back(&mut self, mark: &Mark) {
        self.items.truncate(mark.items);
        self.lists.truncate(mark.lists);
        self.awaiting_kind = mark.awaiting_kind;
    }

    fn key(&mut self, object_start: usize) -> Result<Range<usize>> {
        if self.scanner.peek()? != Some(b'"') {
            return Err(self.scanner.expected("a key in double quotes"));
        }
        let start = self.scanner.json.len();
        self.scanner.copy_value(object_start, 0)?;
        let key = start..self.scanner.json.len();
        if self.scanner.accept(b':')? { Ok(key) } else { Err(self.scanner.expected("`:`")) }
    }

    fn fault_in_head(&self, head: &Head) -> Option<InputError> {
        head.unread.iter().find_map(|(_, value)| self.scanner.syntax_error(value.clone()))
    }

    fn read_head(&self, head: &mut Head) -> Result {
        if let Some(error) = self.fault_in_head(head) {
            return Err(error);
        }
        for (key, value) in head.unread.drain(..) {
            let json = &self.scanner.json[value];
            let name = &self.scanner.json[key.clone()];
            let read = match name {
                b"\"apiVersion\"" => serde_json::from_slice(json).map(|it| head.api_version = it),
                b"\"kind\"" => serde_json::from_slice(json).map(|it| head.kind = it),
                b"\"metadata\"" => serde_json::from_slice(json).map(|it| head.metadata = it),
                _ => Ok(()),
            };
            read.map_err(|error| {
                error_on_line(
                    &self.scanner.file,
                    self.scanner.lines.at(key.start),
                    without_position(&error),
                )
                .at(String::from_utf8_lossy(name))
            })?;
        }
        Ok(())
    }

    fn push_item(&mut self, mark: &Mark, has_kind: bool, implied: Option<&Arc<ObjectType>>) {
        let implied = implied.filter(|_| !has_kind).cloned();
        if !has_kind && implied.is_none() && self.open_lists > 0 {
            self.awaiting_kind += 1;
        }
        let range = mark.offset..self.scanner.json.len();
        self.items.push(Item { line: mark.line, implied, range, has_kind });
    }

    fn end_list(&mut self, mark: &Mark, head: Head) -> Result {
        // YAML that is cut at the end of a line is still YAML, but kubectl writes the kind last.
        let lacks_kind = head.kind.is_none() && head.api_version.is_some();
        if self.scanner.is_yaml && lacks_kind || !head.may_be_list() {
            let message = format!("the list that begins on line {} lacks `kind: List`", mark.line);
            return Err(self.scanner.error(message).help(CUT_OFF_HELP));
        }
        let of = head.item_type();
        if self.awaiting_kind > mark.awaiting_kind {
            let held = self.held.iter_mut().rev().map(|batch| &mut batch.items);
            let newest_first = [&mut self.items].into_iter().chain(held);
            for (batch, items) in (mark.batches..=self.batches).rev().zip(newest_first) {
                let earlier = if batch == mark.batches { mark.items } else { 0 };
                for item in items.iter_mut().skip(earlier).filter(|item| !item.has_kind) {
                    item.implied = item.implied.take().or_else(|| of.clone());
                }
            }
            self.awaiting_kind = mark.awaiting_kind;
        }
        let metadata = head.metadata.unwrap_or_default();
        if let Some(version) = metadata.snapshot_version.filter(|it| *it > SNAPSHOT_VERSION.into())
        {
            let message =
                format!("this snapshot has version {version}, which a later kubetrial wrote");
            return Err(
                error_on_line(&self.scanner.file, mark.line, message).help("upgrade kubetrial")
            );
        }
        self.lists.push(List {
            line: mark.line,
            of,
            listed_kinds: metadata.listed_kinds.unwrap_or_default(),
            taken: metadata.snapshot_version.and(metadata.creation_timestamp),
            kubernetes_version: metadata.kubernetes_version,
            omitted_pods: metadata.omitted_pods.unwrap_or_default(),
            continues: metadata.r#continue.is_some_and(|token| !token.is_empty()),
        });
        Ok(())
    }

    fn end_batch_if_full(&mut self) -> Result {
        // An inner `items` gets room to end, in case it is only a field of a custom resource.
        let full = if self.open_lists > 1 { 2 * BATCH_BYTES } else { BATCH_BYTES };
        if self.scanner.json.len() < full { Ok(()) } else { self.end_batch() }
    }

    fn end_batch(&mut self) -> Result {
        let lines = mem::take(&mut self.scanner.lines);
        let room = Vec::with_capacity(self.scanner.json.len().min(BATCH_BYTES) / 8 * 9);
        self.held.push(Batch {
            file: self.scanner.file.clone(),
            items: mem::take(&mut self.items),
            lists: mem::take(&mut self.lists),
            member: None,
            json: mem::replace(&mut self.scanner.json, room).into(),
            // The lines of a whole large file would take too much memory. Items know their first.
            lines: if self.awaiting_kind > 0 { Lines::default() } else { lines },
        });
        self.batches += 1;
        self.scanner.lines.begin(0, self.scanner.line);
        if self.awaiting_kind > 0 {
            return Ok(());
        }
        self.held.drain(..).try_for_each(&mut *self.deliver)
    }
}
