//! Replaces names, word by word and everywhere alike.
//!
//! So a pod is still named after its StatefulSet, and a claim after its pod. The new words are in
//! the order of the old ones, since ties go by the order of names.

use std::collections::{BTreeMap, HashMap};

use serde_json::{Map, Value};

use super::fields::{Field, Schema, each_object, is_figure};
use crate::admission::json::text;
use crate::claims::attachment_name;

/// Kubernetes or the bundled plugins give these a meaning.
const FIXED_NAMES: [&str; 6] = [
    "true",
    "false",
    "kube-system",
    "default-scheduler",
    "system-cluster-critical",
    "system-node-critical",
];
const FIXED_WORDS: [&str; 3] = ["default", "latest", "sha256"];
const FIXED_KEYS: [&str; 6] = [
    "metadata.name",
    "pod-template-hash",
    "controller-revision-hash",
    "controller-uid",
    "job-name",
    "CriticalAddonsOnly",
];
const FIXED_DOMAINS: [&str; 6] =
    ["kubernetes.io", "k8s.io", "x-k8s.io", "karpenter.sh", "alibabacloud.com", "kubetrial"];
/// Its value is one of Kubernetes' words.
const SOURCE: &str = "kubernetes.io/config.source";
/// A number of at most so many digits may be an ordinal.
const ORDINAL_DIGITS: usize = 4;

/// For objects that have been scrubbed, each as JSON.
pub(in crate::live) fn anonymize(mut objects: Vec<&mut Box<str>>) {
    let read = |json: &str| serde_json::from_str::<Value>(json).unwrap_or_default();
    let mut words = BTreeMap::new();
    let mut collect = |word: &str| {
        words.entry(word.to_owned()).or_insert_with(String::new);
        String::new()
    };
    objects.iter().for_each(|json| Renamer(&mut collect).object(&mut read(json)));
    let width = words.len().to_string().len();
    for (number, (word, new)) in words.iter_mut().enumerate() {
        // This keeps the order among the namespaces `default` and `kube-system` too.
        let letter = match word.as_str() {
            word if word < "default" => 'a',
            word if word <= "kube" => 'e',
            _ => 'n',
        };
        *new = format!("{letter}{number:0width$}");
    }

    let mut rename = |word: &str| words.get(word).cloned().unwrap_or_default();
    let (mut volumes, mut attachments) = (HashMap::new(), Vec::new());
    for json in &mut objects {
        let mut object = read(json);
        Renamer(&mut rename).object(&mut object);
        **json = object.to_string().into();
        match text(&object["kind"]) {
            "PersistentVolume" => {
                volumes.insert(
                    text(&object["metadata"]["name"]).to_owned(),
                    object["spec"]["csi"].clone(),
                );
            }
            "VolumeAttachment" => attachments.push((json, object)),
            _ => {}
        }
    }
    // An attachment's name is a hash of other names.
    for (json, mut object) in attachments {
        let spec = &object["spec"];
        if let Some(csi) = volumes.get(text(&spec["source"]["persistentVolumeName"])) {
            object["metadata"]["name"] = attachment_name(csi, text(&spec["nodeName"])).into();
            **json = object.to_string().into();
        }
    }
}

/// With what stands for each word.
struct Renamer<'a>(&'a mut dyn FnMut(&str) -> String);

impl Renamer<'_> {
    fn object(&mut self, object: &mut Value) {
        // Plugins know some drivers by name.
        let driver = (object["kind"] == "CSIDriver").then(|| object["metadata"]["name"].clone());
        self.structure(Schema::of(object), "", object);
        driver.into_iter().for_each(|name| object["metadata"]["name"] = name);
    }

    fn structure(&mut self, schema: Schema, parent: &str, value: &mut Value) {
        each_object(value, &mut |fields| {
            for (key, value) in fields {
                match schema.field(parent, key, value) {
                    Field::Structure(schema) => self.structure(schema, key, value),
                    Field::Name if key == "value" || key == "values" => {
                        self.texts(value, Self::label_value)
                    }
                    Field::Name => self.texts(value, Self::name),
                    Field::Key => self.texts(value, Self::key),
                    Field::Labels => each_object(value, &mut |it| self.entries(it, |_, _| false)),
                    Field::Annotations => each_object(value, &mut |it| {
                        self.entries(it, |key, value| key == SOURCE || is_figure(value));
                    }),
                    Field::Fixed | Field::Free => {}
                }
            }
        });
    }

    fn texts(&mut self, value: &mut Value, change: fn(&mut Self, &str) -> String) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(|item| self.texts(item, change)),
            Value::String(text) => *text = change(self, text),
            _ => {}
        }
    }

    fn entries(&mut self, entries: &mut Map<String, Value>, is_fixed: fn(&str, &str) -> bool) {
        let renamed = std::mem::take(entries).into_iter().map(|(key, mut value)| {
            if !is_fixed(&key, text(&value)) {
                self.texts(&mut value, Self::label_value);
            }
            (self.key(&key), value)
        });
        *entries = renamed.collect();
    }

    /// `Gt` and `Lt` compare numbers.
    fn label_value(&mut self, value: &str) -> String {
        if value.parse::<i32>().is_ok() { value.to_owned() } else { self.name(value) }
    }

    fn key(&mut self, key: &str) -> String {
        let domain = key.split_once('/').map_or("", |(domain, _)| domain);
        let is_within = |fixed: &&str| {
            domain.strip_suffix(fixed).is_some_and(|it| it.is_empty() || it.ends_with('.'))
        };
        match FIXED_KEYS.contains(&key) || FIXED_DOMAINS.iter().any(is_within) {
            true => key.to_owned(),
            false => self.name(key),
        }
    }

    fn name(&mut self, name: &str) -> String {
        if FIXED_NAMES.contains(&name) {
            return name.to_owned();
        }
        let is_separator = |it: char| !it.is_alphanumeric();
        let parts = name.split_inclusive(is_separator).map(|part| {
            let word = part.trim_end_matches(is_separator);
            let is_ordinal =
                word.len() <= ORDINAL_DIGITS && word.bytes().all(|it| it.is_ascii_digit());
            match is_ordinal || FIXED_WORDS.contains(&word) {
                true => part.to_owned(),
                false => self.0(word) + &part[word.len()..],
            }
        });
        parts.collect()
    }
}
