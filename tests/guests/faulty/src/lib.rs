//! Plugins that each have one fault which only some clusters show, and a few that have none.

mod descheduling;
mod scheduling;

use kubetrial_guest::prelude::*;

use self::descheduling::*;
use self::scheduling::*;

const NOTHING: Declarations = Declarations::new();

kubetrial_guest::export!(
    Ages: Deschedule,
    Restless: Deschedule,
    Restarter: Deschedule,
    Pushy: Deschedule,
    Hasty: Deschedule,
    Idle: Deschedule,
    Shares: Score,
    Hangs: Filter,
    Generous: Score,
    Racked: Filter,
    Words: Filter,
    Bully: PostFilter,
    Vain: PreFilter,
    Slots: Filter + Reserve,
    Ranks: Score,
    Batches: Filter,
    Tiers: Filter { declares: NOTHING.reads(&[PodField::Namespace]) },
    Crowds: Filter { name: "IgnoresPods", declares: NOTHING.ignores_other_pods() },
    Crowds: Filter { name: "WithoutHints", declares: NOTHING.queueing_hints(&[]) },
    Crowds: Filter { name: "OnlyForPorts", declares: NOTHING.only_for(PodsWith::HostPorts) },
    Crowds: Filter + FilterNeeds { name: "NeedsMuch" },
    Crowds: Filter { declares: NOTHING.reads(&[]).queueing_hints(&[QueueingHint::PodLeftNode]) },
    Dice: Filter,
    Headroom: Score,
    Open: Filter,
);
