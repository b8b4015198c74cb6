//! An extender made of closures, for tests.

use std::fmt;
use std::sync::Arc;

use super::{Extender, ExtenderError, Filtered, MetaVictims, Node, Pod, Verb, Victims};

type Rule<T> = Arc<dyn Fn(Pod<'_>, Node<'_>) -> Result<T, ExtenderError> + Send + Sync>;

/// What a predicate says of a node.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fit {
    /// The node goes on.
    Passes,
    /// It does not, for this reason, but preemption might help.
    Unschedulable(String),
    /// It does not, for this reason, and preemption would not help.
    Unresolvable(String),
}

impl From<bool> for Fit {
    fn from(passes: bool) -> Self {
        if passes {
            Self::Passes
        } else {
            Self::Unschedulable("node(s) failed an extender's predicate".into())
        }
    }
}

/// An [`Extender`] made of closures.
///
/// ```
/// use kubetrial::scheduler::extender::FakeExtender;
///
/// let extender = FakeExtender::new("racks")
///     .predicate(|_pod, node| Ok(node.label("rack").is_some()))
///     .prioritizer(10, |_pod, node| Ok(if node.name() == "node1" { 10 } else { 1 }))
///     .with_weight(5);
/// ```
#[derive(Clone)]
#[must_use]
pub struct FakeExtender {
    name: String,
    predicates: Vec<Rule<Fit>>,
    prioritizers: Vec<(i64, Rule<i64>)>,
    binder: Option<Rule<()>>,
    weight: i64,
    ignorable: bool,
    interested: bool,
    managed_resources: Vec<String>,
}

impl FakeExtender {
    /// An extender of weight 1 that is interested in every pod, and serves no verb yet.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            predicates: Vec::new(),
            prioritizers: Vec::new(),
            binder: None,
            weight: 1,
            ignorable: false,
            interested: true,
            managed_resources: Vec::new(),
        }
    }

    /// Adds a predicate, which answers with a [`Fit`] or a `bool`. Predicates run in order until
    /// one rejects the node. In preemption, only candidates whose node passes them all are kept.
    pub fn predicate<F: Into<Fit>>(
        mut self,
        predicate: impl Fn(Pod<'_>, Node<'_>) -> Result<F, ExtenderError> + Send + Sync + 'static,
    ) -> Self {
        self.predicates.push(Arc::new(move |pod, node| predicate(pod, node).map(Into::into)));
        self
    }

    /// Adds a prioritizer. A node's score is the sum of each prioritizer's times its weight, and
    /// one of weight 0 is never called.
    pub fn prioritizer(
        mut self,
        weight: i64,
        score: impl Fn(Pod<'_>, Node<'_>) -> Result<i64, ExtenderError> + Send + Sync + 'static,
    ) -> Self {
        if weight != 0 {
            self.prioritizers.push((weight, Arc::new(score)));
        }
        self
    }

    /// Makes it bind pods, in place of the Bind plugins.
    pub fn binder(
        mut self,
        binder: impl Fn(Pod<'_>, Node<'_>) -> Result<(), ExtenderError> + Send + Sync + 'static,
    ) -> Self {
        self.binder = Some(Arc::new(binder));
        self
    }

    /// Sets the weight of the whole extender.
    pub fn with_weight(mut self, weight: i64) -> Self {
        self.weight = weight;
        self
    }

    /// Lets scheduling go on without it when it fails.
    pub fn ignorable(mut self) -> Self {
        self.ignorable = true;
        self
    }

    /// Makes it interested in no pod.
    pub fn not_interested(mut self) -> Self {
        self.interested = false;
        self
    }

    /// Adds a managed resource, which limits its interest to pods that name one.
    pub fn manages(mut self, resource: impl Into<String>) -> Self {
        self.managed_resources.push(resource.into());
        self
    }

    fn fit(&self, pod: Pod<'_>, node: Node<'_>) -> Result<Fit, ExtenderError> {
        let mut answers = self.predicates.iter().map(|predicate| predicate(pod, node));
        answers.find(|answer| *answer != Ok(Fit::Passes)).unwrap_or(Ok(Fit::Passes))
    }

    fn score(&self, pod: Pod<'_>, node: Node<'_>) -> Result<i64, ExtenderError> {
        self.prioritizers.iter().try_fold(0_i64, |sum, (weight, prioritizer)| {
            Ok(sum.saturating_add(prioritizer(pod, node)?.saturating_mul(*weight)))
        })
    }
}

impl Extender for FakeExtender {
    fn name(&self) -> &str {
        &self.name
    }

    fn serves(&self, verb: Verb) -> bool {
        match verb {
            Verb::Filter | Verb::Preempt => !self.predicates.is_empty(),
            Verb::Prioritize => !self.prioritizers.is_empty(),
            Verb::Bind => self.binder.is_some(),
        }
    }

    fn weight(&self) -> i64 {
        self.weight
    }

    fn is_ignorable(&self) -> bool {
        self.ignorable
    }

    fn managed_resources(&self) -> &[String] {
        &self.managed_resources
    }

    fn is_interested(&self, pod: Pod<'_>) -> bool {
        self.interested && pod.concerns(&self.managed_resources)
    }

    fn filter(&self, pod: Pod<'_>, nodes: &[Node<'_>]) -> Result<Filtered, ExtenderError> {
        let mut filtered = Filtered::default();
        for &node in nodes {
            let name = node.name().to_owned();
            match self.fit(pod, node)? {
                Fit::Passes => filtered.passed.push(name),
                Fit::Unschedulable(reason) => filtered.failed.extend([(name, reason)]),
                Fit::Unresolvable(reason) => filtered.unresolvable.extend([(name, reason)]),
            }
        }
        Ok(filtered)
    }

    fn prioritize(
        &self,
        pod: Pod<'_>,
        nodes: &[Node<'_>],
    ) -> Result<Vec<(String, i64)>, ExtenderError> {
        nodes.iter().map(|&node| Ok((node.name().to_owned(), self.score(pod, node)?))).collect()
    }

    fn preempt(
        &self,
        pod: Pod<'_>,
        candidates: &[Victims<'_>],
    ) -> Result<Vec<MetaVictims>, ExtenderError> {
        let mut kept = Vec::new();
        for candidate in candidates {
            if self.fit(pod, candidate.node)? == Fit::Passes {
                kept.push(candidate.to_meta());
            }
        }
        Ok(kept)
    }

    fn bind(&self, pod: Pod<'_>, node: Node<'_>) -> Result<(), ExtenderError> {
        self.binder.as_ref().map_or(Ok(()), |binder| binder(pod, node))
    }

    fn binds_in_dry_run(&self) -> bool {
        true
    }
}

impl fmt::Debug for FakeExtender {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FakeExtender").field("name", &self.name).finish_non_exhaustive()
    }
}
