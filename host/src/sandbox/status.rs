//! The answers of the scheduler's points, and their forms in the WIT.

use super::FailureKind;
use super::bindings::wit::statuses as wit;
use super::state::{State, bounded};
use crate::cluster::{NodeId, PodId};

const MAX_REASONS: usize = 32;

/// kube-scheduler's status codes, in the order of their numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Code {
    Success,
    Error,
    Unschedulable,
    UnschedulableAndUnresolvable,
    Wait,
    Skip,
    Pending,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Status {
    pub code: Code,
    pub reasons: Vec<String>,
}

impl Status {
    pub(crate) const SUCCESS: Self = Self { code: Code::Success, reasons: Vec::new() };

    pub(crate) fn new(code: Code, reason: impl Into<String>) -> Self {
        Self { code, reasons: vec![reason.into()] }
    }

    pub(crate) fn is_success(&self) -> bool {
        self.code == Code::Success
    }
}

impl From<wit::Status> for Status {
    fn from(status: wit::Status) -> Self {
        let code = match status.code {
            0 => Code::Success,
            1 => Code::Error,
            2 => Code::Unschedulable,
            3 => Code::UnschedulableAndUnresolvable,
            4 => Code::Wait,
            5 => Code::Skip,
            6 => Code::Pending,
            unknown => return Self::new(Code::Error, format!("unknown status code {unknown}")),
        };
        let mut reasons: Vec<_> =
            status.reasons.into_iter().take(MAX_REASONS).map(bounded).collect();
        // Collecting keeps the allocation, whose size the guest chose.
        reasons.shrink_to_fit();
        Self { code, reasons }
    }
}

impl From<Status> for wit::Status {
    fn from(status: Status) -> Self {
        Self { code: status.code as u8, reasons: status.reasons }
    }
}

/// The statuses of a batch of nodes.
#[derive(Clone, Debug, Default)]
pub(crate) struct NodeStatuses {
    /// For each node, 0 for Success, or n for `table[n - 1]`.
    pub codes: Vec<u32>,
    pub table: Vec<Status>,
}

impl NodeStatuses {
    pub(super) fn checked(answer: wit::NodeStatuses, nodes: usize) -> wasmtime::Result<Self> {
        check_codes(&answer.codes, nodes, answer.table.len())?;
        Ok(Self {
            codes: answer.codes,
            table: answer.table.into_iter().map(Status::from).collect(),
        })
    }

    pub(super) fn to_wit(&self) -> wit::NodeStatuses {
        let table = self.table.iter().cloned().map(wit::Status::from).collect();
        wit::NodeStatuses { codes: self.codes.clone(), table }
    }
}

pub(super) fn check_length(answers: usize, questions: usize) -> wasmtime::Result<()> {
    if answers == questions {
        return Ok(());
    }
    Err(FailureKind::Invalid.stop(format!("answered a list of {questions} with one of {answers}")))
}

/// Checks codes that count from 1 into a table.
pub(super) fn check_codes(codes: &[u32], questions: usize, table: usize) -> wasmtime::Result<()> {
    check_length(codes.len(), questions)?;
    match codes.iter().fold(0, |highest, code| highest.max(*code)) as usize {
        highest if highest > table => {
            Err(FailureKind::Invalid
                .stop(format!("pointed at entry {highest} of a table of {table}")))
        }
        _ => Ok(()),
    }
}

/// A node that would take a pod once the victims, which are distinct and on it, have gone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Candidate {
    pub node: NodeId,
    pub victims: Vec<PodId>,
    pub budget_violations: u32,
}

impl Candidate {
    pub(super) fn checked(candidate: wit::Candidate, state: &State) -> wasmtime::Result<Self> {
        let node = state.node(candidate.node)?;
        let victims = state.pods_of_node(candidate.victims, node)?;
        Ok(Self { node, victims, budget_violations: candidate.budget_violations })
    }
}

impl From<Candidate> for wit::Candidate {
    fn from(Candidate { node, victims, budget_violations }: Candidate) -> Self {
        let victims = victims.into_iter().map(|pod| pod.0).collect();
        Self { node: node.0, victims, budget_violations }
    }
}
