//! `kubetrial:testing/script`, which only the bundled fake can import.

use std::rc::Rc;

use wasmtime::Result;

use crate::sandbox::meter::Charge;
use crate::sandbox::script::wire::{Action, Chain, Host, Reaction};
use crate::sandbox::script::{Access, Caller, Scripted};
use crate::sandbox::state::{Context, State};
use crate::sandbox::{FailureKind, Point};

fn scripted(context: &Context) -> Result<&Scripted> {
    context.scripted.as_ref().ok_or_else(|| FailureKind::Denied.stop("is not a test's fake"))
}

impl State {
    fn access(&mut self) -> Result<Access> {
        self.enter()?;
        Ok(Access { context: Rc::clone(&self.context), point: self.point })
    }

    fn point_of(&self, action: &Action) -> Result<Point> {
        self.pods(action.pods.iter().copied().chain(action.pod).collect())?;
        self.nodes(action.nodes.iter().copied().chain(action.node).collect())?;
        (self.point.filter(|point| point.interface() == action.point))
            .ok_or_else(|| FailureKind::Invalid.stop(format!("is not at {}", action.point)))
    }
}

impl Host for State {
    fn built(&mut self, args: String) -> Result<Result<(), String>> {
        let (access, args) = (self.access()?, serde_json::from_str(&args)?);
        let fake = scripted(&access.context)?;
        let checked = fake.script.check_args(&args);
        if checked.is_ok() && fake.args.set(args).is_ok() {
            self.apart(Charge::Excused, || fake.script.built(&access));
        }
        Ok(checked)
    }

    fn observe(&mut self, action: Action) -> Result<Option<Chain>> {
        let (access, point) = (self.access()?, self.point_of(&action)?);
        let cluster = access.world().cluster();
        let caller = Caller { plugin: access.plugin(), point, action: &action, cluster: &cluster };
        Ok(scripted(&access.context)?.script.observe(&caller, &mut self.chain_revision))
    }

    fn call_back(&mut self, closure: u32, action: Action) -> Result<Reaction> {
        let access = self.access()?;
        self.point_of(&action)?;
        let script = &scripted(&access.context)?.script;
        Ok(self.apart(Charge::Excused, || script.call_back(&access, closure, &action)))
    }
}
