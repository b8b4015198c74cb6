//! A cluster and a scenario as plain values, which can be run, cut down and written as a case.

use std::collections::BTreeSet;
use std::path::Path;

use serde::Serialize;
use serde_json::{Value, json};

use crate::cases::{self, Fault};
use crate::cluster::Time;
use crate::input::Source;
use crate::sandbox::Grant;
use crate::simulation::fields::API_VERSION;
use crate::trial::Scenario;
use crate::{Cluster, Error, Result};

#[derive(Clone)]
pub(crate) struct Draft {
    pub(super) objects: Vec<Value>,
    /// The kinds that the plugin reads, so that having none of one is not taken for a gap in a dump.
    pub(super) listed_kinds: BTreeSet<String>,
    pub(super) steps: Vec<Value>,
    pub(super) now: Time,
    pub(super) seed: u64,
    pub(super) minor_version: Option<u32>,
}

/// What all cases of one run say of the plugin. Paths are from the cases' folder.
#[derive(Serialize)]
pub(crate) struct Heading {
    pub plugin: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub only: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub args: Option<Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub plugins: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub allow: Vec<Grant>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub policy: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub config: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seeds: Option<u16>,
}

#[derive(Serialize)]
struct List<'a> {
    kind: &'static str,
    #[serde(skip_serializing_if = "serde_json::Map::is_empty")]
    metadata: serde_json::Map<String, Value>,
    items: &'a [Value],
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct File<'a> {
    api_version: &'static str,
    kind: &'static str,
    description: String,
    #[serde(flatten)]
    heading: &'a Heading,
    now: String,
    seed: u64,
    cluster: List<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    scenario: Option<Value>,
    expect: Value,
}

impl Draft {
    pub(super) fn of_kind<'a>(&'a self, kind: &'a str) -> impl Iterator<Item = &'a Value> {
        self.objects.iter().filter(move |object| object["kind"] == kind)
    }

    fn list(&self) -> List<'_> {
        let kinds = Some(&self.listed_kinds)
            .filter(|it| !it.is_empty())
            .map(|it| ("listedKinds".into(), json!(it)));
        let version = self
            .minor_version
            .map(|minor| ("kubernetesVersion".into(), json!(format!("v1.{minor}.0"))));
        List {
            kind: "List",
            metadata: kinds.into_iter().chain(version).collect(),
            items: &self.objects,
        }
    }

    fn written_scenario(&self) -> Option<Value> {
        (!self.steps.is_empty()).then(|| json!({"steps": self.steps}))
    }

    pub(super) fn cluster(&self) -> Result<Cluster> {
        Cluster::from_dump(&[Source::serialized("a generated cluster", self.list())?], &mut |_| {})
    }

    pub(super) fn scenario(&self) -> Result<Option<Scenario>> {
        let read =
            |it| Scenario::read(&Source::serialized("a generated scenario", it)?, Path::new(""));
        Ok(self.written_scenario().map(read).transpose()?)
    }

    /// A case that fails for as long as the plugin has a fault on it.
    pub(crate) fn to_case(&self, heading: &Heading, fault: &Fault) -> Result<String> {
        let file = File {
            api_version: API_VERSION,
            kind: cases::KIND,
            description: format!("{} has no {}", fault.plugin, fault.kind),
            heading,
            now: self.now.to_string(),
            seed: self.seed,
            cluster: self.list(),
            scenario: self.written_scenario(),
            expect: json!({"faults": []}),
        };
        serde_saphyr::to_string(&file)
            .map_err(|why| Error::System(format!("cannot write a case: {why}")))
    }
}
