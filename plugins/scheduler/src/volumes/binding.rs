//! VolumeBinding.

use kubetrial_guest::prelude::*;

use super::{Object, Reach, VolumeFilter, claims, ephemeral_claims, volume};
use crate::common::{check, filter_as_batch};
use crate::resources::{Corner, check_shape};

/// These concern claims that are not bound yet, and so are checked but have no effect.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Args {
    bind_timeout_seconds: i64,
    shape: Vec<Corner>,
}

pub struct VolumeBinding(VolumeFilter);

impl Plugin for VolumeBinding {
    const DESCRIPTION: &str = "Keeps pods within the node affinity of their bound volumes.";
    type Args = Args;

    fn new(args: Args, _: &Handle) -> Result<Self> {
        check::in_range(&"bindTimeoutSeconds", args.bind_timeout_seconds, 0, i64::MAX)?;
        check_shape("shape", &args.shape)?;
        Ok(Self(VolumeFilter::new(reach, "node(s) didn't match PersistentVolume's node affinity")))
    }
}

fn reach(handle: &Handle, pod: Pod) -> Result<Reach> {
    let mut reach = Reach::Anywhere;
    let named = claims(handle, pod, &pod.claims());
    for claim in named.into_iter().chain(ephemeral_claims(handle, pod)) {
        if let Some(trouble) = trouble_with(&claim) {
            let reason = format!("persistentvolumeclaim {:?} {trouble}", claim.metadata.name);
            return Ok(Reach::Nowhere(Status::unresolvable(reason)));
        }
        let volume = volume(handle, pod, &claim);
        let Some(mut required) = volume.and_then(|it| it.spec.node_affinity.required) else {
            continue;
        };
        // kube-scheduler matches a volume against labels alone, so any requirement on a field holds.
        let terms = &mut required.node_selector_terms;
        if terms.iter().any(|it| it.match_expressions.is_empty() && !it.match_fields.is_empty()) {
            continue;
        }
        terms.iter_mut().for_each(|term| term.match_fields.clear());
        reach.narrow(handle.nodes_matching(&required)?);
    }
    Ok(reach)
}

/// Why no pod can use a claim.
fn trouble_with(claim: &Object) -> Option<String> {
    if claim.status.phase == "Lost" {
        return Some(format!(
            "bound to non-existent persistentvolume {:?}",
            claim.spec.volume_name
        ));
    }
    claim.metadata.deletion_timestamp.as_ref().map(|_| "is being deleted".into())
}

impl PreFilter for VolumeBinding {
    fn pre_filter(&mut self, handle: &Handle, pod: Pod) -> Result<PreFilterResult> {
        self.0.pre_filter(handle, pod)
    }
}

impl Filter for VolumeBinding {
    filter_as_batch!();

    fn filter_nodes(&mut self, handle: &Handle, pod: Pod, nodes: &[Node]) -> Result<Statuses> {
        self.0.filter(handle, pod, nodes)
    }
}
