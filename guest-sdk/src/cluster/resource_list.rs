use std::borrow::Cow;
use std::collections::BTreeMap;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::Resource;
use crate::bindings::cluster;

/// Amounts of resources, read from quantities as args and objects have them:
/// `{cpu: 500m, memory: 2Gi}`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ResourceList(Vec<(Resource, i64)>);

impl ResourceList {
    /// The amount, if the resource is listed.
    pub fn get(&self, resource: Resource) -> Option<i64> {
        self.iter().find(|(listed, _)| *listed == resource).map(|(_, amount)| amount)
    }

    /// Each resource with its amount, in the order of their names.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (Resource, i64)> + '_ {
        self.0.iter().copied()
    }
}

impl<'de> Deserialize<'de> for ResourceList {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let entry = |(name, quantity): (String, Value)| {
            let text = quantity.as_str().map_or_else(|| quantity.to_string(), String::from);
            let amount = cluster::amount_of(&name, &text);
            Ok((
                Resource::named(&name),
                amount.map_err(|why| Error::custom(format!("{name}: {why}")))?,
            ))
        };
        BTreeMap::deserialize(deserializer)?
            .into_iter()
            .map(entry)
            .collect::<Result<_, _>>()
            .map(Self)
    }
}

impl JsonSchema for ResourceList {
    fn schema_name() -> Cow<'static, str> {
        "ResourceList".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "object", "additionalProperties": {"type": ["string", "number"]}})
    }
}
