//! The version of Kubernetes whose answers are given.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};

use super::Cluster;
use crate::Error;
use crate::text::shorten;

const FOLLOWED: RangeInclusive<u32> = 34..=37;

/// A version of Kubernetes from 1.34 to 1.37, and how it was chosen. It parses from text such as
/// `1.36` or `v1.36.2`, and displays as the former.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KubernetesVersion {
    minor: u32,
    source: VersionSource,
}

/// Where a [`KubernetesVersion`] comes from. Each overrides those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum VersionSource {
    /// The dump tells nothing.
    Default,
    /// The newest kubelet of the dump.
    Kubelets,
    /// The API server, as a snapshot records it.
    Snapshot,
    /// The user.
    Given,
}

/// The 36 of `v1.36.2-gke.1`.
pub(crate) fn minor_of(text: &str) -> Option<u32> {
    let rest = text.strip_prefix('v').unwrap_or(text).strip_prefix("1.")?;
    rest.split(['.', '-', '+']).next()?.parse().ok()
}

impl KubernetesVersion {
    /// The nearest that is followed.
    pub(super) fn found(minor: u32, source: VersionSource) -> Self {
        let version = Self { minor: minor.clamp(*FOLLOWED.start(), *FOLLOWED.end()), source };
        if minor > version.minor {
            tracing::warn!(
                "the cluster runs Kubernetes 1.{minor}; the answers are those of {version}"
            );
        }
        version
    }

    /// 36 for 1.36.
    pub fn minor(self) -> u32 {
        self.minor
    }

    /// Where it comes from.
    pub fn source(self) -> VersionSource {
        self.source
    }
}

impl Default for KubernetesVersion {
    fn default() -> Self {
        Self { minor: *FOLLOWED.start(), source: VersionSource::Default }
    }
}

impl FromStr for KubernetesVersion {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let minor = minor_of(text).filter(|minor| FOLLOWED.contains(minor)).ok_or_else(|| {
            let (text, (first, last)) = (shorten(text.into(), 100), FOLLOWED.into_inner());
            Error::Invalid(format!(
                "{text:?} is not a version that is followed; give 1.{first} to 1.{last}"
            ))
        })?;
        Ok(Self { minor, source: VersionSource::Given })
    }
}

impl fmt::Display for KubernetesVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "1.{}", self.minor)
    }
}

/// As two keys of a report.
impl Serialize for KubernetesVersion {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(Some(2))?;
        map.serialize_entry("kubernetesVersion", &self.to_string())?;
        map.serialize_entry("kubernetesVersionSource", &self.source)?;
        map.end()
    }
}

impl Cluster {
    /// The version whose answers runs on this cluster give: that of a snapshot's API server, or else
    /// of the newest kubelet, or else 1.34.
    pub fn kubernetes_version(&self) -> KubernetesVersion {
        self.version
    }

    /// Overrides what the dump says.
    #[must_use]
    pub fn with_kubernetes_version(self, version: KubernetesVersion) -> Self {
        Self { version, ..self }
    }
}
