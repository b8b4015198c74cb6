//! A plugin that is only about pods with volumes.

use kubetrial_guest::prelude::*;

use super::say;

const KIND: &str = "PersistentVolumeClaim";

/// Binds a pod's first claim to the volume `spare`, and says which other bindings it gets.
#[derive(Deserialize, JsonSchema)]
pub struct Binder;

impl Reserve for Binder {
    fn reserve(&mut self, handle: &Handle, pod: Pod, _: Node) -> Result<Status> {
        let claim = &pod.claims()[0];
        let lacks = [handle.dump_lacks(KIND, "default", "lost"), handle.dump_lacks_any(KIND)];
        let answers = [
            handle.bind_volume(claim, "spare"),
            handle.provision_volume(claim, None),
            handle.reserve_claim(claim),
            handle.deallocate_claim(claim),
        ];
        let (minor, bound) = (handle.kubernetes_minor_version(), answers.map(|it| it.is_ok()));
        say(handle, format!("{} on 1.{minor}: lacks {lacks:?}, bound {bound:?}", pod.name()));
        Ok(Status::SUCCESS)
    }

    fn unreserve(&mut self, _: &Handle, _: Pod, _: Node) {}
}
