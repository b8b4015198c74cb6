//! PodTopologySpread.

mod constraint;
mod defaults;
mod filter;
mod score;

use std::rc::Rc;

use kubetrial_guest::prelude::*;

use crate::common::memo::{Current, Memo};
use constraint::{Constraints, Strictness};
use defaults::Defaults;
use filter::Skews;

pub struct PodTopologySpread {
    defaults: Defaults,
    hard: Memo<Rc<Constraints>>,
    soft: Memo<Rc<Constraints>>,
    /// What PreFilter counted for the pod being scheduled. A what-if leaves this alone, and keeps
    /// its differences in the state.
    counted: Option<(Pod, Skews)>,
    /// For a profile that has Filter without PreFilter.
    recounted: Current<Skews>,
}

impl Plugin for PodTopologySpread {
    const DESCRIPTION: &str = "Spreads pods over zones, nodes or other domains.";
    type Args = defaults::Args;

    fn new(args: Self::Args, _: &Handle) -> Result<Self> {
        Ok(Self {
            defaults: Defaults::new(args)?,
            hard: Memo::default(),
            soft: Memo::default(),
            counted: None,
            recounted: Current::default(),
        })
    }
}

impl PodTopologySpread {
    /// The pod's constraints of one kind, unless it has none.
    fn constraints(
        &mut self,
        handle: &Handle,
        pod: Pod,
        strictness: Strictness,
    ) -> Option<Rc<Constraints>> {
        const FIELDS: [PodValue; 4] =
            [PodValue::Spread, PodValue::Namespace, PodValue::Labels, PodValue::Owners];
        let own = pod.spread();
        let listed = if own.is_empty() { self.defaults.constraints() } else { &own };
        if !listed.iter().any(|constraint| strictness.is_that_of(constraint)) {
            return None;
        }
        let memo = match strictness {
            Strictness::Hard => &mut self.hard,
            Strictness::Soft => &mut self.soft,
        };
        let constraints = memo.get(pod, &FIELDS, || {
            Rc::new(match &*own {
                [] => self.defaults.of(handle, pod, strictness),
                own => Constraints::new(handle, pod, own, strictness),
            })
        });
        (!constraints.list.is_empty()).then(|| Rc::clone(constraints))
    }
}

impl WatchNodes for PodTopologySpread {
    fn on_nodes(&mut self, _: &Handle, _: &[Node]) -> Result<()> {
        (self.hard, self.soft, self.counted, self.recounted) = Default::default();
        Ok(())
    }
}
