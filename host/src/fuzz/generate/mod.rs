//! Makes the clusters and scenarios, each from the seed and its number alone.

mod awkward;
mod objects;
mod sample;
mod steps;
mod words;
mod workloads;

use std::collections::BTreeSet;
use std::time::Duration;

use fastrand::Rng;
use itertools::Itertools;
use serde_json::Value;

use self::sample::Dump;
use self::words::Words;
use super::Draft;
use crate::cluster::{Kind, Time};
use crate::sandbox::{Grant, PluginUsage};
use crate::trial::Parts;
use crate::{Cluster, Point, Result};

/// 2026-01-01T00:00:00Z.
const USUAL_NOW: Time = Time(1_767_225_600_000);
const YEAR: Duration = Duration::from_hours(365 * 24);

pub(super) struct Generator<'a> {
    seed: u64,
    now: Option<Time>,
    dump: Option<Dump<'a>>,
    words: Words,
    /// Those that the plugins may read.
    kinds: BTreeSet<Kind>,
    schedules: bool,
    preempts: bool,
    /// That of a profile with the plugins, unless it is the default one.
    scheduler_name: Option<String>,
}

/// One case while it is being made.
struct Maker<'a> {
    generator: &'a Generator<'a>,
    rng: Rng,
    now: Time,
    nodes: Vec<Value>,
    pods: Vec<Value>,
    others: Vec<Value>,
}

impl<'a> Generator<'a> {
    pub fn new(
        parts: &Parts,
        dump: Option<&'a Cluster>,
        now: Option<Time>,
        seed: u64,
    ) -> Result<Self> {
        let plugins: Vec<_> =
            parts.plugins.iter().map(|it| parts.host.known_plugin(it)).try_collect()?;
        let descriptors = || plugins.iter().map(|it| &it.descriptor);
        let points = descriptors().flat_map(|it| &it.points).collect_vec();
        let profiles = parts.config.plan(parts.host)?.profiles;
        let profile = profiles
            .into_iter()
            .find(|it| it.plugins.iter().any(|it| parts.is_on_trial(it.plugin.name())));
        let kinds = descriptors()
            .flat_map(|it| &it.grants)
            .filter(|it| it.is_read())
            .filter_map(Grant::kind)
            .cloned()
            .collect();
        let mut words = Words::default();
        descriptors().for_each(|it| words.add_defaults(&it.args_schema));
        Ok(Self {
            seed,
            now: now.or(dump.map(Cluster::default_now)),
            dump: dump.map(|it| Dump::new(it, &kinds)),
            words,
            kinds,
            schedules: points.iter().any(|it| !it.is_descheduler()),
            preempts: points.contains(&&Point::PostFilter),
            scheduler_name: profile.map(|it| it.name).filter(|it| it != "default-scheduler"),
        })
    }

    /// Later cases have the words of a plugin's args, and the labels and resources that it has read.
    pub fn learn(&mut self, usage: &PluginUsage) {
        self.words.add_args(&usage.args);
        usage.keyed_fields.iter().for_each(|field| self.words.add_field(field));
    }

    pub fn draft(&self, number: usize) -> Draft {
        let mut rng = Rng::with_seed(Rng::with_seed(self.seed).u64(..) ^ number as u64);
        let now = self.now.unwrap_or(if rng.u8(..100) < 5 {
            USUAL_NOW.after(YEAR * rng.u32(13..90))
        } else {
            USUAL_NOW
        });
        let mut maker = Maker {
            generator: self,
            rng,
            now,
            nodes: Vec::new(),
            pods: Vec::new(),
            others: Vec::new(),
        };
        match &self.dump {
            Some(dump) => maker.sample(dump),
            None => {
                maker.add_nodes();
                maker.add_workloads();
                maker.add_other_objects();
            }
        }
        maker.make_awkward();
        let (steps, seed) = (maker.steps(), maker.rng.u64(..4));
        Draft {
            objects: [maker.nodes, maker.pods, maker.others].concat(),
            listed_kinds: self
                .kinds
                .iter()
                .filter(|it| !["Pod", "Node"].contains(&it.name()))
                .map(Kind::to_string)
                .collect(),
            steps,
            now,
            seed,
            minor_version: self.dump.as_ref().map(Dump::minor_version),
        }
    }
}

impl Maker<'_> {
    fn chance(&mut self, percent: u8) -> bool {
        self.rng.u8(..100) < percent
    }

    /// The list is not empty.
    fn pick<T: Clone>(&mut self, among: &[T]) -> T {
        among[self.rng.usize(..among.len())].clone()
    }

    fn reads(&self, kind: &str) -> bool {
        self.generator.kinds.iter().any(|it| it.name() == kind)
    }

    fn node_name(&mut self) -> Value {
        self.nodes[self.rng.usize(..self.nodes.len())]["metadata"]["name"].clone()
    }

    fn seconds_ago(&self, seconds: i64) -> String {
        Time(self.now.0 - seconds.clamp(-4_000_000_000, 1_000_000_000) * 1000).to_string()
    }
}
