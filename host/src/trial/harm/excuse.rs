//! Marks the harms that the run without the subject has too.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Harm, Weight};
use crate::simulation::log::Cause;
use crate::trial::FindingKind;

type Key<'a> = (FindingKind, &'a str, Option<&'a str>);

fn key(harm: &Harm) -> Key<'_> {
    (harm.kind, &harm.owner, harm.pod.as_deref())
}

fn hit(harms: &[Harm]) -> Vec<Key<'_>> {
    let is_comparable = |harm: &&Harm| {
        use FindingKind::{NotModelled, Refused};
        harm.weight != Weight::Prior && !matches!(harm.kind, Refused | NotModelled)
    };
    harms.iter().filter(is_comparable).map(key).unique().collect()
}

/// Replicas stand in for each other, so it does not matter which of them a run hits. Where the
/// subject's run hits more of them, the surplus is its doing. What a step does is never excused
/// altogether, since the scenario was asked about too.
pub(in crate::trial) fn excuse(harms: &mut [Harm], baseline: &[Harm]) {
    let (with, without) = (hit(harms), hit(baseline));
    let (in_with, mut excused): (FxHashSet<_>, FxHashSet<_>) =
        (with.iter().copied().collect(), without.iter().copied().collect());
    let mut spare = FxHashMap::<_, usize>::default();
    for key @ (kind, owner, _) in &without {
        *spare.entry((*kind, *owner)).or_default() += usize::from(!in_with.contains(key));
    }
    for key @ (kind, owner, _) in with {
        let Some(spare) = spare.get_mut(&(kind, owner)) else { continue };
        // Which and how many replicas a loop has caught by the last rounds is down to chance.
        if kind == FindingKind::EvictionLoop {
            excused.insert(key);
        } else if *spare > 0 && excused.insert(key) {
            *spare -= 1;
        }
    }
    let places = harms.iter().positions(|harm| excused.contains(&key(harm))).collect_vec();
    for place in places {
        let harm = &mut harms[place];
        harm.weight = match (harm.origin, harm.weight) {
            (Cause::Step(_), Weight::Usual) => Weight::AlsoWithout,
            (Cause::Step(_), weight) => weight,
            _ => Weight::Prior,
        };
    }
}
