//! Finds a policy or a configuration inside whatever it is kept in: a ConfigMap, a chart's values
//! or a GitOps resource.

use serde_json::Value;

use super::{Document, Source};
use crate::InputError;

/// How many strings that name the kind are parsed. Each may expand to the size of a whole file.
const MAX_TEXTS: usize = 100;

pub(crate) struct Found {
    pub document: Document,
    pub by: FoundBy,
    /// Where it was found, unless that is a usual place, and the texts that could not be searched.
    pub warnings: Vec<InputError>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum FoundBy {
    /// Its `kind`, or being all that the file holds.
    Kind,
    /// Its key, such as `deschedulerPolicy`. A chart adds the kind, the version and its defaults.
    Key,
}

/// How a value that is still to be searched stands in the file.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Position {
    /// A manifest of its own.
    Top,
    /// In the `data` of a ConfigMap that is such a manifest.
    ConfigMap,
    Elsewhere,
}

impl Document {
    /// The one document of this kind, at any depth, as a mapping or as text. A lone document
    /// without any kind is taken if it holds none.
    pub(crate) fn find(source: &Source, kind: &str) -> Result<Found, InputError> {
        let objects = Self::read_objects(source)?;
        let mut search = Search {
            kind,
            lower_kind: kind.to_ascii_lowercase(),
            pending: objects.iter().rev().map(|object| (object.clone(), Position::Top)).collect(),
            texts: 0,
            malformed: Vec::new(),
        };
        let Some((document, by, position)) = search.next()? else {
            if let Some(error) = search.malformed.into_iter().next() {
                return Err(error);
            }
            let help = format!(
                "expected `kind: {kind}`, alone or inside another document. If a chart's defaults \
                 make it, save what `helm template` prints; if an operator does, save the \
                 ConfigMap that it writes"
            );
            let document = Self::only_without_kind(source, &objects, kind, &help)?;
            return Ok(Found { document, by: FoundBy::Kind, warnings: Vec::new() });
        };
        if let Some((second, ..)) = search.next()? {
            return Err(second.repeats(&document, kind));
        }
        let place = (position == Position::Elsewhere)
            .then(|| document.error(format_args!("the {kind} was read from here")));
        let unsearched = search.malformed.into_iter().map(|error| {
            error.help(format_args!("this text names a {kind} too, and was passed over"))
        });
        Ok(Found { warnings: place.into_iter().chain(unsearched).collect(), document, by })
    }
}

struct Search<'a> {
    kind: &'a str,
    lower_kind: String,
    /// The last is searched first, which keeps to the order of the manifests.
    pending: Vec<(Document, Position)>,
    texts: usize,
    malformed: Vec<InputError>,
}

impl Search<'_> {
    fn next(&mut self) -> Result<Option<(Document, FoundBy, Position)>, InputError> {
        while let Some((place, position)) = self.pending.pop() {
            if let Some(by) = self.recognize(&place, position) {
                return Ok(Some((place, by, position)));
            }
            match place.value() {
                Value::String(_) => self.open(&place, position)?,
                Value::Array(elements) => {
                    let open = elements.iter().enumerate().filter(|(_, it)| self.may_hold(it));
                    let inner: Vec<_> = open.map(|(index, _)| place.index(index)).collect();
                    self.pending
                        .extend(inner.into_iter().rev().map(|it| (it, Position::Elsewhere)));
                }
                Value::Object(_) => self.enter(&place, position),
                _ => {}
            }
        }
        Ok(None)
    }

    fn recognize(&self, place: &Document, position: Position) -> Option<FoundBy> {
        let keys = place.value().as_object()?;
        // An owner reference or a patch's target has a kind too, but has a name or no version.
        let is_whole = position != Position::Elsewhere
            || keys.contains_key("apiVersion") && !keys.contains_key("name");
        if place.kind() == Some(self.kind) && is_whole {
            return Some(FoundBy::Kind);
        }
        let is_named = position != Position::Top && place.key().eq_ignore_ascii_case(self.kind);
        is_named.then_some(FoundBy::Key)
    }

    fn may_hold(&self, value: &Value) -> bool {
        match value {
            Value::String(text) => {
                text.contains(':') && text.to_ascii_lowercase().contains(&self.lower_kind)
            }
            other => other.is_array() || other.is_object(),
        }
    }

    fn enter(&mut self, map: &Document, position: Position) {
        for (key, value) in map.value().as_object().into_iter().flatten().rev() {
            let inner = match (map.kind(), key.as_str(), position) {
                // These hold copies of what was applied before.
                (Some(_), "metadata" | "status", _) => continue,
                (Some("ConfigMap"), "data", Position::Top) => Position::ConfigMap,
                (_, _, Position::ConfigMap) if map.key() == "data" => Position::ConfigMap,
                _ => Position::Elsewhere,
            };
            if self.may_hold(value) {
                self.pending.push((map.get(key), inner));
            }
        }
    }

    fn open(&mut self, text: &Document, position: Position) -> Result<(), InputError> {
        self.texts += 1;
        if self.texts > MAX_TEXTS {
            let message = format!("more than {MAX_TEXTS} strings name a {}", self.kind);
            return Err(text
                .error(message)
                .help("save the one that is meant in a file of its own"));
        }
        match text.embedded() {
            Ok(documents) => {
                // Prose reads as the same string again.
                let inner = documents.into_iter().rev().filter(|it| !it.value().is_string());
                self.pending.extend(inner.map(|it| (it, position)));
            }
            Err(error) => self.malformed.push(error),
        }
        Ok(())
    }
}
