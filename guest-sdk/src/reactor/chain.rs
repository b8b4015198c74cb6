//! Reactors, and the order in which they are tried.

use std::fmt;

use super::{Action, Point, Reaction};
use crate::{Aim, LogLevel, Node, Result, Selector};

/// Answers actions. Such a type implements the trait of every extension point.
pub trait React {
    /// Answers one action.
    fn react(&mut self, action: &Action<'_>) -> Reaction;
}

/// Reactors that are tried in order, until one handles the action.
#[derive(Debug, Default)]
pub struct Chain {
    /// Each for one point, or for any.
    reactors: Vec<(Option<Point>, Reactor)>,
    passing: Vec<Point>,
}

impl Chain {
    /// A chain that handles nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a reactor for one point.
    #[must_use]
    pub fn on(mut self, point: Point, reactor: Reactor) -> Self {
        self.reactors.push((Some(point), reactor));
        self
    }

    /// Adds a reactor for every point: upstream's `*`.
    #[must_use]
    pub fn on_any(mut self, reactor: Reactor) -> Self {
        self.reactors.push((None, reactor));
        self
    }

    /// Makes a point pass whatever is left unhandled, and tries only the reactors that name it.
    #[must_use]
    pub fn pass_by_default(mut self, point: Point) -> Self {
        self.passing.push(point);
        self
    }
}

impl React for Chain {
    fn react(&mut self, action: &Action<'_>) -> Reaction {
        let passes = self.passing.contains(&action.point);
        (self.reactors.iter_mut())
            .filter(|(point, _)| point.map_or(!passes, |point| point == action.point))
            .map(|(_, reactor)| (reactor.0)(action))
            .find(|reaction| *reaction != Reaction::NotHandled)
            .unwrap_or(if passes { Reaction::Pass } else { Reaction::NotHandled })
    }
}

/// One link of a [`Chain`].
pub struct Reactor(Box<dyn FnMut(&Action<'_>) -> Reaction>);

impl fmt::Debug for Reactor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reactor").finish_non_exhaustive()
    }
}

impl Reactor {
    /// Runs a closure. A call that re-enters the plugin goes to a second instance, which has its
    /// own copy of whatever the closure captured.
    pub fn new(react: impl FnMut(&Action<'_>) -> Reaction + 'static) -> Self {
        Self(Box::new(react))
    }

    /// Always gives this answer.
    pub fn answer(reaction: Reaction) -> Self {
        Self::new(move |_| reaction.clone())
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
        let message = message.into();
        Self::new(move |action| {
            action.handle.log(LogLevel::Info, &message);
            Reaction::NotHandled
        })
    }

    /// Panics, which ends the instance.
    pub fn crash(message: impl Into<String>) -> Self {
        let message = message.into();
        Self::new(move |_| panic!("{message}"))
    }

    /// At Deschedule and Balance, evicts those pods of the action's nodes that match a label
    /// selector and that both filter points let go. It leaves other actions unhandled.
    pub fn evict_matching(selector: &str) -> Result<Self> {
        let (reason, selector) = (format!("matches {selector:?}"), Selector::parse(selector)?);
        Ok(Self::new(move |action| {
            if !matches!(action.point, Point::Deschedule | Point::Balance) {
                return Reaction::NotHandled;
            }
            let evictor = action.handle.evictor();
            for pod in action.handle.pods_on(action.nodes) {
                if selector.matches(pod) && evictor.allows(pod) {
                    evictor.evict(pod, Aim::Move, &reason);
                }
            }
            Reaction::Pass
        }))
    }

    /// Passes the nodes of these names and rejects the others, or at PreFilter narrows the search
    /// to them. It leaves other actions without a node unhandled.
    pub fn pass_nodes(names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let listed = is_among(names);
        Self::new(move |action| match (action.point, action.node) {
            (Point::PreFilter, _) => {
                Reaction::OnlyNodes(action.handle.nodes().filter(|node| listed(*node)).collect())
            }
            (_, Some(node)) if listed(node) => Reaction::Pass,
            (_, Some(_)) => Reaction::reject("node(s) were not among those listed"),
            (_, None) => Reaction::NotHandled,
        })
    }

    /// At Score, gives the nodes of these names their scores, and any other 0. It leaves other
    /// actions unhandled.
    pub fn score_nodes(scores: impl IntoIterator<Item = (impl Into<String>, i64)>) -> Self {
        let scores: Vec<(String, i64)> =
            scores.into_iter().map(|(name, score)| (name.into(), score)).collect();
        Self::new(move |action| match (action.point, action.node.map(Node::name)) {
            (Point::Score, Some(node)) => {
                let listed = scores.iter().find(|(name, _)| *name == node);
                Reaction::Score(listed.map_or(0, |(_, score)| *score))
            }
            _ => Reaction::NotHandled,
        })
    }

    /// Leaves an action unhandled unless its pod matches a label selector.
    pub fn for_pods(self, selector: &str) -> Result<Self> {
        let selector = Selector::parse(selector)?;
        Ok(self.only_if(move |action| action.pod.is_some_and(|pod| selector.matches(pod))))
    }

    /// Leaves an action unhandled unless its node has one of these names.
    #[must_use]
    pub fn for_nodes(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let listed = is_among(names);
        self.only_if(move |action| action.node.is_some_and(&listed))
    }

    fn only_if(mut self, applies: impl Fn(&Action<'_>) -> bool + 'static) -> Self {
        Self::new(move |action| if applies(action) { self.0(action) } else { Reaction::NotHandled })
    }
}

fn is_among(names: impl IntoIterator<Item = impl Into<String>>) -> Box<dyn Fn(Node) -> bool> {
    let names: Vec<String> = names.into_iter().map(Into::into).collect();
    Box::new(move |node| names.contains(&node.name()))
}
