//! The links of a fake's chain.

use std::sync::Arc;

use super::closure::Closure;
use super::reaction::names;
use super::{Action, Reaction};
use crate::cluster::Selector;
use crate::sandbox::script::wire::{self, Behaviour, Condition};
use crate::{Point, Result};

/// One link of a fake's chain. All but [`Reactor::host`] are plain data that the guest acts on.
#[derive(Clone, Debug)]
pub struct Reactor {
    conditions: Vec<Condition>,
    source: Source,
}

#[derive(Clone, Debug)]
enum Source {
    Data(Behaviour),
    Closure(Arc<Closure>),
}

fn checked(selector: &str) -> Result<String> {
    selector.parse::<Selector>().map(|_| selector.into())
}

impl Reactor {
    fn data(behaviour: Behaviour) -> Self {
        Self { conditions: Vec::new(), source: Source::Data(behaviour) }
    }

    /// Has the guest call back into the test. The closure's time is not charged to the fake, and
    /// its panic resumes on the thread that started the run.
    ///
    /// It is `Fn` because it may be re-entered through the handle; count in a
    /// [`Cell`](std::cell::Cell), or send to a channel.
    pub fn host(react: impl Fn(&Action<'_>) -> Reaction + Send + 'static) -> Self {
        let closure = Arc::new(Closure::new(Box::new(react)));
        Self { conditions: Vec::new(), source: Source::Closure(closure) }
    }

    /// Always gives this answer.
    pub fn answer(reaction: Reaction) -> Self {
        Self::data(Behaviour::Answer(reaction.into_wire()))
    }

    /// Always answers [`Reaction::Pass`].
    pub fn pass() -> Self {
        Self::answer(Reaction::Pass)
    }

    /// Always answers [`Reaction::Reject`].
    pub fn reject(reason: impl Into<String>) -> Self {
        Self::answer(Reaction::reject(reason))
    }

    /// Always answers [`Reaction::Fail`].
    pub fn fail(message: impl Into<String>) -> Self {
        Self::answer(Reaction::fail(message))
    }

    /// Always answers [`Reaction::Score`].
    pub fn score(score: i64) -> Self {
        Self::answer(Reaction::Score(score))
    }

    /// Writes a line to the plugin's log, and leaves the action to the next reactor.
    pub fn log(message: impl Into<String>) -> Self {
        Self::data(Behaviour::Log(message.into()))
    }

    /// Panics inside the guest, which the report shows as a trap.
    pub fn crash(message: impl Into<String>) -> Self {
        Self::data(Behaviour::Crash(message.into()))
    }

    /// At Deschedule and Balance, evicts those pods of the action's nodes that match a label
    /// selector and that both filter points let go. It leaves other actions unhandled.
    ///
    /// # Errors
    /// If the selector is malformed.
    pub fn evict_matching(selector: &str) -> Result<Self> {
        Ok(Self::data(Behaviour::EvictMatching(checked(selector)?)))
    }

    /// Passes the nodes of these names and rejects the others, or at PreFilter narrows the search
    /// to them. It leaves other actions without a node unhandled.
    pub fn pass_nodes(nodes: impl IntoIterator<Item = impl ToString>) -> Self {
        Self::data(Behaviour::PassNodes(names(nodes)))
    }

    /// At Score, gives the nodes of these names their scores, and any other 0. It leaves other
    /// actions unhandled.
    pub fn score_nodes(scores: impl IntoIterator<Item = (impl ToString, i64)>) -> Self {
        let scores = scores.into_iter().map(|(node, score)| (node.to_string(), score));
        Self::data(Behaviour::ScoreNodes(scores.collect()))
    }

    /// Leaves an action unhandled unless its pod matches a label selector.
    ///
    /// # Errors
    /// If the selector is malformed.
    pub fn for_pods(mut self, selector: &str) -> Result<Self> {
        self.conditions.push(Condition::PodMatches(checked(selector)?));
        Ok(self)
    }

    /// Leaves an action unhandled unless its node has one of these names.
    #[must_use]
    pub fn for_nodes(mut self, nodes: impl IntoIterator<Item = impl ToString>) -> Self {
        self.conditions.push(Condition::NodeAmong(names(nodes)));
        self
    }

    /// A closure is added to the list, and goes by its place there.
    pub(super) fn into_wire(
        self,
        point: Option<Point>,
        closures: &mut Vec<Arc<Closure>>,
    ) -> wire::Reactor {
        let behaviour = match self.source {
            Source::Data(behaviour) => behaviour,
            Source::Closure(closure) => {
                closures.push(closure);
                Behaviour::CallBack(closures.len() as u32 - 1)
            }
        };
        let point = point.map(|point| point.interface().into());
        wire::Reactor { point, conditions: self.conditions, behaviour }
    }
}
