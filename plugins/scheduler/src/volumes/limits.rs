//! NodeVolumeLimits.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use kubetrial_guest::prelude::*;
use kubetrial_guest::values::ObjectMeta;
use kubetrial_guest::{ObjectName, ReadCause, ReadError};

use super::Found;
use super::objects::*;
use crate::common::{filter_as_batch, skip_if};

const CSI_NODE: &str = "CSINode";
const ATTACHMENT: &str = "VolumeAttachment";

objects! {
    struct CsiNode {
        spec: CsiNodeSpec,
    }

    struct CsiNodeSpec {
        drivers: Vec<NodeDriver>,
    }

    struct NodeDriver {
        name: String,
        allocatable: Allocatable,
    }

    struct Allocatable {
        count: Option<usize>,
    }

    struct Attachment {
        metadata: ObjectMeta,
        spec: AttachmentSpec,
    }

    struct AttachmentSpec {
        node_name: String,
        source: AttachmentSource,
    }

    struct AttachmentSource {
        persistent_volume_name: String,
    }
}

/// The handles of volumes, by their driver.
type Handles = BTreeMap<String, BTreeSet<String>>;

#[derive(Default)]
struct Attached {
    /// Those that have volumes.
    pods: Vec<Pod>,
    /// The volume of each VolumeAttachment, which may outlast its pod.
    attachments: BTreeMap<String, String>,
    /// No more are attached than this. Most nodes pass by it, with no claim read.
    at_most: usize,
    attached: Option<Handles>,
    drivers: Option<Rc<CsiNode>>,
}

/// What a pod would have attached with one driver.
struct Wanted {
    driver: String,
    handles: BTreeSet<String>,
    /// Why a node must have the driver, if it must.
    if_missing: Option<Status>,
}

#[derive(Default)]
pub struct NodeVolumeLimits {
    nodes: Vec<Attached>,
    /// The node of each VolumeAttachment, once they have been listed.
    attachments: Option<BTreeMap<String, Node>>,
    known_nodes: usize,
    found: Found<Vec<Wanted>>,
}

impl Plugin for NodeVolumeLimits {
    const DESCRIPTION: &str = "Keeps a node within the number of volumes that it can attach.";
    type Args = NoArgs;

    fn new(_: NoArgs, _: &Handle) -> Result<Self> {
        Ok(Self::default())
    }
}

fn add(handles: &mut Handles, (driver, handle): (&str, &str)) {
    handles.entry(driver.into()).or_default().insert(handle.into());
}

fn add_volume(handles: &mut Handles, handle: &Handle, name: &str) -> Option<()> {
    let volume = find::<Volume>(handle, VOLUME, "", name)?;
    volume.attachment().into_iter().for_each(|it| add(handles, it));
    Some(())
}

fn add_volumes_of(handles: &mut Handles, handle: &Handle, pod: Pod) {
    let namespace = pod.namespace();
    for name in pod.claims().iter().chain(pod.ephemeral_claims().iter()) {
        let Some(claim) = find::<Claim>(handle, CLAIM, &namespace, name) else { continue };
        // A volume that is yet to be made goes by its claim.
        if add_volume(handles, handle, &claim.spec.volume_name).is_none()
            && let Some(class) = find::<Class>(handle, CLASS, "", claim.class())
        {
            add(handles, (driver_for(&class.provisioner), &[&namespace, "/", name].concat()));
        }
    }
    for disk in pod.disks().iter() {
        let migrated = MIGRATED.iter().find(|it| it.kind == disk.kind);
        migrated.into_iter().for_each(|it| add(handles, (it.driver, &disk.id)));
    }
}

/// Nothing, if the dump has no CSINodes to set a limit.
fn wanted_by(handle: &Handle, pod: Pod) -> Vec<Wanted> {
    let mut handles = Handles::new();
    if covered(handle, CSI_NODE) {
        add_volumes_of(&mut handles, handle, pod);
    }
    let wanted = |(driver, handles): (String, _)| {
        let stated = find_driver(handle, &driver);
        let if_missing = (stated.filter(|it| it.spec.prevent_pod_scheduling_if_missing))
            .map(|_| format!("{driver} CSI driver is not installed on the node"));
        Wanted { driver, handles, if_missing: if_missing.map(Status::unschedulable) }
    };
    handles.into_iter().map(wanted).collect()
}

fn attached_to(nodes: &mut Vec<Attached>, node: Node) -> &mut Attached {
    nodes.resize_with(nodes.len().max(node.index() + 1), Attached::default);
    &mut nodes[node.index()]
}

impl Attached {
    fn recount(&mut self) {
        let of_pods = self.pods.iter().map(|pod| pod.volume_count() as usize).sum::<usize>();
        (self.at_most, self.attached) = (of_pods + self.attachments.len(), None);
    }

    /// None if the node lacks the driver.
    fn limit(&mut self, handle: &Handle, node: Node, driver: &str) -> Result<Option<usize>> {
        let csi_node = match &self.drivers {
            Some(known) => known,
            None => self.drivers.insert(match handle.object(CSI_NODE, "", &node.name()) {
                Err(ReadError { cause: ReadCause::NotInDump, .. }) => Rc::default(),
                found => found?.unwrap_or_default(),
            }),
        };
        let driver = csi_node.spec.drivers.iter().find(|it| it.name == driver);
        Ok(driver.map(|it| it.allocatable.count.unwrap_or(usize::MAX)))
    }

    fn has_room(&mut self, handle: &Handle, wanted: &Wanted, limit: usize) -> bool {
        if self.at_most + wanted.handles.len() <= limit {
            return true;
        }
        let attached = self.attached.get_or_insert_with(|| {
            let mut handles = Handles::new();
            self.pods.iter().for_each(|pod| add_volumes_of(&mut handles, handle, *pod));
            self.attachments.values().for_each(|it| _ = add_volume(&mut handles, handle, it));
            handles
        });
        let none = BTreeSet::new();
        let attached = attached.get(&wanted.driver).unwrap_or(&none);
        let new = wanted.handles.difference(attached).count();
        new == 0 || attached.len() + new <= limit
    }
}

impl NodeVolumeLimits {
    fn attach(&mut self, handle: &Handle, Attachment { metadata, spec }: Attachment) {
        let Some(node) = handle.find_node(&spec.node_name) else { return };
        let attached = attached_to(&mut self.nodes, node);
        attached.attachments.insert(metadata.name.clone(), spec.source.persistent_volume_name);
        attached.recount();
        self.attachments.get_or_insert_default().insert(metadata.name, node);
    }
}

impl WatchPods for NodeVolumeLimits {
    fn on_pod(&mut self, _: &Handle, pod: Pod, event: PodEvent) -> Result<()> {
        if let PodEvent::Placed(node) | PodEvent::Left(node) = event
            && pod.volume_count() > 0
        {
            let attached = attached_to(&mut self.nodes, node);
            attached.pods.retain(|other| *other != pod);
            attached.pods.extend((event == PodEvent::Placed(node)).then_some(pod));
            attached.recount();
        }
        Ok(())
    }
}

impl WatchObjects for NodeVolumeLimits {
    fn on_object(&mut self, handle: &Handle, object: &ObjectName) -> Result<()> {
        if object.is_of_kind(CSI_NODE)
            && let Some(node) = handle.find_node(&object.name)
        {
            attached_to(&mut self.nodes, node).drivers = None;
        }
        if object.is_of_kind(ATTACHMENT)
            && let Some(attachments) = &mut self.attachments
        {
            if let Some(node) = attachments.remove(&object.name) {
                let attached = attached_to(&mut self.nodes, node);
                attached.attachments.remove(&object.name);
                attached.recount();
            }
            match handle.find_object(ATTACHMENT, "", &object.name) {
                Ok(attachment) => attachment.into_iter().for_each(|it| self.attach(handle, it)),
                // Filter lists them again, and meets the error there.
                Err(_) => {
                    self.nodes.iter_mut().for_each(|attached| attached.attachments.clear());
                    self.nodes.iter_mut().for_each(Attached::recount);
                    self.attachments = None;
                }
            }
        }
        Ok(())
    }
}

impl PreFilter for NodeVolumeLimits {
    fn pre_filter(&mut self, handle: &Handle, pod: Pod) -> Result<PreFilterResult> {
        skip_if(self.found.anew(pod, wanted_by(handle, pod)).is_empty())
    }
}

impl Filter for NodeVolumeLimits {
    filter_as_batch!();

    fn filter_nodes(&mut self, handle: &Handle, pod: Pod, nodes: &[Node]) -> Result<Statuses> {
        if self.attachments.is_none() {
            let listed =
                if covered(handle, ATTACHMENT) { list(handle, ATTACHMENT) } else { Ok(None) };
            let attachments = match listed {
                Ok(listed) => listed.into_iter().flatten(),
                Err(error) => {
                    return Ok(Statuses::all(handle.blame_object(pod, error)?, nodes.len()));
                }
            };
            self.attachments = Some(BTreeMap::new());
            attachments.for_each(|it| self.attach(handle, it));
        }
        let mut statuses = Statuses::all(Status::SUCCESS, nodes.len());
        let full = statuses.intern(Status::unschedulable("node(s) exceed max volume count"));
        for wanted in self.found.of(pod, || Ok(wanted_by(handle, pod)))?.iter() {
            let missing = wanted.if_missing.clone().map(|status| statuses.intern(status));
            for (place, &node) in nodes.iter().enumerate() {
                let attached = attached_to(&mut self.nodes, node);
                let rejection = match attached.limit(handle, node, &wanted.driver) {
                    Ok(None) => missing,
                    Ok(Some(limit)) => (!attached.has_room(handle, wanted, limit)).then_some(full),
                    Err(error) => Some(statuses.intern(handle.blame_object(pod, error)?)),
                };
                rejection.into_iter().for_each(|id| statuses.set_id(place, id));
            }
        }
        Ok(statuses)
    }
}

impl WatchNodes for NodeVolumeLimits {
    fn on_nodes(&mut self, handle: &Handle, nodes: &[Node]) -> Result<()> {
        // A new node may have the name that a CSINode or a VolumeAttachment has been waiting for.
        nodes.iter().for_each(|node| attached_to(&mut self.nodes, *node).drivers = None);
        if nodes.iter().any(|node| node.index() >= self.known_nodes) {
            self.attachments = None;
        }
        self.known_nodes = handle.node_count();
        Ok(())
    }
}
