//! Extenders: services that a scheduler consults after its plugins.
//!
//! Those under `extenders` in a configuration are reached over HTTP. Tests add a [`FakeExtender`],
//! or an [`Extender`] of their own, with [`Scheduler::extender`](super::Scheduler::extender).

mod fake;
#[cfg(not(kubetrial_no_http))]
mod http;
#[cfg(feature = "cli")]
mod servable;
mod settings;
#[cfg(not(kubetrial_no_http))]
mod tls;
mod victims;
mod view;
mod wire;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

pub use fake::{FakeExtender, Fit};
#[cfg(not(kubetrial_no_http))]
pub use http::HttpExtender;
#[cfg(feature = "cli")]
pub(crate) use servable::check_servable;
pub(crate) use settings::{Settings, go_duration};
pub use victims::{MetaVictims, Victims};
#[cfg(feature = "cli")]
pub(crate) use wire::read_as_each_reply;

use crate::cluster::{Node, Pod};
use crate::input::Fault;

/// One of the four things that an extender can be asked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Verb {
    /// [`Extender::filter`].
    Filter,
    /// [`Extender::prioritize`].
    Prioritize,
    /// [`Extender::preempt`].
    Preempt,
    /// [`Extender::bind`].
    Bind,
}

impl fmt::Display for Verb {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Filter => "filter",
            Self::Prioritize => "prioritize",
            Self::Preempt => "preempt",
            Self::Bind => "bind",
        })
    }
}

/// Why an extender gave no answer.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ExtenderError(String);

impl ExtenderError {
    /// An error with this message.
    pub fn new(message: impl fmt::Display) -> Self {
        Self(message.to_string())
    }
}

/// An extender's answer to `filter`.
///
/// A node that is passed goes on, even if it is rejected too. One that is not mentioned is rejected
/// without a reason.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Filtered {
    /// The names of the nodes that go on.
    pub passed: Vec<String>,
    /// The reason for each node on which preemption might help.
    pub failed: BTreeMap<String, String>,
    /// The reason for each node on which it would not.
    pub unresolvable: BTreeMap<String, String>,
}

/// A service that takes part in scheduling.
///
/// It is asked only the verbs that it [serves](Self::serves), and only about pods in which it
/// [is interested](Self::is_interested). Unlike a plugin, it is not sandboxed.
pub trait Extender: Send + Sync {
    /// What reports call it.
    fn name(&self) -> &str;

    /// Whether it answers this verb.
    fn serves(&self, verb: Verb) -> bool;

    /// What its scores are multiplied by.
    fn weight(&self) -> i64 {
        1
    }

    /// Whether scheduling goes on without it when it fails.
    fn is_ignorable(&self) -> bool {
        false
    }

    /// The extended resources that it manages.
    fn managed_resources(&self) -> &[String] {
        &[]
    }

    /// Whether it wants to be asked about a pod: about every pod if it manages no resources, and
    /// otherwise about one whose container or init container names one, even with a quantity of 0.
    fn is_interested(&self, pod: Pod<'_>) -> bool {
        pod.concerns(self.managed_resources())
    }

    /// Narrows the nodes that passed the Filter plugins. Passing a node that was not offered is an
    /// error.
    fn filter(&self, _pod: Pod<'_>, nodes: &[Node<'_>]) -> Result<Filtered, ExtenderError> {
        Ok(Filtered {
            passed: nodes.iter().map(|node| node.name().to_owned()).collect(),
            ..Filtered::default()
        })
    }

    /// Scores nodes by name. A node's total gains `score * weight * 10`, so 0 to 10 here matches a
    /// plugin's 0 to 100. A failure never stops the pod.
    fn prioritize(
        &self,
        _pod: Pod<'_>,
        _nodes: &[Node<'_>],
    ) -> Result<Vec<(String, i64)>, ExtenderError> {
        Ok(Vec::new())
    }

    /// Narrows the candidates for preemption, and may change their victims.
    fn preempt(
        &self,
        _pod: Pod<'_>,
        candidates: &[Victims<'_>],
    ) -> Result<Vec<MetaVictims>, ExtenderError> {
        Ok(candidates.iter().map(Victims::to_meta).collect())
    }

    /// Binds the pod, in place of the Bind plugins.
    fn bind(&self, _pod: Pod<'_>, _node: Node<'_>) -> Result<(), ExtenderError> {
        Ok(())
    }

    /// Whether [`bind`](Self::bind) changes nothing outside the simulation. Unless it says so, a
    /// run does not call it, and takes the pod as bound.
    fn binds_in_dry_run(&self) -> bool {
        false
    }
}

/// The client for an entry of a configuration's `extenders`.
#[cfg(not(kubetrial_no_http))]
pub(super) fn connect(settings: &Settings) -> Result<Arc<dyn Extender>, Fault> {
    Ok(Arc::new(HttpExtender::from_settings(settings)?))
}

#[cfg(kubetrial_no_http)]
pub(super) fn connect(_: &Settings) -> Result<Arc<dyn Extender>, Fault> {
    Err(Fault::new("urlPrefix", "this build of kubetrial has no HTTP client")
        .help("build it without `--cfg kubetrial_no_http`, or call `Config::without_extenders`"))
}
