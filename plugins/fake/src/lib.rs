//! The scriptable fake: a reactor chain that runs in the sandbox, built from what a test wrote.

mod wire;

use kubetrial_guest::Error;
use kubetrial_guest::prelude::*;
use kubetrial_guest::reactor::{Action, Chain, React, Reaction};

use wire::script;

struct Fake(Chain);

impl Plugin for Fake {
    const DESCRIPTION: &str = "Does what a test's reactors say.";
    type Args = serde_json::Value;

    fn new(args: Self::Args, _: &Handle) -> Result<Self> {
        script::built(&args.to_string()).map_err(Error::msg)?;
        Ok(Self(Chain::new()))
    }
}

impl React for Fake {
    fn react(&mut self, action: &Action<'_>) -> Reaction {
        match script::observe(&wire::action(action)).map(wire::chain) {
            Some(Ok(chain)) => self.0 = chain,
            Some(Err(error)) => return error.into(),
            None => {}
        }
        self.0.react(action)
    }
}

kubetrial_guest::export!(
    Fake: Deschedule
        + Balance
        + EvictorFilter
        + PreEvictionFilter
        + PreEnqueue
        + QueueSort
        + PreFilter
        + PreFilterExtensions
        + Filter
        + PostFilter
        + PreScore
        + Score
        + Reserve
        + Permit
        + PreBind
        + Bind
        + PostBind
);
