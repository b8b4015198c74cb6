//! NodeResourcesFit.

use kubetrial_guest::prelude::*;
use kubetrial_guest::{Column, StatusId};

use super::Family;
use super::strategy::{self, Strategy};
use crate::common::memo::Memo;
use crate::common::{check, filter_as_batch, score_as_batch};

const TOO_MANY_PODS: &str = "Too many pods";
const INSUFFICIENT: &str = "Insufficient ";

/// The resource that one of this plugin's reasons says a node is short of.
pub fn resource_named_by(reason: &str) -> Option<Resource> {
    match reason {
        TOO_MANY_PODS => Some(Resource::PODS),
        _ => reason.strip_prefix(INSUFFICIENT).map(Resource::named),
    }
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Args {
    /// Extended resources that the filter does not check.
    ignored_resources: Vec<String>,
    /// Likewise, by the part of the name before the slash.
    ignored_resource_groups: Vec<String>,
    /// LeastAllocated on cpu and memory if left out.
    scoring_strategy: strategy::Args,
}

pub struct NodeResourcesFit {
    ignored: Vec<String>,
    ignored_groups: Vec<String>,
    strategy: Strategy,
    /// The resources to check, in the order of their reasons.
    checked: Memo<Vec<Resource>>,
}

impl Plugin for NodeResourcesFit {
    const DESCRIPTION: &str =
        "Keeps pods off nodes that lack room for them, and scores nodes by how full they would be.";
    type Args = Args;

    fn new(args: Args, _: &Handle) -> Result<Self> {
        for (place, name) in args.ignored_resources.iter().enumerate() {
            check::qualified_name(&format!("ignoredResources[{place}]"), name)?;
        }
        for (place, group) in args.ignored_resource_groups.iter().enumerate() {
            let key = format!("ignoredResourceGroups[{place}]");
            ensure!(!group.contains('/'), "{key}: a group is the part of a name before the slash");
            check::qualified_name(&key, group)?;
        }
        Ok(Self {
            ignored: args.ignored_resources,
            ignored_groups: args.ignored_resource_groups,
            strategy: Strategy::new(args.scoring_strategy)?,
            checked: Memo::default(),
        })
    }
}

/// What a pod asks of one resource, and what the nodes have.
struct Need {
    resource: Resource,
    amount: i64,
    allocatable: Column<Node>,
    held: Column<Node>,
}

/// How a node stands to a need.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Room {
    Enough,
    Taken,
    /// Too little even without any pod.
    TooSmall,
}

impl Need {
    fn new(resource: Resource, amount: i64) -> Self {
        let allocatable = NodeNumber::Allocatable(resource).column();
        Self { resource, amount, allocatable, held: NodeNumber::Held(resource).column() }
    }

    #[inline(always)]
    fn room_on(&self, node: Node) -> Room {
        let allocatable = self.allocatable.or_zero(node);
        if self.amount <= allocatable.saturating_sub(self.held.or_zero(node)) {
            Room::Enough
        } else if self.amount <= allocatable || self.resource == Resource::PODS {
            Room::Taken
        } else {
            Room::TooSmall
        }
    }

    fn reason(&self) -> String {
        match self.resource {
            Resource::PODS => TOO_MANY_PODS.into(),
            resource => [INSUFFICIENT, resource.name()].concat(),
        }
    }
}

impl NodeResourcesFit {
    fn needs(&mut self, pod: Pod) -> Vec<Need> {
        let is_ignored = |name: &str| {
            let group = name.split('/').next();
            self.ignored.iter().any(|ignored| ignored == name)
                || self.ignored_groups.iter().any(|ignored| Some(&**ignored) == group)
        };
        let checked = self.checked.get(pod, &[PodValue::Resources], || {
            let named = pod.resources();
            let basic = [Resource::CPU, Resource::MEMORY, Resource::EPHEMERAL_STORAGE];
            let others = named.iter().copied().filter(|it| match Family::of(it.name()) {
                Family::Native => true,
                Family::Extended => !is_ignored(it.name()),
                Family::Basic | Family::Unknown => false,
            });
            basic.into_iter().filter(|it| named.contains(it)).chain(others).collect()
        });
        let mut needs = vec![Need::new(Resource::PODS, 1)];
        for &resource in &*checked {
            if let amount @ 1.. = pod.request(resource) {
                needs.push(Need::new(resource, amount));
            }
        }
        needs
    }
}

fn rejection(needs: &[Need], rooms: &[Room]) -> Status {
    let hopeless = rooms.contains(&Room::TooSmall);
    let code = if hopeless { Code::UnschedulableAndUnresolvable } else { Code::Unschedulable };
    let short = needs.iter().zip(rooms).filter(|(_, room)| **room != Room::Enough);
    short.fold(Status::new(code), |status, (need, _)| status.with_reason(need.reason()))
}

impl Filter for NodeResourcesFit {
    filter_as_batch!();

    fn filter_nodes(&mut self, _: &Handle, pod: Pod, nodes: &[Node]) -> Result<Statuses> {
        let needs = self.needs(pod);
        let mut short = vec![false; nodes.len()];
        for need in &needs {
            let (allocatable, held) = (need.allocatable.as_slice(), need.held.as_slice());
            for (short, node) in short.iter_mut().zip(nodes) {
                *short |= allocatable[node.index()].max(0) - held[node.index()] < need.amount;
            }
        }
        if !short.contains(&true) {
            return Ok(Statuses::all(Status::SUCCESS, nodes.len()));
        }
        // Nodes fall short in only a few ways, and each is put in words once.
        let mut ways: Vec<(Vec<Room>, StatusId)> = Vec::new();
        let mut rooms = vec![Room::Enough; needs.len()];
        let mut statuses = Statuses::with_capacity(nodes.len());
        for (&node, short) in nodes.iter().zip(short) {
            if !short {
                statuses.push_id(StatusId::SUCCESS);
                continue;
            }
            rooms.iter_mut().zip(&needs).for_each(|(room, need)| *room = need.room_on(node));
            let id = match ways.iter().find(|(way, _)| *way == rooms) {
                Some(&(_, id)) => id,
                None => {
                    let id = statuses.intern(rejection(&needs, &rooms));
                    ways.push((rooms.clone(), id));
                    id
                }
            };
            statuses.push_id(id);
        }
        Ok(statuses)
    }
}

impl Score for NodeResourcesFit {
    score_as_batch!();

    fn score_nodes(&mut self, _: &Handle, pod: Pod, nodes: &[Node]) -> Result<Vec<i64>> {
        Ok(self.strategy.scores(pod, nodes))
    }
}
