//! Edits to an object that nobody has checked yet. A part of the wrong type is left as it is, for
//! the cluster's reader to refuse.

use serde_json::{Map, Value};

/// The string, or an empty one.
pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(crate) fn namespace_of(object: &Value) -> &str {
    Some(text(&object["metadata"]["namespace"]))
        .filter(|name| !name.is_empty())
        .unwrap_or("default")
}

/// The items of a list. Anything else has none.
pub(crate) fn items(list: &Value) -> impl Iterator<Item = &Value> + Clone {
    list.as_array().into_iter().flatten()
}

/// The items of the list under a key.
pub(crate) fn each_mut<'a>(
    object: &'a mut Value,
    key: &str,
) -> impl Iterator<Item = &'a mut Value> + use<'a> {
    object.get_mut(key).and_then(Value::as_array_mut).into_iter().flatten()
}

/// The object at a path, which is made if it is missing.
fn object_at<'a>(mut value: &'a mut Value, path: &[&str]) -> Option<&'a mut Map<String, Value>> {
    for key in path {
        value = object_at(value, &[])?.entry(*key).or_insert(Value::Null);
    }
    if value.is_null() {
        *value = Map::new().into();
    }
    value.as_object_mut()
}

/// Copies those entries of `from` that the object at `path` lacks.
pub(crate) fn fill(target: &mut Value, path: &[&str], from: &Value) {
    for (key, value) in from.as_object().into_iter().flatten() {
        let slot = object_at(target, path).map(|object| object.entry(key).or_insert(Value::Null));
        if let Some(slot @ Value::Null) = slot {
            *slot = value.clone();
        }
    }
}

/// Copies the entries of `from` into the object at `path`, in place of any that it has.
pub(crate) fn put(target: &mut Value, path: &[&str], from: &Value) {
    if let Some((object, from)) = object_at(target, path).zip(from.as_object()) {
        object.extend(from.clone());
    }
}

/// Adds an item to the list under a key, unless it is there already.
pub(crate) fn push_new(object: &mut Value, key: &str, item: Value) {
    fill(object, &[], &Map::from_iter([(key.to_owned(), Value::Array(Vec::new()))]).into());
    if let Some(list) =
        object.get_mut(key).and_then(Value::as_array_mut).filter(|list| !list.contains(&item))
    {
        list.push(item);
    }
}
