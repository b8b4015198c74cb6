//! The test behind a fake, as the sandbox sees it.

use std::any::Any;
use std::cell::OnceCell;
use std::fmt::Debug;
use std::rc::Rc;
use std::sync::Arc;

use serde_json::Value;

pub(crate) use super::bindings::testing::kubetrial::testing::script as wire;
use super::state::Context;
use super::{LogLevel, Point, Services, World};
use crate::Cluster;

/// Behind the import `kubetrial:testing/script`. Ids are checked before they get here.
pub(crate) trait Script: Any + Debug + Send + Sync {
    fn check_args(&self, args: &Value) -> Result<(), String>;
    /// Called for a configured plugin's first instance alone.
    fn built(&self, access: &Access);
    /// Gives the chain if it has changed since the revision that the instance has.
    fn observe(&self, caller: &Caller<'_>, known: &mut Option<usize>) -> Option<wire::Chain>;
    fn call_back(&self, access: &Access, closure: u32, action: &wire::Action) -> wire::Reaction;
}

/// An action, and the fake that it was put to.
pub(crate) struct Caller<'a> {
    pub plugin: &'a str,
    pub point: Point,
    pub action: &'a wire::Action,
    pub cluster: &'a Cluster,
}

/// What all instances of one configured fake share.
pub(super) struct Scripted {
    pub script: Arc<dyn Script>,
    /// As the guest received them.
    pub args: OnceCell<Value>,
}

/// What a closure in the test can reach while the fake waits for it.
pub(crate) struct Access {
    pub(super) context: Rc<Context>,
    /// None while the fake is being built.
    pub point: Option<Point>,
}

impl Access {
    pub(crate) fn plugin(&self) -> &str {
        &self.context.name
    }

    pub(crate) fn instance_id(&self) -> &str {
        &self.context.instance_id
    }

    pub(crate) fn world(&self) -> &World {
        &self.context.world
    }

    pub(crate) fn services(&self) -> &Services {
        &self.context.services
    }

    pub(crate) fn args(&self) -> &Value {
        self.context.scripted.as_ref().and_then(|fake| fake.args.get()).unwrap_or(&Value::Null)
    }

    pub(crate) fn log(&self, message: &str) {
        self.context.log(LogLevel::Info, message);
    }
}
