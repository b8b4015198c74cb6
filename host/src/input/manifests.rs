//! Finds the wanted document among the manifests that it is deployed with.

use itertools::Itertools;

use super::{Document, Source};
use crate::InputError;
use crate::text::shorten;

impl Document {
    /// Every object of a source, with lists and arrays taken apart.
    pub(crate) fn read_objects(source: &Source) -> Result<Vec<Self>, InputError> {
        let mut objects = Vec::new();
        for document in Self::read_all(source)? {
            document.flatten_into(&mut objects);
        }
        Ok(objects)
    }

    /// The one document of this kind: alone or among other manifests. A lone document without any
    /// kind is taken as well.
    pub(crate) fn read_kind(source: &Source, kind: &str) -> Result<Self, InputError> {
        let objects = Self::read_objects(source)?;
        let mut found = objects.iter().filter(|object| object.kind() == Some(kind));
        match (found.next(), found.next()) {
            (Some(only), None) => Ok(only.clone()),
            (Some(first), Some(second)) => Err(second.repeats(first, kind)),
            (None, _) => {
                Self::only_without_kind(source, &objects, kind, &format!("expected `kind: {kind}`"))
            }
        }
    }

    pub(super) fn repeats(&self, first: &Self, kind: &str) -> InputError {
        let under = Some(first.path()).filter(|it| !it.is_empty()).map(|it| format!(", at {it}"));
        let (line, file) = (first.line(), first.file());
        let help =
            format!("keep one; the first is on line {line} of {file}{}", under.unwrap_or_default());
        self.error(format_args!("there is a second {kind}")).help(help)
    }

    /// What is left when no object is of the kind: a lone one that names none, or an error.
    pub(super) fn only_without_kind(
        source: &Source,
        objects: &[Self],
        kind: &str,
        help: &str,
    ) -> Result<Self, InputError> {
        match objects {
            [] => Err(InputError::new(source.name(), "the file is empty").help(help)),
            [only] if only.kind().is_none() && only.value().is_object() => Ok(only.clone()),
            [first, ..] => {
                let kinds = objects.iter().filter_map(Self::kind).unique().join(", ");
                let message = match shorten(kinds, 200).as_str() {
                    "" => format!("there is no {kind} here"),
                    kinds => format!("there is no {kind} here, only {kinds}"),
                };
                Err(first.get("kind").error(message).help(help))
            }
        }
    }

    pub(crate) fn kind(&self) -> Option<&str> {
        self.value()["kind"].as_str()
    }

    pub(crate) fn flatten_into(self, objects: &mut Vec<Self>) {
        let is_list = self.value().get("items").is_some_and(|it| it.is_array() || it.is_null())
            && self.kind().is_none_or(|kind| kind.ends_with("List"));
        if is_list {
            self.get("items").flatten_into(objects);
        } else if self.value().is_array() {
            self.elements().for_each(|element| element.flatten_into(objects));
        } else if !self.value().is_null() {
            objects.push(self);
        }
    }
}
