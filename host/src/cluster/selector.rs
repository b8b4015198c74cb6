//! Label selectors.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::labels::{self, Labels};
use super::manifest::{manifest, nullable};
use crate::Error;
use crate::input::without_position;

/// A label selector. The default one matches everything.
///
/// It parses from what `kubectl -l` takes, or from the JSON of a LabelSelector.
///
/// ```
/// let selector: kubetrial::cluster::Selector = "app=web,tier notin (cache)".parse()?;
/// # Ok::<(), kubetrial::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Selector(LabelSelector);

/// A selector in the form that manifests use. Pairs and expressions stay apart because the
/// descheduler tells spread constraints apart by how they are written.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase", expecting = "a label selector")]
pub(crate) struct LabelSelector {
    #[serde(deserialize_with = "nullable")]
    match_labels: Labels,
    #[serde(deserialize_with = "nullable")]
    match_expressions: Vec<Requirement>,
}

manifest! {
    #[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
    pub(super) struct Requirement {
        pub key: String,
        pub operator: Operator,
        pub values: Vec<String>,
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Deserialize, Serialize)]
pub(super) enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
    Gt,
    Lt,
    #[default]
    #[serde(skip_deserializing)]
    Missing,
}

impl Requirement {
    pub(super) fn equal(key: &str, value: &str) -> Self {
        Self { key: key.into(), operator: Operator::In, values: vec![value.into()] }
    }

    /// Whether a label with this value, or no such label, meets the requirement.
    pub(super) fn accepts(&self, value: Option<&str>) -> bool {
        let listed = || value.is_some_and(|value| self.values.iter().any(|known| known == value));
        let order = || {
            let number = |text: &str| text.parse::<i64>().ok();
            Some(number(value?)?.cmp(&number(self.values.first()?)?))
        };
        match self.operator {
            Operator::In => listed(),
            Operator::NotIn => !listed(),
            Operator::Exists => value.is_some(),
            Operator::DoesNotExist => value.is_none(),
            Operator::Gt => order().is_some_and(|order| order.is_gt()),
            Operator::Lt => order().is_some_and(|order| order.is_lt()),
            Operator::Missing => false,
        }
    }

    pub(super) fn check(&self) -> Result<(), String> {
        let Self { key, operator, values } = self;
        check_label(key, values.iter().map(String::as_str))?;
        let need = match (operator, values.as_slice()) {
            (Operator::In | Operator::NotIn, []) => "needs at least one value",
            (Operator::Exists | Operator::DoesNotExist, [_, ..]) => "takes no values",
            (Operator::Gt | Operator::Lt, [bound]) if bound.parse::<i64>().is_ok() => return Ok(()),
            (Operator::Gt | Operator::Lt, _) => "needs one whole number",
            (Operator::Missing, _) => return Err(format!("the key {key:?} has no operator")),
            _ => return Ok(()),
        };
        Err(format!("{operator:?} on the key {key:?} {need}"))
    }
}

fn check_label<'a>(key: &str, values: impl IntoIterator<Item = &'a str>) -> Result<(), String> {
    const RULE: &str =
        "up to 63 letters, digits, '-', '_' and '.', with a letter or digit at each end";
    if !labels::is_key(key) {
        return Err(format!(
            "{key:?} is not a label key: {RULE}, after an optional DNS name and '/'"
        ));
    }
    match values.into_iter().find(|value| !labels::is_value(value)) {
        Some(value) => Err(format!("{value:?} is not a label value: {RULE}")),
        None => Ok(()),
    }
}

impl LabelSelector {
    pub(crate) fn matches(&self, labels: &Labels) -> bool {
        self.match_labels.iter().all(|(key, value)| labels.get(key) == Some(value))
            && self.match_expressions.iter().all(|wanted| wanted.accepts(labels.get(&wanted.key)))
    }

    /// As an API server checks it.
    pub(super) fn check(&self) -> Result<(), String> {
        self.match_labels.iter().try_for_each(|(key, value)| check_label(key, [value]))?;
        self.match_expressions.iter().try_for_each(|wanted| match wanted.operator {
            Operator::Gt | Operator::Lt => {
                Err("the operator must be In, NotIn, Exists or DoesNotExist".into())
            }
            _ => wanted.check(),
        })
    }

    pub(crate) fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Each key that a match must have, with the values that it may have. An index can start there.
    pub(super) fn anchors(&self) -> impl Iterator<Item = (&str, Vec<&str>)> {
        let pairs = self.match_labels.iter().map(|(key, value)| (key, vec![value]));
        let lists = self.match_expressions.iter().filter(|wanted| wanted.operator == Operator::In);
        pairs
            .chain(lists.map(|wanted| (&*wanted.key, wanted.values.iter().map(|v| &**v).collect())))
    }

    pub(super) fn requirements(&self) -> impl Iterator<Item = Requirement> {
        let pairs = self.match_labels.iter().map(|(key, value)| Requirement::equal(key, value));
        pairs.chain(self.match_expressions.iter().cloned())
    }
}

impl From<Labels> for LabelSelector {
    fn from(match_labels: Labels) -> Self {
        Self { match_labels, ..Self::default() }
    }
}

impl Selector {
    pub(crate) fn matches(&self, labels: &Labels) -> bool {
        self.0.matches(labels)
    }

    pub(super) fn as_manifest(&self) -> &LabelSelector {
        &self.0
    }
}

impl FromStr for Selector {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let text = text.trim();
        let parsed = if text.starts_with('{') { from_json(text) } else { from_words(text) };
        parsed.map(Self).map_err(|why| Error::Invalid(format!("invalid label selector: {why}")))
    }
}

fn from_json(text: &str) -> Result<LabelSelector, String> {
    let mut unknown = None;
    let mut json = serde_json::Deserializer::from_str(text);
    let selector: LabelSelector =
        serde_ignored::deserialize(&mut json, |path| unknown = Some(path.to_string()))
            .map_err(|error| without_position(&error))?;
    if let Some(key) = unknown {
        return Err(format!("unknown field `{key}`; labels go under `matchLabels`"));
    }
    selector.check().map(|()| selector)
}

fn from_words(text: &str) -> Result<LabelSelector, String> {
    if text.is_empty() {
        return Ok(LabelSelector::default());
    }
    let mut in_list = false;
    let clauses = text.split(|character| {
        in_list = character == '(' || (in_list && character != ')');
        character == ',' && !in_list
    });
    let match_expressions =
        clauses.map(|text| clause(text.trim())).collect::<Result<Vec<_>, _>>()?;
    match_expressions.iter().try_for_each(Requirement::check)?;
    Ok(LabelSelector { match_expressions, ..LabelSelector::default() })
}

fn clause(text: &str) -> Result<Requirement, String> {
    const SIGNS: [(&str, Operator); 5] = [
        ("==", Operator::In),
        ("=", Operator::In),
        ("!=", Operator::NotIn),
        (">", Operator::Gt),
        ("<", Operator::Lt),
    ];
    const WORDS: [(&str, Operator); 2] = [("in", Operator::In), ("notin", Operator::NotIn)];
    let requirement = |key: &str, operator, values: &[&str]| Requirement {
        key: key.trim().into(),
        operator,
        values: values.iter().map(|value| value.trim().into()).collect(),
    };

    if let Some(key) = text.strip_prefix('!') {
        return Ok(requirement(key, Operator::DoesNotExist, &[]));
    }
    let Some(key_end) = text.find(|c: char| c.is_whitespace() || "=!<>(".contains(c)) else {
        return Ok(requirement(text, Operator::Exists, &[]));
    };
    let (key, rest) = (&text[..key_end], text[key_end..].trim_start());
    let by_sign = SIGNS.iter().find_map(|(sign, operator)| {
        Some(requirement(key, *operator, &[rest.strip_prefix(sign)?]))
    });
    let by_word = WORDS.iter().find_map(|(word, operator)| {
        let list = rest.strip_prefix(word)?.trim_start().strip_prefix('(')?.strip_suffix(')')?;
        Some(requirement(key, *operator, &list.split(',').collect::<Vec<_>>()))
    });
    by_sign.or(by_word).ok_or_else(|| {
        format!("cannot read {text:?}; write key=value, key!=value, key in (a,b), key or !key")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_forms_match_as_kubernetes_does() {
        let labels = serde_json::from_str(r#"{"app":"web","a.io/gen":"7","blank":null}"#).unwrap();
        for (text, matches) in [
            ("", true),
            ("{}", true),
            ("app=web", true),
            (" app == web , a.io/gen>6 ", true),
            ("a.io/gen<7", false),
            ("app>1", false),
            ("app!=web", false),
            ("tier!=web", true),
            ("app in (db, web),!tier", true),
            ("app notin(db,web)", false),
            ("blank=", true),
            ("tier", false),
            (r#"{"matchLabels":{"app":"db"}}"#, false),
            (
                r#"{"matchLabels":null,"matchExpressions":[{"key":"app","operator":"Exists"}]}"#,
                true,
            ),
        ] {
            assert_eq!(text.parse::<Selector>().unwrap().matches(&labels), matches, "{text}");
        }
    }

    #[test]
    fn malformed_selectors_are_refused() {
        for text in [
            "app=web,",
            "app: web",
            "app in (a",
            "app in a",
            "app=a b",
            "a/b/c",
            "gen>x",
            r#"{"app":"web"}"#,
            r#"{"matchExpressions":[{"key":"a","operator":"In"}]}"#,
            r#"{"matchExpressions":[{"key":"a","operator":"Gt","values":["1"]}]}"#,
            r#"{"matchExpressions":[{"key":"a"}]}"#,
        ] {
            assert!(text.parse::<Selector>().is_err(), "{text}");
        }
    }
}
