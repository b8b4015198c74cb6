//! The WIT's `claims`.

use serde_json::{Map, Value};
use wasmtime::Result;

use crate::claims::Binding;
use crate::sandbox::bindings::wit::claims::Host;
use crate::sandbox::state::{State, bounded};
use crate::sandbox::{Grant, Point};

/// Many times what the 32 devices of a claim take.
const ALLOCATION_BYTES: usize = 64 << 10;

type Bound = Result<Result<(), String>>;

impl State {
    fn bind_claim(&mut self, claim: &str, binding: Result<Binding, String>) -> Bound {
        let scheduling = self.begin_write()?;
        Ok(self.require(&Grant::BIND_CLAIMS).and(binding).and_then(|binding| {
            use Point::{Permit, PostFilter, PreBind, Reserve};
            let (points, when): (&[_], _) = match binding {
                Binding::Deallocate => (&[PostFilter], "deallocated only at PostFilter"),
                _ => (&[Reserve, Permit, PreBind], "bound only from Reserve to PreBind"),
            };
            let scheduling =
                scheduling.filter(|_| self.point.is_some_and(|it| points.contains(&it)));
            scheduling
                .ok_or_else(|| format!("a claim can be {when}"))?
                .bind_claim(claim, binding)
                .map_err(bounded)
        }))
    }
}

fn read_allocation(json: String) -> Result<Value, String> {
    if json.len() > ALLOCATION_BYTES {
        return Err(format!("an allocation may have at most {ALLOCATION_BYTES} bytes"));
    }
    let object = serde_json::from_str::<Map<_, _>>(&json);
    object
        .map(Value::from)
        .map_err(|why| bounded(format!("the allocation is not a JSON object: {why}")))
}

impl Host for State {
    fn bind_volume(&mut self, claim: String, volume: String) -> Bound {
        self.bind_claim(&claim, Ok(Binding::Volume(volume)))
    }

    fn provision_volume(&mut self, claim: String, capacity: Option<(String, String)>) -> Bound {
        self.bind_claim(&claim, Ok(Binding::Provision(capacity)))
    }

    fn reserve_claim(&mut self, claim: String, allocation: Option<String>) -> Bound {
        self.bind_claim(&claim, allocation.map(read_allocation).transpose().map(Binding::Reserve))
    }

    fn deallocate_claim(&mut self, claim: String) -> Bound {
        self.bind_claim(&claim, Ok(Binding::Deallocate))
    }
}
