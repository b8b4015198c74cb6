use std::borrow::Cow;
use std::cell::RefCell;
use std::fmt;
use std::str::FromStr;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::value::MapAccessDeserializer;
use serde::{Deserialize, Deserializer, de};

use crate::bindings::cluster;
use crate::{ByClass, Error, LabelSelector, NodeSet, Pod, PodValue, Result};

/// A label selector that the host has checked. The default one matches everything.
///
/// In args it is either a string as `kubectl -l` takes it, or a LabelSelector object.
#[derive(Clone, Debug, Default)]
pub struct Selector {
    text: String,
    matched: RefCell<ByClass<bool>>,
}

impl Selector {
    /// Reads a selector such as `app=web,tier in (a,b)`.
    pub fn parse(text: &str) -> Result<Self> {
        Self::checked(text.into())
    }

    /// Checks a LabelSelector.
    pub fn new(selector: &LabelSelector) -> Result<Self> {
        if selector.is_empty() {
            return Ok(Self::default());
        }
        Self::checked(serde_json::to_string(selector)?)
    }

    fn checked(text: String) -> Result<Self> {
        cluster::pods_match(&text, &[]).map_err(Error::msg)?;
        Ok(Self { text, matched: RefCell::default() })
    }

    /// Whether the pod's labels match. The host is asked once for each set of labels.
    #[inline]
    pub fn matches(&self, pod: Pod) -> bool {
        self.text.is_empty() || self.matches_class_of(pod)
    }

    /// Whether each pod's labels match. This asks the host every time and remembers nothing, which
    /// suits a plugin that keeps many selectors and tests few pods with each.
    pub fn matches_each(&self, pods: &[Pod]) -> Vec<bool> {
        let matched = accepted(cluster::pods_match(&self.text, &super::pod::pod_ids(pods)));
        matched.into_iter().map(|matches| matches == 1).collect()
    }

    fn matches_class_of(&self, pod: Pod) -> bool {
        *self.matched.borrow_mut().get_or_insert_with(pod.class(PodValue::Labels), || {
            accepted(cluster::pods_match(&self.text, &[pod.id()])) == [1]
        })
    }

    /// Whether a namespace's labels match. One that the dump lacks has only the label
    /// `kubernetes.io/metadata.name`.
    pub fn matches_namespace(&self, namespace: &str) -> bool {
        accepted(cluster::namespace_matches(&self.text, namespace))
    }

    /// The nodes whose labels match.
    pub fn nodes(&self) -> NodeSet {
        NodeSet(accepted(cluster::select_nodes(&self.text)))
    }

    /// The selector as it goes to the host.
    pub fn as_str(&self) -> &str {
        &self.text
    }
}

/// The answer to a query that can only fail for a selector that was never checked.
pub(crate) fn accepted<T>(answer: Result<T, String>) -> T {
    answer.unwrap_or_else(|message| panic!("the host refused a checked selector: {message}"))
}

impl FromStr for Selector {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::parse(text)
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

struct EitherForm;

impl<'de> de::Visitor<'de> for EitherForm {
    type Value = Selector;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a label selector")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Selector, E> {
        Selector::parse(text).map_err(E::custom)
    }

    fn visit_map<A: de::MapAccess<'de>>(self, map: A) -> Result<Selector, A::Error> {
        /// Here nulls are not dropped on the way, as they are for a struct.
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase", deny_unknown_fields)]
        struct Object {
            match_labels: Option<crate::Labels>,
            match_expressions: Option<Vec<crate::Requirement>>,
        }
        let object = Object::deserialize(MapAccessDeserializer::new(map))?;
        let selector = LabelSelector {
            match_labels: object.match_labels.unwrap_or_default(),
            match_expressions: object.match_expressions.unwrap_or_default(),
        };
        Selector::new(&selector).map_err(de::Error::custom)
    }
}

impl<'de> Deserialize<'de> for Selector {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(EitherForm)
    }
}

impl JsonSchema for Selector {
    fn schema_name() -> Cow<'static, str> {
        "Selector".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({ "anyOf": [{ "type": "string" }, generator.subschema_for::<LabelSelector>()] })
    }
}
