//! NodeResourcesFit.

use kubetrial_guest::prelude::*;

use super::Family;
use super::strategy::{self, Strategy};
use crate::common::memo::Memo;
use crate::common::{check, filter_as_batch, score_as_batch};

fn reason_for(resource: Resource) -> String {
    match resource {
        Resource::PODS => "Too many pods".into(),
        _ => ["Insufficient ", resource.name()].concat(),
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

/// One way in which nodes fall short.
#[derive(Clone, Default)]
struct Shortfall {
    resources: Vec<Resource>,
    /// The node would be too small even without any pod.
    hopeless: bool,
}

impl Shortfall {
    fn and(&self, resource: Resource, hopeless: bool) -> Self {
        let resources = [&self.resources[..], &[resource]].concat();
        Self { resources, hopeless: self.hopeless || hopeless }
    }

    fn status(&self) -> Status {
        let code = match self {
            Self { hopeless: true, .. } => Code::UnschedulableAndUnresolvable,
            Self { resources, .. } if resources.is_empty() => Code::Success,
            _ => Code::Unschedulable,
        };
        let reasons = self.resources.iter().map(|&resource| reason_for(resource));
        reasons.fold(Status::new(code), Status::with_reason)
    }
}

impl NodeResourcesFit {
    fn requests(&mut self, pod: Pod) -> Vec<(Resource, i64)> {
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
        let mut needs = vec![(Resource::PODS, 1)];
        for &resource in &*checked {
            if let amount @ 1.. = pod.request(resource) {
                needs.push((resource, amount));
            }
        }
        needs
    }
}

impl Filter for NodeResourcesFit {
    filter_as_batch!();

    fn filter_nodes(&mut self, _: &Handle, pod: Pod, nodes: &[Node]) -> Result<Statuses> {
        const NOT_MET: usize = usize::MAX;
        // Nodes fall short in only a few ways, so each has a number and is put in words once.
        let mut ways = vec![Shortfall::default()];
        let mut way_of = vec![0_usize; nodes.len()];
        for (resource, amount) in self.requests(pod) {
            let allocatable = NodeNumber::Allocatable(resource).column();
            let held = NodeNumber::Held(resource).column();
            let (allocatable, held) = (allocatable.as_slice(), held.as_slice());
            // What each way becomes when this resource is free, taken or too small. A table is
            // quicker than a branch that the processor would often guess wrong.
            let mut extended: Vec<_> = (0..ways.len()).map(|way| [way, NOT_MET, NOT_MET]).collect();
            let can_be_too_small = resource != Resource::PODS;
            for (way, node) in way_of.iter_mut().zip(nodes) {
                let allocatable = allocatable[node.index()].max(0);
                let is_short = amount > allocatable - held[node.index()];
                let hopeless = is_short & (amount > allocatable) & can_be_too_small;
                let next = &mut extended[*way][usize::from(is_short) + usize::from(hopeless)];
                if *next == NOT_MET {
                    *next = ways.len();
                    ways.push(ways[*way].and(resource, hopeless));
                }
                *way = *next;
            }
        }
        let mut statuses = Statuses::all(Status::SUCCESS, nodes.len());
        if ways.len() > 1 {
            let ids: Vec<_> = ways.iter().map(|way| statuses.intern(way.status())).collect();
            for (place, &way) in way_of.iter().enumerate() {
                statuses.set_id(place, ids[way]);
            }
        }
        Ok(statuses)
    }
}

impl FilterNeeds for NodeResourcesFit {
    fn needs(&mut self, _: &Handle, pod: Pod) -> Result<Vec<Need>> {
        let room = |(resource, amount)| Need::room(reason_for(resource), resource, amount);
        Ok(self.requests(pod).into_iter().map(room).collect())
    }
}

impl Score for NodeResourcesFit {
    score_as_batch!();

    fn score_nodes(&mut self, _: &Handle, pod: Pod, nodes: &[Node]) -> Result<Vec<i64>> {
        Ok(self.strategy.scores(pod, nodes))
    }
}
