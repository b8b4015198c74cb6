//! VolumeRestrictions.

use kubetrial_guest::prelude::*;
use kubetrial_guest::values::Disk;

use super::Found;
use super::objects::{CLAIM, Claim, find};
use crate::common::{filter_as_batch, skip_if};

const DISK_TAKEN: &str = "node(s) had no available disk";
const CLAIM_TAKEN: &str = "node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod \
    access mode already in-use by another pod";

pub struct VolumeRestrictions(Found<ConflictingPods>);

impl Plugin for VolumeRestrictions {
    const DESCRIPTION: &str =
        "Keeps a ReadWriteOncePod claim to one pod, and a disk to one writer.";
    type Args = NoArgs;

    fn new(_: NoArgs, _: &Handle) -> Result<Self> {
        Ok(Self(Found::default()))
    }
}

/// The pods that want what a pod wants, whether or not they have a node, since a what-if may give
/// them one.
struct ConflictingPods {
    /// These rule out their own nodes.
    for_disks: Vec<Pod>,
    /// These rule out every node.
    for_claims: Vec<Pod>,
}

fn clash(one: &Disk, other: &Disk) -> bool {
    let may_share = match &*one.kind {
        "awsElasticBlockStore" => false,
        "gcePersistentDisk" | "iscsi" | "rbd" => one.read_only && other.read_only,
        _ => true,
    };
    one.kind == other.kind && one.id == other.id && !may_share
}

impl ConflictingPods {
    fn of(handle: &Handle, pod: Pod) -> Self {
        let (namespace, claims, disks) = (pod.namespace(), pod.claims(), pod.disks());
        let is_for_one_pod = |name: &&String| {
            let claim = find::<Claim>(handle, CLAIM, &namespace, name);
            claim.is_some_and(|it| it.spec.access_modes.iter().any(|it| it == "ReadWriteOncePod"))
        };
        let claims: Vec<_> = claims.iter().filter(is_for_one_pod).collect();
        let others = |is_wanted: bool, namespace, is_rival: &dyn Fn(Pod) -> bool| {
            let all = is_wanted.then(|| handle.select_pods(&Selector::default(), namespace));
            let others = all.into_iter().flatten().filter(|it| *it != pod && it.volume_count() > 0);
            others.filter(|other| is_rival(*other)).collect()
        };
        Self {
            for_disks: others(!disks.is_empty(), None, &|other| {
                other.disks().iter().any(|theirs| disks.iter().any(|own| clash(own, theirs)))
            }),
            for_claims: others(!claims.is_empty(), Some(&namespace), &|other| {
                other.claims().iter().any(|name| claims.contains(&name))
            }),
        }
    }
}

fn nodes_of(pods: &[Pod]) -> impl Iterator<Item = Node> {
    pods.iter().filter(|pod| !pod.is_removed() && !pod.is_finished()).filter_map(|pod| pod.node())
}

impl PreFilter for VolumeRestrictions {
    fn pre_filter(&mut self, handle: &Handle, pod: Pod) -> Result<PreFilterResult> {
        let rivals = self.0.anew(pod, ConflictingPods::of(handle, pod));
        skip_if(rivals.for_disks.is_empty() && nodes_of(&rivals.for_claims).next().is_none())
    }
}

impl Filter for VolumeRestrictions {
    filter_as_batch!();

    fn filter_nodes(&mut self, handle: &Handle, pod: Pod, nodes: &[Node]) -> Result<Statuses> {
        let rivals = self.0.of(pod, || Ok(ConflictingPods::of(handle, pod)))?;
        let elsewhere = nodes_of(&rivals.for_claims).next().map(|_| CLAIM_TAKEN);
        let mut statuses =
            Statuses::all(elsewhere.map_or(Status::SUCCESS, Status::unschedulable), nodes.len());
        let taken: NodeSet = nodes_of(&rivals.for_disks).collect();
        let rejected = statuses.intern(Status::unschedulable(DISK_TAKEN));
        for (place, _) in nodes.iter().enumerate().filter(|(_, node)| taken.contains(**node)) {
            statuses.set_id(place, rejected);
        }
        Ok(statuses)
    }
}

impl FilterNeeds for VolumeRestrictions {
    fn needs(&mut self, handle: &Handle, pod: Pod) -> Result<Vec<Need>> {
        let ConflictingPods { for_disks, for_claims } =
            self.0.of(pod, || Ok(ConflictingPods::of(handle, pod)))?;
        let mut excess = vec![0; nodes_of(for_disks).map(|it| it.index() + 1).max().unwrap_or(0)];
        nodes_of(for_disks).for_each(|node| excess[node.index()] += 1);
        Ok(vec![
            Need::per_node(DISK_TAKEN, excess, for_disks),
            Need::in_all(CLAIM_TAKEN, nodes_of(for_claims).count() as i64, for_claims),
        ])
    }
}

impl WatchNodes for VolumeRestrictions {
    fn on_nodes(&mut self, _: &Handle, _: &[Node]) -> Result<()> {
        self.0 = Found::default();
        Ok(())
    }
}
