//! Coscheduling: the pods of a PodGroup are bound together or not at all.

use std::cmp::{Ordering, Reverse};
use std::collections::BTreeMap;
use std::fmt;
use std::rc::Rc;
use std::time::{Duration, SystemTime};

use kubetrial_guest::prelude::*;
use kubetrial_guest::values::ObjectMeta;
use kubetrial_guest::{ObjectName, ResourceList};

use crate::or_missing;

const KIND: &str = "PodGroup.scheduling.x-k8s.io";
const LABEL: &str = "scheduling.x-k8s.io/pod-group";
const DEFAULT_WAIT_SECONDS: u64 = 60;

#[derive(Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Args {
    /// How long a member waits for the others, unless its group has `scheduleTimeoutSeconds`. 60 if
    /// left out.
    permit_waiting_time_seconds: u64,
    /// How long a group that has failed is not tried. 0 if left out.
    pod_group_backoff_seconds: u32,
    /// A group that lacks no more than this share of `minMember` keeps its places when a member
    /// finds no node. 10 if left out.
    pod_group_reject_percentage: u32,
}

impl Default for Args {
    fn default() -> Self {
        Self {
            permit_waiting_time_seconds: DEFAULT_WAIT_SECONDS,
            pod_group_backoff_seconds: 0,
            pod_group_reject_percentage: 10,
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PodGroup {
    metadata: ObjectMeta,
    spec: Spec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    min_member: usize,
    min_resources: Option<ResourceList>,
    schedule_timeout_seconds: Option<u64>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct GroupName {
    namespace: Rc<str>,
    name: String,
}

impl fmt::Display for GroupName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

impl GroupName {
    fn of(pod: Pod) -> Option<Self> {
        let name = pod.labels().get(LABEL).filter(|name| !name.is_empty())?.into();
        Some(Self { namespace: pod.namespace(), name })
    }
}

/// A PodGroup with its pods.
struct Gang {
    name: GroupName,
    group: Rc<PodGroup>,
    /// A pod that is on its way out makes no quorum.
    members: Vec<Pod>,
}

impl Gang {
    fn of(handle: &Handle, pod: Pod) -> Result<Option<Self>> {
        let Some(name) = GroupName::of(pod) else { return Ok(None) };
        let group =
            or_missing(handle, pod, KIND, handle.object(KIND, &name.namespace, &name.name))?;
        let Some(group) = group else { return Ok(None) };
        // A name that no label may have is that of a group without members.
        let selector = Selector::parse(&format!("{LABEL}={}", name.name));
        let mut members =
            selector.map_or(Vec::new(), |it| handle.select_pods(&it, Some(&name.namespace)));
        members.retain(|it| !it.is_finished() && !it.is_terminating());
        Ok(Some(Self { name, group, members }))
    }

    /// Those that are bound, or hold a place.
    fn placed(&self) -> impl Iterator<Item = Pod> {
        self.members.iter().copied().filter(|member| member.node().is_some())
    }

    fn missing(&self) -> usize {
        self.group.spec.min_member.saturating_sub(self.placed().count())
    }

    fn reject_waiting(&self, handle: &Handle, reason: &str) {
        let placed: Vec<_> = self.placed().collect();
        placed.into_iter().for_each(|member| _ = handle.reject_waiting(member, reason));
    }

    /// Why there is no use in trying a member.
    fn obstacle(&self, handle: &Handle, pod: Pod) -> Option<String> {
        let (all, wanted) = (self.members.len(), self.group.spec.min_member);
        if all < wanted {
            return Some(format!(
                "pre-filter pod {} cannot find enough sibling pods, current pods number: {all}, \
                 minMember of group: {wanted}",
                pod.name()
            ));
        }
        if self.members.iter().filter(|member| member.gate_count() == 0).count() < wanted {
            let name = pod.name();
            return Some(format!(
                "pre-filter pod {name} cannot proceed due to gated pods in the same PodGroup"
            ));
        }
        let listed = self.group.spec.min_resources.as_ref()?.iter();
        let needs =
            listed.filter(|it| it.0 != Resource::PODS).chain([(Resource::PODS, wanted as i64)]);
        let gaps = needs.filter_map(|(resource, amount)| {
            let gap = amount.saturating_sub(self.within_reach(handle, resource));
            let unit = if resource == Resource::CPU { "m" } else { "" };
            (gap > 0).then(|| format!("{resource} {gap}{unit}"))
        });
        let gaps = gaps.collect::<Vec<_>>().join(", ");
        (!gaps.is_empty()).then(|| format!("resource gap: {gaps}"))
    }

    /// What is free in the cluster, and what its members hold already.
    fn within_reach(&self, handle: &Handle, resource: Resource) -> i64 {
        let free =
            handle.nodes().map(|node| (node.allocatable(resource) - node.held(resource)).max(0));
        let own =
            self.placed().map(|it| if resource == Resource::PODS { 1 } else { it.held(resource) });
        free.chain(own).fold(0, i64::saturating_add)
    }
}

/// The last time that a gang gave up its places.
struct Failure {
    at: SystemTime,
    backs_off_until: SystemTime,
    why: String,
}

pub struct Coscheduling {
    args: Args,
    failures: BTreeMap<GroupName, Failure>,
    /// The gangs since whose failure nothing else has changed. Their remaining members would only
    /// take room from the next gang.
    stuck: Vec<GroupName>,
}

impl Plugin for Coscheduling {
    const DESCRIPTION: &str = "Binds the pods of a PodGroup together or not at all.";
    type Args = Args;

    fn new(args: Args, _: &Handle) -> Result<Self> {
        ensure!(
            args.pod_group_reject_percentage <= 100,
            "podGroupRejectPercentage: must be from 0 to 100"
        );
        Ok(Self { args, failures: BTreeMap::new(), stuck: Vec::new() })
    }
}

impl Coscheduling {
    /// A gang that has failed goes to the back, or it would block the queue.
    fn place_in_queue(&self, handle: &Handle, pod: Pod) -> impl Ord + use<> {
        let group = GroupName::of(pod);
        let since = group.as_ref().and_then(|it| match self.failures.get(it) {
            Some(failure) => Some(failure.at),
            None => {
                let group = handle.object::<PodGroup>(KIND, &it.namespace, &it.name).ok()??;
                Some(group.metadata.creation_timestamp.unwrap_or(SystemTime::UNIX_EPOCH))
            }
        });
        (Reverse(pod.priority().unwrap_or(0)), since.or(pod.created()), group, pod.to_string())
    }

    /// The failure for which a gang is not being tried.
    fn resting(&self, handle: &Handle, name: &GroupName) -> Option<&Failure> {
        let failure = self.failures.get(name)?;
        (self.stuck.contains(name) || handle.now() < failure.backs_off_until).then_some(failure)
    }
}

impl QueueSort for Coscheduling {
    fn compare(&mut self, handle: &Handle, first: Pod, second: Pod) -> Ordering {
        self.place_in_queue(handle, first).cmp(&self.place_in_queue(handle, second))
    }

    fn sort(&mut self, handle: &Handle, mut pods: Vec<Pod>) -> Result<Vec<Pod>> {
        pods.sort_by_cached_key(|&pod| self.place_in_queue(handle, pod));
        Ok(pods)
    }
}

impl PreFilter for Coscheduling {
    fn pre_filter(&mut self, handle: &Handle, pod: Pod) -> Result<PreFilterResult> {
        let gang = match Gang::of(handle, pod) {
            Ok(gang) => gang,
            Err(error) => return Ok(handle.blame_object(pod, error)?.into()),
        };
        let obstacle = gang.and_then(|gang| {
            gang.obstacle(handle, pod).or_else(|| {
                let Failure { why, .. } = self.resting(handle, &gang.name)?;
                Some(format!("podGroup {} failed recently: {why}", gang.name))
            })
        });
        Ok(obstacle.map_or(Status::SUCCESS, Status::unresolvable).into())
    }
}

impl PostFilter for Coscheduling {
    fn post_filter(
        &mut self,
        handle: &Handle,
        pod: Pod,
        rejections: &Statuses,
    ) -> Result<PostFilterResult> {
        let gang =
            Gang::of(handle, pod).or_else(|it| handle.blame_object(pod, it).map(|_| None))?;
        let Some(gang) = gang.filter(|gang| gang.missing() > 0) else {
            return Ok(Status::new(Code::Unschedulable).into());
        };
        let (held_back, wanted) = (Status::new(Code::Pending), gang.group.spec.min_member);
        let tolerated = wanted.saturating_mul(self.args.pod_group_reject_percentage as usize) / 100;
        if gang.missing() <= tolerated || self.resting(handle, &gang.name).is_some() {
            return Ok(held_back.into());
        }
        gang.reject_waiting(handle, "optimistic rejection in PostFilter");
        let telling = rejections.iter().min_by_key(|status| status.code() != Code::Unschedulable);
        let why = format!("{} found no node ({})", pod.name(), telling.unwrap_or(&held_back));
        let back_off =
            if gang.members.len() < wanted { 0 } else { self.args.pod_group_backoff_seconds };
        let (at, back_off) = (handle.now(), Duration::from_secs(back_off.into()));
        self.failures
            .insert(gang.name.clone(), Failure { at, backs_off_until: at + back_off, why });
        let reason = format!(
            "PodGroup {} gets rejected due to Pod {} is unschedulable even after PostFilter",
            gang.name,
            pod.name()
        );
        self.stuck.push(gang.name);
        Ok(held_back.with_reason(reason).into())
    }
}

impl Reserve for Coscheduling {
    fn reserve(&mut self, _: &Handle, _: Pod, _: Node) -> Result<Status> {
        Ok(Status::SUCCESS)
    }

    fn unreserve(&mut self, handle: &Handle, pod: Pod, _: Node) {
        let Ok(Some(gang)) = Gang::of(handle, pod) else { return };
        gang.reject_waiting(handle, "rejection in Unreserve");
        let at = handle.now();
        let first = Failure { at, backs_off_until: at, why: String::new() };
        self.failures.entry(gang.name).or_insert(first).at = at;
    }
}

impl Permit for Coscheduling {
    fn permit(&mut self, handle: &Handle, pod: Pod, _: Node) -> Result<Permission> {
        let Some(gang) = Gang::of(handle, pod)? else {
            return Ok(match GroupName::of(pod) {
                Some(_) => Permission::Reject(Status::unschedulable("PodGroup not found")),
                None => Permission::Allow,
            });
        };
        if gang.missing() == 0 {
            let placed: Vec<_> = gang.placed().collect();
            placed.into_iter().for_each(|member| _ = handle.allow_waiting(member));
            self.failures.remove(&gang.name);
            return Ok(Permission::Allow);
        }
        handle.activate(&gang.members);
        let stated =
            [gang.group.spec.schedule_timeout_seconds, Some(self.args.permit_waiting_time_seconds)];
        let seconds = stated.into_iter().flatten().find(|seconds| *seconds > 0);
        Ok(Permission::Wait(Duration::from_secs(seconds.unwrap_or(DEFAULT_WAIT_SECONDS))))
    }
}

impl WatchPods for Coscheduling {
    fn on_pod(&mut self, _: &Handle, pod: Pod, event: PodEvent) -> Result<()> {
        let is_member = |gang: &GroupName| GroupName::of(pod).as_ref() == Some(gang);
        match event {
            PodEvent::Added | PodEvent::Removed => self.stuck.retain(|gang| !is_member(gang)),
            PodEvent::Placed(_) | PodEvent::Left(_) => self.stuck.retain(is_member),
            _ => {}
        }
        Ok(())
    }
}

impl WatchNodes for Coscheduling {
    fn on_nodes(&mut self, _: &Handle, _: &[Node]) -> Result<()> {
        self.stuck.clear();
        Ok(())
    }
}

impl WatchObjects for Coscheduling {
    fn on_object(&mut self, _: &Handle, _: &ObjectName) -> Result<()> {
        self.stuck.clear();
        Ok(())
    }
}
