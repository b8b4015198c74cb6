//! Reads the values in kubetrial's own files. A key that is not known is an error, since a run that
//! does less than it was meant to could pass.

use std::time::Duration;

use itertools::Itertools;
use serde_json::Value;

use crate::InputError;
use crate::admission::json::text;
use crate::cluster::Selector;
use crate::input::{Document, Source};
use crate::text::{nearest, thousands};

pub(crate) type Result<T> = std::result::Result<T, InputError>;

pub(crate) const API_VERSION: &str = "kubetrial/v1";

/// A file with these keys, and perhaps with its version and kind.
pub(crate) fn read_file(source: &Source, kind: &str, keys: &[&str]) -> Result<Document> {
    let file = Document::read_kind(source, kind)?;
    only_keys(&file, &[&["apiVersion", "kind", "metadata"], keys].concat())?;
    let version = file.get("apiVersion");
    if !version.value().is_null() && version.value() != API_VERSION {
        let error = version.error(format_args!("expected {API_VERSION}"));
        return Err(error.help("a later kubetrial may read it"));
    }
    Ok(file)
}

pub(crate) fn only_keys(map: &Document, known: &[&str]) -> Result<()> {
    let expected = format!("expected {}", known.join(", "));
    let entries =
        map.value().as_object().ok_or_else(|| map.error("this is no map").help(&expected))?;
    let Some(stray) = entries.keys().find(|key| !known.contains(&key.as_str())) else {
        return Ok(());
    };
    let meant = nearest(stray, known.iter().copied()).map(|meant| format!("did you mean {meant}?"));
    Err(map.get(stray).error("unknown key").help(meant.unwrap_or(expected)))
}

pub(crate) fn given(value: Document) -> Option<Document> {
    Some(value).filter(|it| !it.value().is_null())
}

pub(crate) fn list(value: &Document, of: &str) -> Result<Vec<Document>> {
    let elements = value.elements().collect_vec();
    match elements.is_empty() {
        true => Err(value.error(format_args!("expected a list of one or more {of}"))),
        false => Ok(elements),
    }
}

pub(crate) fn name(value: &Document, what: &str) -> Result<String> {
    match value.value() {
        Value::String(name) if !name.is_empty() => Ok(name.clone()),
        Value::Number(number) => Ok(number.to_string()),
        _ => Err(value.error(format_args!("expected {what}"))),
    }
}

pub(crate) fn names(value: &Document, of: &str) -> Result<Vec<String>> {
    list(value, of)?.iter().map(|it| name(it, "a name")).collect()
}

pub(crate) fn number(value: &Document, most: usize) -> Result<usize> {
    let number =
        value.value().as_u64().and_then(|it| usize::try_from(it).ok()).filter(|it| *it <= most);
    number.ok_or_else(|| {
        value.error(format_args!("expected a whole number from 0 to {}", thousands(most)))
    })
}

pub(crate) fn duration(value: &Document) -> Result<Duration> {
    let time = match value.value() {
        Value::String(text) => humantime::parse_duration(text).ok(),
        other => other.as_f64().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()),
    };
    time.ok_or_else(|| value.error("expected a time such as 90s or 1h30m, or a number of seconds"))
}

/// Written as text or as a map. It comes with its text.
pub(crate) fn selector(value: &Document) -> Result<(Selector, String)> {
    let text = match value.value() {
        Value::Object(map) if map.values().all(Value::is_string) => {
            map.iter().map(|(key, value)| format!("{key}={}", text(value))).join(",")
        }
        Value::Object(_) => value.value().to_string(),
        _ => name(value, "a label selector, such as zone=a")?,
    };
    Ok((text.parse().map_err(|why| value.error(why))?, text))
}
