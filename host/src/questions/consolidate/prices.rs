//! What nodes cost.

use std::collections::BTreeMap;
use std::path::Path;

use itertools::Itertools;

use crate::cluster::{Cluster, NodeId};
use crate::input::{Document, Source};
use crate::{InputError, Result};

pub(super) const INSTANCE_TYPE: &str = "node.kubernetes.io/instance-type";
const HOURS_PER_MONTH: f64 = 730.0;
const HIGHEST: f64 = 1e12;

/// The price per hour of each value of `node.kubernetes.io/instance-type`, in any one currency.
#[derive(Clone, Debug)]
pub struct Prices(BTreeMap<String, f64>);

impl Prices {
    /// Reads a JSON or YAML map.
    ///
    /// # Errors
    /// If it is unreadable, or is no map to numbers.
    pub fn from_path(path: impl AsRef<Path>) -> Result<Self> {
        Ok(Self::read(&Source::path(path))?)
    }

    /// Like [`Self::from_path`], for text.
    ///
    /// # Errors
    /// If the text is no map to numbers.
    pub fn from_yaml(text: &str) -> Result<Self> {
        Ok(Self::read(&Source::text("the prices", text))?)
    }

    fn read(source: &Source) -> Result<Self, InputError> {
        const FORM: &str = "write a line for each instance type, such as `m6i.xlarge: 0.192`";
        let file = Document::read_one(source)?;
        let entries = file.value().as_object().filter(|it| !it.is_empty());
        let entries = entries.ok_or_else(|| file.error("there are no prices here").help(FORM))?;
        let prices = entries.iter().map(|(name, price)| {
            let price = price.as_f64().filter(|price| (0.0..HIGHEST).contains(price));
            let price = price
                .ok_or_else(|| file.get(name).error("expected a price per hour").help(FORM))?;
            Ok((name.clone(), price))
        });
        prices.try_collect().map(Self)
    }

    pub(super) fn per_month(&self, cluster: &Cluster, node: NodeId) -> Option<f64> {
        Some(self.0.get(cluster.node_record(node).labels.get(INSTANCE_TYPE)?)? * HOURS_PER_MONTH)
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }
}
