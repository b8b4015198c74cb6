//! NodeResourcesFit.

use kubetrial_guest::Column;
use kubetrial_guest::prelude::*;

use super::Family;
use super::strategy::{self, Strategy};
use crate::common::memo::Memo;
use crate::common::{check, filter_as_batch, score_as_batch};

/// Most pods ask for so many resources: a place among the pods, cpu and memory.
const AT_ONCE: usize = 3;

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
    #[cold]
    fn and(&self, requests: &[(Resource, i64)], bits: usize) -> Self {
        let mut both = self.clone();
        for (place, &(resource, _)) in requests.iter().enumerate() {
            let own = bits >> (2 * place);
            if own & 1 == 1 {
                both.resources.push(resource);
                both.hopeless |= own & 2 == 2 && resource != Resource::PODS;
            }
        }
        both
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

#[inline(always)]
fn of_length(
    (amount, allocatable, held): &(i64, Column<Node>, Column<Node>),
    count: usize,
) -> (i64, &[i64], &[i64]) {
    (*amount, &allocatable.as_slice()[..count], &held.as_slice()[..count])
}

impl Filter for NodeResourcesFit {
    filter_as_batch!();

    fn filter_nodes(&mut self, _: &Handle, pod: Pod, nodes: &[Node]) -> Result<Statuses> {
        const NOT_MET: usize = usize::MAX;
        // Nodes fall short in only a few ways, so each has a number and is put in words once.
        let mut ways = vec![Shortfall::default()];
        let mut way_of = vec![0_usize; nodes.len()];
        for requests in self.requests(pod).chunks(AT_ONCE) {
            let columns: [_; AT_ONCE] = std::array::from_fn(|place| {
                let (resource, amount) =
                    requests.get(place).copied().unwrap_or((Resource::PODS, i64::MIN));
                (
                    amount,
                    NodeNumber::Allocatable(resource).column(),
                    NodeNumber::Held(resource).column(),
                )
            });
            // Of one length, so that one check of a node's bounds serves all.
            let count = columns[0].1.as_slice().len();
            let [first, second, third] = &columns;
            let columns =
                [of_length(first, count), of_length(second, count), of_length(third, count)];
            // What each way becomes with two bits for each resource: it is taken, and it is too small.
            // A table is quicker than branches that the processor would often guess wrong.
            let mut extended = vec![[NOT_MET; 1 << (2 * AT_ONCE)]; ways.len()];
            for (way, node) in way_of.iter_mut().zip(nodes) {
                let mut bits = 0;
                for (place, &(amount, allocatable, held)) in columns.iter().enumerate() {
                    let allocatable = allocatable[node.index()].max(0);
                    let is_short = amount > allocatable - held[node.index()];
                    bits |= (usize::from(is_short) | usize::from(amount > allocatable) << 1)
                        << (2 * place);
                }
                let next = &mut extended[*way][bits];
                if *next == NOT_MET {
                    *next = ways.len();
                    ways.push(ways[*way].and(requests, bits));
                }
                *way = *next;
            }
        }
        let mut statuses = Statuses::all(Status::SUCCESS, nodes.len());
        if ways.iter().any(|way| !way.resources.is_empty()) {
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
