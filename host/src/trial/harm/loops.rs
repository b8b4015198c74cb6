//! Tells an eviction loop from a run that is slow to settle.
//!
//! Under a limit, round after round evicts, but each time other pods. A plugin that restarts pods
//! evicts replacements, but does not mean to move them. Packing may move a pod several times, but
//! it empties nodes. A loop is what is left: the same pods are moved again, and nothing is gained.

use indexmap::IndexMap;
use itertools::Itertools;

use super::{Harm, HarmFinder};
use crate::cluster::{NodeId, PodId};
use crate::descheduler::Eviction;
use crate::sandbox::Aim;
use crate::simulation::log::Cause;
use crate::text::count;
use crate::trial::FindingKind;
use crate::trial::history::History;

/// The most nodes of a loop that its cause names.
const PATH_NODES: usize = 4;
/// Only futile moves in this many of the last rounds count, since a pod may bounce and then settle.
const RECENT_ROUNDS: usize = 4;

/// One eviction whose aim was to move the pod.
#[derive(Clone, Copy)]
struct Move<'a> {
    eviction: &'a Eviction,
    from: NodeId,
    to: Option<NodeId>,
    round: usize,
    cause: Cause,
}

impl HarmFinder<'_> {
    pub(super) fn loops(&self) -> Vec<Harm> {
        let name = |node| self.history.node_name(node);
        let harms = looping(self.history).into_iter().filter_map(|(pod, moves)| {
            let (first, last) = (moves.first()?, moves.last()?);
            let plugins =
                moves.iter().map(|it| &it.eviction.plugin).unique().sorted().join(" and ");
            let path = moves.iter().filter_map(|it| it.to);
            let course = if path.clone().all(|to| to == first.from) {
                format!("the scheduler put it back on {} each time", name(first.from))
            } else {
                let path = [first.from].into_iter().chain(path).map(name);
                let more = if moves.len() >= PATH_NODES { " -> ..." } else { "" };
                format!("it went {}{more}", path.take(PATH_NODES).join(" -> "))
            };
            let (times, reason) = (count(moves.len(), "time"), &last.eviction.reason);
            let cause = format!("{plugins} evicted it {times} ({reason}), and {course}");
            Some(self.of_pod(FindingKind::EvictionLoop, pod, last.cause, cause).class(plugins))
        });
        harms.collect()
    }
}

/// The moves of each pod of the dump that is caught in a loop.
fn looping<'a>(history: &History<'a>) -> IndexMap<PodId, Vec<Move<'a>>> {
    if history.has_converged() {
        return IndexMap::new();
    }
    let mut moves = IndexMap::<_, Vec<_>>::new();
    for (round, eviction) in history.evictions().filter(|(_, eviction)| eviction.aim == Aim::Move) {
        if let Some(it) = history.displacements.get(&eviction.id)
            && let Some(from) = it.deletion.node
        {
            let to = history.destination(it).map(|(_, to)| to);
            let step = Move { eviction, from, to, round, cause: it.cause };
            moves.entry(history.original(eviction.id)).or_default().push(step);
        }
    }
    let last_round = history.run.cycles.len();
    let mut futile_rounds = Vec::new();
    moves.retain(|_, moves| {
        let known = futile_rounds.len();
        let recent =
            (1..moves.len()).filter(|last| moves[*last].round + RECENT_ROUNDS > last_round);
        let futile = recent.filter(|last| is_futile(history, &moves[..=*last]));
        futile_rounds.extend(futile.map(|last| moves[last].round));
        futile_rounds.len() > known
    });
    // Once may be bad luck in a tie, unless the trial was too short for twice.
    let is_repeated = futile_rounds.iter().unique().count() >= 2
        || (last_round <= 3 && futile_rounds.contains(&last_round));
    let goes_on = futile_rounds.iter().any(|round| round + 2 > last_round);
    if is_repeated && goes_on { moves } else { IndexMap::new() }
}

/// Whether the last of a pod's two or more moves gained nothing.
fn is_futile(history: &History, moves: &[Move]) -> bool {
    let nodes_in_use = |after: &Move| history.run.cycles[after.round - 1].nodes_in_use;
    match moves {
        [.., Move { to: None, .. }] => false,
        [.., last] if moves.iter().any(|earlier| Some(earlier.from) == last.to) => true,
        [.., earlier, _, last] => nodes_in_use(last) >= nodes_in_use(earlier),
        _ => false,
    }
}
