use std::borrow::Cow;
use std::fmt;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::cache;
use super::slot::{Amount, Plain, Slot};

/// A kind of resource, such as `cpu` or `example.com/gpu`.
///
/// Amounts are in millicores for [`Resource::CPU`] and in whole units otherwise, rounded up. In
/// args and in state it is written as its name.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Resource(Slot);

impl Resource {
    /// `cpu`, in millicores.
    pub const CPU: Self = Self::common(0);
    /// `memory`, in bytes.
    pub const MEMORY: Self = Self::common(1);
    /// `pods`: a node's pod slots.
    pub const PODS: Self = Self::common(2);
    /// `ephemeral-storage`, in bytes.
    pub const EPHEMERAL_STORAGE: Self = Self::common(3);

    const fn common(place: usize) -> Self {
        Self(Slot((Plain::ALL.len() + place * Amount::ALL.len()) as u32))
    }

    /// Any resource, by name. This is a search, so keep the result.
    pub fn named(name: &str) -> Self {
        Self(cache::keyed(Amount::ALL, name))
    }

    /// Its name in Kubernetes.
    pub fn name(self) -> &'static str {
        cache::key_of(self.0)
    }

    #[inline(always)]
    pub(crate) fn slot(self, amount: Amount) -> Slot {
        Slot(self.0.0 + amount as u32)
    }
}

impl fmt::Display for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl fmt::Debug for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl Serialize for Resource {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

impl<'de> Deserialize<'de> for Resource {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer).map(|name| Self::named(&name))
    }
}

impl JsonSchema for Resource {
    fn schema_name() -> Cow<'static, str> {
        "Resource".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        String::json_schema(generator)
    }
}
