//! DefaultBinder.

use kubetrial_guest::prelude::*;

/// Binds every pod to the node that was chosen for it.
#[derive(Deserialize, JsonSchema)]
pub struct DefaultBinder;

impl Bind for DefaultBinder {
    fn bind(&mut self, _: &Handle, _: Pod, _: Node) -> Result<Status> {
        Ok(Status::SUCCESS)
    }
}
