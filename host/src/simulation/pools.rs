//! The autoscaler's file.

use std::path::Path;
use std::time::Duration;

use itertools::Itertools;

use super::fields::{self, duration, given, list, name, number, only_keys, selector};
use crate::cluster::Selector;
use crate::input::{Document, Source};
use crate::{InputError, Result};

const MOST_NODES: usize = 100_000;
const KEYS: [&str; 5] = [
    "pools",
    "startupDelay",
    "scaleDownUnneededTime",
    "scaleDownDelayAfterAdd",
    "scaleDownUtilizationThreshold",
];

/// The pools that a cluster's autoscaler grows and shrinks.
///
/// ```
/// let pools = "pools: [{selector: pool=general, min: 2, max: 10}]";
/// let autoscaler = kubetrial::trial::Autoscaler::from_yaml(pools)?;
/// # Ok::<(), kubetrial::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Autoscaler {
    pub(super) pools: Vec<Pool>,
    pub(super) unneeded_time: Duration,
    pub(super) delay_after_add: Duration,
    pub(super) utilization_threshold: f64,
}

#[derive(Clone, Debug)]
pub(super) struct Pool {
    pub name: String,
    pub selector: Selector,
    pub min: usize,
    pub max: usize,
    pub startup_delay: Duration,
    pub written: Document,
}

impl Autoscaler {
    /// Reads a JSON or YAML file.
    ///
    /// # Errors
    /// If it is unreadable or malformed. A run checks that each pool has nodes.
    pub fn from_path(path: impl AsRef<Path>) -> Result<Self> {
        Ok(Self::read(&Source::path(path))?)
    }

    /// Like [`Self::from_path`], for text.
    ///
    /// # Errors
    /// If the text is malformed.
    pub fn from_yaml(text: &str) -> Result<Self> {
        Ok(Self::read(&Source::text("the autoscaler", text))?)
    }

    fn read(source: &Source) -> Result<Self, InputError> {
        let file = fields::read_file(source, "Autoscaler", &KEYS)?;
        let minutes = |key, default| time_or(&file, key, Duration::from_mins(default));
        let startup_delay = minutes("startupDelay", 3)?;
        let pools = list(&file.get("pools"), "pools")?.into_iter();
        let threshold = given(file.get("scaleDownUtilizationThreshold")).map(|it| {
            let share = it.value().as_f64().filter(|share| (0.0..=1.0).contains(share));
            share.ok_or_else(|| it.error("expected a number from 0 to 1"))
        });
        Ok(Self {
            pools: pools.map(|it| Pool::read(it, startup_delay)).try_collect()?,
            unneeded_time: minutes("scaleDownUnneededTime", 10)?,
            delay_after_add: minutes("scaleDownDelayAfterAdd", 10)?,
            utilization_threshold: threshold.transpose()?.unwrap_or(0.5),
        })
    }
}

fn time_or(map: &Document, key: &str, default: Duration) -> Result<Duration, InputError> {
    given(map.get(key)).map_or(Ok(default), |it| duration(&it))
}

impl Pool {
    fn read(written: Document, startup_delay: Duration) -> Result<Self, InputError> {
        only_keys(&written, &["name", "selector", "min", "max", "startupDelay"])?;
        let (selector, text) = selector(&written.get("selector"))?;
        let min = given(written.get("min")).map_or(Ok(0), |it| number(&it, MOST_NODES))?;
        let max = number(&written.get("max"), MOST_NODES)?;
        if min > max {
            return Err(written.get("min").error(format_args!("this is more than max, {max}")));
        }
        let name = given(written.get("name")).map_or(Ok(text), |it| name(&it, "a name"))?;
        let startup_delay = time_or(&written, "startupDelay", startup_delay)?;
        Ok(Self { name, selector, min, max, startup_delay, written })
    }
}
