//! What the descheduler's two filter points answer.

use std::borrow::Cow;

use super::{intern, same_text};
use crate::bindings::verdicts::PodVerdicts;

/// Whether a pod may be evicted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// This plugin lets it go.
    Allow,
    /// It stays. The reason reads well after "kept because it", such as `has local storage`.
    /// Reports count pods by this text, so leave out what differs from pod to pod.
    Keep(Cow<'static, str>),
}

impl Verdict {
    /// Keeps the pod, with a literal or a `String` as the reason.
    #[inline]
    pub fn keep(reason: impl Into<Cow<'static, str>>) -> Self {
        Self::Keep(reason.into())
    }
}

/// A verdict for each pod of a batch, in order. Collect it from an iterator, or push to it.
#[derive(Clone, Debug, Default)]
pub struct Verdicts {
    codes: Vec<u32>,
    reasons: Vec<Cow<'static, str>>,
}

impl Verdicts {
    /// No verdicts yet, and room for some.
    pub fn with_capacity(pods: usize) -> Self {
        Self { codes: Vec::with_capacity(pods), reasons: Vec::new() }
    }

    /// The same verdict for so many pods.
    pub fn all(verdict: Verdict, pods: usize) -> Self {
        let mut verdicts = Self::default();
        verdicts.codes = vec![verdicts.code(verdict); pods];
        verdicts
    }

    /// Adds the next pod's verdict.
    #[inline]
    pub fn push(&mut self, verdict: Verdict) {
        let code = self.code(verdict);
        self.codes.push(code);
    }

    /// The verdict at a place in the batch. Panics past the end.
    pub fn at(&self, place: usize) -> Verdict {
        match self.codes[place] {
            0 => Verdict::Allow,
            code => Verdict::Keep(self.reasons[code as usize - 1].clone()),
        }
    }

    #[inline]
    fn code(&mut self, verdict: Verdict) -> u32 {
        match verdict {
            Verdict::Allow => 0,
            Verdict::Keep(reason) => intern(&mut self.reasons, reason, |a, b| same_text(a, b)),
        }
    }

    pub(crate) fn into_wire(self) -> PodVerdicts {
        PodVerdicts {
            codes: self.codes,
            reasons: self.reasons.into_iter().map(Cow::into_owned).collect(),
        }
    }
}

impl FromIterator<Verdict> for Verdicts {
    fn from_iter<I: IntoIterator<Item = Verdict>>(verdicts: I) -> Self {
        let verdicts = verdicts.into_iter();
        let mut all = Self::with_capacity(verdicts.size_hint().0);
        verdicts.for_each(|verdict| all.push(verdict));
        all
    }
}
