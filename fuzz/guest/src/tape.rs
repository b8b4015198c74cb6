//! Values from the tape. Most are nearly right, so that a run gets far. Past its end all are right.

use std::cell::RefCell;
use std::vec;

use crate::bindings::kubetrial::plugin::statuses::{Candidate, Need, Room, Scope, Status, Surplus};

const WORDS: [&str; 16] = [
    "",
    "cpu",
    "default",
    "app=web",
    "kubernetes.io/hostname",
    "Pod",
    "Node",
    "labels",
    "request:cpu",
    "allocatable:memory",
    "node",
    "a",
    "{}",
    "NoSchedule",
    "\u{1b}[2J",
    r#"{"nodeSelectorTerms":[{"matchFields":[{"operator":"In"}]}]}"#,
];

thread_local! {
    static TAPE: RefCell<vec::IntoIter<u8>> = RefCell::default();
}

pub fn load(bytes: Vec<u8>) {
    TAPE.set(bytes.into_iter());
}

pub fn byte() -> u8 {
    TAPE.with_borrow_mut(Iterator::next).unwrap_or(0)
}

pub fn id() -> u32 {
    match byte() {
        255 => u32::MAX,
        254 => 64,
        other => u32::from(other % 7),
    }
}

pub fn amount() -> i64 {
    match byte() {
        255 => i64::MAX,
        254 => i64::MIN,
        253 => -1,
        252 => 3000,
        other => i64::from(other % 102),
    }
}

pub fn text() -> String {
    match byte() {
        length @ 224.. => (224..length).map(|_| char::from(byte())).collect(),
        word => WORDS[usize::from(word) % WORDS.len()].into(),
    }
}

pub fn maybe<T>(make: impl FnOnce() -> T) -> Option<T> {
    (byte() % 2 == 1).then(make)
}

pub fn list<T>(make: impl Fn() -> T) -> Vec<T> {
    (0..byte() % 5).map(|_| make()).collect()
}

/// Nearly always one for each question.
pub fn about<T>(questions: &[u32], make: impl Fn() -> T) -> Vec<T> {
    if byte() == 255 { list(make) } else { questions.iter().map(|_| make()).collect() }
}

pub fn node_set() -> Vec<u64> {
    list(|| amount().cast_unsigned())
}

pub fn status() -> Status {
    Status { code: byte() % 8, reasons: list(text) }
}

pub fn candidate() -> Candidate {
    Candidate { node: id(), victims: list(id), budget_violations: id() }
}

pub fn need() -> Need {
    let scope = || match byte() % 3 {
        0 => Scope::Node,
        1 => Scope::Topology(text()),
        _ => Scope::Cluster,
    };
    match byte() % 3 {
        0 => Need::Room(Room { reason: text(), resource_name: text(), amount: amount() }),
        1 => Need::RequiredPods(list(id)),
        _ => {
            let (scope, excess, pods) = (scope(), list(amount), list(id));
            Need::Surplus(Surplus {
                reason: text(),
                scope,
                excess,
                shares: about(&pods, amount),
                pods,
            })
        }
    }
}
