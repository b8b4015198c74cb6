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

    /// The one document of this kind: alone, among other manifests, or in a ConfigMap. A lone
    /// document without any kind is taken as well.
    pub(crate) fn read_kind(source: &Source, kind: &str) -> Result<Self, InputError> {
        let objects = Self::read_objects(source)?;
        let mut found = Vec::new();
        for object in &objects {
            if object.kind() == Some("ConfigMap") {
                found.extend(object.configured(kind)?);
            } else if object.kind() == Some(kind) {
                found.push(object.clone());
            }
        }
        let wanted = format!("expected `kind: {kind}`, or a ConfigMap that holds one");
        match (found.as_slice(), objects.as_slice()) {
            ([only], _) => Ok(only.clone()),
            ([first, second, ..], _) => {
                Err(second.error(format_args!("there is a second {kind}")).help(format_args!(
                    "keep one; the first is on line {} of {}",
                    first.line(),
                    first.file()
                )))
            }
            ([], []) => Err(InputError::new(source.name(), "the file is empty").help(wanted)),
            ([], [only]) if only.kind().is_none() && only.value().is_object() => Ok(only.clone()),
            ([], [first, ..]) => {
                let kinds = objects.iter().filter_map(Self::kind).unique().join(", ");
                let message = match shorten(kinds, 200).as_str() {
                    "" => format!("there is no {kind} here"),
                    kinds => format!("there is no {kind} here, only {kinds}"),
                };
                Err(first.get("kind").error(message).help(wanted))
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

    /// The documents of this kind in a ConfigMap's data.
    fn configured(&self, kind: &str) -> Result<Vec<Self>, InputError> {
        let data = self.get("data");
        let mut found = Vec::new();
        for (key, text) in data.value().as_object().into_iter().flatten() {
            if text.as_str().is_some_and(|text| text.contains(kind)) {
                found.extend(data.get(key).embedded()?);
            }
        }
        found.retain(|document| document.kind() == Some(kind));
        Ok(found)
    }
}
