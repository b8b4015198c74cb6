//! Plugins that are told of changes, and that report what the host shows them.

use std::collections::BTreeSet;

use kubetrial_guest::prelude::*;
use kubetrial_guest::{ObjectName, ResourceList};

use super::say;

/// Logs each event, and panics if its own counts or its cached columns ever disagree with the host.
#[derive(Default, Deserialize, JsonSchema)]
pub struct Watcher {
    #[serde(skip)]
    placed: BTreeSet<(Node, Pod)>,
}

impl WatchPods for Watcher {
    fn on_pod(&mut self, handle: &Handle, pod: Pod, event: PodEvent) -> Result<()> {
        match event {
            PodEvent::Placed(node) => {
                assert!(self.placed.insert((node, pod)));
                say(handle, format!("{} on {node}", pod.name()));
            }
            PodEvent::Left(node) => {
                assert!(self.placed.remove(&(node, pod)));
                say(handle, format!("{} off {node}", pod.name()));
            }
            PodEvent::Changed => {}
            event => say(handle, format!("{} {event:?}", pod.name())),
        }
        Ok(())
    }
}

impl WatchNodes for Watcher {
    fn on_nodes(&mut self, handle: &Handle, nodes: &[Node]) -> Result<()> {
        for node in nodes {
            say(handle, format!("node {node} {}", if node.is_removed() { "gone" } else { "here" }));
        }
        Ok(())
    }
}

impl WatchObjects for Watcher {
    fn on_object(&mut self, handle: &Handle, object: &ObjectName) -> Result<()> {
        say(handle, format!("{} {}/{}", object.kind, object.namespace, object.name));
        Ok(())
    }
}

impl Filter for Watcher {
    fn filter(&mut self, handle: &Handle, _: Pod, node: Node) -> Result<Status> {
        let booked: Vec<_> = self.placed.iter().filter(|it| it.0 == node).map(|it| it.1).collect();
        assert_eq!([&booked, &node.pods()], [&handle.pods_on(&[node]); 2]);
        let (zones, zone) = (handle.topology("zone"), node.field::<Option<String>>("label:zone")?);
        assert_eq!(zones.domain_of(node).map(|it| zones.value(it)).as_deref(), zone.as_deref());
        assert_eq!(node.labels().get("zone"), zone.as_deref());
        assert_eq!(node.allocatable(Resource::CPU), node.field::<i64>("allocatable:cpu")?);
        Ok(Status::SUCCESS)
    }
}

/// Logs what might tell a trial from a live run, and what is measured.
#[derive(Deserialize, JsonSchema)]
pub struct Observer {
    #[serde(default)]
    amounts: ResourceList,
}

impl Filter for Observer {
    fn filter(&mut self, handle: &Handle, pod: Pod, node: Node) -> Result<Status> {
        let now = handle.now().duration_since(std::time::UNIX_EPOCH)?;
        say(handle, format!("id {}, fraction {}", handle.instance_id(), now.subsec_nanos()));
        say(handle, format!("uid {}", pod.uid()));
        let (cpu, sampled) = (Resource::CPU, node.usage_time().map(|it| handle.since(it)));
        let usage = [node.usage(cpu), node.usage_average(cpu), node.usage_deviation(cpu)];
        say(handle, format!("{node} uses {usage:?} as of {sampled:?} ago"));
        let resources = pod.container_resources();
        let limits: Vec<_> = resources.containers.iter().map(|it| &it.limits).collect();
        say(handle, format!("limits {limits:?}, args {:?}", Vec::from_iter(self.amounts.iter())));
        let (targets, holders) = handle.affinity_among(pod, &node.pods());
        let count =
            |terms: &[kubetrial_guest::TermPods]| terms.iter().flat_map(|it| &it.pods).count();
        say(handle, format!("{node} has ties {} and {}", count(&targets), count(&holders)));
        Ok(Status::SUCCESS)
    }
}
