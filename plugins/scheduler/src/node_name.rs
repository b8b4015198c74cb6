//! NodeName.

use kubetrial_guest::prelude::*;

use crate::common::skip_if;

/// Keeps a pod that names a node off all others.
#[derive(Deserialize, JsonSchema)]
pub struct NodeName;

impl PreFilter for NodeName {
    fn pre_filter(&mut self, _: &Handle, pod: Pod) -> Result<PreFilterResult> {
        skip_if(pod.node().is_none())
    }
}

impl Filter for NodeName {
    fn filter(&mut self, _: &Handle, pod: Pod, node: Node) -> Result<Status> {
        Ok(match pod.node() {
            Some(named) if named != node => {
                Status::unresolvable("node(s) didn't match the requested node name")
            }
            _ => Status::SUCCESS,
        })
    }
}
