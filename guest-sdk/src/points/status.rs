//! kube-scheduler's status, alone and for a batch of nodes.

use std::borrow::Cow;
use std::fmt;

use super::{intern, same_text};
use crate::bindings::statuses as wire;
use crate::{Error, Node};

/// kube-scheduler's status codes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Code {
    /// The pod may go on.
    #[default]
    Success = 0,
    /// The plugin failed, which ends the pod's attempt.
    Error = 1,
    /// The pod does not fit, but preemption might help.
    Unschedulable = 2,
    /// The pod does not fit, and preemption would not help.
    UnschedulableAndUnresolvable = 3,
    /// At Permit: the pod waits.
    Wait = 4,
    /// The plugin has nothing to do for this pod.
    Skip = 5,
    /// The pod waits for something outside the scheduler.
    Pending = 6,
}

impl Code {
    /// The code with this number in kube-scheduler. An unknown one is an Error.
    fn from_number(number: u8) -> Self {
        match number {
            0 => Self::Success,
            2 => Self::Unschedulable,
            3 => Self::UnschedulableAndUnresolvable,
            4 => Self::Wait,
            5 => Self::Skip,
            6 => Self::Pending,
            _ => Self::Error,
        }
    }
}

type Reason = Cow<'static, str>;

/// What a scheduler plugin answers: a code and its reasons. With one literal as the reason it
/// allocates nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct Status {
    code: Code,
    first: Option<Reason>,
    more: Vec<Reason>,
}

impl Status {
    /// [`Code::Success`].
    pub const SUCCESS: Self = Self::new(Code::Success);
    /// [`Code::Skip`].
    pub const SKIP: Self = Self::new(Code::Skip);

    /// A status with no reason yet.
    #[inline(always)]
    pub const fn new(code: Code) -> Self {
        Self { code, first: None, more: Vec::new() }
    }

    /// [`Code::Unschedulable`], with a reason such as `node(s) had no free ports`.
    #[inline]
    pub fn unschedulable(reason: impl Into<Reason>) -> Self {
        Self::because(Code::Unschedulable, reason.into())
    }

    /// [`Code::UnschedulableAndUnresolvable`], with a reason.
    #[inline]
    pub fn unresolvable(reason: impl Into<Reason>) -> Self {
        Self::because(Code::UnschedulableAndUnresolvable, reason.into())
    }

    /// [`Code::Error`], with a message. Returning an `Err` comes to the same.
    pub fn error(message: impl Into<Reason>) -> Self {
        Self::because(Code::Error, message.into())
    }

    #[inline(always)]
    fn because(code: Code, reason: Reason) -> Self {
        Self { code, first: Some(reason), more: Vec::new() }
    }

    /// Adds a reason.
    pub fn with_reason(mut self, reason: impl Into<Reason>) -> Self {
        match self.first {
            None => self.first = Some(reason.into()),
            Some(_) => self.more.push(reason.into()),
        }
        self
    }

    /// Its code.
    #[inline(always)]
    pub fn code(&self) -> Code {
        self.code
    }

    /// Whether its code is Success.
    #[inline(always)]
    pub fn is_success(&self) -> bool {
        self.code == Code::Success
    }

    /// Its reasons, in order.
    pub fn reasons(&self) -> impl Iterator<Item = &str> {
        self.first.iter().chain(&self.more).map(|reason| &**reason)
    }

    fn same(&self, other: &Self) -> bool {
        let same_first = match (&self.first, &other.first) {
            (Some(ours), Some(theirs)) => same_text(ours, theirs),
            (ours, theirs) => ours.is_none() && theirs.is_none(),
        };
        self.code == other.code && same_first && self.more == other.more
    }

    pub(crate) fn from_wire(status: wire::Status) -> Self {
        status
            .reasons
            .into_iter()
            .fold(Self::new(Code::from_number(status.code)), Self::with_reason)
    }

    pub(crate) fn into_wire(self) -> wire::Status {
        wire::Status { code: self.code as u8, reasons: self.reasons().map(String::from).collect() }
    }
}

impl From<Error> for Status {
    fn from(error: Error) -> Self {
        Self::error(format!("{error:#}"))
    }
}

/// Its reasons, with commas between.
impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.reasons().collect::<Vec<_>>().join(", "))
    }
}

/// Stands for a status within one [`Statuses`], so that a tight loop handles only numbers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct StatusId(u32);

impl StatusId {
    /// Success, in any batch.
    pub const SUCCESS: Self = Self(0);
}

/// A status for each node of a batch, in order. Collect it from an iterator, or push to it.
#[derive(Clone, Debug, Default)]
pub struct Statuses {
    codes: Vec<u32>,
    table: Vec<Status>,
}

impl Statuses {
    /// No statuses yet, and room for some.
    pub fn with_capacity(nodes: usize) -> Self {
        Self { codes: Vec::with_capacity(nodes), table: Vec::new() }
    }

    /// The same status for so many nodes.
    pub fn all(status: Status, nodes: usize) -> Self {
        let mut statuses = Self::default();
        statuses.codes = vec![statuses.intern(status).0; nodes];
        statuses
    }

    /// Success for the nodes that pass a test, and one status for all the others.
    #[inline]
    pub fn rejecting(nodes: &[Node], status: Status, mut passes: impl FnMut(Node) -> bool) -> Self {
        let mut statuses = Self::all(Status::SUCCESS, nodes.len());
        let rejected = statuses.intern(status).0;
        let mut any_rejected = false;
        for (code, &node) in statuses.codes.iter_mut().zip(nodes) {
            // Without a branch, which the processor would often guess wrong.
            let fails = !passes(node);
            *code = rejected * u32::from(fails);
            any_rejected |= fails;
        }
        // With no table the host need not read the codes.
        statuses.table.truncate(any_rejected.into());
        statuses
    }

    /// Adds the next node's status.
    #[inline(always)]
    pub fn push(&mut self, status: Status) {
        self.codes.push(0);
        self.replace_success(self.codes.len() - 1, status);
    }

    #[inline(always)]
    pub(crate) fn replace_success(&mut self, place: usize, status: Status) {
        if status.is_success() && status.first.is_none() {
            // It owns nothing, and dropping it would be a call for every node.
            std::mem::forget(status);
        } else {
            self.codes[place] = self.intern(status).0;
        }
    }

    /// Names a status for [`set_id`](Self::set_id).
    pub fn intern(&mut self, status: Status) -> StatusId {
        if status.is_success() {
            return StatusId::SUCCESS;
        }
        StatusId(intern(&mut self.table, status, Status::same))
    }

    /// Changes the status at a place in the batch. Panics past the end.
    #[inline(always)]
    pub fn set_id(&mut self, place: usize, id: StatusId) {
        self.codes[place] = id.0;
    }

    /// The places in the batch whose status has this code.
    pub fn places_with(&self, code: Code) -> Vec<usize> {
        let codes = [Code::Success].into_iter().chain(self.table.iter().map(Status::code));
        let wanted: Vec<_> = codes.map(|other| other == code).collect();
        let mut places = Vec::new();
        if wanted.contains(&true) {
            for (place, &entry) in self.codes.iter().enumerate() {
                if wanted[entry as usize] {
                    places.push(place);
                }
            }
        }
        places
    }

    /// The status at a place in the batch. Panics past the end.
    pub fn at(&self, place: usize) -> &Status {
        static SUCCESS: Status = Status::SUCCESS;
        self.codes[place].checked_sub(1).map_or(&SUCCESS, |entry| &self.table[entry as usize])
    }

    /// Each status, in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &Status> {
        (0..self.codes.len()).map(|place| self.at(place))
    }

    pub(crate) fn from_wire(statuses: wire::NodeStatuses) -> Self {
        let table = statuses.table.into_iter().map(Status::from_wire).collect();
        Self { codes: statuses.codes, table }
    }

    pub(crate) fn into_wire(self) -> wire::NodeStatuses {
        let table = self.table.into_iter().map(Status::into_wire).collect();
        wire::NodeStatuses { codes: self.codes, table }
    }
}

impl FromIterator<Status> for Statuses {
    fn from_iter<I: IntoIterator<Item = Status>>(statuses: I) -> Self {
        let statuses = statuses.into_iter();
        let mut all = Self::with_capacity(statuses.size_hint().0);
        statuses.for_each(|status| all.push(status));
        all
    }
}
