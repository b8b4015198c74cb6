//! Every field of a pod and of a node.

use std::time::{Duration, SystemTime};

use kubetrial_guest::prelude::*;
use kubetrial_guest::values::{Role, TermKind};

/// So many minutes into 2026.
pub fn minute(minutes: u64) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_secs(1_767_225_600 + 60 * minutes)
}

pub fn numbers_of_web(pod: Pod, home: Node) -> Result<()> {
    assert_eq!([pod.to_string(), pod.uid()], ["shop/web-0", "uid-web-0"]);
    assert_eq!((pod.node(), pod.priority()), (Some(home), Some(7)));
    assert_eq!([pod.created(), pod.started()], [0, 1].map(minute).map(Some));
    assert_eq!(pod.age(), Some(Duration::from_hours(1)));
    assert!(pod.is_ready() && pod.has_local_storage() && pod.has_annotation("team"));
    assert!(!(pod.is_removed() || pod.is_terminating() || pod.is_finished() || pod.is_daemon()));
    assert_eq!([pod.restarts(), pod.init_restarts(), pod.gate_count()], [3, 1, 0]);
    assert_eq!([pod.owner_count(), pod.claim_count(), pod.resource_claim_count()], [1; 3]);
    assert_eq!([pod.host_port_count(), pod.pod_affinity_terms()], [1; 2]);
    assert_eq!(pod.required_anti_affinity_terms(), 1);
    let (cpu, memory) = (Resource::CPU, Resource::MEMORY);
    assert_eq!([pod.request(cpu), pod.held(cpu), pod.request(memory)], [500, 600, 0]);
    assert_eq!(pod.scored(memory), 200 << 20);
    assert_eq!([pod.usage(cpu), pod.usage(memory)], [Some(250), None]);
    assert_eq!(PodNumber::Priority.column().get(pod), Some(7));
    assert_eq!(pod.field::<i64>("restarts")?, 3);
    assert!(pod.field::<i64>("no-such-field").is_err());
    Ok(())
}

pub fn spec_of_web(pod: Pod) {
    assert_eq!([&*pod.namespace(), &*pod.scheduler_name()], ["shop", "default-scheduler"]);
    assert_eq!((pod.qos_class(), pod.may_preempt()), (QosClass::Burstable, false));
    assert_eq!([pod.labels().get("app"), pod.annotations().get("team")], ["web", "shop"].map(Some));
    let owner = &pod.owners()[0];
    assert_eq!([&owner.api_version, &owner.kind, &owner.name], ["apps/v1", "ReplicaSet", "web"]);
    assert!(owner.controller && owner.uid == "uid-web");
    let spot = &pod.tolerations()[0];
    assert_eq!([&spot.key, &spot.operator, &spot.effect], ["spot", "Exists", "NoExecute"]);

    let affinity = pod.node_affinity();
    assert_eq!(affinity.node_selector.as_ref().and_then(|it| it.get("zone")), Some("east"));
    assert!(affinity.declared && affinity.required.is_none());
    assert_eq!(affinity.preferred[0].weight, 3);
    assert_eq!(affinity.preferred[0].preference.match_expressions[0].values, ["west"]);
    let term = &pod.pod_affinity()[0];
    assert_eq!((term.kind, &*term.topology_key), (TermKind::RequiredAntiAffinity, "zone"));
    assert_eq!(term.label_selector.as_ref().and_then(|it| it.match_labels.get("app")), Some("web"));
    let spread = &pod.spread()[0];
    assert_eq!((spread.max_skew, &*spread.when_unsatisfiable), (2, "ScheduleAnyway"));

    let containers = pod.containers();
    let containers: Vec<_> = containers.iter().map(|it| (&*it.name, &*it.image, it.role)).collect();
    assert_eq!(containers, [("web", "web:1", Role::Main), ("setup", "setup:1", Role::Init)]);
    let port = &pod.host_ports()[0];
    assert_eq!((port.host_port, &*port.protocol), (8080, "TCP"));
    assert_eq!(*pod.resources(), [Resource::CPU]);
    assert_eq!([&pod.claims()[0], &pod.ephemeral_claims()[0]], ["data", "web-0-cache"]);
}

pub fn status_of_web(pod: Pod) {
    assert_eq!(pod.phase(), Phase::Running);
    let [main, init] = &pod.states().containers[..] else { panic!("two containers have a state") };
    assert_eq!(main.waiting.as_ref().map(|it| &*it.reason), Some("CrashLoopBackOff"));
    assert_eq!((init.role, init.restart_count), (Role::Init, 1));
    assert_eq!(init.terminated.as_ref().map(|it| (&*it.reason, it.exit_code)), Some(("Error", 2)));
    let ready = &pod.conditions()[0];
    assert_eq!([&ready.kind, &ready.status], ["Ready", "True"]);
    assert_eq!(ready.last_transition(), Some(minute(2)));
}

pub fn of_nodes([a, b, c]: [Node; 3]) -> Result<()> {
    let (cpu, gpu) = (Resource::CPU, Resource::named("example.com/gpu"));
    assert_eq!([a.name(), a.uid()], ["a", "uid-a"]);
    assert_eq!([a.created(), b.created()], [Some(minute(0)), None]);
    assert!(a.is_ready() && !a.is_unschedulable() && b.is_unschedulable());
    assert!(a.offers(gpu) && !b.offers(gpu));
    assert_eq!([a.allocatable(cpu), a.capacity(cpu)], [4000, 5000]);
    assert_eq!([a.requested(cpu), a.held(cpu), a.scored(cpu)], [500, 600, 600]);
    assert_eq!(c.requested(Resource::PODS), 2);
    assert_eq!([a.usage(cpu), b.usage(cpu)], [Some(900), None]);
    assert_eq!(NodeNumber::Allocatable(cpu).column().as_slice(), [4000, 1000, 4000]);
    assert_eq!([a.label("zone").as_deref(), a.label("rack").as_deref()], [Some("east"), None]);
    assert_eq!([b.labels().get("zone"), a.annotations().get("rack")], ["west", "r1"].map(Some));
    assert_eq!(b.taints()[0].to_string(), "dedicated=db:NoSchedule");
    assert_eq!(a.conditions()[0].reason, "KubeletReady");
    assert_ne!(a.class(NodeValue::Taints), b.class(NodeValue::Taints));
    assert_eq!(b.field::<String>("label:zone")?, "west");
    Ok(())
}
