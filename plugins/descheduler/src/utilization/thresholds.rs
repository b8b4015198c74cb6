//! The `thresholds` and `targetThresholds` args.

use std::collections::BTreeMap;
use std::fmt;

use kubetrial_guest::prelude::*;
use serde::Deserializer;
use serde::de::{MapAccess, Visitor};

use super::Limits;

/// Percentages by resource name.
#[derive(Default, JsonSchema)]
pub struct Thresholds(pub BTreeMap<String, f64>);

impl Thresholds {
    pub fn validate(&self, key: &str) -> Result<()> {
        ensure!(!self.0.is_empty(), "{key}: give a percentage for at least one resource");
        for (name, percent) in &self.0 {
            ensure!((0.0..=100.0).contains(percent), "{key}.{name}: must be from 0 to 100");
        }
        Ok(())
    }

    pub fn listed(&self) -> impl Iterator<Item = Resource> {
        self.0.keys().map(|name| Resource::named(name))
    }

    /// Cpu, memory and pods, and whatever else is listed.
    pub fn tracked(&self) -> Vec<Resource> {
        let basic = [Resource::CPU, Resource::MEMORY, Resource::PODS];
        let others = self.listed().filter(|resource| !basic.contains(resource));
        basic.into_iter().chain(others).collect()
    }

    pub fn limits(&self, resources: &[Resource]) -> Limits {
        resources.iter().map(|resource| self.0.get(resource.name()).copied()).collect()
    }
}

/// To upstream, a resource with nothing after it is listed with 0. A plain map would drop it.
impl<'de> Deserialize<'de> for Thresholds {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self::default())
    }
}

impl<'de> Visitor<'de> for Thresholds {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("percentages by resource")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((name, percent)) = map.next_entry::<_, Option<f64>>()? {
            self.0.insert(name, percent.unwrap_or_default());
        }
        Ok(self)
    }
}
