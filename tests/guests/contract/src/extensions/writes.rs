//! Plugins that write, publish and wake.

use kubetrial_guest::EventType;
use kubetrial_guest::prelude::*;

use super::say;

const KIND: &str = "Door.example.com";
const KEY: &str = "example.com/seat";

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct DoorStatus {
    open: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Door {
    status: DoorStatus,
}

/// Annotates each pod that it places, and has the pod named `opener` open the door.
#[derive(Deserialize, JsonSchema)]
pub struct Writer;

impl Reserve for Writer {
    fn reserve(&mut self, handle: &Handle, pod: Pod, node: Node) -> Result<Status> {
        handle.publish_state("seat", &node.name())?;
        handle.write_state("secret", &node.name())?;
        assert_eq!(pod.current_annotations().get(KEY), None);
        if handle.may_write("Pod") {
            handle.annotate(KEY, &node.name())?;
            assert_eq!(pod.current_annotations().get(KEY), Some(&*node.name()));
            assert_eq!(pod.annotations().get(KEY), None);
        }
        Ok(Status::SUCCESS)
    }

    fn unreserve(&mut self, _: &Handle, _: Pod, _: Node) {}
}

impl PostBind for Writer {
    fn post_bind(&mut self, handle: &Handle, pod: Pod, _: Node) {
        if pod.name() == "opener" {
            _ = handle.set_status(KIND, "default", "front", &DoorStatus { open: true });
            _ = handle.record_event(pod, EventType::Normal, "Opened", "the front door");
        }
    }
}

/// Keeps out the pod named `guest` while a door is shut, and the one named `refused` at Permit.
#[derive(Deserialize, JsonSchema)]
pub struct Gatekeeper;

impl PreFilter for Gatekeeper {
    fn pre_filter(&mut self, handle: &Handle, pod: Pod) -> Result<PreFilterResult> {
        let doors = handle.objects::<Door>(KIND, None, &Selector::default())?;
        let is_shut = pod.name() == "guest" && doors.iter().any(|door| !door.status.open);
        Ok(if is_shut { Status::unresolvable("a door is shut") } else { Status::SUCCESS }.into())
    }
}

impl Permit for Gatekeeper {
    fn permit(&mut self, handle: &Handle, pod: Pod, _: Node) -> Result<Permission> {
        let read = |key| handle.read_published_state::<String>("Writer", key);
        say(handle, format!("seat {:?}, secret {:?}", read("seat")?, read("secret")?));
        Ok(match pod.name().as_str() {
            "refused" => Permission::Reject(Status::unschedulable("not this one")),
            _ => Permission::Allow,
        })
    }
}

/// Turns down the pod named `asleep` until another is bound, and may then have it tried again.
#[derive(Deserialize, JsonSchema)]
pub struct Waker {
    #[serde(default)]
    activates: bool,
    #[serde(skip)]
    is_morning: bool,
}

impl PreFilter for Waker {
    fn pre_filter(&mut self, _: &Handle, pod: Pod) -> Result<PreFilterResult> {
        let sleeps = pod.name() == "asleep" && !self.is_morning;
        Ok(if sleeps { Status::unresolvable("it sleeps") } else { Status::SUCCESS }.into())
    }
}

impl PostBind for Waker {
    fn post_bind(&mut self, handle: &Handle, _: Pod, _: Node) {
        self.is_morning = true;
        if self.activates {
            handle.activate(&handle.unscheduled_pods());
        }
    }
}
