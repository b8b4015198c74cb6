//! Small files held whole, such as policies, in which every value knows its place.

use std::collections::HashMap;
use std::fmt::{self, Display, Write};
use std::io::Read;
use std::sync::Arc;

use serde::de::{DeserializeOwned, MapAccess, Visitor};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;
use serde_path_to_error::Segment;

use super::batch::{Lines, without_position};
use super::scanner::Scanner;
use super::source::read_failure;
use super::{MAX_OBJECT_BYTES, Source, error_on_line, not_text, repeated_key};
use crate::InputError;
use crate::text::shorten;

/// A JSON or YAML document, or a value inside one. Cloning is cheap.
#[derive(Clone)]
pub(crate) struct Document {
    root: Arc<Root>,
    path: Vec<Step>,
}

/// A decoded value, and the keys in it that its type does not know.
pub(crate) struct Decoded<T> {
    pub value: T,
    pub ignored: Vec<Document>,
}

struct Root {
    file: Arc<File>,
    value: Value,
    place: Place,
}

struct File {
    name: Arc<str>,
    /// The lines that open a YAML literal block, in order.
    literal_blocks: Vec<usize>,
}

/// The line of a value's key, and the places of the values in it.
struct Place {
    line: usize,
    inner: HashMap<Step, Place>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Step {
    Key(String),
    Index(usize),
}

impl Document {
    /// Every document of a source that is not empty.
    pub(crate) fn read_all(source: &Source) -> Result<Vec<Self>, InputError> {
        if let Source::Part(part) = source {
            return Ok(vec![part.clone()]);
        }
        let mut documents = Vec::new();
        for file in source.files()? {
            let name: Arc<str> = file.name().into();
            let (mut text, bytes_read) = (Vec::new(), Default::default());
            let read =
                file.open(&bytes_read)?.take(MAX_OBJECT_BYTES as u64 + 1).read_to_end(&mut text);
            read.map_err(|error| read_failure(&name, 1, error))?;
            if text.len() > MAX_OBJECT_BYTES {
                let message = format!("the file is larger than {} MiB", MAX_OBJECT_BYTES >> 20);
                return Err(InputError::new(name, message).help("only a cluster's dump may be"));
            }
            documents.extend(Self::parse(name, &text, 1)?);
        }
        Ok(documents)
    }

    /// The only document of a source. That of an empty source is null.
    pub(crate) fn read_one(source: &Source) -> Result<Self, InputError> {
        let mut documents = Self::read_all(source)?.into_iter();
        let first = documents.next().unwrap_or_else(|| {
            let file = Arc::new(File { name: source.name().into(), literal_blocks: Vec::new() });
            Self::new(Root {
                file,
                value: Value::Null,
                place: Place { line: 1, inner: HashMap::new() },
            })
        });
        documents.next().map_or(Ok(first), |second| Err(second.error("expected one document only")))
    }

    /// A value that was given in code, in the form that one from a file has.
    pub(crate) fn serialized(name: &str, value: impl Serialize) -> Result<Self, InputError> {
        Self::read_one(&Source::serialized(name, value)?)
    }

    fn new(root: Root) -> Self {
        Self { root: Arc::new(root), path: Vec::new() }
    }

    fn parse(name: Arc<str>, text: &[u8], first_line: usize) -> Result<Vec<Self>, InputError> {
        let lines = (first_line..).zip(text.split(|&byte| byte == b'\n'));
        let literal_blocks = lines.filter_map(|(number, line)| {
            matches!(line.trim_ascii_end(), [.., b'|'] | [.., b'|', b'-' | b'+']).then_some(number)
        });
        let file = Arc::new(File { name, literal_blocks: literal_blocks.collect() });
        let mut scanner = Scanner::new(file.name.clone(), Box::new(text));
        scanner.line = first_line;
        scanner.lines.begin(0, first_line);
        let mut documents = Vec::new();
        while scanner.next_document()?.is_some() {
            let start = scanner.json.len();
            scanner.copy_value(0, 0)?;
            if let Some(error) = scanner.syntax_error(start..scanner.json.len()) {
                return Err(error);
            }
            let json = str::from_utf8(&scanner.json[start..]).map_err(|error| {
                not_text(&file.name, scanner.lines.at(start + error.valid_up_to()))
            })?;
            let compact = Compact { file: &file.name, all: &scanner.json, lines: &scanner.lines };
            let (value, place) = compact.locate(json, compact.line_of(json))?;
            if !value.is_null() {
                documents.push(Self::new(Root { file: file.clone(), value, place }));
            }
        }
        Ok(documents)
    }

    /// The documents in a string, such as a ConfigMap holds.
    pub(super) fn embedded(&self) -> Result<Vec<Self>, InputError> {
        let text = self.value().as_str().unwrap_or_default().as_bytes();
        let File { name, literal_blocks } = &*self.root.file;
        // Only in a literal block are the string's lines also lines of the file.
        if literal_blocks.binary_search(&self.line()).is_ok() {
            Self::parse(name.clone(), text, self.line() + 1)
        } else {
            Self::parse(format!("{name} ({})", self.path()).into(), text, 1)
        }
    }

    /// The value under a key, which is null if there is none.
    pub(crate) fn get(&self, key: &str) -> Self {
        self.step(Step::Key(key.into()))
    }

    /// An element of a list, which is null if there is none.
    pub(crate) fn index(&self, index: usize) -> Self {
        self.step(Step::Index(index))
    }

    /// The elements of a list. Anything else has none.
    pub(crate) fn elements(&self) -> impl Iterator<Item = Self> {
        (0..self.value().as_array().map_or(0, Vec::len)).map(|index| self.index(index))
    }

    fn step(&self, step: Step) -> Self {
        let mut inner = self.clone();
        inner.path.push(step);
        inner
    }

    pub(crate) fn value(&self) -> &Value {
        self.path.iter().fold(&self.root.value, |value, step| match step {
            Step::Key(key) => &value[key],
            Step::Index(index) => &value[index],
        })
    }

    /// The value without the keys that are null, which Kubernetes reads as absent.
    pub(crate) fn without_nulls(&self) -> Value {
        fn strip(value: &mut Value) {
            match value {
                Value::Array(elements) => elements.iter_mut().for_each(strip),
                Value::Object(entries) => {
                    entries.retain(|_, value| !value.is_null());
                    entries.values_mut().for_each(strip);
                }
                _ => {}
            }
        }
        let mut value = self.value().clone();
        strip(&mut value);
        value
    }

    pub(crate) fn file(&self) -> &str {
        &self.root.file.name
    }

    /// The key that the value is under. It is empty for an element or a whole document.
    pub(crate) fn key(&self) -> &str {
        match self.path.last() {
            Some(Step::Key(key)) => key,
            _ => "",
        }
    }

    /// The way to the value, such as `profiles[0].name`.
    pub(crate) fn path(&self) -> String {
        let mut path = String::new();
        for step in &self.path {
            let _ = match step {
                Step::Key(key) if path.is_empty() => write!(path, "{key}"),
                Step::Key(key) => write!(path, ".{key}"),
                Step::Index(index) => write!(path, "[{index}]"),
            };
        }
        shorten(path, 300)
    }

    /// The value's line or, if it is absent, that of the nearest value around it.
    pub(crate) fn line(&self) -> usize {
        let mut place = &self.root.place;
        for step in &self.path {
            let Some(inner) = place.inner.get(step) else { break };
            place = inner;
        }
        place.line
    }

    /// An error, or a warning to show, with the file, line and key path of this value.
    pub(crate) fn error(&self, message: impl Display) -> InputError {
        let error = error_on_line(self.file(), self.line(), message);
        if self.path.is_empty() { error } else { error.at(self.path()) }
    }

    /// Decodes the value, reading a null key as absent.
    pub(crate) fn decode<T: DeserializeOwned>(&self) -> Result<Decoded<T>, InputError> {
        let mut ignored = Vec::new();
        let mut note = |path: serde_ignored::Path| ignored.push(self.follow(&path));
        let deserializer = serde_ignored::Deserializer::new(self.without_nulls(), &mut note);
        let value = serde_path_to_error::deserialize(deserializer).map_err(|error| {
            let place = error.path().iter().fold(self.clone(), |place, segment| match segment {
                Segment::Seq { index } => place.index(*index),
                Segment::Map { key } => place.get(key),
                Segment::Enum { .. } | Segment::Unknown => place,
            });
            place.error(shorten(error.inner().to_string(), 500))
        })?;
        ignored.sort_by_key(Self::line);
        Ok(Decoded { value, ignored })
    }

    fn follow(&self, path: &serde_ignored::Path) -> Self {
        use serde_ignored::Path;
        match path {
            Path::Root => self.clone(),
            Path::Seq { parent, index } => self.follow(parent).index(*index),
            Path::Map { parent, key } => self.follow(parent).get(key),
            Path::Some { parent }
            | Path::NewtypeStruct { parent }
            | Path::NewtypeVariant { parent } => self.follow(parent),
        }
    }
}

impl fmt::Debug for Document {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.error(self.value()))
    }
}

/// A file as compact JSON, of which every `json` below is a slice.
struct Compact<'a> {
    file: &'a str,
    all: &'a [u8],
    lines: &'a Lines,
}

impl Compact<'_> {
    fn offset_of(&self, json: &str) -> usize {
        json.as_ptr().addr() - self.all.as_ptr().addr()
    }

    fn line_of(&self, json: &str) -> usize {
        self.lines.at(self.offset_of(json))
    }

    fn locate(&self, json: &str, line: usize) -> Result<(Value, Place), InputError> {
        let malformed = |error| error_on_line(self.file, line, without_position(&error));
        let mut inner = HashMap::new();
        let value = if json.starts_with('{') {
            let mut entries = serde_json::Map::new();
            for (key, raw) in serde_json::from_str::<Entries>(json).map_err(malformed)?.0 {
                let colon_line = self.lines.at(self.offset_of(raw.get()) - 1);
                let (value, place) = self.locate(raw.get(), colon_line)?;
                if entries.insert(key.clone(), value).is_some() {
                    return Err(repeated_key(self.file, colon_line, key, false));
                }
                inner.insert(Step::Key(key), place);
            }
            Value::Object(entries)
        } else if json.starts_with('[') {
            let mut elements = Vec::new();
            for raw in serde_json::from_str::<Vec<&RawValue>>(json).map_err(malformed)? {
                let (value, place) = self.locate(raw.get(), self.line_of(raw.get()))?;
                inner.insert(Step::Index(elements.len()), place);
                elements.push(value);
            }
            Value::Array(elements)
        } else {
            whole_if_possible(serde_json::from_str(json).map_err(malformed)?)
        };
        Ok((value, Place { line, inner }))
    }
}

/// Makes `5.0` and `1e3` in JSON the integers that they are in YAML.
fn whole_if_possible(value: Value) -> Value {
    const EXACT_BELOW: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;
    match value.as_f64() {
        Some(number) if number.fract() == 0.0 && number.abs() < EXACT_BELOW => {
            (number as i64).into()
        }
        _ => value,
    }
}

/// An object's entries in order, repeated keys included.
struct Entries<'a>(Vec<(String, &'a RawValue)>);

impl<'de> Deserialize<'de> for Entries<'de> {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Entries(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Entries<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(entry) = map.next_entry()? {
            self.0.push(entry);
        }
        Ok(self)
    }
}
