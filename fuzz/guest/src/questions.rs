//! Calls to the host, with arguments from the tape.

use crate::bindings::kubetrial::plugin::{cluster, evictor, matching, objects, scheduling};
use crate::tape::{amount, byte, candidate, id, list, maybe, node_set, text};

pub fn ask() {
    for _ in 0..byte() % 3 {
        ask_one();
    }
}

fn ask_one() {
    match byte() % 40 {
        0 => _ = cluster::pod_column(&text(), amount().cast_unsigned()),
        1 => _ = cluster::node_column(&text(), amount().cast_unsigned()),
        2 => _ = cluster::pod_field(id(), &text()),
        3 => _ = cluster::node_field(id(), &text()),
        4 => _ = cluster::pods_on(&list(id)),
        5 => _ = cluster::replicas(&list(id)),
        6 => _ = cluster::select_pods(&text(), maybe(text).as_deref()),
        7 => _ = cluster::pods_match(&text(), &list(id)),
        8 => _ = cluster::budgets_of(id()),
        9 => _ = cluster::amount_of(&text(), &text()),
        10 => _ = matching::untolerated_taints(id(), id()),
        11 => _ = matching::tolerates(id(), &text(), &text(), &text()),
        12 => _ = matching::nodes_matching(&text()),
        13 => _ = matching::node_fit(id(), id()),
        14 => _ = matching::fits_any_node(id(), &node_set()),
        15 => _ = matching::fits_any_other_node(id(), &node_set()),
        16 => _ = matching::term_matches(id(), id(), id()),
        17 => _ = (matching::affinity_holders(id()), matching::affinity_summary(id())),
        18 => _ = matching::affinity_among(id(), &list(id)),
        19 => _ = matching::count_by_domain(&text(), &text(), &text(), &node_set()),
        20 => _ = (objects::pod_object(id()), objects::services_of(id())),
        21 => _ = objects::find_object(&text(), &text(), &text()),
        22 => _ = objects::list_objects(&text(), maybe(text).as_deref(), &text()),
        23 => _ = evictor::filter(&list(id)),
        24 => _ = evictor::pre_eviction_filter(&list(id)),
        25 | 26 => _ = evictor::evict(id(), &text(), &text()),
        27 => evictor::remark(id(), &text()),
        28 => scheduling::publish_state(&text(), &list(byte)),
        29 => _ = scheduling::read_published_state(&text(), &text()),
        30 | 31 => _ = scheduling::what_if(id(), &list(id), &list(id)),
        32 => _ = scheduling::consult_extenders(&list(candidate)),
        33 => _ = scheduling::allow_waiting(id()),
        34 => _ = scheduling::reject_waiting(id(), &text()),
        35 => _ = scheduling::nominated_pods(maybe(id)),
        36 => scheduling::activate(&list(id)),
        37 => scheduling::not_modelled(id(), &text()),
        38 => _ = scheduling::unscheduled_pods(),
        _ => _ = cluster::select_nodes(&text()),
    }
}
