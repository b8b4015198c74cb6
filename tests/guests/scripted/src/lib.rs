//! A reactor chain whose closures are compiled into the component.

use kubetrial_guest::prelude::*;
use kubetrial_guest::reactor::{Action, Chain, Point, React, Reaction, Reactor};

struct Scripted(Chain);

impl Plugin for Scripted {
    type Args = NoArgs;

    fn new(_: NoArgs, _: &Handle) -> Result<Self> {
        let needs_three_nodes = Reactor::new(|action| match action.nodes().len() {
            few @ ..3 => Reaction::fail(format!("only {few} nodes")),
            _ => Reaction::NotHandled,
        });
        let keeps_first_replicas = Reactor::new(|action| match action.pod() {
            Some(pod) if pod.name().ends_with("-0") => Reaction::reject("is the first replica"),
            _ => Reaction::Pass,
        });
        let mut asked = 0;
        let likes_later_nodes = Reactor::new(move |_| {
            asked += 1;
            Reaction::Score(asked)
        });
        let chain = Chain::new()
            .on(Point::Deschedule, needs_three_nodes)
            .on(Point::Deschedule, Reactor::evict_matching("app=web")?)
            .on(Point::EvictorFilter, keeps_first_replicas)
            .on(Point::Score, likes_later_nodes)
            .on_any(Reactor::log("fell through"));
        Ok(Self(chain))
    }
}

impl React for Scripted {
    fn react(&mut self, action: &Action<'_>) -> Reaction {
        self.0.react(action)
    }
}

kubetrial_guest::export!(Scripted: Deschedule + Balance + EvictorFilter + Score);
