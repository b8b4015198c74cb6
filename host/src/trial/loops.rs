//! Tells an eviction loop from a run that is slow to settle.
//!
//! Under a limit, round after round evicts, but each time other pods. A plugin that restarts pods
//! evicts replacements, but does not mean to move them. Packing may move a pod several times, but
//! it empties nodes. A loop is what is left: the same pods are moved again, and nothing is gained.

use indexmap::IndexMap;
use itertools::Itertools;

use super::simulation::Simulation;
use crate::cluster::{NodeId, PodId};
use crate::descheduler::Eviction;
use crate::sandbox::Aim;

/// Only futile moves in this many of the last rounds count, since a pod may bounce and then settle.
const RECENT_ROUNDS: usize = 4;

/// One eviction whose aim was to move the pod.
#[derive(Clone, Copy)]
pub(super) struct Move<'a> {
    pub eviction: &'a Eviction,
    pub from: NodeId,
    pub to: Option<NodeId>,
    round: usize,
}

/// The moves of each pod of the dump that is caught in a loop.
pub(super) fn looping(run: &Simulation) -> IndexMap<PodId, Vec<Move<'_>>> {
    if run.has_converged() {
        return IndexMap::new();
    }
    let (history, mut moves) = (run.history(), IndexMap::<_, Vec<_>>::new());
    for (round, eviction) in run.evictions().filter(|(_, eviction)| eviction.aim == Aim::Move) {
        if let Some(it) = history.displacements.get(&eviction.id) {
            let step = Move { eviction, from: it.node, to: it.to, round };
            moves.entry(it.original).or_default().push(step);
        }
    }
    let last_round = run.cycles.len();
    let mut futile_rounds = Vec::new();
    moves.retain(|_, moves| {
        let known = futile_rounds.len();
        let recent =
            (1..moves.len()).filter(|last| moves[*last].round + RECENT_ROUNDS > last_round);
        let futile = recent.filter(|last| is_futile(run, &moves[..=*last]));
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
fn is_futile(run: &Simulation, moves: &[Move]) -> bool {
    let nodes_in_use = |after: &Move| run.cycles[after.round - 1].nodes_in_use;
    match moves {
        [.., Move { to: None, .. }] => false,
        [.., last] if moves.iter().any(|earlier| Some(earlier.from) == last.to) => true,
        [.., earlier, _, last] => nodes_in_use(last) >= nodes_in_use(earlier),
        _ => false,
    }
}
