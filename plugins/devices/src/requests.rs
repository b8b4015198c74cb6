//! What the unallocated claims of a pod ask for, with their classes looked up.

use kubetrial_guest::prelude::*;
use kubetrial_guest::values::{Effect, Taint};

use crate::objects::{Ask, CLASS, Class, DeviceClaim};
use crate::selectors::{SelectorId, Selectors};

/// Pods of one template ask for the same, so they share one of these.
pub struct Requests {
    pub claims: Vec<DeviceClaim>,
    pub all: Vec<Request>,
    /// By node: the inventory's revision when it was searched, and its score if it would do.
    pub answers: Vec<(u32, Option<u32>)>,
}

pub struct Request {
    /// A place in `claims`.
    pub claim: usize,
    /// By preference.
    pub alternatives: Vec<Alternative>,
    pub is_ranked: bool,
}

pub struct Alternative {
    /// `request` or `request/subrequest`.
    pub name: String,
    pub ask: Ask,
    /// Its class's, and then its own.
    pub selectors: Vec<SelectorId>,
    /// The places of those among its claim's constraints that it is under.
    pub constraints: Vec<usize>,
}

impl Requests {
    /// The inner error is for a pod that no node will do for.
    pub fn new(
        handle: &Handle,
        claims: Vec<DeviceClaim>,
        selectors: &mut Selectors,
    ) -> Result<Result<Self, Status>> {
        let mut all = Vec::new();
        for (place, claim) in claims.iter().enumerate() {
            for request in &claim.requests {
                let exact = request.exactly.iter().map(|ask| (request.name.clone(), ask));
                let ranked = request.first_available.iter();
                let ranked = ranked.map(|ask| (format!("{}/{}", request.name, ask.name), ask));
                let mut alternatives = Vec::new();
                for (name, ask) in exact.chain(ranked) {
                    let class_name = &ask.device_class_name;
                    let Some(class) = handle.object::<Class>(CLASS, "", class_name)? else {
                        let why =
                            format!("request {name}: device class {class_name} does not exist");
                        return Ok(Err(Status::unresolvable(why)));
                    };
                    let written = class.spec.selectors.iter().chain(&ask.selectors);
                    let is_under = |constraint: &usize| {
                        let named = &claim.constraints[*constraint].requests;
                        named.is_empty() || named.contains(&request.name) || named.contains(&name)
                    };
                    alternatives.push(Alternative {
                        selectors: written.map(|it| selectors.add(&it.cel.expression)).collect(),
                        constraints: (0..claim.constraints.len()).filter(is_under).collect(),
                        ask: ask.clone(),
                        name,
                    });
                }
                all.push(Request {
                    claim: place,
                    alternatives,
                    is_ranked: request.exactly.is_none(),
                });
            }
        }
        Ok(Ok(Self { claims, all, answers: vec![(0, None); handle.node_count()] }))
    }
}

impl Ask {
    pub fn tolerates(&self, taint: &Taint) -> bool {
        let effect = taint.effect.to_string();
        !matches!(taint.effect, Effect::NoSchedule | Effect::NoExecute)
            || self.tolerations.iter().any(|it| {
                (it.effect.is_empty() || it.effect == effect)
                    && (it.key.is_empty() || it.key == taint.key)
                    && (it.operator == "Exists" || it.value == taint.value)
            })
    }
}
