//! The parts of the SDK that need no host.

use std::collections::BTreeSet;

use kubetrial_guest::prelude::*;

#[test]
fn node_sets_agree_with_plain_sets() {
    let samples: [&[u32]; 5] = [&[], &[0], &[63, 64], &[0, 5, 64, 127, 128], &[5, 63, 700]];
    let set = |ids: &[u32]| ids.iter().copied().map(Node::from_id).collect::<NodeSet>();
    let plain = |ids: &[u32]| ids.iter().copied().collect::<BTreeSet<_>>();
    for (left, right) in samples.iter().flat_map(|left| samples.map(|right| (*left, right))) {
        let (a, b, x, y) = (set(left), set(right), plain(left), plain(right));
        assert_eq!(a.intersects(&b), !x.is_disjoint(&y));
        for (found, expected) in [(&a & &b, &x & &y), (&a | &b, &x | &y), (&a - &b, &x - &y)] {
            let ids = Vec::from_iter(expected);
            assert_eq!(found.iter().map(Node::id).collect::<Vec<_>>(), ids);
            assert_eq!((found.len(), found.is_empty()), (ids.len(), ids.is_empty()));
            assert_eq!(found, set(&ids), "words of zero at the end make no difference");
            assert!((0..800).all(|id| found.contains(Node::from_id(id)) == ids.contains(&id)));
        }
    }
}

#[test]
fn a_batch_keeps_every_answer_however_many_differ() {
    let reason = |place: usize| format!("reason {}", place * 7 % 90);
    let status = |place: usize| match place % 4 {
        0 => Status::SUCCESS,
        1 => Status::unschedulable(reason(place / 8)),
        2 => Status::unresolvable(reason(place / 8)),
        _ => Status::unschedulable(reason(place / 8)).with_reason("and more"),
    };
    let statuses: Statuses = (0..1000).map(status).collect();
    assert!(statuses.iter().cloned().eq((0..1000).map(status)));

    let verdict = |place: usize| match place % 3 {
        0 => Verdict::Allow,
        _ => Verdict::keep(reason(place / 6)),
    };
    let verdicts: Verdicts = (0..1000).map(verdict).collect();
    assert!((0..1000).all(|place| verdicts.at(place) == verdict(place)));
}
