//! NodeResourcesFit.

use kubetrial_guest::prelude::*;

use super::Family;
use super::last_results::LastResults;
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
    last_passed: LastResults,
    last_scores: LastResults,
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
            last_passed: LastResults::default(),
            last_scores: LastResults::default(),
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

/// For each node, the way in which it falls short, as a place in `ways`. 0 is none.
///
/// Nodes fall short in only a few ways, so each is put in words once.
fn shortfalls(requests: &[(Resource, i64)], nodes: &[Node], ways: &mut Vec<Shortfall>) -> Vec<i64> {
    const NOT_MET: u32 = u32::MAX;
    let mut way_of = vec![0_i64; nodes.len()];
    for requests in requests.chunks(AT_ONCE) {
        let columns: [_; AT_ONCE] = std::array::from_fn(|place| {
            let (resource, amount) =
                requests.get(place).copied().unwrap_or((Resource::PODS, i64::MIN));
            (
                amount,
                NodeNumber::Allocatable(resource).column(),
                NodeNumber::Held(resource).column(),
            )
        });
        let columns = columns.each_ref().map(|it| (it.0, it.1.as_slice(), it.2.as_slice()));
        // What each way becomes with two bits for each resource: it is taken, and it is too small.
        // A table is quicker than branches that the processor would often guess wrong.
        let mut extended = vec![[NOT_MET; 1 << (2 * AT_ONCE)]; ways.len()];
        extended.iter_mut().zip(0..).for_each(|(next, way)| next[0] = way);
        for (way, bits) in way_of.iter_mut().zip(short_bits(&columns, nodes)) {
            let next = &mut extended[*way as usize][usize::from(bits) % (1 << (2 * AT_ONCE))];
            if *next == NOT_MET {
                *next = ways.len() as u32;
                ways.push(ways[*way as usize].and(requests, bits.into()));
            }
            *way = (*next).into();
        }
    }
    way_of
}

/// Apart from the rest, since only a loop without calls keeps its columns in registers.
#[inline(never)]
fn short_bits(columns: &[(i64, &[i64], &[i64]); AT_ONCE], nodes: &[Node]) -> Vec<u8> {
    // Of one length, so that one check of a node's bounds serves all.
    let count = columns[0].1.len();
    let columns = columns.map(|(amount, all, held)| (amount, &all[..count], &held[..count]));
    let mut all = vec![0; nodes.len()];
    for (bits, node) in all.iter_mut().zip(nodes) {
        let mut own = 0;
        for (place, &(amount, allocatable, held)) in columns.iter().enumerate() {
            let allocatable = allocatable[node.index()].max(0);
            let is_short = amount > allocatable - held[node.index()];
            own |= (u8::from(is_short) | u8::from(amount > allocatable) << 1) << (2 * place);
        }
        *bits = own;
    }
    all
}

impl Filter for NodeResourcesFit {
    filter_as_batch!();

    fn filter_nodes(&mut self, handle: &Handle, pod: Pod, nodes: &[Node]) -> Result<Statuses> {
        let (requests, mut ways) = (self.requests(pod), vec![Shortfall::default()]);
        let work_out = |nodes: &[Node]| shortfalls(&requests, nodes, &mut ways);
        let way_of = self.last_passed.get(handle, &requests, nodes, |way| way == 0, work_out);
        let mut statuses = Statuses::all(Status::SUCCESS, nodes.len());
        if ways.len() > 1 {
            let ids: Vec<_> = ways.iter().map(|way| statuses.intern(way.status())).collect();
            for (place, &way) in way_of.iter().enumerate() {
                statuses.set_id(place, ids[way as usize]);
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

    fn score_nodes(&mut self, handle: &Handle, pod: Pod, nodes: &[Node]) -> Result<Vec<i64>> {
        let requests = self.strategy.requests(pod);
        let work_out = |nodes: &[Node]| self.strategy.scores(&requests, nodes);
        Ok(self.last_scores.get(handle, &requests, nodes, |_| true, work_out))
    }
}

impl WatchNodes for NodeResourcesFit {
    fn on_nodes(&mut self, _: &Handle, _: &[Node]) -> Result<()> {
        (self.last_passed, self.last_scores) = Default::default();
        Ok(())
    }
}
