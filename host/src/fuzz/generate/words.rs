//! The names and numbers that a plugin is likely to act on.

use std::collections::BTreeSet;

use serde_json::Value;

use super::Maker;
use crate::cluster::is_label_key;

/// Of each sort. More would make each too rare to matter.
const MOST: usize = 24;

#[derive(Default)]
pub(super) struct Words {
    /// Of labels, annotations and taints.
    keys: BTreeSet<String>,
    /// Any of them may also be a namespace.
    values: BTreeSet<String>,
    pairs: BTreeSet<(String, String)>,
    pub resources: BTreeSet<String>,
    numbers: BTreeSet<i64>,
}

fn add<T: Ord>(words: &mut BTreeSet<T>, word: T) {
    if words.len() < MOST {
        words.insert(word);
    }
}

fn is_value(text: &str) -> bool {
    !text.contains('/') && is_label_key(text)
}

impl Words {
    pub fn add_defaults(&mut self, schema: &Value) {
        for (key, value) in schema.as_object().into_iter().flatten() {
            if key == "default" { self.add_args(value) } else { self.add_defaults(value) }
        }
    }

    pub fn add_args(&mut self, args: &Value) {
        match args {
            Value::Number(number) => {
                number.as_i64().into_iter().for_each(|it| add(&mut self.numbers, it))
            }
            Value::String(text) => text.split(',').for_each(|it| self.add_text(it.trim())),
            Value::Array(items) => items.iter().for_each(|it| self.add_args(it)),
            Value::Object(entries) => {
                let labels =
                    entries.get("matchLabels").and_then(Value::as_object).into_iter().flatten();
                labels.for_each(|(key, it)| {
                    self.add_text(&format!("{key}={}", it.as_str().unwrap_or_default()))
                });
                entries.values().for_each(|it| self.add_args(it));
            }
            Value::Null | Value::Bool(_) => {}
        }
    }

    fn add_text(&mut self, text: &str) {
        match text.split_once('=') {
            Some((key, value)) if is_label_key(key) && is_value(value) => {
                add(&mut self.pairs, (key.into(), value.into()))
            }
            None if is_value(text) => {
                [&mut self.keys, &mut self.values].into_iter().for_each(|it| add(it, text.into()))
            }
            None if is_label_key(text) => add(&mut self.keys, text.into()),
            _ => {}
        }
    }

    /// Such as `label:rack` or `allocatable:example.com/fpga`.
    pub fn add_field(&mut self, field: &str) {
        match field.split_once(':').filter(|(_, key)| is_label_key(key)) {
            Some(("label" | "has-annotation", key)) => add(&mut self.keys, key.into()),
            Some((_, resource)) if resource.contains('/') => {
                add(&mut self.resources, resource.into())
            }
            _ => {}
        }
    }
}

impl Maker<'_> {
    fn among<'w, T>(&mut self, words: &'w BTreeSet<T>, percent: u8) -> Option<&'w T> {
        self.chance(percent).then(|| self.rng.choice(words))?
    }

    /// A key and a value, for a label, an annotation or a taint.
    pub(super) fn pair(&mut self) -> (String, String) {
        let words = &self.generator.words;
        if let Some(pair) = self.among(&words.pairs, 60) {
            return pair.clone();
        }
        let key = self
            .among(&words.keys, 70)
            .cloned()
            .unwrap_or_else(|| self.pick(&["pool", "tier"]).into());
        let value = self.among(&words.values, 40).cloned();
        (
            key,
            value
                .unwrap_or_else(|| self.pick(&["a", "a", "b", "true", "0", "1", "100", ""]).into()),
        )
    }

    pub(super) fn namespace(&mut self) -> String {
        let is_name = |it: &&String| {
            it.bytes().all(|it| it.is_ascii_lowercase() || it.is_ascii_digit() || it == b'-')
        };
        let own = self.among(&self.generator.words.values, 40).filter(is_name).cloned();
        own.unwrap_or_else(|| self.pick(&["shop", "shop", "shop", "bank", "kube-system"]).into())
    }

    /// On or beside one of the plugin's own numbers, or else one of these.
    pub(super) fn number(&mut self, usual: &[i64]) -> i64 {
        match self.among(&self.generator.words.numbers, 40) {
            Some(number) => number.saturating_add(self.rng.i64(-1..=1)),
            None => self.pick(usual),
        }
    }
}
